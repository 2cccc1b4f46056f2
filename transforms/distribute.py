"""Distributes work items over a runner's workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam


@dataclass(eq=False)
class DistributeItems(beam.PTransform):
    """Like `beam.Create`, but only each item's index is shuffled. The items are serialized in the graph."""

    items: Sequence[Any]

    def expand(self, input_or_inputs: Any) -> Any:
        items = list(self.items)
        return input_or_inputs | beam.Create(range(len(items))) | "Items" >> beam.Map(lambda index: items[index])
