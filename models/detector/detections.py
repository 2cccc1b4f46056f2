"""The result of detecting objects in one image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ...schemas.detection import KINDS, Box, Detection, Surface
from ...schemas.errors import MissingDependencyError
from ...schemas.unsearched import UnsearchedReason

KIND_COLORS_BGR = {"person": (40, 40, 255), "boat": (0, 215, 255), "object": (255, 120, 255)}


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one image, best first. Index it as a NumPy array: `detections[detections.kinds == "person"]`.

    Attributes:
        xyxy: float32 array of shape (n, 4): left, top, right and bottom, in pixels of the upright image.
        scores: float32 array of shape (n,), from 0 to 1.
        kinds: string array of shape (n,): "person", "boat" or "object". A kind is a hint.
        surfaces: string array of shape (n,): "water", "land" or "sky". Only one on water raises an alarm.
        unsearched_reason: why the image does not count as searched, such as darkness or blur, or else None.
            When it is set, an empty result is no evidence that the water is empty.
    """

    xyxy: np.ndarray
    scores: np.ndarray
    kinds: np.ndarray
    surfaces: np.ndarray
    unsearched_reason: UnsearchedReason | None = None

    @classmethod
    def from_records(
        cls, detections: Sequence[Detection], unsearched_reason: UnsearchedReason | None = None
    ) -> "Detections":
        ranked = sorted(detections, key=lambda detection: -detection.score)
        xyxy = np.array([detection.box for detection in ranked], np.float32).reshape(-1, 4)
        xyxy[:, 2:] += xyxy[:, :2]
        scores = np.array([detection.score for detection in ranked], np.float32)
        kinds = np.array([detection.kind for detection in ranked], str)
        return cls(xyxy, scores, kinds, np.array([detection.surface for detection in ranked], str), unsearched_reason)

    @property
    def xywh(self) -> np.ndarray:
        """Left, top, width and height, as in `detections.jsonl` and COCO."""
        return np.hstack([self.xyxy[:, :2], self.xyxy[:, 2:] - self.xyxy[:, :2]])

    @property
    def class_ids(self) -> np.ndarray:
        """0 for a person, 1 for a boat and 2 for any other object."""
        return np.array([KINDS.index(kind) for kind in self.kinds.tolist()], int)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: int | slice | Sequence[int] | np.ndarray) -> "Detections":
        rows = np.atleast_1d(np.arange(len(self))[index])
        return Detections(
            self.xyxy[rows], self.scores[rows], self.kinds[rows], self.surfaces[rows], self.unsearched_reason
        )

    def __iter__(self) -> Iterator[Detection]:
        """Yields one record for each object, with `box`, `score`, `kind` and `surface`."""
        columns = (column.tolist() for column in (self.xywh, self.scores, self.kinds, self.surfaces))
        for box, score, kind, surface in zip(*columns, strict=True):
            yield Detection(1, Box(*box), score, kind, surface=Surface(surface))

    def draw(self, bgr: np.ndarray) -> np.ndarray:
        """Returns a copy of the uint8 BGR image `bgr` with each box, kind and score drawn on it."""
        canvas = np.array(bgr, order="C")
        thickness = max(1, round(max(canvas.shape[:2]) / 1000))
        margin = 2 * thickness  # so that the outline does not hide a small swimmer
        corners = (self.xyxy + np.array([-1, -1, 1, 1]) * margin).round().astype(int).tolist()
        for (left, top, right, bottom), detection in zip(corners, self, strict=True):
            color, font_scale = KIND_COLORS_BGR[detection.kind], 0.4 * thickness
            cv2.rectangle(canvas, (left, top), (right, bottom), color, thickness)
            origin = max(left, 0), top - margin if top > 14 * thickness else bottom + 12 * thickness
            label = f"{detection.kind} {detection.score:.2f}"
            cv2.putText(canvas, label, origin, cv2.FONT_HERSHEY_SIMPLEX, font_scale, color, thickness, cv2.LINE_AA)
        return canvas

    def to_supervision(self) -> Any:
        """Returns a `supervision.Detections`. Raises MissingDependencyError if supervision is not installed."""
        try:
            import supervision  # pyright: ignore[reportMissingImports]
        except ImportError as error:
            raise MissingDependencyError("to_supervision needs supervision: pip install supervision") from error
        data = {"class_name": self.kinds.copy()}
        return supervision.Detections(
            self.xyxy.copy(), confidence=self.scores.copy(), class_id=self.class_ids, data=data
        )
