"""Higher Order Tracking Accuracy (Luiten et al., IJCV 2021), which agrees with TrackEval's."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

IOU_THRESHOLDS = np.arange(1, 20) / 20


class FrameOverlaps(NamedTuple):
    object_ids: Sequence[int]
    track_ids: Sequence[int]
    iou: np.ndarray  # a row for each object, and a column for each track


class HotaSums(NamedTuple):
    """Sums over the boxes of a video, at each of IOU_THRESHOLDS. Those of several videos add up."""

    matches: np.ndarray
    errors: np.ndarray  # unmatched boxes, of objects and of tracks
    association: np.ndarray  # over the matches: the Jaccard index of the object's and the track's frames
    iou: np.ndarray  # over the matches


def compute_hota_sums(frames: Sequence[FrameOverlaps]) -> HotaSums:
    """Matches each frame's boxes, preferring the pairs that agree most over the whole video."""
    object_lengths = Counter(object_id for frame in frames for object_id in frame.object_ids)
    track_lengths = Counter(track_id for frame in frames for track_id in frame.track_ids)

    def compute_jaccard[Count: (float, np.ndarray)](pair: tuple[int, int], shared_count: Count) -> Count:
        return shared_count / (object_lengths[pair[0]] + track_lengths[pair[1]] - shared_count)

    soft_counts: dict[tuple[int, int], float] = defaultdict(float)
    for frame in frames:
        row_sums, column_sums = frame.iou.sum(axis=1), frame.iou.sum(axis=0)
        for row, column in np.argwhere(frame.iou):
            share = frame.iou[row, column] / (row_sums[row] + column_sums[column] - frame.iou[row, column])
            soft_counts[frame.object_ids[row], frame.track_ids[column]] += float(share)
    matched_ious: dict[tuple[int, int], list[float]] = defaultdict(list)
    for frame in frames:
        weights = frame.iou.copy()
        for row, column in np.argwhere(frame.iou):
            pair = frame.object_ids[row], frame.track_ids[column]
            weights[row, column] *= compute_jaccard(pair, soft_counts[pair])
        for row, column in zip(*linear_sum_assignment(weights, maximize=True), strict=True):
            matched_ious[frame.object_ids[row], frame.track_ids[column]].append(float(frame.iou[row, column]))
    matches, association, iou = np.zeros((3, len(IOU_THRESHOLDS)))
    for pair, ious in matched_ious.items():
        is_match = np.array(ious)[:, None] >= IOU_THRESHOLDS - 1e-12
        match_counts = is_match.sum(axis=0)
        matches += match_counts
        association += match_counts * compute_jaccard(pair, match_counts)
        iou += np.array(ious) @ is_match
    return HotaSums(matches, object_lengths.total() + track_lengths.total() - 2 * matches, association, iou)


def compute_hota(videos: Sequence[HotaSums]) -> dict[str, float]:
    """Returns `hota` and its detection, association and localization parts, from 0 to 1, over all `videos`."""
    matches, errors, association, iou = np.sum(videos, axis=0)
    detection, association = matches / np.maximum(matches + errors, 1), association / np.maximum(matches, 1)
    parts = {
        "hota": np.sqrt(detection * association),
        "det_a": detection,
        "ass_a": association,
        "loc_a": np.where(matches > 0, iou / np.maximum(matches, 1), 1),
    }
    return {name: float(values.mean()) for name, values in parts.items()}
