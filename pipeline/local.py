"""One video through all the stages, in this process, with no services."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import FIRST_EXCEPTION, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event

import av
import torch

from pipeline.choices import Choice, choices_of, validated
from pipeline.engine import Engine, load_engine
from pipeline.errors import BadOutput, StorageError, UsageError, naming
from pipeline.job import Job, Plan
from pipeline.media.excerpt import cut_span
from pipeline.media.packaging import MUXERS
from pipeline.media.reel import Span
from pipeline.media.signature import check_replaceable
from pipeline.progress import Progress
from pipeline.records import Receipt
from pipeline.settings import Device, Settings
from pipeline.stages.assemble import assemble
from pipeline.stages.scan import load_manifest, scan
from pipeline.stages.segment import upscale_segment
from pipeline.storage import FolderStore, find_file
from pipeline.title import Title
from vsr import pulse
from vsr.runtime import thread_pool, using_threads

_MOST_LANES = 4
_LANES_PX = 4_000_000  # the frames of all lanes together; this bounds memory


def upscale_file(
    source: str,
    destination: str,
    settings: Settings,
    device: Device,
    overwrite: bool,
    progress: Progress,
    span: Span | None = None,
) -> Receipt:
    store, entry = find_file(source)
    if "://" in destination:
        raise UsageError("upscale writes a local file; to write to S3, use run")
    output = Path(destination).expanduser()
    container = next((known for known in MUXERS if known == output.suffix.lower()[1:]), None)
    if container is None or output.is_dir():
        raise UsageError(f"{output}: name a file that ends in .{', .'.join(MUXERS)}")
    if output.exists() and isinstance(store, FolderStore) and output.samefile(store.url(entry.key)):
        raise UsageError(f"{output}: the output would replace its source")
    if settings.container not in (None, container):
        raise UsageError(f"{output}: its name does not end in .{settings.container}")
    settings = validated(
        Settings, {**choices_of(settings), "container": Choice(container, "")}, str(output)
    )
    engine = load_engine(device)

    # Segments are as large as the output, so they lie beside it and not in a small /tmp.
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".upreel-", dir=output.parent)
    except OSError as error:
        raise StorageError(f"{output.parent}: {error.strerror}") from error
    with scratch:
        work = Path(scratch.name).absolute()
        folder = FolderStore(work.parent, staging=f"{work.name}/")
        job = Job(store, FolderStore(work), Title(entry, entry.key), settings, overwrite)
        if not overwrite:
            check_replaceable(folder, output.name)
        progress.started({job.title.name: entry.size})
        with naming(source), _encoding_errors():
            job = _narrowed(job, span, work / "excerpt.mkv") if span else job
            plan = scan(job, engine)
            progress.scanned(job.title.name, sum(plan.segment_frames))
            _upscale_segments(plan, engine, progress)
            with folder.writing(output.name) as file:
                receipt = assemble(plan, file, output.name, torch.get_num_threads())
                if not overwrite:
                    check_replaceable(folder, output.name)
    progress.finished(job.title.name, receipt.title)
    return receipt


@contextmanager
def _encoding_errors() -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise BadOutput(f"cannot be encoded: {error.strerror}") from error


def _narrowed(job: Job, span: Span, path: Path) -> Job:
    with job.open_source() as reader:
        excerpt = cut_span(reader, job.settings, span, path)
    store, entry = find_file(str(path))
    return replace(
        job,
        source=store,
        title=replace(job.title, entry=entry),
        settings=excerpt.settings,
        is_excerpt=True,
    )


def _upscale_segments(plan: Plan, engine: Engine, progress: Progress) -> None:
    """Segments run side by side: a small network keeps one core busier than it does several."""
    picture, cores = load_manifest(plan).picture, torch.get_num_threads()
    fitting = max(1, _LANES_PX // (picture.width * picture.height))
    lanes = min(len(plan.segment_frames), cores, _MOST_LANES, fitting)
    stopping, on_frame = Event(), partial(progress.advanced, 1)
    token, pool = pulse.stopping.set(stopping), thread_pool(lanes, cores // lanes)
    pulse.stopping.reset(token)
    with using_threads(cores // lanes):
        try:
            indices = range(len(plan.segment_frames))
            futures = [pool.submit(upscale_segment, plan, own, engine, on_frame) for own in indices]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)
