from copy import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seaspot.geo.similarity_transform import SimilarityTransform
from seaspot.models.clustering import cluster_detections
from seaspot.models.tracking import Tracker, TrackerConfig
from seaspot.schemas import serialization
from seaspot.schemas.detection import Box, Detection
from seaspot.schemas.window import Frame, Window

from .conftest import FRAME_RATES

THREE_TARGETS = [{"position": position} for position in (900 + 500j, 1000 + 620j, 1200 + 400j)]


def clamp_elapsed_s(t, start, end):
    return min(max(t - start, 0), end - start)


def make_zoom(factor):
    return SimilarityTransform(factor, (960 + 540j) * (1 - factor))


def make_photo_window(sequence, *scores):
    frames = (Frame(1, 0.0),)
    detections = [Detection(1, Box(50 * n, 0, 20, 20), score, "boat") for n, score in enumerate(scores)]
    return Window(
        "feed",
        "a.jpg",
        sequence,
        0,
        0,
        640,
        480,
        frames,
        is_photo=True,
        sightings=cluster_detections(frames, detections),
    )


SCENARIOS = {
    "a wave": ([{"is_visible": lambda t: not 3 < t < 8, "velocity": 8}], {}),
    "a fast pan": (THREE_TARGETS, {"camera": lambda t: SimilarityTransform(1, -800 * clamp_elapsed_s(t, 3, 4))}),
    "a pan with unknown motion": (
        THREE_TARGETS,
        {
            "camera": lambda t: SimilarityTransform(1, -800 * clamp_elapsed_s(t, 3, 4)),
            "is_reliable": lambda t: not 3 < t <= 4,
        },
    ),
    "a flight with no reliable motion": (
        THREE_TARGETS,
        {"camera": lambda t: SimilarityTransform(1, -70 * t), "is_reliable": lambda t: False},
    ),
    "a zoom": (THREE_TARGETS, {"camera": lambda t: make_zoom(3 ** clamp_elapsed_s(t, 3, 4))}),
    "a zoom with unknown motion": (
        THREE_TARGETS,
        {"camera": lambda t: make_zoom(2 ** clamp_elapsed_s(t, 3, 4)), "is_reliable": lambda t: not 3 < t <= 4},
    ),
    "leaving the image": (
        THREE_TARGETS,
        {"camera": lambda t: SimilarityTransform(1, -1500 * (clamp_elapsed_s(t, 2, 3) - clamp_elapsed_s(t, 7, 8)))},
    ),
    "a brief dropout": (
        THREE_TARGETS,
        {"camera": lambda t: SimilarityTransform(1, -60 * t), "is_dropped": lambda t: 3 <= t < 4},
    ),
    "a crossing": (
        [{"position": 500 + 500j, "size": 40, "velocity": 80}, {"position": 1300 + 525j, "size": 40, "velocity": -80}],
        {},
    ),
    "a passing boat": ([{"position": 500 + 500j, "size": 80, "velocity": 80}, {"position": 900 + 520j}], {}),
    "speed": ([{"position": 100 + 500j, "size": 25, "velocity": 170}], {}),
    "jumps in size": ([{"size": lambda t: 300 if int(t * 1.3) % 2 else 70}], {}),
    "a new target after another has left": (
        [{"is_visible": lambda t: t < 4}, {"position": 1200 + 500j, "is_visible": lambda t: t > 6}],
        {},
    ),
}


@pytest.mark.parametrize("fps", FRAME_RATES)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_tracker_gives_one_contact_per_target(simulate_tracking, scenario, fps):
    targets, options = SCENARIOS[scenario]
    contacts_per_object = (
        2 if (scenario, fps) == ("a zoom with unknown motion", 1) else 1
    )  # 2× in one frame leaves no evidence
    expected = [[index] for index in range(len(targets)) for _ in range(contacts_per_object)]
    assert simulate_tracking(*targets, fps=fps, clutter_count=4, **options).targets_by_contact == expected


@pytest.mark.parametrize("fps", FRAME_RATES)
def test_five_adjacent_people_are_five_contacts(simulate_tracking, fps):
    simulation = simulate_tracking(*({"position": 800 + 500j + 22 * n} for n in range(5)), fps=fps, clutter_count=4)
    assert len(simulation.contacts) == 5
    assert fps == 1 or simulation.targets_by_contact == [[n] for n in range(5)]  # a second apart, neighbors can swap


VISIBILITY_PATTERNS = {  # when the swimmer is visible, and when the vessel is
    "the vessel is lost as the swimmer surfaces": (lambda t: t >= 4, lambda t: t < 4),
    "the swimmer goes under as the vessel is first seen": (lambda t: not 4 <= t < 5.5, lambda t: t >= 4),
    "each is often missed": (lambda t: int(t * 6) % 5 < 3, lambda t: int(t * 6) % 7 > 1),
}


@pytest.mark.parametrize("size", [50, 500])
@pytest.mark.parametrize("pattern", VISIBILITY_PATTERNS)
def test_swimmer_and_adjacent_vessel_never_share_a_contact(simulate_tracking, pattern, size):
    swimmer = {"size": 14, "position": 900 + 500j + 0.4 * size, "is_visible": VISIBILITY_PATTERNS[pattern][0]}
    assert simulate_tracking(
        swimmer, {"size": size, "kinds": ("boat",), "is_visible": VISIBILITY_PATTERNS[pattern][1]}
    ).targets_by_contact == [[0], [1]]


def test_swimmer_near_lost_wreckage_is_a_new_contact(simulate_tracking):
    wreckage = {"kinds": ("object",), "is_visible": lambda t: t < 4}
    assert simulate_tracking(wreckage, {"position": 1000 + 500j, "is_visible": lambda t: t > 7}).targets_by_contact == [
        [0],
        [1],
    ]


@pytest.mark.parametrize("seed", range(3))
def test_small_new_target_does_not_reacquire_a_lost_contact(simulate_tracking, seed):
    wreckage, swimmer = {"size": 42, "is_visible": lambda t: t < 4}, {"size": 16, "is_visible": lambda t: t > 7}
    assert simulate_tracking(wreckage, swimmer, *THREE_TARGETS[1:], seed=seed).targets_by_contact == [
        [0],
        [1],
        [2],
        [3],
    ]


def test_swimmer_classified_as_boat_does_not_inherit_a_ship_contact(simulate_tracking):
    ship, swimmer = {"size": 300, "is_visible": lambda t: t < 4}, {"size": 14, "is_visible": lambda t: t >= 4}
    assert simulate_tracking(ship | {"kinds": ("boat",)}, swimmer | {"kinds": ("boat",)}).targets_by_contact == [
        [0],
        [1],
    ]


def test_periodically_visible_swimmer_is_confirmed(simulate_tracking):
    assert simulate_tracking({"score": 0.68, "is_visible": lambda t: t % 4 < 1}, duration_s=20).targets_by_contact == [
        [0]
    ]


def test_two_hundred_targets_are_two_hundred_contacts(simulate_tracking):
    crowd = [{"position": complex(200 + 80 * (n % 20), 100 + 90 * (n // 20))} for n in range(200)]
    simulation = simulate_tracking(
        *crowd, duration_s=3, clutter_count=20, camera=lambda t: SimilarityTransform(1, 30 * t)
    )
    assert simulation.targets_by_contact == [[n] for n in range(200)]


def test_kind_is_the_majority_vote(simulate_tracking):
    simulation = simulate_tracking({"kinds": ("person", "person", "person", "boat", "object")})
    assert simulation.targets_by_contact == [[0]]
    assert simulation.events[-1].kind == "person"


def test_track_ends_after_occlusion_timeout(simulate_tracking):
    end = simulate_tracking({"is_visible": lambda t: t < 2}, duration_s=20).events[-1]
    assert (end.sighting, end.is_contact, end.first_seen_s) == (None, True, 0)
    assert end.last_seen_s == pytest.approx(11 / 6)
    assert 12 <= end.sequence / 2 <= 13


@pytest.mark.parametrize("jump_s", [3600, -3600])
def test_timestamp_jump_ends_every_track(simulate_tracking, jump_s):
    *before, last = simulate_tracking({}, duration_s=3).windows
    frames = tuple(replace(frame, time_s=frame.time_s + jump_s) for frame in last.frames)
    tracker = Tracker("feed")
    for window in before:
        tracker.step(window)
    events = tracker.step(replace(last, start_s=last.start_s + jump_s, end_s=last.end_s + jump_s, frames=frames))
    assert [(event.track, event.sighting) for event in events] == [(1, None), (2, 0)]


def test_max_tracks_drops_the_weakest_tentative_tracks(simulate_tracking):
    weak = [{"position": complex(100 * n + 50, 100), "score": 0.35} for n in range(10)]
    simulation = simulate_tracking(
        *weak, {"is_visible": lambda t: t > 1}, duration_s=3, config=TrackerConfig(max_tracks=4)
    )
    assert simulation.targets_by_contact == [[10]]
    assert max(np.bincount([event.sequence for event in simulation.events if event.detection])) == 4


def test_low_threshold_does_not_confirm_low_score_contours(simulate_tracking):
    config = TrackerConfig(threshold=0.2)
    assert not simulate_tracking({"score": 0.35, "detector": "region"}, config=config).contacts
    contour = cluster_detections([Frame(1, 0.0)], [Detection(1, Box(0, 0, 20, 20), 0.35, "object", "region")])
    assert [
        event.is_contact for event in Tracker("feed", config).step(replace(make_photo_window(0), sightings=contour))
    ] == [False]


def test_photo_detections_are_confirmed_immediately():
    tracker = Tracker("feed")
    events = (
        tracker.step(make_photo_window(0, 0.3, 0.5, 0.9)) + tracker.step(make_photo_window(1, 0.9)) + tracker.finish()
    )
    assert [(event.track, event.score, event.is_contact) for event in events] == [
        (1, 0.9, True),
        (2, 0.5, True),
        (3, 0.3, False),
        (4, 0.9, True),
    ]


def test_single_target_mode_fuses_both_branches():
    tracker, events = Tracker("feed", TrackerConfig(single_target=True)), []
    for n in range(8):
        frames = (Frame(n + 1, n / 2),)
        detections = [
            Detection(n + 1, Box.from_center(x, 99, 64, 64), 0.9, "object", branch)
            for x, branch in ((100, "fusion"), (500, "region"))
        ]
        events += tracker.step(
            Window(
                "feed",
                "a",
                n,
                n / 2,
                n / 2 + 0.5,
                640,
                480,
                frames,
                sightings=cluster_detections(frames, detections, 1),
            )
        )
    assert {event.track for event in events} == {1}
    assert events[-1].is_contact
    assert tracker.tracks[0].position == pytest.approx(300 + 99j, abs=20)


def test_from_bytes_rejects_another_format_version():
    with pytest.raises(ValueError, match="format version 3"):
        Tracker.from_bytes(serialization.encode((3, {"feed": "feed"})))


TARGETS = st.fixed_dictionaries(
    {
        "position": st.builds(complex, st.floats(0, 400), st.floats(0, 300)),
        "score": st.floats(0.1, 1),
        "size": st.floats(1, 300),
        "velocity": st.complex_numbers(max_magnitude=200),
        "detection_probability": st.floats(0.2, 1),
    }
)


@settings(max_examples=40)
@given(st.lists(TARGETS, max_size=6), st.sampled_from([0.5, 1, 6, 15]), st.booleans(), st.integers(2, 30))
def test_events_are_well_formed_and_unchanged_by_state_serialization(
    simulate_tracking, targets, fps, is_reliable, max_tracks
):
    config = TrackerConfig(max_tracks=max_tracks)
    simulation = simulate_tracking(
        *targets,
        fps=fps,
        duration_s=6,
        clutter_count=3,
        is_reliable=lambda t: is_reliable,
        is_dropped=lambda t: 2 < t < 3,
        config=config,
    )

    state, events = Tracker("feed", config).to_bytes(), []
    for window in simulation.windows:
        tracker = Tracker.from_bytes(state, config)
        assert tracker.to_bytes() == state
        events += tracker.step(window)
        assert len(tracker.tracks) <= max_tracks
        state = tracker.to_bytes()
    assert events + Tracker.from_bytes(state, config).finish() == simulation.events

    assigned = [(event.sequence, event.sighting) for event in simulation.events if event.detection]
    assert len(set(assigned)) == len(assigned)
    for track in {event.track for event in simulation.events}:
        *updates, end = track_events = [event for event in simulation.events if event.track == track]
        assert end.sighting is None
        assert all(
            event.detection == simulation.windows[event.sequence].sightings[event.sighting].best for event in updates
        )
        assert updates[0].sequence == int(2 * end.first_seen_s)
        assert len({event.sequence for event in track_events}) == len(track_events)
        assert [event.is_contact for event in track_events] == sorted(event.is_contact for event in track_events)
        assert all(0.5 <= event.score <= 1 if event.is_contact else 0 <= event.score <= 0.5 for event in track_events)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("size", [100, 25])
def test_out_of_view_contact_does_not_match_a_later_swimmer(simulate_tracking, seed, size):
    behind, ahead = {"position": 900 + 800j, "size": size}, {"position": 1300 - 1800j}
    simulation = simulate_tracking(
        behind,
        ahead,
        duration_s=16,
        seed=seed,
        camera=lambda t: SimilarityTransform(1, 150j * t),
        is_reliable=lambda t: not 6 < t < 10,
    )
    assert simulation.targets_by_contact == [[0], [1]]


def test_finish_confirms_a_track_above_the_threshold(simulate_tracking):
    assert simulate_tracking({"score": 0.55}, duration_s=2.5).targets_by_contact == [[0]]
