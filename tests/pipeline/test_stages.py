"""The stages in the order that the flow calls them, over both kinds of store."""

import hashlib
import os

import pytest
import torch

from benchmarks.rig.titles import frame_hashes, make_title
from pipeline.engine import load_engine
from pipeline.errors import BadOutput, ObjectChanged, OutputExists, StorageUnavailable
from pipeline.job import Job
from pipeline.settings import Settings
from pipeline.stages import scan as scanning
from pipeline.stages.publish import publish
from pipeline.stages.scan import scan
from pipeline.stages.segment import upscale_segment
from pipeline.storage import FolderStore
from pipeline.storage.s3 import draft, reader
from pipeline.title import Title
from tests.footage import pan, read_luma, shots, write_video
from tests.stages import PLAIN, QUICK, keys, pending, rows, upscaled_plan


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
    assert first.train_s > second.train_s == 0
    apart = upscaled_plan(source, FolderStore(tmp_path / "apart"), QUICK, lambda _: [1, 2, 0, 3])
    assert publish(apart).segments[1].losses == second.losses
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


def test_a_new_date_keeps_the_finished_segments_and_new_content_does_not(source, folder):
    upscaled_plan(source, folder)
    os.utime(source, (1, 1))
    assert scan(*pending(source, folder), load_engine("cpu")).missing_segments() == []
    write_video(source, shots(26, 4, 26).flip(1))
    assert scan(*pending(source, folder), load_engine("cpu")).missing_segments() == [0, 1]


@pytest.mark.parametrize("container", ["mp4", "mov", "mkv", "mxf"])
def test_an_output_that_is_streamed_to_s3_is_the_same_as_a_local_one(
    container, bucket, folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(draft, "PART_BYTES", 5 << 20)
    (source := tmp_path / "loud.mov").write_bytes(
        make_title([520], 0, sound="pcm_s24le", kind="mov")
    )
    settings = Settings(model="lanczos", container=container)
    row, _ = (publish(upscaled_plan(source, store, settings)).title for store in (bucket, folder))
    assert row.output_bytes > 4 * draft.PART_BYTES
    assert hashlib.sha256(bucket.read(row.output)).hexdigest() == row.output_sha256
    assert frame_hashes(bucket, row.output) == frame_hashes(folder, row.output)
    assert keys(bucket, "work/") == []


def test_an_mp4_has_its_index_first(source, folder):
    content = folder.read(publish(upscaled_plan(source, folder)).title.output)
    assert content.index(b"moov") < content.index(b"mdat")


@pytest.mark.parametrize("served", [1, 3, 5])
def test_a_store_that_fails_mid_scan_is_not_taken_for_damage(
    served, proxied, proxy, folder, monkeypatch
):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    monkeypatch.setattr(reader, "_BLOCK_BYTES", 8192)
    monkeypatch.setattr(reader, "_MOST_BLOCKS_AT_ONCE", 1)
    proxied.write("a.ts", make_title([200], 0, kind="mpegts"))
    job = Job(proxied, folder, Title(proxied.stat("a.ts"), "a.ts"), PLAIN)
    proxy.requests.clear()
    proxy.judge = lambda request: "error" if len(proxy.requests) > served**2 else "pass"
    with pytest.raises(StorageUnavailable):
        scan(job, load_engine("cpu"))
    assert keys(folder) == []


def test_segments_in_the_wrong_place_are_not_published(tmp_path, folder, monkeypatch):
    monkeypatch.setattr(scanning, "SHORTEST_SEGMENT", 3)
    plan = upscaled_plan(write_video(tmp_path / "a.mp4", shots(5, 5)), folder, PLAIN)
    folder.write(plan.segment_keys(1)[0], folder.read(plan.segment_keys(0)[0]))
    with pytest.raises(BadOutput, match=r"frame 5 .* another picture"):
        publish(plan)
    assert list(folder.list("videos/")) == list(folder.list("receipts/")) == []
    assert plan.missing_segments() == [0, 1]


def test_a_source_that_changes_under_a_run_fails(source, folder):
    plan = upscaled_plan(source, folder, PLAIN, order=lambda missing: [])
    write_video(source, pan(56, seed=9))
    with pytest.raises(ObjectChanged):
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
