"""Decides whether two windows show the same view, so that an image position means the same water in both."""

import itertools
import math

import cv2
import numpy as np

from ..geo.geodesy import compute_angle_difference_deg, compute_offset_m
from ..geo.similarity_transform import SimilarityTransform
from ..schemas.pose import Pose
from ..schemas.position import LatLon
from ..schemas.window import WINDOW_S, Window
from .store.camera_moves import CornerShifts, add_image_drift, read_image_drift, read_last_camera_move, save_camera_move
from .store.connection import Store
from .store.images import read_frame_preview
from .store.window_keys import WindowKey
from .store.windows import read_windows

# Within one window. Waves and the vibration of a mast stay below these.
MAX_IMAGE_SHIFT_FRACTION = 0.003  # of the frame's width
MAX_CAMERA_SHIFT_M = 0.25
MAX_CAMERA_ROTATION_DEG = 0.2
# Between any two windows of one view. A hovering aircraft's GPS and compass noise must stay below these.
MAX_VIEW_SHIFT_M = 2.0
MAX_VIEW_ROTATION_DEG = 1.0
MAX_VIEW_DRIFT_FRACTION = 0.015  # of the frame's width, without camera angles: that rotation, with a 70° lens

GRID_SHAPE, CELL_SIDE_PX = (6, 8), 32  # rows and columns, over the downscaled preview
MIN_CELL_CORRELATION = 0.6
MIN_MATCHING_CELL_COUNT = 5  # of the inner 24: an overlay's text in the outer ones matches in any view


def record_camera_motion(store: Store, window: Window) -> None:
    """Stores what `is_same_view` needs of `window`, inside the caller's transaction."""
    if _has_camera_moved(window):
        save_camera_move(store, window.feed, window.sequence)
    else:
        add_image_drift(store, window.feed, window.sequence, _measure_corner_shifts(window))


def _has_camera_moved(window: Window) -> bool:
    """Returns False only if the poses or the image motion show that the camera stood still, which no photo can."""
    poses = [frame.pose for frame in window.frames if frame.pose]
    if window.is_photo or (poses and _has_pose_changed(poses[0], poses[-1])):
        return True
    measurable_frames = window.frames[1:] if window.sequence == 0 and len(window.frames) > 1 else window.frames
    # Unreliable motion into a single frame may be a fast pan, or a switch to another lens or preset.
    has_reliable_motion = measurable_frames and all(frame.motion.is_reliable for frame in measurable_frames)
    if not (has_reliable_motion or (poses and all(map(_has_camera_angles, poses)))):
        return True
    return any(abs(shift) > MAX_IMAGE_SHIFT_FRACTION for shift in _measure_corner_shifts(window))


def _measure_corner_shifts(window: Window) -> CornerShifts:
    motion = SimilarityTransform()
    for frame in window.frames:
        if frame.motion.is_reliable:
            motion = motion.compose(SimilarityTransform.from_affine(frame.motion.affine))
    corner = complex(window.width, window.height)
    return motion(0j) / window.width, (motion(corner) - corner) / window.width


def is_camera_stationary(store: Store, window_key: WindowKey) -> bool:
    """Whether the camera stood still in the window, or shows the same structures in an adjacent one."""
    feed, sequence = window_key
    return read_last_camera_move(store, feed, sequence) != sequence or any(
        _have_matching_previews(store, window_key, (feed, sequence + offset)) for offset in (-1, 1)
    )


def is_same_view(store: Store, first: WindowKey, second: WindowKey) -> bool:
    """Whether the camera did not move between two windows, or else their previews show the same structures.

    The previews make a view hold in a later recording, after a restart, and when a camera returns to a preset.
    """
    if (
        first[0] == second[0]
        and read_last_camera_move(store, *first) == read_last_camera_move(store, *second)
        and not _has_view_drifted(store, first, second)
    ):
        return True
    return _have_matching_previews(store, first, second)


def count_matching_cells(first_jpeg: bytes, second_jpeg: bytes) -> int:
    """Counts the inner grid cells whose mixed second derivatives correlate.

    That derivative is zero along the horizon, black bars and a crosshair, which stay where they are when a camera pans.
    """
    first, second = map(_compute_gradient_cells, (first_jpeg, second_jpeg))
    return int(np.count_nonzero((first * second).sum(axis=(1, 3)) >= MIN_CELL_CORRELATION))


def _have_matching_previews(store: Store, first: WindowKey, second: WindowKey) -> bool:
    first_jpeg, second_jpeg = read_frame_preview(store, *first), read_frame_preview(store, *second)
    return bool(first_jpeg and second_jpeg and count_matching_cells(first_jpeg, second_jpeg) >= MIN_MATCHING_CELL_COUNT)


def _has_view_drifted(store: Store, first: WindowKey, second: WindowKey) -> bool:
    """Detects motion that is too slow for `_has_camera_moved`, or that happened between two windows."""
    windows = (next(read_windows(store, *window_key, 1), None) for window_key in (first, second))
    first_pose, second_pose = (window and window.middle_pose for window in windows)
    if first_pose and second_pose:
        height_change_m = abs((first_pose.height_m or 0) - (second_pose.height_m or 0))
        if height_change_m > MAX_VIEW_SHIFT_M or _has_pose_changed(
            first_pose, second_pose, MAX_VIEW_SHIFT_M, MAX_VIEW_ROTATION_DEG
        ):
            return True
        if _has_camera_angles(first_pose) and _has_camera_angles(second_pose):
            return False
    corner_drifts = zip(read_image_drift(store, *first), read_image_drift(store, *second), strict=True)
    return any(abs(end - start) > MAX_VIEW_DRIFT_FRACTION for start, end in corner_drifts)


def _has_camera_angles(pose: Pose) -> bool:
    """Returns whether `pose` would show a pan, a tilt and a zoom. Many logs have only the aircraft's position."""
    return None not in (pose.yaw_deg, pose.pitch_deg, pose.fov_deg)


def _compute_gradient_cells(jpeg: bytes) -> np.ndarray:
    """Returns an array of rows × side × columns × side, in which each cell has at most unit norm."""
    rows, columns = GRID_SHAPE
    gray = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_REDUCED_GRAYSCALE_2)
    assert gray is not None
    small = cv2.resize(gray, (columns * CELL_SIDE_PX, rows * CELL_SIDE_PX), interpolation=cv2.INTER_AREA)
    cells = cv2.Sobel(small, cv2.CV_32F, 1, 1).reshape(rows, CELL_SIDE_PX, columns, CELL_SIDE_PX)[1:-1, :, 1:-1]
    cells = cells - cells.mean(axis=(1, 3), keepdims=True)
    noise_norm = 1.0 * CELL_SIDE_PX  # keeps a featureless cell from matching by its compression artifacts
    return cells / np.sqrt(np.square(cells).sum(axis=(1, 3), keepdims=True) + noise_norm**2)


def _has_pose_changed(
    first: Pose, last: Pose, max_shift_m: float = MAX_CAMERA_SHIFT_M, max_rotation_deg: float = MAX_CAMERA_ROTATION_DEG
) -> bool:
    offset_m = compute_offset_m(LatLon(first.latitude, first.longitude), LatLon(last.latitude, last.longitude))
    angle_pairs = (first.yaw_deg, last.yaw_deg), (first.pitch_deg, last.pitch_deg), (first.fov_deg, last.fov_deg)
    rotations_deg = itertools.starmap(compute_angle_difference_deg, (pair for pair in angle_pairs if None not in pair))
    # A window may have only one pose.
    shift_m = max(math.hypot(*offset_m), WINDOW_S * math.hypot(last.rates.east_mps, last.rates.north_mps))
    return shift_m > max_shift_m or any(abs(rotation_deg) > max_rotation_deg for rotation_deg in rotations_deg)
