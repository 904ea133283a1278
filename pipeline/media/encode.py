"""Choosing a title's one encoder set-up, and writing a segment with it."""

import os
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
from pydantic import BaseModel

from pipeline.errors import BadSource
from pipeline.media.framing import Framing
from pipeline.media.picture import PictureFormat
from pipeline.media.roundtrip import X264_REPEATABLE
from pipeline.settings import CodecName

_LIBRARIES: dict[CodecName, str] = {
    "x264": "libx264",
    "x265": "libx265",
    "av1": "libsvtav1",
    "prores": "prores_ks",
    "ffv1": "ffv1",
}
_DEFAULT_CRF: dict[CodecName, int] = {"x264": 14, "x265": 14, "av1": 16}


class Encoding(BaseModel, frozen=True):
    codec: CodecName
    crf: int | None
    picture: PictureFormat
    """Of the output."""
    rate: Fraction

    @property
    def options(self) -> dict[str, str]:
        quality = {"crf": str(self.crf)}
        match self.codec:
            # Segments are joined by copying packets, so their headers must not depend on content.
            case "x264":
                parameters = f"stitchable=1:psy=0:{X264_REPEATABLE}"
                return quality | {"preset": "veryfast", "x264-params": parameters}
            case "x265":
                parameters = "info=0:log-level=error:open-gop=0"
                return quality | {"preset": "veryfast", "x265-params": parameters}
            case "av1":
                return {"crf": str(max(1, self.crf or 0)), "preset": "9"}
            case "prores":
                return {"profile": "4444" if self.picture.chroma == "444" else "hq"}
            case "ffv1":
                return {"level": "3", "g": "1", "slicecrc": "1"}


def choose_encoding(
    source: PictureFormat,
    framing: Framing,
    rate: Fraction,
    codec: CodecName | None,
    crf: int | None,
) -> tuple[PictureFormat, Encoding]:
    """The form to work in, which may be richer than the source's, and the output's encoding."""
    for name in (codec,) if codec else ("x264", "ffv1"):
        if form := _form_for(name, source, framing.frame):
            output = framing.output_format(form)
            quality = _DEFAULT_CRF.get(name) if crf is None else crf
            return form, Encoding(codec=name, crf=quality, picture=output, rate=rate)
    raise BadSource(f"{codec} cannot hold its {source.pix_fmt} pictures; choose another codec")


def _form_for(
    codec: CodecName, source: PictureFormat, size: tuple[int, int]
) -> PictureFormat | None:
    """The plainest form that the codec takes and that loses nothing of `source`."""
    taken = {form.name for form in av.Codec(_LIBRARIES[codec], "w").video_formats or ()}
    chromas = ["none", "420", "422", "444"]
    # Many players refuse grey H.264 and HEVC.
    least_chroma = max(chromas.index(source.chroma), codec != "ffv1" or source.alpha)
    if codec != "ffv1":
        # Odd sizes, which ×3 can give, leave no room for subsampled chroma.
        least_chroma = max(least_chroma, 3 if size[1] % 2 else 2 if size[0] % 2 else 0)
    richer = (
        source.model_copy(update={"chroma": chroma, "bits": bits})
        for chroma in chromas[least_chroma:]
        for bits in (8, 10, 12, 16)
        if bits >= source.bits
    )
    return next((form for form in richer if form.pix_fmt in taken), None)


def describe_picture(context: av.VideoCodecContext, form: PictureFormat) -> None:
    context.sample_aspect_ratio = form.pixel_aspect
    context.color_range, context.colorspace = form.color_range, form.matrix
    context.color_primaries, context.color_trc = form.primaries, form.transfer


def write_segment(
    path: Path, frames: Iterable[av.VideoFrame], encoding: Encoding, threads: int
) -> None:
    """Frames are numbered, not timed: joining gives them their times."""
    os.environ.setdefault("SVT_LOG", "1")  # errors only
    form = encoding.picture
    with av.open(f"file:{path}", "w", format="matroska") as output:
        stream = output.add_stream(_LIBRARIES[encoding.codec], encoding.rate, encoding.options)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = form.width, form.height, form.pix_fmt
        stream.thread_count, stream.thread_type = threads, "AUTO"
        describe_picture(stream.codec_context, form)
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base = number, 1 / encoding.rate
            frame.color_range, frame.colorspace = form.color_range, form.matrix
            frame.color_primaries, frame.color_trc = form.primaries, form.transfer
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
