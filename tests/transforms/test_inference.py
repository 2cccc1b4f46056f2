from dataclasses import replace

import apache_beam as beam
import numpy as np
import pytest

from seaspot.models.detector.crops import Crop
from seaspot.models.detector.outputs import OBJECTS, SURFACES
from seaspot.models.detector.stages import DETECTOR_STAGES, NetworkStage, run_stages
from seaspot.models.detector.views import build_overview
from seaspot.models.model import Model
from seaspot.models.ops.boxes import compute_iou
from seaspot.models.simulation import SimulationConfig, render_flight
from seaspot.schemas.errors import DeviceUnavailableError
from seaspot.schemas.frame_batch import FrameBatch
from seaspot.schemas.image import YuvImage
from seaspot.schemas.model_card import NetworkRole
from seaspot.schemas.scan import ScanSettings
from seaspot.schemas.window import Frame, Window
from seaspot.transforms.detect import RunDetectorStages


def detect_objects(model, batch):
    sightings = run_stages(batch, model.config, model.load_engine).window.sightings
    return sorted(sighting.detections[0] for sighting in sightings if sighting.score > 0.5)


def test_keras_engine_matches_onnx_engine():
    config = SimulationConfig(3, seconds=2, fps=1.5, width=640, height=360, path="hover", sea_state=1, min_contrast=80)
    images = tuple(YuvImage.from_bgr(bgr) for bgr, _ in render_flight(replace(config, person_px=(16, 30))))
    batch = FrameBatch(Window("", "", 0, 0, 0.5, frames=tuple(Frame(n + 1, n / 6) for n in range(3))), images)
    model = Model.from_settings(ScanSettings(device="cpu"))
    models = replace(model, on_gpu=True), model
    by_keras, by_onnx = (detect_objects(item, batch) for item in models)
    assert len(by_keras) == len(by_onnx) == 6
    assert compute_iou([item.box for item in by_keras], [item.box for item in by_onnx]).diagonal().min() > 0.8
    # The fusion network's 8-bit proposals differ slightly, so the later networks are compared on equal inputs.
    crops, views = [Crop(images[0], item.box) for item in by_onnx], [build_overview(images[0], 384)]
    assert np.allclose(*(item.load_engine(NetworkRole.VERIFIER)(crops) for item in models), atol=0.2)
    keras_maps, onnx_maps = (item.load_engine(NetworkRole.DENSE)(views)[0] for item in models)
    assert all(np.allclose(keras_maps[name], onnx_maps[name], atol=0.3, rtol=0.03) for name in (OBJECTS, SURFACES))


def test_run_detector_stages_applies_every_stage_and_every_network_through_run_inference():
    pipeline = beam.Pipeline()
    _ = pipeline | beam.Create([]) | RunDetectorStages(Model.from_settings(ScanSettings(device="cpu")))
    steps = pipeline.transforms_stack[0].parts[-1].parts
    assert [step.full_label.split("/")[-1] for step in steps] == [stage.name for stage in DETECTOR_STAGES]
    uses_run_inference = [any(part.full_label.endswith("/RunInference") for part in step.parts) for step in steps]
    assert uses_run_inference == [isinstance(stage, NetworkStage) for stage in DETECTOR_STAGES]


def test_model_refuses_missing_gpu(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(DeviceUnavailableError):
        Model.from_settings(ScanSettings(device="gpu"))
