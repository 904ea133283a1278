"""`upreel run` on the cluster of the head node that `ray submit` copies this to."""

import os
import sys

from upreel.cli import app

if __name__ == "__main__":
    os.environ.setdefault("RAY_ADDRESS", "auto")
    app(["run", *sys.argv[1:]], prog_name="upreel")
