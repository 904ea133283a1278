"""Carrying a title's tags, and its timecode, into an output."""

import re
from collections.abc import Mapping
from fractions import Fraction

from av.container import InputContainer

# Tags about the old file's bytes, which would be false of the new one's.
_STALE = re.compile(
    r"bps|duration|number_of_|_statistics_|encoder$|alpha_mode|vendor_id|major_brand|minor_version"
    r"|compatible_brands|timecode|\w*_umid$|\w*uid$|\w*_ul$|(toolkit|product)_version|product_name"
    r"|company_name|application_platform|modification_date|comment_encoder"
    r"|(comment_)?encoding_tool|encoder_settings|wmfsdk|isvbr|filesize"
    r"|has[a-z]+$|canseektoend|(audio|video|data)size|last(keyframe)?timestamp",
    re.IGNORECASE,
)
_MP4_TAGS = frozenset(
    """album album_artist artist comment composer copyright creation_time date description disc
    episode_id genre grouping keywords location lyrics network show synopsis title track""".split()  # noqa: SIM905
)


def lasting_tags(tags: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in tags.items() if not _STALE.match(name)}


def unusual_tags(container: InputContainer) -> list[str]:
    """Those of the title's tags that MP4 has no atom of its own for."""
    return [name for name in lasting_tags(container.metadata) if name.lower() not in _MP4_TAGS]


def title_tags(container: InputContainer, suffix: str) -> dict[str, str]:
    tags = lasting_tags(container.metadata)
    if suffix != ".mxf":
        return tags
    # MXF keeps any tag as a comment, and a few under names of its own.
    own = "comment_", "creation_time", "material_package_name"
    return {name if name.startswith(own) else f"comment_{name}": tags[name] for name in tags}


def timecode(container: InputContainer, source_rate: Fraction, rate: Fraction) -> str | None:
    """The source's first timecode, naming the same instant at the output's rate."""
    holders = container.metadata, *(stream.metadata for stream in container.streams)
    found = (
        value for tags in holders for name, value in tags.items() if name.lower() == "timecode"
    )
    match = re.fullmatch(r"(\d+:\d\d:\d\d)([:;.])(\d+)", next(found, ""))
    if match is None:
        return None
    clock, separator, frames = match.groups()
    count = int(frames) * round(rate) // max(1, round(source_rate))
    # Drop-frame counting exists only at multiples of 30.
    return f"{clock}{';' if separator != ':' and round(rate) % 30 == 0 else ':'}{count:02d}"
