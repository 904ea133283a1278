"""What a user can choose about an output."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from os import PathLike, fspath
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from pipeline.attachments import Metric, Weights, read_file
from pipeline.digest import digest
from pipeline.errors import StorageError, UsageError
from pipeline.wording import as_key, suggestion
from vsr.roster import ROSTER, Kind

Scale = Literal[2, 3, 4]
Preset = Literal["fast", "balanced", "best"]
KernelName = Literal["learned", "kernelgan", "bicubic"]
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
    steps_from_nothing: int
    """For the papers' networks, which have no weights to start from."""
    mirrored: bool = False


RECIPES: dict[Preset, Recipe] = {
    "fast": Recipe("small", 8, 300),
    "balanced": Recipe("medium", 24, 1000),
    "best": Recipe("large", 48, 3000, mirrored=True),
}


def _known_model(typed: str) -> str:
    """Case and punctuation do not count: `SOF_VSR` and `sofvsr` are `sof-vsr`."""
    names = {as_key(name).replace("_", ""): name for name in ROSTER}
    if name := names.get(as_key(typed).replace("_", "")):
        return name
    raise ValueError(f"no model is called {typed}{suggestion(typed.lower(), ROSTER)}")


def _name_or_taps(given: Any) -> Any:
    if not isinstance(given, str | PathLike):
        return given
    if (name := fspath(given).strip().lower()) in get_args(KernelName):
        return name
    from pipeline.kernel_files import read_kernel

    try:
        return read_kernel(*read_file(fspath(given)))
    except (UsageError, StorageError) as error:
        raise ValueError(f"{error}; give a file, or {', '.join(get_args(KernelName))}") from error


ModelName = Annotated[str, AfterValidator(_known_model)]
Kernel = Annotated[KernelName | tuple[tuple[float, ...], ...], BeforeValidator(_name_or_taps)]
"""A name, or taps on the output's pixels, which can be given as a file."""


class Settings(BaseModel, frozen=True, extra="forbid"):
    """Everything that decides an output's pixels. None leaves the choice to upreel."""

    scale: Scale = 2
    height: Annotated[int, Field(ge=32, le=LARGEST_SIDE_PX, multiple_of=2)] | None = None
    size: str | None = None
    """`WIDTHxHEIGHT`."""
    preset: Preset = "balanced"
    model: ModelName = "cascade"
    steps: Annotated[int, Field(ge=0)] | None = None
    kernel: Kernel | None = None
    weights: Weights | None = None
    narrow: Annotated[int, Field(ge=1, le=64)] = 1
    """A network's published numbers of channels are divided by this."""
    temporal_augmentation: bool = True
    metric: tuple[Metric, ...] = ()
    """Costlier measures to add to the usual ones. They change no pixel."""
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
        return self

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if not self.trains and (self.steps or self.weights):
            raise ValueError(f"{self.model} has nothing to train, so it takes no steps or weights")
        if self.kind != "network" and (self.narrow > 1 or not self.temporal_augmentation):
            raise ValueError("narrow and temporal-augmentation are for the papers' networks only")
        if weights := self.weights:
            weights.check_belongs_to(self.model)
            if self.narrow > 1:
                raise ValueError("weights bring their own width, so they take no narrow")
            if weights.scale not in (None, self.scale) and not self.bounds:
                raise ValueError(f"{weights.location} is for a scale of {weights.scale}")
        if isinstance(self.kernel, tuple):
            from pipeline.kernel_files import check_reach

            if self.bounds:
                raise ValueError("a kernel's taps belong to one scale, so give that and not a size")
            check_reach(self.kernel, self.scale)
        return self

    @property
    def kind(self) -> Kind:
        return ROSTER[self.model].kind

    @property
    def trains(self) -> bool:
        return self.kind in ("engine", "network")

    @property
    def blur(self) -> KernelName | tuple[tuple[float, ...], ...]:
        return self.kernel or ROSTER[self.model].kernel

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
        if self.kind != "engine":
            steps = ROSTER[self.model].most_steps or preset.steps_from_nothing
            preset = replace(preset, steps=steps * self.trains, mirrored=False)
        return preset if self.steps is None else replace(preset, steps=self.steps)

    @property
    def key(self) -> str:
        """Leaves defaults out, so that a release that adds a setting redoes no title."""
        return _key(self)

    def essence(self, exclude_defaults: bool = False) -> dict[str, Any]:
        """Its fields, with files known by their content and not by where they lie."""
        unplaced: Any = {"weights": {"location"}, "metric": {"__all__": {"weights": {"location"}}}}
        return self.model_dump(exclude=unplaced, exclude_defaults=exclude_defaults)


@lru_cache(maxsize=1024)
def _key(settings: Settings) -> str:
    return digest(json.dumps(settings.essence(exclude_defaults=True), sort_keys=True))


def ruled_out(inherited: Mapping[str, Any], chosen: Mapping[str, Any]) -> set[str]:
    """The `inherited` settings that make no sense beside those `chosen` over them."""
    sizes = {"scale", "height", "size"}
    dropped = sizes if sizes & chosen.keys() else set()
    if chosen.get("codec") in ("prores", "ffv1"):
        dropped.add("crf")
    with suppress(KeyError, ValueError):  # validation tells of a wrong name
        model = _known_model(str(chosen["model"]))
        if (kind := ROSTER[model].kind) != "network":
            dropped |= {"narrow", "temporal_augmentation"}
        if kind not in ("engine", "network"):
            dropped.add("steps")
        if inherited.get("weights") and Weights.model_validate(inherited["weights"]).model != model:
            dropped.add("weights")
    if chosen.get("weights"):
        dropped.add("narrow")
    return dropped
