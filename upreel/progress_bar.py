"""The progress bar."""

from time import monotonic

from rich import progress as bars

from pipeline.pace import Pace, Position
from pipeline.records import TitleRow
from upreel.console import clock, err, printable

_RATE_SPAN_S, _LOG_EVERY_S = 120, 60


class ProgressBar(Pace):
    """Frames done, frames per second and time left. Without a terminal, a line now and then."""

    def __init__(self) -> None:
        super().__init__(_RATE_SPAN_S)
        self._bar = bars.Progress(
            bars.SpinnerColumn(),
            bars.BarColumn(20),
            bars.TextColumn("{task.description}"),
            console=err,
            transient=True,
            disable=not err.is_terminal,
        )
        self._task, self._logged_at = self._bar.add_task("starting", total=None), monotonic()

    def __enter__(self) -> "ProgressBar":
        self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.live.stop()

    def started(self, source_bytes: dict[str, int]) -> None:
        super().started(source_bytes)
        self._bar.update(self._task, description="scanning")

    def scanned(self, title: str, frames: int) -> None:
        super().scanned(title, frames)
        self._show()

    def advanced(self, frames: int) -> None:
        super().advanced(frames)
        self._show()

    def finished(self, title: str, row: TitleRow | None) -> None:
        super().finished(title, row)
        self._show()

    def noted(self, text: str) -> None:
        err.print(printable(text), style="yellow")

    @property
    def line(self) -> str:
        return position_text(self.position)

    def _show(self) -> None:
        now = self.position
        self._bar.update(
            self._task,
            completed=now.frames_done,
            total=now.frames + 1,
            description=position_text(now),
        )
        if not err.is_terminal and monotonic() - self._logged_at > _LOG_EVERY_S:
            self._logged_at = monotonic()
            err.print(self.line)


def position_text(now: Position) -> str:
    parts = [f"{now.titles_ended:,}/{now.titles:,} titles"] * (now.titles > 1)
    parts.append(f"{now.frames_done:,}/{'~' * now.is_guessed}{now.frames:,} frames")
    if now.frames_done >= now.frames > 0:
        parts.append("joining and verifying")
    elif now.seconds_left is not None:
        parts += [f"{now.fps:.1f} fps", f"{clock(now.seconds_left)} left"]
    return "  ".join(parts)
