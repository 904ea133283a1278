"""What holds for every model of the two papers."""

import numpy as np
import pytest
import torch

from pipeline.media.roundtrip import compress
from tests.degraded import BLURRED, degraded
from tests.footage import pan, psnr
from vsr.building import build_method, build_network, restore_model
from vsr.networks.base import NetworkShape
from vsr.roster import ROSTER
from vsr.storing import save_weights
from vsr.streaming import upscale_shot
from vsr.training import network_task
from vsr.training.linear_fit import linear_fit_rates
from vsr.training.self_learning import Method, self_learn

NETWORKS, CLASSICAL = (
    [name for name, entry in ROSTER.items() if entry.kind == kind]
    for kind in ("network", "classical")
)
MILLIONS_AT_X4 = {
    "vsrnet": 0.27, "vespcn": 0.09, "toflow": 1.41, "mmcnn": 4.8, "sof-vsr": 1.05, "ddan": 7.7,
    "drvsr": 1.72, "frvsr": 2.59, "rbpn": 12.8,
}  # fmt: skip
DEVICES = [
    "cpu",
    pytest.param(
        "cuda",
        marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
    ),
]


def middle_frame(model, small, degradation):
    planes = small.expand(-1, 1 if model.needs.planes == "luma" else 3, -1, -1)
    (picture,) = upscale_shot(model, planes, range(2, 3), degradation)
    return picture[0]


def neighbours_matter_by(model, small, degradation):
    others = small.clone()
    others[[0, 1, 3, 4]] = others[[0, 1, 3, 4]].roll(1, 3) * 0.9
    own, changed = (middle_frame(model, frames, degradation) for frames in (small, others))
    return float((own - changed).abs().max())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_learns_and_then_uses_its_neighbours(name, device, monkeypatch, tmp_path):
    monkeypatch.setattr(network_task, "_CLIPS_AT_ONCE", 2)
    small, degradation = degraded(pan(5, 96, 96).to(device), BLURRED)
    start = build_network(NetworkShape(name, 2, 16)).to(device)
    shot = small.expand(-1, start.planes, -1, -1)
    adapted = self_learn(start, [shot], degradation, Method(5), compress, np.random.default_rng(0))
    assert not adapted.diverged
    untrained, trained = (middle_frame(own, small, degradation) for own in (start, adapted.model))
    assert not torch.equal(untrained, trained)
    is_single = name in ("sosr", "zssr")
    assert (neighbours_matter_by(adapted.model, small, degradation) > 0) != is_single

    save_weights(adapted.model, tmp_path / "weights", {})
    restored = restore_model((tmp_path / "weights").read_bytes()).to(device)
    assert psnr(middle_frame(restored, small, degradation), trained) > 50


@pytest.mark.parametrize("name", CLASSICAL)
def test_a_classical_method_beats_lanczos_with_its_neighbours(name):
    sharp = pan(5, 96, 128)
    small, degradation = degraded(sharp, BLURRED)
    model, plain = build_method(name, 2), build_method("lanczos", 2)
    ours, theirs = (psnr(middle_frame(own, small, degradation), sharp[2]) for own in (model, plain))
    assert ours > theirs + 1
    assert neighbours_matter_by(model, small, degradation) > 1


@pytest.mark.parametrize(("name", "millions"), MILLIONS_AT_X4.items())
def test_networks_have_their_published_sizes(name, millions):
    count = sum(weights.numel() for weights in build_network(NetworkShape(name, 4)).parameters())
    assert count == pytest.approx(millions * 1e6, rel=0.1)


@pytest.mark.parametrize("name", ["vespcn", "sttn", "drvsr"])
def test_a_network_that_diverges_falls_back(name):
    small, degradation = degraded(pan(5, 96, 96), BLURRED)
    start, rng = build_network(NetworkShape(name, 2, 16)), np.random.default_rng(0)
    adapted = self_learn(
        start,
        [small.expand(-1, start.planes, -1, -1) * torch.nan],
        degradation,
        Method(3),
        compress,
        rng,
    )
    assert (adapted.diverged, adapted.model) == (True, start)


def test_the_rate_holds_while_the_error_falls_and_ends_below_1e_8():
    errors = iter([1 / n for n in range(1, 21)])
    rates = list(linear_fit_rates(2e-4, lambda: next(errors, 0.05)))
    assert rates.count(2e-4) >= 1000
    assert sorted(set(rates)) == pytest.approx([2e-8, 2e-7, 2e-6, 2e-5, 2e-4])
