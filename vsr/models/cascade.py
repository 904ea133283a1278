"""The default engine: a restoring filter, refined backward and then forward through time.

Each pass warps its own previous output onto the frame, and a small network at the input's
resolution decides how much of that to take and what detail to add.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from vsr.degradation.model import Degradation
from vsr.filters import apply_folded, fold_filter, interleave, restoring_filter
from vsr.models import int8, phases
from vsr.models.base import Lesson, Needs, Pairs, State, Trainable, deal
from vsr.models.layers import Network, Stack
from vsr.models.phases import LEVEL, MAX_DETAIL
from vsr.motion import lucas_kanade
from vsr.runtime import fast_dtype

_MAX_CHANGE = 5.0  # bounds what a neighbour can do to a frame, so that recurrence cannot run away
_INPUT_LIMITS = [MAX_DETAIL] * 4 + [_MAX_CHANGE] * 4 + [MAX_DETAIL, _MAX_CHANGE]
_DRAFT_LOSS_WEIGHT = 0.3


@dataclass(frozen=True)
class CascadeShape:
    width: int
    backward_dilations: tuple[int, ...]
    """One for each layer. With none, there is no backward pass."""
    forward_dilations: tuple[int, ...]
    experts: int = 4
    precise_motion: bool = True
    """Whether flow is refined at full resolution, and followed bicubically."""


class Cascade(Trainable):
    scale = 2

    def __init__(self, shape: CascadeShape) -> None:
        super().__init__()
        self.shape = shape
        self.choose_experts = phases.expert_chooser(shape.experts)
        # Each weight of a wider layer moves as far, and together they move its output further.
        self.self_training_rate *= min(1, (32 / shape.width) ** 1.5)
        two_way = bool(shape.backward_dilations)
        self.needs = Needs(
            past=1,
            future=3 * two_way,
            lead_in=6,
            lead_out=16 * two_way,
            size_multiple=lucas_kanade.SIZE_MULTIPLE,
            halo_px=32,
        )

        def stack(dilations: tuple[int, ...]) -> Stack:
            return Stack(len(_INPUT_LIMITS), shape.width, 8, dilations, shape.experts)

        self.backward_pass = stack(shape.backward_dilations) if two_way else None
        self.forward_pass = stack(shape.forward_dilations)

    @property
    def passes(self) -> list[Stack]:
        return [stack for stack in (self.backward_pass, self.forward_pass) if stack]

    def forward(
        self, frames: Tensor, wanted: range, degradation: Degradation, state: State
    ) -> Iterator[Tensor]:
        if "networks" not in state:
            facts = phases.facts(degradation, self.scale)
            exact = len(frames) > 1 or not int8.pays_on(frames.device)
            state["networks"] = self._networks(facts) if exact else self._int8_networks(facts)
        for _ in self._run(frames, wanted, degradation, state["networks"], state, teach=False):
            yield state["picture"] * LEVEL

    def lessons(
        self, pairs: Pairs, size: int, rng: np.random.Generator, state: State
    ) -> Iterator[Lesson]:
        """Run the clips once, then deal out single frames with the neighbours that they got.

        Frames of one clip teach nearly the same thing, so a step that mixes many clips learns
        more than one that unrolls a few.
        """
        frames, degradation = pairs.degraded, pairs.degradation
        wanted, facts = range(bool(state), frames.shape[1]), phases.facts(degradation, self.scale)
        with torch.no_grad():
            steps = list(self._run(frames, wanted, degradation, self._networks(facts), state))
        pool = {name: torch.cat([step[name] for step in steps]) for name in steps[0]}
        pool["facts"] = facts.repeat(len(steps), 1)
        pool["sharp"] = phases.sharp_phases(pairs.sharp[:, wanted.start :], self.scale)
        return deal(pool, size, rng)

    def losses(self, lesson: Lesson) -> dict[str, Tensor]:
        *backward, forward = self._networks(lesson["facts"])
        frame, sharp = _Frame.of(lesson["frame"]), lesson["sharp"]
        draft, features, terms = lesson["filtered"], None, {}
        if backward:
            draft, features = frame.refine(backward[0], draft, lesson["next"])
            terms["draft"] = phases.log_error(draft, sharp) * _DRAFT_LOSS_WEIGHT
        previous = torch.where(lesson["has_previous"], lesson["previous"], draft)
        final, _ = frame.refine(forward, draft, previous, features)
        return {"final": phases.log_error(final, sharp), **terms}

    def _networks(self, facts: Tensor) -> list[Network]:
        blend = self.choose_experts(facts)
        return [stack.blended(blend, fast_dtype(facts.device)) for stack in self.passes]

    def _int8_networks(self, facts: Tensor) -> list[Network]:
        blend = self.choose_experts(facts)
        calibrators = [int8.Calibrator(stack.blended(blend, blend.dtype)) for stack in self.passes]
        card = phases.calibration_card(96)
        draft, moved = (torch.pixel_unshuffle(card.roll(px, 3), self.scale) for px in (0, 1))
        frame, features = _Frame.of(draft.mean(1, keepdim=True)), None
        for calibrator in calibrators:
            draft, features = frame.refine(calibrator, draft, moved, features)
        return [
            int8.Int8Network(calibrator, _INPUT_LIMITS, earlier)
            for calibrator, earlier in zip(calibrators, [None, *calibrators], strict=False)
        ]

    def _run(
        self,
        frames: Tensor,
        wanted: range,
        degradation: Degradation,
        networks: list[Network],
        state: State,
        teach: bool = True,
    ) -> Iterator[Lesson]:
        """Leave each wanted picture in `state`, and yield what the passes were given for it."""
        if "filter" not in state:
            state["filter"] = fold_filter(restoring_filter(degradation, self.scale))
        *backward, forward = networks
        precise = self.shape.precise_motion
        flows = _flows_to_previous(frames, precise)

        drafts: list[tuple[_Frame, Tensor, Tensor | None, Lesson]] = []
        picture = None
        for index in reversed(range(wanted.start, frames.shape[1])):
            pixels = frames[:, index] / LEVEL
            draft = filtered = aligned = apply_folded(pixels, state["filter"])
            frame, features = _Frame.of(pixels), None
            if backward:
                if picture is not None:
                    aligned = lucas_kanade.warp_to_phases(
                        picture, lucas_kanade.reverse_flow(flows[index]), precise
                    )
                draft, features = frame.refine(backward[0], filtered, aligned)
                picture = interleave(draft)
            if index in wanted:
                given = {"frame": pixels, "filtered": filtered, "next": aligned} if teach else {}
                drafts.append((frame, draft, features, given))

        for index in wanted:
            frame, draft, features, given = drafts.pop()
            aligned = draft
            if has_previous := index > 0 and "picture" in state:
                aligned = lucas_kanade.warp_to_phases(state["picture"], flows[index - 1], precise)
            state["picture"] = interleave(frame.refine(forward, draft, aligned, features)[0])
            flag = torch.full((len(frames), 1, 1, 1), has_previous, device=frames.device)
            yield {**given, "previous": aligned, "has_previous": flag}


@dataclass(frozen=True)
class _Frame:
    """An input frame, as its local level and what is left."""

    level: Tensor
    detail: Tensor

    @classmethod
    def of(cls, pixels: Tensor) -> "_Frame":
        level = phases.local_level(pixels)
        return cls(level, (pixels - level).to(fast_dtype(pixels.device)))

    def refine(
        self, network: Network, current: Tensor, aligned: Tensor, earlier: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """One step of one pass: improve `current`, given its `aligned` neighbour."""
        dtype = self.detail.dtype
        change = (aligned - current).to(dtype).mul_(2).clamp_(-_MAX_CHANGE, _MAX_CHANGE)
        mismatch = reduce(torch.add, change.abs().split(1, 1)) / change.shape[1]
        inputs = torch.cat([(current - self.level).to(dtype), change, self.detail, mismatch], 1)
        outputs, features = network(inputs, earlier)
        detail, gate = outputs.chunk(2, 1)
        step = torch.addcmul(detail, gate.sigmoid(), change).to(current.dtype)
        return current.add(step, alpha=0.5), features


def _flows_to_previous(frames: Tensor, precise: bool) -> list[Tensor]:
    """For each frame of (B, T, 1, H, W) but the first, its flow to the one before."""
    clips, length, _, height, width = frames.shape
    by_time = frames[:, :, 0].transpose(0, 1)
    # Enough frames at once to hide each operation's overhead, few enough to stay in cache.
    together = max(1, 1_000_000 // (clips * height * width))
    flows: list[Tensor] = []
    for first in range(0, length - 1, together):
        run = by_time[first : first + together + 1]
        flows += lucas_kanade.estimate_flow(run, precise).split(clips)
    return flows
