"""Generated flights with faults in their logs, from the log's text to the fixes. Only the image motion is simulated."""

import math
import os
from dataclasses import dataclass, replace

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.testing.util import assert_that

from seaspot.connectors.telemetry import csv_log
from seaspot.geo.geodesy import compute_offset_m
from seaspot.geo.pose_calibration import PoseCalibrator, locate_in_last_window
from seaspot.geo.projection import locate_window
from seaspot.geo.similarity_transform import SimilarityTransform
from seaspot.models.simulation import SimulationConfig
from seaspot.models.simulation.camera import project_points, simulate_camera, to_degrees
from seaspot.models.tracking import TrackerConfig
from seaspot.pipelines.runner import batch_pipeline, parse_options
from seaspot.schemas import serialization
from seaspot.schemas.detection import Box, Detection, Sighting
from seaspot.schemas.events import Notice, WindowGeolocated
from seaspot.schemas.pose import TelemetrySettings
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.schemas.window import Frame, Motion, Window
from seaspot.transforms.track import TrackTargets

WIDTH, HEIGHT, FPS = 1280, 720, 4
SEEDS = range(*map(int, os.environ.get("SEASPOT_SEEDS", "0:25").split(":")))
GRID = np.array([(x * WIDTH, y * HEIGHT) for x in np.linspace(0.08, 0.92, 8) for y in np.linspace(0.14, 0.86, 5)])


@dataclass(frozen=True)
class Faults:
    launch_height_m: float = 0.0
    altitude_error_m: float | None = 0.0  # None if the log has no altitude
    gimbal_offset_deg: float = 0.0  # in the camera's yaw alone
    compass_offset_deg: float = 0.0  # in the aircraft's heading too
    gimbal_pan_deg: float = 0.0  # no fault: the aircraft really points this far from the camera
    clock_error_s: float = 0.0
    water_speed_mps: float = 0.0


def simulate_flight(seed, faults, settings=TelemetrySettings(), **options):
    """Returns the windows of a flight, and the true position of the one sighting in each."""
    rng = np.random.default_rng(seed)
    flight = SimulationConfig(**{"seconds": 5, "fps": FPS, "people": 0, "boats": 0, "debris": 0} | options)
    camera = simulate_camera(rng, flight)
    gps_bias_m, sensor_bias = rng.normal(0, 1.4, 2), rng.normal(0, (1.2, 2.5, 0.6, 0.015))
    rows = ["time_s,latitude,longitude,height_m,altitude_m,yaw_deg,pitch_deg,roll_deg,heading_deg,fov_deg"]
    for time_s, position, (yaw, pitch, roll) in zip(camera.times_s, camera.positions_m, camera.angles_deg, strict=True):
        height_m, yaw = position[2] + sensor_bias[0], yaw + sensor_bias[1] + faults.compass_offset_deg
        cells = (
            time_s + faults.clock_error_s,
            *to_degrees(flight, *(position[:2] + gps_bias_m + rng.normal(0, 0.1, 2))),
            height_m - faults.launch_height_m,
            math.nan if faults.altitude_error_m is None else height_m + faults.altitude_error_m,
            (yaw + faults.gimbal_offset_deg) % 360,
            pitch + sensor_bias[2],
            roll,
            (yaw + faults.gimbal_pan_deg) % 360,
            flight.fov_deg * (1 + sensor_bias[3]),
        )
        rows.append(",".join(f"{cell:.7f}" for cell in cells))
    log = csv_log.parse_csv_log("\n".join(rows), settings)

    water_course = rng.uniform(0, math.tau)
    water_step_m = np.array([math.cos(water_course), math.sin(water_course)]) * faults.water_speed_mps / FPS
    frames = []
    for index, time_s in enumerate(camera.times_s.tolist()):
        motion = Motion()
        if index:
            water = project_points(np.linalg.inv(camera.homographies[index - 1]), GRID) + water_step_m
            moved = project_points(camera.homographies[index], water) + rng.normal(0, 1, GRID.shape)
            motion = Motion(SimilarityTransform(*np.polyfit(GRID @ (1, 1j), moved @ (1, 1j), 1).tolist()).affine, True)
        frames.append(Frame(index + 1, time_s, motion, log.interpolate_pose(time_s)))

    windows, true_positions = [], []
    for sequence in range(len(frames) // 2):
        index, pixel = 2 * sequence, rng.uniform((0, 0), (WIDTH, HEIGHT))
        sighting = Sighting((Detection(index + 1, Box.from_center(*pixel.tolist(), 12, 12), 0.9, "person"),), 1)
        span = sequence / 2, sequence / 2 + 0.5
        window = Window("feed", "feed.mp4", sequence, *span, WIDTH, HEIGHT, tuple(frames[index : index + 2]))
        windows.append(replace(window, sightings=(sighting,)))
        true_positions.append(to_degrees(flight, *project_points(np.linalg.inv(camera.homographies[index]), pixel)))
    return windows, true_positions


def locate_all(windows):
    """Returns each window's fix, and the texts of the notices."""
    calibrator, fixes, notices = PoseCalibrator(), [], []
    for window in windows:
        calibrated, new_notices = calibrator.calibrate_window(window)
        calibrator = serialization.decode(serialization.encode(calibrator), PoseCalibrator)
        fixes += locate_window(calibrated).fixes
        notices += [notice.note for notice in new_notices]
    return fixes, notices


def compute_errors_m(fixes, true_positions):
    return np.array(
        [math.hypot(*compute_offset_m(fix.place, true)) for fix, true in zip(fixes, true_positions, strict=True)]
    )


FAULT_SAMPLERS = {
    "none": lambda rng: {},
    "launch height, true altitude": lambda rng: {"launch_height_m": rng.uniform(5, 80)},
    "launch height, no altitude": lambda rng: {"launch_height_m": rng.uniform(5, 40), "altitude_error_m": None},
    "launch height, wrong altitude": lambda rng: {
        "launch_height_m": rng.uniform(5, 40),
        "altitude_error_m": rng.choice([-130, 50]),
    },
    "gimbal offset": lambda rng: {"gimbal_offset_deg": rng.choice([-1, 1]) * rng.choice([12, rng.uniform(8, 180)])},
    "gimbal pan": lambda rng: {"gimbal_pan_deg": rng.uniform(-180, 180)},
    "clock error": lambda rng: {"clock_error_s": rng.uniform(-0.25, 0.25)},
    "all at once": lambda rng: {
        "launch_height_m": rng.uniform(5, 60),
        "gimbal_offset_deg": rng.uniform(-180, 180),
        "clock_error_s": rng.uniform(-0.25, 0.25),
    },
}


@pytest.mark.parametrize("fault_name", FAULT_SAMPLERS)
def test_radius_holds_the_object_despite_faults(fault_name):
    errors_m, radii_m = [], []
    for seed in SEEDS:
        rng = np.random.default_rng([seed, 22])
        faults = Faults(water_speed_mps=rng.uniform(0, 2), **FAULT_SAMPLERS[fault_name](rng))
        options = {"path": ("straight", "hover", "straight", "search")[seed % 4], "speed_mps": rng.uniform(3, 12)}
        options |= {"height_m": faults.launch_height_m + rng.uniform(10, 60), "pitch_deg": rng.uniform(-90, -40)}
        windows, true_positions = simulate_flight(seed, faults, **options)
        fixes, _ = locate_all(windows)
        errors_m += [*compute_errors_m(fixes, true_positions)]
        radii_m += [fix.radius_m for fix in fixes]
    contained_fraction = np.mean(np.less_equal(errors_m, radii_m))
    print(
        f"{fault_name}: error {np.median(errors_m):.1f} m, radius {np.median(radii_m):.1f} m, {contained_fraction:.1%}"
    )
    assert contained_fraction >= 0.95


@pytest.mark.parametrize(
    ("faults", "settings", "path"),
    [
        (Faults(water_speed_mps=1), TelemetrySettings(), "hover"),
        (Faults(water_speed_mps=1), TelemetrySettings(), "straight"),
        (Faults(altitude_error_m=None), TelemetrySettings(launch_height=0), "hover"),
        (Faults(launch_height_m=20), TelemetrySettings(launch_height=20), "straight"),
        (Faults(gimbal_pan_deg=90), TelemetrySettings(), "straight"),
    ],
)
def test_supported_log_keeps_a_tight_radius(faults, settings, path):
    fixes, notices = locate_all(simulate_flight(0, faults, settings, path=path)[0])
    assert max(fix.radius_m for fix in fixes[1:]) < 11
    assert not notices


def test_unstated_launch_height_differs_from_zero():
    faults, options = Faults(altitude_error_m=None), {"path": "hover", "pitch_deg": -45}
    unstated, notices = locate_all(simulate_flight(0, faults, **options)[0])
    stated, _ = locate_all(simulate_flight(0, faults, TelemetrySettings(launch_height=0), **options)[0])
    assert all(a.place == b.place and a.radius_m > 2 * b.radius_m for a, b in zip(unstated, stated, strict=True))
    assert ["--launch-height" in notice for notice in notices] == [True]


@pytest.mark.parametrize("faults", [Faults(launch_height_m=40), Faults(gimbal_offset_deg=165)])
def test_image_motion_selects_the_second_source(faults):
    windows, true_positions = simulate_flight(1, faults, pitch_deg=-55)
    fixes, notices = locate_all(windows)
    assert compute_errors_m(fixes, true_positions)[2:].max() < 10
    assert {fix.kind for fix in fixes[2:]} == {"sea"}
    assert max(fix.radius_m for fix in fixes[2:]) < 30
    assert len(notices) == 1


@pytest.mark.parametrize(
    ("faults", "settings"),
    [
        (Faults(compass_offset_deg=60), TelemetrySettings()),
        (Faults(launch_height_m=40, altitude_error_m=-40), TelemetrySettings()),
        (Faults(launch_height_m=15), TelemetrySettings(launch_height=100)),
    ],
    ids=["compass", "altitude equal to height", "wrong stated height"],
)
def test_image_motion_overrules_a_consistent_log(faults, settings):
    windows, true_positions = simulate_flight(2, faults, settings, speed_mps=10)
    fixes, notices = locate_all(windows)
    assert all(compute_errors_m(fixes, true_positions)[2:] < [fix.radius_m for fix in fixes[2:]])
    assert notices


def test_unresolved_gimbal_offset_gives_the_aircraft_position():
    fixes, notices = locate_all(simulate_flight(0, Faults(gimbal_offset_deg=165), path="hover")[0])
    assert {fix.kind for fix in fixes} == {"aircraft"}
    assert len(notices) == 1


def test_calibration_persists_through_a_hover_and_applies_to_a_manual_box():
    faults = Faults(launch_height_m=40)
    transit, _ = simulate_flight(1, faults)
    hover, true_positions = simulate_flight(1, faults, path="hover")
    windows = [*transit, *(replace(window, sequence=window.sequence + 20) for window in hover)]
    fix, detection = locate_all(windows)[0][-1], windows[-1].sightings[0].best
    assert compute_errors_m([fix], true_positions[-1:]) < 5 < fix.radius_m < 15
    assert locate_in_last_window(windows, detection.frame, detection.box, "person") == fix


@pytest.mark.parametrize("path", ["straight", "search"])
def test_radius_contains_an_object_that_a_damaged_frame_repeats_from_before_a_dropout(path):
    windows, true_positions = simulate_flight(1, Faults(), seconds=20, speed_mps=10, path=path)
    (stale_detection,) = windows[9].sightings[0].detections
    damaged_windows = [
        replace(
            window,
            unsearched_reason=UnsearchedReason.DAMAGED,
            sightings=(Sighting((stale_detection._replace(frame=window.frames[0].number),), 1),),
        )
        for window in windows[34:38]
    ]
    *fixes, recovered_fix = locate_all([*windows[:10], *damaged_windows, windows[38]])[0][10:]
    errors_m = compute_errors_m(fixes, [true_positions[9]] * len(fixes))
    assert all(30 < error_m <= fix.radius_m for error_m, fix in zip(errors_m, fixes, strict=True))
    assert recovered_fix.radius_m < 20


def test_motion_over_land_is_no_evidence():
    windows, _ = simulate_flight(1, Faults(altitude_error_m=None))
    calibrator = PoseCalibrator()
    for window in windows:
        calibrator.observe_window(replace(window, unsearched_reason=UnsearchedReason.LAND))
    assert not calibrator.samples


def test_track_targets_locates_with_calibrated_poses():
    windows, _ = simulate_flight(1, Faults(launch_height_m=40))
    expected_fixes, expected_notices = locate_all(windows)

    def check_events(events):
        located = sorted(
            (event for event in events if isinstance(event, WindowGeolocated)), key=lambda event: event.sequence
        )
        assert [event.fixes[0] for event in located] == expected_fixes
        assert [event.note for event in events if isinstance(event, Notice)] == expected_notices

    with batch_pipeline(parse_options([])) as pipeline:
        events = pipeline | beam.Create(windows[::-1]) | TrackTargets(TrackerConfig()) | beam.FlatMap(list)
        assert_that(events, check_events)
