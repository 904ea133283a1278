"""What the size of a catalog, and the length of a title, cost through `upreel run`."""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import psutil
import typer

from benchmarks.rig.proxy import Proxy, s3_proxy
from benchmarks.rig.s3_server import CREDENTIALS, ServerName, s3_server
from benchmarks.rig.titles import copy_receipt, make_title, rows
from flows.environment import environment
from pipeline.datasets import refresh_summaries
from pipeline.settings import Settings
from pipeline.storage import FolderStore, Store
from pipeline.storage.s3 import Bucket, S3Store

app = typer.Typer(help=__doc__, pretty_exceptions_enable=False)

Place = Literal[ServerName, "folder"]
_PLAIN = "--model=lanczos"


@dataclass
class Cost:
    seconds: float = 0
    driver_gb: float = 0
    worker_gb: float = 0
    """The peak of the largest."""


@contextmanager
def _stores(place: Place) -> Iterator[tuple[Store, Store, Proxy]]:
    """A source and a destination. Only the command's own requests go through the proxy."""
    with ExitStack() as stack:
        if place == "folder":
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            yield FolderStore(folder / "in", "../drafts/"), FolderStore(folder / "out"), Proxy()
            return
        proxy = stack.enter_context(s3_proxy(endpoint := stack.enter_context(s3_server(place))))
        source, dest = (S3Store(Bucket(name, endpoint)) for name in ("source", "dest"))
        for store in (source, dest):
            store.bucket.request("create_bucket")
        with environment(**CREDENTIALS, AWS_ENDPOINT_URL=proxy.url):
            yield source, dest, proxy


def _run(
    source: str, dest: str, *options: str, until: Callable[[], object] = lambda: False
) -> Cost:
    cost, started = Cost(), time.monotonic()
    command = [sys.executable, "-m", "upreel", "run", source, dest, *options]
    driver = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while driver.poll() is None and not until():
        with suppress(psutil.Error, OSError):
            cost.driver_gb = max(cost.driver_gb, _peak_gb(driver.pid))
            for process in driver.children(recursive=True):
                if process.name().startswith("ray::Worker"):
                    cost.worker_gb = max(cost.worker_gb, _peak_gb(process.pid))
        with suppress(psutil.TimeoutExpired):
            driver.wait(0.5)
    cost.seconds = time.monotonic() - started
    if driver.poll() is None:
        driver.terminate()
    if driver.wait() not in (0, 130):
        raise typer.Exit(1)
    return cost


def _peak_gb(pid: int) -> float:
    peak = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2] or "0"
    return int(peak.split()[0]) * 1024 / 1e9


def _fill(source: Store, titles: int, content: bytes) -> None:
    keys = [f"{number // 500:03d}/title {number:06d}.mp4" for number in range(titles)]
    source.write(keys[0], content)
    if isinstance(source, FolderStore):  # links spare the disk
        for number, key in enumerate(keys[1:], 1):
            (source.root / key).parent.mkdir(exist_ok=True)
            if number % 500:
                os.link(source.url(keys[number - 1]), source.url(key))
            else:
                source.write(key, content)
        return
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda key: source.write(key, content), keys[1:]))


def _requests(proxy: Proxy) -> str:
    kinds = Counter(
        "LIST" if "list-type" in own.line else own.line.split()[0] for own in proxy.requests
    )
    return ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common()) or "no requests"


@app.command()
def start(titles: int = 100_000, place: Place = "folder", watch_s: float = 60) -> None:
    """How soon a large catalog's first title is done, and the driver's memory."""
    with _stores(place) as (source, dest, _):
        _fill(source, titles, make_title([2], 0))
        started, first_s = time.monotonic(), list[float]()

        def is_over() -> bool:
            if not first_s and next(dest.list("receipts/"), None):
                first_s.append(time.monotonic() - started)
            return bool(first_s) and time.monotonic() - started > first_s[0] + watch_s

        cost = _run(source.url(), dest.url(), _PLAIN, until=is_over)
        done = len(list(dest.list("receipts/")))
    print(f"The first of {titles:,} titles was done after {first_s[0]:.1f} s")
    print(f"After {done:,} titles, the driver had peaked at {cost.driver_gb:.2f} GB")


@app.command()
def rerun(titles: int = 10_000, place: Place = "minio") -> None:
    """Finding that all is done. One title is run, and the rest get copies of its receipt."""
    with _stores(place) as (source, dest, proxy):
        _fill(source, titles, make_title([2], 0))
        _run(source.url(), dest.url(), _PLAIN, "--limit=1")
        copy_receipt(source, dest, Settings(model="lanczos"))
        started = time.monotonic()
        refresh_summaries(dest)
        print(f"Building the metrics from nothing took {time.monotonic() - started:.1f} s")
        proxy.requests.clear()
        cost = _run(source.url(), dest.url(), _PLAIN)
    print(f"{titles:,} finished titles: {cost.seconds:.1f} s, {_requests(proxy)}")


@app.command()
def clips(titles: int = 200, place: Place = "folder", workers: int = 2) -> None:
    """What a one-second clip costs beyond its own scan, segment, join and verification."""
    with _stores(place) as (source, dest, proxy):
        _fill(source, titles, make_title([25], 0, size=(90, 160)))
        cost = _run(source.url(), dest.url(), "--preset=fast", f"--workers={workers}")
        stages = ("scan_s", "segments_s", "join_s", "verify_s")
        compute_s = sum(row[stage] for row in rows(dest, "titles") for stage in stages) / workers
    print(f"{titles} clips: {cost.seconds:.1f} s, of which {compute_s:.1f} s is compute")
    print(f"{(cost.seconds - compute_s) / titles:.3f} s more for each, start-up included")
    print(_requests(proxy))


@app.command()
def length(
    minutes: list[float] = [3, 30],  # noqa: B006
    place: ServerName = "minio",
    shot_s: float = 6,
    height: int = 90,
    option: list[str] = [_PLAIN],  # noqa: B006
) -> None:
    """Memory, bytes read and requests, for one title on S3. Shots last `shot_s` on average."""
    for own in minutes:
        frames = round(own * 60 * 25)
        cuts = np.random.default_rng(0).integers(frames, size=int(own * 60 / shot_s))
        shots = np.diff(np.unique([0, *cuts, frames])).tolist()
        content = make_title(shots, 0, size=(height, height * 16 // 9))
        with _stores(place) as (source, dest, proxy):
            source.write("title.mp4", content)
            cost = _run(source.url("title.mp4"), dest.url(), *option)
            read = sum(own.reply_bytes for own in proxy.requests if "GET /source/" in own.line)
            kept = {name: sum(e.size for e in dest.list(name)) for name in ("receipts", "metrics")}
            segments = len(rows(dest, "segments"))
        print(
            f"{own:g} min, {len(content) / 1e6:.0f} MB, {segments} segments, {cost.seconds:.0f} s"
        )
        print(f"  peak memory: worker {cost.worker_gb:.2f} GB, driver {cost.driver_gb:.2f} GB")
        print(f"  the source was read {read / len(content):.2f} times over; {_requests(proxy)}")
        print("  " + ", ".join(f"{name} {size / 1e6:.2f} MB" for name, size in kept.items()))


if __name__ == "__main__":
    app()
