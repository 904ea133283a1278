import pyarrow.parquet as pq
import pytest
import torch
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
