"""What a user can choose about an output."""

import json
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from pipeline.digest import digest

Scale = Literal[2, 3, 4]
Preset = Literal["fast", "balanced", "best"]
ModelName = Literal["cascade", "lanczos"]
NetworkName = Literal["estimator", "small", "medium", "large", "x3", "x4", "deinterlacer"]
CodecName = Literal["x264", "x265", "av1", "prores", "ffv1", "nvenc"]
Container = Literal["mp4", "mov", "mkv", "mxf"]
Fields = Literal["auto", "progressive", "tff", "bff", "telecine"]
Track = Literal["bicubic", "blind", "codec", "noisy"]
"""The degradations that an evaluation can apply."""
Device = Literal["auto", "cpu", "cuda"]

LARGEST_SIDE_PX = 16384
DEFAULT_CRF: dict[str, int] = {"x264": 14, "x265": 14, "av1": 16, "nvenc": 15}
HOLDERS: dict[CodecName, tuple[Container, ...]] = {
    "x264": ("mp4", "mkv", "mov", "mxf"),
    "x265": ("mp4", "mkv", "mov"),
    "av1": ("mp4", "mkv"),
    "prores": ("mov", "mkv", "mxf"),
    "ffv1": ("mkv", "mxf"),
    "nvenc": ("mp4", "mkv", "mov"),
}


@dataclass(frozen=True)
class Recipe:
    """What a preset stands for."""

    network: Literal["small", "medium", "large"]
    steps: int
    mirrored: bool = False


RECIPES: dict[Preset, Recipe] = {
    "fast": Recipe("small", steps=8),
    "balanced": Recipe("medium", steps=24),
    "best": Recipe("large", steps=48, mirrored=True),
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
    container: Container | None = None
    fields: Fields = "auto"
    crop: str | None = None
    """`WIDTH:HEIGHT:LEFT:TOP` in the source's pixels as stored, or `none`."""
    aspect: str | None = None
    """Of the picture as shown, as `ACROSS:DOWN`."""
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

    @field_validator("crop")
    @classmethod
    def _tidy_crop(cls, crop: str | None) -> str | None:
        if crop is None or crop.strip().lower() == "none":
            return crop and "none"
        numbers = re.split(r"\s*[xX×:+,]\s*", crop.strip())
        if len(numbers) != 4 or not all(map(str.isdecimal, numbers)):
            raise ValueError("give width, height, left and top, as in 704:576:8:0; or none")
        return ":".join(str(int(number)) for number in numbers)

    @field_validator("aspect")
    @classmethod
    def _tidy_aspect(cls, aspect: str | None) -> str | None:
        if aspect is None:
            return None
        number = r"\s*(\d+(?:\.\d+)?)\s*"
        match = re.fullmatch(rf"{number}(?:[:/xX×]{number})?", aspect.replace(",", "."))
        across, down = map(Fraction, match.groups("1")) if match else (0, 0)
        if not 0 < down / 10 <= across <= 10 * down:
            raise ValueError("give a ratio from 1:10 to 10:1, as in 16:9 or 1.85")
        return "{}:{}".format(*Fraction(across, down).as_integer_ratio())

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if sum([self.scale != 2, bool(self.height), bool(self.size)]) > 1:
            raise ValueError("give only one of scale, height and size")
        if self.crf is not None and self.codec in ("prores", "ffv1"):
            raise ValueError(f"{self.codec} has no crf")
        if self.codec and self.container and self.container not in HOLDERS[self.codec]:
            others = ", .".join(HOLDERS[self.codec])
            raise ValueError(f"{self.codec} does not go in .{self.container}; it goes in .{others}")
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
