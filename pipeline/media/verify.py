"""Checking a joined file against what the scan saw of its source."""

from io import BufferedIOBase

import numpy as np

from pipeline.errors import BadOutput
from pipeline.manifest import Manifest
from pipeline.media.decoder import Decoder
from pipeline.media.glance import THUMBNAIL_PX, Glancer
from pipeline.media.source import open_media, read_packets
from pipeline.media.tracks.base import TrackHash

_TIME_TOLERANCE_S = 0.0011  # Matroska counts in milliseconds
_PICTURE_TOLERANCE = 6.0  # mean difference between thumbnails, in 8-bit levels


def verify(
    output: BufferedIOBase, manifest: Manifest, track_hashes: list[str], threads: int
) -> None:
    _verify_tracks(output, manifest, track_hashes)
    _verify_frames(output, manifest, threads)


def _verify_tracks(output: BufferedIOBase, manifest: Manifest, expected: list[str]) -> None:
    packaging = manifest.packaging
    # An edit list would hide the packets that a decoder needs only to start.
    with open_media(output, ignore_editlist="1") as container:
        count = sum(stream.type != "data" for stream in container.streams) - 1
        if count != (carried := len(packaging.copied) + len(packaging.converted)):
            raise BadOutput(f"the output has {count} other tracks in place of {carried}")
        tracks = [stream for stream in container.streams if stream.type in ("audio", "subtitle")]
        hashes = {stream.index: TrackHash() for stream in tracks}
        for packet in read_packets(container, tracks) if tracks else ():
            hashes[packet.stream.index].add(packet)
    for (index, found), written in zip(hashes.items(), expected, strict=True):
        if str(found) != written:
            raise BadOutput(f"track {index} of the output differs from its source")


def _verify_frames(output: BufferedIOBase, manifest: Manifest, threads: int) -> None:
    """Each frame must be the right picture, at the right size and time."""
    schedule, form = manifest.schedule, manifest.encoding.picture
    thumbnails = np.frombuffer(manifest.thumbnails, np.uint8).reshape(-1, *[THUMBNAIL_PX] * 2)
    pictures = np.repeat(np.arange(len(thumbnails)), np.diff(schedule.firsts))
    with open_media(output) as container:
        decoder, glancer, count = Decoder(container, threads), Glancer(), 0
        for count, frame in enumerate(decoder.frames(), 1):
            if (index := count - 1) >= schedule.frames:
                continue
            if (frame.width, frame.height) != (form.width, form.height):
                raise BadOutput(f"frame {index} of the output is {frame.width}×{frame.height}")
            due_s = schedule.times[index] * schedule.time_base - manifest.start_s
            if frame.pts is None or abs(frame.time - due_s) > _TIME_TOLERANCE_S:
                raise BadOutput(f"frame {index} of the output is not at its time")
            found = glancer.thumbnail(frame, manifest.framing.fitted).numpy()
            picture = pictures[index]
            known = not manifest.is_damaged(picture)
            if known and np.abs(found - thumbnails[picture]).mean() > _PICTURE_TOLERANCE:
                raise BadOutput(f"frame {index} of the output shows another picture")
    if count != schedule.frames or decoder.damaged_packets:
        raise BadOutput(f"the output decodes to {count} frames in place of {schedule.frames}")
