from itertools import pairwise

import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.media.cuts import CUT_THUMBNAIL_PX, CutFinder, segment_starts
from pipeline.media.glance import shrink
from tests.footage import pan, shots


def cuts_of(luma):
    finder = CutFinder()
    for plane in luma:
        finder.add(shrink(plane, CUT_THUMBNAIL_PX).numpy())
    return finder.cuts()


def test_cuts_are_found_at_their_frames():
    assert cuts_of(shots(12, 5, 20, 1)) == [0, 12, 17, 37]


def test_motion_flashes_fades_and_held_drawings_are_not_cuts():
    flash, fade = pan(20), pan(20) * torch.linspace(1, 0, 20).view(-1, 1, 1)
    flash[9] = 255
    held = pan(8, step=(9, 12)).repeat_interleave(3, 0)
    for clip in (pan(20, step=(6, 9)), flash, fade, held, pan(1)):
        assert cuts_of(clip) == [0]


def test_short_shots_share_a_segment_and_long_ones_are_split():
    assert segment_starts([0, 10, 30, 730, 755], 760, 25, 300) == [0, 30, 263, 496, 730]


@given(st.lists(st.integers(1, 900), min_size=1, max_size=12))
def test_segments_cover_a_title_within_their_limits(lengths):
    cuts, frames = [sum(lengths[:index]) for index in range(len(lengths))], sum(lengths)
    starts = segment_starts(cuts, frames, 25, 300)
    assert starts[0] == 0
    assert all(min(25, frames) <= b - a <= 300 for a, b in pairwise([*starts, frames]))
