"""Break a run in every way and at every stage, and check that nothing is lost or doubled.

The real command runs on two Ray nodes, from one bucket to another. A proxy sees from each request
which stage a process has reached, and strikes there. A killed driver is started again.
"""

import random
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count, product
from pathlib import Path
from threading import Lock
from typing import Annotated, Any

import psutil
import typer

from benchmarks.rig.cluster import Nodes, ray_nodes
from benchmarks.rig.proxy import Proxy, Request, Verdict, s3_proxy
from benchmarks.rig.s3_server import CREDENTIALS, ServerName, s3_server
from benchmarks.rig.titles import frame_hashes, make_title, rows
from flows.environment import environment
from flows.prefect_server import local_prefect
from pipeline.storage.s3 import Bucket, S3Store

STAGES = {
    "claim": r"PUT .*\.claim$",
    "scan": r"PUT .*manifest\.json$",
    "segment": r"PUT .*\.video$",
    "segment's receipt": r"PUT .*\.\d{6}\.json$",
    "join": r"PUT .*\.partial\?.*partNumber",
    "verify": r"GET /.*/work/.*\.partial$",
    "upload": r"(PUT|POST) .*/videos/",
    "frames": r"PUT .*/metrics/frames/\w",
    "receipt": r"PUT .*/receipts/",
    "tidy": r"DELETE .*\.video$",
    "metrics": r"PUT .*/metrics/titles/\w",
}
KILLS = ("actor", "node", "driver")
TROUBLES = ("error", "throttle", "cut request", "cut reply", "stall", "outage", "freeze", "replace")
_WORKERS, _STALL_LIMIT_S = 2, 40
_SEGMENTS_LOST = {"actor": 1, "node": 1, "freeze": 1, "driver": _WORKERS, "full disk": _WORKERS}
_SPOILED_REQUESTS, _STALL_S, _OUTAGE_S, _FULL_DISK_S = 7, 33, 15, 8
_REPLACED, _REPLACEMENT = "b.mp4", "other.mp4"

Fault = tuple[str, str]
"""What happens, and at which stage."""


@dataclass
class Trial:
    """One catalog into a new destination, until the command has nothing left to do."""

    rig: "Rig"
    armed: list[Fault]
    skips: Counter[Fault]
    """Of the requests that show its stage, how many each lets pass."""
    struck: list[Fault] = field(default_factory=list)
    missed: list[Fault] = field(default_factory=list)
    _spoiling: list[Verdict] = field(default_factory=list)
    _down_until: float = 0

    def __post_init__(self) -> None:
        self._lock, rig = Lock(), self.rig
        name = f"{next(rig.numbers)}/"
        self.source, self.dest = (
            S3Store(Bucket(own, rig.endpoint), name) for own in ("sd0", "hd0")
        )
        self.expected = {name: name for name in rig.titles if name != _REPLACEMENT}
        for name in self.expected if self.armed else rig.titles:
            self.source.write(name, rig.titles[name])

    def run(self) -> None:
        self.rig.proxy.requests.clear()
        self.rig.proxy.judge = self._judge
        command = [sys.executable, "-m", "upreel", "run", self.source.url(), self.dest.url()]
        command += ["--preset=fast", "--steps=2", "--codec=ffv1", f"--workers={_WORKERS}"]
        command += [f"--ray-address={self.rig.nodes.address}", f"--stall-seconds={_STALL_LIMIT_S}"]
        said = ""
        while not said.startswith("0 upscaled"):
            self._driver = psutil.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
            )
            try:
                output = self._driver.communicate(timeout=600)[0]
            finally:
                with suppress(psutil.Error):
                    self._driver.kill()
            assert self._driver.returncode in (0, -signal.SIGKILL), f"{self.struck}\n{output}"
            said = "".join(re.findall(r"(?m)^\d+ upscaled", output))
        with self.rig.machine:
            self.rig.proxy.judge = lambda request: "pass"

    def _judge(self, request: Request) -> Verdict:
        with self._lock:
            due = [fault for fault in self.armed if re.match(STAGES[fault[1]], request.line)][:1]
            self.skips.subtract(due)
            if fault := next((own for own in due if self.skips[own] < 0), None):
                self.armed.remove(fault)
        if fault:
            # No node can start on a full disk.
            with self.rig.machine if fault[0] in ("node", "full disk") else nullcontext():
                hit = self._strike(fault[0], request)
            (self.struck if hit else self.missed).append(fault)
        if time.monotonic() < self._down_until:
            return "cut request"
        with self._lock:
            return self._spoiling.pop() if self._spoiling else "pass"

    def _strike(self, kind: str, request: Request) -> bool:
        """Whether there was anything to strike."""
        if kind in ("actor", "node", "freeze"):
            workers = self.rig.nodes.workers()
            senders = [own for own in workers if request.client_port in _ports(own)]
            if not (victim := next(iter(senders or workers), None)):
                return False
            if kind == "node":
                self.rig.nodes.replace_node_of(victim)
            else:
                victim.send_signal(signal.SIGKILL if kind == "actor" else signal.SIGSTOP)
        elif kind == "driver":
            self._driver.kill()
        elif kind == "stall":
            time.sleep(_STALL_S)
        elif kind == "outage":
            self._down_until = time.monotonic() + _OUTAGE_S
        elif kind == "replace":
            self.source.write(_REPLACED, self.rig.titles[_REPLACEMENT])
            self.expected[_REPLACED] = _REPLACEMENT
        elif kind == "full disk":
            _fill_for_a_while(self.rig.scratch)
        else:
            verdicts: list[Any] = [kind] * _SPOILED_REQUESTS
            self._spoiling += verdicts
        return True

    def results(self) -> dict[str, object]:
        """For each title, its frames and the keys of its rows."""
        titles, segments, frames = (
            rows(self.dest, own) for own in ("titles", "segments", "frames")
        )
        assert len({row["title"] for row in titles}) == len(titles) == len(list(self.source.list()))
        assert len(list(self.dest.list("videos/"))) == len(list(self.dest.list("receipts/")))
        return {
            name: (
                frame_hashes(self.dest, title["output"]),
                title["source_sha256"],
                sorted((row["segment"], row["frames"]) for row in segments if row["title"] == name),
                sorted(row["frame"] for row in frames if row["title"] == name),
            )
            for title in titles
            if (name := title["title"])
        }

    def segments_redone(self) -> int:
        """A segment's file has a random id, so its bytes tell a new one from a repeated request."""
        stored = [own for own in self.rig.proxy.requests if re.match(STAGES["segment"], own.line)]
        return len({(own.line, own.body_crc) for own in stored}) - len({own.line for own in stored})

    def check(self, undisturbed: dict[str, object]) -> None:
        wanted = {name: undisturbed[original] for name, original in self.expected.items()}
        assert self.results() == wanted, self.struck
        in_flight = sum(_SEGMENTS_LOST.get(kind, 0) for kind, _ in self.struck)
        assert self.segments_redone() <= in_flight, self.struck
        assert not (left := [entry.key for entry in self.dest.list("work/")]), (left, self.struck)


@dataclass
class Rig:
    endpoint: str
    proxy: Proxy
    nodes: Nodes
    scratch: Path
    titles: dict[str, bytes]
    numbers: Iterator[int] = field(default_factory=count)
    machine: AbstractContextManager[Any] = field(default_factory=Lock)


@contextmanager
def fault_rig(server: ServerName, scratch: Path) -> Iterator[Rig]:
    titles = {
        "a.mp4": make_title([30] * 6, seed=1),
        _REPLACED: make_title([26] * 4, seed=2),
        _REPLACEMENT: make_title([28] * 3, seed=3),
        # Its sound makes it too large for one request.
        "c.mov": make_title([28, 28], 4, rate=Fraction(1), sound="pcm_s24le", kind="mov"),
    }
    with ExitStack() as stack:
        wait_for_prefect = stack.enter_context(local_prefect())
        from prefect.settings import get_current_settings

        proxy = stack.enter_context(s3_proxy(endpoint := stack.enter_context(s3_server(server))))
        for name in ("sd0", "hd0"):
            Bucket(name, endpoint).request("create_bucket")
        places = {"AWS_ENDPOINT_URL": proxy.url, "TMPDIR": str(scratch)}
        places["PREFECT_API_URL"] = str(get_current_settings().api.url)
        stack.enter_context(environment(**CREDENTIALS, **places))
        nodes = stack.enter_context(ray_nodes(scratch))
        for _ in range(_WORKERS):
            nodes.add(num_cpus=1)
        wait_for_prefect()
        yield Rig(endpoint, proxy, nodes, scratch, titles)


def run_trials(rig: Rig, faults: list[Fault], rng: random.Random, together: int) -> list[Fault]:
    """Returns those that struck. Raises an AssertionError if a trial ends badly."""
    undisturbed = Trial(rig, [], Counter())
    undisturbed.run()
    expected, struck = undisturbed.results(), list[Fault]()
    coming, put_off = list(faults), set[Fault]()
    while coming:
        some, coming, started = coming[:together], coming[together:], time.monotonic()
        skips = Counter({own: rng.randrange(3) for own in some if own not in put_off})
        trial = Trial(rig, some, skips)
        trial.run()
        trial.check(expected)
        struck += trial.struck
        # A stage can be over before its fault is due. That fault is given one more trial.
        coming += (late := [own for own in trial.armed + trial.missed if own not in put_off])
        put_off.update(late)
        story = "; ".join(f"{kind} at {stage}" for kind, stage in trial.struck)
        print(f"{time.monotonic() - started:4.0f} s, {trial.segments_redone()} redone: {story}")
    return struck


def _ports(process: psutil.Process) -> list[int]:
    with suppress(psutil.Error):
        return [connection.laddr.port for connection in process.net_connections()]
    return []


def _fill_for_a_while(folder: Path) -> None:
    with suppress(OSError), (folder / "ballast").open("ab", buffering=0) as ballast:
        while ballast.write(bytes(1 << 20)):
            pass
    time.sleep(_FULL_DISK_S)
    (folder / "ballast").unlink()


def main(
    seed: int = 0,
    server: ServerName = "moto",
    scratch: Annotated[
        Path | None, typer.Option(help="A small file system, such as a tmpfs, to fill up.")
    ] = None,
) -> None:
    if scratch and shutil.disk_usage(scratch).total > 1 << 30:
        raise typer.BadParameter("--scratch is filled up, so it must hold 1 GiB at most")
    rng, stages = random.Random(seed), list(STAGES)
    # No worker is left when the metrics are written.
    faults = [own for own in product(KILLS, stages) if own[1] != "metrics" or own[0] == "driver"]
    for kind in TROUBLES + ("full disk",) * bool(scratch):
        faults += [(kind, stage) for stage in rng.sample(stages[1:-1], 3)]
    rng.shuffle(faults)
    with fault_rig(server, scratch or Path("/tmp")) as rig:
        struck = run_trials(rig, faults, rng, together=4)
    print(f"{len(struck)} of {len(faults)} faults struck, and every trial held")


if __name__ == "__main__":
    typer.run(main)
