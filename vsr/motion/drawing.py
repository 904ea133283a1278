"""Pictures of a flow (2, H, W), as uint8 RGB (H, W, 3)."""

import cv2
import numpy as np

_RAMPS = (15, 6, 4, 11, 13, 6)
_CORNERS = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1], [1, 0, 1], [1, 0, 0]])
_SUBPIXEL_BITS = 4


def colour_wheel(flow: np.ndarray, longest_px: float) -> np.ndarray:
    """Middlebury's: still is white, rightward is red, and `longest_px` has the full colour."""
    across, down = flow / longest_px
    place = (sum(_RAMPS) - 1) * (np.arctan2(-down, -across) / np.pi + 1) / 2
    hues = np.stack([np.interp(place, np.cumsum([0, *_RAMPS]), own) for own in _CORNERS.T], -1)
    length = np.hypot(across, down)[..., None]
    return (255 * np.where(length <= 1, 1 - length * (1 - hues), 0.75 * hues)).astype(np.uint8)


def vectors(flow: np.ndarray, picture: np.ndarray, spacing_px: int, gain: float) -> np.ndarray:
    """Arrows over the dimmed picture: `gain` times the motion, up to three spacings long."""
    canvas = np.ascontiguousarray(picture // 2)
    rows, columns = (range(spacing_px // 2, side, spacing_px) for side in flow.shape[1:])
    for place in (np.array([x, y]) for y in rows for x in columns):
        arrow = gain * flow[:, place[1], place[0]]
        ends = place, place + arrow / max(1, np.hypot(*arrow) / (3 * spacing_px))
        tail, head = ((end * 2**_SUBPIXEL_BITS).astype(int).tolist() for end in ends)
        cv2.arrowedLine(canvas, tail, head, (255, 230, 0), 1, cv2.LINE_AA, _SUBPIXEL_BITS, 0.3)
    return canvas
