"""Measures of an upscale that need no ground truth. All are of luma, in 8-bit levels."""

import torch
from torch import Tensor

from vsr import flow
from vsr.degradation.model import blur_margin, downscale, pad_edges
from vsr.filters import enlarge, fold_filter, lanczos_filter
from vsr.scores import inside, psnr_db

_WINDOW = (120, 152)  # input pixels in the middle of the frame; the whole would cost too much
_BATCH = 16
_RIM = 4  # input pixels of the window's edge, where blurring and warping lack their context

_NAMES = ("consistency_db", "warp_error", "sharpness_before", "sharpness_after")


class FrameMeter:
    """Measures a run of frames, a batch at a time.

    - `consistency_db`: PSNR between the input and the output, degraded again by `kernel`.
    - `warp_error`: mean difference from the previous output, moved along the input's flow.
      None for the first frame after `start_shot`.
    - `sharpness_before`, `sharpness_after`: RMS gradient of the Lanczos upscale and of the output.
    """

    def __init__(self, kernel: Tensor, scale: int) -> None:
        self._kernel, self._scale = kernel, scale
        self._lanczos = fold_filter(lanczos_filter(scale)).to(kernel.device)
        self._values: dict[str, list[float | None]] = {name: [] for name in _NAMES}
        self._waiting: list[tuple[Tensor, Tensor]] = []
        self._previous: list[tuple[Tensor, Tensor]] = []

    def start_shot(self) -> None:
        self._flush()
        self._previous = []

    def add(self, source: Tensor, output: Tensor) -> None:
        """Take the next frame, (1, H, W) and upscaled."""
        self._waiting.append((_middle(source, 1), _middle(output, self._scale)))
        if len(self._waiting) == _BATCH:
            self._flush()

    def results(self) -> dict[str, list[float | None]]:
        self._flush()
        return self._values

    def _flush(self) -> None:
        if not self._waiting:
            return
        sources, outputs = map(torch.stack, zip(*self._previous, *self._waiting, strict=True))
        warp_error = [] if self._previous else [None]
        self._values["warp_error"] += warp_error + self._warp_error(sources, outputs)
        sources, outputs = sources[len(self._previous) :], outputs[len(self._previous) :]
        padded = pad_edges(outputs, blur_margin(self._kernel, self._scale))
        again = downscale(padded.transpose(0, 1), self._kernel, self._scale).transpose(0, 1)
        self._values["consistency_db"] += psnr_db(again, sources, border_px=_RIM).tolist()
        self._values["sharpness_before"] += _sharpness(enlarge(sources, self._lanczos)).tolist()
        self._values["sharpness_after"] += _sharpness(outputs).tolist()
        self._previous, self._waiting = self._waiting[-1:], []

    def _warp_error(self, sources: Tensor, outputs: Tensor) -> list[float | None]:
        if len(sources) < 2:
            return []
        moved = flow.warp(outputs[:-1], flow.estimate_flow(sources))
        difference = inside(moved - outputs[1:], _RIM * self._scale)
        return list(difference.abs().mean((1, 2, 3)).tolist())


def _middle(frame: Tensor, scale: int) -> Tensor:
    for axis, most in zip((1, 2), _WINDOW, strict=True):
        size = frame.shape[axis] // scale
        kept = min(most, size // flow.SIZE_MULTIPLE * flow.SIZE_MULTIPLE)
        frame = frame.narrow(axis, (size - kept) // 2 * scale, kept * scale)
    return frame.clamp(0, 255)


def _sharpness(frames: Tensor) -> Tensor:
    return sum(frames.diff(dim=axis).square().mean((1, 2, 3)) for axis in (2, 3)) ** 0.5
