"""`upreel flow`: a sheet of four pictures for each pair of frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryFile

import cv2
import numpy as np

from pipeline.engine import claim_device
from pipeline.errors import BadSource, UsageError, naming
from pipeline.media.picture import to_rgb
from pipeline.media.reel import Span, open_reel
from pipeline.settings import Device, Settings
from pipeline.storage import FolderStore, find_file
from pipeline.wording import suggestion
from vsr.models.windowed import FlowEstimator
from vsr.motion import drawing, lucas_kanade, sparse, variational
from vsr.motion.align import warp

METHODS: dict[str, FlowEstimator] = {
    "lucas-kanade": lucas_kanade.dense_flow,
    "tv-l1": variational.tv_l1,
    "clg-tv": variational.clg_tv,
    "ce-liu": variational.ce_liu,
    "papenberg": variational.papenberg,
    "sparse": sparse.local_affine_flow,
}
_SPACING_PX, _DIFFERENCE_GAIN, _CAPTION_PX = 16, 4, 24


@dataclass(frozen=True)
class Drawn:
    folder: Path
    pictures: int
    before: float
    after: float
    """The mean difference between frames in 8-bit levels, unmoved and moved along the flow."""


def draw_flow(
    video: str, out: Path, method: str, start_s: float, pairs: int, device: Device
) -> Drawn:
    """One scale serves the whole clip, so the flows wait on disk until all are known."""
    if (estimate := METHODS.get(method.lower())) is None:
        raise UsageError(f"--method: none is called {method}{suggestion(method, METHODS)}")
    lengths, differences = [], []
    with TemporaryFile() as spool, naming(video):
        for picture, flow, before, after in _pairs(video, start_s, pairs, estimate, device):
            lengths.append(float(np.percentile(np.hypot(*flow), 90)))
            differences.append((float(before.mean()), float(after.mean())))
            for array in (picture, flow, before, after):
                np.save(spool, array)
        if not lengths:
            raise BadSource(f"has no two frames from {start_s:g} s on")
        spool.seek(0)
        store, longest = FolderStore.new_in(out), max(0.25, float(np.median(lengths)))
        for number in range(len(lengths)):
            sheet = _sheet(longest, *(np.load(spool) for _ in range(4)))
            store.write(f"{number:06d}.png", cv2.imencode(".png", sheet[..., ::-1])[1].tobytes())
    return Drawn(store.root, len(lengths), *map(fmean, zip(*differences, strict=True)))


def _pairs(
    video: str, start_s: float, count: int, estimate: FlowEstimator, device: Device
) -> Iterator[tuple[np.ndarray, ...]]:
    (store, entry), where = find_file(video), claim_device(device)
    with store.reading(entry) as reader, open_reel(reader, Settings(), start_s, exact=True) as reel:
        pictures = (
            reel.picture(frame) for _, frame in islice(reel.within(Span(start_s)), count + 1)
        )
        for own, following in pairwise(pictures):
            frame, other = (picture.luma[None].to(where) for picture in (own, following))
            flow = estimate(frame, other)
            before, after = ((frame - seen).abs()[0, 0] for seen in (other, warp(other, flow)))
            arrays = (part.cpu().numpy() for part in (flow[0], before, after))
            yield to_rgb(own, reel.shape.picture), *arrays


def _sheet(longest_px: float, *arrays: np.ndarray) -> np.ndarray:
    picture, flow, *differences = arrays
    gain = _SPACING_PX / longest_px
    panels = {
        f"Flow; full colour is {longest_px:.1f} px": drawing.colour_wheel(flow, longest_px),
        f"Vectors, x{gain:.2g}": drawing.vectors(flow, picture, _SPACING_PX, gain),
    }
    for name, own in zip(("Difference", "Along the flow"), differences, strict=True):
        grey = (own * _DIFFERENCE_GAIN).clip(0, 255).astype(np.uint8)
        panels[f"{name}, x{_DIFFERENCE_GAIN}; mean {own.mean():.1f}"] = np.dstack([grey] * 3)
    captioned = []
    for words, panel in panels.items():
        captioned.append(np.pad(panel, ((_CAPTION_PX, 2), (2, 2), (0, 0)), constant_values=40))
        cv2.putText(captioned[-1], words, (6, 17), 0, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
    return np.vstack([np.hstack(captioned[:2]), np.hstack(captioned[2:])])
