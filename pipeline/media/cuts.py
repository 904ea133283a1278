"""Finding scene cuts, and dividing a title into segments at them."""

from bisect import bisect_left, bisect_right
from itertools import pairwise

import numpy as np

CUT_THUMBNAIL_PX, SHORTEST_SEGMENT = 32, 25
_LEAST_CHANGE = 8.0  # mean difference between thumbnails, in 8-bit levels
_STANDS_OUT = 2.0  # times the change of any frame nearby, which rules out motion and flashes
_NEARBY = 3  # frames; cartoons hold a drawing for up to three
_MOST_LIKENESS = 0.8  # correlation, which a change of light leaves high


class CutFinder:
    def __init__(self) -> None:
        self._previous: np.ndarray | None = None
        self._changes: list[float] = []
        self._suspects: list[int] = []

    def add(self, thumbnail: np.ndarray) -> None:
        now = thumbnail.astype(np.float32)
        before, self._previous = now if self._previous is None else self._previous, now
        change = float(np.abs(now - before).mean())
        if change > _LEAST_CHANGE:
            shared = ((now - now.mean()) * (before - before.mean())).mean()
            if shared <= _MOST_LIKENESS * now.std() * before.std():
                self._suspects.append(len(self._changes))
        self._changes.append(change)

    def cuts(self) -> list[int]:
        """The first frame of each shot, starting with 0."""
        changes = self._changes

        def stands_out(at: int) -> bool:
            nearby = changes[max(0, at - _NEARBY) : at] + changes[at + 1 : at + 1 + _NEARBY]
            return changes[at] > _STANDS_OUT * (1 + max(nearby))

        return [0, *filter(stands_out, self._suspects)]


def picture_cuts(frame_cuts: list[int], sources: list[int], thumbnails: np.ndarray) -> list[int]:
    """The first picture of each shot. A cut between fields lies a little off its frame's."""
    changes = np.abs(np.diff(thumbnails.astype(np.int16), axis=0)).sum(1)
    cuts = {0}
    for frame in frame_cuts[1:]:
        first, stop = max(1, bisect_left(sources, frame - 1)), bisect_right(sources, frame + 1)
        if first < stop:
            cuts.add(first + int(changes[first - 1 : stop - 1].argmax()))
    return sorted(cuts)


def segment_starts(cuts: list[int], frames: int, shortest: int, longest: int) -> list[int]:
    """Segments start at cuts. Short shots share one, and a long stretch is split evenly."""
    starts = [0]
    for cut in cuts:
        if cut - starts[-1] >= shortest and frames - cut >= shortest:
            starts.append(cut)
    split = []
    for start, stop in pairwise([*starts, frames]):
        parts = -(-(stop - start) // longest)
        split += [start + (stop - start) * part // parts for part in range(parts)]
    return split


def stretches(starts: list[int], cuts: list[int], frames: int) -> list[range]:
    """For each segment, the stretch between cuts that it was split from."""
    ends = [*sorted(set(starts) & set(cuts)), frames]
    places = (bisect_right(ends, start) for start in starts)
    return [range(ends[place - 1], ends[place]) for place in places]
