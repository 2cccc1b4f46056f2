"""Relates the dense detector's boxes, which are in a window's last frame, to the window's sightings."""

from collections.abc import Sequence

import numpy as np

from ...geo.similarity_transform import compute_transforms_to_last_frame
from ...schemas.detection import Box, Detection, Sighting
from ...schemas.window import Frame
from ..ops.assignment import match_greedily
from ..ops.boxes import compute_iou
from ..ops.probability import sigmoid
from .config import DetectorConfig
from .decoding import Candidates, decode_kind, pad_boxes
from .views import project_to_last_frame

MIN_MATCH_IOU = 0.25  # from which two networks' boxes are of one object


def match_candidates(
    sightings: Sequence[Sighting], candidates: Candidates, frames: Sequence[Frame]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the indexes of matched pairs. They are one to one, so that a duplicate gets no support."""
    overlaps = compute_iou(pad_boxes(project_to_last_frame(sightings, frames)), pad_boxes(candidates.boxes))
    scores = np.outer([sighting.score for sighting in sightings], sigmoid(candidates.logits))
    return match_greedily((overlaps >= MIN_MATCH_IOU) * np.sqrt(overlaps) * scores)


def build_sightings(
    candidates: Candidates, scores: np.ndarray, frames: Sequence[Frame], config: DetectorConfig
) -> list[Sighting]:
    """Carries each box from the last frame to the others by the camera's motion."""
    to_last_frame, _ = compute_transforms_to_last_frame(frames)
    from_last_frame = {frame.number: to_last_frame[frame.number].interpolate(-1) for frame in frames}
    sightings = []
    for row, score, kind_logits in zip(candidates.boxes.tolist(), scores.tolist(), candidates.kind_logits, strict=True):
        box, kind = Box(*row), decode_kind(kind_logits, config.min_kind_probability)
        centers = {number: transform(complex(*box.center)) for number, transform in from_last_frame.items()}
        boxes = {number: Box.from_center(center.real, center.imag, *box[2:]) for number, center in centers.items()}
        sightings.append(Sighting(tuple(Detection(*item, score, kind) for item in boxes.items()), support=1))
    return sightings
