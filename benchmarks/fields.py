"""Interlaced copies of sharp progressive clips: upreel against bwdif followed by Lanczos."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import av
import numpy as np
import typer

from benchmarks.clips import Clip, frame_psnr_db, read_clips, table_row, upscaled
from pipeline.settings import Preset, Settings


def main(
    sharp: Annotated[Path, typer.Argument(help="A folder of sharp progressive clips.")],
    preset: Preset = "balanced",
    frames: int = 30,
) -> None:
    print(f"{'Luma PSNR, dB':34}{'bwdif':>10}{'upreel':>10}")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, truth in read_clips(sharp, frames):
            source = _interlaced(truth.halved()).write(Path(scratch, "interlaced.mkv"))
            plain = Settings(model="lanczos", fields="progressive")
            outputs = upscaled(_bwdif(source), plain), upscaled(source, Settings(preset=preset))
            count = len(outputs[0].luma)
            # Where upreel chooses a lower rate, each field is scored by the frame shown then.
            shown = (o.luma[np.arange(count) * len(o.luma) // count] for o in outputs)
            rows.append([float(frame_psnr_db(luma, truth.luma[:count]).mean()) for luma in shown])
            print(table_row(name, rows[-1]), flush=True)
    print(table_row("mean", np.mean(rows, 0)))


def _interlaced(clip: Clip) -> Clip:
    """Top field first."""
    luma, chroma = (planes[:-1:2].clone() for planes in (clip.luma, clip.chroma))
    luma[:, :, 1::2], chroma[:, :, 1::2] = clip.luma[1::2, :, 1::2], clip.chroma[1::2, :, 1::2]
    return Clip(luma, chroma)


def _bwdif(source: Path) -> Path:
    path = source.with_name("bwdif.mkv")
    with av.open(str(source)) as container, av.open(str(path), "w") as output:
        video, graph = container.streams.video[0], av.filter.Graph()
        nodes = graph.add_buffer(video), graph.add("bwdif", "send_field:tff")
        graph.link_nodes(*nodes, graph.add("buffersink")).configure()

        def filtered() -> Iterator[av.VideoFrame]:
            for frame in [*container.decode(video), None]:
                graph.vpush(frame)
                with suppress(av.BlockingIOError, av.EOFError):
                    while True:
                        yield graph.vpull()

        stream = output.add_stream("ffv1", 50, width=video.width, height=video.height)
        assert isinstance(stream, av.VideoStream)
        for frame in [*filtered(), None]:
            output.mux(stream.encode(frame))
    return path


if __name__ == "__main__":
    typer.run(main)
