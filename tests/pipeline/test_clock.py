from fractions import Fraction
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.media.clock import SoundClocks, mend_clock


def times(stamps, broadcast=False):
    clock = mend_clock(
        stamps, range(len(stamps)), Fraction(1, 250), 0, Fraction(250, 7), SoundClocks(), broadcast
    )
    return [time * clock.time_base * 250 for time in clock.times]


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([5, 9, 30], [5, 9, 30, 34]),
        ([0, 20, 10, 30], [0, 10, 20, 30, 40]),
        ([None, 10, 20, None, 40], [0, 10, 20, 30, 40, 50]),
        ([None, None], [0, 7, 14]),
        ([*range(900, 1100, 10), 0, 10], list(range(900, 1130, 10))),
        ([0, 10, 20, 0, 10, 20], list(range(0, 70, 10))),
        ([0, 10, 10**7, 10**7 + 10, *range(40, 300, 10)], list(range(0, 310, 10))),
        ([*range(900, 1100, 10), 3, 1110], list(range(900, 1130, 10))),
    ],
)
def test_times_are_kept_where_they_can_be_and_mended_where_not(stamps, expected):
    assert times(stamps) == expected


def test_a_broadcast_starts_at_zero_and_keeps_its_gaps_but_not_its_changes_of_clock():
    stamps = [900, 910, 920, 1920, 1930, 10**6, 10**6 + 10]
    assert times(stamps, broadcast=True) == [0, 10, 20, 1020, 1030, 1040, 1050, 1060]


def test_frames_that_share_a_time_hardly_move():
    assert times([0, 10, 10, 10, 20]) == pytest.approx([0, 10, 10, 10, 20, 30], abs=0.001)


@given(st.lists(st.none() | st.integers(-50, 500), min_size=1, max_size=40), st.booleans())
def test_times_always_rise(stamps, broadcast):
    mended = times(stamps, broadcast)
    assert len(mended) == len(stamps) + 1
    assert all(a < b for a, b in pairwise(mended))
