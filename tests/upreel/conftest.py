import shlex

import pytest
from typer.testing import CliRunner

from tests.footage import pan, write_video
from upreel.cli import app


@pytest.fixture
def upreel(tmp_path, monkeypatch):
    """Runs a command line, in a folder that holds `in.mp4`."""
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "in.mp4", pan(3))
    return lambda line, **env: CliRunner().invoke(
        app, shlex.split(line), env=env, catch_exceptions=False
    )
