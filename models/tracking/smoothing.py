"""Offline smoothing: each contact's box in each frame, by local linear regression over earlier and later frames."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...geo.similarity_transform import compute_transforms_to_last_frame
from ...schemas.detection import Box, Detection
from ...schemas.window import Frame, Window

# The standard deviations of the Gaussian weights: waves move an object within a second, but its size is stable.
POSITION_BANDWIDTH_S = 0.35
SIZE_BANDWIDTH_S = 3.0
MAX_GAP_S = 1.2  # a longer gap between a contact's detections is not interpolated
BLOCK_WINDOW_COUNT = 16  # smoothed at once, with as many on each side, so that memory is constant

type TrackedWindow = tuple[Window, Iterable[tuple[int, int]]]  # with a (contact id, sighting index) for each contact


class SmoothedBox(NamedTuple):
    frame: int
    contact: int
    box: Box
    score: float  # 0 if the contact was not detected, and the box is interpolated


class _FrameBoxes(NamedTuple):
    frame: Frame
    frame_size: tuple[int, int]
    detections: dict[int, Detection]  # by contact id


def smooth_tracks(windows: Iterable[TrackedWindow]) -> Iterator[SmoothedBox]:
    """Yields the smoothed boxes of one feed's consecutive `windows`, ordered by frame and then by contact."""
    blocks = map(_collect_frame_boxes, itertools.batched(windows, BLOCK_WINDOW_COUNT))
    before, block = [], next(blocks, [])
    for after in itertools.chain(blocks, [[]]):
        if any(frame_boxes.detections for frame_boxes in block):
            yield from _smooth_block(before + block + after, slice(len(before), len(before) + len(block)))
        before, block = block, after


def _collect_frame_boxes(windows: Iterable[TrackedWindow]) -> list[_FrameBoxes]:
    frames = []
    for window, contact_sightings in windows:
        by_number = {frame.number: _FrameBoxes(frame, (window.width, window.height), {}) for frame in window.frames}
        for contact_id, index in contact_sightings:
            # A cluster's replay can leave an index with no sighting. That flight is listed as incompletely searched.
            for detection in window.sightings[index].detections if index < len(window.sightings) else ():
                by_number[detection.frame].detections[contact_id] = detection
        frames += by_number.values()
    return frames


def _smooth_block(frames: Sequence[_FrameBoxes], block: slice) -> Iterator[SmoothedBox]:
    """Smooths `frames[block]`. Arrays have a row for each frame and a column for each contact. Positions are x + iy."""
    contact_ids = sorted({contact_id for frame_boxes in frames[block] for contact_id in frame_boxes.detections})
    left, top, width, height, score = _stack_detections(frames, contact_ids)
    clock_s, (factor, shift) = _compute_clock_s(frames), _stack_transforms(frames)

    measured_position = factor * (left + width / 2 + 1j * (top + height / 2)) + shift
    position = _fit_local_lines(measured_position, score, clock_s, block, POSITION_BANDWIDTH_S)
    position = (position - shift[block]) / factor[block]
    measured_size = np.array([width, height]) * abs(factor)
    min_size = measured_size.min(axis=1, where=score > 0, initial=np.inf, keepdims=True)  # a line could go below zero
    size = np.maximum(_fit_local_lines(measured_size, score, clock_s, block, SIZE_BANDWIDTH_S), min_size)
    size /= abs(factor[block])
    center = np.array([np.real(position), np.imag(position)])
    frame_size = np.array([frame_boxes.frame_size for frame_boxes in frames[block]]).T[..., None]
    top_left, bottom_right = (center - size / 2).clip(0, frame_size), (center + size / 2).clip(0, frame_size)

    previous_detection_s = np.maximum.accumulate(np.where(score > 0, clock_s, -np.inf))
    next_detection_s = np.minimum.accumulate(np.where(score > 0, clock_s, np.inf)[::-1])[::-1]
    gap_s = (next_detection_s - previous_detection_s)[block]
    rows, columns = indices = np.nonzero((gap_s <= MAX_GAP_S) & (bottom_right > top_left).all(axis=0))
    boxes = np.dstack([*top_left, *(bottom_right - top_left)])[indices].tolist()
    scores = score[block][indices].tolist()
    for row, column, box, box_score in zip(rows.tolist(), columns.tolist(), boxes, scores, strict=True):
        yield SmoothedBox(frames[block.start + row].frame.number, contact_ids[column], Box(*box), box_score)


def _stack_detections(frames: Sequence[_FrameBoxes], contact_ids: Sequence[int]) -> np.ndarray:
    """Returns the left, top, width, height and score arrays, which are 0 where a contact was not detected."""
    column_by_id = {contact_id: column for column, contact_id in enumerate(contact_ids)}
    table = np.zeros((len(frames), len(contact_ids), 5))
    for row, frame_boxes in enumerate(frames):
        for contact_id in frame_boxes.detections.keys() & column_by_id.keys():
            detection = frame_boxes.detections[contact_id]
            table[row, column_by_id[contact_id]] = *detection.box, detection.score
    return table.transpose(2, 0, 1)


def _compute_clock_s(frames: Sequence[_FrameBoxes]) -> np.ndarray:
    """Returns elapsed seconds, with a long step at unknown camera motion or a photo, so that no fit spans it."""
    times_s = [frame_boxes.frame.time_s for frame_boxes in frames]
    is_reliable = [frame_boxes.frame.motion.is_reliable for frame_boxes in frames]
    steps_s = np.abs(np.diff(times_s, prepend=times_s[0]))
    return np.cumsum(np.where(is_reliable, steps_s, 10 * SIZE_BANDWIDTH_S))[:, None]


def _stack_transforms(frames: Sequence[_FrameBoxes]) -> np.ndarray:
    """Returns the factor and shift columns of the transforms from each frame to the last."""
    # Frame numbers restart in each file of a feed, so the frames are renumbered.
    renumbered = [Frame(index, 0, frame_boxes.frame.motion) for index, frame_boxes in enumerate(frames)]
    transforms, _ = compute_transforms_to_last_frame(renumbered)
    return np.array([transforms[index] for index in range(len(frames))], complex).T[..., None]


def _fit_local_lines(
    values: np.ndarray, score: np.ndarray, clock_s: np.ndarray, block: slice, bandwidth_s: float
) -> np.ndarray:
    """Evaluates a weighted linear fit of `values` at each time in `block`. A mean would lag at the ends of a track."""
    lag = (clock_s.T - clock_s[block]) / bandwidth_s
    kernel = np.exp(-(lag**2) / 2)
    weight_sum, first_moment, second_moment = ((kernel * lag**power) @ score for power in range(3))
    value_sum, value_moment = ((kernel * lag**power) @ (score * values) for power in range(2))
    second_moment += 1e-3 * weight_sum  # a single box has no slope
    determinant = weight_sum * second_moment - first_moment**2 + 1e-30
    return (second_moment * value_sum - first_moment * value_moment) / determinant
