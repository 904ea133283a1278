"""A segment's measured degradation, in plain words."""

from bisect import bisect

from pipeline.records import SegmentRow, TitleRow
from vsr.degradation.model import LEAST_COMPRESSION

_TREATMENTS = {
    "deinterlaced": "It is interlaced: each field becomes a frame.",
    "inverse telecine": "It is film with pulldown, which is removed.",
    "mixed": "It mixes film and interlaced video, and each is treated as such.",
}


def findings(title: TitleRow, segment: SegmentRow, scale: int) -> list[str]:
    major, minor = segment.blur_major_px / scale, segment.blur_minor_px / scale
    degree = ("crisp", "slightly soft", "soft", "very soft")[bisect((0.4, 0.6, 0.9), major)]
    blur = f"The picture is {degree}: " + (
        "there is little blur to undo"
        if degree == "crisp"
        else f"a point is spread over about {2.355 * major:.1f} of its pixels"
    )
    if degree != "crisp" and major > 1.3 * minor:
        direction = ("sideways", "diagonally", "up and down", "diagonally")[
            round(segment.blur_angle_deg / 45) % 4
        ]
        blur += f", mostly {direction}"
    amount = ("next to no", "a little", "clear", "heavy")[bisect((0.7, 2, 5), segment.noise)]
    noise = f"It has {amount} noise or grain" + f": {segment.noise:.1f} levels of 255" * (
        segment.noise >= 0.7
    )
    marks = ("no visible", "light", "clear", "heavy")[
        bisect((LEAST_COMPRESSION, 2.5, 4.5), segment.compression)
    ]
    fields = [_TREATMENTS[title.fields]] if title.fields in _TREATMENTS else []
    return [f"{blur}.", f"{noise}.", f"Compression has left {marks} marks.", *fields]
