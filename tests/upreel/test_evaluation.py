import pyarrow.parquet as pq
import pytest
import torch
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from typer.testing import CliRunner

from tests.footage import pan, write_video
from upreel.cli import app
from vsr import scores


def test_evaluate_scores_every_system_on_every_track(tmp_path):
    write_video(tmp_path / "sharp/a.mkv", pan(5, 130, 161), codec="ffv1")
    (tmp_path / "sharp/empty.mp4").touch()
    options = "--preset fast --track blind --track codec --frames 4 --steps 0"
    result = CliRunner().invoke(app, f"evaluate {tmp_path}/sharp {tmp_path}/out {options}".split())
    assert (result.exit_code, result.stderr.split(":")[:2]) == (1, ["failed", " empty.mp4"])

    (folder,) = (tmp_path / "out").iterdir()
    assert (folder / "scores.md").read_text() in result.stdout
    assert (folder / "scores.png").read_bytes().startswith(b"\x89PNG")
    rows = {
        (r["track"], r["system"]): r for r in pq.read_table(folder / "scores.parquet").to_pylist()
    }
    assert len(rows) == 4
    assert all(row["frames"] == 4 for row in rows.values())
    for name in ("psnr_db", "ssim", "vmaf"):
        assert rows["blind", "fast"][name] > rows["blind", "lanczos"][name]


def test_scores_have_their_known_values():
    flat = torch.full((2, 1, 40, 40), 100.0)
    assert scores.psnr_db(flat + 5, flat, border_px=8).tolist() == pytest.approx(
        [34.15] * 2, abs=0.01
    )
    expected = (2 * 100 * 50 + 6.5025) / (100**2 + 50**2 + 6.5025)
    assert scores.ssim(flat / 2, flat, border_px=8).tolist() == pytest.approx(
        [expected] * 2, abs=1e-3
    )
    moving, still = (pan(2, 96, 96, step=step)[:, None] for step in ((0, 1.5), (0, 0)))
    assert float(scores.flow_error_px(still, moving, border_px=8)) == pytest.approx(1.5, abs=0.2)


def test_psnr_and_ssim_agree_with_scikit_image():
    truth = pan(1, 120, 150)[None].round()
    output = (
        truth.roll(1, 3) + torch.randn(truth.shape, generator=torch.manual_seed(0)) * 5
    ).round()
    pair = [own[0, 0, 8:-8, 8:-8].double().numpy() for own in (truth, output)]
    wang = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    theirs = (
        peak_signal_noise_ratio(*pair, data_range=255),
        structural_similarity(*pair, data_range=255, **wang),
    )
    ours = [float(score(output, truth, border_px=8)) for score in (scores.psnr_db, scores.ssim)]
    assert ours == pytest.approx(theirs, abs=1e-4)
