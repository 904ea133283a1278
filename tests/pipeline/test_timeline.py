from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.media.timeline import rising_times


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([5, 9, 30], [5, 9, 30, 34]),
        ([0, 20, 10, 30], [0, 10, 20, 30, 40]),
        ([None, 10, 20, None, 40], [0, 10, 20, 30, 40, 50]),
        ([None, None], [0, 7, 14]),
        ([*range(900, 1100, 10), 0, 10], list(range(900, 1130, 10))),
    ],
)
def test_times_are_kept_where_they_can_be_and_mended_where_not(stamps, expected):
    assert rising_times(stamps, last_duration=0, usual_step=7) == expected


@given(st.lists(st.none() | st.integers(-50, 500), min_size=1, max_size=40))
def test_times_always_rise(stamps):
    times = rising_times(stamps, last_duration=0, usual_step=4)
    assert len(times) == len(stamps) + 1
    assert all(a < b for a, b in pairwise(times))
