"""Statistics that need a full pass over a dataset's gray records: the normalization and the Canny sweep."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
import cv2
from apache_beam.coders.coders import FloatCoder, TupleCoder
from apache_beam.pvalue import PCollection

from ...models.training.datasets.canny_sweep import LOW_THRESHOLDS, compute_edge_means
from ...models.training.datasets.tiles import decode_image
from ...schemas.dataset import EdgeMean, TileRecord


class NormalizationStats(NamedTuple):
    mean: float
    deviation: float


class ComputeNormalizationStats(beam.PTransform):
    """TileRecord → one NormalizationStats: the same two numbers as tensorflow-transform's, in `tft_statistics`."""

    def expand(self, input_or_inputs: PCollection) -> Any:
        return (
            input_or_inputs
            | beam.Map(_compute_moments)
            | beam.CombinePerKey(_SumColumns(3))
            | beam.Values()
            | beam.Map(_compute_stats)
        )


class SweepCanny(beam.PTransform):
    """TileRecord → EdgeMean, for each fold, class and pair of thresholds, over the plain images."""

    def expand(self, input_or_inputs: PCollection) -> Any:
        return (
            input_or_inputs
            | beam.Filter(lambda tile: tile.variant == "plain")
            | beam.FlatMap(_emit_edge_means)
            | beam.CombinePerKey(_SumColumns(2))
            | beam.MapTuple(lambda key, sums: EdgeMean(*key, round(sums[1] / sums[0], 4), int(sums[0])))  # pyright: ignore[reportCallIssue]
        )


@dataclass
class _SumColumns(beam.CombineFn):
    """Sums each column. Beam's own combiners would have their accumulators pickled."""

    column_count: int

    def create_accumulator(self, *args: Any, **kwargs: Any) -> tuple[float, ...]:
        return (0.0,) * self.column_count

    def add_input(self, mutable_accumulator: Any, element: Any, *args: Any, **kwargs: Any) -> tuple[float, ...]:
        return self.merge_accumulators([mutable_accumulator, element])

    def merge_accumulators(self, accumulators: Any, *args: Any, **kwargs: Any) -> tuple[float, ...]:
        return tuple(map(sum, zip(*accumulators, strict=True)))

    def extract_output(self, accumulator: Any, *args: Any, **kwargs: Any) -> tuple[float, ...]:
        return accumulator

    def get_accumulator_coder(self) -> Any:
        return TupleCoder([FloatCoder()] * self.column_count)


def _compute_moments(tile: TileRecord) -> tuple[int, tuple[float, float, float]]:
    """Returns the pixel count, sum and sum of squares. They are integers, so summation order has no effect."""
    gray = decode_image(tile.png, cv2.IMREAD_GRAYSCALE).astype(float)
    return 0, (float(gray.size), float(gray.sum()), float((gray * gray).sum()))


def _compute_stats(sums: tuple[float, ...]) -> NormalizationStats:
    count, total, squares = sums
    mean = total / count
    return NormalizationStats(mean, max(squares / count - mean**2, 1) ** 0.5)


def _emit_edge_means(tile: TileRecord) -> Iterator[tuple[tuple[int, bool, int], tuple[float, float]]]:
    for low, mean in zip(
        LOW_THRESHOLDS, compute_edge_means(decode_image(tile.png, cv2.IMREAD_GRAYSCALE)).tolist(), strict=True
    ):
        yield (tile.fold, tile.positive, low), (1.0, mean)
