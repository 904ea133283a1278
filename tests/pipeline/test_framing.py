from fractions import Fraction

import av
import pytest
from pydantic import ValidationError

import upreel
from tests.footage import pan, read_frames, read_luma, write_video


def anamorphic(container, video):
    video.codec_context.sample_aspect_ratio = Fraction(4, 3)


def sideways(container, video):
    video.set_display_rotation(90)


def upscale(tmp_path, clip, prepare=None, name="a.mp4", codec="libx264", **settings):
    source = write_video(tmp_path / name, clip, codec=codec, prepare=prepare)
    row = upreel.upscale(source, tmp_path / "b.mp4", upreel.Settings(steps=0, **settings))
    return tmp_path / "b.mp4", row


@pytest.mark.parametrize(
    ("prepare", "settings", "stored", "scale"),
    [
        (None, {"height": 180}, (270, 180), 3),
        (None, {"height": 400}, (600, 400), 4),
        (anamorphic, {"height": 120}, (240, 120), 2),
        (sideways, {"height": 192}, (192, 128), 2),
        (sideways, {"size": "400x192"}, (192, 400), 2),
    ],
)
def test_a_height_is_met_in_square_pixels_from_the_nearest_scale(
    tmp_path, prepare, settings, stored, scale
):
    output, receipt = upscale(tmp_path, pan(2), prepare, **settings)
    with av.open(output) as container:
        video = container.streams.video[0]
        assert (video.width, video.height, video.sample_aspect_ratio) == (*stored, 1)
    assert len(receipt.segments[0].kernel) == (9 * scale) ** 2


def test_a_size_is_padded_with_black(tmp_path):
    output, _ = upscale(tmp_path, pan(2).clamp(min=60), size="320x128")
    columns = read_luma(output).mean((0, 1))
    assert columns[:62].max() == columns[258:].max() == 0
    assert columns[64:256].min() > 40


def test_an_odd_size_survives_times_three(tmp_path):
    output, _ = upscale(tmp_path, pan(2, 33, 49), name="a.mkv", codec="ffv1", scale=3)
    assert [(frame.width, frame.height) for frame in read_frames(output)] == [(147, 99)] * 2


@pytest.mark.parametrize("typed", ["1920X1080", " 1920 × 1080", "1920:1080"])
def test_a_size_can_be_typed_in_the_usual_ways(typed):
    assert upreel.Settings(size=typed) == upreel.Settings(size="1920x1080")


@pytest.mark.parametrize(
    "settings", [{"size": "1080p"}, {"height": 721}, {"height": 720, "scale": 3}]
)
def test_unclear_sizes_are_refused(settings):
    with pytest.raises(ValidationError):
        upreel.Settings(**settings)
