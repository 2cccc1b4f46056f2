"""Lower bounds on the bundled detector's metrics in docs/model.md. They fail when a change makes it worse."""

import math

import av
import cv2
import numpy as np
import pytest

from seaspot.models.detector.api import Detector
from seaspot.models.simulation import SimulationConfig, render_flight
from seaspot.models.training.augmentation.copy_paste import cut_out_object, paste_sprite
from seaspot.models.training.augmentation.geometric import Canvas, Photo
from seaspot.models.training.datasets.coco import read_coco
from seaspot.models.training.evaluation.detection_metrics import match_detections
from seaspot.schemas.image import YuvImage
from seaspot.schemas.labels import Label
from seaspot.schemas.model_card import BUNDLED_MODELS_DIRECTORY, ModelCard

DIRECTORY = BUNDLED_MODELS_DIRECTORY / "default"


def test_bundled_model_is_under_25_megabytes():
    assert sum(file.stat().st_size for file in DIRECTORY.iterdir()) < 25 * 10**6


def test_detector_finds_novel_debris_on_generated_rough_sea():
    detect, results = Detector(DIRECTORY, device="cpu").detect_all, []
    for seed in range(500, 520):
        flight = SimulationConfig(seed, seconds=2, fps=1, path="hover", sea_state=5, debris=3, novel_debris=True)
        bgr, truth = next(render_flight(flight))
        labels = [Label(true.box, "object", ignore=true.visible < 0.8) for true in truth.boxes]
        results.append((labels, detect(YuvImage.from_bgr(bgr))))
    scores = match_detections(results)
    alarms = scores.compute_rates(ModelCard.load(DIRECTORY).threshold)
    assert scores.center_hit_ap >= 0.9
    assert alarms["recall"] >= 0.85
    assert alarms["false_per_photo"] <= 0.5


@pytest.mark.parametrize(("name", "min_ap"), [("mobdrone_dev", 0.98), ("surf_dev", 0.88)])
def test_detector_reaches_min_ap_on_real_photos(real_data_directory, name, min_ap):
    photos, detect = map(Photo, read_coco(real_data_directory / name)), Detector(DIRECTORY, device="cpu").detect_all
    assert (
        match_detections(
            (item.labelled.labels, detect(YuvImage.from_bgr(item.pyramid[0]))) for item in photos
        ).center_hit_ap
        >= min_ap
    )


def test_scan_raises_no_contact_on_real_surf_and_glint(real_data_directory, scan):
    mission = scan(real_data_directory / "clips/empty_surf.mp4", real_data_directory / "clips/empty_glint.mp4")
    assert mission.summary["footage_s"] > 40
    assert mission.summary["contacts"] == 0


def test_scan_finds_swimmer_beside_glint(real_data_directory, scan, tmp_path):
    photos = map(Photo, read_coco(real_data_directory / "mobdrone_dev"))
    people = (cut_out_object(photo, label.box) for photo in photos for label in photo.labels if label.kind == "person")
    swimmer = next(filter(None, people)).bgra
    with (
        av.open(real_data_directory / "clips/empty_glint.mp4") as clip,
        av.open(tmp_path / "pasted.mp4", "w") as pasted,
    ):
        size = clip.streams.video[0].cctx
        stream = pasted.add_stream(
            "libx264", 20, {"qp": "0", "preset": "ultrafast"}, width=size.width, height=size.height
        )
        for number, frame in enumerate(clip.decode(video=0), 1):
            bgr = frame.to_ndarray(format="bgr24")
            paste_sprite(Canvas(bgr[:, : len(bgr)], []), swimmer, (310 + number / 2, 310), "person", 1)
            pasted.mux(stream.encode(av.VideoFrame.from_ndarray(bgr, "bgr24")))
        pasted.mux(stream.encode())
    mission = scan(tmp_path / "pasted.mp4")
    assert mission.summary["contacts"] == 1
    assert any(math.dist(box.center, (310 + number / 2, 310)) < 10 for number, _, box in mission.boxes("pasted"))


def test_detector_gives_one_box_for_most_ships(real_data_directory):
    detect, threshold = Detector(DIRECTORY, device="cpu").detect_all, ModelCard.load(DIRECTORY).threshold
    images = [
        YuvImage.from_bgr(cv2.imread(str(path))) for path in sorted(real_data_directory.glob("ship_photos/*.jpg"))[::25]
    ]
    widths = [[item.box.width / entry.width for item in detect(entry) if item.score >= threshold] for entry in images]
    assert np.mean([len(entry) == 1 for entry in widths]) >= 0.65
    assert np.median([max(entry, default=0) for entry in widths]) >= 0.75
