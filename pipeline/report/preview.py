"""A page that shows what upscaling would do to a video, from a few frames of it."""

import shlex
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import numpy as np
import torch

from pipeline.engine import load_engine
from pipeline.errors import OutputExists, naming
from pipeline.media.excerpt import Excerpt, cut_sample
from pipeline.media.geometry import Box
from pipeline.media.probe import probe
from pipeline.media.reel import open_reel
from pipeline.media.stills import busiest, cropped, detail, resized, shown, to_jpeg
from pipeline.report.findings import findings
from pipeline.report.html import data_url, is_ours, page
from pipeline.report.moments import Glimpse, telling_moments
from pipeline.report.review import kernel_middle
from pipeline.settings import Device, Preset, Settings
from pipeline.storage import FolderStore, find_file
from pipeline.title import as_text
from pipeline.trial import Trial, try_out
from vsr.runtime import thread_pool, using_threads

_FRAMES, _FRAME_WIDTH_PX = 7, 360
_WINDOW_PX, _DETAIL_PX = (1152, 1920), (224, 272)  # of the output
_DETAIL_RIM_PX = 32


@dataclass(frozen=True)
class _Moment:
    why: str
    window: Excerpt
    is_whole: bool
    frame: np.ndarray
    pair: list[Future[Trial]]
    details: dict[str, Future[Trial]]


def write_preview(source: str, output: Path, settings: Settings, device: Device) -> None:
    store, entry = find_file(source)
    folder = FolderStore(output.absolute().parent, staging="")
    if output.is_dir() or not is_ours(folder, output.name):
        raise OutputExists(f"{output} exists and upreel did not write it; name another page")
    load_engine(device)
    trials = thread_pool(min(torch.get_num_threads(), 8), threads=1)
    with using_threads(1), TemporaryDirectory(prefix="upreel-") as scratch:
        try:
            with naming(source), store.reading(entry) as reader:
                header = probe(reader, settings)
                found = telling_moments(reader, settings, header.duration_s, header.pixels)
                begin = partial(
                    trials.submit,
                    partial(try_out, device=device, codec="ffv1", crf=None, metric=()),
                )
                moments = [
                    _begin(reader, settings, why, own, Path(scratch), begin)
                    for why, own in found.items()
                ]
                shown_moments = [_describe(moment, header.framing.scale) for moment in moments]
        finally:
            trials.shutdown(cancel_futures=True)
    (height, width), start_s = header.framing.frame, round(moments[0].window.start_s, 1)
    size = f"{header.picture.width}×{header.picture.height} → {width}×{height}"
    length = timedelta(seconds=round(header.duration_s))
    typed = shlex.quote(as_text(source))
    data = {
        "name": as_text(entry.key),
        "about": f"{size}, {length}. These are stills before encoding.",
        "chosen": _name(settings),
        "moments": shown_moments,
        "command": f"upreel upscale {typed} excerpt.mp4 --start {start_s} --duration 5",
    }
    folder.write(output.name, page("preview", data))


def _begin(
    reader: BufferedIOBase,
    settings: Settings,
    why: str,
    glimpse: Glimpse,
    scratch: Path,
    begin: Callable[..., Future[Trial]],
) -> _Moment:
    excerpts = []
    for sides, rim in ((_WINDOW_PX, 0), (_DETAIL_PX, _DETAIL_RIM_PX)):
        with open_reel(reader, settings, glimpse.asked_s) as reel:
            assert reel.first
            picture, form, whole = reel.picture(reel.first[1]), reel.shape.picture, reel.shape.shown
            scale = reel.shape.output(reel.rate)[0].scale
            height, width = (
                side // scale + rim for side in sides[:: -1 if form.is_sideways else 1]
            )
            box = busiest(detail(picture.luma), height, width, whole)
            excerpts.append(
                (box, cut_sample(reel, settings, _FRAMES, box, scratch / f"{why}{rim}.mkv"))
            )
    (box, window), (_, small) = excerpts
    plain = {"model": "lanczos", "weights": None, "steps": None, "kernel": None}
    systems: dict[str, dict[str, Any]] = {"Lanczos": plain}
    # Self-training changes little that the eye can see, and would take most of the time.
    engine = {} if settings.kind == "engine" else plain | {"model": "cascade"}
    systems |= {preset: engine | {"preset": preset, "steps": 0} for preset in get_args(Preset)}
    systems.setdefault(_name(settings), {})
    frame = shown(cropped(picture, whole.on_grid(2), form), form)
    return _Moment(
        why,
        window,
        all(own > side - 20 for own, side in zip(box.size, whole.size, strict=True)),
        resized(
            frame,
            round(len(frame) * _FRAME_WIDTH_PX / max(frame.shape)),
            round(frame.shape[1] * _FRAME_WIDTH_PX / max(frame.shape)),
        ),
        [begin(window, **plain), begin(window)],
        {name: begin(small, **changes) for name, changes in systems.items()},
    )


def _describe(moment: _Moment, scale: int) -> dict[str, Any]:
    before, after = (own.result() for own in moment.pair)
    segment = after.receipt.segments[0]
    return {
        "why": moment.why,
        "time_s": moment.window.start_s,
        "is_whole": moment.is_whole,
        "frame": data_url(to_jpeg(moment.frame, coarseness=4)),
        "pair": data_url(to_jpeg(np.hstack([_picture(before), _picture(after)]))),
        "details": [
            (
                name,
                data_url(
                    to_jpeg(_picture(own.result(), _DETAIL_RIM_PX * scale // 2), coarseness=1)
                ),
            )
            for name, own in moment.details.items()
        ],
        "findings": findings(after.receipt.title, segment, scale),
        "kernel": kernel_middle(segment.kernel),
    }


def _picture(trial: Trial, rim_px: int = 0) -> np.ndarray:
    """One from the middle, which has had its neighbours' help."""
    with trial.output.open("rb") as reader, open_reel(reader, Settings()) as reel:
        frames, form = [frame for _, frame in reel.frames], reel.shape.picture
        rim = min(rim_px, min(form.height, form.width) // 16 * 2)
        inside = Box(rim, rim, form.height - rim, form.width - rim)
        return shown(cropped(reel.picture(frames[len(frames) * 2 // 3]), inside, form), form)


def _name(settings: Settings) -> str:
    return settings.preset if settings.kind == "engine" else settings.model
