"""Choosing a title's one encoder set-up, and writing a segment with it."""

import os
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from io import BufferedIOBase

import av
from av.container import OutputContainer
from pydantic import BaseModel

from pipeline.errors import BadSource, UsageError
from pipeline.media.framing import Framing
from pipeline.media.picture import CHROMAS, PictureFormat
from pipeline.media.roundtrip import X264_REPEATABLE
from pipeline.settings import DEFAULT_CRF, HOLDERS, CodecName, Settings

_LIBRARIES: dict[CodecName, str] = {
    "x264": "libx264",
    "x265": "libx265",
    "av1": "libsvtav1",
    "prores": "prores_ks",
    "ffv1": "ffv1",
    "nvenc": "h264_nvenc",
}
_DEFAULT_CODECS: tuple[CodecName, ...] = ("x264", "ffv1", "prores")


class Encoding(BaseModel, frozen=True):
    codec: CodecName
    crf: int | None
    picture: PictureFormat
    """Of the output."""
    rate: Fraction
    reorder_delay: int = 0
    """Frames by which decoding may have to run ahead of showing."""

    @property
    def options(self) -> dict[str, str]:
        quality, hdr = {"crf": str(self.crf)}, self.picture.hdr
        match self.codec:
            # Segments are joined by copying packets, so their headers must not depend on content.
            case "x264":
                parameters = ["stitchable=1", "psy=0", X264_REPEATABLE]
                # Only MXF has no delay. Its index reaches at most 128 frames back to a keyframe.
                parameters += [] if self.reorder_delay else ["bframes=0", "keyint=120"]
                parameters += hdr.encoder_parameters("mastering-display", "cll", whole=True)
                return quality | {"preset": "veryfast", "x264-params": ":".join(parameters)}
            case "x265":
                parameters = ["info=0", "log-level=error", "open-gop=0"]
                parameters += hdr.encoder_parameters("master-display", "max-cll", whole=True)
                return quality | {"preset": "veryfast", "x265-params": ":".join(parameters)}
            case "av1":
                parameters = hdr.encoder_parameters("mastering-display", "content-light", False)
                quality = {"crf": str(max(1, self.crf or 0))}
                return quality | {"preset": "9", "svtav1-params": ":".join(parameters)}
            case "nvenc":
                return {"rc": "constqp", "qp": str(self.crf), "preset": "p5", "bf": "0"}
            case "prores":
                return {"profile": "4444" if self.picture.chroma == "444" else "hq"}
            case "ffv1":
                return {"level": "3", "g": "1", "slicecrc": "1"}


def choose_encoding(
    source: PictureFormat, framing: Framing, rate: Fraction, settings: Settings
) -> tuple[PictureFormat, Encoding]:
    """The form to work in, which may be richer than the source's, and the output's encoding."""
    container = settings.container
    defaults = [name for name in _DEFAULT_CODECS if not container or container in HOLDERS[name]]
    for name in [settings.codec] if settings.codec else defaults:
        if form := _form_for(name, source, framing):
            output = framing.output_format(form)
            quality = DEFAULT_CRF.get(name) if settings.crf is None else settings.crf
            # FFmpeg cannot index H.264's reordered frames in MXF.
            delay = 2 * (name in ("x264", "x265") and container != "mxf")
            return form, Encoding(
                codec=name, crf=quality, picture=output, rate=rate, reorder_delay=delay
            )
    culprit, remedy = (settings.codec, "another codec") if settings.codec else (container, "mkv")
    raise BadSource(f"{culprit} cannot hold its {source.pix_fmt} pictures; choose {remedy}")


def _form_for(codec: CodecName, source: PictureFormat, framing: Framing) -> PictureFormat | None:
    """The plainest form that the codec takes and that loses nothing of `source`."""
    # Many players refuse grey H.264 and HEVC.
    least_chroma = max(CHROMAS.index(source.chroma), codec != "ffv1" or source.alpha)
    # Odd sizes and odd crops, which ×3 can give, leave no room for subsampled chroma.
    height, width = (0, 0) if codec == "ffv1" else framing.frame
    if source.chroma != "none" or codec != "ffv1":
        odd_down = height % 2 or framing.crop.top * framing.scale % 2
        odd_across = width % 2 or framing.crop.left * framing.scale % 2
        least_chroma = max(least_chroma, 3 if odd_across else 2 if odd_down else 0)
    # ProRes has no way to say that it uses the full range.
    full_range = source.full_range and codec != "prores"
    richer = (
        source.model_copy(update={"chroma": chroma, "bits": bits, "full_range": full_range})
        for chroma in CHROMAS[least_chroma:]
        for bits in (8, 10, 12, 16)
        if bits >= source.bits
    )
    return next((form for form in richer if form.pix_fmt in _formats_of(codec)), None)


@cache
def _formats_of(codec: CodecName) -> set[str]:
    listed = {form.name for form in av.Codec(_LIBRARIES[codec], "w").video_formats or ()}
    # NVENC lists deeper ones, and cuts them down.
    return listed & {"yuv420p", "yuv444p"} if codec == "nvenc" else listed


def describe_picture(context: av.VideoCodecContext, form: PictureFormat) -> None:
    context.sample_aspect_ratio = form.pixel_aspect
    context.color_range, context.colorspace = form.color_range, form.matrix
    context.color_primaries, context.color_trc = form.primaries, form.transfer


def describe_frame(frame: av.VideoFrame, form: PictureFormat) -> av.VideoFrame:
    frame.color_range, frame.colorspace = form.color_range, form.matrix
    frame.color_primaries, frame.color_trc = form.primaries, form.transfer
    return frame


def add_encoder(output: OutputContainer, encoding: Encoding, threads: int) -> av.VideoStream:
    os.environ.setdefault("SVT_LOG", "1")  # errors only
    form = encoding.picture
    options = encoding.options | {"chroma_sample_location": form.siting}
    stream = output.add_stream(_LIBRARIES[encoding.codec], encoding.rate, options)
    assert isinstance(stream, av.VideoStream)
    stream.width, stream.height, stream.pix_fmt = form.width, form.height, form.pix_fmt
    stream.thread_count, stream.thread_type = threads, "AUTO"
    describe_picture(stream.codec_context, form)
    return stream


def write_segment(
    file: BufferedIOBase, frames: Iterable[av.VideoFrame], encoding: Encoding, threads: int
) -> None:
    """Frames are numbered, not timed: joining gives them their times."""
    with av.open(file, "w", format="matroska") as output:
        stream = add_encoder(output, encoding, threads)
        try:
            output.start_encoding()
        except av.FFmpegError as error:
            if encoding.codec == "nvenc":
                cause = "this machine has no NVENC, or none for frames of this size"
                raise UsageError(f"--codec nvenc: {cause}") from error
            raise
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base = number, 1 / encoding.rate
            output.mux(stream.encode(describe_frame(frame, encoding.picture)))
        output.mux(stream.encode(None))
