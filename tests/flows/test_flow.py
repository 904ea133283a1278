"""The real flow: Prefect's server, Ray's actors and a moto server."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import product

import psutil
import pyarrow.dataset as ds

from pipeline.storage import FolderStore
from tests.footage import pan, read_frames, shots, write_video
from tests.processes import upreel_command
from vsr.roster import ROSTER


def table(folder, name):
    return ds.dataset(folder / "metrics" / name).to_table().to_pylist()


def test_a_catalog_goes_from_one_prefix_to_another_and_only_once(bucket, tmp_path):
    write_video(tmp_path / "in/films/[one] {1}.mov", shots(26, 28), audio="aac")
    write_video(tmp_path / "in/two.mkv", pan(9))
    (tmp_path / "in/empty.mp4").touch()
    (tmp_path / "in/text.avi").write_text("no video here\n" * 50)
    local, dest = FolderStore(tmp_path / "in"), replace(bucket, prefix="out/")
    for entry in local.list():
        local.copy_to(bucket, entry.key)
    arguments = "run", bucket.url(), dest.url(), "--steps", 2, "--workers", 2

    with upreel_command(*arguments, AWS_ENDPOINT_URL=bucket.bucket.mock_endpoint) as run:
        assert run.finish() == 1
        assert run.descendants() == []
    assert [line for line in run.err.splitlines() if " frames  " not in line] == [
        "failed: empty.mp4: the file is empty",
        "failed: text.avi: not a video, or too damaged to open",
    ]
    assert f"{dest.url()}videos" in run.out
    for entry in dest.list():
        dest.copy_to(FolderStore(tmp_path / "out"), entry.key)
    frames = read_frames(tmp_path / "out/videos/films/[one] {1}.mov")
    assert (len(frames), frames[0].width) == (54, 192)
    statuses = {row["title"]: row["status"] for row in table(tmp_path / "out", "titles")}
    assert statuses == {
        "films/[one] {1}.mov": "done",
        "two.mkv": "done",
        "empty.mp4": "failed",
        "text.avi": "failed",
    }
    segments = table(tmp_path / "out", "segments")
    assert sorted((row["first_frame"], row["steps"]) for row in segments) == [
        (0, 2),
        (0, 2),
        (26, 2),
    ]
    assert len(table(tmp_path / "out", "frames")) == 63

    bucket.delete(["empty.mp4", "text.avi"])
    before = list(dest.list())
    with upreel_command(*arguments, AWS_ENDPOINT_URL=bucket.bucket.mock_endpoint) as again:
        assert again.finish() == 0
    assert "0 upscaled, 2 already done" in again.out
    assert list(dest.list()) == before


def test_a_run_survives_a_dead_actor_stops_cleanly_on_ctrl_c_and_resumes(tmp_path):
    write_video(tmp_path / "in/film.mp4", shots(*[25] * 8))
    arguments = "run", tmp_path / "in", tmp_path / "out", "--steps", 20, "--workers", 1

    def segments():
        return {path: path.stat().st_mtime for path in tmp_path.glob("out/work/*/*/*.0*.json")}

    with upreel_command(*arguments) as run:
        run.watch_until(segments)
        (actor,) = [p for p in run.descendants() if "ray::Worker" in " ".join(p.cmdline())]
        for process in (psutil.Process(run.process.pid), *run.descendants()):
            listening = [c for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
            assert all(c.laddr.ip.endswith(("127.0.0.1", "::1")) for c in listening)
        actor.kill()
        run.watch_until(lambda: len(segments()) >= 3)
        os.killpg(run.process.pid, signal.SIGINT)
        assert run.finish() == 130
        assert run.descendants() == []
    assert run.err.splitlines()[-1] == "Stopped."
    assert "Traceback" not in run.err
    assert table(tmp_path / "out", "titles") == []

    kept = segments()
    with upreel_command(*arguments) as resumed:
        resumed.watch_until(lambda: len(segments()) > len(kept))
        assert kept.items() <= segments().items()
        assert resumed.finish() == 0
    assert len(read_frames(tmp_path / "out/videos/film.mp4")) == 200


def test_the_demo_goes_through_the_mock_and_beats_lanczos(tmp_path):
    with upreel_command("demo", tmp_path, "--preset", "fast") as demo:
        assert demo.finish() == 0, demo.err
    words = demo.out.splitlines()[-1].split()
    assert float(words[words.index("upreel") + 1]) > float(words[words.index("Lanczos") + 1]) + 2
    assert [row["first_frame"] for row in table(tmp_path / "upscaled", "segments")] == [0, 40, 80]
    with upreel_command("demo", tmp_path, "--preset", "fast") as again:
        assert again.finish() == 0
    assert "1 already done" in again.out


def test_every_kind_of_model_goes_through_a_run_by_its_row(tmp_path):
    write_video(tmp_path / "odd.mkv", pan(2, 19, 27), codec="ffv1")
    lines = ["source,output,model,scale,kernel,narrow,steps"]
    for (name, entry), scale in product(ROSTER.items(), (2, 4)):
        training = "16,1" if entry.kind == "network" else ","
        lines.append(f"odd.mkv,{name}-x{scale},{name},{scale},learned,{training}")
    (tmp_path / "models.csv").write_text("\n".join(lines))
    with upreel_command("run", tmp_path / "models.csv", tmp_path / "out") as run:
        assert run.finish() == 0, run.err
    widths = {
        row["output"].split("/")[1].split(".")[0]: row["output_width"]
        for row in table(tmp_path / "out", "titles")
    }
    assert widths == {f"{name}-x{scale}": 27 * scale for name in ROSTER for scale in (2, 4)}
    assert {row["model"] for row in table(tmp_path / "out", "segments")} == set(ROSTER)


_INSIDE = """
import asyncio, os, sys
from flows.environment import keep_ray_on_loopback
keep_ray_on_loopback()
import prefect, ray, upreel
from flows.ray_runtime import connected_ray

plain = upreel.Settings(model="lanczos")

@ray.remote
def in_a_ray_task(source, output):
    return upreel.upscale(source, output, plain).title.frames

@prefect.task
def in_a_prefect_task(source, dest):
    return upreel.run(source, dest, plain)

@prefect.flow
def users_flow(source, dest):
    frames = ray.get(in_a_ray_task.remote(source, dest + ".mp4"))
    return len(in_a_prefect_task(source, dest).done), frames

async def notebook_cell():
    with connected_ray(None):
        print(*users_flow(*sys.argv[1:]), ray.is_initialized())

asyncio.run(notebook_cell())
"""


def test_the_api_works_under_an_event_loop_inside_a_users_flow_and_ray(tmp_path):
    source = write_video(tmp_path / "a.mp4", pan(3))
    env = os.environ | {"PREFECT_HOME": str(tmp_path), "PREFECT_SERVER_EPHEMERAL_ENABLED": "true"}
    env |= {"PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "200"}
    result = subprocess.run(
        [sys.executable, "-c", _INSIDE, source, tmp_path / "out"],
        env=env,
        capture_output=True,
        text=True,
    )
    assert result.stdout.split()[-3:] == ["1", "3", "True"], result.stderr[-3000:]
