"""Receipts, and the rows of the metrics that they hold. `docs/metrics.md` explains each field."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel

from pipeline.settings import DEFAULT_CRF, Settings

FORMAT_VERSION = 1
Status = Literal["done", "failed", "waiting"]


@dataclass(frozen=True, slots=True)  # a run holds one for each title
class TitleRow:
    title: str
    status: Status
    error: str | None = None
    output: str | None = None
    not_carried: list[str] = field(default_factory=list)
    damaged_packets: int | None = None
    frames: int | None = None
    fields: str | None = None
    segments: int | None = None
    duration_s: float | None = None
    source_width: int | None = None
    source_height: int | None = None
    output_width: int | None = None
    output_height: int | None = None
    codec: str | None = None
    source_bytes: int | None = None
    source_sha256: str | None = None
    output_sha256: str | None = None
    output_bytes: int | None = None
    engine: str | None = None
    scan_s: float | None = None
    segments_s: float | None = None
    join_s: float | None = None
    verify_s: float | None = None
    concern: float | None = None
    concern_reason: str | None = None
    concern_at_s: float | None = None
    carried: dict[str, str] = field(default_factory=dict)
    """From its row of a catalog file. In parquet, each is a column."""


class Scores(BaseModel, frozen=True):
    """The metrics that are measured only on request."""

    lpips: float | None = None
    niqe: float | None = None
    nima: float | None = None
    deepqa: float | None = None
    hiqa: float | None = None
    metaiqa: float | None = None


class SegmentRow(Scores, frozen=True):
    title: str
    segment: int
    first_frame: int
    frames: int
    shots: int
    model: str
    device: str
    worker: str
    steps: int
    fell_back: bool
    losses: list[float]
    kernel: list[float]
    blur_major_px: float
    blur_minor_px: float
    blur_angle_deg: float
    noise: float
    compression: float
    consistency_db: float | None
    warp_error: float | None
    sharpness_before: float | None
    sharpness_after: float | None
    halo: float | None
    combing: float | None
    decode_s: float
    estimate_s: float
    train_s: float
    upscale_s: float
    metrics_s: float
    encode_s: float
    total_s: float


class FrameRow(Scores, frozen=True):
    title: str
    frame: int
    time_s: float
    segment: int
    starts_shot: bool
    consistency_db: float
    warp_error: float | None
    sharpness_before: float
    sharpness_after: float
    halo: float | None
    combing: float | None
    damaged: bool


class ReviewRow(BaseModel, frozen=True):
    """What the report shows of a title. Its size does not grow with the title's length."""

    title: str
    id: str
    reasons: list[str]
    reasons_at_s: list[float]
    still_at_s: float
    starts_s: list[float]
    """Of each piece of the timeline: a segment, or several. The next five have a value for each."""
    concern: list[float]
    consistency_db: list[float]
    sharpening: list[float]
    blur_px: list[float]
    noise: list[float]
    kernel: list[int]
    """This and the losses are of the segment in the still. The largest tap is 99."""
    losses: list[float]
    stages_s: list[float]
    """For each of `STAGES`."""


SEGMENT_STAGES = ("decode", "estimate", "train", "upscale", "metrics", "encode")
STAGES = ("scan", *SEGMENT_STAGES, "join", "verify")


class Still(BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    time_s: float
    jpeg: bytes
    """A detail by Lanczos, and beside it the same from the output."""


class SegmentReceipt(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    segment: SegmentRow
    frames: list[FrameRow]
    still: Still


class Receipt(BaseModel, frozen=True):
    """How a title ended."""

    format_version: int = FORMAT_VERSION
    settings: Settings
    title: TitleRow
    segments: list[SegmentRow] = []
    review: ReviewRow | None = None

    def satisfies(self, wanted: Settings) -> bool:
        """Whether those settings differ from its own only in ways that change no output."""
        codec, suffix = self.title.codec, (self.title.output or "").rpartition(".")[2]

        def in_effect(settings: Settings) -> dict[str, object]:
            recipe = settings.recipe
            return settings.essence() | {
                "preset": settings.kind == "engine" and settings.preset,
                "kernel": settings.blur,
                "metric": None,
                "steps": recipe.steps,
                "seed": (recipe.steps or settings.blur == "kernelgan") and settings.seed,
                "codec": settings.codec or codec,
                "crf": DEFAULT_CRF.get(codec or "") if settings.crf is None else settings.crf,
                "container": settings.container or suffix,
            }

        own = self.settings
        # Leaving out a choice that was made asks for the default, which may be another.
        codec_is_known = wanted.codec or own.codec in (None, "x264")
        container_is_known = wanted.container or not own.container
        is_measured = all(one in own.essence()["metric"] for one in wanted.essence()["metric"])
        is_known = bool(codec_is_known and container_is_known)
        return is_known and is_measured and in_effect(wanted) == in_effect(own)
