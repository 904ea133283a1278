import numpy as np
import pytest
import torch

from tests.degraded import CPU, degraded
from vsr.degradation.kernelgan import kernelgan
from vsr.degradation.kernels import doubled_kernel, kernel_axes
from vsr.degradation.model import Degradation, Estimate
from vsr.training.drawings import drawing


def test_kernelgan_finds_the_direction_of_a_blur():
    sharp = torch.stack(
        [torch.from_numpy(drawing(512, np.random.default_rng(n))) for n in range(4)]
    )
    small, degradation = degraded(sharp.float(), Estimate((0.8, 0.7, 0.8), (0, 1, 0, 0), 0, 0))
    major, minor, angle = kernel_axes(kernelgan(list(small[:, 0]), 2, np.random.default_rng(0)))
    assert angle == pytest.approx(kernel_axes(degradation.kernel[0])[2], abs=20)
    assert major > 1.2 * minor


def test_halving_twice_adds_four_times_the_variance():
    kernel = Degradation.of([Estimate((0.3, 0.1, 0.1), (0, 1, 0, 0), 0, 0)], 2, CPU).kernel[0]
    major, minor, angle = kernel_axes(kernel)
    expected = (5**0.5 * major, 5**0.5 * minor, angle)
    assert kernel_axes(doubled_kernel(kernel)) == pytest.approx(expected, rel=0.02)
