import subprocess
import sys

import pytest

from pipeline.records import TitleRow
from tests.footage import pan, read_frames, write_video
from upreel.progress_bar import ProgressBar
from vsr.priors import read_cascade


@pytest.mark.parametrize(("preset", "scale"), [("fast", 4), ("balanced", 2), ("best", 3)])
def test_upscale_writes_its_output_and_nothing_else(upreel, tmp_path, preset, scale):
    result = upreel(f"upscale in.mp4 new/[b]out.mkv --preset {preset} --scale {scale} --steps 1")
    assert result.exit_code == 0
    assert f"new/[b]out.mkv: 96×64 → {96 * scale}×{64 * scale}, 3 frames" in result.stdout
    (output,) = (tmp_path / "new").iterdir()
    assert read_frames(output)[0].width == 96 * scale


@pytest.mark.parametrize("size", [(1, 16, 16), (2, 17, 33)])
def test_the_smallest_clips_go_through_the_engine(upreel, tmp_path, size):
    write_video(tmp_path / "tiny.mkv", pan(*size), codec="ffv1")
    assert upreel("upscale tiny.mkv out.mp4 --steps 2").exit_code == 0
    assert len(read_frames(tmp_path / "out.mp4")) == size[0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("upscale absent.mp4 out.mp4", "absent.mp4: no such file"),
        ("upscale in.mp4 ./in.mp4 --overwrite", "would replace its source"),
        ("upscale in.mp4 out.avi", "ends in .mp4, .mov, .mkv"),
        ("upscale in.mp4 out.mp4 --codec ffv1", "ffv1 does not go in .mp4"),
        ("upscale in.mp4 out.mp4 --scale 5", "--scale"),
        ("upscale in.mp4 out.mkv --codec ffv1 --crf 3", "ffv1 has no crf"),
        ("upscale in.mp4 out.mkv --container mov", "does not end in .mov"),
        ("upscale in.mp4 out.mkv --crop 10x10", "--crop"),
        ("upscale in.mp4 out.mkv --aspect wide", "--aspect"),
        ("run in.mp4 out --codec av1 --container mov", "av1 does not go in .mov"),
        ("upscale in.mp4 out.mp4 --model vespcm", "did you mean vespcn?"),
        ("upscale in.mp4 out.mp4 --model mitzel --steps 3", "nothing to train"),
        ("upscale in.mp4 out.mp4 --kernel absent.npy", "absent.npy: no such file"),
        ("upscale in.mp4 out.mp4 --model frvsr --weights in.mp4", "holds none of upreel's weights"),
        ("upscale in.mp4 out.mp4 --metric nima", "cannot score without weights"),
        ("upscale in.mp4 out.mp4 --start soon", "--start: 'soon' is no time"),
        ("upscale in.mp4 out.mp4 --receipt in.mp4", "is no receipt"),
        ("upscale in.mp4 out.mp4 --receipt out.mp4", "would replace the output"),
        ("status nowhere", "no run has written here"),
        ("run absent out", "absent: no such file"),
        ("run in.mp4 out --workers 0", "--workers"),
        ("run in.mp4 s3://bucket --mock-s3", "DEST must be one"),
    ],
)
def test_wrong_usage_exits_with_2_and_one_line(upreel, line, cause):
    result = upreel(line)
    assert result.exit_code == 2
    (message,) = result.stderr.splitlines()
    assert cause in message


def test_files_without_video_exit_with_1_and_their_cause(upreel, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("words\n" * 500)
    write_video(tmp_path / "still.png", pan(1), codec="png", pix_fmt="rgb24")
    for name in ("empty.mp4", "notes.txt", "still.png"):
        result = upreel(f"upscale {name} out.mp4")
        assert result.exit_code == 1
        assert result.stderr in (
            f"error: {name}: {c}\n" for c in ("the file is empty", "not a video")
        )
    assert not (tmp_path / "out.mp4").exists()


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "mxf"])
def test_only_upreels_own_outputs_are_replaced_unasked(upreel, tmp_path, suffix):
    theirs = write_video(tmp_path / f"out.{suffix}", pan(2)).read_bytes()
    line = f"upscale in.mp4 out.{suffix} --model lanczos"
    assert upreel(line).exit_code == 1
    assert (tmp_path / f"out.{suffix}").read_bytes() == theirs
    assert upreel(f"{line} --overwrite").exit_code == 0
    assert upreel(line).exit_code == 0


def test_train_makes_weights_that_load(upreel, tmp_path):
    write_video(tmp_path / "material/clip.mp4", pan(10, 200, 256))
    write_video(tmp_path / "material/photo.png", pan(1, 256, 256), codec="png", pix_fmt="rgb24")
    (tmp_path / "material/README.md").write_text("credits")
    line = "train material weights --steps 2 --network"
    assert upreel(f"{line} medium").exit_code == 0
    assert upreel(f"{line} large --start weights/medium.safetensors").exit_code == 0
    assert read_cascade(tmp_path / "weights/large.safetensors").shape.width == 64
    for wrong in ("small --start weights/large.safetensors", "estimator --start in.mp4"):
        result = upreel(f"{line} {wrong}")
        assert result.exit_code == 2
        assert wrong.split()[-1] in result.stderr


def test_the_bar_shows_speed_and_time_left(monkeypatch):
    monkeypatch.setattr("pipeline.pace.monotonic", lambda: 0)
    bar = ProgressBar()
    bar.started({"a": 100, "b": 300, "bad": 5})
    bar.finished("bad", TitleRow(title="bad", status="failed"))
    bar.scanned("a", 250)
    monkeypatch.setattr("pipeline.pace.monotonic", lambda: 10)
    bar.advanced(50)
    assert bar.line == "1/3 titles  50/~1,000 frames  5.0 fps  0:03:10 left"


def imported_by(code, tmp_path):
    script = f"{code}; import sys; print(*sys.modules)"
    return set(
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    )


def test_the_command_line_loads_no_heavy_library(tmp_path):
    assert not imported_by("import upreel.cli", tmp_path) & {"torch", "av", "numpy", "pyarrow"}


@pytest.mark.usefixtures("upreel")
def test_upscale_and_train_need_no_services(tmp_path):
    code = "import upreel, upreel.training; upreel.upscale('in.mp4', 'out.mp4')"
    assert not imported_by(code, tmp_path) & {"ray", "prefect", "boto3", "moto", "tenacity"}
