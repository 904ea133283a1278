"""Su's local flow: an affine motion at each place, fitted to the nearest matched corners."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_NEAREST, _MOST_CORNERS, _SPACING_PX = 8, 1500, 8
_OUTLIER_PX, _ROUNDS = 0.5, 3


def local_affine_flow(frames: Tensor, others: Tensor) -> Tensor:
    return torch.stack([_flow(own[0], other[0]) for own, other in zip(frames, others, strict=True)])


def _flow(frame: Tensor, other: Tensor) -> Tensor:
    corners, moves = _matches(frame, other)
    if not len(corners):
        return frame.new_zeros(2, *frame.shape)
    ys, xs = (torch.linspace(0, side - 1, side // _SPACING_PX + 2) for side in frame.shape)
    places = torch.cartesian_prod(ys, xs).flip(1).to(frame.device)
    nearest = torch.cdist(places, corners).topk(min(_NEAREST, len(corners)), largest=False).indices
    basis = F.pad((corners[nearest] - places[:, None]) / _SPACING_PX, (1, 0), value=1)
    moves = moves[nearest]
    # Corners in a line say nothing of the motion's slope across it.
    damping = torch.diag(frame.new_tensor([1e-6, 0.5, 0.5]))
    misses = moves - moves.median(1, keepdim=True).values
    for _ in range(_ROUNDS):
        weighted = basis / (1 + misses.square().sum(2, keepdim=True) / _OUTLIER_PX**2)
        affine = torch.linalg.solve(weighted.mT @ basis + damping, weighted.mT @ moves)
        misses = moves - basis @ affine
    coarse = affine[:, 0].T.reshape(1, 2, len(ys), len(xs))
    return F.interpolate(coarse, frame.shape, mode="bilinear", align_corners=True)[0]


def _matches(frame: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Corners (N, 2) of `frame`, and how far each has moved in `other`."""
    own, theirs = (x.round().clamp(0, 255).byte().cpu().numpy() for x in (frame, other))
    corners = cv2.goodFeaturesToTrack(own, _MOST_CORNERS, 0.005, _SPACING_PX / 2)
    if corners is None:
        return frame.new_zeros(0, 2), frame.new_zeros(0, 2)
    places, found, _ = cv2.calcOpticalFlowPyrLK(
        own, theirs, corners, np.empty_like(corners), winSize=(11, 11)
    )
    kept = found.ravel() == 1
    corners, places = corners.reshape(-1, 2)[kept], places.reshape(-1, 2)[kept]
    return frame.new_tensor(corners), frame.new_tensor(places - corners)
