"""Telling from the pictures which fields show the same instant.

Each frame's two fields are compared with each other and with the previous frame's. Progressive
video, interlaced video and each phase of a pulldown leave a pattern of their own in those
differences, and the Viterbi algorithm finds the run of patterns that fits best.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from pipeline.media.glance import Glance
from pipeline.settings import Fields

Kind = Literal["progressive", "shifted", "video", "film"]
"""`shifted` is progressive, but with each picture's fields in two different frames."""

_CYCLES: list[tuple[Kind, str]] = [  # each letter is a field, and names the instant that it shows
    ("progressive", "aa"),
    ("shifted", "ab"),
    ("video", "ab"),
    ("film", "aabbbccddd"),
    ("film", "aabbbcccdd"),
]
_ALLOWED: dict[Fields, Collection[tuple[Kind, bool]]] = {
    "auto": [(kind, top_first) for kind, _ in _CYCLES for top_first in (True, False)],
    "progressive": [("progressive", True)],
    "tff": [("video", True)],
    "bff": [("video", False)],
    "telecine": [("film", True), ("film", False)],
}
# In frames of clear evidence.
_CHANGE_COST, _CHANGE_AT_CUT_COST, _START_COST, _STAY_COST = 5.0, 2.0, 1.5, 0.005
_WORST_FIT = 0.9
_UNSEEN = 0.15  # squared levels, over the whole frame


@dataclass(frozen=True)
class Phase:
    """What one frame's fields are."""

    kind: Kind
    top_first: bool
    joins_previous: bool
    """Whether its first field shows the same instant as the field before."""
    whole: bool
    """Whether its two fields show one instant."""


@dataclass(frozen=True)
class _State:
    phase: Phase
    pattern: tuple[float, ...]
    previous: int


class CadenceFinder:
    def __init__(self) -> None:
        self._previous: Tensor | None = None
        self._distances: list[list[float]] = []
        self._samples = 1

    def add(self, glance: Glance) -> None:
        top, bottom = glance.fields
        # Lines of data at the top, and a tape's head switch at the bottom, belong to no cadence.
        first, last = round(len(bottom) * 0.07), min(len(top), round(len(bottom) * 0.98))
        top, bottom = top[first:last], bottom[first:last]
        # Both fields on the top one's lines: their difference is the frame's combing.
        now = torch.stack(
            [(top[:-2] + top[2:]).add_(top[1:-1], alpha=6) / 8, (bottom[:-2] + bottom[1:-1]) / 2]
        )
        alike = self._previous is not None and self._previous.shape == now.shape
        before, self._previous = self._previous if alike else None, now
        if before is None or now.shape[1] < 5:
            self._distances.append([0.0] * 5)
            return
        pairs = torch.stack([now[1], before[1], now[1], before[0], before[1]])
        pairs -= torch.stack([now[0], now[0], before[0], now[0], now[1]])
        # Combing spans many lines. A median leaves out level edges, which only look like it.
        above, here, below = pairs[:, :-4:2], pairs[:, 2:-2:2], pairs[:, 4::2]
        broad = here.clamp(torch.minimum(above, below), torch.maximum(above, below))
        self._distances.append(broad.square_().mean((1, 2)).tolist())
        self._samples = broad[0].numel()

    def phases(self, cuts: list[int], fields: Fields) -> tuple[list[Phase], np.ndarray]:
        """Each frame's phase, and how clearly its motion tells of one, from 0 to 1."""
        states = _states(_ALLOWED[fields])
        patterns, clarity = self._observed()
        every = _states(_ALLOWED["auto"])
        # Fine lines that scroll fit no pattern, and say nothing.
        clarity *= _misfits(patterns, every).min(1) < _WORST_FIT
        combed = (patterns[:, :3] > 0.7) & (clarity[:, None] > 0.8)
        # A cut hides a frame's own combing. A held drawing's change is followed by no motion.
        motion = np.pad(np.array(self._distances)[:, 3:].max(1), 1)
        before, now, after = motion[:-2], motion[1:-1], motion[2:]
        jolts = (now > 2 * np.maximum(before, after)) & (after > now / 50) & (before > now / 50)
        cuts = [*cuts, *np.flatnonzero(jolts).tolist()]
        clarity[cuts] = 0
        path = _best_path(_misfits(patterns, states) * clarity[:, None], states, set(cuts))
        phases = [states[state].phase for state in path]
        if all(phase.kind == "progressive" for phase in phases):
            return phases, clarity
        for frame, (state, phase) in enumerate(zip(path, phases, strict=True)):
            goes_on = frame > 0 and path[frame - 1] == states[state].previous
            # An edit can fall between two fields, and an uneven cadence fits no cycle for long.
            whole = phase.whole and not combed[frame, 0]
            joins = phase.joins_previous and goes_on and not combed[frame, 2 - phase.top_first]
            phases[frame] = Phase(phase.kind, phase.top_first, joins, whole)
        return phases, clarity

    def _observed(self) -> tuple[np.ndarray, np.ndarray]:
        """How much each weave combs beyond the best, and which field moved more; then clarity.

        The weaves are the frame itself, its top field with the previous bottom one, and its bottom
        field with the previous top one. Still detail adds the same to all three.
        """
        distances = np.array(self._distances)
        weaves, moved = distances[:, :3], distances[:, 3:]
        detail, spread, motion = weaves.min(1), np.ptp(weaves, axis=1), moved.max(1)
        unit = np.minimum(spread, motion)[:, None] + 1e-6
        patterns = np.hstack([weaves - detail[:, None], moved[:, :1] - moved[:, 1:]]) / unit
        patterns[:, 1:3] *= 1.5  # a weave that is clearly worse need not be the worst
        # Noise spreads the weaves by chance, and so does slight motion of fine, level detail.
        chance = (0.03 + 5 / math.sqrt(self._samples)) * motion
        doubt = chance + 0.5 * np.sqrt(motion * np.maximum(0, detail - motion)) + _UNSEEN
        return patterns.clip(-1, 1), spread**3 / (spread**3 + doubt**3)


def _states(allowed: Collection[tuple[Kind, bool]]) -> list[_State]:
    states: list[_State] = []
    for kind, cycle in _CYCLES:
        for top_first in (True, False)[: 1 if kind == "progressive" else 2]:
            if (kind, top_first) not in allowed:
                continue
            before = "za" if kind == "shifted" else "yz" if kind == "video" else "zz"
            instants, first, length = before + cycle, len(states), len(cycle) // 2
            for frame in range(length):
                a, b, c, d = list(instants[2 * frame : 2 * frame + 4])
                least = b != c and c != d
                own, near, moved = (c != d) - least, (b != c) - least, (a != c) - (b != d)
                pattern = (own, near, 1, moved) if top_first else (own, 1, near, -moved)
                phase = Phase(kind, top_first, b == c, c == d)
                states.append(_State(phase, pattern, first + (frame - 1) % length))
    return states


def _misfits(patterns: np.ndarray, states: list[_State]) -> np.ndarray:
    """(frames, states). Past a point wrong is wrong, and only weaving a combed frame is worse."""
    weights = np.array([1, 1, 1, 0.6])
    misfits = np.stack([np.abs(patterns - state.pattern) @ weights for state in states], 1)
    return misfits.clip(max=1) + np.outer(patterns[:, 0], [state.phase.whole for state in states])


def _best_path(costs: np.ndarray, states: list[_State], cuts: set[int]) -> list[int]:
    previous = np.array([state.previous for state in states])
    unusual = np.array([state.phase.kind != "progressive" for state in states])
    total, origins = _START_COST * unusual, np.zeros(costs.shape, np.int8)
    for frame in range(1, len(costs)):
        best = int(total.argmin())
        changed = total[best] + (_CHANGE_AT_CUT_COST if frame in cuts else _CHANGE_COST)
        origins[frame] = np.where(total[previous] <= changed, previous, best)
        total = np.minimum(total[previous], changed) + costs[frame] + _STAY_COST * unusual
    path = [int(total.argmin())]
    for frame in range(len(costs) - 1, 0, -1):
        path.append(int(origins[frame, path[-1]]))
    return path[::-1]
