"""What is done again and what is not, and what a crash on the way leaves."""

import os
import re
from contextlib import suppress
from itertools import count

import pyarrow.dataset as ds
import pytest

from pipeline import job as jobs
from pipeline.backlog import open_backlog
from pipeline.errors import UsageError
from pipeline.filing import record_setback, renew_receipt
from pipeline.selection import Selection
from pipeline.settings import Settings
from pipeline.stages.publish import publish
from pipeline.storage import FolderStore
from tests.footage import pan, read_frames, write_video
from tests.stages import PLAIN, finish, keys, pending, rows, upscaled


@pytest.fixture
def catalog(tmp_path):
    for seed, name in enumerate(["a [1].mp4", "sub/b.mp4", "sub/c.mp4"]):
        write_video(tmp_path / "in" / name, pan(3, seed=seed))
    return tmp_path / "in"


def names(backlog):
    return [job.title.name for job in backlog]


def test_other_settings_replace_a_titles_rows_and_its_output(source, store):
    finish(source, store)
    assert {row["model"] for row in rows(store, "segments")} == {"lanczos"}
    finish(source, store, Settings(steps=0, codec="ffv1"))
    assert [row["model"] for row in rows(store, "segments")] == ["cascade"] * 2
    assert (len(rows(store, "frames")), len(keys(store, "receipts/"))) == (56, 1)
    assert keys(store, "videos/") == ["videos/film.mkv"]


def test_an_earlier_output_that_someone_has_changed_is_kept(source, folder):
    finish(source, folder)
    folder.write("videos/film.mp4", folder.read("videos/film.mp4")[:-1] + b"!")
    finish(source, folder, Settings(model="lanczos", container="mkv"))
    assert keys(folder, "videos/") == ["videos/film.mkv", "videos/film.mp4"]


def test_a_new_date_an_upgrade_or_a_delivery_redoes_nothing(source, folder, monkeypatch):
    finish(source, folder)
    os.utime(source, (1, 1))
    assert renew_receipt(*pending(source, folder))
    folder.delete(["videos/film.mp4"])
    monkeypatch.setattr(jobs, "VERSION", "99")
    assert pending(source, folder) == []
    write_video(source, pan(5))
    assert not renew_receipt(*pending(source, folder))


@pytest.mark.parametrize(
    ("change", "is_same"),
    [
        ({"seed": 3, "preset": "best", "steps": 0}, True),
        ({"codec": "x264", "crf": 14, "container": "mp4"}, True),
        ({"crf": 15}, False),
        ({"container": "mkv"}, False),
        ({"model": "cascade"}, False),
        ({"scale": 3}, False),
    ],
)
def test_only_a_setting_that_changes_the_output_redoes_it(source, folder, change, is_same):
    finish(source, folder)
    settings = Settings(**{"model": "lanczos"} | change)
    assert renew_receipt(*pending(source, folder, settings)) == is_same


def test_a_crash_at_any_write_leaves_no_receipt_that_lies(tmp_path, monkeypatch):
    source, larger = write_video(tmp_path / "a.mp4", pan(3)), Settings(model="lanczos", scale=3)

    def crashing(method):
        def call(*arguments):
            if next(steps) == fatal:
                raise KeyboardInterrupt
            return method(*arguments)

        return call

    for fatal in count():
        finish(source, dest := FolderStore(tmp_path / str(fatal)))
        plan, steps = upscaled(*pending(source, dest, larger)), count()
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            for name in ("writing", "delete"):
                patch.setattr(FolderStore, name, crashing(getattr(FolderStore, name)))
            publish(plan)
        width = read_frames(dest.url("videos/a.mp4"))[0].width
        for settings in (PLAIN, larger):
            assert pending(source, dest, settings) or width == 96 * settings.scale
        finish(source, dest, larger)
        assert [row["output_width"] for row in rows(dest, "titles")] == [288]
        assert (len(keys(dest, "receipts/")), keys(dest, "work/")) == (1, [])
        if next(steps) <= fatal:
            break
    assert fatal > 5


def test_redo_selects_by_name_folder_or_pattern(catalog, folder):
    finish(catalog, folder)
    assert names(pending(catalog, folder, redo=["a [1].mp4"])) == ["a [1].mp4"]
    assert names(pending(catalog, folder, redo=["sub/"])) == ["sub/b.mp4", "sub/c.mp4"]
    assert names(pending(catalog, folder, redo=["*c.*"])) == ["sub/c.mp4"]
    with pytest.raises(UsageError, match=r"--redo d\.mp4"):
        pending(catalog, folder, redo=["sub", "d.mp4"])


def test_a_redo_that_is_stopped_goes_on_and_one_that_ended_starts_over(catalog, folder):
    finish(catalog, folder)
    for expected in (["sub/b.mp4", "sub/c.mp4"], ["sub/c.mp4"]):
        with open_backlog(str(catalog), folder, PLAIN, Selection(redo=["sub"]), False) as backlog:
            assert names(backlog.jobs) == expected
            publish(upscaled(backlog.jobs[0]))
            backlog.summary.left -= 1
    assert len(pending(catalog, folder, redo=["sub"])) == 2


def test_a_setback_has_a_row_until_the_title_succeeds(source, folder):
    for kind in ("waiting", "failed"):
        record_setback(*pending(source, folder), kind, "why")
        assert [(row["status"], row["error"]) for row in rows(folder, "titles")] == [(kind, "why")]
    assert ds.dataset(folder.url("metrics/frames")).count_rows() == 0
    finish(source, folder)
    assert [row["status"] for row in rows(folder, "titles")] == ["done"]


def test_titles_that_failed_come_last_and_hopeless_ones_can_be_skipped(catalog, folder):
    first, second, third = pending(catalog, folder)
    record_setback(first, "refused", "why")
    for _ in range(3):
        assert names(pending(catalog, folder, skip_hopeless=True)).count(second.title.name) == 1
        record_setback(second, "failed", "why")
    assert pending(catalog, folder) == [third, first, second]
    assert pending(catalog, folder, skip_hopeless=True) == [third]
    write_video(catalog / first.title.name, pan(4))
    assert len(pending(catalog, folder, skip_hopeless=True)) == 2
    assert len(pending(catalog, folder, Settings(), skip_hopeless=True)) == 3


def test_finished_titles_cost_no_request_each_and_a_new_one_only_its_own(catalog, proxied, proxy):
    finish(catalog, proxied)
    rows(proxied, "titles")
    write_video(catalog / "new.mp4", pan(2))
    proxy.requests.clear()
    (job,) = pending(catalog, proxied)
    publish(upscaled(job))
    assert len(rows(proxied, "titles")) == len(rows(proxied, "segments")) == 4
    read = [own.line for own in proxy.requests if re.match(r"(GET|HEAD) [^?]*/receipts/", own.line)]
    assert [job.title.id in line for line in read] == [True]
