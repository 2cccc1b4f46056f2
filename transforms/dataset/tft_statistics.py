"""Computes the normalization statistics with tensorflow-transform, which installs only on Python 3.13."""

import atexit
import gc
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import tensorflow as tf
import tensorflow_transform as tft  # pyright: ignore[reportMissingImports]
import tensorflow_transform.beam as tft_beam  # pyright: ignore[reportMissingImports]
from apache_beam.pvalue import PCollection

from ...schemas.dataset import TILE_PX
from .statistics import NormalizationStats

BATCH_SIZE = 128
METADATA = tft.DatasetMetadata.from_feature_spec({"png": tf.io.FixedLenFeature([], tf.string)})


def normalize(inputs: dict[str, Any]) -> dict[str, Any]:
    """The preprocessing function. A classifier's first layer repeats it with the two numbers that it found."""
    pixels = tf.map_fn(lambda png: tf.io.decode_png(png, channels=1), inputs["png"], fn_output_signature=tf.uint8)
    gray = tf.cast(tf.reshape(pixels, [-1, TILE_PX * TILE_PX]), tf.float32)
    mean, variance = tft.mean(gray), tft.var(gray)
    deviation = tf.maximum(tf.sqrt(variance), 1.0)
    ones = tf.ones([tf.shape(gray)[0]])
    return {"grey": (gray - mean) / deviation, "mean": mean * ones, "deviation": deviation * ones}


@dataclass
class AnalyzeNormalizationStats(beam.PTransform):
    """TileRecord → one NormalizationStats. `probe` is any PNG, transformed to read the analyzers' results."""

    probe: bytes
    temp_directory: str

    def expand(self, input_or_inputs: PCollection) -> Any:
        atexit.register(gc.freeze)  # otherwise tensorflow-transform's objects crash the interpreter at exit
        with tft_beam.Context(self.temp_directory, desired_batch_size=BATCH_SIZE):
            rows = input_or_inputs | beam.Map(lambda tile: {"png": tile.png})
            transform = (rows, METADATA) | tft_beam.AnalyzeDataset(normalize)  # pyright: ignore[reportOperatorIssue]
            probe = input_or_inputs.pipeline | beam.Create([{"png": self.probe}])
            probed: Any = ((probe, METADATA), transform) | tft_beam.TransformDataset()
        return probed[0] | beam.Map(lambda row: NormalizationStats(float(row["mean"]), float(row["deviation"])))
