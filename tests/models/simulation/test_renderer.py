import math
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import islice

import av
import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from seaspot.models.simulation import SimulationConfig, compute_ground_truth, render_flight, write_flight
from seaspot.models.simulation.camera import simulate_camera
from seaspot.schemas.errors import InputError

SMALL_CONFIG = SimulationConfig(seconds=3, width=480, height=270, fps=10, people=2, boats=1, debris=1, boat_px=(30, 50))
EMPTY_CONFIG = replace(SMALL_CONFIG, people=0, boats=0, debris=0)


def compute_offset_m(origin, position):
    """Through Earth-centred coordinates, which the generator does not use."""

    def centered(point):
        lat, lon = np.radians([point.latitude, point.longitude])
        radius = 6378137 / math.sqrt(1 - 0.00669438 * math.sin(lat) ** 2)
        return radius * np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), 0.99330562 * np.sin(lat)])

    local = Rotation.from_euler("ZY", [origin.longitude, -90 - origin.latitude], degrees=True)
    return local.inv().apply(centered(position) - centered(origin))[:2]


def project_to_pixel(config, pose, position):
    camera = Rotation.from_euler("ZYX", [pose.yaw_deg, pose.pitch_deg, pose.roll_deg], degrees=True)
    ahead, right, down = camera.inv().apply([*compute_offset_m(pose, position), pose.height_m])
    focal_px = config.width / 2 / math.tan(math.radians(pose.fov_deg / 2))
    return config.width / 2 + focal_px * right / ahead, config.height / 2 + focal_px * down / ahead


def get_object_boxes(truth, truth_object):
    return {frame.frame: box for frame in truth.frames for box in frame.boxes if box.id == truth_object.id}


@pytest.mark.parametrize("path", ["hover", "straight", "search"])
@pytest.mark.parametrize("seed", range(4))
def test_place_objects_shows_each_object_once_for_two_seconds(path, seed):
    config = SimulationConfig(seed, seconds=90, fps=10, path=path, sea_state=6, people=6, boats=2, debris=3)
    truth = compute_ground_truth(config)
    assert Counter(truth_object.kind for truth_object in truth.objects) == {"person": 6, "boat": 2, "object": 3}
    for truth_object in truth.objects:
        boxes = get_object_boxes(truth, truth_object)
        assert list(boxes) == list(range(truth_object.first_frame, truth_object.last_frame + 1))
        assert "1" * 20 in "".join(str(int(box.visible == 1)) for box in boxes.values())
        for frame in truth.frames[truth_object.last_frame + 9 :: 30]:
            x, y = project_to_pixel(config, frame.pose, truth_object)
            assert not (100 < x < config.width - 100 and 100 < y < config.height - 100) or path == "hover"


@pytest.mark.parametrize(
    ("pitch_deg", "latitude", "longitude"), [(-90, 43, 7), (-70, -60, 179.9999), (-40, 0, -0.0001)]
)
def test_ground_truth_positions_project_onto_boxes(pitch_deg, latitude, longitude):
    config = SimulationConfig(
        seconds=40, fps=2, path="search", pitch_deg=pitch_deg, latitude=latitude, longitude=longitude
    )
    truth = compute_ground_truth(replace(config, boats=0, debris=0, people=12, person_px=(8, 8)))
    visible_boxes = [(frame.pose, box) for frame in truth.frames for box in frame.boxes if box.visible == 1]
    errors_px = np.array(
        [math.dist(project_to_pixel(config, pose, box), box.box.center) for pose, box in visible_boxes]
    )
    assert len(visible_boxes) > 50 and np.median(errors_px) < 0.6
    # A lopsided swimmer's box moves off their middle as the image turns.
    assert (errors_px < [box.box.size / 4 for _, box in visible_boxes]).all()


@pytest.mark.parametrize("seed", range(3))
def test_ground_truth_boxes_match_rendered_pixels(seed):
    with_objects, without = (render_flight(replace(config, seed=seed)) for config in (SMALL_CONFIG, EMPTY_CONFIG))
    checked = 0
    for (frame, truth), (sea, _) in islice(zip(with_objects, without, strict=True), 0, None, 6):
        change = cv2.absdiff(frame, sea).max(axis=2)
        for truth_box in truth.boxes:
            left, top = (max(0, round(edge) - 3) for edge in truth_box.box[:2])
            difference_crop = change[
                top : top + round(truth_box.box.height) + 6, left : left + round(truth_box.box.width) + 6
            ]
            if truth_box.visible == 1:
                x, y, width, height = cv2.boundingRect((difference_crop > 2).astype(np.uint8))
                assert (left + x, top + y, width, height) == pytest.approx(truth_box.box, abs=2.5)
                checked += 1
            difference_crop[:] = 0
        assert change.max() <= 8
    assert checked > 8


def test_render_flight_motion_matches_poses():
    config = replace(EMPTY_CONFIG, pitch_deg=-90, speed_mps=40, sea_state=0)
    before, after = (frame[..., 1].astype(np.float32) for frame, _ in islice(render_flight(config), 2))
    shift, _ = cv2.phaseCorrelate(before, after)
    assert shift == pytest.approx((0, 40 / config.fps / config.meters_per_px), abs=2)


def test_occlusion_is_brief_and_affects_only_people():
    truth = compute_ground_truth(SimulationConfig(seconds=120, fps=10, path="hover", sea_state=5))
    for truth_object in truth.objects:
        hidden = re.findall(
            "1+", "".join(str(int(box.visible == 0)) for box in get_object_boxes(truth, truth_object).values())
        )
        assert bool(hidden) == (truth_object.kind == "person")
        assert all(len(run) <= 12 for run in hidden)


def test_render_flight_draws_transient_whitecaps():
    config = replace(EMPTY_CONFIG, seconds=8, fps=5, path="hover", sea_state=6)

    def foam(config):
        white = [(frame.min(axis=2) > 170).astype(np.uint8) for frame, _ in render_flight(config)]
        return np.array([cv2.erode(mask, np.ones((4, 4))) for mask in white])

    rough = foam(config)
    assert rough.sum() > 5 * foam(replace(config, sea_state=0)).sum() + 200
    assert not np.lib.stride_tricks.sliding_window_view(rough, 17, axis=0).all(axis=-1).any()


def test_simulate_camera_follows_search_and_hover_paths():
    search, hover = (
        compute_ground_truth(replace(EMPTY_CONFIG, seconds=60, path=path)).frames for path in ("search", "hover")
    )
    turned = np.unwrap([frame.pose.yaw_deg for frame in search], period=360)
    assert np.ptp(turned) == pytest.approx(180, abs=2)
    assert max(math.hypot(*compute_offset_m(hover[0].pose, frame.pose)) for frame in hover[::10]) < 1.5


def test_write_flight_is_deterministic_for_seed(tmp_path):
    for name, seed in {"a": 1, "b": 1, "c": 2}.items():
        write_flight(replace(EMPTY_CONFIG, seconds=1, seed=seed), tmp_path / f"{name}.mp4")
    a, b, c = (path.read_bytes() for path in sorted(tmp_path.iterdir()))
    assert a == b != c


@pytest.mark.parametrize("extension", ["mp4", "MOV", "mkv", "ts", "avi"])
def test_write_flight_encodes_rendered_frames_as_h264(tmp_path, extension):
    path = tmp_path / f"flight.{extension}"
    assert write_flight(SMALL_CONFIG, path) == compute_ground_truth(SMALL_CONFIG)
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        frames = list(container.decode(stream))
        assert (stream.cctx.name, stream.cctx.profile) == ("h264", "High")
    assert b"cabac=1" in path.read_bytes()
    assert [index for index, frame in enumerate(frames) if frame.key_frame] == [0, 10, 20]
    assert np.diff([frame.time for frame in frames]) == pytest.approx(0.1, abs=0.002)
    assert path.stat().st_size * 8 / (480 * 270 * 30) == pytest.approx(SMALL_CONFIG.bits_per_pixel, rel=0.4)
    for frame, (drawn, _) in zip(frames, render_flight(SMALL_CONFIG), strict=True):
        assert cv2.absdiff(frame.to_ndarray(format="bgr24"), drawn).mean() < 6


def test_write_flight_logs_each_frame_with_sensor_errors(tmp_path):
    truth = write_flight(EMPTY_CONFIG, tmp_path / "flight.mp4", sidecar=True)
    with av.open(str(tmp_path / "flight.SRT")) as container:
        cues = [(float(cue.pts * cue.time_base), bytes(cue).decode()) for cue in container.demux() if cue.size]
    for (time_s, text), frame in zip(cues, truth.frames, strict=True):
        logged, pose = {key: float(value) for key, value in re.findall(r"(\w+): (-?\d+\.\d+)", text)}, frame.pose
        position = replace(pose, latitude=logged["latitude"], longitude=logged["longitude"])
        assert time_s == pytest.approx(pose.time_s)
        assert pose.taken_at.isoformat(" ", "milliseconds") in text
        assert 0.2 < math.hypot(*compute_offset_m(pose, position)) < 6
        assert 0.05 < abs((logged["gb_yaw"] - pose.yaw_deg + 180) % 360 - 180) < 8
        assert (logged["gb_pitch"], logged["rel_alt"]) == pytest.approx((pose.pitch_deg, pose.height_m), abs=2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"width": 481}, "even width"),
        ({"width": 0}, "even width"),
        ({"seconds": 1}, "2 s or more"),
        ({"fps": math.nan}, "frame rate"),
        ({"pitch_deg": -20}, "horizon"),
        ({"path": "loop"}, "hover, straight or search"),
        ({"person_px": (40, 8)}, "size ranges"),
        ({"speed_mps": 200}, "no room"),
        ({"min_contrast": 255}, "fainter"),
    ],
)
def test_write_flight_rejects_invalid_config_before_writing(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        write_flight(replace(SMALL_CONFIG, **change), tmp_path / "flight.mp4")
    assert not any(tmp_path.iterdir())


def test_importing_the_package_does_not_load_pyav():
    code = "import sys, seaspot.models.simulation; sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_camera_stops_at_each_waypoint_and_faces_each_leg():
    waypoints_m = ((0, 0), (0, 60), (20, 60), (20, 0))
    config = SimulationConfig(seconds=30, fps=5, speed_mps=10, waypoints_m=waypoints_m, people=0, boats=0, debris=0)
    camera = simulate_camera(np.random.default_rng(0), config)
    # A long leg takes its length over the speed, plus 4 s to accelerate and brake.
    assert camera.positions_m[[0, 50, -1], :2] == pytest.approx(np.array([(0, 0), (0, 60), (20, 0)]), abs=1)
    assert camera.angles_deg[[25, 65, -1], 0] == pytest.approx([0, 90, 180], abs=1)
    assert np.hypot(*np.diff(camera.positions_m[:, :2], axis=0).T).max() * config.fps == pytest.approx(10, abs=0.5)
