"""Whole files through the stages, with Lanczos and short segments: is anything lost?"""

from fractions import Fraction

import av
import numpy as np
import pytest
from torch.nn import functional as F

import upreel
from tests.footage import pan, read_frames, read_luma, write_video
from tests.titles import upscale

pytestmark = pytest.mark.usefixtures("short_segments")


def assert_same_pictures(source, output):
    before, after = read_luma(source), F.avg_pool2d(read_luma(output), 2)
    assert after.shape == before.shape
    nearest = (after[:, None] - before).abs().mean((2, 3)).argmin(1)
    assert nearest.tolist() == list(range(len(before)))


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {"g": "5", "x264-params": "open-gop=1"}),
        ("a.ts", "mpeg2video", {"g": "6", "bf": "2"}),
        ("a.mpg", "mpeg1video", {"g": "6", "bf": "2"}),
        ("a.avi", "mpeg4", {"g": "6", "bf": "2"}),
        ("a.h264", "libx264", {"g": "5"}),
    ],
)
def test_every_frame_comes_out_once_and_in_order(tmp_path, name, codec, options):
    source = write_video(tmp_path / name, pan(30), codec=codec, options=options)
    output, row = upscale(source)
    assert row.segments == 5
    assert_same_pictures(source, output)
    assert np.diff([frame.time for frame in read_frames(output)]) == pytest.approx([0.04] * 29)


@pytest.mark.parametrize(
    ("codec", "suffix"),
    [("x264", ".mp4"), ("x265", ".mp4"), ("av1", ".mkv"), ("prores", ".mov"), ("ffv1", ".mkv")],
)
def test_each_codec_keeps_uneven_times(tmp_path, codec, suffix):
    times = [500, 540, 580, 900, 917, 950, 1000, 1200, 1240, 1280, 1300, 1400, 1500, 1501, 1600]
    source = write_video(tmp_path / "a.mkv", pan(15), times_ms=times)
    output, _ = upscale(source, suffix, codec=codec)
    assert [round(frame.time * 1000) for frame in read_frames(output)] == times
    assert_same_pictures(source, output)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("yuv422p10le", "yuv422p10le"),
        ("yuv411p", "yuv422p"),
        ("gray", "yuvj420p"),
        ("bgr0", "yuv444p"),
        ("yuva420p", "yuva420p"),
        ("yuv444p16le", "yuv444p16le"),
    ],
)
def test_the_default_codec_keeps_depth_chroma_alpha_and_colour(tmp_path, given, expected):
    source = write_video(tmp_path / "a.mkv", pan(3, 49, 65), codec="ffv1", pix_fmt=given)
    before, after = read_frames(source)[0], read_frames(upscale(source)[0])[0]
    assert (after.format.name, after.width, after.height) == (expected, 130, 98)
    colours = [
        frame.to_ndarray(format="rgba", src_colorspace=frame.colorspace).mean((0, 1))
        for frame in (before, after)
    ]
    assert colours[1] == pytest.approx(colours[0], abs=2)


def test_webm_alpha_is_kept_with_its_colour_tags(tmp_path):
    def prepare(container, video):
        video.codec_context.color_primaries, video.codec_context.color_trc = 9, 18

    form = {"codec": "libvpx-vp9", "pix_fmt": "yuva420p", "prepare": prepare}
    frame = read_frames(upscale(write_video(tmp_path / "a.webm", pan(3), **form))[0])[0]
    assert frame.to_ndarray(format="rgba")[..., 3].mean() < 220
    assert (frame.color_primaries, frame.color_trc) == (9, 18)


def test_a_codec_that_would_lose_chroma_is_refused(tmp_path):
    source = write_video(tmp_path / "a.mkv", pan(2), pix_fmt="yuv444p")
    with pytest.raises(upreel.BadSource, match=r"a\.mkv: av1 cannot hold its yuv444p"):
        upscale(source, codec="av1")


@pytest.mark.parametrize(
    ("codec", "suffix"), [("x264", ".mp4"), ("x264", ".mkv"), ("ffv1", ".mkv")]
)
def test_sound_tags_chapters_and_geometry_are_kept(tmp_path, codec, suffix):
    def prepare(container, video):
        container.metadata["title"] = "Reel ü"
        chapter = {"id": 1, "start": 0, "end": 400, "time_base": Fraction(1, 1000)}
        container.set_chapters([chapter | {"metadata": {"title": "One"}}])
        video.codec_context.sample_aspect_ratio = Fraction(4, 3)
        video.codec_context.color_primaries, video.codec_context.color_trc = 9, 18
        video.set_display_rotation(90)

    def sound(path):
        with av.open(path) as container:
            return [bytes(packet) for packet in container.demux(audio=0)]

    source = write_video(tmp_path / "a.mp4", pan(10), audio="aac", prepare=prepare)
    output, row = upscale(source, suffix, codec=codec)
    assert row.not_carried == []
    assert sound(output) == sound(source)
    with av.open(output) as container:
        frame = next(container.decode(video=0))
        assert container.metadata["title"] == "Reel ü"
        assert container.chapters()[0]["metadata"]["title"] == "One"
        assert container.streams.audio[0].language == "fra"
        assert container.streams.video[0].sample_aspect_ratio == Fraction(4, 3)
        assert (frame.rotation, frame.color_primaries, frame.color_trc) == (90, 9, 18)


def test_sound_that_the_container_does_not_take_becomes_pcm(tmp_path):
    source = write_video(tmp_path / "a.mkv", pan(10), audio="mp2")
    with av.open(upscale(source, ".mp4")[0]) as container:
        assert container.streams.audio[0].name == "pcm_s16le"
        assert sum(f.samples for f in container.decode(audio=0)) == pytest.approx(19200, abs=1200)


def test_what_cannot_be_carried_is_named(tmp_path):
    def prepare(container, video):
        container.add_attachment("font.ttf", "font/ttf", b"glyphs")

    source = write_video(tmp_path / "a.mkv", pan(2), prepare=prepare)
    assert upscale(source, ".mp4")[1].not_carried == ["attachment track 1"]
    assert upscale(source, ".mkv")[1].not_carried == []
