"""Reads what a stored window shows in the form that lens registration takes."""

from ..geo.lens_registration import LensView, ViewObject
from ..geo.similarity_transform import compute_transforms_to_last_frame
from ..schemas.detection import Box
from ..schemas.unsearched import UnsearchedReason
from ..schemas.window import Window
from .lens_groups import get_window_pose
from .sighting_motion import extrapolate_position
from .store.connection import Store
from .store.lens_files import read_tracked_sightings

_STALE_IMAGE_REASONS = (UnsearchedReason.FROZEN, UnsearchedReason.DAMAGED)


def are_images_current(*windows: Window) -> bool:
    """Returns False if any of `windows` may show an earlier moment than its own."""
    return all(window.unsearched_reason not in _STALE_IMAGE_REASONS for window in windows)


def read_lens_views(store: Store, first: Window, second: Window, time_s: float) -> tuple[LensView, LensView]:
    """Returns both views as of `time_s`. One stated or --telemetry value for both says nothing of their scale."""
    first_view, second_view = _read_view(store, first, time_s), _read_view(store, second, time_s)
    if first_view.fov_deg == second_view.fov_deg and (pose := get_window_pose(first)) and not pose.has_nominal_lens:
        return first_view._replace(fov_deg=None), second_view._replace(fov_deg=None)
    return first_view, second_view


def _read_view(store: Store, window: Window, time_s: float) -> LensView:
    """Returns the window's tracked sightings as of `time_s`, by sighting index."""
    content_box = window.content_box or Box(0, 0, window.width, window.height)
    center, width = complex(*content_box.center), content_box.width
    objects = {}
    for index, is_confirmed in sorted(
        read_tracked_sightings(store, window.feed, window.sequence),
        key=lambda row: -window.sightings[row.sighting_index].weight,
    ):
        sighting = window.sightings[index]
        position = extrapolate_position(window, sighting, time_s) - center
        objects[index] = ViewObject(position / width, sighting.best.box.size / width, is_confirmed)
    frames, velocity = window.frames, None
    if len(frames) > 1 and frames[-1].time_s > frames[0].time_s and all(item.motion.is_reliable for item in frames[1:]):
        to_last_frame = compute_transforms_to_last_frame(frames)[0][frames[0].number]
        velocity = (to_last_frame(center) - center) / width / (frames[-1].time_s - frames[0].time_s)
    pose = get_window_pose(window)
    return LensView(objects, content_box.height / width, pose.fov_deg if pose else None, velocity)
