import csv

import cv2
import pytest

from seaspot.models.ops.boxes import contains_center
from seaspot.models.paper.detection import find_published_regions
from seaspot.schemas.detection import Box
from seaspot.schemas.frame_batch import FrameBatch
from seaspot.schemas.image import YuvImage
from seaspot.schemas.window import Frame, Window


def test_paper_preset_merges_two_objects_into_one_contact(fusion_model, factory, scan, tmp_path):
    photo = factory.photo(0, (20, 30, 90, 60), (384, 128))
    photo[30:90, 276:366] = 245
    cv2.imwrite(str(tmp_path / "two.png"), photo)
    mission = scan(tmp_path / "two.png", "--preset", "paper", "--model", fusion_model)
    assert len(mission.contacts) == 1
    # With k = 1 it lies between them.
    assert [Box(*detection["box"]).center for detection in mission.detections] == [(192, 64)]


@pytest.mark.parametrize(("box", "expected_count"), [((50, 50, 220, 100), 1), ((50, 50, 220, 80), 0)])
def test_find_published_regions_requires_large_contour(factory, box, expected_count):
    image = YuvImage.from_bgr(factory.photo(0, box))
    batch = find_published_regions(FrameBatch(Window("", "", 0, 0, 0, frames=(Frame(1, 0),)), (image,)))
    assert [detection.box for detection in batch.detections] == [pytest.approx(box, abs=2)] * expected_count


def test_paper_preset_tracks_real_boat_with_bundled_weights(real_data_directory, scan):
    clip = real_data_directory / "clips" / "DJI_0915_0013_40m.mp4"
    rows = csv.DictReader(clip.with_suffix(".csv").read_text().splitlines())
    boats = {int(r["frame"]): Box(*(float(r[name]) for name in Box._fields)) for r in rows if r["kind"] == "boat"}
    mission = scan(clip, "--preset", "paper", "--fps", 2)
    on_boat = [contains_center([box], [boats[frame]], 4).item() for frame, _, box in mission.boxes(clip.stem)]
    assert len(mission.contacts) == 1
    assert sum(on_boat) >= 8
