"""Measures of an upscale that need no ground truth. All are of luma, in 8-bit levels."""

import torch
from torch import Tensor

from vsr.degradation.model import downscale_whole
from vsr.filters import enlarge, fold_filter, lanczos_filter
from vsr.motion import lucas_kanade
from vsr.scores import inside, psnr_db

_WINDOW = (120, 152)  # input pixels in the middle of the frame; the whole would cost too much
_BATCH = 16
_RIM = 4  # input pixels of the window's edge, where blurring and warping lack their context

_NAMES = ("consistency_db", "warp_error", "sharpness_before", "sharpness_after", "halo", "combing")
_COMB_COLUMNS, _COMB_LEVELS, _HALO_LINES, _FAINT_LEVELS = 8, 4.0, 4, 20


class FrameMeter:
    """Measures a run of frames, a batch at a time.

    - `consistency_db`: PSNR between the input and the output, degraded again by `kernel`.
    - `warp_error`: mean difference from the previous output, moved along the input's flow.
      None for the first frame after `start_shot`.
    - `sharpness_before`, `sharpness_after`: RMS gradient of the Lanczos upscale and of the output.
    - `halo`: how far the output swings back on both sides of its edges, as a share of their height.
      Of the whole frame, and only of the first in each batch.
    - `combing`: the share of the whole input whose lines alternate, in it and in its change.
    """

    def __init__(self, kernel: Tensor, scale: int) -> None:
        self._kernel, self._scale = kernel, scale
        self._lanczos = fold_filter(lanczos_filter(scale)).to(kernel.device)
        self._values: dict[str, list[float | None]] = {name: [] for name in _NAMES}
        self._waiting: list[tuple[Tensor, Tensor]] = []
        self._previous: list[tuple[Tensor, Tensor]] = []
        self._strips: Tensor | None = None

    def start_shot(self) -> None:
        self._flush()
        self._previous, self._strips = [], None

    def add(self, source: Tensor, output: Tensor) -> None:
        """Take the next frame, (1, H, W) and upscaled."""
        self._values["halo"].append(None if self._waiting else _halo(output[0], self._scale))
        self._waiting.append((_middle(source, 1), _middle(output, self._scale)))
        earlier, self._strips = (
            self._strips,
            source[0].unfold(1, _COMB_COLUMNS, _COMB_COLUMNS).mean(2),
        )
        self._values["combing"].append(None if earlier is None else _combing(self._strips, earlier))
        if len(self._waiting) == _BATCH:
            self._flush()

    @property
    def latest_combing(self) -> float:
        return self._values["combing"][-1] or 0

    def results(self) -> dict[str, list[float | None]]:
        self._flush()
        return self._values

    def _flush(self) -> None:
        if not self._waiting:
            return
        sources, outputs = map(torch.stack, zip(*self._previous, *self._waiting, strict=True))
        unknown: list[float | None] = [] if self._previous else [None]
        self._values["warp_error"] += unknown + self._warp_error(sources, outputs)
        sources, outputs = sources[len(self._previous) :], outputs[len(self._previous) :]
        again = downscale_whole(outputs.transpose(0, 1), self._kernel, self._scale).transpose(0, 1)
        self._values["consistency_db"] += psnr_db(again, sources, border_px=_RIM).tolist()
        self._values["sharpness_before"] += _sharpness(enlarge(sources, self._lanczos)).tolist()
        self._values["sharpness_after"] += _sharpness(outputs).tolist()
        self._previous, self._waiting = self._waiting[-1:], []

    def _warp_error(self, sources: Tensor, outputs: Tensor) -> list[float | None]:
        if len(sources) < 2:
            return []
        moved = lucas_kanade.warp(outputs[:-1], lucas_kanade.estimate_flow(sources))
        difference = inside(moved - outputs[1:], _RIM * self._scale)
        return list(difference.abs().mean((1, 2, 3)).tolist())


def _middle(frame: Tensor, scale: int) -> Tensor:
    for axis, most in zip((1, 2), _WINDOW, strict=True):
        size = frame.shape[axis] // scale
        kept = min(most, size // lucas_kanade.SIZE_MULTIPLE * lucas_kanade.SIZE_MULTIPLE)
        frame = frame.narrow(axis, (size - kept) // 2 * scale, kept * scale)
    return frame.clamp(0, 255)


def _sharpness(frames: Tensor) -> Tensor:
    return sum(frames.diff(dim=axis).square().mean((1, 2, 3)) for axis in (2, 3)) ** 0.5


def _halo(frame: Tensor, scale: int) -> float:
    """Of (H, W), along some of its lines. Only steps count: a thin line or a texture is none."""
    swing, weight = frame.new_zeros(2)
    for lines in (frame, frame.T):
        spans = lines[:: _HALO_LINES * scale, ::scale].clamp(0, 255).unfold(1, 10, 1)
        steps = (spans[..., -2:] - spans[..., :2]).mean(2)
        is_steep = steps.abs() > _FAINT_LEVELS
        rising, heights = spans[is_steep] * steps[is_steep].sign()[:, None], steps[is_steep].abs()
        weights = (heights - _FAINT_LEVELS) * (rising.diff().argmax(1) == 4)
        under = rising[:, :2].mean(1) - rising[:, 2:5].amin(1)
        over = rising[:, 5:8].amax(1) - rising[:, -2:].mean(1)
        swing += weights @ (torch.minimum(under, over) / heights).clamp(0, 0.5)
        weight += weights.sum()
    return float(swing / (weight + 10 * _FAINT_LEVELS))


def _combing(strips: Tensor, earlier: Tensor) -> float:
    """Blinds and ruled paper alternate too, but stand still."""
    steps = torch.stack([strips, strips - earlier]).diff(dim=1)
    steps[:, ::2] *= -1
    low, high = steps.unfold(1, 4, 1).permute(3, 0, 1, 2).aminmax(dim=0)
    return float((torch.maximum(low, -high).amin(0) > _COMB_LEVELS).float().mean())
