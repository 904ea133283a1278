"""Marking outputs as upreel's, so that it never replaces a file that it did not write."""

from contextlib import suppress

import av
from av.container import OutputContainer

from pipeline.errors import BadSource, InColdStorage, OutputExists
from pipeline.media.source import open_media, picture_stream
from pipeline.storage import Store
from pipeline.version import VERSION

_COMMENT = "comment_encoder"
_PROVENANCE = {"matroska": "encoder_settings", "mxf": "comment_encoding_tool"}


def sign(output: OutputContainer, video: av.VideoStream, provenance: str = "") -> None:
    # MXF keeps no tags of a stream.
    holder, name = (output, _COMMENT) if output.format.name == "mxf" else (video, "encoder")
    holder.metadata[name] = f"upreel {VERSION}"
    if provenance:
        name = _PROVENANCE.get(output.format.name, "encoding_tool")
        output.metadata[name] = f"upreel {provenance}"


def check_replaceable(store: Store, key: str) -> None:
    if store.stat(key) is None:
        return
    with (
        suppress(BadSource, InColdStorage),
        store.open(key) as reader,
        open_media(reader) as container,
    ):
        tags = {name.lower(): value for name, value in picture_stream(container).metadata.items()}
        if tags.get("encoder", container.metadata.get(_COMMENT, "")).startswith("upreel "):
            return
    raise OutputExists(
        f"{store.url(key)} exists and upreel did not write it; move it, or pass --overwrite"
    )
