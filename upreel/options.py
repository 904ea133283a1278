"""The options that several commands share."""

from typing import Annotated, TypeVar

import typer
from pydantic import BaseModel
from typer import Argument, Option

from pipeline.settings import CodecName, Container, Device, Fields, ModelName, Preset

M = TypeVar("M", bound=BaseModel)

SourceArgument = Annotated[str, Argument(help="A video, a folder or an s3:// prefix.")]
DestArgument = Annotated[str, Argument(help="A folder or an s3:// prefix.")]
ScaleOption = Annotated[int, Option(help="How many times larger along each side: 2, 3 or 4.")]
HeightOption = Annotated[
    int | None, Option(help="In place of a scale: a height, in square pixels.")
]
SizeOption = Annotated[
    str | None, Option(help="In place of a scale: a frame to fit and pad to, as 1920x1080.")
]
PresetOption = Annotated[Preset, Option(help="The balance of fidelity and speed.")]
ModelOption = Annotated[ModelName, Option(help="The engine, or plain Lanczos.")]
StepsOption = Annotated[
    int | None,
    Option(help="Self-training steps per segment; 0 turns it off.", show_default="the preset's"),
]
CodecOption = Annotated[
    CodecName | None,
    Option(
        help="ffv1 is lossless; nvenc is H.264 on an NVIDIA GPU.",
        show_default="x264, or ffv1 for alpha or over 10 bits",
    ),
]
CrfOption = Annotated[
    int | None, Option(help="Lower is better, and larger.", show_default="visually transparent")
]
ContainerOption = Annotated[
    Container | None, Option(help="The kind of file.", show_default="the one that keeps the most")
]
FieldsOption = Annotated[
    Fields, Option(help="What the source is: auto decides from its pictures, shot by shot.")
]
CropOption = Annotated[
    str | None,
    Option(help="WIDTH:HEIGHT:LEFT:TOP of the source, or none.", show_default="the file's own"),
]
AspectOption = Annotated[
    str | None, Option(help="The picture's shape, as 16:9.", show_default="the file's own")
]
DeviceOption = Annotated[Device, Option(help="auto is a GPU where there is one.")]
SeedOption = Annotated[int, Option(help="Seeds the training.")]
OverwriteOption = Annotated[
    bool, Option("--overwrite", help="Replace an output file that upreel did not write.")
]
VerboseOption = Annotated[bool, Option("--verbose", "-v", help="Show the libraries' logs.")]
WorkersOption = Annotated[
    int | None, Option(help="The most that upscale at once.", show_default="as many as fit")
]
RayAddressOption = Annotated[
    str | None, Option(help="A Ray cluster to join.", show_default="start one here")
]
LimitOption = Annotated[int | None, Option(help="Stop after this many titles that need work.")]
DeviceHoursOption = Annotated[
    float | None, Option(help="Begin no segment after so many hours, summed over devices.")
]
StallOption = Annotated[float, Option(help="Replace a worker that makes no progress for so long.")]
RestoreOption = Annotated[
    bool, Option("--restore", help="Thaw sources in cold storage, which S3 charges for.")
]
SettleOption = Annotated[
    float, Option(help="Take a file in a folder only once it has stayed unchanged for so long.")
]


def gathered(kind: type[M], context: typer.Context) -> M:
    """The command's options that have the names of `kind`'s fields."""
    return kind(
        **{name: value for name, value in context.params.items() if name in kind.model_fields}
    )
