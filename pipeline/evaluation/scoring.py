"""Comparing an upscaled file with its truth, a frame at a time."""

import gc
import json
from collections import defaultdict
from contextlib import suppress
from itertools import chain
from pathlib import Path
from statistics import fmean

import av
import torch

from pipeline.evaluation.clips import read_pictures
from pipeline.storage import FolderStore
from vsr import scores

_BORDER_PX = 8


def score(output: Path, truth: Path) -> dict[str, float]:
    """The mean of each score over the frames. A single frame has no `tof_px`."""
    values: dict[str, list[torch.Tensor]] = defaultdict(list)
    clips = (read_pictures(FolderStore(path.parent), path.name) for path in (output, truth))
    earlier = None
    for (ours, _), (true, _) in zip(*clips, strict=True):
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
    means = {name: fmean(map(float, frames)) for name, frames in values.items()}
    return means | {"vmaf": _vmaf(output, truth)}


def _vmaf(output: Path, truth: Path) -> float:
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
