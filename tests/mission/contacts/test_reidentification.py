import random
from copy import replace
from datetime import datetime

import numpy as np
import pytest

from seaspot.mission.contacts.aggregation import summarize_track
from seaspot.mission.contacts.review import review_contact, split_contact
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.feeds import save_continuations
from seaspot.schemas.events import TrackUpdated, WindowAnalyzed, WindowGeolocated
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.schemas.window import Motion


def test_merge_joins_overlapping_photos_and_keeps_latest_fix(builder):
    for n in range(3):
        builder.observe(builder.Target(east_mps=0.2), start_s=3 * n, aircraft_offset_m=(0, 20 * n - 20))
    (contact,) = builder.contacts
    assert (contact.id, len(contact.tracks), contact.fix.taken_at.second) == (1, 3, 6)
    assert contact.fix.place == pytest.approx(builder.get_position(1.2, 0), abs=1e-6)
    assert contact.size_m == pytest.approx(1.5, abs=0.01)


@pytest.mark.parametrize("feed", ["a", "b"])
def test_merge_joins_second_pass_or_second_feed(builder, feed):
    builder.observe(builder.Target(east_mps=0.3), seconds=6)
    builder.observe(builder.Target(east_mps=0.3), start_s=40, seconds=2, feed=feed, aircraft_offset_m=(10, 10))
    (contact,) = builder.contacts
    assert (contact.feed, contact.fix.taken_at.second, len(contact.tracks)) == ("a", 41, 2)


def test_merge_compares_second_feed_with_simultaneous_fix(builder):
    builder.observe(builder.Target(east_mps=0.25), seconds=150)
    builder.observe(builder.Target(east_mps=0.25), start_s=5, seconds=1, feed="b")
    (contact,) = builder.contacts
    assert contact.fix.time_s == 149.5


def test_merge_predicts_position_from_drift(builder):
    drifting_target = builder.Target(east_m=-30, east_mps=0.9)
    builder.observe(drifting_target, seconds=30)
    assert (builder.contacts[0].drift.speed_mps, builder.contacts[0].drift.towards_deg) == pytest.approx(
        (0.9, 90), abs=0.05
    )
    builder.observe(builder.Target(east_m=-3), start_s=70, seconds=1)  # where it was last seen
    builder.observe(drifting_target, start_s=75, seconds=1)
    assert builder.track_ids_by_contact == [[1, 3], [2]]


def test_merging_works_across_the_antimeridian(builder):
    builder.origin = (-17, 180)
    builder.observe(builder.Target(east_m=-1))
    builder.observe(builder.Target(east_m=1), start_s=3)
    assert builder.track_ids_by_contact == [[1, 2]]


def test_merge_keeps_objects_ten_meters_apart_distinct(builder):
    pair = builder.Target(), builder.Target(east_m=10)
    builder.observe(*pair)
    builder.observe(*pair[::-1], start_s=2, aircraft_offset_m=(0, 15))
    assert builder.track_ids_by_contact == [[1, 4], [2, 3]]


def test_merge_never_joins_objects_in_one_frame(builder):
    pair = builder.Target(), builder.Target(east_m=0.5)
    builder.observe(*pair)
    assert builder.track_ids_by_contact == [[1], [2]]
    builder.observe(pair[0], start_s=2)
    assert builder.track_ids_by_contact == [[1], [2], [3]]  # it could be either


def test_merge_rejects_ambiguous_match(builder):
    builder.observe(builder.Target())
    builder.observe(builder.Target(east_m=1), builder.Target(east_m=-1, is_confirmed=False), start_s=2)
    assert builder.track_ids_by_contact == [[1], [2]]


@pytest.mark.parametrize(
    "difference",
    [{"kind": "object"}, {"size_m": 0.8}, {"bgr": (0, 120, 255)}, {"east_m": 25}],
    ids=lambda d: next(iter(d)),
)
def test_merge_rejects_different_kind_size_color_or_position(builder, difference):
    builder.observe(builder.Target(**difference))
    builder.observe(builder.Target(), start_s=3)
    assert builder.track_ids_by_contact == [[1], [2]]


@pytest.mark.parametrize(
    "overrides",
    [{"pitch_deg": None}, {"without_pose": True}, {"taken_at": None}, {"height_m": None}],
    ids=lambda d: next(iter(d)),
)
def test_merge_requires_sea_fix_and_time(builder, overrides):
    builder.observe(builder.Target(), **overrides)
    builder.observe(builder.Target(), start_s=2, **overrides)
    assert builder.track_ids_by_contact == [[1], [2]]


def test_merge_does_not_compare_local_time_with_utc(builder):
    builder.observe(builder.Target())
    builder.observe(builder.Target(), feed="b", taken_at=datetime(2026, 6, 14, 12))
    assert len(builder.contacts) == 2


def test_merge_rejects_same_position_after_long_interval(builder):
    builder.observe(builder.Target())
    builder.observe(builder.Target(), start_s=100)
    assert builder.track_ids_by_contact == [[1], [2]]


def test_merge_requires_thumbnail(builder):
    builder.observe(builder.Target())
    analyzed, *others = builder.build_events(builder.Target(), start_s=2)
    apply_events(builder.store, [WindowAnalyzed(analyzed.window), *others])
    assert builder.track_ids_by_contact == [[1], [2]]


@pytest.mark.parametrize("status", ["dismissed", "confirmed"])
@pytest.mark.parametrize(("start_s", "new_statuses"), [(2, []), (30, ["unreviewed"])])
def test_merge_applies_stricter_limits_to_reviewed_contact(builder, status, start_s, new_statuses):
    builder.observe(builder.Target())
    review_contact(builder.store, 1, status)
    builder.observe(builder.Target(), start_s=start_s)
    assert [contact.status for contact in builder.contacts] == [status, *new_statuses]


@pytest.mark.parametrize(
    ("status", "expected"), [("unreviewed", [[1, 2]]), ("dismissed", [[1], [2]]), ("confirmed", [[1], [2]])]
)
def test_merge_joins_successor_only_to_unreviewed_contact(builder, status, expected):
    builder.observe(builder.Target(), seconds=1, without_pose=True)
    review_contact(builder.store, 1, status)
    events = builder.build_events(builder.Target(east_m=3), start_s=5, seconds=1, without_pose=True)
    apply_events(
        builder.store, [replace(event, predecessor=1) if isinstance(event, TrackUpdated) else event for event in events]
    )
    assert builder.track_ids_by_contact == expected


@pytest.mark.parametrize(
    ("status", "difference", "aircraft_east_m", "contact_count"),
    [
        ("unreviewed", {"bgr": (0, 120, 255)}, 0, 1),
        ("unreviewed", {}, 40, 2),
        ("dismissed", {}, 0, 1),
        ("dismissed", {"bgr": (0, 120, 255)}, 0, 2),
        ("dismissed", {"kind": "object"}, 0, 2),
    ],
)
def test_merge_across_split_recording_requires_evidence(builder, status, difference, aircraft_east_m, contact_count):
    """The object is at the same pixel in both files, whose clocks cannot be compared."""
    save_continuations(builder.store, [("a", "b")])
    builder.observe(builder.Target(**difference), seconds=2, taken_at=None)
    review_contact(builder.store, 1, status)
    builder.observe(
        builder.Target(east_m=aircraft_east_m),
        seconds=2,
        feed="b",
        aircraft_offset_m=(aircraft_east_m, 0),
        taken_at=None,
    )
    assert len(builder.contacts) == contact_count


def test_merge_rejects_fix_from_damaged_window(builder):
    builder.observe(builder.Target(), seconds=1, unsearched=UnsearchedReason.DAMAGED)
    builder.observe(builder.Target(), start_s=2, seconds=1)
    assert builder.track_ids_by_contact == [[1], [2]]


def test_merge_rejects_tracks_that_tracker_separated(builder):
    builder.observe(builder.Target(), seconds=1)
    analyzed, *events = builder.build_events(builder.Target(east_m=2), start_s=2, seconds=1)
    frames = tuple(replace(frame, motion=Motion(is_reliable=True)) for frame in analyzed.window.frames)
    apply_events(builder.store, [replace(analyzed, window=replace(analyzed.window, frames=frames)), *events])
    assert builder.track_ids_by_contact == [[1], [2]]


def test_merge_is_undone_when_tracks_overlap_in_time(builder):
    builder.observe(builder.Target(), seconds=1)
    builder.observe(builder.Target(east_m=2), start_s=3, seconds=1)
    assert builder.track_ids_by_contact == [[1, 2]]
    builder.observe(builder.Target(), builder.Target(east_m=2), start_s=4, seconds=1, tracks=[1, 2])
    assert builder.track_ids_by_contact == [[1], [2]]


def test_merge_is_undone_when_better_match_appears(builder):
    builder.observe(builder.Target(), seconds=1)
    builder.observe(builder.Target(east_m=6), start_s=30, seconds=1)
    assert builder.track_ids_by_contact == [[1, 2]]
    builder.observe(builder.Target(east_m=6), builder.Target(), start_s=31, seconds=1, tracks=[2, 3])
    assert builder.track_ids_by_contact == [[1], [2], [3]]


def test_merge_does_not_rejoin_split_track(builder):
    builder.observe(builder.Target(), seconds=1)
    builder.observe(builder.Target(), start_s=5, seconds=1)
    review_contact(builder.store, 1, "dismissed")
    new = split_contact(builder.store, 1, "a", 2)
    builder.observe(builder.Target(), start_s=6, seconds=2, tracks=[2])
    assert (new.id, new.status, builder.track_ids_by_contact) == (2, "unreviewed", [[1], [2]])
    assert [contact.fix.time_s for contact in builder.contacts] == [0.5, 7.5]


@pytest.mark.parametrize("seed", range(6))
def test_apply_events_is_idempotent_and_order_independent(create_builder, seed):
    ordered, shuffled = create_builder(), create_builder()
    targets = ordered.Target(), ordered.Target(east_m=30), ordered.Target(north_m=20, kind="boat", size_m=6)
    events = [*ordered.build_events(*targets, seconds=2), *ordered.build_events(*targets, start_s=10, seconds=2)]
    apply_events(ordered.store, events)
    for event in random.Random(seed).sample(events * 2, 2 * len(events)):
        apply_events(shuffled.store, [event])

    def get_contact_fields(builder):
        return {(frozenset(item.tracks), item.fix, item.first_seen_s, item.last_seen_s) for item in builder.contacts}

    assert len(ordered.contacts) == 3
    assert get_contact_fields(shuffled) == get_contact_fields(ordered)
    before = shuffled.contacts
    apply_events(shuffled.store, events)
    assert shuffled.contacts == before


def test_apply_events_waits_for_fix_only_if_frame_has_pose(builder):
    analyzed, geolocated, track_update = builder.build_events(builder.Target())
    apply_events(builder.store, [analyzed, track_update])
    builder.observe(builder.Target(), start_s=10, without_pose=True)  # a gap in the log
    apply_events(builder.store, [geolocated])
    assert [bool(contact.fix) for contact in builder.contacts] == [False, True]


def test_apply_events_accepts_all_tracks_before_positions(builder):
    events = [
        *builder.build_events(builder.Target(), builder.Target(east_m=30), seconds=9),
        *builder.build_events(
            builder.Target(),
            builder.Target(east_m=30),
            builder.Target(east_m=31, is_confirmed=False),
            start_s=12,
            seconds=2,
        ),
    ]
    for event in sorted(events, key=lambda event: isinstance(event, WindowGeolocated)):
        apply_events(builder.store, [event])
    assert builder.track_ids_by_contact == [[1, 3], [2], [4]]
    assert builder.contacts[1].drift


def test_apply_events_cost_is_independent_of_mission_size(builder):
    steps = []

    def count():
        steps[-1] += 1

    builder.store.set_progress_handler(count, 100)  # SQLite's own instructions
    for row in range(40):
        steps.append(0)
        targets = [builder.Target(east_m=15 * n - 45, north_m=60 * row) for n in range(7)]
        apply_events(builder.store, builder.build_events(*targets, start_s=5 * row, aircraft_offset_m=(0, 60 * row)))
    assert len(builder.contacts) == 280
    assert sum(steps[-10:]) < 1.3 * sum(steps[5:15])


def test_merge_distinguishes_identical_objects_under_sensor_noise(create_builder):
    """Six identical people in 60 by 40 m, seen twice. Each photo has the compass and GPS errors of its flight."""
    rng, correct_count, incorrect_count = np.random.default_rng(0), 0, 0
    for _ in range(40):
        builder = create_builder()
        drift, yaw, gps = rng.normal(0, 0.3), rng.normal(0, 3), rng.normal(0, 1.5, 2)
        targets = [builder.Target(*rng.uniform((-30, -20), (30, 20)), east_mps=drift) for _ in range(6)]
        for start_s, aircraft_offset_m in ((0, (0, -8)), (3, (0, 8))):
            latitude, longitude = builder.get_position(*(aircraft_offset_m + gps + rng.normal(0, 0.5, 2)))
            events = builder.build_events(
                *targets,
                start_s=start_s,
                aircraft_offset_m=aircraft_offset_m,
                yaw_deg=yaw,
                latitude=latitude,
                longitude=longitude,
            )
            apply_events(builder.store, events)
            assert sum(isinstance(event, TrackUpdated) for event in events) == 6
        merged = [group for group in builder.track_ids_by_contact if len(group) == 2]
        correct_count, incorrect_count = (
            correct_count + sum(b == a + 6 for a, b in merged),
            incorrect_count + sum(b != a + 6 for a, b in merged),
        )
    assert correct_count > 160
    assert incorrect_count == 0


def test_summarize_track_tolerates_deleted_fixes(builder):
    builder.observe(builder.Target(), seconds=1)
    (previous,) = builder.contacts[0].tracks
    assert previous.fix and previous.size_m
    with builder.store:
        builder.store.execute("DELETE FROM fixes")
    summary = summarize_track(builder.store, *previous.key, previous)
    assert (summary.evidence, summary.fix) == (previous.evidence, None)


@pytest.mark.parametrize(("east_m", "contact_count"), [(3, 1), (5.6, 2)])
def test_merge_within_one_pass_requires_close_fixes(builder, east_m, contact_count):
    builder.observe(builder.Target(), seconds=2)
    builder.observe(builder.Target(east_m=east_m), start_s=10, seconds=1)
    assert len(builder.contacts) == contact_count


def test_merge_is_refused_if_an_equally_good_neighbor_has_left_the_view(builder):
    builder.observe(builder.Target(), seconds=2)
    tentative_targets = [builder.Target(east_m=east_m, is_confirmed=False) for east_m in (2, -2)]
    builder.observe(*tentative_targets, start_s=20, seconds=1)
    builder.observe(builder.Target(east_m=2), start_s=21, seconds=1, tracks=[2])
    assert builder.track_ids_by_contact == [[1], [2]]
