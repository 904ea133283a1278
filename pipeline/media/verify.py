"""Checking a joined file against what the scan saw of its source."""

from pathlib import Path

import numpy as np

from pipeline.errors import BadOutput
from pipeline.manifest import Manifest
from pipeline.media.source import Decoder, open_media
from pipeline.media.thumbnails import STORED_SIDE, Thumbnailer, for_storage

_TIME_TOLERANCE_S = 0.0011  # Matroska counts in milliseconds
_PICTURE_TOLERANCE = 6.0  # mean difference between thumbnails, in 8-bit levels


def verify(path: Path, manifest: Manifest) -> None:
    """Decode all of `path`; each frame must be the right picture, at the right size and time."""
    timeline, form, packaging = manifest.timeline, manifest.encoding.picture, manifest.packaging
    expected = np.frombuffer(timeline.thumbnails, np.uint8).reshape(-1, STORED_SIDE**2)
    with path.open("rb") as reader, open_media(reader) as container:
        tracks = sum(stream.type != "data" for stream in container.streams) - 1
        if tracks != (carried := len(packaging.copied) + len(packaging.as_pcm)):
            raise BadOutput(f"the output has {tracks} other tracks in place of {carried}")
        decoder, thumbnail, count = Decoder(container), Thumbnailer(), 0
        decoder.stream.thread_type = "AUTO"
        for index, frame in enumerate(decoder.frames()):
            count += 1
            if index >= timeline.frames:
                continue
            if (frame.width, frame.height) != (form.width, form.height):
                raise BadOutput(f"frame {index} of the output is {frame.width}×{frame.height}")
            if abs(frame.time - timeline.times[index] * timeline.time_base) > _TIME_TOLERANCE_S:
                raise BadOutput(f"frame {index} of the output is not at its time")
            small = thumbnail(manifest.framing.without_bars(frame))
            found = np.frombuffer(for_storage(small), np.uint8).astype(float)
            if np.abs(found - expected[index]).mean() > _PICTURE_TOLERANCE:
                raise BadOutput(f"frame {index} of the output shows another picture")
    if count != timeline.frames or decoder.damaged_packets:
        raise BadOutput(f"the output decodes to {count} frames in place of {timeline.frames}")
