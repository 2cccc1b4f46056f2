import pickle
import threading

import apache_beam as beam
import av
import cv2
import numpy as np
import onnx
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to
from hypothesis import given, settings
from hypothesis import strategies as st

import seaspot
from seaspot.pipelines.runner import batch_pipeline, parse_options
from seaspot.pipelines.runners.staging import load_model
from seaspot.schemas.errors import InputError, InvalidSettingError, ModelError
from seaspot.transforms import DetectObjects


class RedDetector:
    """Finds red rectangles. Like a network, it shrinks its input, and so loses small objects in a large image."""

    class_names = ("bird", "boat")

    def predict(self, image):
        mask = cv2.inRange(image, (0, 0, 180), (80, 80, 255))
        stats = cv2.connectedComponentsWithStats(mask)[2][1:]
        stats = stats[stats[:, 2:4].min(axis=1) >= max(image.shape) / 32]
        return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]), [0.9] * len(stats), [1] * len(stats)


class FixedDetector:
    class_names = ("boat",)

    def __init__(self, *prediction):
        self.predict = lambda image: prediction


@pytest.fixture(scope="module")
def video(tmp_path_factory, draw_sea):
    """2 s in which a red boat crosses a tile's seam."""
    path = tmp_path_factory.mktemp("video") / "boat.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 6, {"preset": "ultrafast", "crf": "10"})
        stream.cctx.width, stream.cctx.height = 320, 128
        for index in range(12):
            image = draw_sea(320, 128, (80 + 4 * index, 50, 104 + 4 * index, 66))
            noise = np.random.default_rng(index).integers(0, 8, image.shape, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.subtract(image, noise), "bgr24")))
        container.mux(stream.encode())
    return path


@settings(max_examples=25)
@given(st.integers(0, 319), st.integers(0, 179), st.integers(3, 150), st.integers(3, 100))
def test_tiling_gives_one_whole_box_at_any_position_and_size(draw_sea, left, top, width, height):
    left, top = min(left, 320 - width), min(top, 180 - height)
    box = [2 * value for value in (left, top, left + width, top + height)]
    detections = seaspot.Detector(RedDetector(), model_tile=160).detect(draw_sea(640, 360, box))
    assert detections.xyxy == pytest.approx(np.array([box]), abs=4)


def test_tiling_keeps_a_small_object_that_the_whole_frame_loses(draw_sea):
    image = draw_sea(640, 360, (300, 100, 308, 108), (310, 100, 318, 108))
    assert len(seaspot.Detector(RedDetector(), model_tile=0).detect(image)) == 0
    assert len(seaspot.Detector(RedDetector(), model_tile=160).detect(image)) == 2


@pytest.mark.parametrize(
    "prediction", [([[0, 0, 9, 9]], [90], [0]), ([[0, 0, 9, np.nan]], [0.5], [0]), ([[0, 0, 9]], [0.5], [0]), ([], [])]
)
def test_detector_rejects_an_invalid_prediction(draw_sea, prediction):
    with pytest.raises(ModelError):
        seaspot.Detector(FixedDetector(*prediction)).detect(draw_sea(128, 128))


def test_detector_rejects_an_object_without_the_protocol():
    with pytest.raises(InvalidSettingError):
        seaspot.Detector(lambda image: None)


def test_scan_command_prints_the_class_table_and_tracks_with_an_onnx_model(scan, write_yolo, video, capsys):
    mission = scan(video, "--model", write_yolo(names=["swimmer", "dinghy"]), "--model-classes", "dinghy=boat")
    assert [contact["kind"] for contact in mission.contacts] == ["boat"]
    assert [box.left - 1 for _, _, box in mission.boxes("boat")] == pytest.approx(range(80, 128, 4), abs=3)
    assert {"person <- 0 swimmer", "boat <- 1 dinghy"} <= {
        " ".join(line.split()) for line in capsys.readouterr().out.splitlines()
    }


def test_scan_and_watch_run_a_detector_that_cannot_be_pickled(video, tmp_path):
    detector = RedDetector()
    detector.session = threading.Lock()
    for _ in range(2):  # the second call resumes
        assert [contact.kind for contact in seaspot.scan(video, tmp_path / "scan", model=detector).read_contacts()] == [
            "boat"
        ]
    with pytest.raises(InputError):
        seaspot.scan(video, tmp_path / "scan", model=FixedDetector([], [], []))
    with seaspot.watch(video, tmp_path / "live", model=detector, max_lag=60) as session:
        assert [contact.kind for contact in session.iter_contacts()] == ["boat"]


def test_detect_objects_runs_a_python_detector(draw_sea):
    with batch_pipeline(parse_options([])) as pipeline:
        images = pipeline | beam.Create([draw_sea(256, 144, (150, 40, 210, 70))])
        windows = (images | DetectObjects(RedDetector(), model_classes="boat=person")).windows
        found = windows | beam.FlatMap(lambda window: [(item.best.kind, *item.best.box) for item in window.sightings])
        assert_that(found, equal_to([("person", 150, 40, 60, 30)]))


def test_cluster_model_loads_from_the_shared_directory_with_its_weights(write_yolo, draw_sea, tmp_path):
    path = write_yolo()
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="best.onnx.data")
    options = PipelineOptions(["--runner=FlinkRunner", f"--temp_location={tmp_path / 'shared'}"])
    pickled = pickle.dumps(load_model(seaspot.ScanSettings(model=path), options))
    for launcher_file in tmp_path.glob("best.*"):
        launcher_file.unlink()
    detections = seaspot.Detector.from_model(pickle.loads(pickled)).detect(draw_sea(128, 128, (20, 20, 60, 40)))
    assert detections.kinds.tolist() == ["boat"]
