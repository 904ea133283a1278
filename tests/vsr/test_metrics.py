import pytest
import torch

from tests.degraded import BLURRED, degraded
from tests.footage import pan
from vsr.metrics import FrameMeter


def measured(small, outputs, degradation, cut=None):
    meter = FrameMeter(degradation.kernel, 2)
    for index, (source, output) in enumerate(zip(small, outputs, strict=True)):
        if index == cut:
            meter.start_shot()
        meter.add(source, output[None])
    return meter.results()


@pytest.fixture(scope="module")
def clip():
    sharp = pan(20, 100, 132, step=(0, 2))
    return sharp, *degraded(sharp, BLURRED)


def test_the_truth_is_consistent_and_sharper_than_lanczos(clip):
    sharp, small, degradation = clip
    values = measured(small, sharp, degradation)
    assert min(values["consistency_db"]) > 55
    assert min(values["sharpness_after"]) > 1.5 * max(values["sharpness_before"])


def test_an_offset_lowers_consistency_by_its_size(clip):
    sharp, small, degradation = clip
    values = measured(small, sharp - 10, degradation)
    assert values["consistency_db"] == pytest.approx([28.1] * 20, abs=0.1)


def test_warp_error_sees_flicker_but_neither_motion_nor_cuts(clip):
    sharp, small, degradation = clip
    flicker = torch.arange(20).view(-1, 1, 1) % 2 * 8
    steady, flickering = (
        measured(small, outputs, degradation, cut=18)["warp_error"]
        for outputs in (sharp, sharp + flicker)
    )
    assert [index for index, error in enumerate(steady) if error is None] == [0, 18]
    assert max(steady[1:18]) < 1.5
    assert flickering[1:18] == pytest.approx([8] * 17, abs=0.5)
