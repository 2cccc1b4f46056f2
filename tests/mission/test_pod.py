import json
import shutil
from copy import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import numpy as np
import pytest
import rasterio

import seaspot
from seaspot.app.cli import main
from seaspot.geo.search_area import AreaError
from seaspot.mission.contacts.zones import add_chart_zone
from seaspot.mission.exports.registry import write_export
from seaspot.mission.ingest import apply_events
from seaspot.mission.ownership import is_user_file
from seaspot.mission.pod import V1_CURVE_DIRECTORY
from seaspot.mission.store.pod import save_pod_profile
from seaspot.schemas.decision import Operator
from seaspot.schemas.detectability import MAX_POD, compute_log_misses, integrate_pod
from seaspot.schemas.events import WindowAnalyzed
from seaspot.schemas.plan import PodLimit
from seaspot.schemas.pod import Attenuation, PodCurve, PodProfile, SizeResponse
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.schemas.window import ImageConditions

NOON = datetime(2026, 6, 14, 12, tzinfo=UTC)
# A person at the builder's 16 px/m has a POD of 0.4 in a long pass, and 0.2 in a photo.
CURVE = PodCurve(
    {kind: SizeResponse(4, (0, 0, 0, 0), (np.log(4).item(), 0, 0, 0), 64) for kind in ("person", "boat")},
    {2: Attenuation(0.5), 8: Attenuation()},
    photo=Attenuation(0.5),
    low_sensitivity=Attenuation(0.75),
    detectability_sd=0,
    margin_logit=0,
    default_conditions=ImageConditions(4, 1, 1),
    threshold=0.5,
    fps=6,
)


@pytest.fixture
def mission(builder):
    save_pod_profile(builder.store, "ab", PodProfile(CURVE))
    return seaspot.open_mission(builder.directory)


def sample_pod(builder, east_m=0, north_m=0, **arguments):
    grid = seaspot.open_mission(builder.directory).read_pod_map(**arguments).grid
    return pytest.approx(grid.sample(*builder.get_position(east_m, north_m)).item(), abs=0.005)


def make_area(builder, west_m, south_m, east_m, north_m):
    corners = (west_m, south_m), (east_m, south_m), (east_m, north_m), (west_m, north_m)
    return {"type": "Polygon", "coordinates": [[builder.get_position(*corner)[::-1] for corner in corners]]}


def observe_conditions(builder, conditions):
    events = [
        WindowAnalyzed(replace(event.window, conditions=conditions)) if isinstance(event, WindowAnalyzed) else event
        for event in builder.build_events(seconds=5)
    ]
    apply_events(builder.store, events)


def test_passes_add_up_and_frames_and_lenses_do_not(builder, mission):
    builder.observe(seconds=1)
    assert sample_pod(builder) == 0.2
    builder.observe(start_s=1, seconds=30)
    builder.observe(seconds=30, feed="b")
    assert sample_pod(builder) == 0.4
    builder.observe(start_s=100, seconds=5)
    assert sample_pod(builder) == 1 - 0.6**2
    assert sample_pod(builder, 65) == 0


def test_passes_add_less_when_targets_differ_and_the_plan_agrees(builder, mission):
    save_pod_profile(builder.store, "a", PodProfile(msgspec.structs.replace(CURVE, detectability_sd=4)))
    builder.observe(seconds=5)
    assert sample_pod(builder) == 0.4
    builder.observe(start_s=100, seconds=5)
    assert sample_pod(builder) == integrate_pod(2 * compute_log_misses(0.4, 4)) < 0.5
    mission.set_search_area(make_area(builder, -25, -20, 25, 20))
    plan = seaspot.plan_search(mission=builder.directory, start="unknown", pod=0.5)
    assert plan.pass_count == 1
    builder.observe(start_s=200, seconds=5, height_m=plan.height_m)
    assert plan.pod == pytest.approx(mission.read_pod_map().area_pod, abs=0.005)


def test_second_feed_adds_no_frames_to_a_short_pass(builder, mission):
    for feed in "ab":
        builder.observe(seconds=1, feed=feed)
    assert sample_pod(builder) == 0.2


def test_feeds_with_and_without_a_time_zone_are_not_separate_passes(builder, mission):
    builder.observe(seconds=5, taken_at=NOON)
    builder.observe(seconds=5, feed="b", taken_at=NOON.replace(hour=14, tzinfo=None))
    assert sample_pod(builder) == 0.4
    builder.observe(start_s=100, seconds=5, feed="b", taken_at=NOON.replace(hour=15, tzinfo=None))
    assert sample_pod(builder) == 1 - 0.6**2


def test_pod_never_reaches_certainty(builder, mission):
    for index in range(8):
        builder.observe(start_s=60 * index, seconds=4, height_m=15)
    assert sample_pod(builder) == MAX_POD


def test_a_burst_of_photos_counts_as_one(builder, mission):
    for start_s in range(12):
        builder.observe(start_s=start_s)
    assert sample_pod(builder) == 0.2


def test_pod_follows_the_size_of_the_target_in_pixels(builder, mission):
    builder.observe(seconds=5, height_m=80)
    assert sample_pod(builder, target="head") == 0  # 3.6 px
    for target in ("person", "life-raft"):
        assert sample_pod(builder, target=target) == CURVE.compute_pass_pod(target, 12, 10)


def test_oblique_view_gives_less_to_far_water(builder, mission):
    builder.observe(seconds=5, height_m=30, pitch_deg=-45, yaw_deg=90)
    for east_m in (20, 45, 70):
        depth_m = (30 + east_m) / 2**0.5
        expected = CURVE.compute_pass_pod("person", 960 / depth_m * (30 / depth_m) ** 0.5, 10)
        assert sample_pod(builder, east_m).expected == pytest.approx(expected, abs=0.03)


def test_a_brief_close_view_is_not_credited_with_the_frames_of_a_far_one(builder, mission):
    builder.observe(seconds=10, height_m=110)
    builder.observe(start_s=10, seconds=1, height_m=15)
    assert sample_pod(builder) == CURVE.compute_pass_pod("person", 64, 2)


def test_measured_clutter_and_low_sensitivity_lower_the_pod(builder, mission):
    curve = msgspec.structs.replace(CURVE, responses={"person": SizeResponse(4, (0, 0.2, 0, 0), (2, 0, 0, 0), 64)})
    save_pod_profile(builder.store, "a", PodProfile(curve, is_low_sensitivity=True))
    observe_conditions(builder, conditions := ImageConditions(20, 1, 1))
    assert sample_pod(builder) == 0.75 * curve.compute_pass_pod("person", 16, 10, conditions)
    assert not mission.read_pod_map("life-raft").is_known


def test_plan_takes_the_usual_camera_and_the_measured_conditions(builder, mission):
    curve = msgspec.structs.replace(CURVE, responses={"person": SizeResponse(4, (0, 0, 0, 0), (2, -1, 0, 0), 64)})
    save_pod_profile(builder.store, "a", PodProfile(curve))
    observe_conditions(builder, conditions := ImageConditions(40, 1, 1))
    builder.observe(start_s=10, seconds=1, fov_deg=10)
    mission.set_search_area(make_area(builder, 200, 0, 500, 300))
    plan = seaspot.plan_search(mission=builder.directory, start="unknown")
    assert (plan.fov_deg, plan.pod_limit) == (90, PodLimit.CONDITIONS)
    assert plan.pod == pytest.approx(curve.compute_pass_pod("person", plan.target_size_px, 18, conditions), abs=0.002)


def test_plan_for_an_unreachable_aim_takes_unsearched_water_first(builder, mission):
    save_pod_profile(builder.store, "a", PodProfile(msgspec.structs.replace(CURVE, detectability_sd=8)))
    for index in range(6):
        builder.observe(start_s=4 * index, seconds=4, height_m=30, aircraft_offset_m=(50 * index, 0))
    mission.set_search_area(make_area(builder, 0, -15, 500, 15))
    plan = seaspot.plan_search(mission=builder.directory, start="unknown")
    assert (plan.pass_count, plan.pod_limit) == (1, PodLimit.DETECTOR)
    assert min(waypoint.longitude for waypoint in plan.waypoints) > builder.get_position(240, 0)[1]


def test_unsearched_unplaced_and_ignored_water_add_nothing(builder, mission):
    builder.observe(seconds=5)
    builder.observe(start_s=100, seconds=5, unsearched=UnsearchedReason.BLURRED)
    builder.observe(start_s=200, seconds=3, without_pose=True)
    searched_km2 = mission.read_coverage().searched_km2
    ring = [corner[::-1] for corner in make_area(builder, 0, -50, 100, 50)["coordinates"][0]]
    add_chart_zone(builder.store, Operator("id", "name"), ring)
    assert (sample_pod(builder, -20), sample_pod(builder, 20)) == (0.4, 0)
    pod_map = mission.read_pod_map()
    assert (pod_map.frames.mapped, pod_map.frames.unplaced, pod_map.has_ignored_water) == (10, 6, True)
    assert mission.read_coverage().searched_km2 == pytest.approx(searched_km2 / 2, rel=0.01)


def test_searched_water_moves_with_the_drift(builder, mission):
    builder.observe(seconds=5)
    mission.set_search_area(make_area(builder, -30, -20, 30, 20))
    mission.set_conditions(current="1@90", since=NOON)
    mission.set_conditions(current="1@0", since=NOON + timedelta(minutes=10))
    at = NOON + timedelta(minutes=30)
    assert (sample_pod(builder, at=at), sample_pod(builder, 1852 / 6, 1852 / 3, at=at)) == (0, 0.4)
    pod_map = mission.read_pod_map(at=at)
    assert (pod_map.area_pod, pod_map.area_pod_at_end) == pytest.approx((0, 0.4), abs=0.005)
    builder.observe(start_s=600, seconds=5, aircraft_offset_m=(1852 / 6, 0))  # the same water again
    assert sample_pod(builder, 1852 / 6, 1852 / 3, at=at) == 1 - 0.6**2


def test_recent_footage_drifts_until_now_and_a_raft_with_the_wind(builder, mission):
    builder.observe(seconds=5, taken_at=datetime.now(UTC) - timedelta(hours=1))
    mission.set_conditions(wind="10@270", current="0@0")
    assert sample_pod(builder, 0.037 * 18520, target="life-raft").expected > 0.5
    assert sample_pod(builder, 0.037 * 18520, target="person") == 0


def test_footage_without_a_time_zone_is_not_moved(builder, mission):
    builder.observe(seconds=5, taken_at=NOON.replace(tzinfo=None))
    mission.set_conditions(current="1@90", since=NOON)
    assert sample_pod(builder, at=NOON + timedelta(hours=1)) == 0.4
    assert mission.read_pod_map().frames.undrifted == 10


def test_card_without_a_time_zone_adds_no_second_copy_of_drifted_water(builder, mission):
    builder.observe(seconds=5)
    builder.observe(seconds=5, feed="b", taken_at=NOON.replace(tzinfo=None))
    mission.set_conditions(current="1@90", since=NOON)
    at = NOON + timedelta(hours=1)
    assert (sample_pod(builder, at=at), sample_pod(builder, 1852, at=at)) == (0, 0.4)
    frames = mission.read_pod_map(at=at).frames
    assert (frames.mapped, frames.undrifted) == (10, 10)


def test_map_for_an_earlier_time_omits_later_footage(builder, mission):
    builder.observe(seconds=5)
    builder.observe(start_s=600, seconds=5)
    assert sample_pod(builder, at=NOON + timedelta(minutes=5)) == 0.4
    assert mission.read_pod_map(at=NOON - timedelta(minutes=5)).frames.later == 20


@pytest.mark.parametrize("origin", [(50.0, -4.0), (-16.8, 180.0)])
def test_area_figure_and_geotiff_agree_with_the_map(builder, mission, origin):
    builder.origin = origin
    builder.observe(seconds=5)
    builder.observe(start_s=60, seconds=5, aircraft_offset_m=(0, 200), height_m=30)
    mission.set_search_area(make_area(builder, -60, -30, 180, 30))
    assert mission.read_pod_map().area_pod == pytest.approx(0.2, abs=0.005)
    with rasterio.open(path := mission.export("pod")) as dataset:
        assert dataset.crs.to_epsg() == 4326
        positions = [builder.get_position(*offset_m) for offset_m in ((-55, -30), (55, 30), (0, 200), (0, 100))]
        values = dataset.sample([(lon % 360 if origin[1] == 180 else lon, lat) for lat, lon in positions])
        assert np.ravel(list(values)).tolist() == [39, 39, 75, dataset.nodata]
    assert not is_user_file(path)


def test_geotiff_of_distant_flights_stays_small(builder, mission):
    for feed, offset_m in (("a", 0), ("b", 200_000)):
        builder.observe(seconds=5, feed=feed, aircraft_offset_m=(offset_m, offset_m))
    with rasterio.open(mission.export("pod", target="life-raft")) as dataset:
        assert dataset.width * dataset.height <= 16_000_000
        assert dataset.bounds.top - dataset.bounds.bottom > 1.7


def test_model_without_a_curve_has_an_unknown_pod(builder, mission):
    save_pod_profile(builder.store, "a", PodProfile(None))
    builder.observe(seconds=5)
    mission.set_search_area(make_area(builder, -30, -20, 30, 20))
    pod_map = mission.read_pod_map()
    assert (pod_map.is_known, pod_map.area_pod, pod_map.frames.without_curve) == (False, None, 10)
    warnings = write_export(builder.store, "pod", path := builder.directory / "pod.tif")
    assert len(warnings) == 1
    with rasterio.open(path) as dataset:
        assert not dataset.read_masks().any()


def test_invalid_area_keeps_the_earlier_one(builder, mission):
    mission.set_search_area(make_area(builder, 0, 0, 100, 100))
    with pytest.raises(AreaError):
        mission.set_search_area(make_area(builder, 0, 0, 0, 100))
    assert mission.read_pod_map().area.km2 == pytest.approx(0.01, rel=0.01)
    mission.set_search_area(None)
    assert mission.read_pod_map().area is None


def test_pod_command_stores_the_area_and_rounds_down(builder, mission, tmp_path, capsys):
    builder.observe(seconds=5)
    (path := tmp_path / "area.json").write_text(json.dumps(make_area(builder, -30, -20, 30, 20)))
    assert main(["pod", str(builder.directory), "--area", str(path), "--target", "life-raft", "--json"]) == 0
    pod_map = mission.read_pod_map()
    assert pod_map.target == "life-raft"
    assert pod_map.area_pod - 0.01 < json.loads(capsys.readouterr().out)["pod"] <= pod_map.area_pod


def test_footprints_stored_without_a_pose_or_a_curve_use_the_version_1_curve(builder):
    builder.observe(seconds=5)
    with builder.store:
        builder.store.execute("UPDATE places SET pose = NULL")
    assert sample_pod(builder) == PodCurve.load(V1_CURVE_DIRECTORY).compute_pass_pod("person", 16, 10)


def test_version_1_mission_has_a_map_that_follows_relocation(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/v1/mission", tmp_path / "mission")
    mission, areas_deg2 = seaspot.open_mission(tmp_path / "mission"), []
    assert mission.read_pod_map().grid.is_empty  # its frames are 64 px wide, which shows no swimmer from 60 m
    for launch_height_m in (-56, -58):
        mission.relocate(launch_height=launch_height_m)
        pod_map = mission.read_pod_map()
        assert pod_map.frames.mapped == pod_map.frames.unmeasured > 0
        areas_deg2.append(np.count_nonzero(pod_map.grid.pods) * np.prod(pod_map.grid.cell_deg))
    assert areas_deg2[0] > areas_deg2[1] > 0
