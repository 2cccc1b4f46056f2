"""The transforms of the pixel stage. Each maps one frame batch to the next, so Beam fuses them into one stage."""

from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from ..models.detector.stages import NetworkStage
from ..models.model import Model
from ..models.thumbnails import extract_thumbnails
from .inference import RunNetwork


@dataclass(eq=False)
class RunDetectorStages(beam.PTransform):
    """FrameBatch → FrameBatch with its final sightings.

    Each of `model.stages` becomes a transform with the stage's name: SplitIntoTiles, RunFusionNetwork and so on.
    """

    model: Model

    def expand(self, input_or_inputs: PCollection) -> Any:
        model, batches = self.model, input_or_inputs
        for stage in model.stages:
            is_network = isinstance(stage, NetworkStage)
            batches |= stage.name >> (RunNetwork(model, stage) if is_network else beam.Map(stage.apply, model.config))
        return batches


@dataclass(eq=False)
class ExtractThumbnails(beam.PTransform):
    """FrameBatch → WindowAnalyzed, which holds no pixels but those of its JPEG thumbnails."""

    floor: float  # the lowest score that gets a thumbnail

    def expand(self, input_or_inputs: PCollection) -> Any:
        return input_or_inputs | beam.Map(extract_thumbnails, self.floor)
