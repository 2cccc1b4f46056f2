"""A scan reports land and thermal video with a reason code, and raises no false contacts over land."""

import av
import cv2
import numpy as np
import pytest

from seaspot.models.ops.boxes import contains_center
from seaspot.models.simulation import SimulationConfig, render_flight
from seaspot.models.simulation.land import add_land
from seaspot.schemas.detection import Box

CALM_SEA_CONFIG = SimulationConfig(
    6, 3, 640, 360, 6, 1, people=1, boats=0, debris=0, person_px=(22, 30), min_contrast=90, path="hover"
)


def write_video(path, frames):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 6, width=CALM_SEA_CONFIG.width, height=CALM_SEA_CONFIG.height)
        for bgr in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(bgr, "bgr24")))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def sea_frames():
    return list(render_flight(CALM_SEA_CONFIG))


@pytest.fixture(scope="module")
def land_image():
    rng, bgr = np.random.default_rng(11), np.zeros((CALM_SEA_CONFIG.height, CALM_SEA_CONFIG.width, 3), np.uint8)
    while not add_land(rng, bgr).all():
        pass
    return bgr


def test_scan_reports_take_off_over_land_as_one_note_without_contacts(scan, tmp_path, sea_frames, land_image):
    take_off = [np.roll(land_image, 2 * index, axis=0) for index in range(12)]
    mission = scan(write_video(tmp_path / "flight.mp4", take_off + [bgr for bgr, _ in sea_frames]))
    assert mission.status == 0
    assert mission.summary["unsearched_s_by_code"] == {"land": 2}
    assert sum(note["note"].startswith("0.0 to 2.0 s") for note in mission.summary["notes"]) == 1
    assert [contact["first_seen_s"] for contact in mission.contacts] == [pytest.approx(2, abs=0.5)]
    assert "not open water" in mission.read_report()


def test_scan_detects_swimmer_beside_shore(scan, tmp_path, sea_frames, land_image):
    bgr, truth = sea_frames[-1]
    x, y = map(int, truth.boxes[0].box.center)
    cove = land_image.copy()
    cove[max(y - 45, 0) : y + 45, max(x - 60, 0) : x + 60] = bgr[max(y - 45, 0) : y + 45, max(x - 60, 0) : x + 60]
    cv2.imwrite(tmp_path / "cove.png", cove)
    best = max(scan(tmp_path / "cove.png").detections, key=lambda line: line["score"])
    assert contains_center([Box(*best["box"])], [truth.boxes[0].box]).all()


def test_scan_reports_thermal_video_as_unsearched(scan, tmp_path, sea_frames):
    white_hot = (cv2.cvtColor(bgr[..., 2], cv2.COLOR_GRAY2BGR) for bgr, _ in sea_frames)
    mission = scan(write_video(tmp_path / "flight.mp4", white_hot))
    assert mission.status == 3
    assert mission.gap_codes == ["thermal"]
