"""Boiling a title's segments down to what the report shows of it."""

import heapq
import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from pipeline.manifest import Manifest
from pipeline.records import SEGMENT_STAGES, ReviewRow, SegmentReceipt, SegmentRow, Still, TitleRow
from pipeline.report.concerns import Concern, concerns_of, damage

_MOST_PIECES, _MOST_LOSSES, _KERNEL_SIDE = 40, 24, 12


@dataclass(frozen=True)
class Review:
    title: TitleRow
    """With its weightiest concern."""
    row: ReviewRow
    still: Still


@dataclass(frozen=True)
class _Piece:
    row: SegmentRow
    start_s: float
    concern: float


def review(
    title: TitleRow, title_id: str, manifest: Manifest, receipts: Iterable[SegmentReceipt]
) -> Review:
    """The still is of the segment that most needs a look, or else of the most detailed."""
    pieces, worst, pictured = (
        list[_Piece](),
        dict[str, Concern](),
        list[tuple[tuple[float, float], int, Still]](),
    )
    for receipt in receipts:
        row, found = receipt.segment, concerns_of(receipt)
        worst |= {
            own.kind: max(own, worst.get(own.kind, own), key=lambda one: one.weight)
            for own in found
        }
        pieces.append(_Piece(row, receipt.frames[0].time_s, weight := max(found).weight))
        interest = weight * (weight >= 1), row.sharpness_before or 0
        pictured = heapq.nlargest(1, [*pictured, (interest, -row.segment, receipt.still)])
    if manifest.damaged_packets:
        worst["damage"] = damage(manifest.damaged_packets, _damage_time_s(manifest))
    gravest, *others = sorted(worst.values(), reverse=True)
    reasons = [own for own in (gravest, *others) if own.weight >= 1]
    ((_, number, still),), count = pictured, min(_MOST_PIECES, len(pieces))
    groups = [
        pieces[len(pieces) * n // count : len(pieces) * (n + 1) // count] for n in range(count)
    ]

    def means(name: str) -> np.ndarray:
        return np.array([fmean(getattr(own.row, name) or 0 for own in group) for group in groups])

    stages = [sum(getattr(own.row, f"{stage}_s") for own in pieces) for stage in SEGMENT_STAGES]
    losses = pieces[-number].row.losses
    row_of_report = ReviewRow(
        title=title.title,
        id=title_id,
        reasons=[own.reason for own in reasons],
        reasons_at_s=_rounded([own.time_s for own in reasons], 2),
        still_at_s=round(still.time_s, 2),
        starts_s=_rounded([group[0].start_s for group in groups], 1),
        concern=_rounded([max(own.concern for own in group) for group in groups], 1),
        consistency_db=_rounded(means("consistency_db"), 1),
        sharpening=_rounded(
            (means("sharpness_after") + 0.1) / (means("sharpness_before") + 0.1), 2
        ),
        blur_px=_rounded(means("blur_major_px"), 1),
        noise=_rounded(means("noise"), 1),
        kernel=kernel_middle(pieces[-number].row.kernel),
        losses=[
            float(f"{part.mean():.3g}")
            for part in np.array_split(losses, _MOST_LOSSES)
            if len(part)
        ],
        stages_s=_rounded([title.scan_s or 0, *stages, title.join_s or 0, title.verify_s or 0], 2),
    )
    title = replace(title, concern=gravest.weight)
    if reasons:
        title = replace(title, concern_reason=gravest.reason, concern_at_s=gravest.time_s)
    return Review(title, row_of_report, still)


def kernel_middle(taps: list[float]) -> list[int]:
    side = math.isqrt(len(taps))
    rim = (side - _KERNEL_SIDE * side // 18) // 2
    middle = np.reshape(taps, (side, side))[rim : side - rim, rim : side - rim]
    return (99 * middle / middle.max()).round().astype(int).flatten().tolist()


def _damage_time_s(manifest: Manifest) -> float:
    sources, first = manifest.schedule.sources, manifest.first_damaged
    picture = len(sources) if first is None else bisect_left(sources, first)
    return manifest.time_s(manifest.schedule.firsts[min(picture, len(sources) - 1)])


def _rounded(values: Iterable[float], digits: int) -> list[float]:
    return [round(float(value), digits) for value in values]
