import random
from types import SimpleNamespace

import pytest

from seaspot.streaming.sources.stream_clock import MAX_LEAD_S, StreamClock

PERIOD_S = 0.2


@pytest.fixture
def wall_clock(monkeypatch):
    wall_clock = SimpleNamespace(time_s=0.0)
    monkeypatch.setattr("seaspot.streaming.sources.stream_clock.get_monotonic_time", lambda: wall_clock.time_s)
    return wall_clock


def test_register_packet_accumulates_no_error_over_reconnections(wall_clock):
    rng, clock, link_lost_s = random.Random(0), StreamClock(), 0
    for connected_at in range(0, 1000, 20):
        probe_s = rng.uniform(1, 1.5)
        for index in range(50):
            pts_s = index * PERIOD_S
            wall_clock.time_s = connected_at + max(pts_s, probe_s)
            time_s = clock.register_packet(pts_s, not index, PERIOD_S)
            assert link_lost_s <= time_s == pytest.approx(connected_at + pts_s, abs=0.5)
        link_lost_s = clock.mark_link_lost()


def test_register_packet_keeps_the_gap_after_a_sender_that_is_faster_than_real_time(wall_clock):
    clock = StreamClock()
    for index in range(500):
        last_s = clock.register_packet(index * PERIOD_S, True, PERIOD_S)
    clock.mark_link_lost()
    wall_clock.time_s = 30
    assert clock.register_packet(0, True, PERIOD_S) - last_s == pytest.approx(30 - MAX_LEAD_S)
