"""These fetch their backbones from Hugging Face."""

import json

import cv2
import pyarrow.parquet as pq
import pytest
import torch

from pipeline.attachments import Metric
from pipeline.judging import judge
from tests.footage import pan, write_video
from vsr.training import opinion_task


def blurred(sigma, seed=0, side=128):
    return cv2.GaussianBlur(pan(1, side, side, seed)[0].byte().numpy(), (0, 0), sigma)


def score(metric, pixels, reference):
    own, true = (torch.from_numpy(grey).expand(3, -1, -1) / 255 for grey in (pixels, reference))
    return judge([Metric.model_validate(metric)], own, (own, true)).popitem()[1]


@pytest.fixture
def table(tmp_path):
    rows = ["Opinions of 2026;;;", "Image;Reference;Type;MOS"]
    for seed in range(3):
        for sigma, opinion in ((0.1, "4,5"), (3, "1,5")):
            cv2.imwrite(str(tmp_path / f"{seed}-{sigma}.png"), blurred(sigma, seed))
            rows.append(f"{seed}-{sigma}.png;{seed}-0.1.png;kind {seed % 2};{opinion}")
    (tmp_path / "opinions.csv").write_text("\n".join(rows))
    return tmp_path / "opinions.csv"


@pytest.mark.parametrize("name", ["nima", "deepqa", "hiqa", "metaiqa"])
def test_a_scorer_learns_a_table_of_opinions(upreel, table, name, monkeypatch):
    for constant, value in (("_CROPS", 3), ("_TASKS", 2), ("_META_SHARE", 0.25)):
        monkeypatch.setattr(opinion_task, constant, value)
    assert upreel(f"train {table} weights --network {name} --steps 40").exit_code == 0
    sharp, soft = (
        score(f"{name}=weights/{name}.safetensors", blurred(own, 7), blurred(0.1, 7))
        for own in (0.1, 3)
    )
    assert 1 < soft < sharp - 0.3 < 5


def test_a_faulty_table_names_every_row_and_column(upreel, table):
    table.write_text(table.read_text().replace("4,5", "good", 1).replace("2-3.png", "gone.png"))
    first, second = upreel(f"train {table} weights --network nima").stderr.splitlines()
    assert "row 3, column MOS: 'good' is not a number" in first
    assert "row 8, column Image: there is no picture" in second


@pytest.mark.parametrize("name", ["lpips", "niqe"])
def test_blur_scores_worse(name):
    slight, strong = (
        score(name, blurred(own, side=200), blurred(0.1, side=200)) for own in (0.6, 3)
    )
    assert 0 < slight < strong


def test_metrics_reach_an_evaluation_and_a_receipt(upreel, tmp_path):
    write_video(tmp_path / "sharp.mkv", pan(2, 96, 192), codec="ffv1")
    upreel(
        "evaluate sharp.mkv out --preset fast --steps 0 --track blind --metric lpips --metric niqe"
    )
    plain, ours = pq.read_table(*tmp_path.glob("out/*/scores.parquet")).to_pylist()
    assert ours["lpips"] < plain["lpips"]
    assert ours["niqe"] > 0
    upreel("upscale sharp.mkv out.mkv --steps 0 --metric niqe,lpips --receipt r.json")
    (segment,) = json.loads((tmp_path / "r.json").read_text())["segments"]
    assert (segment["lpips"] < 0.1, segment["niqe"] > 0, segment["nima"]) == (True, True, None)
