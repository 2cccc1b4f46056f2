"""Scans of cards on which one recording has a file for each lens."""

import shutil
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

import seaspot
from seaspot.mission.contacts.aggregation import read_tentative_tracks
from seaspot.mission.store.connection import open_store
from seaspot.models.simulation import SimulationConfig, compute_ground_truth, render_flight, write_flight
from seaspot.pipelines import scan as scan_pipeline

from .generated_media import write_photo, write_video

FLIGHT = SimulationConfig(
    seed=51, seconds=2, width=640, height=360, fps=6, path="hover", sea_state=1, people=3, boats=0, debris=0
)
FLIGHT = replace(FLIGHT, person_px=(20, 26), min_contrast=90, height_m=40)
NAMES = {"W": "DJI_20260614103000_0001_W", "Z": "DJI_20260614103000_0001_Z", "T": "DJI_20260614103001_0001_T"}
ZOOMS = {"W": 1, "Z": 1.2, "T": 1.1}


def render_lens(frame, lens):
    """Magnifies the frame and shifts it by 3 px, as a misaligned lens does. Thermal is gray."""
    matrix = cv2.getRotationMatrix2D((320, 180), 0, ZOOMS[lens])
    matrix[0, 2] += 0 if lens == "W" else 3
    image = cv2.warpAffine(frame, matrix, (640, 360), flags=cv2.INTER_CUBIC)
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR) if lens == "T" else image


def encode_frames(path, frames):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FLIGHT.fps, options={"preset": "ultrafast", "crf": "14"})
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="bgr24")))
        container.mux(stream.encode())


@pytest.fixture(scope="module")
def frames():
    return [frame for frame, _ in render_flight(FLIGHT)]


@pytest.fixture(scope="module")
def card(tmp_path_factory, frames):
    directory = tmp_path_factory.mktemp("card")
    for lens, name in NAMES.items():
        encode_frames(directory / f"{name}.MP4", [render_lens(frame, lens) for frame in frames])
    return directory


def read_lenses_by_contact(mission):
    return ["".join(sorted(item.evidence.source[-5] for item in contact.tracks)) for contact in mission.read_contacts()]


def test_scan_gives_one_contact_for_each_person_without_logs(card, tmp_path):
    with seaspot.scan([card], tmp_path, fps=4) as mission:
        assert read_lenses_by_contact(mission) == ["TWZ"] * 3
        assert not any(contact.evidence.source.endswith("_T.MP4") for contact in mission.read_contacts())
        assert {contact.feed for contact in mission.read_contacts()} == {NAMES["W"]}
        summary = mission.read_summary()
    assert (summary.skipped, summary.searched_s, summary.footage_s) == ([], 6, 6)
    assert (tmp_path / "report.html").read_text().count("<figcaption>Thermal</figcaption>") == 3


def test_scan_gives_same_contacts_with_logs_in_reverse_order_after_interruption(card, tmp_path, monkeypatch):
    card, output_directory = shutil.copytree(card, tmp_path / "card"), tmp_path / "mission"
    write_flight(FLIGHT, tmp_path / "log.mp4", sidecar=True)
    log = (tmp_path / "log.SRT").read_text()
    for lens, name in NAMES.items():
        (card / f"{name}.SRT").write_text(log.replace("focal_len: 24.00", f"focal_len: {24 * ZOOMS[lens]:.2f}"))
    with seaspot.scan([card / f"{NAMES['Z']}.MP4"], output_directory, fps=2) as mission:
        mission.review_contact(1, status="confirmed")
        mission.review_contact(2, status="dismissed")

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(scan_pipeline, "create_deferred_contacts", interrupt)
        seaspot.scan([card], output_directory, fps=2, add=True)
    with seaspot.scan([card], output_directory, fps=2, add=True) as mission:
        assert read_lenses_by_contact(mission) == ["TWZ", "Z", "TWZ", "TW"]  # the dismissed person alerts again
        assert all(contact.fix.kind == "sea" for contact in mission.read_contacts())
        assert mission.read_summary().skipped == []

        assert mission.relocate(launch_height=3).split_contacts == {}
        (card / f"{NAMES['T']}.SRT").write_text(log.replace("2026-", "2025-"))  # now it is another recording
        assert set(mission.relocate(launch_height=4).split_contacts) == {1, 3, 4}
        assert read_lenses_by_contact(mission) == ["WZ", "Z", "WZ", "W", "T", "T", "T"]
        assert [contact.status for contact in mission.read_contacts()][:2] == ["confirmed", "dismissed"]


def test_scan_groups_photos_by_moment_and_alerts_on_person_in_one_lens(frames, tmp_path):
    card = tmp_path / "card"
    card.mkdir()
    x, y = map(round, compute_ground_truth(FLIGHT).frames[0].boxes[0].box.center)
    without_person = frames[0].copy()
    without_person[y - 35 : y + 35, x - 35 : x + 35] = frames[0][:70, :70]
    cv2.imwrite(card / f"{NAMES['W']}.JPG", without_person)
    cv2.imwrite(card / f"{NAMES['Z']}.JPG", render_lens(frames[0], "Z"))
    write_photo(card / f"{NAMES['T']}.JPG")
    cv2.imwrite(card / "DJI_20260614113000_0001_V.JPG", frames[0])  # the same number, an hour later
    with seaspot.scan([card], tmp_path / "mission") as mission:
        assert sorted(read_lenses_by_contact(mission)) == ["V", "V", "V", "WZ", "WZ", "Z"]
        assert (mission.read_summary().searched_photos, mission.read_summary().skipped) == (4, [])
    assert (tmp_path / "mission" / "report.html").read_text().count("<figcaption>Thermal, whole frame<") == 3


def test_scan_reports_thermal_gap_unless_wide_view_searched_same_interval(frames, tmp_path):
    card = tmp_path / "card"
    card.mkdir()
    water = [frame[:96, :128].copy() for frame in frames]
    encode_frames(card / "DJI_20260614103000_0001_W.MP4", water[:3] + [frame // 16 for frame in water[3:6]])
    encode_frames(card / "DJI_20260614103000_0001_T.MP4", water)  # a second longer
    for name in ("103100_0002_Z", "103100_0002_T", "103200_0003_W", "103210_0003_T"):
        write_video(card / f"DJI_20260614{name}.MP4")
    with seaspot.scan([card], tmp_path / "mission") as mission:
        summary = mission.read_summary()
    gaps = [(gap.source[-10:-4], gap.start_s, gap.end_s) for gap in summary.skipped if gap.code == "thermal"]
    assert gaps == [("0001_T", 0.5, 2), ("0002_T", 0, 1), ("0003_T", 0, 1)]
    assert (summary.searched_s, summary.unsearched_s, summary.footage_s) == (3, 4, 7)


def test_scan_closes_thermal_gap_only_with_evidence_that_visible_lens_is_not_zoomed(frames, tmp_path):
    card = tmp_path / "card"
    card.mkdir()

    def render_pan(zoom, step_px):
        matrices = (np.array([[zoom, 0, -zoom * step_px * index], [0, zoom, 0]], float) for index in range(6))
        return [cv2.warpAffine(frames[0], matrix, (192, 128), flags=cv2.INTER_CUBIC) for matrix in matrices]

    for number, (visible_zoom, thermal_zoom, step_px) in enumerate([(1, 1.4, 3), (1.3, 1, 4)]):
        for lens, zoom in (("V", visible_zoom), ("T", thermal_zoom)):
            images = render_pan(zoom, step_px)
            images = [255 - image for image in images] if lens == "T" else images
            path = card / f"DJI_20260614103{number}00_000{number}_{lens}.MP4"
            encode_frames(path, images)
            path.with_suffix(".csv").write_text("time_s,latitude,longitude\n0,50.1001,-4.2001\n1,50.1002,-4.2001\n")
    encode_frames(card / "DJI_20260614103200_0002_V.MP4", [frame[:96, :128].copy() for frame in frames[:6]])
    write_video(card / "DJI_20260614103200_0002_T.MP4")
    with seaspot.scan([card], tmp_path / "mission", fov=70) as mission:  # a stated value is no evidence of the zoom
        gaps = [(gap.source[-10:-4], gap.code) for gap in mission.read_summary().skipped]
    assert gaps == [("0001_T", "thermal"), ("0002_T", "thermal")]  # zoomed in, and nothing to measure the zoom by


def test_scan_leaves_brief_thermal_track_tentative_only_in_searched_water(frames, tmp_path):
    card = tmp_path / "card"
    card.mkdir()
    x, y = map(round, compute_ground_truth(FLIGHT).frames[0].boxes[0].box.center)
    person = [frame[y - 48 : y + 48, x - 64 : x + 64].copy() for frame in frames]
    water = [frame[:96, :128].copy() for frame in frames]
    for name, images in {
        "103000_0001_W": water,
        "103000_0001_T": person[:8] + water[8:],  # brief
        "103100_0003_W": water + water[-2::-1],
        "103100_0003_T": person + person[-2::-1],  # persistent
        "103200_0005_W": [image // 16 for image in water[:8]],
        "103200_0005_T": person[:8],  # brief, at night
    }.items():
        # With another prefix, a recording is not taken for the continuation of the previous one.
        encode_frames(card / f"{'ABC'[int(name[3])]}_20260614{name}.MP4", images)
    with seaspot.scan([card], tmp_path / "mission") as mission:
        assert [contact.feed[-6:] for contact in mission.read_contacts()] == ["0003_T", "0005_T"]
    with open_store(tmp_path / "mission") as store:
        assert "0001_T" in [track.feed[-6:] for track in read_tentative_tracks(store)]
