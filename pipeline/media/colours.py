"""A frame's colour tags, with what a player assumes where they are missing.

Players guess from the size, and would guess otherwise for the larger output. The numbers are those
of ITU-T H.273, which FFmpeg uses.
"""

import av

BT709, UNSPECIFIED, BT601_625, BT601_525 = 1, 2, 5, 6
_UNTAGGED = (0, UNSPECIFIED, 3)


def is_rgb(frame: av.VideoFrame) -> bool:
    return frame.format.is_rgb or frame.format.has_palette


def assumed_matrix(frame: av.VideoFrame) -> int:
    """That of the frame as YUV, by the number that swscale knows it by."""
    if is_rgb(frame):
        return BT709
    if frame.colorspace in _UNTAGGED:
        return BT709 if frame.width >= 1280 or frame.height > 576 else BT601_625
    return for_swscale(frame.colorspace)


def for_swscale(matrix: int) -> int:
    return BT601_625 if matrix == BT601_525 else matrix


def colour_tags(frame: av.VideoFrame) -> dict[str, int]:
    matrix = assumed_matrix(frame)
    primaries = transfer = BT709 if matrix in (BT709, BT601_625) else UNSPECIFIED
    if matrix == BT601_625 and frame.width < 1280 and frame.height <= 608:
        primaries = BT601_625 if frame.height == 288 or frame.height > 525 else BT601_525
        matrix, transfer = primaries, BT601_525
    own = {
        "matrix": UNSPECIFIED if is_rgb(frame) else frame.colorspace,
        "primaries": frame.color_primaries,
        "transfer": frame.color_trc,
    }
    assumed = {"matrix": matrix, "primaries": primaries, "transfer": transfer}
    return assumed | {name: tag for name, tag in own.items() if tag not in _UNTAGGED}
