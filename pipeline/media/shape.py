"""Settling a title's picture format and crop, from its header, its frames and the user."""

from fractions import Fraction
from io import BufferedIOBase

import av
from av.container import InputContainer

from pipeline.errors import BadSource
from pipeline.media.decoder import Decoder
from pipeline.media.encode import Encoding, choose_encoding
from pipeline.media.framing import Framing
from pipeline.media.geometry import Box
from pipeline.media.header import read_header
from pipeline.media.mxf import display_rectangle
from pipeline.media.picture import PictureFormat, is_transparent
from pipeline.media.source import SMALLEST_SIDE_PX, check_size
from pipeline.settings import LARGEST_SIDE_PX, Settings

_DECODER_LAG_FRAMES = 17  # a decoder tells of a new aspect ratio before its frames come out


class ShapeFinder:
    """Crops and the aspect ratio are those of the first frame; a frame of another size follows."""

    def __init__(
        self,
        reader: BufferedIOBase,
        container: InputContainer,
        decoder: Decoder,
        settings: Settings,
    ) -> None:
        self._reader, self._decoder, self._settings = reader, decoder, settings
        self._is_mxf, stream = container.format.name == "mxf", decoder.stream
        if stream.width and stream.height:
            check_size(stream.width, stream.height)
        self._header = read_header(container, stream)
        self.not_carried = set(self._header.not_carried)
        self._form: PictureFormat | None = None
        self._kind: tuple[object, ...] = ()
        self._misshapen = 0

    def add(self, frame: av.VideoFrame) -> Box:
        """Returns the part of the frame that the output holds."""
        size = frame.height, frame.width
        shape = float(self._decoder.codec.sample_aspect_ratio or 1) * frame.width / frame.height
        is_first = self._form is None
        if self._kind != (kind := (size, frame.format.name)):
            check_size(frame.width, frame.height)
            self._kind, own = (
                kind,
                PictureFormat.of(frame, self._decoder.stream, self._header.siting),
            )
            if self._form is None:
                self._start(own, shape)
            self._form = self._form.holding(own) if self._form else own
        self._misshapen = (self._misshapen + 1) * (abs(shape / self._first_shape - 1) > 0.05)
        if self._misshapen == _DECODER_LAG_FRAMES and not self._settings.aspect:
            self.not_carried.add("changes of aspect ratio")
        assert self._form is not None
        if not self._form.alpha and is_transparent(frame):
            self._form = self._form.model_copy(update={"alpha": True})
        if (hdr := self._form.hdr.completed_from(frame)) is not self._form.hdr:
            self._form = self._form.model_copy(update={"hdr": hdr})
        if is_first:
            self.output(Fraction(25))  # whatever rules a title out should not wait for its end
        return self._held.resized(self._first_size, size)

    def output(self, rate: Fraction) -> tuple[Framing, PictureFormat, Encoding]:
        """The output's framing, the form to work in, and the encoding."""
        framing = Framing.of(self.picture, self.shown, self._settings)
        if max(framing.frame) > LARGEST_SIDE_PX:
            raise BadSource(f"its output would be over {LARGEST_SIDE_PX} pixels along a side")
        return framing, *choose_encoding(self.picture, framing, rate, self._settings)

    def _start(self, form: PictureFormat, shape: float) -> None:
        settings, whole = self._settings, Box.whole(form.height, form.width)
        self._first_size, self._first_shape = whole.size, shape
        stored, aspect = self._header.crop, None
        if self._is_mxf and (rectangle := display_rectangle(self._reader, *whole.size)):
            stored, aspect = rectangle
        if stored is None or not _fits(stored, whole):
            stored, aspect = whole, None
        pixel_aspect = aspect * stored.size[0] / stored.size[1] if aspect else form.pixel_aspect
        self._shown = stored
        if settings.crop == "none":
            self._shown = whole
        elif settings.crop:
            width, height, left, top = map(int, settings.crop.split(":"))
            self._shown = Box(top, left, top + height, left + width)
            if not _fits(self._shown, whole):
                frames = f"{form.width}×{form.height} frames"
                raise BadSource(f"the crop {settings.crop} does not lie within its {frames}")
        if settings.aspect:
            aspect = Fraction(settings.aspect.replace(":", "/"))
            aspect = 1 / aspect if form.is_sideways else aspect
            pixel_aspect = aspect * self._shown.size[0] / self._shown.size[1]
        self._frame_aspect = pixel_aspect * form.width / form.height
        self._held = Framing.of(form, self._shown, settings).crop

    @property
    def picture(self) -> PictureFormat:
        """A form that loses nothing of any frame."""
        assert self._form is not None
        aspect = self._frame_aspect * self._form.height / self._form.width
        return self._form.model_copy(update={"pixel_aspect": aspect.limit_denominator(10_000)})

    @property
    def shown(self) -> Box:
        return self._shown.resized(self._first_size, (self.picture.height, self.picture.width))

    @property
    def held(self) -> Box:
        return self._held.resized(self._first_size, (self.picture.height, self.picture.width))


def _fits(box: Box, frame: Box) -> bool:
    inside = min(box.top, box.left, frame.bottom - box.bottom, frame.right - box.right) >= 0
    return inside and min(box.size) >= SMALLEST_SIDE_PX
