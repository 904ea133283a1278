"""The stages in the order that the flow calls them, over both kinds of store."""

import io
import os

import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import torch

from pipeline.backlog import find_backlog
from pipeline.datasets import rebuild_summaries
from pipeline.engine import load_engine
from pipeline.errors import BadOutput, BadSource, OutputExists
from pipeline.ledger import record_failure, renew_receipt
from pipeline.settings import Settings
from pipeline.stages import scan as scanning
from pipeline.stages.publish import publish
from pipeline.stages.scan import scan
from pipeline.stages.segment import upscale_segment
from pipeline.storage import FolderStore
from tests.footage import pan, read_luma, shots, write_video

QUICK = Settings(steps=2, codec="ffv1")
PLAIN = Settings(model="lanczos")


@pytest.fixture
def source(tmp_path):
    return write_video(tmp_path / "in" / "film.mp4", shots(26, 4, 26))


@pytest.fixture
def folder(tmp_path):
    return FolderStore(tmp_path / "out")


def pending(source, dest, settings):
    return find_backlog(str(source), dest, settings, overwrite=False).jobs


def upscaled_plan(source, dest, settings, order=list):
    (job,), engine = pending(source, dest, settings), load_engine("cpu")
    plan = scan(job, engine)
    for index in order(plan.missing_segments()):
        upscale_segment(plan, index, engine)
    return plan


def rows(store, name):
    rebuild_summaries(store)
    files = [io.BytesIO(store.read(entry.key)) for entry in store.list(f"metrics/{name}/")]
    assert all(pq.read_schema(file).metadata[b"upreel_format_version"] == b"1" for file in files)
    return [row for file in files for row in pq.read_table(file).to_pylist()]


def test_a_title_is_published_with_its_metrics_and_is_then_done(source, store):
    publish(upscaled_plan(source, store, QUICK))
    (title,), segments, frames = (rows(store, name) for name in ("titles", "segments", "frames"))
    assert (title["title"], title["status"], title["frames"]) == ("film.mp4", "done", 56)
    assert store.stat(title["output"]).size == title["output_bytes"]
    assert [(s["first_frame"], s["frames"], s["shots"]) for s in segments] == [
        (0, 26, 1),
        (26, 30, 2),
    ]
    assert all(s["steps"] == len(s["losses"]) == 2 and s["train_s"] > 0 for s in segments)
    assert [frame["frame"] for frame in frames] == list(range(56))
    assert [frame["frame"] for frame in frames if frame["starts_shot"]] == [0, 26, 30]
    assert list(store.list("work/")) == []
    assert pending(source, store, QUICK) == []


def test_a_result_does_not_depend_on_what_ran_before(source, tmp_path):
    for name, order in (("a", list), ("b", reversed)):
        publish(upscaled_plan(source, FolderStore(tmp_path / name), QUICK, order))
    assert torch.equal(*(read_luma(tmp_path / name / "videos/film.mkv") for name in "ab"))


def test_the_parts_of_a_long_shot_are_given_the_same_training(tmp_path, folder, monkeypatch):
    monkeypatch.setattr(scanning, "LONGEST_SEGMENT", 20)
    source = write_video(tmp_path / "a.mp4", shots(40, 25))
    first, second, third, _ = publish(upscaled_plan(source, folder, QUICK)).segments
    assert (first.losses, first.kernel) == (second.losses, second.kernel)
    assert second.losses != third.losses


def test_no_shot_bleeds_into_the_next(tmp_path, monkeypatch):
    """Two titles differ only in their first shot, and are given one estimate."""
    settings, outputs = Settings(steps=0, codec="ffv1"), []
    estimator = load_engine("cpu").estimator
    fixed = estimator.estimate(pan(1, 32, 32))
    monkeypatch.setattr(estimator, "estimate", lambda tiles: fixed)
    for seed in (5, 6):
        clip = torch.cat([pan(6, seed=seed), pan(6)])
        source = write_video(tmp_path / f"{seed}.mkv", clip, codec="ffv1")
        publish(upscaled_plan(source, FolderStore(tmp_path / "out"), settings))
        outputs.append(read_luma(tmp_path / f"out/videos/{seed}.mkv"))
    assert torch.equal(outputs[0][6:], outputs[1][6:])


def test_resuming_redoes_only_the_missing_segments(source, folder):
    plan = upscaled_plan(source, folder, PLAIN, order=lambda missing: missing[:1])
    assert scan(plan.job, load_engine("cpu")).missing_segments() == [1]


def test_other_settings_replace_a_titles_rows(source, folder):
    publish(upscaled_plan(source, folder, PLAIN))
    assert {row["model"] for row in rows(folder, "segments")} == {"lanczos"}
    publish(upscaled_plan(source, folder, Settings(steps=0)))
    assert [row["model"] for row in rows(folder, "segments")] == ["cascade"] * 2
    assert (len(rows(folder, "frames")), len(list(folder.list("receipts/")))) == (56, 1)


def test_a_new_date_redoes_nothing_but_new_content_does(source, folder):
    publish(upscaled_plan(source, folder, PLAIN))
    os.utime(source, (1, 1))
    assert renew_receipt(*pending(source, folder, PLAIN))
    assert pending(source, folder, PLAIN) == []
    write_video(source, pan(5))
    assert not renew_receipt(*pending(source, folder, PLAIN))


def test_a_failure_has_a_row_until_the_title_succeeds(source, folder):
    record_failure(*pending(source, folder, PLAIN), "the cause")
    assert [(row["status"], row["error"]) for row in rows(folder, "titles")] == [
        ("failed", "the cause")
    ]
    assert ds.dataset(folder.url("metrics/frames")).count_rows() == 0
    publish(upscaled_plan(source, folder, PLAIN))
    assert [row["status"] for row in rows(folder, "titles")] == ["done"]


def test_segments_in_the_wrong_place_are_not_published(tmp_path, folder, monkeypatch):
    monkeypatch.setattr(scanning, "SHORTEST_SEGMENT", 3)
    plan = upscaled_plan(write_video(tmp_path / "a.mp4", shots(5, 5)), folder, PLAIN)
    folder.write(plan.segment_key(1), folder.read(plan.segment_key(0)))
    with pytest.raises(BadOutput, match=r"frame 5 .* another picture"):
        publish(plan)
    assert list(folder.list("videos/")) == list(folder.list("receipts/")) == []


def test_a_source_that_changes_under_a_run_fails(source, folder):
    plan = upscaled_plan(source, folder, PLAIN, order=lambda missing: [])
    write_video(source, pan(56, seed=9))
    with pytest.raises(BadSource, match="changed"):
        upscale_segment(plan, 1, load_engine("cpu"))


def test_files_that_upreel_did_not_write_are_left_alone(source, folder):
    plan = upscaled_plan(source, folder, PLAIN)
    theirs = ["videos/film.mp4", "receipts/tax.json", f"{plan.prefix}notes.txt"]
    for key in theirs:
        folder.write(key, source.read_bytes())
    with pytest.raises(OutputExists):
        publish(plan)
    folder.delete([theirs.pop(0)])
    publish(plan)
    assert len(rows(folder, "titles")) == 1
    assert all(folder.stat(key) for key in theirs)
