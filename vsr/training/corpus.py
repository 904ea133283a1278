"""Sharp clips to train the priors on: real footage, and photographs filmed by a made-up camera."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vsr.degradation.model import downscale, pad_edges
from vsr.training.augment import affine_map, augmented_clip, crop, detailed_place
from vsr.training.drawings import drawing

_DRAWINGS = 24
_FOOTAGE_HEIGHTS = (270, 400)  # reduced this far, a clip has lost its own compression and blur
_FOOTAGE_SHARE, _DRAWING_SHARE, _LETTERBOX_SHARE = 0.35, 0.08, 0.03
_CRISPENED_SHARE = 0.2


class Corpus:
    def __init__(self, material: Iterable[Tensor], device: torch.device, seed: int) -> None:
        """`material` is uint8 luma (T, H, W): shots, and photographs as one frame.

        With planes, as (T, C, H, W), it serves `plain_clip` only.
        """
        self.photographs: list[Tensor] = []
        self.shots: list[Tensor] = []
        self.unreduced_shots: list[Tensor] = []
        rng = np.random.default_rng(seed)
        for frames in material:
            shortest = min(frames.shape[-2:])
            if len(frames) == 1:
                factors = [1.0, 0.6] if shortest >= 700 else [1.0]
                self.photographs += [_reduce(frames, factor).to(device) for factor in factors]
            else:
                factor = min(0.7, rng.uniform(*_FOOTAGE_HEIGHTS) / shortest)
                self.shots.append(_reduce(frames, factor).to(device))
                self.unreduced_shots.append(frames[::8].to(device, copy=True))
        self.drawings = [
            torch.from_numpy(drawing(768, rng))[None].to(device) for _ in range(_DRAWINGS)
        ]

    def clip(
        self, length: int, side: int, rng: np.random.Generator, soft_share: float = 0
    ) -> Tensor:
        """A sharp clip (length, side, side); `soft_share` of them are largely out of focus."""
        is_footage = self._draws_footage(rng)
        clip = (self._footage if is_footage else self._scene)(length, side, rng)
        if soft_share and rng.random() < soft_share:
            field = F.interpolate(
                clip.new_tensor(rng.normal(0, 1, (1, 1, 4, 4))), side, mode="bicubic"
            )[0]
            clip = torch.lerp(
                _defocus(clip, rng), clip, (field * 8 - rng.uniform(0, 8)).clamp(0, 1)
            )
        elif rng.random() < _CRISPENED_SHARE:
            clip = _crispen(clip, rng)
        contrast = rng.uniform(0.6, 1.4) * rng.choice([1, -1], p=[0.9, 0.1])
        flicker = 1 + rng.normal(0, 0.01, length) * (rng.random() < 0.15)
        exposure = clip.new_tensor(contrast * flicker)[:, None, None]
        mean = clip.mean()
        clip = ((clip - mean) * exposure + mean.clamp(60, 190)).clamp_(0, 255)
        if rng.random() < _LETTERBOX_SHARE:
            bar = int(rng.integers(side // 2))
            (clip if rng.random() < 0.5 else clip.mT)[:, :bar] = 16
        return clip

    def plain_clip(self, length: int, side: int, rng: np.random.Generator) -> Tensor:
        """Footage or a filmed photograph, with no effects, as papers train on."""
        if self._draws_footage(rng):
            return self._footage(length, side, rng)
        return self._film(self.photographs, length, side, rng)[0]

    def soft_clip(self, length: int, side: int, rng: np.random.Generator) -> Tensor:
        """A clip that is soft all over, as most cameras' own pixels are."""
        if self.unreduced_shots and rng.random() < 0.5:
            shot = self.unreduced_shots[rng.integers(len(self.unreduced_shots))]
            return augmented_clip(shot, length, side, 1, affine_share=0.5, rng=rng).clamp_(0, 255)
        small = self.clip(length, round(side / rng.uniform(1.1, 2)), rng)
        return F.interpolate(small[None], side, mode="bicubic")[0].clamp_(0, 255)

    def _draws_footage(self, rng: np.random.Generator) -> bool:
        return bool(self.shots) and (rng.random() < _FOOTAGE_SHARE or not self.photographs)

    def _footage(self, length: int, side: int, rng: np.random.Generator) -> Tensor:
        shot = self.shots[rng.integers(len(self.shots))]
        return augmented_clip(shot, length, side, 2, affine_share=0.2, rng=rng)

    def _scene(self, length: int, side: int, rng: np.random.Generator) -> Tensor:
        def stills() -> list[Tensor]:
            return self.drawings if rng.random() < _DRAWING_SHARE else self.photographs

        clip = self._film(stills(), length, side, rng)[0]
        if rng.random() < 0.4:
            if rng.random() < 0.3:
                clip = _defocus(clip, rng)
            front, outline = self._film(stills(), length, side, rng, outlined=True)
            clip = torch.lerp(clip, front, outline)
        if rng.random() < 0.5:
            # Real truth is never the same picture twice: it has a sensor's noise.
            noise = rng.standard_normal(clip.shape, np.float32) * rng.uniform(0, 1.5)
            clip += torch.from_numpy(noise).to(clip.device)
        return clip

    def _film(
        self,
        stills: list[Tensor],
        length: int,
        side: int,
        rng: np.random.Generator,
        outlined: bool = False,
    ) -> Tensor:
        """A still under a moving camera; if `outlined`, with a mask that moves along with it."""
        still = stills[rng.integers(len(stills))]
        zoom_out = rng.uniform(1.0, max(1.1, min(1.6, min(still.shape[-2:]) / side)))
        pose = affine_map(rng, zoom_out, tilt=np.pi if rng.random() < 0.3 else 0.05)
        speed = 0.0 if rng.random() < 0.08 else np.exp(rng.uniform(np.log(0.2), np.log(5)))
        time = np.arange(length) - length / 2
        velocity = speed * (rng.normal(0, 1, 2) + rng.normal(0, rng.uniform(0, 0.5), (length, 2)))
        path = (velocity.cumsum(0) - velocity.sum(0) / 2) * zoom_out
        drift = rng.normal(0, min(speed, 2) * 0.003, (2, 2))
        maps = pose @ (np.eye(2) + time[:, None, None] * drift)
        centre = detailed_place(still[0], 0.6 * side * zoom_out, 3, rng)
        layers = [crop(still, maps, centre + path, side)]
        if outlined:
            blobs = still.new_tensor(rng.normal(-0.2, 1, (1, 24, 24)), dtype=torch.float32)
            blob_px = side * rng.uniform(0.2, 0.6)
            field = crop(blobs, maps / blob_px, 12 + path / blob_px, side)
            layers.append((field * blob_px * 0.7).clamp_(0, 1))
        return torch.stack(layers)


def _reduce(frames: Tensor, factor: float) -> Tensor:
    def one(frame: Tensor) -> Tensor:
        planes = frame.reshape(1, -1, *frame.shape[-2:]).float()
        small = F.interpolate(planes, scale_factor=factor, mode="bicubic", antialias=True)
        return small.round().clamp(0, 255).byte().view(*frame.shape[:-2], *small.shape[2:])

    return torch.stack([one(frame) for frame in frames])


def _crispen(clip: Tensor, rng: np.random.Generator) -> Tensor:
    """Enhance edges as video cameras do, by an amount of its own along each axis."""
    down, across = rng.uniform(0, 0.25, 2) + rng.uniform(0, 0.1)
    padded = pad_edges(clip[None], 1)[0]
    return clip - down * padded[..., 1:-1].diff(2, 1) - across * padded[:, 1:-1].diff(2, 2)


def _defocus(clip: Tensor, rng: np.random.Generator) -> Tensor:
    """Blur by a disc, or by a streak as motion does. Such blur belongs to the truth."""
    radii = rng.uniform(1.2, 6) * np.array([1, rng.choice([1, 0.15])])
    offsets = np.moveaxis(np.mgrid[-6:7, -6:7], 0, -1) @ affine_map(rng, 1)
    distance = np.linalg.norm(offsets / np.maximum(radii, 0.7), axis=-1)
    kernel = clip.new_tensor(np.clip(3 * (1.15 - distance), 0, 1))
    return downscale(pad_edges(clip[None], 6), (kernel / kernel.sum())[None], 1)[0]
