"""Measures positions from logs that have GPS and height but no angles, as a DJI Mini's or Air's subtitles do.

    python benchmarks/attitude.py [FIRST_SEED STOP_SEED]
    python benchmarks/attitude.py --horizon [FIRST_SEED STOP_SEED]    # with the horizon or a far shore in view
    python benchmarks/attitude.py VIDEO    # a video with a full log beside it, whose angles are withheld

Each generated flight is rendered, and registered by the scan's camera-motion estimator. Boxes are true ones, at random
pixels, so no network runs. The waves travel downwind, and the aircraft crabs. Seeds under 100 were used for tuning.
"""

import math
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from oblique_sea import ObliqueSea, aim_camera

from seaspot.connectors.clip_planner import plan_clips
from seaspot.connectors.media.decoder import decode_clip
from seaspot.connectors.storage.object_store import open_file
from seaspot.connectors.telemetry.subtitles import parse_srt
from seaspot.geo.geodesy import compute_offset_m
from seaspot.geo.pose_calibration import PoseCalibrator
from seaspot.geo.projection import locate_box
from seaspot.models.detector.config import DetectorConfig
from seaspot.models.detector.stages import estimate_camera_motion
from seaspot.models.simulation import SimulationConfig
from seaspot.models.simulation.camera import project_points, simulate_camera, to_degrees
from seaspot.models.simulation.dji_srt import render_dji_srt
from seaspot.models.simulation.sea import Sea
from seaspot.schemas.detection import Box
from seaspot.schemas.feed import Feed
from seaspot.schemas.frame_batch import FrameBatch
from seaspot.schemas.image import YuvImage
from seaspot.schemas.pose import Pose, TelemetrySettings
from seaspot.schemas.position import Fix, LatLon
from seaspot.schemas.window import Frame, Window

FPS, FRAMES_PER_WINDOW, BOXES_PER_WINDOW = 6, 3, 4
LENS_ERROR, HEIGHT_ERROR_M = 0.05, 2.0  # standard deviations, added to the simulated sensors' own errors
MIN_BOX_DEPRESSION_DEG = 5.0  # nearer the horizon, even logged angles give no sea position
MAX_BOX_SIZE_M = 3.0  # of an 8 px box at 640 px, where 1080p has 8 px for each metre
Truth = list[tuple[Box, LatLon]]  # boxes in a window's last frame, and their true positions


def sample_flight(seed: int) -> SimulationConfig:
    rng = np.random.default_rng([seed, 25])
    return SimulationConfig(
        *(seed, 8, 640, 360, FPS),
        sea_state=rng.uniform(1, 5),
        path="search" if seed % 4 == 0 else "straight",
        speed_mps=rng.uniform(5, 14),
        height_m=rng.uniform(60, 100) if seed % 2 else 60,
        pitch_deg=rng.uniform(-90, -45),
        crab_deg=rng.uniform(-180, 180) if seed % 5 == 0 else rng.uniform(-30, 30),
    )


def withhold_angles(pose: Pose | None) -> Pose | None:
    """The camera's yaw is kept as the aircraft's heading, which `locate_boxes` withholds too."""
    return pose and replace(pose, yaw_deg=None, pitch_deg=None, roll_deg=None, heading_deg=pose.yaw_deg)


def has_shore(flight: SimulationConfig) -> bool:
    return flight.seed % 3 == 0


def generate_windows(flight: SimulationConfig, has_horizon: bool) -> Iterator[tuple[Window, Truth]]:
    rng = np.random.default_rng(flight.seed)
    camera = simulate_camera(rng, flight)
    if has_horizon:
        camera = aim_camera(camera, rng.uniform(-20, -8), rng.normal(0, 1))
        sea = ObliqueSea(rng, camera, 800 * 10 ** rng.uniform() if has_shore(flight) else None)
    else:
        sea = Sea(rng, camera)
    logged_flight = replace(flight, focal_mm=flight.focal_mm * rng.normal(1, LENS_ERROR))
    logged_positions_m = camera.positions_m + np.array([0, 0, rng.normal(0, HEIGHT_ERROR_M)])
    subtitles = render_dji_srt(rng, replace(camera, config=logged_flight, positions_m=logged_positions_m))
    log = parse_srt(subtitles, TelemetrySettings())
    previous = None
    for sequence in range(flight.frame_count // FRAMES_PER_WINDOW):
        indices = range(FRAMES_PER_WINDOW * sequence, FRAMES_PER_WINDOW * (sequence + 1))
        images, times_s = [YuvImage.from_bgr(sea.draw(index)) for index in indices], [index / FPS for index in indices]
        frames = tuple(
            Frame(index + 1, time_s, pose=withhold_angles(log.interpolate_pose(time_s)))
            for index, time_s in zip(indices, times_s, strict=True)
        )
        span_s = times_s[0], times_s[0] + 0.5
        window = Window("feed", "feed.mp4", sequence, *span_s, flight.width, flight.height, frames)
        window = estimate_camera_motion(FrameBatch(window, tuple(images), previous=previous), DetectorConfig()).window
        previous = images[-1], times_s[-1]
        top_angle = math.radians(camera.angles_deg[indices[-1], 1] + MIN_BOX_DEPRESSION_DEG)
        top = max(flight.height / 2 + flight.focal_px * math.tan(top_angle), 0)
        pixels = rng.uniform((0, top), (flight.width, flight.height), (BOXES_PER_WINDOW, 2))
        points_m = project_points(np.linalg.inv(camera.homographies[indices[-1]]), pixels)
        truth = [
            (Box.from_center(x, y, 8, 8), LatLon(*to_degrees(flight, *point_m)))
            for (x, y), point_m in zip(pixels.tolist(), points_m.tolist(), strict=True)
        ]
        yield window, truth


def read_windows(video: str) -> Iterator[tuple[Window, Truth]]:
    """The reference positions are those from the full log."""
    rng = np.random.default_rng(0)
    clips, _ = plan_clips(Feed("feed", (video,)), FPS, TelemetrySettings(), open_file)
    for batch in (batch for clip in clips for batch in decode_clip(clip, open_file)):
        window = batch.window
        if not (window.frames and (pose := window.frames[-1].pose)):
            continue
        boxes = [
            Box.from_center(x, y, 20, 20) for x, y in rng.uniform(0, (window.width, window.height), (50, 2)).tolist()
        ]
        truth = [(box, fix.place) for box in boxes if (fix := locate_box(window, pose, box)).kind == "sea"]
        frames = tuple(replace(frame, pose=withhold_angles(frame.pose)) for frame in window.frames)
        batch = replace(batch, window=replace(window, frames=frames))
        yield estimate_camera_motion(batch, DetectorConfig()).window, truth


def locate_boxes(windows: Iterable[tuple[Window, Truth]], has_heading: bool = False) -> Iterator[tuple[Fix, float]]:
    """Yields each box's fix and its error in metres."""
    calibrator = PoseCalibrator()
    for window, truth in windows:
        frames = window.frames
        if not has_heading:
            frames = tuple(replace(item, pose=item.pose and replace(item.pose, heading_deg=None)) for item in frames)
        calibrated, _ = calibrator.calibrate_window(replace(window, frames=frames))
        pose = calibrated.frames[-1].pose
        assert pose
        for box, position in truth:
            fix = locate_box(calibrated, pose, box)
            yield fix, math.hypot(*compute_offset_m(fix.place, position))


def print_results(name: str, results: list[tuple[Fix, float]]) -> None:
    for label, kinds in (("estimated", ("sea",)), ("aircraft", ("aircraft",)), ("all", ("sea", "aircraft"))):
        if rows := [(error_m, fix.radius_m) for fix, error_m in results if fix.kind in kinds]:
            errors_m, radii_m = np.array(rows).T
            print(
                f"{name}, {label}: {len(rows)} positions, median error {np.median(errors_m):.1f} m, "
                f"median radius {np.median(radii_m):.0f} m, {np.mean(errors_m <= radii_m):.1%} inside"
            )


def main(arguments: list[str]) -> None:
    cv2.setNumThreads(1)
    if has_horizon := "--horizon" in arguments:
        arguments.remove("--horizon")
    if len(arguments) == 1:
        groups = {Path(arguments[0]).name: [list(read_windows(arguments[0]))]}
    else:
        flights = list(map(sample_flight, range(*map(int, arguments or (1000, 1040 if has_horizon else 1100)))))
        windows = {flight: list(generate_windows(flight, has_horizon)) for flight in flights}
        selections = {"all flights": flights}
        selections["at 60 m"] = [flight for flight in flights if flight.height_m == 60]
        selections["60 to 100 m"] = [flight for flight in flights if flight.height_m > 60]
        if has_horizon:
            selections["far shore"] = list(filter(has_shore, flights))
        groups = {name: [windows[flight] for flight in selection] for name, selection in selections.items()}
    for name, group in groups.items():
        for suffix, has_heading in (("", False), (" with a heading", True)):
            results = [row for flight_windows in group for row in locate_boxes(flight_windows, has_heading)]
            print_results(name + suffix, results)
            if has_horizon:
                near_results = [row for row in results if (row[0].size_m or math.inf) <= MAX_BOX_SIZE_M]
                print_results(f"{name}{suffix}, in the range of a 1080p camera", near_results)


if __name__ == "__main__":
    main(sys.argv[1:])
