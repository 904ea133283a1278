import pytest
import torch
from torch.nn import functional as F

from tests.footage import pan
from vsr import flow


@pytest.mark.parametrize("step", [(0.3, -0.4), (2.5, 1.25), (-5, 7)])
def test_flow_finds_a_shift_to_a_fraction_of_a_pixel(step):
    found = flow.estimate_flow(pan(2, 96, 128, step=step)[:, None])
    assert found.flatten(2).median(2).values[0].tolist() == pytest.approx(step[::-1], abs=0.08)
    back = flow.reverse_flow(found).flatten(2).median(2).values[0]
    assert (-back).tolist() == pytest.approx(step[::-1], abs=0.08)


def test_flat_frames_have_no_flow():
    flat = torch.full((1, 1, 20, 36), 90.0)
    assert flow.estimate_flow(torch.cat([flat, flat + 30])).abs().max() < 1e-3


def test_warping_to_phases_moves_by_input_pixels():
    picture = pan(1, 48, 64)[None]
    one_across = torch.tensor([1.0, 0]).view(1, 2, 1, 1).expand(1, 2, 6, 8)
    moved = F.pixel_shuffle(flow.warp_to_phases(picture, one_across), 2)
    assert torch.allclose(moved[..., :-2], picture[..., 2:], atol=0.01)
