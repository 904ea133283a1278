import pytest

import upreel
from pipeline.backlog import open_backlog
from pipeline.selection import Selection
from pipeline.stages.publish import publish
from pipeline.status import read_status
from pipeline.storage import FolderStore
from tests.footage import pan, write_video
from tests.stages import PLAIN, finish, upscaled


def test_a_plan_tells_what_a_run_would_do_and_writes_nothing(tmp_path):
    source, dest = tmp_path / "in", FolderStore(tmp_path / "out")
    write_video(source / "done.mp4", pan(3))
    finish(source, dest)
    write_video(source / "new.mp4", pan(60, 144, 192))
    write_video(source / "taken.mp4", pan(3))
    dest.write("videos/taken.mp4", b"mine")
    (source / "empty.mov").touch()
    (source / "text.avi").write_text("words")
    before = list(dest.list())
    forecast = upreel.plan(source, dest.root, PLAIN)
    assert list(dest.list()) == before
    assert {own.title: own.action for own in forecast.titles} == {
        "done.mp4": "skip",
        "empty.mov": "refuse",
        "new.mp4": "upscale",
        "taken.mp4": "refuse",
        "text.avi": "refuse",
    }
    (receipt,) = finish(source / "new.mp4", dest)
    assert forecast.output_bytes == pytest.approx(receipt.title.output_bytes, rel=0.3)
    limited = upreel.plan(source, tmp_path / "other", PLAIN, selection=Selection(limit=1))
    assert [own.action for own in limited.titles] == ["upscale"] + ["skip"] * 4
    assert not (tmp_path / "other").exists()


def test_a_plan_thaws_nothing(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.bucket.mock_endpoint)
    bucket.bucket.request(
        "put_object", Key=f"{bucket.prefix}a.mp4", Body=b"x", StorageClass="GLACIER"
    )
    (title,) = upreel.plan(bucket.url(), tmp_path, selection=Selection(restore=True)).titles
    assert (title.action, bucket.stat("a.mp4").temperature) == ("wait", "cold")


def test_status_follows_a_run_from_storage_alone(tmp_path, store):
    for name in "abc":
        write_video(tmp_path / f"{name}.mp4", pan(2))
    (catalog := tmp_path / "list.txt").write_text("a.mp4\nb.mp4\nc.mp4\ngone.mp4")

    def now():
        status = read_status(store)
        return status.state, status.done, status.left, [own.title for own in status.failed]

    with open_backlog(str(catalog), store, PLAIN, Selection(), False) as backlog:
        assert now() == ("running", 0, 3, ["gone.mp4"])
        publish(upscaled(backlog.jobs[0]))
        backlog.summary.left, backlog.summary.stopped_by = 2, "--limit"
        backlog.presence.pace.started({"b.mp4": 1, "c.mp4": 1})
        backlog.presence.pace.scanned("b.mp4", 1000)
        backlog.presence.pace.advanced(1)
    assert now() == ("stopped", 1, 2, ["gone.mp4"])
    stopped = read_status(store)
    assert (stopped.stopped_by, stopped.seconds_left > 0) == ("--limit", True)
    assert "row 4, column source" in stopped.failed[0].cause
    finish(catalog, store)
    with open_backlog(str(catalog), store, PLAIN, Selection(), False):
        pass
    assert now() == ("finished", 3, 0, ["gone.mp4"])
