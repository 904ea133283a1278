"""What Prefect's UI shows of a run, and noticing that someone has cancelled it there.

A Prefect server that is down for a while must not hold up a month's work, so all requests to it
are made on a thread, and none of their errors counts.
"""

import re
from contextlib import suppress
from contextvars import copy_context
from threading import Event, Thread
from typing import Self
from uuid import UUID

from httpx import HTTPError
from prefect import get_client, get_run_logger
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    update_progress_artifact,
)
from prefect.runtime import flow_run

from pipeline.errors import Stopped
from pipeline.progress import Progress
from pipeline.records import TitleRow
from pipeline.summary import Summary

_EVERY_S, _LAST_WORDS_S = 5.0, 20
_MOST_LISTED = 200


class RunCancelled(Stopped):
    """In Prefect's UI."""


class RunReport(Progress):
    """Passes everything on to its `listeners`."""

    def __init__(self, summary: Summary, *listeners: Progress) -> None:
        self._summary, self._listeners, self._titles = summary, listeners, summary.left
        self._logger, self._run_id = get_run_logger(), UUID(flow_run.id)
        self._bar: UUID | None = None
        self._shown, self._frames, self._is_cancelled = "", 0, False
        self._ended = Event()
        self._thread = Thread(target=copy_context().run, args=[self._keep_up], daemon=True)

    def started(self, source_bytes: dict[str, int]) -> None:
        for listener in self._listeners:
            listener.started(source_bytes)

    def scanned(self, title: str, frames: int) -> None:
        for listener in self._listeners:
            listener.scanned(title, frames)

    def advanced(self, frames: int) -> None:
        self._frames += frames
        for listener in self._listeners:
            listener.advanced(frames)

    def noted(self, text: str) -> None:
        self._logger.warning("%s", text)
        for listener in self._listeners:
            listener.noted(text)

    def finished(self, title: str, row: TitleRow | None) -> None:
        for listener in self._listeners:
            listener.finished(title, row)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        self._thread.join(_LAST_WORDS_S)

    def check(self) -> None:
        if self._is_cancelled:
            raise RunCancelled("the run was cancelled in Prefect")

    def _keep_up(self) -> None:
        while not self._ended.wait(_EVERY_S):
            with suppress(HTTPError), get_client(sync_client=True) as client:
                state = client.read_flow_run(self._run_id).state
                self._is_cancelled = bool(state and (state.is_cancelling() or state.is_cancelled()))
                self._show_progress()
        with suppress(HTTPError):
            self._show_progress()
            create_markdown_artifact(summary_markdown(self._summary), key="upreel-summary")

    def _show_progress(self) -> None:
        ended = self._titles - self._summary.left
        text = f"{ended:,} of {self._titles:,} titles; {self._frames:,} frames upscaled"
        percent = 100 * ended / self._titles if self._titles else 100
        if self._bar is None:
            self._bar = create_progress_artifact(percent, description=text)  # type: ignore[assignment]
        elif text != self._shown:
            update_progress_artifact(self._bar, percent, text)
        self._shown = text


def summary_markdown(summary: Summary) -> str:
    counts = {"upscaled": len(summary.done)} | summary.others
    lines = [f"Destination: {_as_text(summary.dest)}", "", "| Titles | |", "|---|---:|"]
    lines += (f"| {what} | {count:,} |" for what, count in counts.items())
    if summary.stopped_by:
        lines += ["", f"Stopped early: {_as_text(summary.stopped_by)}"]
    if troubled := summary.failed + summary.waiting:
        lines += ["", "| Title | Status | Cause |", "|---|---|---|"]
        lines += (
            f"| {_as_text(row.title)} | {row.status} | {_as_text(row.error or '')} |"
            for row in troubled[:_MOST_LISTED]
        )
    if troubled[_MOST_LISTED:]:
        lines += ["", "The rest are in the `titles` metrics."]
    return "\n".join(lines)


def _as_text(text: str) -> str:
    """A name cannot become a link, a tag or a cell."""
    return re.sub(r"[^\w ]|_", lambda mark: f"&#{ord(mark[0])};", text)
