"""The camera and the conditions of a mission's latest footage, which a plan takes for those of the next flight."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from ...geo.planning.camera import Camera
from ...geo.projection import compute_focal_px, get_content_box
from ...schemas.window import ImageConditions
from ..store.connection import Store
from ..store.pod import SearchedWindow, read_searched_windows

WINDOW_COUNT = 2400  # about one battery's video


class RecentFootage(NamedTuple):
    feed: str
    camera: Camera
    conditions: ImageConditions | None  # the median of each field; None if none were measured


def read_recent_footage(store: Store) -> RecentFootage | None:
    """Describes the camera that took most of the latest searched frames. A brief zoom or a photo does not count.

    Returns None if no searched footage has a position on the water.
    """
    windows, frame_counts = defaultdict(list), Counter()
    for searched in read_searched_windows(store, last_count=WINDOW_COUNT):
        if camera := _get_camera(searched):
            windows[camera].append(searched.window)
            frame_counts[camera] += searched.frame_count
    if not windows:
        return None
    camera = frame_counts.most_common(1)[0][0]
    measured = [window.conditions for window in windows[camera] if window.conditions]
    conditions = ImageConditions(*np.median(measured, axis=0).tolist()) if measured else None
    return RecentFootage(windows[camera][0].feed, camera, conditions)


def _get_camera(searched: SearchedWindow) -> Camera | None:
    window, pose = searched.window, searched.pose
    if not (pose and pose.fov_deg):
        return None
    width_px = get_content_box(window).width * window.pixel_aspect
    half_angle = math.atan(width_px / 2 / compute_focal_px(window, pose, pose.fov_deg))
    return Camera(round(2 * math.degrees(half_angle), 1), round(width_px))
