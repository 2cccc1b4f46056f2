"""`seaspot plan` and `seaspot.plan_search`, with a known POD curve."""

import itertools
import json
import math
from datetime import UTC, datetime

import fastkml
import gpxpy
import numpy as np
import pyproj
import pytest
import shapely
from shapely import affinity

import seaspot
from seaspot.app.cli import main
from seaspot.geo.planning.glint import compute_sun_position
from seaspot.geo.planning.patterns import RouteTooLongError
from seaspot.models.pod.curve_file import compute_weights_digest
from seaspot.models.simulation import SimulationConfig
from seaspot.models.simulation.camera import project_points, simulate_camera
from seaspot.schemas.errors import InvalidSettingError, OutputExistsError
from seaspot.schemas.model_card import ModelCard
from seaspot.schemas.plan import PlanWarning, PodLimit
from seaspot.schemas.pod import Attenuation, PodCurve, SizeResponse, UnknownPodError
from seaspot.schemas.position import LatLon
from seaspot.schemas.window import ImageConditions

CAMERA = {"fov": SimulationConfig().fov_deg, "width": 1920}
SHAPES_M = {
    "oblique": affinity.rotate(shapely.box(-500, -150, 500, 150), 30),
    "concave": shapely.box(-400, -400, 400, 400) - shapely.box(-250, -250, 400, 250),
    "hole": shapely.box(-500, -500, 500, 500) - shapely.Point(50, 0).buffer(300),
    "parts": shapely.box(-600, -100, -300, 100) | shapely.box(300, -200, 500, 200),
    "circle": shapely.Point(0, 0).buffer(250),
}


@pytest.fixture
def make_plan(tmp_path):
    """Plans for a shape in meters from `origin`. One pass finds at most 95%, and half of that at 8 px."""
    response, identity = SizeResponse(4, (math.log(0.5), 0, 0, 0), (3, 0, 0, 0), 60), Attenuation()
    dwell = {6: Attenuation(0.8), 18: Attenuation(0.99), 36: identity}
    responses, conditions = {"person": response, "boat": response}, ImageConditions(4, 1, 1)
    PodCurve(responses, dwell, identity, identity, 2, 0, conditions, 0.5, 6, compute_weights_digest(tmp_path)).save(
        tmp_path
    )
    ModelCard("detector", 0.5).save(tmp_path)

    def make(shape_m=SHAPES_M["oblique"], origin=(54, -4.5), **settings):
        projection = create_projection(origin)
        shape = shapely.transform(shape_m, lambda x, y: projection(x, y, inverse=True), interleaved=False)
        (tmp_path / "area.geojson").write_text(shapely.to_geojson(shape))
        defaults = {"area": tmp_path / "area.geojson", "model": tmp_path, "start": "unknown", **CAMERA}
        return seaspot.plan_search(**defaults | settings)

    return make


def create_projection(origin):
    return pyproj.Proj(proj="aeqd", lat_0=origin[0], lon_0=origin[1], ellps="WGS84")


def project_waypoints(plan, origin=(54, -4.5)):
    return tuple(create_projection(origin)(longitude, latitude) for latitude, longitude in plan.waypoints)


def compute_dwell_times_s(plan, shape_m, origin):
    """Flies the plan with the simulator's camera, and returns how long each point of a grid is in view."""
    config = SimulationConfig(
        seconds=plan.minutes * 60,
        fps=2,
        speed_mps=plan.speed_mps,
        height_m=plan.height_m,
        pitch_deg=plan.gimbal_pitch_deg,
        waypoints_m=project_waypoints(plan, origin),
    )
    camera = simulate_camera(np.random.default_rng(0), config)
    assert math.dist(camera.positions_m[-1, :2], config.waypoints_m[-1]) < 2, "the route takes longer than planned"
    points = np.random.default_rng(1).uniform(shape_m.bounds[:2], shape_m.bounds[2:], (600, 2))
    pixels = project_points(camera.homographies[:, None], points[shapely.contains_xy(shape_m, points)])
    return ((pixels >= 0) & (pixels <= (config.width, config.height))).all(axis=2).sum(axis=0) / config.fps


@pytest.mark.parametrize(
    ("shape", "origin", "settings"),
    [
        ("oblique", (54, -4.5), {}),
        ("concave", (-17, 179.999), {}),
        ("hole", (78, 15), {}),
        ("parts", (-34, -179.999), {}),
        ("concave", (20, 0), {"start": "2026-06-14T10:30Z"}),
        ("circle", (54, -4.5), {"pattern": "sector"}),
        ("circle", (-17, 179.999), {"pattern": "expanding-square"}),
        ("circle", (20, 0), {"pattern": "expanding-square", "start": "2026-06-14T09:00Z"}),
    ],
)
def test_route_keeps_the_whole_area_in_view(make_plan, shape, origin, settings):
    plan = make_plan(SHAPES_M[shape], origin, **settings)
    assert plan.is_aim_reached and 0.9 <= plan.pod < 0.95
    assert (compute_dwell_times_s(plan, SHAPES_M[shape], origin) >= 2.5).mean() >= 0.98
    assert all(abs(longitude) <= 180 for _, longitude in plan.waypoints)
    assert (PlanWarning.CROSSES_HOLE in plan.warnings) <= (shape == "hole")


@pytest.mark.parametrize("shape", ["oblique", "concave", "hole"])
def test_parallel_track_wastes_little_distance(make_plan, shape):
    plan = make_plan(SHAPES_M[shape], target="head")
    assert plan.length_m < 1.25 * SHAPES_M[shape].area / plan.track_spacing_m


def test_patterns_have_the_turns_of_the_manual(make_plan):
    for pattern, turn_deg in [("expanding-square", 90), ("sector", 120)]:
        waypoints = np.array(project_waypoints(make_plan(SHAPES_M["circle"], pattern=pattern))) @ (1, 1j)
        legs = np.diff(waypoints)[:7]
        assert abs(waypoints[0]) < 1
        assert np.angle(legs[:-1] / legs[1:], deg=True) == pytest.approx(turn_deg, abs=0.1)


def test_smaller_target_or_higher_aim_lowers_the_flight(make_plan):
    head, person, raft = (make_plan(target=target) for target in ("head", "person", "life-raft"))
    assert head.height_m < person.height_m <= raft.height_m <= 120
    assert head.minutes > person.minutes >= raft.minutes
    assert make_plan(pod="60%", target="head").height_m > head.height_m


@pytest.mark.parametrize("max_height", [15, 47.9, 120, 150])
def test_height_stays_within_the_limit(make_plan, max_height):
    assert make_plan(target="life-raft", width=8000, max_height=max_height).height_m == math.floor(max_height)


def test_aim_above_one_pass_repeats_the_pattern(make_plan):
    plan = make_plan(pod=0.96)
    assert (plan.pass_count, plan.is_aim_reached) == (2, True)
    assert plan.waypoints[: len(plan.waypoints) // 2] == plan.waypoints[len(plan.waypoints) // 2 :]


def test_unreachable_aim_is_reported(make_plan):
    plan = make_plan(SHAPES_M["circle"], target="head", width=480)
    assert PlanWarning.AIM_NOT_REACHED in plan.warnings and 0 < plan.pod < plan.max_repeated_pod < 0.9
    assert (plan.pass_count, plan.pod_limit) == (1, PodLimit.TARGET_SIZE)


def test_unreachable_aim_gives_one_pass_at_a_practical_height(make_plan):
    plan = make_plan(pod=1)
    assert (plan.pass_count, plan.pod_limit) == (1, PodLimit.DETECTOR)
    assert plan.pod > 0.9 and plan.height_m >= 60


def test_curve_of_other_weights_is_refused(make_plan, tmp_path):
    (tmp_path / "finder.onnx").write_bytes(b"other")
    with pytest.raises(UnknownPodError):
        make_plan()


@pytest.mark.parametrize(
    ("settings", "error_type"),
    [
        ({"target": "head", "width": 160}, InvalidSettingError),
        ({"fov": None}, InvalidSettingError),
        ({"pod": 90}, InvalidSettingError),
        ({"start": "2026-06-14 14:05"}, InvalidSettingError),
        ({"wind": "270@15"}, InvalidSettingError),
        ({"launch_height": 110}, InvalidSettingError),
        ({"launch": "54.2,-4.5"}, InvalidSettingError),
        ({"pattern": "remaining"}, InvalidSettingError),
        ({"last_known": "54,-4.5", "minutes": 5}, InvalidSettingError),
        ({"model": "."}, UnknownPodError),
        ({"shape_m": shapely.box(0, 0, 90_000, 90_000), "target": "head", "pod": 0.94}, RouteTooLongError),
    ],
)
def test_plan_search_rejects_unusable_settings(make_plan, settings, error_type):
    with pytest.raises(error_type):
        make_plan(**settings)


def test_sun_position_matches_the_reference_case_of_nrel():
    """The worked example in Reda and Andreas (2004), Solar Position Algorithm for Solar Radiation Applications."""
    sun = compute_sun_position(LatLon(39.742476, -105.1786), datetime(2003, 10, 17, 19, 30, 30, tzinfo=UTC))
    assert sun == pytest.approx((194.340, 90 - 50.112), abs=0.1)


@pytest.mark.parametrize("hour", [7, 9, 10, 12, 15, 16])
def test_legs_keep_glint_out_of_view(make_plan, hour):
    origin = 30, 0
    plan = make_plan(origin=origin, start=datetime(2026, 6, 14, hour, tzinfo=UTC))
    azimuth, elevation = np.radians(plan.sun)
    glint_m = np.array([math.sin(azimuth), math.cos(azimuth)]) * plan.height_m / math.tan(elevation)
    for first, last in itertools.pairwise(project_waypoints(plan, origin)[:4]):
        if math.dist(first, last) > 2 * plan.track_spacing_m:
            config = SimulationConfig(
                height_m=plan.height_m, pitch_deg=plan.gimbal_pitch_deg, waypoints_m=(first, last)
            )
            x, y = project_points(simulate_camera(np.random.default_rng(0), config).homographies[0], first + glint_m)
            margin_px = config.focal_px * math.tan(math.radians(15))
            assert not (-margin_px < x < config.width + margin_px and -margin_px < y < config.height + margin_px)
    assert not plan.warnings


def test_flight_at_night_is_reported(make_plan):
    assert make_plan(start="2026-12-14T22:00Z").warnings == (PlanWarning.DARKNESS,)


@pytest.mark.parametrize(("current", "sign"), [("1@0", 1), ("1@180", -1)])
def test_legs_advance_with_the_current(make_plan, current, sign):
    plan = make_plan(shapely.box(-500, -200, 500, 200), current=current)
    assert sign * (plan.waypoints[-1].latitude - plan.waypoints[0].latitude) > 0
    assert plan.drift_m == pytest.approx(plan.minutes * 1852 / 60, rel=0.02)


def test_last_known_position_gives_the_forecast_area(make_plan):
    conditions = {"minutes": 20, "wind": "15@270", "current": "0.5@45"}
    plan = make_plan(area=None, last_known=(54, -4.5), pattern="expanding-square", **conditions)
    forecast = seaspot.forecast_drift((54, -4.5), **conditions)
    assert plan.waypoints[0] == pytest.approx(forecast.position, abs=1e-5)
    later = seaspot.forecast_drift((54, -4.5), **conditions | {"minutes": 30})  # half of a battery later
    assert plan.area_km2 == pytest.approx(math.pi * later.radius_m**2 / 1e6, rel=0.02)
    assert plan.minutes > 40 and plan.containment < 0.9 and PlanWarning.FORECAST_OUTGROWS_AREA in plan.warnings


def test_route_moves_with_the_forecast(make_plan):
    plan = make_plan(area=None, last_known=(54, -4.5), minutes=5, current="1@90", pattern="sector")
    forecast = seaspot.forecast_drift((54, -4.5), minutes=5 + plan.minutes, current="1@90")
    assert math.hypot(*project_waypoints(plan, forecast.position)[-1]) < 0.03 * plan.drift_m


def test_batteries_allow_for_the_transit(make_plan):
    near, far = (make_plan(target="head", launch=launch) for launch in ("54,-4.5", "54.03,-4.5"))
    assert near.minutes / 20 <= near.batteries < far.batteries


def test_route_files_are_read_by_other_libraries(make_plan, tmp_path):
    plan = make_plan(origin=(-17, 179.999), output_directory=tmp_path / "out", launch_height=30)
    expected = pytest.approx(np.array(plan.waypoints), abs=2e-7)
    (route,) = gpxpy.parse((tmp_path / "out/route.gpx").read_text("utf-8")).routes
    assert np.array([(point.latitude, point.longitude) for point in route.points]) == expected
    (placemark,) = fastkml.KML.parse(tmp_path / "out/route.kml").features[0].features
    coordinates = np.array(placemark.geometry.coords)
    assert coordinates[:, 1::-1] == expected and set(coordinates[:, 2]) == {plan.height_m}

    takeoff, speed, gimbal, *waypoints, last = import_qgc_plan(tmp_path / "out/route.plan")
    assert [item.command for item in (takeoff, speed, gimbal, waypoints[0], last)] == [22, 178, 205, 16, 20]
    assert (speed.param2, gimbal.param1) == (plan.speed_mps, plan.gimbal_pitch_deg)
    assert np.array([(item.x, item.y) for item in waypoints]) / 1e7 == expected
    assert {item.z for item in (takeoff, *waypoints)} == {plan.height_m - 30}


def import_qgc_plan(path):
    """Reads a plan with MAVSDK, which needs a vehicle for that. One heartbeat, passed as bytes, stands for it."""
    import mavsdk
    from mavsdk.plugins.mission_raw import MissionRaw
    from pymavlink.dialects.v20 import common

    with mavsdk.Mavsdk(mavsdk.Configuration.create_with_component_type(mavsdk.ComponentType.GROUND_STATION)) as sdk:
        sdk.add_any_connection("raw://")
        encoder = common.MAVLink(None, srcSystem=1, srcComponent=1)
        heartbeat = encoder.heartbeat_encode(common.MAV_TYPE_QUADROTOR, common.MAV_AUTOPILOT_PX4, 0, 0, 0)
        sdk.pass_received_raw_bytes(heartbeat.pack(encoder))
        return MissionRaw(sdk.first_autopilot(60)).import_qgroundcontrol_mission(str(path)).mission_items


def test_earlier_plan_is_replaced_only_on_request(make_plan, tmp_path):
    make_plan(output_directory=tmp_path / "out")
    content = (tmp_path / "out/route.plan").read_bytes()
    with pytest.raises(OutputExistsError):
        make_plan(output_directory=tmp_path / "out", target="head")
    assert (tmp_path / "out/route.plan").read_bytes() == content
    make_plan(output_directory=tmp_path / "out", target="head", overwrite=True)
    assert (tmp_path / "out/route.plan").read_bytes() != content


def test_command_prints_json_and_escapes_the_area_name(tmp_path, capsys):
    geometry = shapely.box(-4.5, 54, -4.49, 54.004).__geo_interface__
    feature = {"type": "Feature", "geometry": geometry, "properties": {"title": "<b>Bay</b>"}}
    (tmp_path / "area.json").write_text(json.dumps(feature))
    flags = ["--target", "person", "--fov", "72", "--width", "1920", "--out", str(tmp_path / "out"), "--json"]
    assert main(["plan", "--area", str(tmp_path / "area.json"), *flags]) == 0
    fields = json.loads(capsys.readouterr().out)
    assert fields["pod"] > 0.6 and 25 <= fields["height_m"] <= 120
    assert fields["is_aim_reached"] == (fields["pod"] >= 0.9) == (fields["pod_limit"] is None)
    assert fields["minutes"] * 60 * fields["speed_mps"] * fields["track_spacing_m"] > fields["area_km2"] * 1e6
    assert "&lt;b&gt;Bay" in (tmp_path / "out/briefing.html").read_text("utf-8")
