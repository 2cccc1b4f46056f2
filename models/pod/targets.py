"""Real targets, cut from labeled photos, and pasted on the sea under a simulated camera."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from ...schemas.detection import Box
from ..simulation.camera import SimulatedCamera, compute_jacobians, project_points
from ..training.augmentation.copy_paste import Cutout
from ..training.datasets.mot import MotBox
from ..training.evaluation.tracking_metrics import match_contacts
from .individuals import Individual, Population

DRIFT_SIZES_PER_S = 0.15  # the standard deviation of a target's own velocity
BOB_SIZES, BOB_PERIOD_S = 0.06, 2.5
WATER_COLOR_STEP = 8  # gray levels; a sprite is matched to the water again after such a change


@dataclass(frozen=True)
class PastedTarget:
    """A cutout that floats on the sea. Positions are meters east and north of the flight's start."""

    individual: Individual
    cutout: Cutout
    size_m: float
    positions_m: np.ndarray  # one row for each frame
    centers_px: np.ndarray
    sizes_px: np.ndarray
    is_in_view: np.ndarray
    _sprites: dict[bytes, np.ndarray] = field(default_factory=dict)

    def get_sprite(self, water: np.ndarray) -> np.ndarray:
        """Returns premultiplied BGRA, with alpha from 0 to 1, for water of about the color `water`."""
        if (key := (water // WATER_COLOR_STEP).tobytes()) not in self._sprites:
            sprite = self.cutout.match_water(water[None, None]).astype(np.float32)
            sprite[..., 3] /= 255
            sprite[..., :3] *= sprite[..., 3:]
            self._sprites[key] = sprite
        return self._sprites[key]

    def get_box(self, frame_index: int) -> Box:
        height, width = self.cutout.bgra.shape[:2]
        scale = self.sizes_px[frame_index] / math.sqrt(width * height)
        x, y = self.centers_px[frame_index]
        return Box.from_center(x, y, width * scale, height * scale)


def place_target(
    rng: np.random.Generator, camera: SimulatedCamera, population: Population, position_m: np.ndarray, size_m: float
) -> PastedTarget:
    """Draws a target from `population`. It is at `position_m` in the middle of the flight."""
    individual, cutout = population.sample_cutout(rng, size_m / camera.config.meters_per_px)
    cutout = cutout._replace(bgra=cutout.bgra[:, :: rng.choice([-1, 1])])
    times_s = (camera.times_s - camera.times_s.mean())[:, None]
    bobbing = BOB_SIZES * np.sin(math.tau * times_s / BOB_PERIOD_S + rng.uniform(0, math.tau, 2))
    drift = rng.normal(0, DRIFT_SIZES_PER_S, 2) * 5 * np.tanh(times_s / 5)  # bounded, so that it stays in its area
    positions_m = position_m + size_m * (drift + bobbing)
    centers_px = project_points(camera.homographies, positions_m)
    sizes_px = size_m * np.sqrt(abs(np.linalg.det(compute_jacobians(camera.homographies, positions_m))))
    is_in_view = ((centers_px >= 0) & (centers_px < (camera.config.width, camera.config.height))).all(axis=1)
    return PastedTarget(individual, cutout, size_m, positions_m, centers_px, sizes_px, is_in_view)


def scatter_positions(rng: np.random.Generator, camera: SimulatedCamera, spacing_m: float) -> list[np.ndarray]:
    """Returns a jittered grid over, and a little beyond, the sea that the frames show. It has a uniform density."""
    size = np.array([camera.config.width, camera.config.height])
    corners = project_points(np.linalg.inv(camera.homographies)[:, None], size * [(0, 0), (0, 1), (1, 0), (1, 1)])
    starts = corners.min(axis=(0, 1)) - rng.uniform(spacing_m, 2 * spacing_m, 2)
    axes = map(np.arange, starts, corners.max(axis=(0, 1)) + spacing_m, [spacing_m] * 2)
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    return list(points + rng.uniform(-0.2, 0.2, points.shape) * spacing_m)


def paste_targets(frame: np.ndarray, targets: Sequence[PastedTarget], frame_index: int) -> None:
    """Draws the targets on the BGR `frame`. Their foam and submerged parts take the color of its water."""
    water = np.array(cv2.mean(frame[::16, ::16])[:3], np.float32)
    for target in targets:
        if target.is_in_view[frame_index]:
            _draw_sprite(frame, target.get_sprite(water), target.get_box(frame_index))


def match_targets(contact_boxes: Sequence[MotBox], targets: Sequence[PastedTarget]) -> set[int]:
    """Returns the indices of the targets that a contact mostly follows. Frames are numbered from 1."""
    is_in_view = np.array([target.is_in_view for target in targets])
    labels = (
        MotBox(frame, index, targets[index].get_box(frame - 1))
        for frame in {box.frame for box in contact_boxes}
        for index in np.flatnonzero(is_in_view[:, frame - 1]).tolist()
    )
    return {index for index in match_contacts(contact_boxes, labels).values() if index is not None}


def _draw_sprite(frame: np.ndarray, sprite: np.ndarray, box: Box) -> None:
    """Blends the premultiplied `sprite` into `box`, with subpixel accuracy, which a small target is sensitive to."""
    if box.width < sprite.shape[1] / 2:
        sprite = cv2.resize(sprite, (math.ceil(2 * box.width), math.ceil(2 * box.height)), interpolation=cv2.INTER_AREA)
    left, top = max(math.floor(box.left) - 1, 0), max(math.floor(box.top) - 1, 0)
    pixels = frame[top : math.ceil(box.top + box.height) + 1, left : math.ceil(box.left + box.width) + 1]
    # It is warped at twice the resolution, and then averaged as a sensor's pixels do.
    scale_x, scale_y = 2 * box.width / sprite.shape[1], 2 * box.height / sprite.shape[0]
    offset_x, offset_y = 2 * (box.left - left) + (scale_x - 1) / 2, 2 * (box.top - top) + (scale_y - 1) / 2
    matrix, (height, width) = np.array([[scale_x, 0, offset_x], [0, scale_y, offset_y]]), pixels.shape[:2]
    warped = cv2.warpAffine(sprite, matrix, (2 * width, 2 * height))
    warped = cv2.resize(warped, (width, height), interpolation=cv2.INTER_AREA)
    pixels[:] = (pixels * (1 - warped[..., 3:]) + warped[..., :3] + 0.5).clip(0, 255)
