import pytest

from pipeline.storage import FolderStore
from tests.footage import shots, write_video


@pytest.fixture
def source(tmp_path):
    return write_video(tmp_path / "in" / "film.mp4", shots(26, 4, 26))


@pytest.fixture
def folder(tmp_path):
    return FolderStore(tmp_path / "out")
