"""Tracks that are ashore, in an ignore zone or at a fixed object."""

import json
import random
from copy import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

import seaspot
from seaspot.mission.camera_view import MIN_MATCHING_CELL_COUNT, count_matching_cells
from seaspot.mission.contacts.aggregation import read_tentative_tracks
from seaspot.mission.contacts.review import InvalidDecisionError, set_status
from seaspot.mission.contacts.silencing import read_silent_tracks
from seaspot.mission.contacts.undo import undo_decision
from seaspot.mission.contacts.zones import (
    InvalidZoneError,
    MovingCameraError,
    add_chart_zone,
    add_image_zone,
    read_ignored_rings,
    remove_zone,
)
from seaspot.mission.exports.registry import render_export
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.contacts import read_contact
from seaspot.mission.store.deliveries import count_undelivered
from seaspot.schemas.contact import SilenceReason
from seaspot.schemas.decision import Operator
from seaspot.schemas.detection import Surface
from seaspot.schemas.events import WindowAnalyzed
from seaspot.schemas.image import encode_jpeg
from seaspot.schemas.pose import Accuracy
from seaspot.schemas.window import Motion
from seaspot.streaming.alerts.builder import build_contact_alert
from seaspot.streaming.alerts.cot import DELETE_TYPE, encode_event

from ..conftest import SimulatedTarget as Target

HELM = Operator("1", "Helm")
BUOY = Target(kind="object", bgr=(20, 200, 230))
NO_MOTION = Motion(is_reliable=True)
LEFT_HALF = (0, 0), (0.5, 0), (0.5, 1), (0, 1)


def read_silences(builder):
    return {track.key: track.silence for track in read_silent_tracks(builder.store, *SilenceReason)}


def build_square(builder, half_side_m=25):
    corners = (-1, -1), (1, -1), (1, 1), (-1, 1)
    return [builder.get_position(east * half_side_m, north * half_side_m) for east, north in corners]


def mark_buoy(builder, **overrides):
    builder.observe(BUOY, seconds=3, **overrides)
    set_status(builder.store, HELM, ("a", 1), "dismissed", is_fixed=True)


def render_shore(seed):
    noise = np.random.default_rng(seed).integers(0, 255, (68, 120, 3), np.uint8)
    return encode_jpeg(cv2.resize(noise, (960, 540)))


def observe_with_preview(builder, target, preview, **overrides):
    events = builder.build_events(target, seconds=1, without_pose=True, motion=NO_MOTION, **overrides)
    apply_events(
        builder.store, [replace(e, frame_preview=preview) if isinstance(e, WindowAnalyzed) else e for e in events]
    )


def test_track_ashore_takes_no_id_and_reaches_only_detections_until_promoted(builder):
    builder.observe(Target(surface=Surface.LAND), Target(east_m=20, surface=Surface.SKY), Target(east_m=40), seconds=2)
    builder.observe(Target(surface=Surface.LAND, is_confirmed=False), start_s=10, seconds=1)
    mission = seaspot.open_mission(builder.directory)
    assert builder.track_ids_by_contact == [[3]] and builder.contacts[0].id == 1
    assert (mission.read_summary().contacts, mission.read_summary().ashore) == (1, 3)
    assert count_undelivered(builder.store, "any") == 1 and not read_tentative_tracks(builder.store)
    assert render_export(builder.store, "gpx").count(b"<wpt") == 1

    assert mission.promote_track("a", 1).id == 2
    assert render_export(builder.store, "gpx").count(b"<wpt") == 2
    rows = map(json.loads, (builder.directory / "detections.jsonl").read_text().splitlines())
    assert {row["surface"] for row in rows} == {"water", "land", "sky"}
    mission.undo_decision()
    assert {track.track for track in mission.read_silent_tracks()} == {1, 2, 4}


@pytest.mark.parametrize("is_one_batch", [False, True])
def test_person_who_falls_from_quay_alerts_with_image_in_water_and_stays_a_contact(builder, is_one_batch):
    phases = [(Surface.LAND, 0.99, 10), (Surface.WATER, 0.7, 2), (Surface.LAND, 0.99, 10)]
    events, start_s = [], 0
    for surface, score, seconds in phases:
        events += builder.build_events(
            Target(surface=surface, score=score), start_s=start_s, seconds=seconds, tracks=[1]
        )
        start_s += seconds
    for batch in [events] if is_one_batch else [[event] for event in events]:
        apply_events(builder.store, batch)
    (contact,) = builder.contacts
    assert contact.evidence.detection.surface is Surface.WATER and not read_silences(builder)


def test_zone_withdraws_undecided_contacts_and_its_removal_restores_their_ids(builder):
    builder.observe(Target(east_m=-10), Target(east_m=10), Target(east_m=24), Target(east_m=45), seconds=1)
    set_status(builder.store, HELM, ("a", 2), "confirmed")
    zone = add_chart_zone(builder.store, HELM, build_square(builder))
    assert [contact.id for contact in builder.contacts] == [2, 3, 4]  # 3 may be outside, by its radius
    builder.observe(Target(north_m=15, kind="boat"), start_s=600, seconds=1, feed="b")
    assert read_silences(builder) == {("a", 1): SilenceReason.ZONE, ("b", 1): SilenceReason.ZONE}
    alert = build_contact_alert(builder.store, read_contact(builder.store, 1))
    assert (alert.status, alert.is_withdrawn) == ("unreviewed", True)
    assert ElementTree.fromstring(encode_event(alert)).get("type") == DELETE_TYPE
    remove_zone(builder.store, zone.id)
    assert not build_contact_alert(builder.store, read_contact(builder.store, 1)).is_withdrawn
    assert [(contact.id, contact.best_track.key) for contact in builder.contacts][::4] == [(1, ("a", 1)), (5, ("b", 1))]
    assert not read_silences(builder) and not read_ignored_rings(builder.store)


@pytest.mark.parametrize("seed", range(4))
def test_track_has_contact_once_it_leaves_zone_in_any_batching(builder, seed):
    rng = random.Random(seed)
    builder.origin = rng.choice([(50.0, -4.0), (-17.0, 179.9999)])
    add_chart_zone(builder.store, HELM, build_square(builder))
    speeds_mps = [0, rng.uniform(3, 5), -rng.uniform(3, 5)]
    targets = [Target(north_m=8 * (index - 1), east_mps=speed) for index, speed in enumerate(speeds_mps)]
    events = builder.build_events(*targets, seconds=11)
    if seed % 2:
        rng.shuffle(events)
    while events:
        batch_size = rng.randint(1, 30)
        apply_events(builder.store, events[:batch_size])
        del events[:batch_size]
    assert sorted(builder.track_ids_by_contact) == [[2], [3]]
    assert read_silences(builder) == {("a", 1): SilenceReason.ZONE}


@pytest.mark.parametrize(
    "ring",
    [
        [(50, -4), (50, -4.001), (50, -4)],
        [(50, -4), (50.001, -4.001), (50, -4.001), (50.001, -4)],
        [(50, -4), (51, -4), (51, -5)],
        [(50, -4), (float("nan"), -4), (50, -4.001)],
    ],
)
def test_add_chart_zone_rejects_invalid_ring(builder, ring):
    with pytest.raises(InvalidZoneError):
        add_chart_zone(builder.store, HELM, ring)


def test_image_zone_holds_only_in_the_same_view(builder):
    left, shore = Target(east_m=-20), render_shore(0)
    observe_with_preview(builder, left, shore)
    add_image_zone(builder.store, HELM, ("a", 0), LEFT_HALF)
    observe_with_preview(builder, Target(east_m=20), shore, start_s=10)
    observe_with_preview(builder, left, shore, feed="same view")
    observe_with_preview(builder, left, render_shore(1), feed="other view")
    (analyzed,) = builder.build_events(without_pose=True, start_s=20, seconds=0.25)
    panned_frame = replace(analyzed.window.frames[0], motion=Motion((1, 0, 300, 0, 1, 0), True))
    apply_events(builder.store, [WindowAnalyzed(replace(analyzed.window, frames=(panned_frame,)))])
    observe_with_preview(builder, left, render_shore(2), start_s=30)
    assert read_silences(builder).keys() == {("a", 1), ("same view", 1)}
    assert len(builder.contacts) == 3
    with pytest.raises(MovingCameraError):
        add_image_zone(builder.store, HELM, ("a", analyzed.window.sequence), LEFT_HALF)


@pytest.mark.parametrize("change", [{"aircraft_offset_m": (10, 0)}, {"yaw_deg": 20}, {"fov_deg": 40}, {"height_m": 30}])
def test_image_zone_lapses_when_pose_has_changed_between_windows(builder, change):
    builder.observe(Target(east_m=-20), seconds=1)
    add_image_zone(builder.store, HELM, ("a", 0), LEFT_HALF)
    builder.observe(Target(east_m=-20), start_s=100, seconds=1, aircraft_offset_m=(0.5, 0))
    builder.observe(Target(east_m=-20), start_s=200, seconds=1, **change)
    assert builder.track_ids_by_contact == [[3]]


def test_image_zone_lapses_after_one_frame_of_unmeasured_motion(builder):
    def add_window_with_unmeasured_frame(start_s):
        (analyzed,) = builder.build_events(without_pose=True, start_s=start_s, seconds=0.25, motion=NO_MOTION)
        frames = replace(analyzed.window.frames[0], motion=Motion()), *analyzed.window.frames
        apply_events(builder.store, [WindowAnalyzed(replace(analyzed.window, frames=frames))])

    add_window_with_unmeasured_frame(0)  # a feed's first frame has no predecessor
    add_image_zone(builder.store, HELM, ("a", 0), LEFT_HALF)
    observe_with_preview(builder, Target(east_m=-20), None, start_s=10)
    add_window_with_unmeasured_frame(20)  # such as a switch to another lens or preset
    observe_with_preview(builder, Target(east_m=-20), None, start_s=30)
    assert builder.track_ids_by_contact == [[2]]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("affines", "expected_count"),
    [
        ([(1, 0, 2, 0, 1, 0)], 1),
        ([(1.001, 0, 0, 0, 1.001, 0)], 1),
        ([(1, 0, 2, 0, 1, 0), (1, 0, -2, 0, 1, 0)], 0),
    ],
    ids=["pan", "zoom", "vibration"],
)
def test_image_zone_lapses_after_slow_motion_without_poses(builder, affines, expected_count, seed):
    observe_with_preview(builder, Target(east_m=-20), None)
    add_image_zone(builder.store, HELM, ("a", 0), LEFT_HALF)
    events = []
    for index, affine in enumerate(affines * (20 // len(affines))):
        events += builder.build_events(without_pose=True, start_s=1 + index, seconds=0.25, motion=Motion(affine, True))
    if seed:  # unordered and repeated
        events = random.Random(seed).sample(events * 2, 2 * len(events))
    apply_events(builder.store, events)
    observe_with_preview(builder, Target(east_m=-20), None, start_s=30)
    assert len(builder.contacts) == expected_count


@pytest.mark.parametrize("missing_field", ["yaw_deg", "pitch_deg", "fov_deg"])
@pytest.mark.parametrize(
    ("motion", "expected_count"),
    [(Motion((1, 0, 4, 0, 1, 0), True), 1), (Motion(), 1), (NO_MOTION, 0)],
    ids=["slow pan", "unmeasured", "stationary"],
)
def test_image_zone_follows_image_motion_when_poses_lack_an_angle(builder, missing_field, motion, expected_count):
    pose = {missing_field: None}
    builder.observe(Target(east_m=-20), seconds=1, motion=NO_MOTION, **pose)
    add_image_zone(builder.store, HELM, ("a", 0), LEFT_HALF)
    apply_events(builder.store, builder.build_events(start_s=1, seconds=5, motion=motion, **pose))
    builder.observe(Target(east_m=-20), start_s=30, seconds=1, motion=NO_MOTION, **pose)
    assert len(builder.contacts) == expected_count


def test_count_matching_cells_ignores_horizon_bars_and_overlay_text():
    def render_sea(seed):
        image = np.random.default_rng(seed).normal(90, 3, (540, 960, 3)).astype(np.uint8)
        image[:200] = 220
        image[:, :180] = image[:, -180:] = 0
        for y in (40, 520):
            cv2.putText(image, "REC 00:12 H 50m D 120m 54.1N 4.5W ISO 100", (20, y), 0, 1.2, (0, 0, 0), 3)
        return encode_jpeg(image)

    assert count_matching_cells(render_sea(0), render_sea(1)) < MIN_MATCHING_CELL_COUNT


def test_fixed_mark_silences_later_passes_until_undone(builder):
    builder.observe(BUOY, start_s=-900, seconds=2, feed="earlier")
    mark_buoy(builder)
    builder.observe(replace(BUOY, east_m=4), start_s=900, seconds=3, feed="later")
    builder.observe(replace(BUOY, east_m=50), start_s=1800, seconds=1, feed="elsewhere")
    assert read_silences(builder) == dict.fromkeys([("earlier", 1), ("later", 1)], SilenceReason.FIXED_OBJECT)
    assert [(contact.id, contact.is_fixed) for contact in builder.contacts] == [(2, True), (3, False)]
    undo_decision(builder.store, HELM)
    assert [contact.id for contact in builder.contacts] == [1, 2, 3, 4]


@pytest.mark.parametrize("has_pose", [True, False])
@pytest.mark.parametrize("timing", ["same track", "during later pass", "before later pass"])
@pytest.mark.parametrize(
    "change", [{"kind": "person"}, {"size_m": 2.1}, {"bgr": (40, 40, 200)}, {}], ids=["kind", "size", "color", "beside"]
)
def test_swimmer_at_fixed_object_alerts(builder, change, timing, has_pose):
    options = {} if has_pose else {"without_pose": True, "motion": NO_MOTION}
    mark_buoy(builder, **options)
    track, start_s = (1, 3) if timing == "same track" else (2, 900)
    if timing != "before later pass":
        builder.observe(BUOY, start_s=start_s, seconds=3, tracks=[track], **options)
    assert [contact.status for contact in builder.contacts] == ["dismissed"]
    # With no `change`, the swimmer has a separate track, and even looks like the buoy.
    targets = [replace(BUOY, score=0.7, **change)] + [replace(BUOY, east_m=1, score=0.7)] * (not change)
    builder.observe(*targets, start_s=start_s + 3, seconds=2, tracks=[track, 3][: len(targets)], **options)
    (alerted,) = (contact for contact in builder.contacts if contact.status == "unreviewed")
    assert alerted.id > 1 and alerted.evidence.time_s >= start_s + 3
    assert alerted.kind == change.get("kind", "object")


@pytest.mark.parametrize(
    ("offsets_m", "expected_track_ids"),
    [([2], []), ([8], [1]), ([-30], [1]), ([2, 0], [1, 2]), ([0, 2], [1, 2]), ([3, 20], [1, 2])],
)
def test_fixed_object_detected_as_person_silences_no_similar_swimmer(builder, offsets_m, expected_track_ids):
    channel_mark, accuracy = replace(BUOY, kind="person"), Accuracy(gps_m=20)
    builder.observe(channel_mark, seconds=3, accuracy=accuracy)
    set_status(builder.store, HELM, ("a", 1), "dismissed", is_fixed=True)
    targets = [replace(channel_mark, east_m=offset_m) for offset_m in offsets_m]
    builder.observe(*targets, start_s=900, seconds=3, feed="later", accuracy=accuracy)
    alerted = [contact for contact in builder.contacts if contact.status == "unreviewed"]
    assert sorted(contact.best_track.track for contact in alerted) == expected_track_ids


def test_fixed_mark_with_large_radius_does_not_silence_distant_track(builder):
    accuracy = Accuracy(gps_m=40)
    mark_buoy(builder, accuracy=accuracy)
    builder.observe(replace(BUOY, east_m=30), start_s=900, seconds=1, accuracy=accuracy)
    builder.observe(replace(BUOY, east_m=55), start_s=1800, seconds=1, accuracy=accuracy)
    assert builder.track_ids_by_contact == [[1], [3]]


def test_changed_track_is_not_merged_into_contact_of_fixed_object(builder):
    mark_buoy(builder)
    events = []
    for start_s, target in [(9, BUOY), (11, replace(BUOY, size_m=2.1, score=0.7)), (13, BUOY)]:
        events += builder.build_events(target, start_s=start_s, seconds=2, tracks=[2])
    apply_events(builder.store, events)
    assert [contact.status for contact in builder.contacts] == ["dismissed", "unreviewed"]


def test_fixed_mark_is_refused_without_position_if_camera_motion_is_unknown(builder):
    builder.observe(BUOY, seconds=2, without_pose=True)
    with pytest.raises(InvalidDecisionError):
        set_status(builder.store, HELM, ("a", 1), "dismissed", is_fixed=True)
    assert builder.contacts[0].status == "unreviewed"
