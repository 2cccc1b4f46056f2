import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from seaspot.models.detector.api import Detector, detect
from seaspot.models.detector.detections import Detections
from seaspot.models.ops.boxes import contains_center
from seaspot.models.simulation import SimulationConfig, render_flight
from seaspot.schemas.detection import Box, Detection
from seaspot.schemas.errors import InvalidSettingError, ModelError, NotFoundError, UnreadableMediaError
from seaspot.schemas.model_card import BUNDLED_MODELS_DIRECTORY
from seaspot.schemas.unsearched import UnsearchedReason

RECORDS = [Detection(1, Box(10, 20, 30, 40), 0.6, "boat"), Detection(1, Box(60, 30, 8, 8), 0.9, "person")]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    config = SimulationConfig(3, 2, 640, 360, 1, sea_state=1, path="hover", person_px=(16, 30), min_contrast=80)
    bgr, truth = next(render_flight(config))
    cv2.imwrite(path := tmp_path_factory.mktemp("scene") / "scene.png", bgr)
    return bgr, path, [item.box for item in truth.boxes]


def copy_model(directory, **fields):
    card = shutil.copytree(BUNDLED_MODELS_DIRECTORY / "default", directory / "model") / "model.json"
    card.write_text(json.dumps(json.loads(card.read_bytes()) | fields))
    return card.parent


def test_detect_gives_same_result_for_array_path_and_pil_image(scene):
    bgr, path, boxes = scene
    expected = detect(bgr)
    assert contains_center([item.box for item in expected], boxes, 4).any(axis=0).all()
    assert (len(expected), expected.unsearched_reason) == (len(boxes), None)
    for source in (path, str(path), Image.fromarray(bgr[..., ::-1])):
        assert np.allclose(detect(source).xyxy, expected.xyxy, atol=0.05)


def test_detect_matches_scan(scene, scan):
    expected = sorted(line["box"] for line in scan(scene[1]).detections)
    assert np.allclose(sorted(detect(scene[1]).xywh.tolist()), expected, atol=0.2)


def test_detect_reports_dark_image_as_unsearched(scene):
    assert detect(scene[0] // 40).unsearched_reason == UnsearchedReason.TOO_DARK


def test_detect_imports_neither_beam_nor_tensorflow(scene):
    code = "import sys; from seaspot.models.detector.api import detect; detect(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, scene[1]], text=True).split()
    assert "openvino" in modules
    assert not {"apache_beam", "tensorflow", "keras"} & set(modules)


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("missing.jpg", NotFoundError),
        (__file__, UnreadableMediaError),
        (np.zeros((64, 64, 3), np.float32), UnreadableMediaError),
        (np.zeros((64, 64), np.uint8), UnreadableMediaError),
        (np.zeros((0, 64, 3), np.uint8), UnreadableMediaError),
        (None, UnreadableMediaError),
    ],
)
def test_detect_refuses_invalid_image(source, error):
    with pytest.raises(error):
        detect(source)


def test_detector_validates_sensitivity():
    assert Detector(sensitivity="high").threshold < Detector().threshold
    with pytest.raises(InvalidSettingError):
        Detector(sensitivity="highest")


def test_detector_opens_version_1_model_with_bundled_dense_detector(scene, tmp_path):
    model = tmp_path / "model"
    model.mkdir()
    for name in ("finder.onnx", "finder.npz", "checker.onnx", "checker.npz"):
        shutil.copy(BUNDLED_MODELS_DIRECTORY / "default" / name, model)
    for name in ("referee.onnx", "referee.npz", "surveyor.onnx", "surveyor.npz", "describer.onnx"):
        (model / name).touch()
    card = {"kind": "detector", "threshold": 0.47, "architecture": {"sobel": True}, "training": {}, "format_version": 1}
    (model / "model.json").write_text(json.dumps(card))
    detector = Detector(model)
    assert detector.threshold == 0.47
    assert contains_center([item.box for item in detector(scene[0])], scene[2], 4).any(axis=0).all()
    assert json.loads((model / "model.json").read_text()) == card


def test_detector_reads_config_from_model_card(scene, tmp_path):
    model = copy_model(tmp_path, config={"logit_weights": [0, 0, 0]})
    assert Detector(model).detect(scene[0], min_score=0).scores[0] == pytest.approx(0.5)


@pytest.mark.parametrize("config", [{"proposal_weight": 2}, {"unknown": 1}])
def test_detector_refuses_invalid_config(config, tmp_path):
    with pytest.raises(ModelError):
        Detector(copy_model(tmp_path, format_version=2, config=config))


def test_detections_are_sorted_and_indexable():
    detections = Detections.from_records(RECORDS)
    assert detections.xyxy.tolist() == [[60, 30, 68, 38], [10, 20, 40, 60]]
    assert [item.box for item in detections[detections.kinds == "boat"]] == [RECORDS[0].box]
    assert detections[0].class_ids.tolist() == [0]
    assert Detections.from_records([]).xywh.shape == (0, 4)


def test_draw_outlines_boxes_on_a_copy():
    bgr = np.zeros((100, 100, 3), np.uint8)
    drawn = Detections.from_records(RECORDS).draw(bgr)
    assert drawn[40, 8].any()
    assert not drawn[25:55, 12:38].any()
    assert not bgr.any()


def test_to_supervision_keeps_boxes_and_class_names():
    pytest.importorskip("supervision")
    converted = Detections.from_records(RECORDS).to_supervision()
    assert converted[converted.class_id == 1].xyxy.tolist() == [[10, 20, 40, 60]]
    assert converted["class_name"].tolist() == ["person", "boat"]
