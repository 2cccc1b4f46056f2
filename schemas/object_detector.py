"""The interface of a detector that is written outside seaspot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike


@runtime_checkable
class ObjectDetector(Protocol):
    """A detector of your own. Pass one as `model`; seaspot tiles each frame, merges the boxes and tracks them.

    Attributes:
        class_names: The name of each class id. The names decide the kinds, unless `model_classes` does.
    """

    @property
    def class_names(self) -> Sequence[str]: ...

    def predict(self, image: "np.ndarray", /) -> "tuple[ArrayLike, ArrayLike, ArrayLike]":
        """Returns `(xyxy, scores, class_ids)` for a uint8 BGR `image` of shape (height, width, 3) and any size.

        `xyxy` has shape (n, 4), in pixels of `image`. Scores are from 0 to 1. Return the boxes from a score of 0.05,
        because the tracker follows an object through its faint frames. Calls never overlap.
        """
        ...


class DetectorReference:
    """An `ObjectDetector` as a setting. Its text is the detector's class, which a resumed scan must match."""

    def __init__(self, detector: ObjectDetector) -> None:
        self.detector = detector

    def __str__(self) -> str:
        return f"{type(self.detector).__module__}.{type(self.detector).__qualname__}"
