"""Files that settings refer to. Each is pinned by its content, so that a change redoes titles."""

import hashlib
from os import PathLike, fspath
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, model_validator

from pipeline.errors import ObjectChanged, StorageError, UsageError
from pipeline.storage import find_file
from pipeline.wording import suggestion
from vsr.shapes import owner, stored_shape

LearnedScorerName = Literal["nima", "deepqa", "hiqa", "metaiqa"]
MetricName = Literal["lpips", "niqe", LearnedScorerName]

_LARGEST_BYTES = 2 << 30


def read_file(location: str) -> tuple[str, bytes]:
    """The whole name and the content of a path or an `s3://` URL."""
    store, entry = find_file(location)
    if entry.size > _LARGEST_BYTES:
        raise UsageError(f"{location}: is larger than 2 GB")
    return store.url(entry.key), store.read(entry.key)


class Weights(BaseModel, frozen=True):
    """Can be given as its location alone."""

    location: str
    sha256: str
    model: str | None = None
    """Whose they are, where the file says so."""
    scale: int | None = None

    @model_validator(mode="before")
    @classmethod
    def _pin(cls, given: Any) -> Any:
        if not isinstance(given, str | PathLike):
            return given
        try:
            location, content = read_file(fspath(given))
        except (UsageError, StorageError) as error:
            raise ValueError(str(error)) from error
        shape = stored_shape(content)
        model = owner(shape)
        sha256 = hashlib.sha256(content).hexdigest()
        return {"location": location, "sha256": sha256, "model": model, "scale": shape.get("scale")}

    def read(self) -> bytes:
        try:
            _, content = read_file(self.location)
        except (UsageError, ObjectChanged) as error:
            raise UsageError(f"{error}; every worker must see it, as on S3") from error
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise UsageError(f"{self.location}: has changed since the run was set up")
        return content

    def check_belongs_to(self, model: str) -> None:
        if self.model != model:
            whose = (
                f"holds weights of {self.model}" if self.model else "holds none of upreel's weights"
            )
            raise ValueError(f"{self.location} {whose}, not of {model}")


class Metric(BaseModel, frozen=True):
    """Can be given as `NAME`, or as `NAME=WEIGHTS`."""

    name: MetricName
    weights: Weights | None = None

    @model_validator(mode="before")
    @classmethod
    def _split(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        name, _, location = (part.strip() for part in given.partition("="))
        if name.lower() not in get_args(MetricName):
            raise ValueError(f"no metric is called {name}{suggestion(name, get_args(MetricName))}")
        return {"name": name.lower(), "weights": location or None}

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.name in get_args(LearnedScorerName) and self.weights is None:
            remedy = f"upreel train makes them from opinion scores; give {self.name}=FILE"
            raise ValueError(f"{self.name} cannot score without weights: {remedy}")
        if self.weights:
            self.weights.check_belongs_to(self.name)
        return self
