"""Settings as people write them: in a TOML file, the environment or a catalog's cells."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from pipeline.attachments import read_file
from pipeline.compute import Compute
from pipeline.errors import UsageError
from pipeline.selection import Selection
from pipeline.settings import Settings, ruled_out
from pipeline.storage import beside
from pipeline.wording import as_key, as_number, decoded, suggestion

M = TypeVar("M", bound=BaseModel)

KEYS = [key for kind in (Settings, Compute, Selection) for key in kind.model_fields]
_PREFIX = "UPREEL_"
_BETWEEN_METRICS = r"\s*[,;]\s*(?=\w+\s*(?:[,;=]|$))"
_WORDS = {"preset", "codec", "container", "fields", "device"}
_NUMBERS = {"scale", "height", "steps", "narrow", "crf", "seed", "workers", "limit"}
_DECIMALS = {"max_device_hours", "stall_seconds", "settle_seconds"}


@dataclass(frozen=True)
class Choice:
    value: Any
    origin: str
    """How an error names it."""


Choices = Mapping[str, Choice]


def written(key: str, value: Any, origin: str, file: str = "") -> Choice:
    """A value in any usual spelling. Paths in it are relative to the `file` that holds it."""
    if key in ("metric", "redo") and isinstance(value, str):
        value = [value]
    if key == "metric" and isinstance(value, list):
        named = (one for own in value for one in re.split(_BETWEEN_METRICS, str(own).strip()))
        parts = (own.partition("=") for own in named)
        value = [name + sign + (path and beside(file, path.strip())) for name, sign, path in parts]
    if key in ("aspect", "size", "crop"):
        value = str(value)
    return Choice(_tidied(key, value.strip(), file) if isinstance(value, str) else value, origin)


def _tidied(key: str, text: str, file: str) -> Any:
    if key in _WORDS:
        return unicodedata.normalize("NFKC", text).lower().removeprefix(".")
    if key in _NUMBERS:
        # With three digits after it, a separator parts thousands: 1,080 is no decimal.
        digits = (
            re.sub(r"(?<=\d)[.,'\s](?=\d{3}(?!\d))", "", text)
            if key in ("height", "steps")
            else text
        )
        with suppress(ValueError):
            number = as_number(digits.strip("xX×pP "))
            return int(number) if number.is_integer() else text
    if key in _DECIMALS:
        return text.replace(",", ".")
    is_file = key == "weights" or (key == "kernel" and re.search(r"[./\\]", text))
    return beside(file, text) if is_file else text


def from_config(location: str) -> Choices:
    """Keys may stand under any tables, such as `[settings]`."""
    _, content = read_file(location)
    try:
        document = tomllib.loads(re.sub(r"\r\n?", "\n", decoded(content)).replace("\xa0", " "))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{location}: is not TOML: {error}") from error
    choices: dict[str, Choice] = {}
    for name, value in _leaves(document):
        if (key := as_key(name)) not in KEYS:
            raise UsageError(f"{location}: there is no setting {name}{suggestion(key, KEYS)}")
        if key in choices:
            raise UsageError(f"{location}: {name} is set twice")
        choices[key] = written(key, value, f"{location}: {name}", location)
    return choices


def _leaves(table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        yield from _leaves(value) if isinstance(value, dict) else [(name, value)]


def from_environment() -> Choices:
    """Other programs name variables after upreel too, so only a near miss is an error."""
    choices = {}
    for name, value in os.environ.items():
        if not name.upper().startswith(_PREFIX) or not value.strip():
            continue
        if (key := name[len(_PREFIX) :].lower()) in KEYS:
            choices[key] = written(key, value, name)
        elif key != "config" and (close := get_close_matches(key, [*KEYS, "config"], 1, 0.75)):
            raise UsageError(f"there is no {name}; did you mean {_PREFIX}{close[0].upper()}?")
    return choices


def choices_of(settings: BaseModel) -> Choices:
    return {key: Choice(own, key) for key, own in settings if key in settings.model_fields_set}


def layered(*layers: Choices) -> Choices:
    """Later ones win, also over whatever cannot go with them."""
    merged: dict[str, Choice] = {}
    for layer in layers:
        dropped = ruled_out(*(_values(own) for own in (merged, layer)))
        merged = {key: choice for key, choice in merged.items() if key not in dropped} | dict(layer)
    return merged


def validated(kind: type[M], choices: Choices, origin: str = "") -> M:
    """Of those choices that are fields of `kind`. `origin` is blamed for a bad combination."""
    try:
        return kind(
            **{key: own for key, own in _values(choices).items() if key in kind.model_fields}
        )
    except ValidationError as error:
        faults: dict[str, str] = {}
        for fault in error.errors():
            where = choices[str(fault["loc"][0])].origin if fault["loc"] else origin
            cause = fault["msg"].removeprefix("Value error, ")
            if fault["type"] != "value_error":
                cause = f"{cause[0].lower()}{cause[1:]}, not {fault['input']}".removeprefix(
                    "input "
                )
            faults.setdefault(where, f"{where}: {cause}" if where else cause)
        raise UsageError(*faults.values()) from None


def _values(choices: Choices) -> dict[str, Any]:
    return {key: choice.value for key, choice in choices.items()}
