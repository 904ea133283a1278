"""What a source's header and first frame tell. Only a scan can be trusted; this is for guessing."""

from dataclasses import dataclass
from io import BufferedIOBase

import av

from pipeline.media.framing import Framing
from pipeline.media.packaging import candidates, choose_packaging
from pipeline.media.picture import PictureFormat
from pipeline.media.reel import Reel, open_reel
from pipeline.settings import Settings

_SAMPLED_BYTES = 2 << 20


@dataclass(frozen=True)
class Probe:
    picture: PictureFormat
    framing: Framing
    duration_s: float
    frames: int
    sound_bytes: int
    container: str
    """The output's, where it was asked for."""

    @property
    def pixels(self) -> int:
        """Of a frame, that the model would work on."""
        height, width = self.framing.crop.size
        return height * width


def probe(reader: BufferedIOBase, settings: Settings, packaged_as: str = "") -> Probe:
    """Refuses much of what a scan would. `packaged_as` is the title's name."""
    with open_reel(reader, settings) as reel:
        container, (frames, duration_s) = reel.container, _length(reel)
        framing, _, encoding = reel.shape.output(reel.rate)
        sound_bits = sum(
            int(track.bit_rate or 0)
            for track in container.streams.audio
            if track.codec_context is not None
        )
        kinds = candidates(packaged_as, encoding.codec, settings.container)
        suffix = choose_packaging(container, kinds, set()).container if packaged_as else ""
        return Probe(
            reel.shape.picture,
            framing,
            duration_s,
            frames,
            round(sound_bits * duration_s / 8),
            suffix,
        )


def _length(reel: Reel) -> tuple[int, float]:
    """Frames and seconds. Headers misstate rates, so the first packets are counted and timed."""
    stream, nominal, stamps, size = reel.stream, float(reel.rate), list[int](), 0
    duration_s = (reel.container.duration or 0) / av.time_base
    if stream.duration and stream.time_base:
        duration_s = float(stream.duration * stream.time_base)
    for packet in reel.picture_packets():
        stamps += [] if packet.dts is None else [packet.dts]
        if (size := size + packet.size) > _SAMPLED_BYTES and duration_s:
            span_s = float((stamps[-1] - stamps[0]) * packet.time_base) if stamps else 0
            # Where each field is a packet, they come at twice the rate of frames.
            rate = min(nominal, (len(stamps) - 1) / span_s) if span_s > 0 else nominal
            return max(1, round(duration_s * rate)), duration_s
    frames = min(reel.packets, round(duration_s * nominal) or reel.packets)
    return frames, duration_s or frames / nominal
