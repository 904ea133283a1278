"""Damaged and hostile files end in a result that says so, or in a clear error."""

import shutil

import av
import numpy as np
import pytest

import upreel
from tests.footage import numbered, numbers, pan, read_frames, read_luma, write_video
from tests.titles import upscale

KINDS = {
    "a.mp4": {"audio": "aac", "muxing": {"movflags": "faststart"}},
    "a.mkv": {"audio": "flac"},
    "a.ts": {"audio": "aac"},
    "a.mpg": {"codec": "mpeg2video", "audio": "mp2"},
    "a.avi": {"codec": "mpeg4", "audio": "pcm_s16le"},
    "a.mov": {"codec": "mjpeg", "pix_fmt": "yuvj420p", "muxing": {"movflags": "faststart"}},
    "a.webm": {"codec": "libvpx", "audio": "libopus"},
    "a.flv": {"audio": "aac"},
    "a.mxf": {"codec": "mpeg2video", "audio": "pcm_s16le"},
}
pytestmark = pytest.mark.usefixtures("short_segments")


@pytest.mark.parametrize("name", KINDS)
def test_seeded_truncations_and_flips(tmp_path, name):
    source = write_video(tmp_path / name, pan(12, 32, 48), options={"g": "4"}, **KINDS[name])
    clean, rng, results = source.read_bytes(), np.random.default_rng(0), 0
    for case in range(30):
        content = np.frombuffer(clean, np.uint8).copy()
        if case % 3 == 0:
            content = content[: rng.integers(len(content))]
        else:
            places = rng.integers(len(content) // (1, 8)[case % 2], size=rng.integers(1, 30))
            content[places] ^= rng.integers(1, 256, len(places), np.uint8)
        source.write_bytes(content.tobytes())
        try:
            output, row = upscale(source, (".mkv", ".mp4")[case // 3 % 2])
        except upreel.UpreelError as error:
            assert str(error).startswith(f"{source}: ")  # noqa: PT017
        else:
            assert len(read_frames(output)) == row.frames
            output.unlink()
            results += 1
        assert list(tmp_path.iterdir()) == [source]
    assert results >= 10


@pytest.mark.parametrize("name", KINDS)
def test_a_cut_off_file_goes_as_far_as_it_can_and_never_passes_as_clean(tmp_path, name):
    source = write_video(tmp_path / name, pan(40), options={"g": "4"}, **KINDS[name])
    assert upscale(source)[1].damaged_packets == 0
    with av.open(source) as container:
        packets = [p for p in container.demux(video=0) if p.is_keyframe and p.pos]
    middle = packets[len(packets) // 2]
    source.write_bytes(source.read_bytes()[: middle.pos + middle.size // 2])
    _, row = upscale(source)
    assert 4 < row.frames < 40
    assert row.damaged_packets


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4"])
def test_frames_after_a_broken_stretch_keep_their_times(tmp_path, name):
    muxing = {"cluster_time_limit": "200"} if name == "a.mkv" else None
    source = write_video(tmp_path / name, numbered(90), options={"g": "10"}, muxing=muxing)
    with av.open(source) as container:
        places = [packet.pos for packet in container.demux(video=0)]
    content = bytearray(source.read_bytes())
    content[places[33] : places[45]] = bytes(places[45] - places[33])
    source.write_bytes(content)
    output, row = upscale(source)
    assert row.damaged_packets
    assert numbers(read_luma(output))[-30:] == list(range(60, 90))
    assert read_frames(output)[-1].time == pytest.approx(89 / 25, abs=0.001)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile private.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_cannot_open_other_files(tmp_path, name, text):
    private = write_video(tmp_path / "private.ts", pan(3))
    (tmp_path / name).write_text(text.format(private))
    with pytest.raises(upreel.BadSource, match="not a video"):
        upscale(tmp_path / name)


def test_frames_past_the_limit_are_refused_unread(tmp_path):
    (source := tmp_path / "a.y4m").write_bytes(
        b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n" + bytes(99)
    )
    with pytest.raises(upreel.BadSource, match="16000×16000; upreel takes"):
        upscale(source)


@pytest.mark.parametrize(
    "name",
    ["a b'\"#[1].MP4", "%03d 100%.mkv", "-x: y.mov", "影片 é.ts", "concat:a|b.mkv", "\udce9.mkv"],
)
def test_any_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.move(write_video(tmp_path / f"plain{name[name.rindex('.') :].lower()}", pan(2)), name)
    upreel.upscale(name, f"{name}.MKV", upreel.Settings(model="lanczos"))
    assert sorted(path.name for path in tmp_path.iterdir()) == [name, f"{name}.MKV"]


def test_damage_to_the_sound_alone_is_counted(tmp_path):
    source = write_video(tmp_path / "a.mp4", pan(12), audio="aac")
    with av.open(source) as container:
        packet = list(container.demux(audio=0))[9]
    content = bytearray(source.read_bytes())
    content[packet.pos : packet.pos + packet.size] = b"\x55" * packet.size
    source.write_bytes(content)
    assert upscale(source)[1].damaged_packets == 1
