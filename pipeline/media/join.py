"""Joining segments and a source's other tracks into one file, without encoding again."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from io import BufferedIOBase
from itertools import chain

import av
from av.container import InputContainer, OutputContainer

from pipeline.errors import BadOutput
from pipeline.manifest import Manifest
from pipeline.media import matroska, quicktime, tags
from pipeline.media.captions import caption_units
from pipeline.media.clock import Timing
from pipeline.media.encode import describe_picture
from pipeline.media.geometry import Box
from pipeline.media.packaging import MUXERS
from pipeline.media.signature import sign
from pipeline.media.source import Packet, is_cover, open_media, picture_stream, read_packets
from pipeline.media.tracks.copier import TrackCopier

_HEADER_BYTES, _PROVENANCE_BYTES = 3000, 1500
_FRAME_INDEX_BYTES, _PACKET_INDEX_BYTES = 46, 33  # at worst, an entry in each table of a track


def join(
    file: BufferedIOBase,
    source_reader: BufferedIOBase,
    parts: Iterator[BufferedIOBase],
    manifest: Manifest,
    provenance: str,
) -> list[str]:
    """Returns the hashes of the sound and subtitle tracks."""
    packaging, schedule, first = manifest.packaging, manifest.schedule, next(parts)
    splices = [replace(s, offset_s=s.offset_s - manifest.start_s) for s in manifest.splices]
    with (
        open_media(source_reader, **packaging.probing) as source,
        av.open(
            file,
            "w",
            format=MUXERS[packaging.container],
            container_options=_muxer_options(source, manifest),
        ) as output,
    ):
        video = _add_video(output, first, picture_stream(source), manifest)
        output.metadata.update(tags.title_tags(source, packaging.suffix))
        if timecode := tags.timecode(source, schedule.source_rate, schedule.rate):
            (output if packaging.container == "mxf" else video).metadata["timecode"] = timecode
        sign(output, video, provenance)
        output.set_chapters(source.chapters())
        end_s = schedule.times[-1] * schedule.time_base
        if packaging.container == "mxf":
            end_s = schedule.frames / schedule.rate
        tracks = TrackCopier(source, output, packaging, Timing(splices, end_s))
        languages = [stream.metadata.get("language") for stream in output.streams]
        output.start_encoding()
        pictures = _timed_packets(chain([first], parts), video, manifest)
        for packet in heapq.merge(pictures, tracks.packets(), key=_decoding_time):
            output.mux(packet)
    if packaging.container == "mov":
        quicktime.set_languages(file, languages)
    elif packaging.container == "mkv":
        height, width = manifest.framing.aperture.size
        matroska.set_display_aspect(file, manifest.framing.pixel_aspect * width / height)
    return tracks.hashes


def _muxer_options(source: InputContainer, manifest: Manifest) -> dict[str, str]:
    packaging = manifest.packaging
    if packaging.container == "mkv":
        return {"avoid_negative_ts": "disabled"}
    if packaging.container == "mxf":
        return {}
    is_mp4 = packaging.container == "mp4"
    options = {"moov_size": str(_index_bytes(source, manifest))} if is_mp4 else {}
    flags = "" if is_mp4 else "+write_colr"
    has_cover = any(is_cover(source.streams[index]) for index in packaging.copied)
    if not is_mp4 or (tags.unusual_tags(source) and not has_cover):
        flags += "+use_metadata_tags"
    return options | {"movflags": flags} if flags else options


def _index_bytes(source: InputContainer, manifest: Manifest) -> int:
    """Room for MP4's index at the start, where players want it. Moving it there is a rewrite."""
    packaging, schedule = manifest.packaging, manifest.schedule
    tagged = [source.metadata, *(stream.metadata for stream in source.streams)]
    room = _HEADER_BYTES + len(repr([tagged, source.chapters()]).encode(errors="replace")) * 3
    room += _PROVENANCE_BYTES + schedule.frames * _FRAME_INDEX_BYTES
    for index in packaging.copied + packaging.converted:
        stream, (packets, size) = source.streams[index], packaging.sent.get(index, (0, 0))
        if index in packaging.converted or not packets:
            # Decoding can split a packet, and the scan counts none of a track that starts late.
            packets += round(schedule.duration_s * (100 if stream.type == "audio" else 2))
        # Each subtitle may be followed by an empty one, and gaps in PCM are filled.
        packets += packets if stream.type == "subtitle" else round(schedule.duration_s)
        room += _HEADER_BYTES + (size if is_cover(stream) else packets * _PACKET_INDEX_BYTES)
    return room


def _add_video(
    output: OutputContainer, segment: BufferedIOBase, original: av.VideoStream, manifest: Manifest
) -> av.VideoStream:
    encoding, container = manifest.encoding, manifest.packaging.container
    form = encoding.picture
    whole = Box.whole(form.height, form.width)
    described = matroska.template(segment, form.hdr, whole, manifest.framing.aperture)
    with open_media(described) as template:
        video = output.add_stream_from_template(template.streams.video[0], opaque=True)
    video.time_base = 1 / encoding.rate if container == "mxf" else manifest.schedule.time_base
    video.codec_context.framerate = encoding.rate
    describe_picture(video.codec_context, form)
    video.set_display_matrix(form.display_matrix)
    if encoding.codec == "x265" and container != "mkv":
        video.codec_context.codec_tag = "hvc1"  # the only tag that Apple's players take
    elif encoding.codec == "prores":
        video.codec_context.codec_tag = "ap4h" if form.chroma == "444" else "apch"
    video.disposition = original.disposition
    video.metadata.update(tags.lasting_tags(original.metadata))
    return video


def _decoding_time(packet: Packet) -> Fraction:
    return (packet.dts or 0) * packet.time_base


def _timed_packets(
    parts: Iterator[BufferedIOBase], video: av.VideoStream, manifest: Manifest
) -> Iterator[Packet]:
    schedule, delay = manifest.schedule, manifest.encoding.reorder_delay
    start = round(manifest.start_s / schedule.time_base)
    times = [time - start for time in schedule.times]
    for done, (frame, packet) in enumerate(_numbered_packets(parts, video, manifest)):
        if max(frame, done) >= schedule.frames:
            raise BadOutput("its segments hold more frames than its source")
        if data := manifest.captions.get(frame):
            is_keyframe = packet.is_keyframe
            packet = av.Packet(caption_units(data, str(video.name), schedule.rate) + bytes(packet))
            packet.is_keyframe = is_keyframe
        ahead = done - delay
        packet.time_base, packet.stream = schedule.time_base, video
        packet.pts, packet.duration = times[frame], times[frame + 1] - times[frame]
        packet.dts = times[ahead] if ahead >= 0 else times[0] + ahead * (times[1] - times[0])
        yield packet


def _numbered_packets(
    parts: Iterator[BufferedIOBase], video: av.VideoStream, manifest: Manifest
) -> Iterator[tuple[int, Packet]]:
    done = 0
    for reader in parts:
        with open_media(reader) as part:
            stream, first = part.streams.video[0], done
            # Packets under another header would decode to garbage, with no error.
            if stream.codec_context.extradata != video.codec_context.extradata:
                raise BadOutput(f"the segment at frame {done} has another encoder set-up")
            for packet in read_packets(part, [stream]):
                done += 1
                since = (packet.pts or 0) * packet.time_base
                yield first + round(since * manifest.encoding.rate), packet
