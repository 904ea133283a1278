"""One video through all the stages, in this process, with no services."""

import tempfile
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from pathlib import Path
from threading import Event

import av
import torch

from pipeline.catalog import Title
from pipeline.engine import Engine, load_engine
from pipeline.errors import BadOutput, BadSource, StorageError, UsageError
from pipeline.job import Job, Plan
from pipeline.media.packaging import MUXERS
from pipeline.media.signature import check_replaceable
from pipeline.progress import Progress
from pipeline.records import Receipt
from pipeline.settings import HOLDERS, Device, Settings
from pipeline.stages.assemble import assemble
from pipeline.stages.scan import load_manifest, scan
from pipeline.stages.segment import upscale_segment
from pipeline.storage import FolderStore, split_location

_MOST_LANES = 4
_LANES_PX = 4_000_000  # the frames of all lanes together; this bounds memory


def upscale_file(
    source: str,
    destination: str,
    settings: Settings,
    device: Device,
    overwrite: bool,
    progress: Progress,
) -> Receipt:
    store, key = split_location(source)
    if not key or (entry := store.stat(key)) is None:
        raise UsageError(f"{source}: no such file")
    if "://" in destination:
        raise UsageError("upscale writes a local file; to write to S3, use run")
    output = Path(destination).expanduser()
    container = next((known for known in MUXERS if known == output.suffix.lower()[1:]), None)
    if container is None or output.is_dir():
        raise UsageError(f"{output}: name a file that ends in .{', .'.join(MUXERS)}")
    if output.exists() and isinstance(store, FolderStore) and output.samefile(store.url(key)):
        raise UsageError(f"{output}: the output would replace its source")
    if settings.container not in (None, container):
        raise UsageError(f"{output}: its name does not end in .{settings.container}")
    if settings.codec and container not in (holders := HOLDERS[settings.codec]):
        remedy = f"end the output's name in .{holders[0]}"
        raise UsageError(f"{settings.codec} does not go in .{container}; {remedy}")
    settings = settings.model_copy(update={"container": container})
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
        job = Job(store, FolderStore(work), Title(entry), settings, overwrite)
        if not overwrite:
            check_replaceable(folder, output.name)
        progress.started({job.title.name: entry.size})
        try:
            plan = scan(job, engine)
            progress.scanned(job.title.name, sum(plan.segment_frames))
            _upscale_segments(plan, engine, progress)
            with folder.writing(output.name) as file:
                receipt = assemble(plan, file, output.name, torch.get_num_threads())
                if not overwrite:
                    check_replaceable(folder, output.name)
        except (BadSource, BadOutput) as error:
            raise type(error)(f"{source}: {error}") from error
        except av.FFmpegError as error:
            raise BadOutput(f"{source}: cannot be encoded: {error.strerror}") from error
    progress.finished(job.title.name, receipt.title)
    return receipt


def _upscale_segments(plan: Plan, engine: Engine, progress: Progress) -> None:
    """Segments run side by side: a small network keeps one core busier than it does several."""
    picture, cores = load_manifest(plan).picture, torch.get_num_threads()
    fitting = max(1, _LANES_PX // (picture.width * picture.height))
    lanes = min(len(plan.segment_frames), cores, _MOST_LANES, fitting)
    stopping = Event()

    def on_frame() -> None:
        if stopping.is_set():
            raise CancelledError
        progress.advanced(1)

    pool = ThreadPoolExecutor(lanes)
    torch.set_num_threads(cores // lanes)
    try:
        indices = range(len(plan.segment_frames))
        futures = [pool.submit(upscale_segment, plan, index, engine, on_frame) for index in indices]
        for future in wait(futures, return_when=FIRST_EXCEPTION).done:
            future.result()
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
