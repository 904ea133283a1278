import math

import pytest

from flows.batch import Batch
from flows.posts import Cluster, upscaling_post
from pipeline.compute import Compute
from pipeline.errors import UsageError

GIB = 1 << 30


def post(nodes, may_grow=False, **compute):
    return upscaling_post(Compute(**compute), Cluster(nodes, may_grow))


@pytest.mark.parametrize(
    ("node", "compute", "most", "threads", "cpus"),
    [
        ({"CPU": 8, "memory": 64 * GIB}, {}, 8, 1, 1),
        ({"CPU": 8, "memory": 5 * GIB}, {}, 2, 4, 4),
        ({"CPU": 2, "memory": GIB}, {}, 1, 2, 2),
        ({"CPU": 2}, {"workers": 5}, 5, 1, 0.3333),
        ({"CPU": 32, "GPU": 2}, {"device": "cpu", "workers": 1}, 1, 8, 8),
    ],
)
def test_cpu_workers_fit_the_machine(node, compute, most, threads, cpus):
    made = post([node], **compute)
    assert (made.most, made.threads, made.resources["num_cpus"]) == (most, threads, cpus)
    assert made.resources.get("memory", 0) * most <= node.get("memory", 0)


@pytest.mark.parametrize(
    ("gpu_gib", "cores", "workers", "expected"),
    [(80, 32, None, (4, 4)), (24, 16, None, (2, 4)), (80, 8, None, (1, 4)), (16, 8, 4, (2, 2))],
)
def test_a_large_gpu_is_shared_if_there_are_cores_for_it(gpu_gib, cores, workers, expected):
    node = {"CPU": cores, "GPU": 2}
    assert post([node], workers=workers).on_node(node, gpu_gib * GIB) == expected


def test_gpus_are_asked_for_where_an_autoscaler_could_add_them():
    assert post([{"CPU": 2}], may_grow=True, device="cuda").holds_gpu
    assert post([{"CPU": 2}], may_grow=True).most == math.inf
    assert post([{"CPU": 2}], may_grow=True, workers=32).resources == {"num_cpus": 1}
    assert post([{"CPU": 2, "GPU": 1}], may_grow=True, workers=32).lanes is None
    with pytest.raises(UsageError, match="no GPU"):
        post([{"CPU": 2}], device="cuda")


def test_workers_spread_over_a_title_and_each_goes_on_where_it_left_off():
    batch, paths = Batch(0, "upscale", None, list(range(12))), [[], [], []]
    while batch.waiting:
        for path in paths:
            batch.running -= set(path)
            path += [batch.take(path[-1] if path else None)]
    assert paths == [[0, 1, 2, 10], [6, 7, 8, 9], [3, 4, 5, 11]]
