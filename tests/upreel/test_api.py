import hashlib
import json

import av
import numpy as np
import pytest
import torch

import upreel
from tests.degraded import BLURRED, degraded
from tests.footage import numbered, numbers, pan, psnr, read_luma, write_video
from tests.stages import PLAIN


def test_frames_in_memory_come_back_larger_sharper_and_of_their_own_type():
    sharp = pan(4, 192, 256)
    grey = degraded(sharp, BLURRED)[0][:, 0].byte().numpy()
    ours, plain = (upreel.upscale_frames(grey, own) for own in (upreel.Settings(steps=2), PLAIN))
    assert (ours.shape, ours.dtype) == ((4, 192, 256), np.uint8)
    assert (
        psnr(torch.from_numpy(ours).float(), sharp)
        > psnr(torch.from_numpy(plain).float(), sharp) + 1
    )


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535), (np.float32, 1)])
def test_a_flat_colour_keeps_its_value(dtype, white):
    frames = [np.full((17, 21, 3), np.array([0.9, 0.2, 0.4]) * white, dtype)] * 2
    output = upreel.upscale_frames(frames, upreel.Settings(model="lanczos", scale=3))
    assert (output.shape, output.dtype) == ((2, 51, 63, 3), dtype)
    assert np.allclose(output, frames[0][0, 0], atol=1e-4 * white, rtol=0)


@pytest.mark.parametrize(
    "frames",
    [
        np.zeros((32, 32, 3), np.uint8),
        np.zeros((1, 3, 32, 32), np.uint8),
        np.full((1, 32, 32), 200.0),
    ],
)
def test_frames_of_another_layout_raise_a_named_error(frames):
    with pytest.raises(upreel.BadSource):
        upreel.upscale_frames(frames)


@pytest.mark.parametrize(
    ("name", "sound"), [("a.mp4", "aac"), ("a.ts", "mp2"), ("a.mkv", "flac"), ("a.h264", None)]
)
def test_an_excerpt_holds_exactly_its_frames_and_their_sound(tmp_path, name, sound):
    source = write_video(tmp_path / name, numbered(200), audio=sound, options={"g": "60"})
    upreel.upscale(source, output := tmp_path / "out.mp4", PLAIN, start=5, duration=1)
    assert numbers(read_luma(output)) == list(range(125, 150))
    with av.open(output) as container:
        assert [float(own.duration * own.time_base) for own in container.streams] == pytest.approx(
            [1] * (1 + bool(sound)), abs=0.08
        )
    with pytest.raises(upreel.BadSource, match=f"{name}: has no frame"):
        upreel.upscale(source, output, PLAIN, start=60)


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "mxf"])
def test_an_output_says_how_it_was_made(tmp_path, suffix):
    source, output = write_video(tmp_path / "a.mp4", pan(2)), tmp_path / f"out.{suffix}"
    row = upreel.upscale(source, output, upreel.Settings(steps=1, crf=20)).title
    with av.open(output) as container:
        (tag,) = [text for text in container.metadata.values() if text.startswith("upreel {")]
    record = json.loads(tag.removeprefix("upreel "))
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in (source, output)]
    assert [record["source_sha256"], row.output_sha256] == hashes
    assert f"{record['version']}+{record['weights']}" == row.engine
    assert (record["settings"]["steps"], record["settings"]["crf"]) == (1, 20)


def test_an_excerpt_starts_with_the_frame_that_is_on_screen(tmp_path):
    source = write_video(tmp_path / "a.mkv", numbered(6), times_ms=[0, 40, 80, 9000, 9040, 9080])
    upreel.upscale(source, output := tmp_path / "out.mp4", PLAIN, start=8, duration=1.06)
    assert numbers(read_luma(output)) == [2, 3, 4]
