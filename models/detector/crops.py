"""The crops that the verifier sees, and the box deltas that it predicts."""

import math
from copy import replace
from dataclasses import dataclass

import cv2
import numpy as np

from ...schemas.detection import Box, Sighting
from ...schemas.image import YuvImage
from .outputs import BOX_DELTAS, OFFSET

VERIFIER_SIDE_PX = 64
OFFSET_UNIT, SIZE_UNIT = 0.125, 0.4  # of the crop's side


@dataclass(frozen=True)
class Crop:
    image: YuvImage
    box: Box
    is_flipped: bool = False

    @property
    def shape(self) -> tuple[int, int, int]:
        return VERIFIER_SIDE_PX, VERIFIER_SIDE_PX, 3

    def write_to(self, buffer: np.ndarray) -> None:
        crop = self.image.crop(get_context_box(self.box), VERIFIER_SIDE_PX)
        buffer[:] = cv2.flip(crop, 1) if self.is_flipped else crop


def flip_prediction(prediction: np.ndarray) -> np.ndarray:
    """Returns what a prediction, or a target, becomes when its crop is flipped. Channels are on the first axis."""
    flipped = prediction.copy()
    flipped[OFFSET.start] *= -1
    return flipped


def get_context_box(box: Box) -> Box:
    """Returns a square around `box`. A small box gets relatively more context, which tells a head from foam."""
    side = 1.5 * max(box.width, box.height) + 24
    return Box.from_center(*box.center, side, side)


def encode_box_deltas(candidate: Box, truth: Box) -> list[float]:
    """Encodes `truth` relative to the crop of `candidate`. The network cannot see the candidate's own box."""
    (x, y), (true_x, true_y), side = candidate.center, truth.center, get_context_box(candidate).width
    offset = [(true_x - x) / side / OFFSET_UNIT, (true_y - y) / side / OFFSET_UNIT]
    return [*offset, math.log(truth.width / side / SIZE_UNIT), math.log(truth.height / side / SIZE_UNIT)]


def apply_box_deltas(sighting: Sighting, prediction: np.ndarray) -> Sighting:
    """Applies one crop's box deltas to every detection of `sighting`."""
    dx, dy, log_width, log_height = prediction[BOX_DELTAS].tolist()

    def decode_box(box: Box) -> Box:
        (x, y), side = box.center, get_context_box(box).width
        x, y = x + dx * OFFSET_UNIT * side, y + dy * OFFSET_UNIT * side
        return Box.from_center(x, y, SIZE_UNIT * side * math.exp(log_width), SIZE_UNIT * side * math.exp(log_height))

    detections = (detection._replace(box=decode_box(detection.box)) for detection in sighting.detections)
    return replace(sighting, detections=tuple(detections))
