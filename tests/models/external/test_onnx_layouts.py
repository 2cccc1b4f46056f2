import numpy as np
import onnx
import pytest

import seaspot
from seaspot.schemas.errors import DeviceUnavailableError, InvalidSettingError, ModelError

BOX = 150, 40, 210, 70
LABELS = {"config.json": {"id2label": {"0": "swimmer", "1": "boat"}}}
RT_DETR_PROCESSOR = {"size": {"height": 128, "width": 128}, "do_normalize": False, "do_pad": False}
PADDING_PROCESSOR = RT_DETR_PROCESSOR | {"size": {"max_height": 128, "max_width": 128}, "do_pad": True}


@pytest.fixture
def check_model(draw_sea):
    def check(path, expected_kind="boat", **settings):
        detections = seaspot.Detector(path, model_tile=0, **settings).detect(draw_sea(256, 144, BOX))
        assert detections.xyxy == pytest.approx(np.array([BOX]), abs=2.1)
        assert detections.scores == pytest.approx([0.9], abs=0.01)
        assert detections.kinds.tolist() == [expected_kind]

    return check


@pytest.mark.parametrize("layout", ["v5", "v8", "end-to-end", "nms", "rt-detr", "rt-detr-scores"])
def test_detector_decodes_each_ultralytics_layout(write_yolo, check_model, layout):
    check_model(write_yolo(layout))


@pytest.mark.parametrize("layout", ["v5", "v8", "end-to-end"])
def test_detector_decodes_a_layout_without_metadata(write_yolo, check_model, layout):
    path = write_yolo(layout, names=())
    check_model(path, "object")
    check_model(path, "person", model_classes="1=person")


def test_detector_tells_one_class_yolov5_from_end_to_end(write_yolo, check_model):
    check_model(write_yolo("v5-one-class", names=["Swimmers"]), "person")


def test_detector_skips_keypoint_columns(write_yolo, check_model):
    check_model(write_yolo("v8-pose", task="pose"))


@pytest.mark.parametrize(
    "options",
    [
        {"shape": ("batch", 3, "height", "width"), "imgsz": [128, 128], "stride": 32},
        {"shape": (2, 3, 96, 128)},
        {"dtype": "float16"},
    ],
)
def test_detector_runs_dynamic_batched_and_half_precision_graphs(write_yolo, check_model, options):
    check_model(write_yolo(**options))


@pytest.mark.parametrize(
    ("layout", "configs", "extra_input", "expected_kind"),
    [
        ("softmax", {}, "", "object"),
        ("softmax", LABELS, ", int64[batch, height, width] pixel_mask", "boat"),
        ("sigmoid", LABELS | {"preprocessor_config.json": RT_DETR_PROCESSOR}, "", "boat"),
        ("sigmoid", LABELS | {"preprocessor_config.json": PADDING_PROCESSOR}, "", "boat"),
        ("deployed", {}, "", "object"),
    ],
)
def test_detector_decodes_each_detr_layout(write_detr, check_model, layout, configs, extra_input, expected_kind):
    check_model(write_detr(layout, configs, extra_input), expected_kind)


@pytest.mark.parametrize("configs", [LABELS, {"config.json": {"id2label": dict(enumerate("abcde"))}}])
def test_detector_refuses_detr_with_absent_or_foreign_configuration(write_detr, configs):
    with pytest.raises(ModelError):
        seaspot.Detector(write_detr("sigmoid", configs))


def test_detector_reads_weights_beside_the_graph(write_yolo, check_model):
    path = write_yolo()
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="best.onnx.data")
    check_model(path)


def test_detector_refuses_weights_outside_the_graphs_directory(write_yolo, tmp_path):
    path = write_yolo()
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="best.onnx.data")
    model = onnx.load(path, load_external_data=False)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        entry.value = entry.value.replace("best", "../best")
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "best.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(ModelError):
        seaspot.Detector(tmp_path / "inner" / "best.onnx")


@pytest.mark.parametrize(
    ("signature", "nodes", "expected_shapes"),
    [
        (
            "(float[1,3,64,64] x) => (float[1,3] y)",
            "y = ReduceMean<axes=[2,3],keepdims=0>(x)",
            ["[1,3,64,64]", "[1,3]"],
        ),
        ("(float[1,3,64,64] x) => (float[1,64,64] y)", "y = ReduceMean<axes=[1],keepdims=0>(x)", ["[1,64,64]"]),
        ("(uint8[1,64,64,3] x) => (uint8[1,64,64,3] y)", "y = Identity(x)", ["[1,64,64,3]"]),
    ],
)
def test_detector_refuses_an_unknown_layout_and_names_its_shapes(write_graph, signature, nodes, expected_shapes):
    with pytest.raises(ModelError) as raised:
        seaspot.Detector(write_graph(signature, nodes))
    assert all(shape in str(raised.value) for shape in expected_shapes)


def test_detector_refuses_missing_damaged_and_rotated_box_models(write_yolo, tmp_path):
    (tmp_path / "damaged.onnx").write_bytes(write_yolo().read_bytes()[:500])
    for path in (tmp_path / "missing.onnx", tmp_path / "damaged.onnx", write_yolo(task="obb")):
        with pytest.raises(ModelError):
            seaspot.Detector(path)


def test_model_classes_sets_kinds_by_name_and_ignores_classes(write_yolo, check_model, draw_sea):
    path = write_yolo(names=["swimmer", "Life Raft"])
    check_model(path, "object")
    check_model(path, "boat", model_classes={"life raft": "boat"})
    assert not len(seaspot.Detector(path, model_classes="*=ignore").detect(draw_sea(256, 144, BOX)))


@pytest.mark.parametrize("rules", ["bot=boat", "2=boat", "boat=ship", "boat", "swimmer=ignore,boat=ignore"])
def test_model_classes_rejects_a_rule_that_does_not_fit(write_yolo, rules):
    with pytest.raises(InvalidSettingError):
        seaspot.Detector(write_yolo(), model_classes=rules)


def test_settings_that_would_have_no_effect_are_rejected(write_yolo):
    with pytest.raises(InvalidSettingError):
        seaspot.Detector(model_threshold=0.3)
    with pytest.raises(DeviceUnavailableError):
        seaspot.Detector(write_yolo(), device="gpu")
