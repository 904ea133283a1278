"""Degraded copies of generated footage."""

import numpy as np
import torch

from pipeline.media.roundtrip import compress
from vsr.degradation import model
from vsr.degradation.model import Degradation, Estimate, blur_margin, degrade, pad_edges

CPU = torch.device("cpu")
BICUBIC = model.BICUBIC
BLURRED = Estimate((0.7, 0.2, 0.4), (0, 1, 0, 0), noise=0, compression=0)
NOISY = Estimate((0.1, 0, 0.1), (0, 1, 0, 0), noise=6, compression=0)
COMPRESSED = Estimate((0.1, 0, 0.1), (0, 1, 0, 0), noise=0, compression=5)


def degraded(sharp, estimate, scale=2):
    """The small frames (T, 1, H, W), and their degradation as a model takes it."""
    degradation = Degradation.of([estimate], scale, sharp.device)
    padded = pad_edges(sharp[None], blur_margin(degradation.kernel, scale))
    small = degrade(padded, degradation, scale, compress, np.random.default_rng(0))
    return small[0, :, None], degradation
