"""Running the command as a user would, and seeing what it leaves behind."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil


class Command:
    def __init__(self, arguments, env):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "upreel", *map(str, arguments)],
            env={**os.environ, **env},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._seen = set()

    def watch_until(self, condition, seconds=300):
        """Note every descendant, while waiting for `condition`."""
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            with suppress(psutil.Error):
                self._seen.update(psutil.Process(self.process.pid).children(recursive=True))
            time.sleep(0.1)

    def finish(self):
        self.watch_until(lambda: self.process.poll() is not None)
        self.out, self.err = self.process.communicate()
        return self.process.returncode

    def descendants(self):
        """Those seen so far that are still alive."""
        alive = []
        for process in self._seen:
            with suppress(psutil.Error):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        return alive


@contextmanager
def upreel_command(*arguments, **env):
    command = Command(arguments, env)
    try:
        yield command
    finally:
        command.process.kill()
        for process in command.descendants():
            process.kill()
