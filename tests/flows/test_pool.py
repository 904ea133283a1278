import pytest

from flows.pool import PoolShape
from pipeline.compute import Compute
from pipeline.errors import UsageError

GIB = 1 << 30


@pytest.mark.parametrize(
    ("compute", "resources", "expected"),
    [
        (Compute(), {"CPU": 8, "memory": 64 * GIB}, PoolShape(8, "cpu", 1, 0)),
        (Compute(), {"CPU": 8, "memory": 5 * GIB}, PoolShape(2, "cpu", 4, 0)),
        (Compute(), {"CPU": 8, "GPU": 2}, PoolShape(2, "auto", 4, 1)),
        (Compute(workers=4), {"CPU": 8, "GPU": 2}, PoolShape(4, "auto", 2, 0.5)),
        (Compute(device="cpu", workers=1), {"CPU": 32, "GPU": 2}, PoolShape(1, "cpu", 8, 0)),
    ],
)
def test_the_pool_fits_the_cluster(compute, resources, expected):
    assert PoolShape.fitting(compute, resources, node_cores=8) == expected


def test_asking_for_cuda_without_a_gpu_is_refused():
    with pytest.raises(UsageError, match="no GPU"):
        PoolShape.fitting(Compute(device="cuda"), {"CPU": 2}, node_cores=2)
