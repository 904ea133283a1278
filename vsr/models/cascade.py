"""The default engine: a restoring filter, refined backward and then forward through time.

Each pass warps its own previous output onto the frame, and a small network at the input's
resolution decides how much of that to take and what detail to add. Inside, a picture is its
phases, (B, scale², H, W), in units of `_LEVEL`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr import flow
from vsr.degradation.kernels import kernel_response
from vsr.degradation.model import Degradation
from vsr.filters import apply_folded, fold_filter, interleave, restoring_filter, smooth
from vsr.models.base import Lesson, Needs, Pairs, State, Trainable
from vsr.models.layers import ExpertConv, side_by_side
from vsr.runtime import fast_dtype

_LEVEL = 16.0  # 8-bit levels in one unit of the networks' pictures
_MAX_CHANGE = 5.0  # bounds what a neighbour can do to a frame, so that recurrence cannot run away
_DRAFT_LOSS_WEIGHT = 0.3
_FACTS = 30


@dataclass(frozen=True)
class CascadeShape:
    scale: int = 2
    width: int = 32
    experts: int = 4
    backward_dilations: tuple[int, ...] = (2, 1)
    """One for each layer. With none, there is no backward pass."""
    forward_dilations: tuple[int, ...] = (1, 2, 1, 1)
    precise_motion: bool = True
    """Whether flow is refined at full resolution, and followed bicubically."""


class Refiner(nn.Module):
    """One step of one pass."""

    def __init__(self, shape: CascadeShape, dilations: tuple[int, ...]) -> None:
        super().__init__()
        width, experts, phases = shape.width, shape.experts, shape.scale**2
        self.head = ExpertConv(2 * phases + 2, width, experts)
        self.body = nn.ModuleList(
            ExpertConv(width, width, experts, dilation=dilation, gain=0.3, residual=True)
            for dilation in dilations
        )
        self.tail = ExpertConv(width, 2 * phases, experts, side=1, gain=0.01)

    def forward(
        self,
        current: Tensor,
        aligned: Tensor,
        frame: Tensor,
        blend: Tensor,
        earlier_features: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Improve `current`, given its `aligned` neighbour and the input `frame`."""
        # The network sees only differences, which reduced precision holds without loss.
        level, dtype = smooth(smooth(frame)), fast_dtype(frame.device)
        change = (aligned - current).to(dtype).mul_(2).clamp_(-_MAX_CHANGE, _MAX_CHANGE)
        mismatch = reduce(torch.add, change.abs().split(1, 1)) / change.shape[1]
        inputs = [(current - level).to(dtype), change, (frame - level).to(dtype), mismatch]
        features = self.head(
            side_by_side(torch.cat(inputs, 1)), blend, relu=earlier_features is None
        )
        if earlier_features is not None:
            features = features.add_(earlier_features).relu_()
        for layer in self.body:
            features = layer(features, blend, relu=True)
        output = self.tail(features, blend, relu=False).contiguous()
        detail, gate = output.view(len(frame), 2, *current.shape[1:]).unbind(1)
        step = torch.addcmul(detail, gate.sigmoid(), change).to(current.dtype)
        return current.add(step, alpha=0.5), features


class Cascade(Trainable):
    def __init__(self, shape: CascadeShape) -> None:
        super().__init__()
        self.shape = shape
        self.scale = shape.scale
        self.choose_experts = nn.Sequential(
            nn.Linear(_FACTS, 32), nn.SiLU(), nn.Linear(32, shape.experts), nn.Tanh()
        )
        two_way = bool(shape.backward_dilations)
        self.needs = Needs(
            past=1, future=3 * two_way, lead_in=6, size_multiple=flow.SIZE_MULTIPLE, halo_px=32
        )
        self.backward_pass = Refiner(shape, shape.backward_dilations) if two_way else None
        self.forward_pass = Refiner(shape, shape.forward_dilations)

    def forward(
        self, frames: Tensor, wanted: range, degradation: Degradation, state: State
    ) -> Iterator[Tensor]:
        for _ in self._run(frames, wanted, degradation, state, for_training=False):
            yield state["picture"] * _LEVEL

    def lessons(
        self, pairs: Pairs, size: int, rng: np.random.Generator, state: State
    ) -> Iterator[Lesson]:
        """Run the clips once, then deal out single frames with the neighbours that they got.

        Frames of one clip teach nearly the same thing, so a step that mixes many clips learns
        more than one that unrolls a few.
        """
        wanted = range(bool(state), pairs.degraded.shape[1])
        with torch.no_grad():
            steps = list(self._run(pairs.degraded, wanted, pairs.degradation, state, True))
        pool = {name: torch.cat([step[name] for step in steps]) for name in steps[0]}
        sharp = pairs.sharp[:, wanted.start :].transpose(0, 1).flatten(0, 1) / _LEVEL
        pool["sharp"] = F.pixel_unshuffle(sharp, self.scale)
        order = torch.from_numpy(rng.permutation(len(sharp))).to(sharp.device)
        for chosen in order[: max(size, len(order) // size * size)].split(size):
            yield {name: values[chosen] for name, values in pool.items()}

    def losses(self, lesson: Lesson) -> dict[str, Tensor]:
        frame, blend = lesson["frame"], self.choose_experts(lesson["facts"])
        draft, features, terms = lesson["filtered"], None, {}
        if self.backward_pass:
            draft, features = self.backward_pass(draft, lesson["next"], frame, blend)
            terms["draft"] = _log_error(draft, lesson["sharp"]) * _DRAFT_LOSS_WEIGHT
        previous = torch.where(lesson["has_previous"], lesson["previous"], draft)
        final, _ = self.forward_pass(draft, previous, frame, blend, features)
        return {"final": _log_error(final, lesson["sharp"]), **terms}

    def _run(
        self,
        frames: Tensor,
        wanted: range,
        degradation: Degradation,
        state: State,
        for_training: bool,
    ) -> Iterator[Lesson]:
        """Leave each wanted picture in `state`, and yield what the passes were given for it."""
        if "filter" not in state:
            state["filter"] = fold_filter(restoring_filter(degradation, self.scale))
        precise = self.shape.precise_motion
        facts = _facts(degradation, self.scale)
        blend = self.choose_experts(facts)
        flows = _flows_to_previous(frames, precise)

        drafts: list[tuple[Tensor, Tensor | None, Lesson]] = []
        picture = None
        for index in reversed(range(wanted.start, frames.shape[1])):
            frame = frames[:, index] / _LEVEL
            draft = filtered = aligned = apply_folded(frame, state["filter"])
            features = None
            if self.backward_pass:
                if picture is not None:
                    to_next = flow.reverse_flow(flows[index])
                    aligned = flow.warp_to_phases(picture, to_next, self.scale, precise)
                draft, features = self.backward_pass(filtered, aligned, frame, blend)
                picture = interleave(draft)
            if index in wanted:
                given = {"filtered": filtered, "next": aligned} if for_training else {}
                drafts.append((draft, features, {"frame": frame, "facts": facts, **given}))

        for index in wanted:
            draft, features, given = drafts.pop()
            aligned = draft
            if has_previous := index > 0 and "picture" in state:
                aligned = flow.warp_to_phases(
                    state["picture"], flows[index - 1], self.scale, precise
                )
            final, _ = self.forward_pass(draft, aligned, given["frame"], blend, features)
            state["picture"] = interleave(final)
            flag = torch.full((len(frames), 1, 1, 1), has_previous, device=frames.device)
            yield {**given, "previous": aligned, "has_previous": flag}


def _flows_to_previous(frames: Tensor, precise: bool) -> list[Tensor]:
    """For each frame of (B, T, 1, H, W) but the first, its flow to the one before."""
    clips, length, _, height, width = frames.shape
    by_time = frames[:, :, 0].transpose(0, 1)
    # Enough frames at once to hide each operation's overhead, few enough to stay in cache.
    together = max(1, 1_000_000 // (clips * height * width))
    flows: list[Tensor] = []
    for first in range(0, length - 1, together):
        run = by_time[first : first + together + 1]
        flows += flow.estimate_flow(run, precise).split(clips)
    return flows


def _facts(degradation: Degradation, scale: int) -> Tensor:
    frequencies = degradation.kernel.new_tensor([-0.5, -0.25, 0, 0.25, 0.5]) / scale
    gains = kernel_response(degradation.kernel, frequencies).flatten(1) * 2 - 1
    levels = torch.stack([degradation.noise, degradation.compression], 1)
    total = degradation.error_variance[:, None].log() / 2
    return torch.cat([gains, levels / 4, levels.log1p(), total], 1)


def _log_error(phases: Tensor, sharp: Tensor) -> Tensor:
    """The logarithm of each frame's squared error, so that hard frames do not drown the rest."""
    error = (phases - sharp).square().mean(1) * _LEVEL**2
    # A crop has far more edge for its area than a frame has.
    inside = error[:, 4:-4, 4:-4].mean((1, 2))
    return (0.85 * inside + 0.15 * error.mean((1, 2)) + 4).log().mean()
