"""Text, line art and cartoon shapes, which photographs hold too little of."""

import string

import cv2
import numpy as np

_LETTERS = list(string.ascii_letters + string.digits + "    .,")


def drawing(side: int, rng: np.random.Generator) -> np.ndarray:
    """A grey uint8 picture of overlapping shapes, lines and words."""
    big = 2 * side
    canvas = np.full((big, big), rng.integers(16, 236), np.uint8)

    def ink() -> int:
        return int(rng.integers(16, 236))

    def place() -> tuple[int, int]:
        x, y = rng.integers(0, big, 2)
        return int(x), int(y)

    outlined = rng.random() < 0.5
    for radius in sorted(big / rng.uniform(4, 100, rng.integers(40, 600)), reverse=True):
        if rng.random() < 0.5:
            axes = (int(radius), int(radius * rng.uniform(0.2, 1)))
            shape = np.array(cv2.ellipse2Poly(place(), axes, int(rng.integers(180)), 0, 360, 4))
        else:
            shape = (place() + rng.normal(0, radius, (rng.integers(3, 6), 2))).astype(np.int32)
        cv2.fillPoly(canvas, [shape], ink(), cv2.LINE_AA)
        if outlined:
            cv2.polylines(canvas, [shape], True, 24, int(rng.integers(1, 7)), cv2.LINE_AA)
    for _ in range(rng.integers(30)):
        cv2.line(canvas, place(), place(), ink(), int(rng.integers(1, 6)), cv2.LINE_AA)
    for _ in range(rng.integers(20, 200)):
        words = "".join(rng.choice(_LETTERS, rng.integers(4, 30)))
        font, size = int(rng.integers(8)), rng.uniform(0.7, 3)
        cv2.putText(canvas, words, place(), font, size, ink(), int(rng.integers(1, 5)), cv2.LINE_AA)
    return cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA)
