"""Why a title may need a look. A weight of 1 or more is worth one; more is worse."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.records import FrameRow, SegmentReceipt, SegmentRow

# Sound footage stays below these.
COMBING, _HALO, _SHARPENING, _JOLT = 0.012, 0.06, 2.0, 10.0
_LEAST_SHARPNESS, _LEAST_WARP_ERROR, _LASTING_FRAMES = 4.0, 1.5, 3


@dataclass(frozen=True, order=True)
class Concern:
    weight: float
    kind: str
    reason: str
    time_s: float


def concerns_of(receipt: SegmentReceipt) -> list[Concern]:
    """One of each kind that applies, however slight."""
    return [*_of_work(receipt.segment, receipt.frames), *_of_pictures(receipt.frames)]


def damage(packets: int, time_s: float) -> Concern:
    reason = f"the source is damaged, in {packets:,} packet" + "s" * (packets > 1)
    return Concern(2 + math.log10(packets), "damage", reason, time_s)


def _of_work(segment: SegmentRow, frames: Sequence[FrameRow]) -> Iterator[Concern]:
    if segment.fell_back:
        reason = "self-training diverged, so this segment fell back to its starting weights"
        yield Concern(2, "fallback", reason, frames[0].time_s)
    if damaged := [frame for frame in frames if frame.damaged]:
        yield Concern(1.9, "damage", "the picture was mended after damage", damaged[0].time_s)


def _of_pictures(frames: Sequence[FrameRow]) -> Iterator[Concern]:
    def column(name: str) -> np.ndarray:
        return np.array([getattr(frame, name) or 0 for frame in frames], float)

    def concern(kind: str, values: np.ndarray, usual: float, reason: str) -> Concern:
        """Of the highest value that lasts for a few frames."""
        at = int(np.argsort(-values, kind="stable")[:_LASTING_FRAMES][-1])
        excess = float(values[at]) / usual
        weight = excess if excess < 1 else 1 + math.log10(excess)
        return Concern(weight, kind, reason.format(values[at]), frames[at].time_s)

    before, warp = column("sharpness_before"), column("warp_error")
    gain = column("sharpness_after") / np.maximum(before, _LEAST_SHARPNESS)
    jolts = warp / max(_LEAST_WARP_ERROR, float(np.median(warp)))
    halo = np.full(len(frames), np.median([own.halo for own in frames if own.halo is not None]))
    yield concern("combing", column("combing"), COMBING, "combing is left in {:.1%} of the picture")
    yield concern("halo", halo, _HALO, "oversharpened: edges have halos of {:.0%} of their height")
    yield concern(
        "gain", gain, _SHARPENING, "oversharpened, perhaps: {:.1f} times as steep as by Lanczos"
    )
    yield concern(
        "jolt", jolts, _JOLT, "the picture breaks up or flashes: {:.0f} times its usual change"
    )
