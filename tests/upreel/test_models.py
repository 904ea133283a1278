"""The papers' systems, as a researcher calls them."""

import json

import cv2
import numpy as np
import pytest
from scipy.io import savemat

from pipeline.settings import Settings
from tests.footage import pan, read_frames, write_video
from vsr.roster import ROSTER
from vsr.training import network_task

PAPERS = [name for name, entry in ROSTER.items() if entry.kind in ("network", "classical")]


@pytest.fixture(autouse=True)
def small_lessons(monkeypatch):
    monkeypatch.setattr(network_task, "_CLIPS_AT_ONCE", 2)


def segment_of(tmp_path):
    return json.loads((tmp_path / "r.json").read_text())["segments"][0]


def test_models_are_listed_one_to_a_line_with_the_name_first(upreel):
    lines = upreel("models --narrow 8").stdout.splitlines()
    assert [line.split()[0] for line in lines] == list(ROSTER)
    assert "7 frames" in lines[list(ROSTER).index("toflow")]


@pytest.mark.parametrize("scale", [2, 4])
@pytest.mark.parametrize("name", PAPERS)
def test_every_model_upscales_an_odd_size(upreel, tmp_path, name, scale):
    write_video(tmp_path / "odd.mkv", pan(2, 19, 27), codec="ffv1")
    training = "--narrow 16 --steps 1" * (ROSTER[name].kind == "network")
    result = upreel(
        f"upscale odd.mkv out.mkv --model {name} --scale {scale} --kernel learned {training}"
    )
    assert result.exit_code == 0, result.stderr
    assert [(own.height, own.width) for own in read_frames(tmp_path / "out.mkv")] == [
        (19 * scale, 27 * scale)
    ] * 2


@pytest.mark.parametrize("name", ["vespcn", "zssr"])
def test_pretrained_and_distilled_weights_load(upreel, tmp_path, name):
    write_video(tmp_path / "material/clip.mp4", pan(6, 200, 200))
    assert upreel(f"train material own --network {name} --narrow 4 --steps 2").exit_code == 0
    weights = f"own/{name}-x2.safetensors"
    for network, teacher in (("small", weights), (name, "medium")):
        assert (
            upreel(
                f"train material taught --network {network} --steps 1 --teacher {teacher}"
            ).exit_code
            == 0
        )
    for model, file in ((name, weights), ("cascade", "taught/small.safetensors")):
        assert (
            upreel(f"upscale in.mp4 out.mp4 --model {model} --weights {file} --steps 0").exit_code
            == 0
        )
    assert (
        "is for a scale of 2"
        in upreel(f"upscale in.mp4 o.mp4 --model {name} --weights {weights} --scale 4").stderr
    )
    assert (
        f"holds weights of {name}, not of rbpn"
        in upreel(f"upscale in.mp4 o.mp4 --model rbpn --weights {weights}").stderr
    )


def test_a_kernel_is_the_same_in_any_file_and_is_the_one_used(upreel, tmp_path):
    taps = np.outer([1, 2, 1], [1, 3, 5, 6, 5, 3, 1]) / 8
    np.save("k.npy", taps)
    savemat("k.mat", {"Kernel": taps})
    np.savetxt("k.csv", taps, delimiter=",")
    rows = (";".join(map(str, row)).replace(".", ",") for row in taps)
    (tmp_path / "k.txt").write_text("Lens 4\r\n\r\n" + "\r\n".join(rows), encoding="utf-16")
    assert len({Settings(kernel=f"k.{kind}").key for kind in ("npy", "mat", "csv", "txt")}) == 1
    upreel("upscale in.mp4 out.mp4 --kernel k.npy --steps 0 --receipt r.json")
    used = segment_of(tmp_path)
    assert (used["blur_major_px"], used["blur_minor_px"]) == pytest.approx((1.47, 0.71), abs=0.02)


def test_flow_draws_each_pair_and_compensation_helps(upreel, tmp_path):
    lines = upreel("flow in.mp4 pictures --method tv-l1").stdout.splitlines()
    before, after = (float(word) for word in lines[1].split() if word[0].isdigit())
    assert after < 0.6 * before
    first, _ = sorted((tmp_path / "pictures").glob("*/*.png"))
    assert cv2.imread(str(first)).shape[1] == 200
