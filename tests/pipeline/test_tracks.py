"""Sound, subtitles, captions and tags come out as they went in."""

from fractions import Fraction

import av
import numpy as np
import pytest

import upreel
from pipeline.media.captions import caption_data, caption_units
from pipeline.media.tracks.copier import TrackCopier
from tests.footage import numbered, pan, read_frames, woven, write_video
from tests.titles import upscale

pytestmark = pytest.mark.usefixtures("short_segments")


def sound(path):
    with av.open(path) as container:
        samples = {stream.index: [] for stream in container.streams.audio}
        for packet in container.demux(container.streams.audio):
            samples[packet.stream.index] += [frame.to_ndarray()[0] for frame in packet.decode()]
    return np.stack([np.concatenate(track) for track in samples.values()])


@pytest.mark.parametrize("suffix", [".mov", ".mkv", ".mxf", ".mp4"])
@pytest.mark.parametrize(("name", "codec"), [("a.mxf", "pcm_s24le"), ("a.mov", "pcm_s24be")])
def test_sixteen_mono_tracks_come_out_bit_exact_and_in_order(tmp_path, name, codec, suffix):
    samples = np.random.default_rng(0).integers(-(2**23), 2**23, (16, 10 * 1920), np.int32) << 8
    with av.open(tmp_path / name, "w") as output:
        video = output.add_stream("mpeg2video", 25, width=64, height=32)
        streams = [output.add_stream(codec, 48000, layout="mono") for _ in samples]
        for index, plane in enumerate(numbered(10).byte().numpy()):
            output.mux(video.encode(av.VideoFrame.from_ndarray(plane, "gray")))
            for stream, track in zip(streams, samples.reshape(16, 10, 1, -1), strict=True):
                frame = av.AudioFrame.from_ndarray(track[index], "s32", "mono")
                frame.sample_rate, frame.pts = 48000, 1920 * index
                output.mux(stream.encode(frame))
        output.mux(video.encode(None))
    result, row = upscale(tmp_path / name, suffix)
    assert np.array_equal(sound(result), samples)
    assert row.not_carried == []


@pytest.mark.parametrize("suffix", [".mov", ".mxf"])
def test_pcm_keeps_its_place_after_a_late_start_and_a_gap(tmp_path, suffix):
    with av.open(tmp_path / "a.mkv", "w") as output:
        video = output.add_stream("ffv1", 25, width=64, height=32)
        stream = output.add_stream("pcm_s16le", 48000, layout="mono")
        for index, plane in enumerate(numbered(20).byte().numpy()):
            output.mux(video.encode(av.VideoFrame.from_ndarray(plane, "gray")))
            frame = av.AudioFrame.from_ndarray(np.full((1, 1920), index, np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = 48000, 1920 * index
            output.mux(stream.encode(frame) if index in (3, 4, 15) else [])
    with av.open(upscale(tmp_path / "a.mkv", suffix)[0]) as container:
        frames = list(container.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    assert frames[0].time + np.argmax(samples == 15) / 48000 == pytest.approx(0.6, abs=0.002)


@pytest.mark.parametrize(
    ("name", "codec", "suffix"),
    [("a.mp4", "mov_text", ".mkv"), ("a.mkv", "subrip", ".mp4"), ("a.mp4", "mov_text", ".mov")],
)
def test_subtitles_keep_their_words_times_and_language(tmp_path, name, codec, suffix):
    def prepare(container, video):
        stream = container.add_stream(codec, time_base=Fraction(1, 1000))
        stream.codec_context.subtitle_header = b"[Script Info]\nScriptType: v4.00+\n"
        stream.metadata["language"], stream.disposition = "deu", av.stream.Disposition.forced
        text = "Grüße".encode()
        packet = av.Packet(len(text).to_bytes(2) * (codec == "mov_text") + text)
        packet.stream, packet.time_base = stream, Fraction(1, 1000)
        packet.pts, packet.dts, packet.duration = 120, 120, 200
        container.mux(packet)

    output, row = upscale(write_video(tmp_path / name, pan(12), prepare=prepare), suffix)
    with av.open(output) as container:
        stream = container.streams.subtitles[0]
        assert (stream.language, row.not_carried) == ("deu", [])
        assert suffix == ".mov" or stream.disposition & av.stream.Disposition.forced
        shown = [
            (
                line.dialogue.decode(),
                packet.pts * stream.time_base,
                packet.duration * stream.time_base,
            )
            for packet in container.demux(stream)
            for line in packet.decode()
            if line.dialogue
        ]
    assert shown == [("Grüße", Fraction(3, 25), Fraction(1, 5))]


def captioned(tmp_path, luma):
    """Each frame has a pair of letters on line 21, and two bytes of a digital caption."""
    plain = write_video(tmp_path / "plain.mp4", luma, options={"crf": "8"})
    with av.open(plain) as source, av.open(tmp_path / "a.mp4", "w") as output:
        video = output.add_stream_from_template(source.streams.video[0])
        for packet in (packet for packet in source.demux() if packet.size):
            frame = int(packet.pts * packet.time_base * 25)
            data = bytes([0xFC, 65 + frame, 97, 0xFD, 0x80, 0x80, 0xFE, 0, frame])
            copy = av.Packet(caption_units(data, "h264", 25) + bytes(packet))
            copy.stream, copy.time_base = video, packet.time_base
            copy.pts, copy.dts, copy.is_keyframe = packet.pts, packet.dts, packet.is_keyframe
            copy.duration = packet.duration
            output.mux(copy)
    return tmp_path / "a.mp4"


@pytest.mark.parametrize(("codec", "suffix"), [("x264", ".mp4"), ("x265", ".mkv")])
def test_closed_captions_stay_on_their_frames(tmp_path, codec, suffix):
    source = captioned(tmp_path, pan(12))
    output, row = upscale(source, suffix, codec=codec)
    before, after = (list(map(caption_data, read_frames(path))) for path in (source, output))
    assert (after, row.not_carried) == (before, [])
    assert after[5] == b"\xfcFa\xfd\x80\x80\xfe\x00\x05"


def test_closed_captions_are_neither_doubled_nor_lost_when_the_rate_doubles(tmp_path):
    source = captioned(tmp_path, woven(pan(24, step=(0.5, 3)), list(range(24))))
    before, after = (list(map(caption_data, read_frames(p))) for p in (source, upscale(source)[0]))
    assert [a + b for a, b in zip(after[::2], after[1::2], strict=True)] == before
    assert upscale(source, codec="ffv1")[1].not_carried == ["closed captions"]


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".mxf"])
def test_tags_of_any_name_are_kept(tmp_path, suffix):
    def prepare(container, video):
        container.metadata.update(title="Reel 4", accession="1987.12")

    source = write_video(tmp_path / "a.mkv", pan(2), prepare=prepare)
    with av.open(upscale(source, suffix)[0]) as container:
        tags = {k.lower().removeprefix("comment_"): v for k, v in container.metadata.items()}
    assert (tags["title"], tags["accession"]) == ("Reel 4", "1987.12")


def test_a_track_that_comes_out_changed_is_not_published(tmp_path, monkeypatch):
    packets = TrackCopier.packets

    def lossy(copier):
        return (packet for number, packet in enumerate(packets(copier)) if number != 3)

    monkeypatch.setattr(TrackCopier, "packets", lossy)
    with pytest.raises(upreel.BadOutput, match="track 1 of the output differs"):
        upscale(write_video(tmp_path / "a.mp4", pan(10), audio="aac"))
    assert not (tmp_path / "out.mkv").exists()


@pytest.mark.parametrize("codec", ["x264", "prores", "ffv1"])
def test_mxf_takes_other_sound_as_pcm_and_refuses_a_variable_rate(tmp_path, codec):
    output, _ = upscale(write_video(tmp_path / "a.mp4", pan(10), audio="aac"), ".mxf", codec=codec)
    assert (len(read_frames(output)), sound(output).size) == (10, pytest.approx(38400, abs=2048))
    with pytest.raises(upreel.BadSource, match="only constant"):
        upscale(write_video(tmp_path / "b.mkv", pan(3), times_ms=[0, 40, 300]), ".mxf")


def test_sound_that_starts_far_into_a_program_stream_is_carried(tmp_path):
    with av.open(tmp_path / "a.vob", "w") as output:
        video = output.add_stream("mpeg2video", 25, {"g": "50"}, width=64, height=32)
        stream = output.add_stream("mp2", 48000, layout="mono")
        for index, plane in enumerate(pan(400, 32, 64).byte().numpy()):
            output.mux(video.encode(av.VideoFrame.from_ndarray(plane, "gray")))
            frame = av.AudioFrame.from_ndarray(np.ones((1, 1920), np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = 48000, 1920 * index
            output.mux(stream.encode(frame) if index >= 380 else [])
        output.mux(video.encode(None))
    with av.open(tmp_path / "a.vob") as container:
        assert not any(stream.rate for stream in container.streams.audio)
    with av.open(upscale(tmp_path / "a.vob")[0]) as container:
        assert next(container.decode(audio=0)).time == pytest.approx(15.2, abs=0.05)
