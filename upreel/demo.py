"""The demo: footage with a known truth, so that the result can be scored."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np
import torch

from pipeline.compute import Compute
from pipeline.evaluation.clips import read_pictures
from pipeline.media.roundtrip import X264_REPEATABLE
from pipeline.media.signature import check_replaceable, sign
from pipeline.progress import Progress
from pipeline.settings import Settings
from pipeline.storage import FolderStore
from pipeline.summary import Summary
from upreel import api, demo_footage
from vsr.degradation.model import Degradation, Estimate, downscale_whole
from vsr.filters import enlarge, fold_filter, lanczos_filter
from vsr.scores import psnr_db

_CPU = torch.device("cpu")
_BLUR = Estimate(covariance=(0.33, 0.08, 0.2), blend=(0, 1, 0, 0), noise=2, compression=0)
_TRUTH, _SOURCE = "truth.mp4", "source/sample.mp4"


class Demo:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._store = FolderStore(self._folder, staging="")
        self.comparison = self._folder / "upscaled" / "comparison.png"

    def prepare(self, scale: int) -> None:
        width = demo_footage.WIDTH // (2 * scale) * 2 * scale
        truth = [frame[:, :width].copy() for frame in demo_footage.frames()]
        self._write(_TRUTH, truth, crf=4)
        self._write(_SOURCE, _degraded(truth, scale), crf=14)

    def run(self, settings: Settings, compute: Compute, progress: Progress) -> Summary:
        source, dest = self._folder / _SOURCE, self._folder / "upscaled"
        return api.run(source, dest, settings, compute=compute, mock_s3=True, progress=progress)

    def compare(self, scale: int) -> tuple[float, float]:
        """Luma PSNR of the result and of Lanczos. Also draws a detail of each shot."""
        newest = max(self._folder.glob("upscaled/videos/sample.*"), key=lambda p: p.stat().st_mtime)
        truth, ours = _luma(self._folder / _TRUTH), _luma(newest)
        plain = enlarge(_luma(self._folder / _SOURCE), fold_filter(lanczos_filter(scale)))
        shown = torch.stack([plain, ours, truth])[:, 20 :: demo_footage.SHOT_FRAMES, 0]
        sheet = shown[..., 120:320, 150:470].permute(1, 2, 0, 3).flatten(0, 1).flatten(1)
        cv2.imwrite(str(self.comparison), ((sheet - 16) * 255 / 219).clamp(0, 255).byte().numpy())
        ours_db, plain_db = (psnr_db(clip, truth, border_px=8).mean() for clip in (ours, plain))
        return float(ours_db), float(plain_db)

    def _write(self, key: str, frames: Iterable[np.ndarray], crf: int) -> None:
        check_replaceable(self._store, key)
        pictures = [av.VideoFrame.from_ndarray(frame, "rgb24") for frame in frames]
        with self._store.writing(key) as file, av.open(file, "w", "mp4") as output:
            options = {"crf": str(crf), "preset": "veryfast", "x264-params": X264_REPEATABLE}
            video = output.add_stream("libx264", demo_footage.RATE, options)
            audio = output.add_stream("aac", demo_footage.SAMPLE_RATE, layout="mono")
            assert isinstance(video, av.VideoStream)
            video.width, video.height, video.thread_count = pictures[0].width, pictures[0].height, 1
            sign(output, video)
            chimes = av.AudioFrame.from_ndarray(demo_footage.sound()[None], "fltp", "mono")
            chimes.sample_rate, chimes.pts = demo_footage.SAMPLE_RATE, 0
            for sound in (chimes, None):
                output.mux(audio.encode(sound))
            for picture in (*pictures, None):
                output.mux(video.encode(picture))


def _degraded(truth: list[np.ndarray], scale: int) -> Iterator[np.ndarray]:
    kernel, rng = Degradation.of([_BLUR], scale, _CPU).kernel, np.random.default_rng(0)
    for frame in truth:
        colours = torch.from_numpy(frame).permute(2, 0, 1)[None].float()
        small = downscale_whole(colours, kernel, scale)
        pixels = small[0].permute(1, 2, 0).numpy()
        noisy = pixels + rng.normal(0, _BLUR.noise, (*pixels.shape[:2], 1))
        yield np.ascontiguousarray(noisy.round().clip(0, 255), np.uint8)


def _luma(path: Path) -> torch.Tensor:
    return torch.stack([own.luma for own, _ in read_pictures(FolderStore(path.parent), path.name)])
