import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pyproj import Geod, Transformer
from scipy.spatial.transform import Rotation
from scipy.stats import norm

from seaspot.connectors.telemetry import csv_log
from seaspot.geo.drift import compute_relative_covariance, estimate_drift
from seaspot.geo.geodesy import compute_offset_m, compute_radius_95_m
from seaspot.geo.projection import compute_footprint, locate_box
from seaspot.schemas.detection import Box
from seaspot.schemas.pose import Accuracy, Pose, TelemetrySettings
from seaspot.schemas.window import Window

WIDTH, HEIGHT = 1920, 1080
GEOD = Geod(ellps="WGS84")
TO_EARTH = Transformer.from_crs("EPSG:4979", "EPSG:4978")
NADIR_POSE = Pose(0, 50, -4, 60, 0, -90, 0, 72)
WINDOW = Window("feed", "feed.mp4", 0, 0, 0.5, WIDTH, HEIGHT)
CENTER_BOX = Box.from_center(960, 540, 20, 20)


def project_to_pixel(pose, latitude, longitude):
    """The opposite of `locate_box`, by PROJ and SciPy: the pixel of a point on the sea, and its depth."""
    camera_ecef = np.array(TO_EARTH.transform(pose.latitude, pose.longitude, pose.height_m))
    target_ecef = np.array(TO_EARTH.transform(latitude, longitude, 0))
    local = Rotation.from_euler("ZY", [pose.longitude, -90 - pose.latitude], degrees=True)
    camera = Rotation.from_euler("ZYX", [pose.yaw_deg, pose.pitch_deg, pose.roll_deg], degrees=True)
    depth, right, down = (local * camera).inv().apply(target_ecef - camera_ecef)
    focal = WIDTH / 2 / math.tan(math.radians(pose.fov_deg / 2))
    return WIDTH / 2 + focal * right / depth, HEIGHT / 2 + focal * down / depth, depth


def offset_position(position, bearing, meters):
    longitude, latitude, _ = GEOD.fwd(position[1], position[0], bearing, meters)
    return latitude, longitude


def compute_error_m(fix, position):
    return GEOD.inv(fix.longitude, fix.latitude, position[1], position[0])[2]


poses = st.builds(
    Pose,
    time_s=st.just(0),
    latitude=st.floats(-89.9, 89.9),
    longitude=st.floats(-180, 180) | st.sampled_from([-179.9999, 179.9999]),
    height_m=st.floats(2, 3000),
    yaw_deg=st.floats(0, 360),
    pitch_deg=st.floats(-100, -5),
    roll_deg=st.floats(-45, 45),
    fov_deg=st.floats(2, 110),
)


@settings(max_examples=300)
@given(poses, st.floats(-60, 60), st.floats(0, 8))
def test_locate_box_matches_an_independent_projection_to_a_centimeter(pose, off_deg, heights_out):
    position = offset_position((pose.latitude, pose.longitude), pose.yaw_deg + off_deg, heights_out * pose.height_m)
    x, y, depth = project_to_pixel(pose, *position)
    assume(depth > 0.01 * pose.height_m)
    fix = locate_box(WINDOW, pose, Box.from_center(x, y, 10, 10))
    assert fix.kind == "sea"
    assert compute_error_m(fix, position) < 0.01


def simulate_pass(rng, drift_mps=0.0, seconds=10):
    """Simulates one pass at 60 m through a CSV log. Returns each fix with the object's true position.

    The error model is independent of the product's: a drifting GPS bias, and a heavy-tailed compass error.
    """
    start, course, pitch = (rng.uniform(-60, 60), rng.uniform(-180, 180)), rng.uniform(0, 360), rng.uniform(-90, -40)
    speed, fov = rng.uniform(2, 8), 72
    ahead = 60 / math.tan(math.radians(-pitch)) + speed * seconds / 2
    target = offset_position(offset_position(start, course, ahead), course + 90, rng.uniform(-35, 35))
    gps, compass = rng.normal(0, 1.6, 2), 2.5 * rng.standard_t(5)
    barometer, tilt, roll_bias, lens, lag = rng.normal(0, [1.5, 0.6, 0.6, 0.02, 0.1])
    lines, truth = ["time_s,latitude,longitude,height_m,yaw_deg,pitch_deg,roll_deg,fov_deg"], []
    for time_s in range(seconds + 1):
        gps = 0.99 * gps + rng.normal(0, 0.22, 2)
        east, north = gps + rng.normal(0, 0.4, 2)
        logged = offset_position(
            offset_position(offset_position(start, course, speed * (time_s + lag)), 90, east), 0, north
        )
        angles = np.array([course + compass, pitch + tilt, roll_bias]) + rng.normal(0, 0.15, 3)
        cells = (time_s, *logged, 60 + barometer + rng.normal(0, 0.2), angles[0] % 360, *angles[1:], fov * (1 + lens))
        lines.append(",".join(f"{cell:.7f}" for cell in cells))
        pose = Pose(time_s, *offset_position(start, course, speed * time_s), 60, course, pitch, 0, fov)
        truth.append((pose, offset_position(target, 45, drift_mps * time_s)))
    log = csv_log.parse_csv_log("\n".join(lines), TelemetrySettings())
    located_fixes = []
    for pose, position in truth:
        x, y, depth = project_to_pixel(pose, *position)
        if depth > 0 and 0 < x < WIDTH and 0 < y < HEIGHT:
            box = Box.from_center(x + rng.normal(0, 2), y + rng.normal(0, 2), 20, 20)
            located_fixes.append((locate_box(WINDOW, log.interpolate_pose(pose.time_s), box), position))
    return located_fixes


@pytest.fixture(scope="module")
def passes():
    rng = np.random.default_rng(1)
    return [located_fixes for _ in range(400) if (located_fixes := simulate_pass(rng, drift_mps=0.5))]


def test_locate_box_has_median_error_under_5_m_and_a_calibrated_radius(passes):
    fixes = [pair for located_fixes in passes for pair in located_fixes]
    errors_m = np.array([compute_error_m(fix, position) for fix, position in fixes])
    containment = np.mean(errors_m <= [fix.radius_m for fix, _ in fixes])
    print(f"{len(fixes)} fixes in {len(passes)} passes: median {np.median(errors_m):.2f} m, held {containment:.1%}")
    assert np.median(errors_m) < 5
    assert 0.90 <= containment <= 0.99


def test_estimate_drift_error_contains_the_true_velocity(passes):
    drifts = [drift for located_fixes in passes if (drift := estimate_drift(fix for fix, _ in located_fixes))]
    true = 0.5 * np.exp(1j * np.radians(45))
    containment = np.mean(
        [abs(d.speed_mps * np.exp(1j * np.radians(d.towards_deg)) - true) <= d.error_mps for d in drifts]
    )
    print(
        f"{len(drifts)} drifts: median error {np.median([d.error_mps for d in drifts]):.2f} m/s, held {containment:.1%}"
    )
    assert len(drifts) > len(passes) / 2
    assert 0.90 <= containment <= 0.995


def test_estimate_drift_gives_speed_and_direction():
    positions = [offset_position((50, -4), 200, 0.4 * t) for t in range(60)]
    boxes = [Box.from_center(*project_to_pixel(NADIR_POSE, *position)[:2], 20, 20) for position in positions]
    drift = estimate_drift(locate_box(WINDOW, replace(NADIR_POSE, time_s=t), box) for t, box in enumerate(boxes))
    assert (drift.speed_mps, drift.towards_deg) == pytest.approx((0.4, 200), abs=0.01)
    assert drift.is_moving


def test_estimate_drift_returns_none_for_short_or_aircraft_tracks():
    assert estimate_drift(locate_box(WINDOW, replace(NADIR_POSE, time_s=t / 10), CENTER_BOX) for t in range(30)) is None
    poses_without_angles = [Pose(t, 50 + t * 1e-4, -4, 60) for t in range(30)]
    assert estimate_drift(locate_box(WINDOW, pose, CENTER_BOX) for pose in poses_without_angles) is None


def test_compute_relative_covariance_cancels_shared_errors(passes):
    containment = []
    for (a, true_a), (b, true_b) in ((located_fixes[0], located_fixes[-1]) for located_fixes in passes):
        error = np.subtract(
            compute_offset_m((a.latitude, a.longitude), (b.latitude, b.longitude)), compute_offset_m(true_a, true_b)
        )
        containment.append(np.hypot(*error) <= compute_radius_95_m(compute_relative_covariance(a, b, same_flight=True)))
    assert np.mean(containment) >= 0.9
    fix = locate_box(WINDOW, NADIR_POSE, CENTER_BOX)
    assert (
        compute_radius_95_m(compute_relative_covariance(fix, fix, True))
        < compute_radius_95_m(compute_relative_covariance(fix, fix, False)) / 2
    )


@pytest.mark.parametrize("minor", [0.01, 0.3, 0.6, 0.8, 1])
def test_compute_radius_95_m_contains_95_percent_of_any_ellipse(minor):
    radius = compute_radius_95_m((1, 0, minor**2))
    across = minor * norm.ppf(np.linspace(0, 1, 4001)[1:-1])
    assert np.mean(2 * norm.cdf(np.sqrt(np.maximum(radius**2 - across**2, 0))) - 1) == pytest.approx(0.95, abs=0.003)


def test_locate_box_gives_size_in_meters():
    assert locate_box(
        WINDOW, replace(NADIR_POSE, fov_deg=90), Box.from_center(960, 540, 32, 8)
    ).size_m == pytest.approx(2)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"pitch_deg": None}, "no gimbal angle"),
        ({"yaw_deg": None}, "no heading"),
        ({"height_m": None}, "no height above the water"),
        ({"height_m": -2}, "no height above the water"),
        ({"fov_deg": None}, "no field of view"),
        ({"pitch_deg": -2}, "near or above the horizon"),
        ({"pitch_deg": 20}, "near or above the horizon"),
    ],
)
def test_locate_box_falls_back_to_the_aircraft_position(change, reason):
    fix = locate_box(WINDOW, replace(NADIR_POSE, **change), CENTER_BOX)
    assert (fix.kind, fix.reason, fix.latitude, fix.longitude, fix.size_m) == ("aircraft", reason, 50, -4, None)


@settings(max_examples=200)
@given(poses, st.floats(0, WIDTH), st.floats(0, HEIGHT), st.sets(st.sampled_from(["yaw_deg", "pitch_deg", "fov_deg"])))
def test_fallback_radius_contains_the_object(pose, x, y, unknown):
    true = locate_box(WINDOW, pose, Box.from_center(x, y, 1, 1))
    assume(true.kind == "sea" and unknown and true.size_m <= 10)  # a person covers a pixel at some plausible size
    side = 2 / true.size_m
    fix = locate_box(WINDOW, replace(pose, **dict.fromkeys(unknown)), Box.from_center(x, y, side, side), "person")
    assert compute_error_m(fix, (true.latitude, true.longitude)) <= fix.radius_m


def test_fallback_radius_is_small_with_a_known_pitch():
    assert locate_box(WINDOW, replace(NADIR_POSE, yaw_deg=None), CENTER_BOX).radius_m < 10


def test_compute_footprint_covers_the_whole_frame_at_nadir():
    latitudes, longitudes = zip(*compute_footprint(WINDOW, replace(NADIR_POSE, fov_deg=90)), strict=True)
    assert GEOD.polygon_area_perimeter(longitudes, latitudes)[0] == pytest.approx(120 * 67.5, rel=1e-3)


def test_compute_footprint_ends_where_a_person_is_8_pixels():
    pose = replace(NADIR_POSE, pitch_deg=-15, roll_deg=5, fov_deg=90, height_m=30)
    assert max(project_to_pixel(pose, *corner)[2] for corner in compute_footprint(WINDOW, pose)) == pytest.approx(
        120, abs=0.1
    )


@pytest.mark.parametrize("change", [{"height_m": 400}, {"pitch_deg": None}, {"pitch_deg": 40}])
def test_compute_footprint_is_empty_if_too_high_or_not_facing_the_sea(change):
    assert compute_footprint(WINDOW, replace(NADIR_POSE, **change)) == ()


@given(poses)
def test_compute_footprint_lies_inside_the_frame(pose):
    for corner in compute_footprint(WINDOW, pose):
        x, y, _ = project_to_pixel(pose, *corner)
        assert -0.1 < x < WIDTH + 0.1
        assert -0.1 < y < HEIGHT + 0.1


@pytest.mark.parametrize("lens_error", [0.02, 0.05], ids=["stated field of view", "nominal lens"])
@pytest.mark.parametrize(
    ("geometry", "convert_box"),
    [
        ({"width": 2560, "content_box": Box(320, 0, WIDTH, HEIGHT)}, lambda box: box._replace(left=box.left + 320)),
        ({"height": 1440, "content_box": Box(0, 180, WIDTH, HEIGHT)}, lambda box: box._replace(top=box.top + 180)),
        (
            {"width": 1440, "pixel_aspect": 4 / 3},
            lambda box: box._replace(left=box.left * 0.75, width=box.width * 0.75),
        ),
    ],
    ids=["pillarbox", "letterbox", "anamorphic"],
)
def test_bars_and_pixel_aspect_do_not_move_positions(geometry, convert_box, lens_error):
    pose, box = replace(NADIR_POSE, pitch_deg=-70, accuracy=Accuracy(lens=lens_error)), Box(1700, 100, 40, 20)
    window = replace(WINDOW, **geometry)
    fix, expected = locate_box(window, pose, convert_box(box)), locate_box(WINDOW, pose, box)
    assert compute_error_m(fix, expected.place) < 0.001
    assert fix.size_m == pytest.approx(expected.size_m)
    assert np.allclose(compute_footprint(window, pose), compute_footprint(WINDOW, pose), rtol=0, atol=1e-8)


def test_nominal_lens_spans_the_long_side_of_portrait_content():
    pose = replace(NADIR_POSE, fov_deg=90, accuracy=Accuracy(lens=0.05))
    window = replace(WINDOW, content_box=Box(660, 0, 600, HEIGHT))
    assert (
        compute_error_m(locate_box(window, pose, Box.from_center(960, 0, 8, 8)), offset_position((50, -4), 0, 60))
        < 0.01
    )


def test_footprint_is_only_the_usable_region():
    l_shape = (0, 0), (0, HEIGHT), (WIDTH, HEIGHT), (WIDTH, 540), (960, 540), (960, 0)
    corners = compute_footprint(replace(WINDOW, usable_region=l_shape), replace(NADIR_POSE, fov_deg=90))
    latitudes, longitudes = zip(*corners, strict=True)
    assert GEOD.polygon_area_perimeter(longitudes, latitudes)[0] == pytest.approx(0.75 * 120 * 67.5, rel=1e-3)


@pytest.mark.parametrize("pitch_deg", [0, -45, -90])
@pytest.mark.parametrize("depression_deg", [10, 45, 80])
def test_equirectangular_frame_gives_the_aircraft_position(pitch_deg, depression_deg):
    window, pose = replace(WINDOW, height=960), replace(NADIR_POSE, pitch_deg=pitch_deg, accuracy=Accuracy(lens=0.05))
    fix = locate_box(window, pose, Box.from_center(300, 480 + depression_deg / 180 * 960, 40, 40), "person")
    assert fix.kind == "aircraft"
    assert fix.radius_m > 60 / math.tan(math.radians(depression_deg))
    assert compute_footprint(window, pose) == ()


def test_tagged_panorama_of_any_shape_has_the_range_of_its_projection():
    fix = locate_box(replace(WINDOW, is_equirectangular=True), NADIR_POSE, Box.from_center(300, 0.75 * HEIGHT, 40, 40))
    assert fix.kind == "aircraft"
    assert 60 < fix.radius_m < 90
