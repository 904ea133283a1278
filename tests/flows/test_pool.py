"""The pool on a real Ray cluster, with workers that only pretend."""

import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
import ray

from benchmarks.rig.cluster import ray_nodes
from flows import crew
from flows.pool import ATTEMPTS, Pool, WorkerDied
from flows.posts import Cluster, upscaling_post
from flows.worker import Briefing, Worker
from pipeline.compute import Compute
from pipeline.errors import BadSource, Stopped, StorageUnavailable, UsageError
from pipeline.job import Job, Plan
from pipeline.progress import Progress
from pipeline.settings import Settings
from pipeline.storage import Entry, FolderStore
from pipeline.title import Title
from vsr import pulse

ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])


class Pretender(Worker):
    """A title's name says what each attempt at its segment 0 does."""

    def load(self, device):
        return 0

    def use_threads(self, threads):
        pass

    def upscale(self, plan, index):
        log, acts = Path(plan.job.dest.url("log")), plan.job.title.name.split(",")
        attempt = log.read_text().count(f"{plan.job.title.name} 0 ")
        place = ray.get_runtime_context().get_node_id(), os.environ.get("CUDA_VISIBLE_DEVICES")
        with log.open("a") as file:
            print(plan.job.title.name, index, os.getpid(), *place, file=file)
        match "wait" if index else acts[min(attempt, len(acts) - 1)]:
            case "die":
                os.kill(os.getpid(), signal.SIGKILL)
            case "freeze":
                os.kill(os.getpid(), signal.SIGSTOP)
            case "hang":
                time.sleep(1000)
            case "toil":
                for _ in range(60):
                    pulse.beat()
                    time.sleep(0.1)
            case "oom":
                raise MemoryError
            case "busy":
                raise StorageUnavailable("busy")
            case "bad":
                raise BadSource("bad")
        time.sleep(0.1)


@pytest.fixture(scope="module")
def nodes():
    with ray_nodes() as nodes:
        nodes.add(num_cpus=4, num_gpus=2)
        ray.init(nodes.address, log_to_driver=False)
        yield nodes
        ray.shutdown()


@pytest.fixture
def dest(tmp_path):
    (tmp_path / "log").touch()
    return FolderStore(tmp_path)


@pytest.fixture
def pool(nodes, dest):
    @contextmanager
    def make(heartbeat="log", **options):
        compute, briefing = Compute(**options), Briefing(dest, dest, heartbeat, {})
        post = upscaling_post(compute, Cluster.connected(may_grow=True))
        with Pool(post, briefing, compute, Progress(), Pretender) as pool:
            yield pool

    return make


def upscale(pool, dest, name, segments=1, rank=0):
    plan = Plan(Job(dest, dest, Title(Entry(name, 1, ""), name), Settings()), "")
    return sorted(pool.upscale(rank, plan, range(segments)))


def attempts(dest, name=None):
    """Title, segment, process, node and GPU of each."""
    lines = [tuple(line.split()) for line in dest.read("log").decode().splitlines()]
    return [line for line in lines if name in (None, line[0])]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_each_kind_of_fault_is_retried_or_fails_its_own_title_alone(pool, dest, nodes):
    names = "die", "bad", "oom,busy,ok", "hang,freeze,ok", "toil"
    with pool(device="cpu", workers=4, stall_seconds=4) as pool, ThreadPoolExecutor(5) as threads:
        dying, bad, *others = (threads.submit(upscale, pool, dest, name, 3) for name in names)
        assert [other.result() for other in others] == [[0, 1, 2]] * 3
        with pytest.raises(WorkerDied, match=f"segment 0 lost its worker {ATTEMPTS} times"):
            dying.result()
        with pytest.raises(BadSource):
            bad.result()
    tries = [sum(line[1] == "0" for line in attempts(dest, name)) for name in names]
    assert tries == [ATTEMPTS, 1, 3, 3, 1]
    until(lambda: not nodes.workers("Pretender"))


def test_the_earliest_title_goes_first(pool, dest):
    with pool(workers=1) as pool, ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda rank: upscale(pool, dest, str(rank), 2, rank), [2, 0, 1]))
    assert [line[0] for line in attempts(dest)] == list("001122")


def test_more_workers_than_gpus_share_them_evenly(pool, dest):
    with pool(workers=4) as pool:
        until(lambda: upscale(pool, dest, "a", 20) and len({own[2] for own in attempts(dest)}) == 4)
    assert sorted(gpu for _, _, gpu in {line[2:] for line in attempts(dest)}) == list("0011")


def test_no_segment_begins_once_the_device_hours_are_spent(pool, dest):
    with pool(workers=1, max_device_hours=0.5 / 3600) as pool, pytest.raises(Stopped):
        upscale(pool, dest, "a", 50)
    assert 1 <= len(attempts(dest)) <= 5


def test_a_node_that_cannot_see_the_destination_ends_the_pool(pool, dest):
    with pool(heartbeat="elsewhere") as pool, pytest.raises(Stopped):
        upscale(pool, dest, "a")
    assert isinstance(pool.failure, UsageError)
    assert attempts(dest) == []


def test_the_pool_asks_for_more_gpus_takes_in_a_node_and_lets_go(pool, dest, nodes, monkeypatch):
    def asked_for():
        actors = ray._private.state.actors().values()
        return sum(actor["State"] == "PENDING_CREATION" for actor in actors)

    def devices():
        return {line[3:] for line in attempts(dest)}

    monkeypatch.setattr(crew, "IDLE_S", 1)
    with pool() as pool:
        with ThreadPoolExecutor(1) as thread:
            work = thread.submit(until, lambda: upscale(pool, dest, "a", 60) and len(devices()) > 2)
            until(lambda: len(devices()) == 2 and asked_for())
            nodes.add(num_cpus=1, num_gpus=1)
            work.result()
        assert len({line[2:] for line in attempts(dest)}) == len(devices()) == 3
        until(lambda: not asked_for() and ray.available_resources().get("GPU") == 3)
        assert upscale(pool, dest, "b") == [0]
