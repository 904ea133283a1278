"""Another device, or another precision, must give the same frames within rounding."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from pipeline.media.roundtrip import compress
from tests.degraded import BICUBIC, COMPRESSED, CPU, degraded
from tests.footage import pan, psnr
from vsr.degradation.model import Degradation
from vsr.degradation.tiles import sample_tiles
from vsr.models import cascade, int8
from vsr.priors import load_cascade, load_estimator
from vsr.streaming import upscale_shot
from vsr.training.corpus import Corpus
from vsr.training.course import Course
from vsr.training.pretraining import Material, train_cascade, train_estimator
from vsr.training.self_training import self_train

CUDA = torch.device("cuda")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def restored(device, small, size="medium", steps=0):
    small, model = small.to(device), load_cascade(size, device)
    estimate = load_estimator(device).estimate(sample_tiles(list(small[:, 0])))
    degradation = Degradation.of([estimate], 2, device)
    if steps:
        adapted = self_train(
            model, [small[:, 0]], degradation, steps, compress, np.random.default_rng(0)
        )
        assert not adapted.diverged
        model = adapted.model
    return torch.cat([f.cpu() for f in upscale_shot(model, small, range(len(small)), degradation)])


@pytest.mark.parametrize("size", ["small", "medium", "large"])
def test_all_precisions_agree(size, monkeypatch):
    sharp = pan(6, 128, 160)
    small, _ = degraded(sharp, BICUBIC)
    usual = psnr(restored(CPU, small, size), sharp)
    monkeypatch.setattr(int8, "pays_on", lambda device: False)
    for dtype in (torch.float32, torch.bfloat16):
        monkeypatch.setattr(cascade, "fast_dtype", lambda device, dtype=dtype: dtype)
        assert psnr(restored(CPU, small, size), sharp) == pytest.approx(usual, abs=0.08)


def test_a_processor_without_avx512_gives_the_same_frames(tmp_path):
    sharp = pan(6, 128, 160)
    small, _ = degraded(sharp, BICUBIC)
    torch.save(small, tmp_path / "frames")
    script = f"""
import torch
from tests.vsr.test_devices import CPU, restored
torch.cpu._is_vnni_supported = torch.cpu._is_avx512_bf16_supported = lambda: False
torch.save(restored(CPU, torch.load("{tmp_path}/frames")), "{tmp_path}/frames")
"""
    older = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
    subprocess.run([sys.executable, "-c", script], env=older, check=True)
    theirs, ours = torch.load(tmp_path / "frames"), restored(CPU, small)
    assert psnr(theirs, sharp) == pytest.approx(psnr(ours, sharp), abs=0.1)


@needs_cuda
@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize("steps", [0, 8])
def test_cuda_agrees_with_the_cpu(size, steps):
    sharp = pan(24, 192, 256)
    small, _ = degraded(sharp, COMPRESSED)
    ours, theirs = (restored(device, small, size, steps) for device in (CPU, CUDA))
    assert psnr(ours, theirs) > 45
    assert psnr(ours, sharp) == pytest.approx(psnr(theirs, sharp), abs=0.05)


@needs_cuda
def test_the_priors_train_on_cuda(tmp_path):
    corpus, losses = Corpus([pan(1, 256, 256).byte(), pan(9, 200, 200).byte()], CUDA, 0), []
    course = Course(tmp_path, 4, 0, CUDA, lambda done, loss: losses.append(loss))
    train_estimator(Material(corpus, compress), course)
    train_cascade("medium", Material(corpus, compress), course)
    assert np.isfinite(losses).tolist() == [True, True]


@needs_cuda
def test_a_full_gpu_leads_to_tiles_without_seams():
    small, _ = degraded(pan(12, 1440, 2560), BICUBIC)
    torch.cuda.reset_peak_memory_stats()
    whole = restored(CUDA, small)
    share = 0.6 * torch.cuda.max_memory_allocated() / torch.cuda.mem_get_info()[1]
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(share)
    try:
        tiled = restored(CUDA, small)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert (tiled - whole).abs().mean((0, 1)).max() < 0.6
