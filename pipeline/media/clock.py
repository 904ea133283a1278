"""One rising clock for a title, out of timestamps that may be missing, wrong or spliced."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from statistics import median_low

import numpy as np

from pipeline.media.source import Packet

LONGEST_GAP_S = 600
"""In a broadcast stream, a longer step is a change of clock and not a lost stretch."""
_MAX_REORDER = 16
_LONGEST_EXCURSION = 400  # frames
_FINEST_TICK = Fraction(1, 1_000_000)
_SOUND_OVERLAP_S, _SAME_SPLICE_S = Fraction(1, 10), 5


@dataclass(frozen=True)
class Splice:
    """From a place in the file on, what to add to every timestamp."""

    position: int
    offset_s: Fraction


@dataclass(frozen=True)
class Clock:
    time_base: Fraction
    times: list[int]
    """Rising, with one more than there are frames: the end of the last."""
    splices: list[Splice]
    """The first is at the start of the file."""
    declared_rate: Fraction


class SoundClocks:
    """Notes where sound starts, how much of that is unheard, and where its clock jumps."""

    def __init__(self) -> None:
        self.starts_s: list[Fraction] = []
        self.run_ins: dict[int, int] = {}
        self._ends: dict[int, Fraction] = {}
        self._jumps: list[tuple[int, Fraction]] = []

    def add(self, packet: Packet) -> None:
        if packet.pts is None:
            return
        start = packet.pts * packet.time_base
        if (end := self._ends.get(packet.stream.index)) is None:
            self.starts_s.append(start)
            if skip := packet.get_sidedata("skip_samples"):
                self.run_ins[packet.stream.index] = int.from_bytes(bytes(skip)[:4], "little")
        elif not -_SOUND_OVERLAP_S < start - end < LONGEST_GAP_S:
            self._jumps.append((packet.pos or 0, end - start))
        self._ends[packet.stream.index] = start + (packet.duration or 0) * packet.time_base

    def outlasts(self, clock: "Clock") -> bool:
        """Whether any sound lies well before the first frame, or after the last."""
        first, last = (clock.times[end] * clock.time_base for end in (0, -1))
        early = (first - start - clock.splices[0].offset_s for start in self.starts_s)
        late = (end + clock.splices[-1].offset_s - last for end in self._ends.values())
        return max([*early, *late], default=0) > _SOUND_OVERLAP_S

    def least_shift_s(self, position: int, shift_s: Fraction) -> Fraction:
        """`shift_s` mends the picture at a splice; sound may need more, so as not to overlap."""
        alike = [jump for jump in self._jumps if abs(jump[1] - shift_s) < _SAME_SPLICE_S]
        nearest = sorted(alike, key=lambda jump: abs(jump[0] - position))[: len(self.starts_s)]
        return max([shift_s, *(needed for _, needed in nearest)])


def mend_clock(
    stamps: Sequence[int | None],
    positions: Sequence[int],
    time_base: Fraction,
    last_duration: int,
    declared_rate: Fraction,
    sound: SoundClocks,
    broadcast: bool,
) -> Clock:
    """A `broadcast` stream's clock starts anywhere, and players show it from zero."""
    stamps = _in_order(stamps)
    steps = [b - a for a, b in pairwise(stamps) if a is not None and b is not None and b > a]
    step = median_low(steps) if steps else max(1, round(1 / (declared_rate * time_base)))
    stamps = _without_excursions(stamps, step)
    # Frames that share a timestamp are told apart by ticks too fine to matter.
    repeats = any(a is not None and a == b for a, b in pairwise(stamps))
    finer = math.ceil(time_base / _FINEST_TICK) if repeats else 1
    stamps = [None if stamp is None else stamp * finer for stamp in stamps]
    time_base, step = time_base / finer, step * finer

    leading_gap = next((index for index, stamp in enumerate(stamps) if stamp is not None), 0)
    first = (stamps[leading_gap] or 0) - leading_gap * step
    offset = -min([first, *(s // time_base for s in sound.starts_s)]) if broadcast else 0
    times, splices = [first + offset], [Splice(0, offset * time_base)]
    longest_gap = LONGEST_GAP_S / time_base if broadcast else math.inf
    for stamp, position in zip(stamps[1:], positions[1:], strict=True):
        if stamp is not None and not -step <= stamp + offset - times[-1] <= longest_gap:
            shift = times[-1] + step - stamp - offset
            wait = sound.least_shift_s(position, shift * time_base) / time_base - shift
            offset += shift + math.ceil(wait / step) * step
            splices.append(Splice(position, offset * time_base))
        times.append(times[-1] + step if stamp is None else max(times[-1] + 1, stamp + offset))
    return Clock(
        time_base, [*times, times[-1] + (last_duration * finer or step)], splices, declared_rate
    )


def _in_order(stamps: Sequence[int | None]) -> Sequence[int | None]:
    """Containers that store no presentation times hand them out in decoding order."""
    known = [stamp for stamp in stamps if stamp is not None]
    if len(set(known)) < len(stamps):
        return stamps
    order = np.argsort(known)
    return sorted(known) if np.abs(order - np.arange(len(order))).max() <= _MAX_REORDER else stamps


def _without_excursions(stamps: Sequence[int | None], step: int) -> list[int | None]:
    """Drop the stamps of a run that leaps away and comes back to where it would have been."""
    kept = list(stamps)
    known = [(index, stamp) for index, stamp in enumerate(stamps) if stamp is not None]
    leaps = [
        (before, after)
        for before, after in pairwise(known)
        if not 0 <= after[1] - before[1] <= _MAX_REORDER * step * (after[0] - before[0])
    ]
    mended_to = 0
    for number, ((left, left_at), (first, first_at)) in enumerate(leaps):
        for (_, last_at), (back, back_at) in leaps[number + 1 : number + 4] * (first > mended_to):
            span = (back - left) * step
            returns = abs(back_at - left_at - span) <= step + span / 4
            if (
                returns
                and back - left <= _LONGEST_EXCURSION
                and (first_at < left_at or back_at < last_at)
            ):
                kept[first:back] = [None] * (back - first)
                mended_to = back
                break
    return kept


@dataclass(frozen=True)
class Timing:
    """What another track must know of the picture's clock."""

    splices: list[Splice]
    end_s: Fraction


def track_clock(timing: Timing) -> Callable[[Packet], Fraction]:
    """For the packets of another track in turn, their times on the picture's clock."""
    splices, end_s, taken, expected = timing.splices, timing.end_s, 0, None

    def time_s(packet: Packet) -> Fraction:
        nonlocal taken, expected
        stamp = packet.pts if packet.dts is None else packet.dts
        if stamp is None:
            time = expected or Fraction(0)
        else:
            own = stamp * packet.time_base
            here = bisect_right(splices, packet.pos or 0, key=lambda splice: splice.position) - 1
            if (goal := expected) is None or packet.stream.type != "audio":
                taken = max(taken, here)
            else:
                # Sound and picture are interleaved loosely, so near a splice either side may do.
                near = taken, max(taken, here), min(len(splices) - 1, max(taken, here + 1))
                taken = min(near, key=lambda n: abs(own + splices[n].offset_s - goal))
            time = own + splices[taken].offset_s
            if goal is not None and packet.stream.type == "audio":
                astray = time < goal - _SOUND_OVERLAP_S or time > max(end_s, goal) + _SAME_SPLICE_S
                time = goal if astray else time
        expected = time + (packet.duration or 0) * packet.time_base
        return time

    return time_s
