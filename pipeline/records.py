"""Receipts, and the rows of the metrics that they hold. `docs/outputs.md` explains each field."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel

from pipeline.settings import DEFAULT_CRF, Settings

FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)  # a run holds one for each title
class TitleRow:
    title: str
    status: Literal["done", "failed", "waiting"]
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


class SegmentRow(BaseModel, frozen=True):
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
    decode_s: float
    estimate_s: float
    train_s: float
    upscale_s: float
    metrics_s: float
    encode_s: float
    total_s: float


class FrameRow(BaseModel, frozen=True):
    title: str
    frame: int
    time_s: float
    segment: int
    starts_shot: bool
    consistency_db: float
    warp_error: float | None
    sharpness_before: float
    sharpness_after: float


class SegmentReceipt(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    segment: SegmentRow
    frames: list[FrameRow]


class Receipt(BaseModel, frozen=True):
    """How a title ended."""

    format_version: int = FORMAT_VERSION
    settings: Settings
    title: TitleRow
    segments: list[SegmentRow] = []

    def satisfies(self, wanted: Settings) -> bool:
        """Whether those settings differ from its own only in ways that change no output."""
        codec, suffix = self.title.codec, (self.title.output or "").rpartition(".")[2]

        def in_effect(settings: Settings) -> dict[str, object]:
            recipe = settings.recipe
            return settings.model_dump() | {
                "preset": settings.model != "lanczos" and settings.preset,
                "steps": recipe.steps,
                "seed": recipe.steps and settings.seed,
                "codec": settings.codec or codec,
                "crf": DEFAULT_CRF.get(codec or "") if settings.crf is None else settings.crf,
                "container": settings.container or suffix,
            }

        own = self.settings
        # Leaving out a choice that was made asks for the default, which may be another.
        codec_is_known = wanted.codec or own.codec in (None, "x264")
        container_is_known = wanted.container or not own.container
        return bool(codec_is_known and container_is_known) and in_effect(wanted) == in_effect(own)
