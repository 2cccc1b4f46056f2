"""Positions, coverage and exports from scans of simulated flights that have a flight log."""

import json
import shutil
from copy import replace

import av
import cv2
import numpy as np
import pytest
import shapely
from PIL import Image
from pycocotools.coco import COCO
from pyproj import Geod

from seaspot.app.cli import main
from seaspot.connectors.telemetry import subtitles
from seaspot.geo.projection import locate_box
from seaspot.mission.contacts.review import review_contact
from seaspot.mission.exports.formats import EXPORT_FILE_NAMES
from seaspot.mission.store.connection import open_store
from seaspot.models.simulation import SimulationConfig, write_flight
from seaspot.models.simulation.dji_srt import render_dji_srt
from seaspot.models.simulation.renderer import Scene
from seaspot.models.training.datasets.discovery import list_annotated_photos
from seaspot.schemas.detection import Box
from seaspot.schemas.pose import TelemetrySettings
from seaspot.schemas.window import Window

from .generated_media import write_photo

FLIGHT_CONFIG = SimulationConfig(
    seed=2, seconds=8, fps=6, width=960, height=540, sea_state=1, people=2, boats=1, debris=0, speed_mps=3,
    pitch_deg=-85, person_px=(20, 28), boat_px=(50, 70), min_contrast=90, bits_per_pixel=1,
)  # fmt: skip


def compute_distance_m(a, b):
    return Geod(ellps="WGS84").inv(*a[::-1], *b[::-1])[2]


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    path = tmp_path_factory.mktemp("logged") / "flight.mp4"
    return path, write_flight(FLIGHT_CONFIG, path, sidecar=True)


@pytest.fixture(scope="module")
def flight_scan(scan, flight):
    return scan(flight[0], "--time-zone", "UTC+2")


@pytest.fixture
def mission(flight_scan, tmp_path):
    return flight_scan.copy_to(tmp_path / "mission")


def group_contacts_by_object(mission, truth):
    """Maps each simulated object's id to its contacts."""
    matches = mission.match_contacts("flight", truth)
    return {
        target.id: [row for row in mission.contacts if matches.get(row["id"]) == target.id] for target in truth.objects
    }


def test_each_object_is_within_its_radius_and_the_coverage(flight_scan, flight):
    truth = flight[1]
    features = json.loads((flight_scan.directory / "coverage.geojson").read_bytes())["features"]
    searched_area = shapely.union_all(
        [shapely.geometry.shape(feature["geometry"]) for feature in features if feature["properties"]["searched"]]
    )
    for object_id, (contact,) in group_contacts_by_object(flight_scan, truth).items():
        (expected,) = (
            box for box in truth.frames[round(contact["fix_time_s"] * FLIGHT_CONFIG.fps)].boxes if box.id == object_id
        )
        error_m = compute_distance_m(
            (contact["latitude"], contact["longitude"]), (expected.latitude, expected.longitude)
        )
        assert error_m < min(5, contact["radius_m"])
        assert (contact["position_kind"], contact["time_utc"][:17]) == ("sea", "2026-06-14T08:30:")
        assert contact["size_m"] == pytest.approx(max(expected.box[2:]) * FLIGHT_CONFIG.meters_per_px, rel=0.5)
        assert searched_area.contains(shapely.Point(contact["longitude"], contact["latitude"]))


def test_second_drone_with_different_sensor_errors_adds_no_contact(
    scan, mission, flight, tmp_path, copy_as_new_recording
):
    before = group_contacts_by_object(mission, flight[1])
    other = copy_as_new_recording(flight[0], tmp_path / "other.mp4")
    (tmp_path / "other.srt").write_text(render_dji_srt(np.random.default_rng(9), Scene(FLIGHT_CONFIG).camera))
    scan(other, "--add", "--time-zone", "UTC+2", out=mission.directory)
    after = group_contacts_by_object(mission, flight[1])
    assert [(row["id"], row["tracks"]) for (row,) in after.values()] == [(row["id"], 2) for (row,) in before.values()]


def test_overlapping_photos_give_one_contact_per_object(scan, flight, tmp_path):
    with av.open(flight[0]) as video:
        samples = [
            (frame.to_image(), expected)
            for frame, expected in zip(video.decode(video=0), flight[1].frames, strict=True)
        ]
    for image, expected in (samples := samples[12:37:12]):
        pose, exif = expected.pose, Image.Exif()
        exif[0x8769] = {36867: f"{pose.taken_at:%Y:%m:%d %H:%M:%S}", 41989: 24}
        values = {"GpsLatitude": pose.latitude, "GpsLongitude": pose.longitude, "RelativeAltitude": pose.height_m}
        values |= {"GimbalYawDegree": pose.yaw_deg + 3, "GimbalPitchDegree": pose.pitch_deg}
        xmp = " ".join(f'drone-dji:{name}="{value:.7f}"' for name, value in values.items())
        image.save(tmp_path / f"{expected.frame}.jpg", quality=95, exif=exif, xmp=xmp.encode())
    contacts = scan(tmp_path).contacts
    for target in flight[1].objects:
        coordinates = target.latitude, target.longitude
        assert sum(compute_distance_m((row["latitude"], row["longitude"]), coordinates) < 5 for row in contacts) == 1
    assert sum(row["tracks"] for row in contacts) > len(contacts)


def test_log_without_gimbal_angles_gives_aircraft_position_and_warning(scan, flight, tmp_path, capsys):
    poses = [frame.pose for frame in flight[1].frames]
    rows = [f"{pose.time_s:.3f},{pose.latitude:.7f},{pose.longitude:.7f},60" for pose in poses]
    (tmp_path / "log.csv").write_text("\n".join(["time_s,latitude,longitude,height_m", *rows]))
    shutil.copy(flight[0], video := tmp_path / "flight.mp4")  # without its subtitles, which hold the angles
    mission = scan(video, "--telemetry", tmp_path / "log.csv")
    assert "--camera-pitch" in capsys.readouterr().err
    for target, (row,) in zip(flight[1].objects, group_contacts_by_object(mission, flight[1]).values(), strict=True):
        assert (row["position_kind"], row["size_m"], row["drift_ms"]) == ("aircraft", None, None)
        assert (
            compute_distance_m((row["latitude"], row["longitude"]), (target.latitude, target.longitude))
            < row["radius_m"]
        )
    assert json.loads((mission.directory / "coverage.geojson").read_bytes())["features"] == []


def test_scan_reports_damaged_log_and_continues(scan, short_flight, tmp_path, capsys):
    video = shutil.copy(short_flight[0], tmp_path)
    (tmp_path / "FLIGHT.SRT").write_text("1\n00:00:00,000 --> 00:00:01,000\n[latitude: 0.0] [longitude: 0.0]\n\n")
    mission = scan(video)
    assert "FLIGHT.SRT: 1 record with no GPS fix" in capsys.readouterr().err
    assert mission.contacts and not any(row["position_kind"] for row in mission.contacts)


def test_scan_reports_missing_log_once_for_all_photos(scan, tmp_path, capsys):
    for index in range(12):
        write_photo(tmp_path / f"{index}.jpg")
    scan(tmp_path, "--telemetry", tmp_path / "gone.csv")
    errors = capsys.readouterr().err.splitlines()
    assert len(errors) <= 2
    assert "gone.csv: no such file (and 11 more like it)" in errors[0]


def test_overwrite_removes_exports(scan, mission, tmp_path):
    assert main(["export", str(mission.directory), "--format", *EXPORT_FILE_NAMES]) == 0
    scan(write_photo(tmp_path / "a.png"), "--overwrite", out=mission.directory)
    assert [name for name, file in EXPORT_FILE_NAMES.items() if (mission.directory / file).exists()] == [
        "geojson",
        "coverage",
    ]


def review_first_two_objects(mission, truth):
    """Confirms the first object and dismisses the second."""
    contacts = [row for (row,) in group_contacts_by_object(mission, truth).values()]
    with open_store(mission.directory) as store:
        return [
            review_contact(store, row["id"], status)
            for row, status in zip(contacts, ("confirmed", "dismissed"), strict=False)
        ]


def test_training_export_holds_reviewed_contacts(mission, flight, tmp_path, capsys):
    confirmed, _ = review_first_two_objects(mission, flight[1])
    assert main(["export", str(mission.directory), "--format", "training", "--out", str(tmp_path / "set")]) == 0
    assert not capsys.readouterr().err
    assert len(COCO(tmp_path / "set" / "labels.json").imgs) == 2
    (photo,) = (
        photo for photo in list_annotated_photos(str(tmp_path / "set")) if photo.name.startswith(f"{confirmed.id}-")
    )
    (label,) = (label for label in photo.labels if not label.ignore)

    def crop_box(image, box):
        left, top, width, height = (int(round(value, 1)) for value in box)  # labels have one decimal
        return image[top : top + height, left : left + width].astype(int)

    video = cv2.VideoCapture(str(flight[0]))
    video.set(cv2.CAP_PROP_POS_FRAMES, confirmed.evidence.detection.frame - 1)
    exported, original = (
        crop_box(cv2.imread(photo.path), label.box),
        crop_box(video.read()[1], confirmed.evidence.detection.box),
    )
    assert (label.kind, photo.label_frame) == (confirmed.kind, (640, 540))
    assert abs(exported - original).mean() < 6


def test_video_export_has_every_frame_and_omits_dismissed_contacts(mission, flight, tmp_path):
    confirmed, dismissed = review_first_two_objects(mission, flight[1])
    assert main(["export", str(mission.directory), "--format", "video", "--out", str(tmp_path / "out.mp4")]) == 0
    videos = [cv2.VideoCapture(str(path)) for path in (flight[0], tmp_path / "out.mp4")]
    before, after = ([frame for _ in range(60) if (frame := video.read()[1]) is not None] for video in videos)
    assert (len(after), videos[1].get(cv2.CAP_PROP_FPS)) == (FLIGHT_CONFIG.frame_count, FLIGHT_CONFIG.fps)
    for contact, is_drawn in ((confirmed, True), (dismissed, False)):
        frame, (left, top, width, height) = contact.evidence.detection.frame - 1, contact.evidence.detection.box
        edge = np.s_[round(top + height / 2), max(0, round(left - 10)) : round(left + width + 10)]
        assert (cv2.absdiff(before[frame], after[frame])[edge].max() > 80) == is_drawn


def test_video_export_rejects_replaced_source_file(scan, short_flight, tmp_path, capsys):
    video = shutil.copy(short_flight[0], tmp_path)
    mission = scan(video)
    write_flight(SimulationConfig(seed=5, seconds=3, width=640, height=360, people=0, boats=0, debris=0), video)
    assert main(["export", str(mission.directory), "--format", "video", "--out", str(tmp_path / "out.mp4")]) == 2
    assert "is not there" in capsys.readouterr().err
    assert not (tmp_path / "out.mp4").exists()


def test_video_export_without_contacts_accepts_only_the_scanned_file(scan, tmp_path):
    config = SimulationConfig(seed=5, seconds=1, fps=4, width=320, height=180, people=0, boats=0, debris=0, sea_state=0)
    write_flight(config, video := tmp_path / "empty.mp4")
    mission = scan(video)
    arguments = ["export", str(mission.directory), "--format", "video", "--out"]
    assert not mission.contacts
    assert main([*arguments, str(tmp_path / "first.mp4")]) == 0
    write_flight(replace(config, seed=6), video)
    assert main([*arguments, str(tmp_path / "second.mp4")]) == 2


@pytest.fixture(scope="module")
def simulated_logs():
    """The ground truth and the subtitles of flights with each path and camera pitch."""
    logs = []
    for seed in range(120):
        path, pitch_deg = ("straight", "search", "hover")[seed % 3], (-90, -70, -55, -45)[seed % 4]
        scene = Scene(SimulationConfig(seed=seed, seconds=10, fps=2, path=path, pitch_deg=pitch_deg, sea_state=0))
        logs.append((scene.truth, render_dji_srt(scene.sensor_rng, scene.camera)))
    return logs


@pytest.mark.parametrize("has_unlogged_errors", [False, True], ids=["as logged", "with errors that the log leaves out"])
def test_locate_box_has_median_error_under_5_m_at_60_m(simulated_logs, has_unlogged_errors):
    """The simulated log has GPS, compass and tilt errors. Real logs also have lens, launch height and clock errors."""
    rng, errors_m, radii_m = np.random.default_rng(0), [], []
    for truth, exact_text in simulated_logs:
        lens, launch_m, clock_s = rng.normal(0, (0.05, 2, 0.1)) * has_unlogged_errors
        text = exact_text.replace("len: 24.00", f"len: {24 * (1 + lens):.2f}")
        log = subtitles.parse_srt(text, TelemetrySettings(launch_height=launch_m))
        for frame, expected in ((frame_truth, box) for frame_truth in truth.frames[::4] for box in frame_truth.boxes):
            box = Box.from_center(
                *rng.normal(expected.box.center, 0.1 * expected.box.size * has_unlogged_errors), *expected.box[2:]
            )
            if expected.visible > 0.5:
                fix = locate_box(
                    Window("", "", 0, 0, 0, 1280, 720), log.interpolate_pose(frame.pose.time_s + clock_s), box
                )
                errors_m.append(compute_distance_m(fix.place, (expected.latitude, expected.longitude)))
                radii_m.append(fix.radius_m)
    containment_rate = np.mean(np.less(errors_m, radii_m))
    print(
        f"{len(errors_m)} fixes: median error {np.median(errors_m):.2f} m, "
        f"radius {np.median(radii_m):.1f} m, within radius {containment_rate:.1%}"
    )
    assert np.median(errors_m) < 5
    assert 0.90 <= containment_rate <= (0.99 if has_unlogged_errors else 1)
