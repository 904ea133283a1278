"""Comparing an upscaled file with its truth, a frame at a time."""

import gc
import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from statistics import fmean

import av
import torch

from pipeline.attachments import Metric
from pipeline.evaluation.clips import read_pictures
from pipeline.judging import judge
from pipeline.media.picture import to_colours
from pipeline.storage import FolderStore
from vsr import scores

_BORDER_PX, _JUDGED_EVERY = 8, 4


def score(
    output: Path, truth: Path, metrics: Sequence[Metric], device: torch.device
) -> dict[str, float]:
    """The mean of each score over the frames that have it."""
    values: dict[str, list[torch.Tensor | float]] = defaultdict(list)
    clips = (read_pictures(FolderStore(path.parent), path.name) for path in (output, truth))
    earlier = None
    for number, ((ours, form), (true, _)) in enumerate(zip(*clips, strict=True)):
        if metrics and number % _JUDGED_EVERY == 0:
            colours, reference = (to_colours(own, form).to(device) for own in (ours, true))
            for name, value in judge(metrics, colours, (colours, reference)).items():
                values[name] += [] if value is None else [value]
        pair = torch.stack([ours.luma, true.luma])[:, None]
        values["psnr_db"] += scores.psnr_db(*pair, border_px=_BORDER_PX)
        values["ssim"] += scores.ssim(*pair, border_px=_BORDER_PX)
        assert ours.chroma is not None
        assert true.chroma is not None
        chroma = ours.chroma[None], true.chroma[None]
        values["chroma_psnr_db"] += scores.psnr_db(*chroma, border_px=_BORDER_PX // 2)
        if earlier is not None:
            both = torch.cat([earlier, pair], 1)
            values["tof_px"] += scores.flow_error_px(*both, border_px=_BORDER_PX)
        earlier = pair
    means = {name: fmean(map(float, frames)) for name, frames in values.items() if frames}
    return means | {"vmaf": vmaf(output, truth)}


def vmaf(output: Path, truth: Path) -> float:
    log = output.with_suffix(".vmaf.json")
    with av.open(f"file:{output}") as ours, av.open(f"file:{truth}") as true:
        graph = av.filter.Graph()
        inputs = [graph.add_buffer(template=clip.streams.video[0]) for clip in (ours, true)]
        meter = graph.add("libvmaf", log_path=str(log), log_fmt="json")
        for pad, source in enumerate(inputs):
            source.link_to(meter, 0, pad)
        sink = graph.add("buffersink")
        meter.link_to(sink)
        graph.configure()
        pairs = zip(ours.decode(video=0), true.decode(video=0), strict=True)
        for frames in chain(pairs, [(None, None)]):
            for source, frame in zip(inputs, frames, strict=True):
                source.push(frame)
            with suppress(av.BlockingIOError, av.EOFError):
                while True:
                    sink.pull()
    # The filter writes its log only as the graph is freed.
    del graph, inputs, source, meter, sink
    gc.collect()
    return float(json.loads(log.read_text())["pooled_metrics"]["vmaf"]["mean"])
