"""Every frame comes out once, in order, at its time, and in its place against the sound."""

from fractions import Fraction
from itertools import accumulate

import av
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pipeline.media.decoder import Decoder
from pipeline.stages import scan
from tests.footage import numbered, numbers, read_frames, read_luma, write_video
from tests.titles import upscale


@settings(max_examples=60)
@given(
    steps_ms=st.lists(st.sampled_from([40] * 4 + [2, 17, 33, 500]), min_size=0, max_size=45),
    start_ms=st.sampled_from([0, 80, 10_000]),
    source=st.sampled_from(
        ["libx264.mp4", "libx264.mkv", "libx264.ts", "libx264.flv", "mpeg4.mov", "libvpx.webm"]
    ),
    gop=st.integers(1, 20),
    b_frames=st.integers(0, 3),
    open_gop=st.booleans(),
    segment=st.integers(1, 16),
    output=st.sampled_from(["x264.mp4", "x264.mkv", "x264.mov", "ffv1.mkv"]),
)
def test_over_random_times_groups_containers_and_segments(
    tmp_path_factory, steps_ms, start_ms, source, gop, b_frames, open_gop, segment, output
):
    times = list(accumulate(steps_ms, initial=start_ms))
    options = {"g": str(gop), "bf": str(b_frames), "b": "2M"}
    if source.startswith("libx264"):
        options["x264-params"] = f"open-gop={int(open_gop)}:scenecut=0:b-adapt=0"
    assume(len(times) > 8 or not source.endswith(".ts"))  # too little for FFmpeg to recognise
    path, (codec, suffix) = tmp_path_factory.mktemp("time") / source, output.split(".")
    write_video(path, numbered(len(times)), codec=path.stem, times_ms=times, options=options)
    expected = np.array([frame.time for frame in read_frames(path)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan, "LONGEST_SEGMENT", segment)
        result, row = upscale(path, f".{suffix}", codec=codec)
    assert numbers(read_luma(result)) == list(range(len(times)))
    assert np.diff(expected) == pytest.approx(np.diff(times) / 1000, abs=0.001)
    expected -= expected[0] * source.endswith(".ts")
    assert [frame.time for frame in read_frames(result)] == pytest.approx(expected, abs=0.001)
    assert not row.damaged_packets


def spliced(tmp_path, starts_s, length=30, pid_step=0):
    """Transport streams end to end. In each, a beep sounds on frame 10."""
    pieces = []
    for number, start in enumerate(starts_s):
        muxing = {
            "output_ts_offset": str(start),
            "mpegts_start_pid": str(256 + pid_step * number),
        }
        with av.open(tmp_path / "piece.ts", "w", container_options=muxing) as output:
            video = output.add_stream("libx264", 25, {"g": "8"}, width=64, height=32)
            sound = output.add_stream("aac", 48000, layout="mono")
            samples = np.zeros((length, 1, 1920), np.float32)
            samples[10] = np.sin(np.arange(1920) / 5) / 2
            for index, plane in enumerate(numbered(length, number * length).byte().numpy()):
                frame = av.AudioFrame.from_ndarray(samples[index], "fltp", "mono")
                frame.sample_rate, frame.pts = 48000, 1920 * index
                output.mux(video.encode(av.VideoFrame.from_ndarray(plane, "gray")))
                output.mux(sound.encode(frame))
            output.mux(video.encode(None) + sound.encode(None))
        pieces.append((tmp_path / "piece.ts").read_bytes())
    (tmp_path / "a.ts").write_bytes(b"".join(pieces))
    return tmp_path / "a.ts"


def beeps(path):
    with av.open(path) as container:
        loud = [
            frame.time + np.argmax(level > 0.2) / 48000
            for frame in container.decode(audio=0)
            if (level := np.abs(frame.to_ndarray()[0])).max() > 0.2
        ]
    return [time for time, last in zip(loud, [-1, *loud], strict=False) if time - last > 0.2]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize(
    "starts_s",
    [(0, 0, 0), (500, 20, 9000), (0, 5), (2**33 / 90_000 - 0.7,)],
    ids=["repeated", "unrelated", "gap", "wrapping"],
)
@pytest.mark.usefixtures("short_segments")
def test_sound_stays_with_its_frame_across_splices(tmp_path, starts_s, suffix):
    output, _ = upscale(spliced(tmp_path, starts_s), suffix)
    times = [frame.time for frame in read_frames(output)]
    assert numbers(read_luma(output)) == list(range(30 * len(starts_s)))
    assert beeps(output) == pytest.approx(times[10::30], abs=0.005)
    assert times[0] < 0.1
    assert times[-1] < 7


def test_a_recording_goes_on_where_its_tracks_are_numbered_anew(tmp_path):
    output, row = upscale(spliced(tmp_path, (0, 0), pid_step=16))
    assert set(numbers(read_luma(output))) >= set(range(30, 59))
    assert (len(beeps(output)), row.not_carried) == (2, [])


@pytest.mark.usefixtures("short_segments")
def test_a_stream_that_starts_between_keyframes_is_not_damaged(tmp_path):
    source = spliced(tmp_path, [0], 60)
    source.write_bytes(source.read_bytes()[188 * 12 :])
    shown = numbers(read_luma(source))
    output, row = upscale(source)
    assert 0 < shown[0] <= 10
    assert numbers(read_luma(output)) == shown
    assert beeps(output) == pytest.approx([read_frames(output)[10 - shown[0]].time], abs=0.005)
    assert not row.damaged_packets


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_an_edit_list_hides_what_it_hid(tmp_path, suffix):
    whole = write_video(tmp_path / "whole.mp4", numbered(30), audio="aac")
    with av.open(whole) as source, av.open(tmp_path / "a.mp4", "w") as output:
        streams = [output.add_stream_from_template(stream) for stream in source.streams]
        for packet in (packet for packet in source.demux() if packet.size):
            cut = int(Fraction(2, 5) / packet.time_base)
            packet.pts, packet.dts = packet.pts - cut, packet.dts - cut
            packet.stream = streams[packet.stream.index]
            output.mux(packet)
    output, _ = upscale(tmp_path / "a.mp4", suffix)
    assert numbers(read_luma(output)) == list(range(10, 30))
    with av.open(output) as container:
        heard = list(container.decode(audio=0))
    assert heard[0].time == pytest.approx(0, abs=0.002)
    assert sum(frame.samples for frame in heard) == pytest.approx(0.8 * 48000, abs=1024)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.h264", "a.avi", "a.flv", "spliced"])
@pytest.mark.parametrize("still", [False, True])
def test_no_segment_decodes_the_title_from_its_start(tmp_path, monkeypatch, name, still):
    monkeypatch.setattr(scan, "LONGEST_SEGMENT", 20)
    luma = numbered(1).expand(240, -1, -1) if still else numbered(240)
    if name == "spliced":
        piece = write_video(tmp_path / "a.ts", luma[:60], options={"g": "10"})
        (source := piece).write_bytes(piece.read_bytes() * 4)
    else:
        source = write_video(tmp_path / name, luma, options={"g": "10"})
    decoded, decode = [], Decoder._decode
    monkeypatch.setattr(Decoder, "_decode", lambda *given: decoded.append(0) or decode(*given))
    assert upscale(source)[1].frames == 240
    # Scanning, studying, upscaling and verifying come to seven passes; from the start, over thirty.
    assert len(decoded) < 9 * 240
