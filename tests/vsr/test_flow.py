from itertools import repeat

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from tests.footage import pan
from upreel.flow_pictures import METHODS
from vsr.motion import lucas_kanade
from vsr.motion.align import warp
from vsr.motion.drawing import colour_wheel
from vsr.networks.parts import estimators
from vsr.networks.sof_vsr import OfrNet
from vsr.training.adam import Adam
from vsr.training.loop import Schedule, fit


@pytest.mark.parametrize("step", [(0.3, -0.4), (2.5, 1.25), (-5, 7)])
def test_flow_finds_a_shift_to_a_fraction_of_a_pixel(step):
    found = lucas_kanade.estimate_flow(pan(2, 96, 128, step=step)[:, None])
    assert found.flatten(2).median(2).values[0].tolist() == pytest.approx(step[::-1], abs=0.08)
    back = lucas_kanade.reverse_flow(found).flatten(2).median(2).values[0]
    assert (-back).tolist() == pytest.approx(step[::-1], abs=0.08)


def test_flat_frames_have_no_flow():
    flat = torch.full((1, 1, 20, 36), 90.0)
    assert lucas_kanade.estimate_flow(torch.cat([flat, flat + 30])).abs().max() < 1e-3


def test_warping_to_phases_moves_by_input_pixels():
    picture = pan(1, 48, 64)[None]
    one_across = torch.tensor([1.0, 0]).view(1, 2, 1, 1).expand(1, 2, 6, 8)
    moved = F.pixel_shuffle(lucas_kanade.warp_to_phases(picture, one_across), 2)
    assert torch.allclose(moved[..., :-2], picture[..., 2:], atol=0.01)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("step", [(0.4, -0.7), (3, 2.5)])
def test_each_classical_estimator_recovers_a_known_motion(method, step):
    earlier, later = pan(2, 97, 131, step=step)[:, None, None]
    found = METHODS[method](later, earlier)[0, :, 12:-12, 12:-12]
    assert (found - torch.tensor(step[::-1])[:, None, None]).norm(dim=0).median() < 0.25


def narrow(width):
    return min(width, 16)


LEARNED = {
    "mct": lambda: estimators.Mct(1, narrow),
    "fnet": lambda: estimators.FNet(1, narrow),
    "spynet": lambda: estimators.SpyNet(1, narrow),
    "flownets": lambda: estimators.FlowNetS(1, narrow),
    "pooled": lambda: estimators.PooledFlow(1, narrow),
    "space-time": lambda: estimators.SpaceTimeFlow(2, narrow),
    "ofrnet": lambda: OfrNet(narrow, 2),
}


@pytest.mark.parametrize("name", LEARNED)
def test_each_learned_estimator_learns_motion_from_warping_alone(name):
    torch.manual_seed(0)
    network, side = LEARNED[name](), 64 if name == "flownets" else 32

    def flow_of(own, other):
        if name == "space-time":
            return network(torch.stack([own, other], 1))[:, :2]
        return (
            F.avg_pool2d(network(own, other)[2], 2) / 2 if name == "ofrnet" else network(own, other)
        )

    def moved(count):
        shifts = torch.rand(count, 2, 1, 1) * 2 - 1
        others = F.interpolate(torch.randn(count, 1, side // 3, side // 3), side, mode="bicubic")
        return warp(others, shifts.expand(-1, -1, side, side), "bicubic"), others, shifts

    def losses(lesson):
        own, others, _ = moved(4)
        return {"warp": (warp(others, flow_of(own, others)) - own).abs().mean()}

    steps = range(300 if name in ("spynet", "pooled", "ofrnet") else 600)
    fit(
        network,
        losses,
        repeat({}),
        Adam(network.parameters(), 0.9).step,
        Schedule(len(steps), 3e-3).rates(steps),
    )
    own, others, shifts = moved(16)
    error = (flow_of(own, others) - shifts)[..., 4:-4, 4:-4].norm(dim=1).mean()
    assert error < 0.4 * shifts.norm(dim=1).mean()


def test_the_wheel_is_white_when_still_and_red_to_the_right():
    flow = np.array([[[0.0, 2, -2, 0]], [[0.0, 0, 0, 2]]])
    still, right, left, down = colour_wheel(flow, 2)[0].tolist()
    assert (still, right) == ([255, 255, 255], [255, 0, 0])
    assert left[0] == down[2] == 0 < min(left[1], down[1])
