"""Groups a window's detections into sightings: k-means for each detector branch, after camera-motion compensation.

Frame-to-frame assignment links the detections into tracklets, which give k and the initial centroids. k-means then
corrects identity switches. Positions are complex numbers, x + iy, in the pixels of the window's last frame.
"""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..geo.similarity_transform import compute_transforms_to_last_frame
from ..schemas.detection import Detection, Sighting
from ..schemas.window import Frame
from .ops.assignment import compute_incompatibility_mask, estimate_common_shift, solve_assignment
from .ops.k_means import compute_k_means_labels, refine_labels


@dataclass(frozen=True)
class ClusteringConfig:
    """Linking limits. Looser values split fewer objects and merge more neighbors. `_sizes` is in box sizes."""

    jitter_sizes: float = 0.6  # how far the model's box for a stationary object moves between frames
    jitter_px: float = 4.0  # added to it
    max_speed_sizes_per_s: float = 6.0  # a fast boat, while the tracklet has no velocity estimate
    max_velocity_error_sizes_per_s: float = 2.0  # replaces it once there is one
    max_swimmer_speed_sizes_per_s: float = 2.0  # a person's faster jump needs a second link with its velocity
    min_velocity_interval_s: float = 0.1  # over a shorter interval, jitter dominates the velocity estimate
    max_switch_distance_sizes: float = 1.5  # a tracklet that moves no further may have switched to a neighbor,
    max_residual_fraction: float = 0.25  # unless a constant velocity leaves only this fraction of its scatter
    max_unknown_pan_px_per_s: float = 1500.0  # the camera's speed while its motion estimate is unreliable
    pan_tolerance_fraction: float = 0.25  # two links of one pan differ by at most this fraction of their length
    confident_score: float = 0.5  # boxes above it are evidence of a pan. Lower lets clutter imitate one
    max_contour_size_ratio: float = 3.0  # between a contour and its object. Higher hides more region detections


DEFAULT_CLUSTERING_CONFIG = ClusteringConfig()


@dataclass(frozen=True)
class _DetectionArrays:
    """One array for each attribute, with an element for each detection."""

    frame_index: np.ndarray
    time_s: np.ndarray
    unknown_motion_s: np.ndarray  # the time with unreliable camera motion since the window's start
    position: np.ndarray
    size: np.ndarray
    score: np.ndarray
    is_person: np.ndarray

    @classmethod
    def from_detections(cls, frames: Sequence[Frame], detections: Sequence[Detection]) -> Self:
        """Maps each detection's position and size onto the last of `frames`."""
        index_by_number = {frame.number: index for index, frame in enumerate(frames)}
        transforms, _ = compute_transforms_to_last_frame(frames)
        index = np.array([index_by_number[detection.frame] for detection in detections])
        times_s = np.array([frame.time_s for frame in frames])
        is_unknown = [not frame.motion.is_reliable for frame in frames]
        unknown_motion_s = np.cumsum(np.abs(np.diff(times_s, prepend=times_s[0])) * is_unknown)
        factor, shift = np.array([transforms[frame.number] for frame in frames], complex)[index].T
        left, top, width, height, score = np.array([(*detection.box, detection.score) for detection in detections]).T
        position = factor * (left + width / 2 + 1j * (top + height / 2)) + shift
        size = np.maximum(np.abs(factor) * np.sqrt(width * height), 1)
        is_person = np.array([detection.kind == "person" for detection in detections])
        return cls(index, times_s[index], unknown_motion_s[index], position, size, score, is_person)


def cluster_detections(
    frames: Sequence[Frame],
    detections: Sequence[Detection],
    k: int | None = None,
    config: ClusteringConfig = DEFAULT_CLUSTERING_CONFIG,
) -> list[Sighting]:
    """Returns one sighting for each object among the `detections` in `frames`.

    If `k` is None, the number of objects is estimated and every fusion detection is in exactly one sighting. Otherwise
    each branch gives at most `k` sightings, and a cluster's boxes in one frame are replaced by their mean.
    """
    fusion, regions = (
        _cluster_branch(frames, [detection for detection in detections if detection.detector == branch], k, config)
        for branch in ("fusion", "region")
    )
    return fusion + regions if k else _merge_contours(fusion, regions, frames, config)


def _cluster_branch(
    frames: Sequence[Frame], detections: list[Detection], k: int | None, config: ClusteringConfig
) -> list[Sighting]:
    if not detections:
        return []
    detections = sorted(detections, key=lambda detection: (detection.frame, -detection.score, detection.box))
    clusters: dict[int, dict[int, list[Detection]]] = {}  # by label, then by frame number
    for label, detection in zip(_assign_labels(frames, detections, k, config).tolist(), detections, strict=True):
        clusters.setdefault(label, {}).setdefault(detection.frame, []).append(detection)
    return [
        Sighting(tuple(map(_average_boxes, cluster.values())), len(cluster) / len(frames))
        for cluster in clusters.values()
    ]


def _average_boxes(detections: list[Detection]) -> Detection:
    """Returns the first detection, which has the highest score, with the mean of all the boxes."""
    best = detections[0]
    if len(detections) == 1:
        return best
    mean_box = np.array([detection.box for detection in detections]).mean(axis=0)
    return best._replace(box=best.box._make(mean_box.tolist()))


def _assign_labels(
    frames: Sequence[Frame], detections: list[Detection], k: int | None, config: ClusteringConfig
) -> np.ndarray:
    """Returns a cluster label for each of `detections`, which are sorted by frame."""
    if k is None and detections[0].frame == detections[-1].frame:
        return np.arange(len(detections))
    arrays = _DetectionArrays.from_detections(frames, detections)
    if k:
        return compute_k_means_labels(np.column_stack([np.real(arrays.position), np.imag(arrays.position)]), k)

    tracklet_labels, displacement = _link_tracklets(arrays, config)
    # Subtracting each tracklet's own motion makes a fast boat as tight a cluster as a buoy.
    is_moving = _find_moving_tracklets(arrays, tracklet_labels, displacement, config)
    position = arrays.position - displacement * is_moving[tracklet_labels]
    labels = refine_labels(np.column_stack([np.real(position), np.imag(position), arrays.size]), tracklet_labels)
    # Two boxes in one frame are two objects. Where k-means merges them, that frame keeps its tracklet labels.
    for frame_index in np.unique(arrays.frame_index):
        is_in_frame = arrays.frame_index == frame_index
        if len(np.unique(labels[is_in_frame])) < is_in_frame.sum():
            labels[is_in_frame] = tracklet_labels[is_in_frame]
    return _split_unsupported_jumps(arrays, labels, config)


def _split_unsupported_jumps(arrays: _DetectionArrays, labels: np.ndarray, config: ClusteringConfig) -> np.ndarray:
    """Cuts each cluster at a jump that is too fast for its kind of object, unless another link has its velocity.

    An unmeasured pan moves the other objects too, or continues in the next frame. A single jump may be to another
    object, as when one swimmer goes under and a neighbor surfaces.
    """
    order = np.lexsort((arrays.frame_index, labels))
    is_link = np.diff(labels[order]) == 0
    before, after = order[:-1][is_link], order[1:][is_link]
    jump = arrays.position[after] - arrays.position[before]
    interval_s = np.abs(arrays.time_s[after] - arrays.time_s[before]) + 1e-6
    size = np.maximum(arrays.size[before], arrays.size[after])
    jitter_px = config.jitter_px + config.jitter_sizes * size
    is_confident = np.minimum(arrays.score[before], arrays.score[after]) > config.confident_score
    is_swimmer = is_confident & arrays.is_person[before] & arrays.is_person[after]
    max_speed = np.where(is_swimmer, config.max_swimmer_speed_sizes_per_s, config.max_speed_sizes_per_s)
    is_far = np.abs(jump) > jitter_px + max_speed * interval_s * size
    has_unknown_motion = arrays.unknown_motion_s[after] > arrays.unknown_motion_s[before]
    is_cut = np.zeros(len(jump), bool)
    for link in np.flatnonzero(is_far & (is_swimmer | has_unknown_motion)):
        residual_px = np.abs(jump / interval_s * interval_s[link] - jump[link])
        is_support = is_confident & (residual_px < jitter_px[link] + config.pan_tolerance_fraction * abs(jump[link]))
        is_support[link] = False
        is_cut[link] = not is_support.any()
    if not is_cut.any():
        return labels
    starts_cluster = ~is_link
    starts_cluster[is_link] = is_cut
    split_labels = np.empty_like(labels)
    split_labels[order] = np.cumsum([0, *starts_cluster])
    return split_labels


def _link_tracklets(arrays: _DetectionArrays, config: ClusteringConfig) -> tuple[np.ndarray, np.ndarray]:
    """Links detections from frame to frame.

    Returns each detection's tracklet label, and its displacement from the tracklet's midpoint at constant velocity.
    """
    labels = np.full(len(arrays.frame_index), -1)
    first = last = np.zeros(0, int)  # the indices of each tracklet's first and last detections
    for frame_index in np.unique(arrays.frame_index):
        current = np.flatnonzero(arrays.frame_index == frame_index)
        rows, columns = solve_assignment(_compute_affinity(arrays, first, last, current, config))
        labels[current[columns]] = rows
        unmatched = current[labels[current] < 0]
        labels[unmatched] = len(first) + np.arange(len(unmatched))
        first, last = np.concatenate([first, unmatched]), np.concatenate([last, unmatched])
        last[rows] = current[columns]
    midpoint_s = (arrays.time_s[first] + arrays.time_s[last]) / 2
    return labels, _estimate_velocity(arrays, first, last, config)[labels] * (arrays.time_s - midpoint_s[labels])


def _find_moving_tracklets(
    arrays: _DetectionArrays, labels: np.ndarray, displacement: np.ndarray, config: ClusteringConfig
) -> np.ndarray:
    """Returns whether each tracklet's velocity is real. Subtracting a false one would hide an identity switch."""
    detection_count = np.bincount(labels)

    def compute_scatter(position: np.ndarray) -> np.ndarray:
        sums = np.bincount(labels, np.real(position)) + 1j * np.bincount(labels, np.imag(position))
        return np.bincount(labels, np.abs(position - (sums / detection_count)[labels]) ** 2)

    is_far = np.bincount(labels, 2 * np.abs(displacement) > config.max_switch_distance_sizes * arrays.size) > 0
    residual = compute_scatter(arrays.position - displacement)
    is_linear = residual < config.max_residual_fraction * compute_scatter(arrays.position)
    return is_far | ((detection_count > 2) & is_linear)


def _estimate_velocity(
    arrays: _DetectionArrays, first: np.ndarray, last: np.ndarray, config: ClusteringConfig
) -> np.ndarray:
    interval_s = np.maximum(arrays.time_s[last] - arrays.time_s[first], config.min_velocity_interval_s)
    return (arrays.position[last] - arrays.position[first]) / interval_s


def _compute_affinity(
    arrays: _DetectionArrays, first: np.ndarray, last: np.ndarray, current: np.ndarray, config: ClusteringConfig
) -> np.ndarray:
    """Returns the affinity of each tracklet (row) to each `current` detection (column). At 0 or less, none links."""
    size, score = arrays.size, arrays.score
    interval_s = np.abs(arrays.time_s[current[0]] - arrays.time_s[last])
    unknown_motion_s = arrays.unknown_motion_s[current[0]] - arrays.unknown_motion_s[last]
    predicted = arrays.position[last] + _estimate_velocity(arrays, first, last, config) * interval_s
    has_velocity = arrays.time_s[last] - arrays.time_s[first] > config.min_velocity_interval_s
    travel_sizes = interval_s * np.where(
        has_velocity, config.max_velocity_error_sizes_per_s, config.max_speed_sizes_per_s * score[last]
    )
    pan_px = config.max_unknown_pan_px_per_s * unknown_motion_s

    # A coarse gate rejects most pairs, which keeps a crowd cheap.
    offset = arrays.position[current].astype(np.complex64) - predicted.astype(np.complex64)[:, None]
    coarse_gate_px = config.jitter_px + (config.jitter_sizes + travel_sizes) * size[last] + pan_px * score[last] ** 3
    distance_px = np.abs(offset)
    rows, columns = pairs = np.nonzero(distance_px < coarse_gate_px[:, None] + config.jitter_sizes * size[current])
    before, after = last[rows], current[columns]
    min_size, max_size = np.sort([size[before], size[after]], axis=0)
    min_score, max_score = np.sort([score[before], score[after]], axis=0)

    jitter_px = config.jitter_px + config.jitter_sizes * max_size
    # Only high-confidence boxes get a wide gate: flickering clutter would find a match anywhere.
    gate_px = jitter_px + travel_sizes[rows] * min_size + pan_px[rows] * min_score**3
    similarity = (1 + min_size / max_size) * (1.2 - max_score + min_score) / (1 + 2 * interval_s[rows])
    similarity *= ~compute_incompatibility_mask(
        size[before], arrays.is_person[before], size[after], arrays.is_person[after]
    )
    affinity = np.zeros(offset.shape)
    affinity[pairs] = (1 - (distance_px[pairs] / gate_px) ** 2) * similarity
    if unknown_motion_s.any():
        is_confident = score > config.confident_score
        confident_affinity = affinity * is_confident[last][:, None] * is_confident[current]
        tolerance_px = config.jitter_px + config.jitter_sizes / 2 * size[current]
        if (shift := estimate_common_shift(confident_affinity, offset, tolerance_px)) is not None:
            shifted_affinity = 2 * (1 - (np.abs(offset[pairs] - shift) / jitter_px) ** 2) * similarity
            affinity[pairs] = np.maximum(affinity[pairs], shifted_affinity)
    return affinity


def _merge_contours(
    fusion: list[Sighting], regions: list[Sighting], frames: Sequence[Frame], config: ClusteringConfig
) -> list[Sighting]:
    """Drops each region sighting that lies on a fusion sighting: it is that object's contour, or a part of it."""
    if not fusion or not regions:
        return fusion + regions
    middle_detections = [sighting.detections[len(sighting.detections) // 2] for sighting in fusion]
    objects = _DetectionArrays.from_detections(frames, middle_detections)
    contours = _DetectionArrays.from_detections(frames, [sighting.best for sighting in regions])
    gate_px = config.jitter_px + config.jitter_sizes * np.maximum.outer(objects.size, contours.size)
    is_near = np.abs(objects.position[:, None] - contours.position) < gate_px
    size_ratio = contours.size / objects.size[:, None]
    is_part = is_near & (size_ratio < config.max_contour_size_ratio)
    has_contour = np.any(is_part & (size_ratio > 1 / config.max_contour_size_ratio), axis=1).tolist()
    is_merged = np.any(is_part, axis=0).tolist()
    return [
        *(
            replace(sighting, has_contour=True) if has_contour[index] else sighting
            for index, sighting in enumerate(fusion)
        ),
        *(sighting for index, sighting in enumerate(regions) if not is_merged[index]),
    ]
