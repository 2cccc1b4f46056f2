import random
from collections import Counter

import pytest

from seaspot.mission.ingest import apply_events
from seaspot.mission.store.connection import create_store, open_store
from seaspot.mission.summary import read_summary
from seaspot.schemas.events import InputSkipped, WindowAnalyzed
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.schemas.window import Frame, Window


@pytest.fixture
def store(tmp_path):
    create_store(tmp_path)
    with open_store(tmp_path) as opened:
        yield opened


def make_window(sequence, code=None, is_analyzed=True, frames_read=15):
    frames = (Frame(1, sequence / 2),) if is_analyzed else ()
    times_s = sequence / 2, (sequence + 1) / 2
    return WindowAnalyzed(Window("a", "a.mp4", sequence, *times_s, 64, 64, frames, frames_read, unsearched_reason=code))


@pytest.mark.parametrize("seed", range(5))
def test_totals_and_gaps_account_for_every_window(store, seed):
    rng = random.Random(seed)
    choices = [None, None, UnsearchedReason.FROZEN, UnsearchedReason.TOO_DARK, UnsearchedReason.NO_FRAMES]
    codes = [None, *rng.choices(choices, k=98), None]
    events = [make_window(index, code) for index, code in enumerate(codes) if code != UnsearchedReason.NO_FRAMES]
    events = [*events, *rng.sample(events, 10), *[InputSkipped("a.mp4", "cut", UnsearchedReason.TRUNCATED, 50, 60)] * 2]
    apply_events(store, rng.sample(events, len(events)))
    summary = read_summary(store)
    expected_s = {code: count / 2 for code, count in Counter(codes + [UnsearchedReason.TRUNCATED] * 20).items()}
    assert summary.searched_s == expected_s.pop(None)
    assert summary.unsearched_s_by_code == expected_s
    assert summary.searched_s + summary.unsearched_s == summary.footage_s == 60
    for index, code in enumerate(codes):
        gap_codes = [gap.code for gap in summary.skipped if gap.start_s <= index / 2 < gap.end_s]
        assert gap_codes == ([code] if code else [])


def test_window_without_analyzed_frames_is_not_searched_by_default(store):
    events = [
        make_window(0, is_analyzed=False),
        make_window(1),
        make_window(2, is_analyzed=False),  # skipped by the sampling rate
        make_window(3, is_analyzed=False, frames_read=0),
        make_window(4, UnsearchedReason.TOO_DARK),
        make_window(5, is_analyzed=False),
    ]
    apply_events(store, events)
    summary = read_summary(store)
    assert summary.searched_s == 1
    assert [(gap.code, gap.start_s, gap.end_s) for gap in summary.skipped] == [
        ("no_frames", 0, 0.5),
        ("no_frames", 1.5, 2),
        ("too_dark", 2, 3),
    ]
