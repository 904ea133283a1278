"""What the commands show: the progress bar, errors, and the closing summaries."""

import logging
import signal
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING

import typer
from pydantic import ValidationError
from rich import progress as bars
from rich.console import Console
from rich.filesize import decimal

from pipeline.errors import UpreelError, UsageError
from pipeline.progress import Progress
from pipeline.records import TitleRow
from pipeline.summary import Summary

if TYPE_CHECKING:
    from pipeline.cleaning import Cleaned

# Names of files are text, whatever brackets or colons they hold.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

_RATE_SPAN_S = 120
_LOG_EVERY_S = 60
_MOST_WAITING_SHOWN = 20


@contextmanager
def command(verbose: bool) -> Iterator[None]:
    """Set up logs, and turn known errors into one line and an exit code."""
    logging.basicConfig(level=logging.INFO if verbose else logging.CRITICAL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except ValidationError as error:
        for fault in error.errors():
            option = "".join(f"--{name}: ".replace("_", "-") for name in fault["loc"][:1])
            err.print(f"error: {option}{fault['msg'].removeprefix('Value error, ')}", style="red")
        raise typer.Exit(2) from None
    except UpreelError as error:
        err.print(f"error: {printable(str(error))}", style="red")
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
    except KeyboardInterrupt:
        err.print("Stopped.")
        raise typer.Exit(130) from None


class ProgressBar(Progress):
    """Frames done, frames per second and time left. Without a terminal, a line now and then."""

    def __init__(self) -> None:
        self._bar = bars.Progress(
            bars.SpinnerColumn(),
            bars.BarColumn(20),
            bars.TextColumn("{task.description}"),
            console=err,
            transient=True,
            disable=not err.is_terminal,
        )
        self._task, self._lock = self._bar.add_task("starting", total=None), Lock()
        self._unscanned: dict[str, int] = {}
        self._unscanned_bytes = self._scanned_bytes = self._scanned_frames = self._frames = 0
        self._titles = self._titles_ended = 0
        self._history: deque[tuple[float, int]] = deque()
        self._logged_at, self.line = monotonic(), ""

    def __enter__(self) -> "ProgressBar":
        self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.live.stop()

    def started(self, source_bytes: dict[str, int]) -> None:
        self._unscanned, self._titles = dict(source_bytes), len(source_bytes)
        self._unscanned_bytes = sum(source_bytes.values())
        self._bar.update(self._task, description="scanning")

    def scanned(self, title: str, frames: int) -> None:
        with self._lock:
            # A title that starts again is counted once.
            if (size := self._unscanned.pop(title, None)) is None:
                return
            self._unscanned_bytes -= size
            self._scanned_bytes += size
            self._scanned_frames += frames
            self._show()

    def advanced(self, frames: int) -> None:
        with self._lock:
            self._frames += frames
            self._show()

    def noted(self, text: str) -> None:
        err.print(printable(text), style="yellow")

    def finished(self, title: str, row: TitleRow | None) -> None:
        with self._lock:
            self._unscanned_bytes -= self._unscanned.pop(title, 0)
            self._titles_ended += 1
            self._show()

    def _show(self) -> None:
        now = monotonic()
        self._history.append((now, self._frames))
        while now - self._history[0][0] > _RATE_SPAN_S:
            self._history.popleft()
        # Titles not yet scanned are taken to hold as many frames per byte as those that are.
        total = round(
            self._scanned_frames * (1 + self._unscanned_bytes / max(1, self._scanned_bytes))
        )
        parts = [f"{self._frames:,}/{'~' * bool(self._unscanned)}{total:,} frames"]
        if self._titles > 1:
            parts.insert(0, f"{self._titles_ended:,}/{self._titles:,} titles")
        since, frames_then = self._history[0]
        if self._frames >= total > 0:
            parts.append("joining and verifying")
        elif self._frames > frames_then and now > since:
            rate = (self._frames - frames_then) / (now - since)
            parts += [f"{rate:.1f} fps", f"{_clock((total - self._frames) / rate)} left"]
        self.line = "  ".join(parts)
        self._bar.update(self._task, completed=self._frames, total=total + 1, description=self.line)
        if not err.is_terminal and now - self._logged_at > _LOG_EVERY_S:
            self._logged_at = now
            err.print(self.line)


def show_title(row: TitleRow, output: str, seconds: float) -> None:
    size = f"{row.source_width}×{row.source_height} → {row.output_width}×{row.output_height}"
    size += f", {row.fields}" * (row.fields != "progressive")
    out.print(f"Wrote {printable(output)}: {size}, {_pace(row.frames or 0, seconds)}")
    _show_remarks(row)


def show_summary(summary: Summary, seconds: float) -> None:
    done = summary.done
    for row in done:
        _show_remarks(row)
    for row in summary.waiting[:_MOST_WAITING_SHOWN]:
        err.print(printable(f"waiting: {row.title}: {row.error}"), style="yellow")
    for row in summary.failed:
        _show_failure(row.title, row.error)
    pace = f" ({_pace(sum(row.frames or 0 for row in done), seconds)})" if done else ""
    others = "".join(f", {count:,} {what}" for what, count in summary.others.items())
    out.print(f"{len(done):,} upscaled{pace}{others}")
    if summary.stopped_by:
        out.print(f"Stopped early: {summary.stopped_by}. Run it again to go on.")
    for name in ("videos", "metrics"):
        out.print(f"{name.capitalize():8} {printable(summary.dest.rstrip('/'))}/{name}")


def show_cleaned(cleaned: "Cleaned") -> None:
    out.print(f"Removed {cleaned.files:,} files, {decimal(cleaned.size)}")
    if cleaned.kept_size:
        kept = decimal(cleaned.kept_size)
        out.print(f"Kept {kept} that a run can resume from; --unfinished removes that too")
    if cleaned.busy_titles:
        out.print(f"Left {cleaned.busy_titles:,} titles alone that a run is working on")


def show_evaluation(table: str, failures: dict[str, str], folder: Path) -> None:
    for title, cause in failures.items():
        _show_failure(title, cause)
    out.print(f"{table}Table, parquet and plot are in {printable(str(folder))}")


def _show_failure(title: str, cause: str | None) -> None:
    err.print(printable(f"failed: {title}: {cause}"), style="red")


def _show_remarks(row: TitleRow) -> None:
    if row.not_carried:
        remark = f"not carried over: {', '.join(row.not_carried)}"
        err.print(printable(f"{row.title}: {remark}"), style="yellow")
    if row.damaged_packets:
        remark = f"{row.damaged_packets:,} damaged packets in the source"
        err.print(printable(f"{row.title}: {remark}"), style="yellow")


def printable(text: str) -> str:
    """A name cannot break a line or steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _pace(frames: int, seconds: float) -> str:
    return f"{frames:,} frames in {_clock(seconds)}, {frames / seconds:.1f} fps"


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
