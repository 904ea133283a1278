"""What a user can choose about an output."""

import json
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from pipeline.digest import digest

Scale = Literal[2, 3, 4]
Preset = Literal["fast", "balanced", "best"]
ModelName = Literal["cascade", "lanczos"]
CodecName = Literal["x264", "x265", "av1", "prores", "ffv1"]
Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class Recipe:
    """What a preset stands for."""

    network: Literal["small", "large"]
    steps: int
    mirrored: bool = False


RECIPES: dict[Preset, Recipe] = {
    "fast": Recipe("small", steps=8),
    "balanced": Recipe("large", steps=24),
    "best": Recipe("large", steps=160, mirrored=True),
}


class Settings(BaseModel, frozen=True, extra="forbid"):
    """Everything that decides an output's pixels. None leaves the choice to upreel."""

    scale: Scale = 2
    preset: Preset = "balanced"
    model: ModelName = "cascade"
    steps: Annotated[int, Field(ge=0)] | None = None
    codec: CodecName | None = None
    crf: Annotated[int, Field(ge=0, le=51)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.crf is not None and self.codec in ("prores", "ffv1"):
            raise ValueError(f"{self.codec} has no crf")
        if self.steps and self.model == "lanczos":
            raise ValueError("lanczos has nothing to train, so it takes no steps")
        return self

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
