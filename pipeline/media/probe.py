"""What a source's header and first frame tell. Only a scan can be trusted; this is for guessing."""

from dataclasses import dataclass
from io import BufferedIOBase

import av

from pipeline.media.framing import Framing
from pipeline.media.packaging import candidates, choose_packaging
from pipeline.media.picture import PictureFormat
from pipeline.media.reel import open_reel
from pipeline.settings import Settings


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
        container, stream = reel.container, reel.stream
        framing, _, encoding = reel.shape.output(reel.rate)
        duration_s = (container.duration or 0) / av.time_base
        if stream.duration and stream.time_base:
            duration_s = float(stream.duration * stream.time_base)
        rate = float(min(stream.average_rate or reel.rate, reel.rate))
        if not duration_s:  # a raw stream says nothing, so its packets are counted
            duration_s = (1 + sum(1 for _ in reel.picture_packets())) / rate
        sound_bits = sum(
            int(track.bit_rate or 0)
            for track in container.streams.audio
            if track.codec_context is not None
        )
        kinds = candidates(packaged_as, encoding.codec, settings.container)
        suffix = choose_packaging(container, kinds, set()).container if packaged_as else ""
        frames = max(1, round(duration_s * rate))
        return Probe(
            reel.shape.picture,
            framing,
            duration_s,
            frames,
            round(sound_bits * duration_s / 8),
            suffix,
        )
