import numpy as np
import pytest

from pipeline import stopwatch
from pipeline.background import running_ahead
from pipeline.media.roundtrip import compress
from pipeline.settings import Settings
from tests.footage import pan


def test_running_ahead_is_bounded_and_passes_errors_on():
    made = []

    def numbers():
        for number in range(1, 20):
            made.append(number)
            yield number
        raise ValueError("the end")

    with running_ahead(numbers(), 3) as ready:
        assert all(len(made) <= next(ready) + 4 for _ in range(19))
        with pytest.raises(ValueError, match="the end"):
            next(ready)


def test_an_inner_stage_does_not_count_for_the_outer(monkeypatch):
    monkeypatch.setattr(stopwatch.time, "perf_counter", iter([0, 1, 4, 10]).__next__)
    watch = stopwatch.Stopwatch()
    with watch.stage("outer"), watch.stage("inner"):
        pass
    assert watch.seconds == {"outer": 7, "inner": 3}


@pytest.mark.parametrize("seed", range(6))
def test_stronger_compression_leaves_more_error(seed):
    frames = pan(4).byte().numpy()
    light, heavy = (
        np.std(compress(frames, strength, np.random.default_rng(seed)) - frames.astype(float))
        for strength in (1.5, 6)
    )
    assert 0 < light < heavy / 1.5


def test_the_keys_of_settings_never_change():
    """A change would redo every archive."""
    assert Settings().key == Settings(scale=2, seed=0).key == "44136fa355b3678a"
    assert Settings(steps=2).key == "a0e13e029b1cc7ff"
