import pytest
import torch
from torch.nn import functional as F

from tests.degraded import BICUBIC, BLURRED, COMPRESSED, CPU, NOISY, degraded
from tests.footage import pan
from vsr.degradation.estimator import pull_toward
from vsr.degradation.kernels import kernel_axes
from vsr.degradation.model import Degradation, Estimate
from vsr.degradation.tiles import sample_tiles


def estimate_of(estimator, frames):
    return estimator.estimate(sample_tiles(list(frames[:, 0])))


def axes_of(estimate):
    return kernel_axes(Degradation.of([estimate], 2, CPU).kernel[0])


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_bicubic_kernel_is_that_of_bicubic_resizing(scale):
    sharp = pan(1, 96, 96)
    expected = F.interpolate(sharp[None], 96 // scale, mode="bicubic", antialias=True)
    small, _ = degraded(sharp, BICUBIC, scale)
    assert (small - expected)[..., 3:-3, 3:-3].abs().max() < 0.51


def test_kernel_axes_name_the_direction_of_a_blur():
    major, minor, angle = axes_of(Estimate((0.5, 0.5, 0.5), (0, 0, 1, 0), 0, 0))
    assert (major, minor, angle) == pytest.approx((2, 0, 45), abs=0.3)


def test_the_estimator_finds_an_anisotropic_blur(estimator):
    found = estimate_of(estimator, degraded(pan(3, 288, 288), BLURRED)[0])
    assert axes_of(found)[:2] == pytest.approx(axes_of(BLURRED)[:2], rel=0.15)
    assert axes_of(found)[2] == pytest.approx(axes_of(BLURRED)[2], abs=15)
    assert found.noise < 0.5


def test_the_estimator_tells_noise_from_compression(estimator):
    sharp = pan(4, 288, 288)
    noisy, coded = (estimate_of(estimator, degraded(sharp, e)[0]) for e in (NOISY, COMPRESSED))
    assert noisy.noise == pytest.approx(6, rel=0.25)
    assert noisy.compression < 1.5 < coded.compression
    assert coded.noise < 1.5


def test_a_defocused_background_is_not_taken_for_blur(estimator):
    sharp = pan(3, 288, 288)
    sharp[:, :, 100:] = F.avg_pool2d(sharp, 9, 1, 4, count_include_pad=False)[:, :, 100:]
    assert axes_of(estimate_of(estimator, degraded(sharp, BICUBIC)[0]))[0] < 0.7


def test_tiny_and_blank_frames_can_be_estimated(estimator):
    found = estimate_of(estimator, torch.full((1, 1, 16, 18), 16.0))
    assert Degradation.of([found], 2, CPU).kernel.sum() == pytest.approx(1)


def test_a_soft_shot_follows_its_title_and_a_sharp_one_does_not():
    assert pull_toward(BLURRED, BICUBIC).covariance[0] < 0.25 * BLURRED.covariance[0]
    assert pull_toward(BICUBIC, BLURRED).covariance[0] < 0.25 * BLURRED.covariance[0]


def test_a_few_tiles_are_not_enough_to_undo_a_blur(estimator):
    tiles = sample_tiles(list(degraded(pan(4, 320, 320), BLURRED)[0][:, 0]))
    many, few = (estimator.estimate(some).covariance[0] for some in (tiles, tiles[:8]))
    assert few < 0.1 < 0.5 < many
