"""Short clips as tensors, on their way to and from the files that the benchmarks upscale."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import torch
from torch import Tensor
from torch.nn import functional as F

import upreel
from pipeline.evaluation.clips import read_pictures
from pipeline.media.picture import plane_views
from pipeline.storage import FolderStore
from vsr.scores import psnr_db


@dataclass(frozen=True)
class Clip:
    """4:2:0, on the 8-bit scale."""

    luma: Tensor  # (T, 1, H, W)
    chroma: Tensor  # (T, 2, H / 2, W / 2)

    @classmethod
    def read(cls, path: Path, frames: int | None = None) -> "Clip":
        """Cropped to a multiple of 16."""
        pictures = [
            p for p, _ in islice(read_pictures(FolderStore(path.parent), path.name), frames)
        ]
        luma = torch.stack([picture.luma for picture in pictures])
        chroma = torch.stack([p.chroma for p in pictures if p.chroma is not None])
        height, width = (side // 16 * 16 for side in luma.shape[2:])
        return cls(luma[..., :height, :width], chroma[..., : height // 2, : width // 2])

    def halved(self) -> "Clip":
        luma, chroma = (
            F.interpolate(planes, scale_factor=0.5, mode="bicubic", antialias=True)
            for planes in (self.luma, self.chroma)
        )
        return Clip(luma, chroma)

    def write(
        self, path: Path, codec: str = "ffv1", pix_fmt: str = "yuv420p", **options: str
    ) -> Path:
        bits = 10 if "10" in pix_fmt else 8
        with av.open(f"file:{path}", "w") as output:
            stream = output.add_stream(codec, 25, options)
            assert isinstance(stream, av.VideoStream)
            stream.height, stream.width, stream.pix_fmt = *self.luma.shape[2:], pix_fmt
            for luma, chroma in zip(self.luma, self.chroma, strict=True):
                frame = av.VideoFrame(stream.width, stream.height, pix_fmt)
                for view, plane in zip(plane_views(frame), [*luma, *chroma], strict=True):
                    view[:] = (plane * 2 ** (bits - 8)).round().clamp(0, 2**bits - 1).numpy()
                output.mux(stream.encode(frame))
            output.mux(stream.encode(None))
        return path


def read_clips(folder: Path, frames: int) -> Iterator[tuple[str, Clip]]:
    for path in sorted(folder.iterdir()):
        yield path.stem, Clip.read(path, frames)


def upscaled(source: Path, settings: upreel.Settings) -> Clip:
    output = source.with_name("upscaled.mkv")
    upreel.upscale(source, output, settings.model_copy(update={"codec": "ffv1"}))
    return Clip.read(output)


def frame_psnr_db(output: Tensor, truth: Tensor) -> Tensor:
    """Of each frame, and at most 50."""
    return psnr_db(output, truth, border_px=8).clamp(max=50)


def table_row(name: str, values: Iterable[float]) -> str:
    return f"{name:34}" + "".join(f"{value:10.2f}" for value in values)
