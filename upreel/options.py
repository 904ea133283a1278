"""The options that stand for settings, and giving them to a command."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer
from pydantic import BaseModel
from typer import Argument, Option

from pipeline.choices import (
    KEYS,
    Choice,
    Choices,
    from_config,
    from_environment,
    layered,
    validated,
    written,
)
from pipeline.compute import Compute
from pipeline.errors import UsageError
from pipeline.selection import Selection
from pipeline.settings import Settings
from pipeline.wording import as_seconds
from upreel.console import reporting_errors

Command = Callable[..., None]

SourceArgument = Annotated[
    str, Argument(help="A video, a folder, an s3:// prefix or a catalog file.")
]
VideoArgument = Annotated[str, Argument(help="A path, or an s3:// URL.")]
DestArgument = Annotated[str, Argument(help="A folder or an s3:// prefix.")]
OverwriteOption = Annotated[
    bool, Option("--overwrite", help="Replace an output file that upreel did not write.")
]
StartOption = Annotated[str | None, Option(metavar="TIME", help="Begin here: 90, 1:30 or 1m30s.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]

_KINDS: dict[str, type[BaseModel]] = {
    "settings": Settings,
    "compute": Compute,
    "selection": Selection,
}
_FIELDS = {key: field for kind in _KINDS.values() for key, field in kind.model_fields.items()}

# The placeholder of its value, or None for a switch; its help; and what no value stands for.
_OPTIONS: dict[str, tuple[str | None, str, str]] = {
    "scale": ("2|3|4", "How many times larger along each side.", ""),
    "height": ("PIXELS", "In place of a scale: a height, in square pixels.", ""),
    "size": ("WxH", "In place of a scale: a frame to fit and pad to, as 1920x1080.", ""),
    "preset": ("NAME", "The balance of speed and fidelity: fast, balanced or best.", ""),
    "model": ("NAME", "Any that `upreel models` lists.", ""),
    "steps": ("N", "Self-training steps per segment; 0 turns it off.", "the preset's"),
    "kernel": (
        "NAME|FILE",
        "The blur to undo: learned, kernelgan, bicubic or a file.",
        "the model's",
    ),
    "weights": ("FILE", "What the model starts from, as `upreel train` wrote it.", ""),
    "narrow": ("N", "Divide the channels of a paper's network by this.", ""),
    "temporal_augmentation": (None, "Dilate and reverse time in training a paper's network.", ""),
    "metric": ("NAME[=FILE]", "Also measure lpips, niqe, nima, deepqa, hiqa or metaiqa.", ""),
    "codec": (
        "NAME",
        "x264, x265, av1, prores, ffv1 (lossless) or nvenc (H.264 on an NVIDIA GPU).",
        "x264, or ffv1 for alpha or over 10 bits",
    ),
    "crf": ("N", "Lower is better, and larger.", "visually transparent"),
    "container": ("NAME", "mp4, mov, mkv or mxf.", "the one that keeps the most"),
    "fields": ("NAME", "What the source is: progressive, tff, bff or telecine.", ""),
    "crop": ("W:H:LEFT:TOP", "Of the source; or none.", "the file's own"),
    "aspect": ("W:H", "The picture's shape, as 16:9.", "the file's own"),
    "seed": ("N", "Seeds the training.", ""),
    "device": ("NAME", "cpu or cuda; auto is a GPU where there is one.", ""),
    "workers": ("N", "The most that upscale at once.", "as many as fit"),
    "ray_address": ("ADDRESS", "A Ray cluster to join.", "start one here"),
    "max_device_hours": ("HOURS", "Begin no segment after so long, summed over devices.", ""),
    "stall_seconds": ("SECONDS", "Replace a worker that makes no progress for so long.", ""),
    "limit": ("N", "Stop after this many titles that need work.", ""),
    "redo": ("PATTERN", "A title, folder or pattern to do again. Repeat for several.", ""),
    "restore": (None, "Thaw sources in cold storage, which S3 charges for.", ""),
    "skip_hopeless": (None, "Leave titles that would only fail again.", ""),
    "settle_seconds": ("SECONDS", "Take a file only once it has been unchanged so long.", ""),
}
_OPPOSITES = {"skip_hopeless": "--retry-hopeless"}
_CONFIG = Annotated[
    str | None, Option(metavar="FILE", envvar="UPREEL_CONFIG", help="Settings, as TOML.")
]
_VERBOSE = Annotated[bool, Option("--verbose", "-v", help="Show the libraries' logs.")]

ONE_MACHINE = [*Settings.model_fields, "device"]


def command(keys: Collection[str] = (), **defaults: Any) -> Callable[[Command], Command]:
    """Gives a command the options of `keys`, and turns its known errors into exit codes.

    It receives them by parameters called `settings`, `compute` and `selection`, or unchecked as
    `choices`. An option wins over the environment, that over `--config`, and that over `defaults`.
    """

    def decorate(function: Command) -> Command:
        own = inspect.signature(function).parameters

        @functools.wraps(function)
        def run(verbose: bool, config: str | None = None, **given: Any) -> None:
            with reporting_errors(verbose):
                typed = {key: given.pop(key) for key in keys}
                choices = _gathered(keys, defaults, config, typed) if keys else {}
                given |= {
                    name: validated(kind, choices) for name, kind in _KINDS.items() if name in own
                }
                function(**given, **{"choices": choices} if "choices" in own else {})

        added = [(key, _option(key, defaults), None) for key in KEYS if key in keys]
        added += [("config", _CONFIG, None)] * bool(keys)
        parameters = [one for name, one in own.items() if name not in (*_KINDS, "choices")] + [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=hint
            )
            for name, hint, default in [*added, ("verbose", _VERBOSE, False)]
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        return run

    return decorate


def _gathered(
    keys: Collection[str], defaults: dict[str, Any], config: str | None, typed: dict[str, Any]
) -> Choices:
    layers = (
        {key: Choice(value, _flag(key)) for key, value in defaults.items()},
        from_config(config) if config else {},
        from_environment(),
        {key: written(key, own, _flag(key)) for key, own in typed.items() if own not in (None, [])},
    )
    return layered(*({key: layer[key] for key in keys if key in layer} for layer in layers))


def _option(key: str, defaults: dict[str, Any]) -> Any:
    placeholder, about, unset = _OPTIONS[key]
    default, flag = defaults.get(key, _FIELDS[key].default), _flag(key)
    kind: Any = list[str] if key in ("metric", "redo") else str
    if placeholder is None:
        opposite = _OPPOSITES.get(key, f"--no-{flag[2:]}")
        kind, flag, unset = bool, f"{flag}/{opposite}", "on" if default else "off"
    shown = unset or (str(default) if default not in (None, (), []) else False)
    panel = next(name for name, own in _KINDS.items() if key in own.model_fields).capitalize()
    option = typer.Option(
        flag, metavar=placeholder, help=about, show_default=shown, rich_help_panel=panel
    )
    return Annotated[kind | None, option]


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def seconds(option: str, typed: str | None) -> float | None:
    try:
        return None if typed is None else as_seconds(typed)
    except ValueError as error:
        raise UsageError(f"{option}: {error}") from None
