"""Decoding every frame of a source, and keeping a little of each."""

from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from io import BufferedIOBase

import av
import av.logging
import numpy as np
import torch
from av.container import InputContainer
from av.format import Flags

from pipeline.errors import BadSource
from pipeline.media.bars import BarFinder
from pipeline.media.cadence import CadenceFinder
from pipeline.media.captions import caption_data
from pipeline.media.clock import Clock, SoundClocks, mend_clock
from pipeline.media.cuts import CUT_THUMBNAIL_PX, CutFinder
from pipeline.media.decoder import Decoder, Origin
from pipeline.media.geometry import Box
from pipeline.media.glance import THUMBNAIL_PX, Glancer, shrink
from pipeline.media.schedule import Schedule
from pipeline.media.seeking import FrameIndex
from pipeline.media.shape import ShapeFinder
from pipeline.media.source import Packet, read_packets
from pipeline.settings import Settings

_MOST_SAMPLES, _SAMPLED_PX = 24, 60_000_000
_JOIN_FRAMES = 6  # by which parsing and decoding trail the demuxer
_LOST_SIDE_DATA = {
    "DYNAMIC_HDR_PLUS": "HDR10+ metadata",
    "DYNAMIC_HDR_VIVID": "HDR Vivid metadata",
    "DOVI_RPU_BUFFER": "Dolby Vision metadata",
}


class Survey:
    def __init__(
        self, reader: BufferedIOBase, container: InputContainer, settings: Settings
    ) -> None:
        self._container, self._decoder = container, Decoder(container)
        self.shape = ShapeFinder(reader, container, self._decoder, settings)
        self.cut_finder, self.cadence_finder = CutFinder(), CadenceFinder()
        self.samples: dict[int, dict[int, av.VideoFrame]] = {}
        """Some frames, each with its neighbours."""
        self.sent: dict[int, tuple[int, int]] = {}
        """Each stream's packets and bytes. Broadcasts announce sound that they never send."""
        self.captions: dict[int, bytes] = {}
        self.not_carried = self.shape.not_carried
        self._bar_finder, self.sound, self._glancer = BarFinder(), SoundClocks(), Glancer()
        self._stamps: list[int | None] = []
        self._positions: list[int] = []
        self._keyframes: list[tuple[int, Origin]] = []
        self._heard: set[int] = set()
        self._flagged: list[int] = []
        self._checksums: list[int | None] = []
        self._sizes: list[tuple[int, int]] = []
        self._thumbnails = bytearray()
        self._latest: deque[tuple[int, av.VideoFrame]] = deque(maxlen=2)
        self._sample_spacing = 1
        self.first_damaged: int | None = None

        for index, frame in enumerate(self._decoder.frames(self._picture_packets())):
            self._look_at(frame)
            self._note(index, frame)
            self._sample(index, frame)
        if not self._checksums:
            raise BadSource("none of its video can be decoded")

    def _picture_packets(self) -> Iterator[Packet]:
        decoder = self._decoder
        for packet in read_packets(
            self._container, list(self._container.streams), decoder.note_damage
        ):
            packets, size = self.sent.get(packet.stream.index, (0, 0))
            self.sent[packet.stream.index] = packets + 1, size + packet.size
            if packet.is_corrupt or (packet.stream.type == "audio" and self._is_garbled(packet)):
                self._flagged.append(len(self._checksums))
            if packet.stream is decoder.stream:
                yield packet
            elif packet.stream.type == "audio":
                self.sound.add(packet)

    def _is_garbled(self, sound: Packet) -> bool:
        """Sound that starts in mid-packet is not."""
        try:
            with av.logging.Capture():
                if sound.stream.codec_context and sound.decode():
                    self._heard.add(sound.stream.index)
        except av.FFmpegError:
            return sound.stream.index in self._heard
        return False

    def _look_at(self, frame: av.VideoFrame) -> None:
        glance = self._glancer.glance(frame, self.shape.add(frame))
        self.cut_finder.add(shrink(glance.fields[0], CUT_THUMBNAIL_PX).numpy())
        self.cadence_finder.add(glance)
        self._bar_finder.add(glance)
        if self.first_damaged is None and (self._decoder.damaged_packets or self._flagged):
            self.first_damaged = len(self._checksums)
        self._checksums.append(None if self._decoder.is_mending else glance.checksum)
        small = torch.stack([shrink(field, THUMBNAIL_PX) for field in glance.fields])
        self._thumbnails += small.round().byte().numpy().tobytes()

    def _note(self, index: int, frame: av.VideoFrame) -> None:
        origin = frame.opaque if isinstance(frame.opaque, Origin) else None
        self._positions.append(origin.position if origin else 0)
        if origin and origin.key_crc is not None:
            self._keyframes.append((index, origin))
        self._stamps.append(frame.pts)
        size = frame.height, frame.width
        self._sizes.append(self._sizes[-1] if self._sizes[-1:] == [size] else size)
        if data := caption_data(frame):
            self.captions[index] = data
        kinds = (kind.name for kind in frame.side_data)
        self.not_carried.update(filter(None, map(_LOST_SIDE_DATA.get, kinds)))

    def _sample(self, index: int, frame: av.VideoFrame) -> None:
        """The length is not known ahead, so the samples thin out as it grows."""
        if index - 1 in self.samples:
            self.samples[index - 1][index] = frame
        self._latest.append((index, frame))
        if index % self._sample_spacing == 0:
            self.samples[index] = dict(self._latest)
        if len(self.samples) >= min(
            _MOST_SAMPLES, max(2, _SAMPLED_PX // frame.width // frame.height)
        ):
            self._sample_spacing *= 2
            self.samples = dict(list(self.samples.items())[::2])

    def damaged_packets(self, clock: Clock) -> int:
        """Where two recordings are joined, a demuxer sees a break, but nothing is lost."""
        places = {splice.position for splice in clock.splices[1:]}
        spliced = (n for n, position in enumerate(self._positions) if position in places)
        joins = {n + off for n in (*spliced, *self._resizes()) for off in range(-_JOIN_FRAMES, 2)}
        flagged = sum(frame not in joins for frame in self._flagged)
        # An AVI that is cut off draws no complaint, but FFmpeg shortens its duration.
        stream = self._decoder.stream
        cut_off = self._container.format.name == "avi" and (stream.duration or 0) < stream.frames
        return max(self._decoder.damaged_packets, flagged, int(cut_off))

    @property
    def index(self) -> FrameIndex:
        return FrameIndex.of(self._keyframes, self._checksums)

    def clock(self) -> Clock:
        stream = self._decoder.stream
        time_base = stream.time_base or Fraction(1, 90_000)
        return mend_clock(
            self._stamps,
            self._positions,
            time_base,
            max(0, self._latest[-1][1].duration),
            stream.guessed_rate or Fraction(25),
            self.sound,
            broadcast=Flags.ts_discont in Flags(self._container.format.flags),
        )

    def frame_cuts(self) -> list[int]:
        """A change of size is one too."""
        return sorted({*self.cut_finder.cuts(), *self._resizes()})

    def _resizes(self) -> Iterator[int]:
        return (n for n in range(1, len(self._sizes)) if self._sizes[n] != self._sizes[n - 1])

    def thumbnails(self, schedule: Schedule) -> np.ndarray:
        """Of each picture, (N, THUMBNAIL_PX²)."""
        stored = np.frombuffer(self._thumbnails, np.uint8).reshape(-1, 2, THUMBNAIL_PX**2)
        used = np.array(
            [
                make.fields(frame)[2:3] * 2 if make.is_field else make.fields(frame)
                for frame, make in zip(schedule.sources, schedule.makes, strict=True)
            ]
        )
        return ((stored[used[..., 0], used[..., 1]].sum(1, np.uint16) + 1) // 2).astype(np.uint8)

    def active(self, frames: range) -> Box:
        """The part of `frames` that is picture, and not bars or lines of data."""
        form, shown = self.shape.picture, self.shape.held
        if any(self._sizes[frame] != (form.height, form.width) for frame in frames):
            return shown
        return self._bar_finder.active(frames, shown)
