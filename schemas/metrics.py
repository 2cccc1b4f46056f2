"""Metrics of a binary classifier. Their stored field names appear in model.json, trials and evaluation.json."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

import msgspec


class ConfusionMatrix(msgspec.Struct, frozen=True):
    true_positives: int = msgspec.field(name="found")
    false_negatives: int = msgspec.field(name="missed")
    false_positives: int = msgspec.field(name="false_alarms")
    true_negatives: int = msgspec.field(name="clear")

    @classmethod
    def from_predictions(cls, predictions: Iterable[bool], labels: Iterable[bool]) -> Self:
        counts = Counter(zip(labels, predictions, strict=True))
        return cls(counts[True, True], counts[True, False], counts[False, True], counts[False, False])

    @classmethod
    def pool(cls, matrices: Iterable[Self]) -> Self:
        """Returns the element-wise sum of one or more matrices."""
        return cls(*map(sum, zip(*map(msgspec.structs.astuple, matrices), strict=True)))

    @property
    def total(self) -> int:
        return sum(msgspec.structs.astuple(self))

    @property
    def accuracy(self) -> float:
        return (self.true_positives + self.true_negatives) / self.total

    @property
    def precision(self) -> float:
        return self.true_positives / max(self.true_positives + self.false_positives, 1)

    @property
    def recall(self) -> float:
        return self.true_positives / max(self.true_positives + self.false_negatives, 1)

    @property
    def f1(self) -> float:
        return 2 * self.true_positives / max(2 * self.true_positives + self.false_negatives + self.false_positives, 1)


class EpochMetrics(msgspec.Struct, frozen=True):
    """One point on the learning curves."""

    train_loss: float
    train_accuracy: float
    validation_loss: float
    validation_accuracy: float


class FoldResult(msgspec.Struct, frozen=True):
    """A model's metrics on a held-out fold."""

    fold: int
    confusion: ConfusionMatrix
    loss: float | None = None
    curve: list[EpochMetrics] = []
