"""How far a run is, and how long it has to go."""

from collections import deque
from dataclasses import dataclass
from threading import Lock
from time import monotonic

from pipeline.progress import Progress
from pipeline.records import TitleRow


@dataclass(frozen=True)
class Position:
    titles: int = 0
    titles_ended: int = 0
    frames: int = 0
    frames_done: int = 0
    is_guessed: bool = True
    """Titles not yet scanned are taken to hold as many frames per byte as those that are."""
    fps: float | None = None

    @property
    def seconds_left(self) -> float | None:
        return max(0, self.frames - self.frames_done) / self.fps if self.fps else None


class Pace(Progress):
    def __init__(self, span_s: float) -> None:
        """Speed is taken over the last `span_s`."""
        self._span_s, self._lock = span_s, Lock()
        self._unscanned: dict[str, int] = {}
        self._unscanned_bytes = self._scanned_bytes = self._scanned_frames = self._frames = 0
        self._titles = self._titles_ended = 0
        self._history: deque[tuple[float, int]] = deque()

    def started(self, source_bytes: dict[str, int]) -> None:
        self._unscanned, self._titles = dict(source_bytes), len(source_bytes)
        self._unscanned_bytes = sum(source_bytes.values())

    def scanned(self, title: str, frames: int) -> None:
        with self._lock:
            # A title that starts again is counted once.
            if (size := self._unscanned.pop(title, None)) is not None:
                self._unscanned_bytes -= size
                self._scanned_bytes += size
                self._scanned_frames += frames
                self._history.append((monotonic(), self._frames))

    def advanced(self, frames: int) -> None:
        with self._lock:
            self._frames += frames
            self._history.append((now := monotonic(), self._frames))
            while now - self._history[0][0] > self._span_s:
                self._history.popleft()

    def finished(self, title: str, row: TitleRow | None) -> None:
        with self._lock:
            self._unscanned_bytes -= self._unscanned.pop(title, 0)
            self._titles_ended += 1

    @property
    def position(self) -> Position:
        with self._lock:
            total = self._scanned_frames * (1 + self._unscanned_bytes / max(1, self._scanned_bytes))
            now = monotonic()
            since, frames_then = self._history[0] if self._history else (now, 0)
            is_moving = self._frames > frames_then and now > since
            return Position(
                self._titles,
                self._titles_ended,
                round(total),
                self._frames,
                bool(self._unscanned),
                (self._frames - frames_then) / (now - since) if is_moving else None,
            )
