import pytest
import torch
from torch.nn import functional as F

from tests.degraded import BLURRED, degraded
from tests.footage import pan, psnr
from vsr.filters import enlarge, fold_filter, lanczos_filter, restoring_filter


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_restoring_filter_undoes_blur(scale):
    sharp = pan(1, 144, 144)
    small, degradation = degraded(sharp, BLURRED, scale)
    restored = enlarge(small, fold_filter(restoring_filter(degradation, scale)))
    plain = enlarge(small, fold_filter(lanczos_filter(scale)))
    assert psnr(restored[0], sharp) > psnr(plain[0], sharp) + 1.5


def test_the_restoring_filter_leaves_flat_pictures_flat():
    small, degradation = degraded(torch.full((1, 40, 40), 200.0), BLURRED)
    assert (enlarge(small, fold_filter(restoring_filter(degradation, 2))) - 200).abs().max() < 0.01


def test_folding_changes_nothing_even_at_odd_sizes():
    generator = torch.Generator().manual_seed(0)
    planes, weights = torch.rand(2, 1, 9, 11, generator=generator), lanczos_filter(3)
    direct = F.conv2d(F.pad(planes, (3,) * 4, mode="replicate"), weights.transpose(0, 1))
    assert torch.allclose(
        enlarge(planes, fold_filter(weights)), F.pixel_shuffle(direct, 3), atol=1e-5
    )


@pytest.mark.parametrize(("source", "output"), [(0.25, 0.25), (0.5, 0.25), (0.5, 0.5)])
def test_chroma_lands_where_its_siting_says(source, output):
    def wave(places):
        return torch.sin(places / 3)

    plane = wave(torch.arange(40) + source).expand(1, 1, 8, 40)
    larger = enlarge(plane, fold_filter(lanczos_filter(2, (0.5, source), (0.5, output))))
    assert (larger[0, 0, 4] - wave((torch.arange(80) + output) / 2))[8:-8].abs().max() < 0.01
