"""What a user can choose about an output."""

import json
import re
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from pipeline.digest import digest

Scale = Literal[2, 3, 4]
Preset = Literal["fast", "balanced", "best"]
ModelName = Literal["cascade", "lanczos"]
NetworkName = Literal["estimator", "small", "medium", "large", "x3", "x4"]
CodecName = Literal["x264", "x265", "av1", "prores", "ffv1"]
Track = Literal["bicubic", "blind", "codec", "noisy"]
"""The degradations that an evaluation can apply."""
Device = Literal["auto", "cpu", "cuda"]

LARGEST_SIDE_PX = 16384


@dataclass(frozen=True)
class Recipe:
    """What a preset stands for."""

    network: Literal["small", "medium", "large"]
    steps: int
    mirrored: bool = False


RECIPES: dict[Preset, Recipe] = {
    "fast": Recipe("small", steps=8),
    "balanced": Recipe("medium", steps=24),
    "best": Recipe("large", steps=64, mirrored=True),
}


class Settings(BaseModel, frozen=True, extra="forbid"):
    """Everything that decides an output's pixels. None leaves the choice to upreel."""

    scale: Scale = 2
    height: Annotated[int, Field(ge=32, le=LARGEST_SIDE_PX, multiple_of=2)] | None = None
    size: str | None = None
    """`WIDTHxHEIGHT`."""
    preset: Preset = "balanced"
    model: ModelName = "cascade"
    steps: Annotated[int, Field(ge=0)] | None = None
    codec: CodecName | None = None
    crf: Annotated[int, Field(ge=0, le=51)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0

    @field_validator("size")
    @classmethod
    def _tidy_size(cls, size: str | None) -> str | None:
        if size is None:
            return None
        match = re.fullmatch(r"\s*(\d+)\s*[xX×:*]\s*(\d+)\s*", size)
        sides = [int(side) for side in match.groups()] if match else []
        if not sides or any(side % 2 or not 32 <= side <= LARGEST_SIDE_PX for side in sides):
            raise ValueError(f"give two even numbers from 32 to {LARGEST_SIDE_PX}, as in 1920x1080")
        return "{}x{}".format(*sides)

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if sum([self.scale != 2, bool(self.height), bool(self.size)]) > 1:
            raise ValueError("give only one of scale, height and size")
        if self.crf is not None and self.codec in ("prores", "ffv1"):
            raise ValueError(f"{self.codec} has no crf")
        if self.steps and self.model == "lanczos":
            raise ValueError("lanczos has nothing to train, so it takes no steps")
        return self

    @property
    def bounds(self) -> tuple[int, int] | None:
        """The height and width to fit the picture to; 0 leaves the width free."""
        if self.size:
            width, height = map(int, self.size.split("x"))
            return height, width
        return (self.height, 0) if self.height else None

    @property
    def recipe(self) -> Recipe:
        """The preset's, as far as the other settings leave it."""
        preset = RECIPES[self.preset]
        if self.model == "lanczos":
            return replace(preset, steps=0, mirrored=False)
        return preset if self.steps is None else replace(preset, steps=self.steps)

    @property
    def key(self) -> str:
        """Leaves defaults out, so that a release that adds a setting redoes no title."""
        return digest(json.dumps(self.model_dump(exclude_defaults=True), sort_keys=True))
