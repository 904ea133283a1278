"""All the tracks of a source that its packaging carries."""

from collections.abc import Iterator

from av.container import InputContainer, OutputContainer

from pipeline.media.clock import Timing
from pipeline.media.packaging import Packaging
from pipeline.media.source import Packet, is_cover, read_packets
from pipeline.media.tracks.base import Track
from pipeline.media.tracks.sound import Sound
from pipeline.media.tracks.subtitles import Subtitles


class TrackCopier:
    """Adds a source's other tracks to an output, and then supplies their packets."""

    def __init__(
        self,
        source: InputContainer,
        output: OutputContainer,
        packaging: Packaging,
        timing: Timing,
    ) -> None:
        self._source, self._tracks = source, dict[int, Track]()
        self._covers: list[Packet] = []
        indices = sorted(packaging.copied + packaging.converted)
        streams = [source.streams[index] for index in indices]
        covers = [stream for stream in streams if is_cover(stream)]
        for stream in streams:
            if stream.type in ("audio", "subtitle"):
                converted = stream.index in packaging.converted
                kind = Sound if stream.type == "audio" else Subtitles
                self._tracks[stream.index] = kind(stream, output, packaging, converted, timing)
        for stream in streams:
            if stream.type == "attachment":
                output.add_stream_from_template(stream)
        # Covers are the first packets of a file, so reading them passes over no others.
        for cover, packet in zip(covers, read_packets(source, covers), strict=False):
            if packaging.container == "mkv":
                kind_name = cover.codec_context.name.replace("mjpeg", "jpeg")
                name = cover.metadata.get("filename", f"cover.{kind_name}")
                output.add_attachment(name, f"image/{kind_name}", bytes(packet))
            else:
                packet.stream = output.add_stream_from_template(cover, opaque=True)
                packet.stream.disposition, packet.pts, packet.dts = cover.disposition, 0, 0
                self._covers.append(packet)

    @property
    def hashes(self) -> list[str]:
        """Of the sound and subtitle tracks as written, in order."""
        return [str(track.hash) for track in self._tracks.values()]

    def packets(self) -> Iterator[Packet]:
        """In the source's order, each with a time that rises within its track."""
        yield from self._covers
        if not self._tracks:
            return
        for packet in read_packets(self._source, [track.source for track in self._tracks.values()]):
            yield from self._tracks[packet.stream.index].carry(packet)
        for track in self._tracks.values():
            yield from track.finish()
