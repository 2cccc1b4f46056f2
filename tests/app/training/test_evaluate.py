import json
import shutil

import cv2
import numpy as np
import onnx
import pytest

from seaspot.models.paper.loader import BUNDLED_CLASSIFIER, load_classifier
from seaspot.models.paper.networks import build_classifier
from seaspot.models.training.datasets.tiles import split_into_halves, to_gray
from seaspot.models.training.evaluation.detector import compute_coco_ap
from seaspot.models.training.evaluation.saliency import compute_saliency, render_explanation
from seaspot.schemas.detection import Box, Detection
from seaspot.schemas.labels import Label, LabeledPhoto
from seaspot.schemas.model_card import BUNDLED_MODELS_DIRECTORY, ModelCard
from seaspot.schemas.settings.classifier import Architecture


def test_evaluate_reports_held_out_folds_on_training_dataset(class_dataset, fusion_model, run_cli, tmp_path):
    assert run_cli("evaluate", class_dataset, fusion_model, "--out", tmp_path) == 0
    model, regions = json.loads((tmp_path / "evaluation.json").read_text())["classifiers"]
    assert model["folds"] == ModelCard.load(fusion_model).training["folds"]
    assert model["f1"] > 0.9 and model["images_per_s"] > 0
    assert [sum(fold["confusion"].values()) for fold in regions["folds"]] == [48] * 2
    assert regions["precision"] == 1 and regions["recall"] > 0.9
    page = (tmp_path / "evaluation.html").read_text(encoding="utf-8")
    assert "fusion &amp; co" in page and "0.985" in page and "http" not in page.replace("http-equiv", "")[:3000]
    assert (page.count("<caption>fold"), page.count("data:image/png")) == (4, 1)


def test_evaluate_excludes_training_photos_from_other_dataset(class_dataset, fusion_model, run_cli, tmp_path):
    rebuilt_dataset = shutil.copytree(class_dataset, tmp_path / "remade")
    manifest = json.loads((rebuilt_dataset / "manifest.json").read_text())
    (rebuilt_dataset / "manifest.json").write_text(json.dumps(manifest | {"fingerprint": "another"}))
    model_copy = shutil.copytree(fusion_model, tmp_path / fusion_model.name)
    assert run_cli("evaluate", rebuilt_dataset, fusion_model, model_copy, "shipped", "--out", tmp_path) == 0
    rows = json.loads((tmp_path / "evaluation.json").read_text())["classifiers"]
    assert [row["name"] for row in rows] == [
        str(fusion_model),
        str(model_copy),
        "shipped classifier",
        "region detector",
    ]
    assert [[fold["fold"] for fold in row["folds"]] for row in rows] == [[1]] * 4


def test_commands_reject_corrupt_model(class_dataset, fusion_model, run_rejected, tmp_path):
    model = shutil.copytree(fusion_model, tmp_path / "cut")
    for path in model.glob("classifier.*"):
        path.write_bytes(path.read_bytes()[:2000])
    assert "damaged" in run_rejected("evaluate", class_dataset, model, "--out", tmp_path)
    assert "damaged" in run_rejected(
        "explain", class_dataset / "contact-sheet.png", "--model", model, "--out", tmp_path
    )
    assert "damaged" in run_rejected("train", class_dataset, "--start-from", model, "--out", tmp_path / "new")


def test_evaluate_reports_detector_ap_curves_and_errors(annotated_dataset, fusion_model, run_cli, tmp_path):
    high_threshold_model = shutil.copytree(BUNDLED_MODELS_DIRECTORY / "default", tmp_path / "deaf")
    card = json.loads((high_threshold_model / "model.json").read_text())
    (high_threshold_model / "model.json").write_text(
        json.dumps(card | {"threshold": 1.1, "training": {"photos": {"bay": 1}}})
    )
    assert (
        run_cli(
            "evaluate",
            annotated_dataset,
            high_threshold_model,
            fusion_model,
            "--out",
            tmp_path,
            "--validation-images",
            8,
        )
        == 0
    )
    report = json.loads((tmp_path / "evaluation.json").read_text())
    [detector] = report["detectors"]
    assert {name: row["objects"] for name, row in detector["figures"].items()} == {"all": 10, "bay": 2, "lake": 8}
    assert detector["figures"]["all"]["find_ap"] > 0.5
    assert detector["figures"]["all"]["recall_interval"] == pytest.approx([0, 0.308], abs=0.001)
    assert (len(detector["misses"]), detector["false_alarms"]) == (10, [])
    assert (tmp_path / "evaluation.html").read_text(encoding="utf-8").count("data:image/jpeg") == 10
    assert [sum(fold["confusion"].values()) for fold in report["classifiers"][0]["folds"]] == [8] * 4
    assert len(report["cautions"]) == 1 and "set named bay" in report["cautions"][0]


def test_evaluate_runs_an_onnx_export_on_photos(annotated_dataset, run_cli, tmp_path):
    """The graph finds nothing: it is an end-to-end YOLO whose rows are all zeros."""
    graph = """<ir_version: 9, opset_import: ["": 17]>
        blind (float[1, 3, 640, 640] images) => (float[1, 300, 6] output0)
        <int64[3] shape = {1, 300, 6}> {
            mean = ReduceMean<keepdims=0>(images) zero = Sub(mean, mean) output0 = Expand(zero, shape) }"""
    onnx.save(onnx.parser.parse_model(graph), path := tmp_path / "blind.onnx")
    assert run_cli("evaluate", annotated_dataset, "--model", path, "--model-threshold", 0.4, "--out", tmp_path) == 0
    [detector] = json.loads((tmp_path / "evaluation.json").read_text())["detectors"]
    assert (detector["name"], detector["threshold"]) == ("blind.onnx", 0.4)
    assert [detector["recall_by_group"][0][key] for key in ("group", "objects", "found")] == ["all", 10, 0]


def test_coco_ap_uses_iou_and_skips_ignored_regions():
    labels = (Label(Box(0, 0, 100, 100), "boat"), Label(Box(200, 0, 100, 100), "object", ignore=True))
    photo = LabeledPhoto("a", "set", "a", b"", labels)
    detection = [Detection(1, Box(210, 10, 20, 20), 0.9, "boat"), Detection(1, Box(0, 0, 100, 72), 0.8, "person")]
    assert compute_coco_ap([(photo, detection)]) == pytest.approx((0.5, 1))
    assert compute_coco_ap([(photo, [])]) == (0, 0)


def test_explain_writes_sheet_per_half_and_reports_unreadable_photo(
    class_dataset, fusion_model, run_cli, tmp_path, capsys
):
    photos = [class_dataset.parent / "ships/00.jpg", tmp_path / "gone.jpg"]
    assert run_cli("explain", *photos, "--model", fusion_model, "--halves", "--out", tmp_path) == 3
    assert "gone.jpg" in capsys.readouterr().err
    # The tile, the Sobel stage, the code, the decoded image and three pairs.
    assert [cv2.imread(str(tmp_path / f"1-00-{side}.png")).shape[0] // 150 for side in ("left", "right")] == [7, 7]


def test_explain_selects_highest_scoring_tiles(annotated_dataset, fusion_model, run_cli, tmp_path):
    assert (
        run_cli(
            "explain",
            annotated_dataset.parent / "lake/images/flight0_0.png",
            "--model",
            fusion_model,
            "--out",
            tmp_path,
        )
        == 0
    )
    assert (tmp_path / "1-flight0_0-x0-y0.png").exists()


def test_compute_saliency_matches_finite_difference(fusion_model, factory):
    network, gray = (
        load_classifier(fusion_model),
        to_gray(split_into_halves(factory.photo(0, (40, 30, 190, 50)), True)[0][0]),
    )
    slopes = compute_saliency(network, gray)
    nudged = np.stack([gray] * 3)
    for image, index in zip(nudged[1:], (slopes.argmax(), slopes.argmin()), strict=True):
        image.flat[index] += 1
    plain, steep, flat = np.ravel(network(nudged[..., None]))
    assert abs(steep - plain) > 10 * abs(flat - plain)


def test_render_explanation_supports_mobilenet(factory):
    network = build_classifier(Architecture("mobilenet", mobilenet_width=0.25), 100, 50)
    score, sheet = render_explanation(network, to_gray(factory.photo(0, size=(128, 128))))
    assert (score, sheet.shape[0] // 150) == (0.5, 5)


def test_commands_reject_wrong_model_kind(class_dataset, fusion_model, run_rejected, tmp_path):
    photo = class_dataset.parent / "ships/00.jpg"
    assert "is a detector" in run_rejected(
        "explain", photo, "--model", BUNDLED_MODELS_DIRECTORY / "default", "--out", tmp_path
    )
    assert "not a model directory" in run_rejected("evaluate", class_dataset, class_dataset, "--out", tmp_path)
    assert "a detector needs boxes" in run_rejected(
        "evaluate", class_dataset, BUNDLED_MODELS_DIRECTORY / "default", "--out", tmp_path
    )
    assert "is a classifier" in run_rejected("scan", photo, "--model", fusion_model, "--out", tmp_path)


def test_bundled_classifier_is_under_five_megabytes():
    assert 0 < sum(path.stat().st_size for path in BUNDLED_CLASSIFIER.iterdir()) < 5e6
