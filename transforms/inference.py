"""Runs a network stage on each frame batch, through Beam's RunInference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.ml.inference.base import ModelHandler, RunInference
from apache_beam.pvalue import PCollection

from ..models.detector.stages import NetworkStage
from ..models.model import Model
from ..models.runtime.engine import Engine
from ..schemas.frame_batch import FrameBatch


class StageHandler(ModelHandler[FrameBatch, FrameBatch, Engine]):
    """Loads the stage's network on each worker: in OpenVINO on a CPU, or in Keras on a GPU."""

    def __init__(self, model: Model, stage: NetworkStage) -> None:
        super().__init__()
        self._model, self._stage, self._config = model, stage, model.config

    def load_model(self) -> Engine:
        return self._model.load_engine(self._stage.network)

    def run_inference(self, batch: Sequence[FrameBatch], model: Engine, inference_args: Any = None) -> list[FrameBatch]:
        return [self._stage.apply(frame_batch, self._config, model) for frame_batch in batch]

    def should_skip_batching(self) -> bool:
        # A window is already a batch. Beam's own batching would delay frames, and overwrite their timestamps.
        return True

    def get_num_bytes(self, batch: Sequence[FrameBatch]) -> int:
        # The default would pickle every frame to count it.
        return sum(frame_batch.size_bytes for frame_batch in batch)


@dataclass(eq=False)
class RunNetwork(beam.PTransform):
    """FrameBatch → FrameBatch. `stage` builds the network's inputs from the window, and reads its outputs."""

    model: Model
    stage: NetworkStage

    def expand(self, input_or_inputs: PCollection) -> Any:
        inference = RunInference(StageHandler(self.model, self.stage), metrics_namespace=self.stage.network.value)
        return input_or_inputs | beam.Map(_wrap_in_list) | inference.with_output_types(FrameBatch)


def _wrap_in_list(frame_batch: FrameBatch) -> list[FrameBatch]:
    return [frame_batch]
