import pytest

from pipeline.catalog import read_catalog
from pipeline.errors import UsageError
from pipeline.settings import Settings
from pipeline.storage import FolderStore


def catalog_of(folder, *names, dest="out"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")
    return read_catalog(str(folder), FolderStore(folder / dest), Settings())


def outputs(catalog, known=()):
    return {own.title.name: own.title.output_name(".mp4") for own in catalog.named(known)}


def test_sidecars_hidden_files_and_the_destination_are_not_titles(tmp_path):
    names = "a.MOV", "sub/b", "a.SRT", ".DS_Store", ".git/x.mp4", "out/videos/a.mp4"
    catalog = catalog_of(tmp_path, *names)
    assert outputs(catalog) == {"a.MOV": "a.mp4", "sub/b": "sub/b.mp4"}
    assert catalog.passed_over == 3


def test_no_two_titles_share_an_output(tmp_path):
    names = outputs(catalog_of(tmp_path, "a.mp4", "A.mov", "A.mov.avi", "ep.1.avi", "ep.2.avi"))
    assert len({name.lower() for name in names.values()}) == 5
    assert names["ep.1.avi"] == "ep.1.mp4"


def test_a_new_title_does_not_take_the_output_of_one_that_is_gone(tmp_path):
    (earlier,) = catalog_of(tmp_path / "first", "a.mov").named([])
    assert outputs(catalog_of(tmp_path / "second", "a.avi"), [earlier.title.id]) == {
        "a.avi": "a.avi.mp4"
    }


def test_one_file_is_a_catalog(tmp_path):
    catalog_of(tmp_path, "a.mov", "b.mov")
    assert outputs(read_catalog(str(tmp_path / "b.mov"), FolderStore(tmp_path), Settings())) == {
        "b.mov": "b.mp4"
    }


@pytest.mark.parametrize("source", ["absent", "out/videos", "out/videos/a.mp4"])
def test_a_source_that_is_missing_or_among_the_outputs_is_refused(tmp_path, source):
    catalog_of(tmp_path, "a.mp4", "out/videos/a.mp4")
    with pytest.raises(UsageError, match=source):
        read_catalog(str(tmp_path / source), FolderStore(tmp_path / "out"), Settings())
