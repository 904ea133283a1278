"""Interlaced and telecined footage comes out as the pictures that it was made of."""

from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from torch.nn import functional as F

from tests.footage import pan, psnr, pulldown, read_frames, read_luma, woven, write_video
from tests.titles import upscale

NTSC = Fraction(30000, 1001)
FLAGS = {"none": "", "tff": "tff=1", "bff": "bff=1"}
pytestmark = pytest.mark.usefixtures("short_segments")


def through(tmp_path, truth, frames, flag="none", name="a.mkv", **settings):
    """The output's row and file, the instant that each frame is most like, and the worst PSNR."""
    options = {"crf": "6", "x264-params": FLAGS[flag]}
    output, row = upscale(
        write_video(tmp_path / name, frames, options=options, rate=NTSC), **settings
    )
    seen = read_luma(write_video(tmp_path / "truth.mkv", truth, codec="ffv1"))
    result = F.avg_pool2d(read_luma(output), 2)
    instants = torch.cdist(result.flatten(1), seen.flatten(1)).argmin(1)
    worst = min(psnr(frame, seen[instant]) for frame, instant in zip(result, instants, strict=True))
    return row, output, instants.tolist(), worst


def moving(count, seed=0):
    return pan(count, 96, 128, seed, step=(0.6, 2.5))


def assert_rate(output, rate):
    times = [frame.time for frame in read_frames(output)]
    assert times == pytest.approx(np.arange(len(times)) / float(rate), abs=0.001)
    with av.open(output) as container:
        assert container.streams.video[0].average_rate == pytest.approx(rate, abs=0.001)


@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize("top_first", [True, False])
def test_interlaced_video_gives_a_frame_for_each_field(tmp_path, top_first, flag):
    truth = moving(24)
    frames = woven(truth, list(range(24)), top_first)
    row, output, instants, worst = through(tmp_path, truth, frames, flag)
    assert (row.fields, instants) == ("deinterlaced", list(range(24)))
    assert worst > psnr(frames, truth[::2]) + 5
    assert_rate(output, 2 * NTSC)
    assert not any(frame.interlaced_frame for frame in read_frames(output))


@pytest.mark.parametrize(
    ("flag", "top_first", "cycle"),
    [
        ("tff", True, (2, 3)),
        ("bff", True, (3, 2)),
        ("none", False, (2, 3)),
        ("bff", False, (2, 3, 3, 2)),
    ],
)
def test_telecine_is_undone(tmp_path, flag, top_first, cycle):
    truth = moving(20)
    frames = woven(truth, pulldown(0, 20, cycle), top_first)
    row, output, instants, worst = through(tmp_path, truth, frames, flag, "a.ts")
    assert (row.fields, instants) == ("inverse telecine", list(range(20)))
    assert worst > 33
    assert_rate(output, NTSC * 4 / 5)


def test_film_edited_on_video_keeps_a_constant_rate_across_its_cuts(tmp_path):
    truth = torch.cat([moving(20), moving(20, seed=1)])
    fields = pulldown(0, 20)[:36] + pulldown(20, 20)[4:]
    row, output, instants, worst = through(tmp_path, truth, woven(truth, fields))
    assert row.fields == "inverse telecine"
    assert instants == sorted(instants)
    assert {*range(14), *range(22, 40)} <= set(instants)
    assert len(instants) == pytest.approx(len(fields) / 2.5, abs=1)
    assert worst > 24
    assert_rate(output, NTSC * 4 / 5)


def test_a_programme_of_film_video_and_progressive_shots_runs_at_the_field_rate(tmp_path):
    truth = torch.cat([moving(16), moving(24, seed=1), moving(12, seed=2)])
    fields = pulldown(0, 16) + list(range(16, 40)) + pulldown(40, 12, (2,))
    row, output, instants, worst = through(tmp_path, truth, woven(truth, fields), "tff")
    assert (row.fields, instants) == ("mixed", fields)
    assert worst > 24
    assert_rate(output, 2 * NTSC)


@pytest.mark.parametrize("step", [(0.6, 2.5), (1, 0), (0, 0)])
def test_progressive_video_flagged_as_interlaced_is_left_alone(tmp_path, step):
    truth = pan(12, 96, 128, step=step)
    row, _, _, worst = through(tmp_path, truth, truth, "tff")
    assert (row.fields, row.frames) == ("progressive", 12)
    assert worst > 33


def test_fields_that_are_paired_across_frames_are_put_back(tmp_path):
    truth = moving(13)
    frames = woven(truth, pulldown(0, 13, (2,))[1:-1])
    row, _, instants, worst = through(tmp_path, truth, frames)
    assert (row.fields, instants) == ("progressive", list(range(12)))
    assert worst > psnr(frames, truth[1:]) + 5


@pytest.mark.parametrize(("fields", "frames"), [("progressive", 10), ("bff", 20), ("telecine", 8)])
def test_the_option_overrides_the_pictures(tmp_path, fields, frames):
    truth = moving(20)
    assert (
        through(tmp_path, truth, woven(truth, list(range(20))), fields=fields)[0].frames == frames
    )


@pytest.mark.parametrize(
    ("given", "fields", "suffix", "expected"),
    [
        ("01:02:03;14", list(range(20)), ".mov", "01:02:03;28"),
        ("10:00:00:29", list(range(20)), ".mkv", "10:00:00:58"),
        ("01:02:03;14", list(range(20)), ".mxf", "01:02:03;28"),
        ("01:00:00:15", pulldown(0, 12), ".mp4", "01:00:00:12"),
    ],
)
def test_timecode_names_the_same_instant(tmp_path, given, fields, suffix, expected):
    def prepare(container, video):
        video.metadata["timecode"] = given

    frames = woven(moving(20), fields)
    source = write_video(
        tmp_path / "a.mov", frames, codec="mjpeg", pix_fmt="yuvj422p", rate=NTSC, prepare=prepare
    )
    with av.open(upscale(source, suffix)[0]) as container:
        tags = container.metadata | container.streams.video[0].metadata
    assert {name.lower(): value for name, value in tags.items()}["timecode"] == expected


def test_the_deinterlacer_beats_bwdif(tmp_path):
    truth = moving(16)
    source = write_video(tmp_path / "a.mkv", woven(truth, list(range(16))), codec="ffv1")
    graph, frames, theirs = av.filter.Graph(), read_frames(source), []
    nodes = [graph.add_buffer(template=frames[0]), graph.add("bwdif", "send_field:tff")]
    graph.link_nodes(*nodes, graph.add("buffersink")).configure()
    for number, frame in enumerate([*frames, None]):
        graph.push(frame)
        theirs += [graph.pull().to_ndarray(format="gray") for _ in range(2 * bool(number))]
    seen = read_luma(write_video(tmp_path / "truth.mkv", truth, codec="ffv1"))
    ours = F.avg_pool2d(read_luma(upscale(source, codec="ffv1")[0]), 2)
    assert psnr(ours, seen) > psnr(torch.from_numpy(np.stack(theirs)).float(), seen) + 1
