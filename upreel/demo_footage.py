"""The demo's own footage: three drawn shots with text, texture and motion, and a tune."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

WIDTH, HEIGHT, RATE, SHOT_FRAMES = 640, 360, 25, 40
SAMPLE_RATE = 48_000
_CANVAS = (1200, 2000)  # drawn at twice the size, with room to move about in

Colour = tuple[int, int, int]


def frames() -> Iterator[np.ndarray]:
    """RGB, (HEIGHT, WIDTH, 3) uint8."""
    rng = np.random.default_rng(0)
    shots: list[tuple[Callable[[np.random.Generator], np.ndarray], float, float, float]] = [
        (_title_card, 1.3, 0.7, 0.0),
        (_street, 4.6, 0.5, 0.0),
        (_pebbles, -1.1, 1.7, 0.12),
    ]
    for draw, across, down, turn in shots:
        canvas = draw(rng)
        for time in np.arange(SHOT_FRAMES) - SHOT_FRAMES / 2:
            centre = np.array([_CANVAS[1] / 2 + across * time, _CANVAS[0] / 2 + down * time])
            camera = cv2.getRotationMatrix2D(tuple(centre), turn * time, 1)
            camera[:, 2] += (WIDTH, HEIGHT) - centre
            view = cv2.warpAffine(canvas, camera, (2 * WIDTH, 2 * HEIGHT), flags=cv2.INTER_CUBIC)
            if draw is _street:
                _bus(view, int(500 + 9 * time))
            yield cv2.resize(view, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)


def sound() -> np.ndarray:
    """A chime at the start of each shot; mono, float32."""
    time = np.arange(SAMPLE_RATE * SHOT_FRAMES // RATE) / SAMPLE_RATE
    notes = [np.sin(2 * np.pi * pitch * time) * np.exp(-3 * time) for pitch in (392, 494, 587)]
    return (np.concatenate(notes) * 0.3).astype(np.float32)


def _texture(colour: Colour, strength: float, rng: np.random.Generator) -> np.ndarray:
    height, width = _CANVAS
    layers = (
        cv2.resize(rng.normal(0, strength, (height // size, width // size)), (width, height))
        for size in (5, 12, 40, 150)
    )
    return np.clip(np.array(colour) + np.sum(list(layers), 0)[..., None], 0, 255).astype(np.uint8)


def _write(canvas: np.ndarray, words: str, x: int, y: int, size: float, colour: Colour) -> None:
    font, weight = cv2.FONT_HERSHEY_DUPLEX, max(1, round(size * 1.5))
    cv2.putText(canvas, words, (x, y), font, size, colour, weight, cv2.LINE_AA)


def _title_card(rng: np.random.Generator) -> np.ndarray:
    canvas, ink = _texture((228, 214, 184), 4, rng), (40, 32, 28)
    cv2.rectangle(canvas, (430, 290), (1570, 910), ink, 4)
    _write(canvas, "upreel", 790, 450, 4.5, (150, 40, 30))
    for line, size in enumerate((1.7, 1.4, 1.15, 0.95, 0.8)):
        _write(canvas, "Every reel has its own blur, 1897-1999.", 480, 570 + 72 * line, size, ink)
    return canvas


def _street(rng: np.random.Generator) -> np.ndarray:
    canvas, left = _texture((120, 170, 225), 3, rng), 0
    while left < _CANVAS[1]:
        width, top = int(rng.integers(150, 280)), int(rng.integers(280, 520))
        wall = rng.integers((110, 70, 50), (200, 140, 120))
        canvas[top:, left : left + width] = wall
        canvas[top::12, left : left + width] = wall * 0.6
        for x in range(left + 16, left + width - 30, 42):
            for y in range(top + 24, 800, 64):
                glass = (250, 230, 150) if rng.random() < 0.3 else (30, 40, 60)
                cv2.rectangle(canvas, (x, y), (x + 24, y + 38), glass, -1)
                cv2.rectangle(canvas, (x, y), (x + 24, y + 19), (235, 235, 230), 2)
        left += width
    canvas[850:] = _texture((80, 80, 85), 9, rng)[850:]
    return canvas


def _bus(view: np.ndarray, left: int) -> None:
    cv2.rectangle(view, (left, 500), (left + 400, 650), (200, 30, 35), -1)
    for x in range(left + 15, left + 380, 64):
        cv2.rectangle(view, (x, 515), (x + 50, 570), (200, 225, 240), -1)
    for x in (left + 80, left + 320):
        cv2.circle(view, (x, 655), 30, (20, 20, 20), -1, cv2.LINE_AA)
    _write(view, "42  FILM ARCHIVE", left + 55, 612, 1.1, (255, 255, 255))


def _pebbles(rng: np.random.Generator) -> np.ndarray:
    canvas = _texture((60, 80, 50), 10, rng)
    for radius in sorted(rng.uniform(2.2, 7.5, 3500) ** 2, reverse=True):
        place = (int(rng.integers(_CANVAS[1])), int(rng.integers(_CANVAS[0])))
        axes, angle = (int(radius), int(radius * rng.uniform(0.5, 1))), rng.uniform(0, 180)
        stone = (rng.uniform(70, 210) + rng.normal((12, 4, -8), 8)).tolist()
        cv2.ellipse(canvas, place, axes, angle, 0, 360, stone, -1, cv2.LINE_AA)
        cv2.ellipse(canvas, place, axes, angle, 0, 360, (35, 30, 28), 1, cv2.LINE_AA)
    return cv2.addWeighted(canvas, 1, _texture((128, 128, 128), 5, rng), 1, -128)
