"""The flow in this process, on one Ray and one Prefect server for all of these tests."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.states import Cancelling
from typer.testing import CliRunner

import upreel
from benchmarks.rig.titles import make_title, rows
from flows import admission, reporting
from flows.catalog_flow import upscale_catalog
from flows.prefect_server import local_prefect
from flows.ray_runtime import connected_ray
from pipeline.storage import FolderStore
from tests.stages import PLAIN, keys
from upreel import Compute, Selection
from upreel.cli import app

CLIP = make_title([3], 0)


@pytest.fixture(scope="module", autouse=True)
def services():
    with local_prefect() as wait_for_prefect, connected_ray(None):
        wait_for_prefect()
        yield


@pytest.fixture
def inbox(tmp_path):
    return FolderStore(tmp_path / "in", staging="../drafts/")


@pytest.fixture
def dest(tmp_path):
    return FolderStore(tmp_path / "out")


def run(source, dest, progress=None, **selection):
    options = {"compute": Compute(workers=1), "selection": Selection(**selection)}
    return upreel.run(source.url(), dest.url(), PLAIN, progress=progress, **options)


def statuses(summary):
    return {row.title: row.status for row in summary.titles}


def test_a_limit_takes_the_first_titles_and_the_next_run_goes_on(inbox, dest):
    for name in "abc":
        inbox.write(f"{name}.mp4", CLIP)
    first = run(inbox, dest, limit=2)
    assert (list(statuses(first)), first.left, first.stopped_by) == (
        ["a.mp4", "b.mp4"],
        1,
        "--limit",
    )
    inbox.write("a.mp4", CLIP)  # a new date, which is no work
    second = run(inbox, dest, limit=1)
    assert (statuses(second), second.already_done, second.left) == ({"c.mp4": "done"}, 2, 0)


def test_a_streak_of_failures_stops_a_run_but_not_every_run(inbox, dest, monkeypatch):
    monkeypatch.setattr(admission, "LONGEST_STREAK", 3)
    for number in range(4):
        inbox.write(f"{number}.mp4", b"no video")
    for name in "abcdef":
        inbox.write(f"{name}.mp4", make_title([100], 0))
    first = run(inbox, dest)
    assert "in a row failed" in first.stopped_by
    assert first.left >= 5
    second = run(inbox, dest)
    assert (len(second.failed), second.left, len(keys(dest, "videos/"))) == (4, 0, 6)


def test_a_cold_source_waits_and_is_thawed_only_on_request(bucket, dest, monkeypatch):
    key = {"Key": bucket.prefix + "a.mp4"}
    bucket.bucket.request("put_object", **key, Body=CLIP, StorageClass="GLACIER")
    monkeypatch.setattr("pipeline.catalog.split_location", lambda _: (bucket, "a.mp4"))
    for restore in (False, True):
        assert "Restore" not in bucket.bucket.request("head_object", **key)
        assert statuses(run(bucket, dest, restore=restore)) == {"a.mp4": "waiting"}
        assert [row["status"] for row in rows(dest, "titles")] == ["waiting"]
    assert statuses(run(bucket, dest)) == {"a.mp4": "done"}


def test_a_file_that_is_still_being_copied_in_waits(inbox, dest):
    inbox.write("whole.mp4", CLIP)
    inbox.write("growing.mp4", b"")
    copied = threading.Event()

    def copy():
        with (inbox.root / "growing.mp4").open("ab", buffering=0) as file:
            while not copied.wait(0.05):
                file.write(b"x")

    threading.Thread(target=copy).start()
    try:
        summary = run(inbox, dest, settle_seconds=2)
    finally:
        copied.set()
    assert statuses(summary) == {"growing.mp4": "waiting", "whole.mp4": "done"}


def test_two_runs_on_one_destination_share_its_titles(inbox, dest, monkeypatch):
    monkeypatch.setattr("flows.crew.IDLE_S", 0.5)  # the first may take all the cores
    for number in range(12):
        inbox.write(f"{number}.mp4", make_title([30, 30], number))
    with ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(copy_context().run, run, inbox, dest) for _ in range(2)]
    one, other = (statuses(own.result()) for own in runs)
    assert sorted([*one, *other]) == keys(inbox)
    assert {*one.values(), *other.values()} == {"done"}
    assert [len(rows(dest, name)) for name in ("titles", "segments", "frames")] == [12, 24, 720]
    assert keys(dest, "work/") == []


def test_cancelling_in_prefect_stops_the_work(inbox, dest, monkeypatch):
    class Canceller(upreel.Progress):
        def scanned(self, title, frames):
            with get_client(sync_client=True) as client:
                running = FlowRunFilter(state={"type": {"any_": ["RUNNING"]}})
                (flow_run,) = client.read_flow_runs(flow_run_filter=running)
                client.set_flow_run_state(flow_run.id, Cancelling(), force=True)
            while not reporting_saw.wait(0.1):
                pass

    reporting_saw = threading.Event()
    monkeypatch.setattr(reporting, "_EVERY_S", 0.1)
    monkeypatch.setattr(reporting.RunCancelled, "__init__", lambda *_: reporting_saw.set())
    inbox.write("a.mp4", make_title([30] * 20, 0))
    summary = run(inbox, dest, Canceller())
    assert (summary.was_cancelled, summary.left, keys(dest, "videos/")) == (True, 1, [])
    assert not [key for key in keys(dest, "work/") if not key.endswith((".json", ".video"))]


def test_a_deployments_runs_take_up_only_what_is_new(inbox, dest, tmp_path, monkeypatch):
    def fire():
        state = upscale_catalog(**made.parameters, return_state=True)
        with get_client(sync_client=True) as client:
            own = FlowRunFilter(id={"any_": [state.state_details.flow_run_id]})
            artifacts = client.read_artifacts(flow_run_filter=own)
        return state.type.name, next(own.data for own in artifacts if own.type == "markdown")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("prefect.serve", lambda deployment, **_: deployment.apply())
    line = "deploy in out --model lanczos --workers 1 --name nightly --settle-seconds 0 --cron"
    assert CliRunner().invoke(app, [*line.split(), "at two"]).exit_code == 2
    assert CliRunner().invoke(app, [*line.split(), "5 3 * * *"]).exit_code == 0
    with get_client(sync_client=True) as client:
        made = client.read_deployment_by_name("upreel/nightly")
    assert (made.schedules[0].schedule.cron, made.global_concurrency_limit.limit) == (
        "5 3 * * *",
        1,
    )
    assert "Settings" in made.parameter_openapi_schema["definitions"]

    monkeypatch.chdir("/")
    inbox.root.mkdir()
    assert fire()[0] == "COMPLETED"
    inbox.write("[a](b)<i>|.mp4", b"no video")
    state, page = fire()
    assert state == "FAILED"
    assert "| failed | 1 |" in page
    assert not {"[", "<"} & set(page)
    inbox.write("new.mp4", CLIP)
    state, page = fire()
    assert state == "COMPLETED"
    assert "| upscaled | 1 |\n| skipped (failed before) | 1 |" in page
