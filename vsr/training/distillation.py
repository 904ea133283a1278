"""Learning from a larger model's pictures in place of the truth."""

from dataclasses import replace

import torch
from torch.nn import functional as F

from vsr.models.base import Model, Pairs


def taught(pairs: Pairs, teacher: Model | None) -> Pairs:
    """A teacher of luma alone leaves chroma's truth; one that takes chroma may be shown grey."""
    if teacher is None:
        return pairs
    planes = 1 if teacher.needs.planes == "luma" else 3
    given = F.pad(pairs.degraded, (0, 0, 0, 0, 0, 2), value=128)[:, :, :planes]
    with torch.no_grad():
        pictures = torch.stack(
            list(teacher(given, range(given.shape[1]), pairs.degradation, {})), 1
        )
    sharp = torch.cat([pictures, pairs.sharp[:, :, planes:]], 2)
    return replace(pairs, sharp=sharp[:, :, : pairs.sharp.shape[2]])
