"""Places drifting objects so that each crosses the camera's view exactly once."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ...schemas.detection import Kind
from ...schemas.errors import InputError
from .camera import SimulatedCamera, compute_jacobians, project_points, sample_smooth_noise
from .compositing import warp_onto
from .ground_truth import MIN_VIEW_S
from .objects.sprites import build_mesh
from .sampling import Rng, sample_log_uniform
from .sea import Sea

_MAX_ATTEMPTS = 300
_GAP_PX = 12  # between boxes


@dataclass(frozen=True)
class SimulatedObject:
    """A sprite that floats on the sea. Each array has one row for each frame in `frames`."""

    kind: Kind
    sprite: np.ndarray  # premultiplied BGRA
    drift_mps: np.ndarray
    frames: range  # from 0
    positions_m: np.ndarray
    centers: np.ndarray
    linear_transforms: np.ndarray  # from the sprite to the frame
    corners: np.ndarray  # left, top, right, bottom, not clipped to the frame
    opacity: np.ndarray

    def draw(self, frame: np.ndarray, index: int) -> None:
        row = index - self.frames.start
        if warped := warp_onto(frame, self.sprite, self.centers[row], self.linear_transforms[row]):
            pixels, color = warped[0], warped[1] * np.float32(self.opacity[row])
            pixels[:] = np.minimum(pixels * (1 - color[..., 3:] / 255) + color[..., :3] + 0.5, 255)

    def overlaps(self, other: "SimulatedObject") -> bool:
        common_frames = np.arange(max(self.frames.start, other.frames.start), min(self.frames.stop, other.frames.stop))
        a, b = self.corners[common_frames - self.frames.start], other.corners[common_frames - other.frames.start]
        return bool(((a[:, :2] < b[:, 2:] + _GAP_PX) & (b[:, :2] < a[:, 2:] + _GAP_PX)).all(axis=1).any())


def place_objects(rng: Rng, camera: SimulatedCamera, sea: Sea) -> list[SimulatedObject]:
    """Returns the flight's objects in order of appearance, distributed over its duration.

    Raises InputError if an object cannot be placed within `_MAX_ATTEMPTS`.
    """
    config = camera.config
    specs: list[tuple[Kind, tuple[float, float], int]] = [
        ("boat", config.boat_px, config.boats),
        ("object", config.debris_px, config.debris),
        ("person", config.person_px, config.people),
    ]
    object_specs = [spec for spec in specs for _ in range(spec[2])]
    simulated_objects: list[SimulatedObject] = []
    for time_slot, (kind, sizes_px, _) in zip(rng.permutation(len(object_specs)), object_specs, strict=True):
        size_px = sample_log_uniform(rng, *sizes_px)
        for attempt in range(_MAX_ATTEMPTS):
            time_fraction = (
                (time_slot + rng.random()) / len(object_specs) if attempt < _MAX_ATTEMPTS / 3 else rng.random()
            )
            simulated_object = _sample_object(rng, camera, sea, kind, size_px, int(time_fraction * config.frame_count))
            if simulated_object and not any(simulated_object.overlaps(other) for other in simulated_objects):
                simulated_objects.append(simulated_object)
                break
        else:
            raise InputError(
                f"A simulated flight has no room to show a {size_px:.0f} px {kind} for {MIN_VIEW_S:g} s: "
                "ask for fewer, smaller or fainter objects, or a longer, slower or higher flight"
            )
    return sorted(simulated_objects, key=lambda simulated_object: simulated_object.frames.start)


def _sample_object(
    rng: Rng, camera: SimulatedCamera, sea: Sea, kind: Kind, size_px: float, index: int
) -> SimulatedObject | None:
    """Samples an object in frame `index`. Returns None unless it appears once and is fully visible for MIN_VIEW_S."""
    config, view, elapsed_s = camera.config, camera.homographies[index], camera.times_s - camera.times_s[index]
    frame_size = np.array([config.width, config.height])
    origin_m = project_points(np.linalg.inv(view), rng.uniform(0.08, 0.92, 2) * frame_size)
    sprite = _choose_sprite(rng, camera, sea, kind, size_px, index, origin_m)
    if sprite is None:
        return None

    speed, angle = rng.uniform(0.05, 0.2 + 0.06 * config.sea_state), rng.normal(sea.wind, 0.4)
    if config.path == "hover":  # slowly enough to stay in view
        speed = min(speed, 0.15 * config.height * config.meters_per_px / config.seconds)
    drift = speed * np.array([math.cos(angle), math.sin(angle)])
    oscillation = sample_smooth_noise(rng, elapsed_s, 3, (2.5, 6)) * (0.3 + 0.2 * config.sea_state)
    positions_m = origin_m + elapsed_s[:, None] * drift + oscillation[:, :2] * 0.13
    to_sea = np.linalg.inv(compute_jacobians(view, origin_m)) * size_px / math.sqrt(sprite[..., 3].size)

    # Compute contours only for the frames where it is near the image.
    centers = project_points(camera.homographies, positions_m)
    nearby_frames = np.flatnonzero((np.abs(centers - frame_size / 2) < frame_size / 2 + 6 * size_px).all(axis=1))
    rotation_rad = oscillation[nearby_frames, 2] * (0.04 if kind == "boat" else 0.13)
    rotations = np.array(
        [[np.cos(rotation_rad), -np.sin(rotation_rad)], [np.sin(rotation_rad), np.cos(rotation_rad)]]
    ).transpose(2, 0, 1)
    linear_transforms = (
        compute_jacobians(camera.homographies[nearby_frames], positions_m[nearby_frames]) @ rotations @ to_sea
    )
    contours = centers[nearby_frames, :, None] + linear_transforms @ _compute_convex_hull(sprite).T
    corners = np.hstack([contours.min(axis=2), contours.max(axis=2)])

    is_in_frame = ((corners[:, 2:] > 1) & (corners[:, :2] < frame_size - 1)).all(axis=1)
    is_fully_visible = np.minimum(corners[is_in_frame, :2], frame_size - corners[is_in_frame, 2:]).min(axis=1) >= 0
    rows, min_frame_count = nearby_frames[is_in_frame], min(math.ceil(MIN_VIEW_S * config.fps), config.frame_count)
    first_visible_row = int(is_fully_visible.argmax()) if is_fully_visible.any() else len(is_fully_visible)
    if is_fully_visible[first_visible_row : first_visible_row + min_frame_count].sum() < min_frame_count or rows[
        -1
    ] - rows[0] >= len(rows):
        return None
    opacity = np.ones(len(rows))
    if kind == "person":
        opacity[first_visible_row + min_frame_count :] = _sample_occlusion(
            rng, len(rows) - first_visible_row - min_frame_count, config.fps, config.sea_state
        )
    frames = range(int(rows[0]), int(rows[-1]) + 1)
    return SimulatedObject(
        kind,
        sprite,
        drift,
        frames,
        positions_m[rows],
        centers[rows],
        linear_transforms[is_in_frame],
        corners[is_in_frame],
        opacity,
    )


def _choose_sprite(
    rng: Rng, camera: SimulatedCamera, sea: Sea, kind: Kind, size_px: float, index: int, origin_m: np.ndarray
) -> np.ndarray | None:
    """Draws, at 2× size, the sampled mesh whose real size is closest. Returns None if its contrast is too low."""
    height_m = camera.positions_m[index, 2]
    range_m = math.hypot(*(origin_m - camera.positions_m[index, :2]), height_m)
    size_m = size_px * range_m / camera.config.focal_px
    meshes = [build_mesh(rng, kind, camera.config.novel_debris) for _ in range(3)]
    mesh = min(meshes, key=lambda mesh: abs(math.log(mesh.size / size_m)))
    sprite = mesh.draw(rng, size_px * 2, rng.uniform(0, math.tau), math.asin(height_m / range_m))
    alpha = sprite[..., 3] / 255
    contrast = np.abs(sprite[..., :3] - sea.color).max(axis=2) * alpha
    if np.quantile(contrast[alpha > 0.1], 0.9) < camera.config.min_contrast:
        return None
    return cv2.cvtColor(sprite, cv2.COLOR_RGBA2mRGBA)


def _compute_convex_hull(sprite: np.ndarray) -> np.ndarray:
    """Returns the vertices of the sprite's convex hull, relative to its center."""
    hull = cv2.convexHull(np.argwhere(sprite[..., 3].T > 16).astype(np.int32)).reshape(-1, 1, 2)
    return (hull + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])).reshape(-1, 2) - np.array(sprite.shape[1::-1]) / 2


def _sample_occlusion(rng: Rng, frame_count: int, fps: float, sea_state: float) -> np.ndarray:
    """Returns per-frame opacity. Waves occlude a swimmer for about a second, more often at a higher sea state."""
    opacity, times_s = np.ones(frame_count), np.arange(frame_count) / fps
    start_s = 0.0
    while sea_state and (start_s := start_s + rng.exponential(24 / sea_state)) < frame_count / fps:
        half_s = rng.uniform(0.35, 0.75)
        opacity *= np.clip((np.abs(times_s - start_s - half_s) - half_s) / 0.2 + 1, 0, 1)
        start_s += 2 * half_s + 1.5
    return opacity
