from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from pipeline.media.roundtrip import compress
from tests.degraded import BLURRED, CPU, degraded
from tests.footage import pan, psnr
from vsr.building import build_network
from vsr.degradation.model import Degradation
from vsr.models.cascade import Cascade
from vsr.networks.base import NetworkShape
from vsr.priors import SHAPES, load_cascade
from vsr.streaming import upscale_shot
from vsr.training import pretraining
from vsr.training.augment import augmented_clip, frame_indices
from vsr.training.corpus import Corpus
from vsr.training.course import Course
from vsr.training.growth import grow
from vsr.training.self_training import self_train


@given(st.integers(1, 30), st.integers(1, 8), st.integers(0, 99))
def test_frame_runs_stay_inside_their_shot_at_one_stride(available, length, seed):
    indices = frame_indices(available, length, 2, np.random.default_rng(seed))
    assert len(indices) == length
    assert 0 <= indices.min() <= indices.max() < available
    assert len(indices.diff().abs().unique()) <= 1


def test_time_is_both_dilated_and_reversed():
    rng = np.random.default_rng(0)
    assert {int(frame_indices(20, 3, 2, rng).diff()[0]) for _ in range(50)} == {-2, -1, 1, 2}


def test_plain_crops_come_in_all_eight_orientations_without_resampling():
    shot, rng = torch.arange(64.0).view(1, 8, 8), np.random.default_rng(0)
    crops = [augmented_clip(shot, 1, 8, 1, 0, rng)[0] for _ in range(80)]
    assert all(torch.allclose(c.flatten().sort().values, shot.flatten(), atol=1e-3) for c in crops)
    assert len({tuple(crop.round().flatten().tolist()) for crop in crops}) == 8


def adapt(model, shot, steps, seed=0):
    return self_train(
        model,
        [shot],
        Degradation.of([BLURRED], 2, CPU),
        steps,
        compress,
        np.random.default_rng(seed),
    )


def test_self_training_teaches_a_network_that_knows_nothing():
    sharp = pan(10, 256, 256)
    small, degradation = degraded(sharp, BLURRED)
    torch.manual_seed(0)
    blank = Cascade(SHAPES["small"])
    before, after = (
        psnr(torch.cat(list(upscale_shot(model, small, range(10), degradation))), sharp)
        for model in (blank, adapt(blank, small[:, 0], 60).model)
    )
    assert after > before + 0.05


def test_self_training_is_seeded_and_leaves_the_prior_alone(cascade):
    def weights(model):
        return torch.nn.utils.parameters_to_vector(model.parameters())

    shot, original = pan(6), weights(cascade)
    first, again, other = (weights(adapt(cascade, shot, 3, s).model) for s in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(weights(cascade), original)


def test_training_that_diverges_falls_back_to_the_prior(cascade):
    adapted = adapt(cascade, torch.full((3, 64, 64), torch.nan), 2)
    assert adapted.diverged
    assert adapted.model is cascade


def test_a_grown_network_starts_no_worse_than_its_parent(cascade):
    sharp = pan(6, 128, 128)
    small, degradation = degraded(sharp, BLURRED)
    deeper = replace(cascade.shape, forward_dilations=(*cascade.shape.forward_dilations, 2))
    parent, same, wider = (
        psnr(torch.cat(list(upscale_shot(model, small, range(6), degradation))), sharp)
        for model in (cascade, grow(cascade, deeper), grow(cascade, replace(deeper, width=64)))
    )
    assert same == pytest.approx(parent, abs=0.03)
    assert wider > parent


@pytest.mark.parametrize(
    "train",
    [
        pretraining.train_estimator,
        partial(pretraining.train_cascade, "small"),
        partial(pretraining.train_extender, 3, load_cascade("small", CPU)),
        lambda *given: pretraining.train_network(
            build_network(NetworkShape("vespcn", 2, 4)),
            lambda count, rng: Degradation.of([BLURRED] * count, 2, CPU),
            *given,
        ),
    ],
)
def test_resuming_from_a_checkpoint_gives_the_same_weights(train, tmp_path, monkeypatch):
    for module in ("course", "pretraining"):
        monkeypatch.setattr(f"vsr.training.{module}.STEPS_PER_CHECKPOINT", 2)
    corpus = Corpus([pan(1, 256, 256).byte(), pan(9, 200, 200).byte()], CPU, seed=0)

    def course(folder, report):
        (tmp_path / folder).mkdir(exist_ok=True)
        return pretraining.Material(corpus, compress), Course(tmp_path / folder, 4, 0, CPU, report)

    def interrupt(done, loss):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(*course("resumed", interrupt))
    reports = []
    resumed = load_file(train(*course("resumed", lambda done, loss: reports.append(done))))
    unbroken = load_file(train(*course("unbroken", lambda done, loss: None)))
    assert reports == [4]
    assert all(torch.equal(resumed[name], unbroken[name]) for name in unbroken)
