"""Only the resolution changes: not levels, colour, shape or what is shown."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
import torch

import upreel
from pipeline import adaptation
from pipeline.media.header import read_header
from pipeline.media.picture import plane_views
from tests.footage import pan, read_frames, read_luma, write_planes, write_video
from tests.titles import upscale


def grey_chroma(luma, level=128):
    return [luma, *torch.full((2, len(luma), luma.shape[1] // 2, luma.shape[2] // 2), level)]


def header(path):
    with av.open(path) as container:
        return read_header(container, container.streams.video[0])


def geometry(path):
    with av.open(path) as container:
        video = container.streams.video[0]
        return video.width, video.height, video.sample_aspect_ratio


@pytest.mark.parametrize(
    ("size", "expected"),
    [((576, 720), (5, 5, 6)), ((480, 720), (6, 6, 6)), ((720, 1280), (1, 1, 1))],
)
def test_untagged_video_gets_the_tags_that_a_player_assumed(tmp_path, size, expected):
    (frame,) = read_frames(upscale(write_planes(tmp_path / "a.mkv", grey_chroma(pan(1, *size))))[0])
    assert (frame.colorspace, frame.color_primaries, frame.color_trc) == expected


def test_levels_below_black_and_above_white_survive(tmp_path):
    luma = pan(3, 64, 96)
    luma[:, 8:28, 8:40], luma[:, 36:56, 8:40] = 4, 250
    source = write_planes(tmp_path / "a.mkv", grey_chroma(luma))
    plane = plane_views(read_frames(upscale(source, model="cascade", steps=0)[0])[1])[0]
    levels = [plane[28:44, 32:64].mean(), plane[84:100, 32:64].mean()]
    assert levels == pytest.approx([4, 250], abs=1)


def test_full_range_keeps_its_look_in_prores(tmp_path):
    source = write_video(tmp_path / "a.avi", pan(2), codec="mjpeg", pix_fmt="yuvj420p")
    output, _ = upscale(source, ".mov", codec="prores")
    assert read_luma(output).quantile(0.9) == pytest.approx(read_luma(source).quantile(0.9), abs=3)


def test_alpha_goes_into_quicktime_as_prores_and_is_refused_by_mp4(tmp_path):
    source = write_video(tmp_path / "a.mov", pan(2), codec="png", pix_fmt="rgba")
    output, row = upscale(source, ".mov")
    assert row.codec == "prores"
    assert read_frames(output)[0].to_ndarray(format="rgba")[..., 3].mean() < 220
    with pytest.raises(upreel.BadSource, match="mp4 cannot hold"):
        upscale(source, ".mp4")


@pytest.mark.parametrize(
    ("siting", "place", "kept"),
    [("left", (0.5, 0), "left"), ("center", (0.5, 0.5), "left"), ("topleft", (0, 0), "topleft")],
)
def test_chroma_stays_where_it_was(tmp_path, siting, place, kept):
    """Each chroma plane is a ramp that spells a position on luma's grid."""
    down, across = ((2 * torch.arange(16.0) + offset) * 24 + 100 for offset in place)
    planes = [
        torch.full((1, 32, 32), 500),
        down.view(1, 16, 1).expand(1, 16, 16),
        across.expand(1, 16, 16),
    ]
    options = {"chroma_sample_location": siting}
    source = write_planes(tmp_path / "a.mkv", planes, "yuv420p10le", options=options)
    output, _ = upscale(source, codec="ffv1")
    _, u, v = plane_views(read_frames(output)[0])
    # The output's luma sample n lies at the source's n / 2 - 0.25.
    expected = [(31 + offset) / 2 - 0.25 for offset in (0.5 * (kept == "left"), 0)]
    found = [(plane[12:20, 12:20].mean() - 100) / 24 for plane in (u, v)]
    assert found == pytest.approx(expected, abs=0.05)
    assert header(output).siting == kept


@pytest.mark.parametrize(
    ("codec", "suffix"),
    [(None, ".mp4"), ("x265", ".mkv"), ("av1", ".mp4"), ("prores", ".mov"), ("ffv1", ".mkv")],
)
def test_hdr10_metadata_is_kept(tmp_path, codec, suffix):
    def hdr(path):
        data = read_frames(path)[0].side_data
        ratios = np.frombuffer(data["MASTERING_DISPLAY_METADATA"], np.int32, 20)
        return [*ratios[::2] / ratios[1::2], *np.frombuffer(data["CONTENT_LIGHT_LEVEL"], np.int32)]

    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    options = {"x264-params": f"mastering-display={display}:cll=900,300"}
    options |= {"color_primaries": "bt2020", "color_trc": "smpte2084", "colorspace": "bt2020nc"}
    planes = grey_chroma(pan(3) * 4, 512)
    source = write_planes(tmp_path / "a.mkv", planes, "yuv420p10le", "libx264", options)
    output, row = upscale(source, suffix, codec=codec)
    assert hdr(output) == pytest.approx(hdr(source), abs=1e-4)
    assert (read_frames(output)[0].color_trc, row.not_carried) == (16, [])


def test_a_change_of_size_and_matrix_keeps_shape_and_colour(tmp_path):
    def piece(name, width, aspect, matrix):
        def prepare(container, video):
            video.codec_context.sample_aspect_ratio = aspect

        planes = grey_chroma(torch.full((8, 64, width), 120), 90)
        options = {"colorspace": matrix}
        return write_planes(tmp_path / name, planes, "yuv420p", "libx264", options, prepare)

    pieces = piece("1.ts", 64, Fraction(2), "smpte170m"), piece("2.ts", 96, Fraction(4, 3), "bt709")
    (source := tmp_path / "a.ts").write_bytes(b"".join(path.read_bytes() for path in pieces))
    output, row = upscale(source)
    before, after = (
        [
            f.to_ndarray(format="rgb24", src_colorspace=f.colorspace).mean((0, 1))
            for f in read_frames(p)
        ]
        for p in (source, output)
    )
    assert np.abs(np.subtract(before, after)).max() < 3
    assert geometry(output) == (192, 128, Fraction(4, 3))
    assert (row.not_carried, row.damaged_packets) == ([], 0)


def with_clean_aperture(path, width, height):
    """Puts a `clap` atom into the video's sample entry. The `moov` atom must be the last."""
    content = bytearray(path.read_bytes())
    atom = struct.pack(">I4s8i", 40, b"clap", width, 1, height, 1, 0, 1, 0, 1)
    place = content.rindex(b"moov")
    for name in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        place = content.index(name, place)
        content[place - 4 : place] = (int.from_bytes(content[place - 4 : place]) + 40).to_bytes(4)
    place = content.index(b"avcC", place) - 4
    path.write_bytes(content[:place] + atom + content[place:])
    return path


def test_a_stored_crop_is_cut_unless_the_user_says_otherwise(tmp_path):
    luma = torch.full((2, 64, 96), 235.0)
    luma[:, 8:56, 16:80] = 60
    source = with_clean_aperture(write_video(tmp_path / "a.mov", luma), 64, 48)
    output, _ = upscale(source)
    assert geometry(output) == (128, 96, 1)
    assert read_luma(output).max() < 70
    assert geometry(upscale(source, crop="None")[0]) == (192, 128, 1)


@pytest.mark.parametrize("suffix", [".mov", ".mp4", ".mkv"])
def test_a_slim_clean_aperture_is_carried_with_its_margins(tmp_path, suffix):
    source = with_clean_aperture(write_video(tmp_path / "a.mov", pan(2, 32, 360)), 352, 32)
    output, _ = upscale(source, suffix)
    assert geometry(output) == (720, 64, 1)
    assert header(output).crop.slices == (slice(0, 64), slice(8, 712))


def test_the_display_rectangle_of_an_mxf_is_honoured(tmp_path):
    luma = pan(2, 608, 720).clamp(max=180)
    luma[:, :32] = 235

    def prepare(container, video):
        video.codec_context.sample_aspect_ratio = Fraction(4 * 608, 3 * 720)

    form = {"codec": "mpeg2video", "pix_fmt": "yuv422p", "prepare": prepare}
    output, _ = upscale(write_video(tmp_path / "a.mxf", luma, **form))
    assert geometry(output) == (1440, 1152, Fraction(16, 15))
    assert read_luma(output)[:, 0].mean() < 190


@pytest.mark.parametrize("scale", [2, 3])
def test_crop_and_aspect_correct_a_file(tmp_path, scale):
    source = write_video(tmp_path / "a.mkv", pan(2), codec="ffv1")
    whole = read_luma(upscale(source, codec="ffv1", scale=scale)[0])
    output, _ = upscale(source, codec="ffv1", scale=scale, crop="60x45+7+3", aspect="16/9")
    assert geometry(output) == (60 * scale, 45 * scale, Fraction(4, 3))
    expected = whole[:, 3 * scale : 48 * scale, 7 * scale : 67 * scale]
    assert (read_luma(output) - expected)[:, 9:-9, 9:-9].abs().max() <= 1
    with pytest.raises(upreel.BadSource, match="does not lie within its 96×64 frames"):
        upscale(source, crop="90:64:10:0")


def test_bars_and_lines_of_data_stay_clean_and_are_not_studied(tmp_path, monkeypatch):
    luma = torch.full((3, 486, 160), 16.0)
    luma[:, 41:440, 9:150] = pan(3, 399, 141).clamp(min=90)
    pulses = torch.rand(3, 2, 40, generator=torch.Generator().manual_seed(0)) > 0.5
    luma[:, 1:3] = 16 + 110 * pulses.repeat_interleave(4, 2)
    studied, self_train = [], adaptation.self_train
    monkeypatch.setattr(
        adaptation, "self_train", lambda *given: studied.extend(given[1]) or self_train(*given)
    )
    source = write_planes(tmp_path / "a.mkv", grey_chroma(luma))
    output, _ = upscale(source, model="cascade", preset="fast", steps=1, codec="ffv1")
    result = torch.tensor(np.stack([plane_views(frame)[0] for frame in read_frames(output)]))
    assert min(run.min() for run in studied) >= 90
    assert torch.equal(result[:, 2:6:2, 4::8], luma[:, 1:3, 2::4].byte())
    result[:, 82:880, 18:300] = result[:, 2:6] = 16
    assert result.unique().tolist() == [16]


@pytest.mark.parametrize("typed", ["1.85", "1,85:1", " 37 / 20 ", "185x100"])
def test_an_aspect_can_be_typed_in_the_usual_ways(typed):
    assert upreel.Settings(aspect=typed).aspect == "37:20"
