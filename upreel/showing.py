"""What each command prints of its result."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import typer
from pydantic import BaseModel
from rich.filesize import decimal

from pipeline.forecast.outlook import Action, Forecast, Intention
from pipeline.records import TitleRow
from pipeline.status import Status
from pipeline.summary import Summary
from upreel.console import clock, err, out, printable
from upreel.progress_bar import position_text

if TYPE_CHECKING:
    from pipeline.cleaning import Cleaned

_MOST_SHOWN = 20


def show_title(row: TitleRow, output: str, seconds: float) -> None:
    size = f"{row.source_width}×{row.source_height} → {row.output_width}×{row.output_height}"
    size += f", {row.fields}" * (row.fields != "progressive")
    out.print(f"Wrote {printable(output)}: {size}, {_pace(row.frames or 0, seconds)}")
    _show_remarks(row)


def show_summary(summary: Summary, seconds: float) -> None:
    done = summary.done
    for row in done:
        _show_remarks(row)
    for row in summary.waiting[:_MOST_SHOWN]:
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
    out.print(
        f"Report   {printable(summary.report or 'not written: a report.html of yours is there')}"
    )


def show_json(model: BaseModel) -> None:
    typer.echo(model.model_dump_json(indent=2))


def show_forecast(forecast: Forecast) -> None:
    by_action = {
        action: [own for own in forecast.titles if own.action == action]
        for action in get_args(Action)
    }
    work, skipped = by_action["upscale"], Counter(own.reason for own in by_action["skip"])
    out.print(
        f"Would upscale {_titles(len(work))}, {sum(own.frames or 0 for own in work):,} frames"
    )
    _show_some([f"{own.title}{_departures(own)}" for own in work])
    for reason, count in skipped.items():
        out.print(f"Would skip {_titles(count)}: {reason}")
    for action, verb in (("wait", "wait for"), ("refuse", "refuse")):
        if titles := by_action[action]:
            out.print(f"Would {verb} {_titles(len(titles))}")
            _show_some([f"{own.title}: {own.reason}" for own in titles])
    if forecast.passed_over:
        out.print(f"Would pass over {forecast.passed_over:,} hidden files and sidecars")
    if work:
        unit = "GPU" if forecast.device == "cuda" else "core"
        out.print(f"Time     about {clock(forecast.seconds)}, with {forecast.workers:,} at work")
        hours = format(forecast.device_hours, ".2g" if forecast.device_hours < 10 else ",.0f")
        out.print(f"Compute  about {hours} device-hours, of a {unit} like this machine's")
        out.print(f"Storage  about {decimal(forecast.output_bytes)}")


def _departures(title: Intention) -> str:
    renamed = [f"as {title.output}"] * (not title.title.startswith(title.output))
    chosen = [
        f"{key} {own}" for key, own in title.settings.items() if not isinstance(own, list | dict)
    ]
    return f" ({', '.join(renamed + chosen)})" * bool(renamed + chosen)


def show_status(status: Status) -> None:
    counts = {
        "failed": len(status.failed),
        "waiting": len(status.waiting),
        "left": status.left,
        "under way": status.under_way,
    }
    others = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    out.print(f"{status.state.capitalize()}: {status.done:,} done{others}")
    for position in status.runs:
        out.print(f"Run      {position_text(position) if position.frames else 'starting'}")
    if status.stopped_by:
        more = f", for about {clock(status.seconds_left)}" if status.seconds_left else ""
        out.print(f"Stopped early: {status.stopped_by}. Run it again to go on{more}.")
    for heading, troubles in (("Failed", status.failed), ("Waiting", status.waiting)):
        if troubles:
            out.print(heading)
            _show_some([f"{own.title}: {own.cause}" for own in troubles])
    if status.report:
        out.print(f"Report   {printable(status.report)}")


def _show_some(lines: list[str]) -> None:
    for line in lines[:_MOST_SHOWN]:
        out.print(f"  {printable(line)}")
    if more := len(lines[_MOST_SHOWN:]):
        out.print(f"  and {more:,} more, which --json lists")


def _titles(count: int) -> str:
    return f"{count:,} title" + "s" * (count != 1)


def show_cleaned(cleaned: "Cleaned") -> None:
    out.print(f"Removed {cleaned.files:,} files, {decimal(cleaned.size)}")
    if cleaned.kept_size:
        kept = decimal(cleaned.kept_size)
        out.print(f"Kept {kept} that a run can resume from; --unfinished removes that too")
    if cleaned.busy_titles:
        out.print(f"Left {cleaned.busy_titles:,} titles alone that a run is working on")


def show_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        out.print(printable("  ".join(map(str.ljust, row, widths)).rstrip()))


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


def _pace(frames: int, seconds: float) -> str:
    return f"{frames:,} frames in {clock(seconds)}, {frames / seconds:.1f} fps"
