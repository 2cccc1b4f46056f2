"""Derives a mission's probability of detection (POD) map from its stored observations. See docs/pod.md."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum

import numpy as np

from ..geo.geodesy import compute_offset_m
from ..geo.leeway import MAX_DURATION_S, MAX_STEP_S, forecast_position
from ..geo.pod_accumulation import View, compute_pod_grid
from ..geo.pod_grid import PodGrid
from ..geo.projection import compute_focal_px
from ..geo.search_area import SearchArea
from ..schemas.forecast import Conditions, validate_target
from ..schemas.model_card import BUNDLED_MODELS_DIRECTORY
from ..schemas.pod import PodCurve, PodProfile, round_pod_down
from ..schemas.position import LatLon
from .contacts.zones import read_ignored_rings
from .forecast import validate_aware_time
from .store.conditions import read_conditions
from .store.connection import Store
from .store.feeds import FeedRow, read_feeds
from .store.pod import SearchedWindow, read_pod_profiles, read_searched_windows
from .store.search_area import read_search_area
from .store.search_target import read_search_target

# Holds only the curve of the model that was bundled before missions recorded theirs.
V1_CURVE_DIRECTORY = BUNDLED_MODELS_DIRECTORY / "v1"


class _Clock(IntEnum):
    """What a view's time counts from. The offset between two clocks is unknown."""

    FEED_START = 0
    UNKNOWN_TIME_ZONE = 1
    UTC = 2


@dataclass(frozen=True)
class PodFrameCounts:
    """The numbers of searched frames, by what the map could make of them."""

    mapped: int = 0  # they add to the map
    unplaced: int = 0  # with no pose, or at too long a range; they add nothing
    without_curve: int = 0  # searched with a model that has no curve for the target; they add nothing
    unmeasured: int = 0  # of those mapped: with no recorded conditions, so the curve's default applies
    undrifted: int = 0  # with no time or no time zone, so their water cannot be moved; not mapped if any other is
    later: int = 0  # taken after the map's time; they add nothing


@dataclass(frozen=True)
class PodMap:
    """A model's estimate of the probability that a target, if it is there, has become a contact."""

    target: str
    grid: PodGrid
    frames: PodFrameCounts
    area: SearchArea | None  # the assigned one
    area_pod: float | None  # the mean over `area`, from 0 to 1; None with no area, or unless `is_known`
    area_pod_at_end: float | None  # the same, at the time of the last footage
    valid_at: datetime | None  # the time that the water has drifted to; None if it was not moved
    has_ignored_water: bool = False

    @property
    def area_percent(self) -> int | None:
        """`area_pod` in percent, rounded down, as it is shown."""
        return None if self.area_pod is None else round_pod_down(self.area_pod)

    @property
    def is_known(self) -> bool:
        """False if all the footage that could be placed was searched with a model that has no curve."""
        return bool(self.frames.mapped) or not self.frames.without_curve


def read_pod_map(store: Store, target: str | None = None, at: datetime | str | None = None) -> PodMap:
    """Returns the map for `target`, which defaults to the mission's, with the searched water drifted to `at`.

    `at` defaults to now, or to the time of the last footage if that is older than a drift forecast can reach. Footage
    that is known to be later than a given `at` is omitted.
    Raises InvalidSettingError for an unknown target, or a time without a zone.
    """
    target, at = validate_target(target or read_search_target(store)), validate_aware_time(at) if at else None
    (profiles, profile_indices), conditions = _read_profiles(store), list(read_conditions(store).values())
    views, counts = _select_views(store, target, profiles, profile_indices, at, bool(conditions))
    drifts_m, valid_at = np.zeros((max(len(views), 1), 2)), None
    if conditions and views and _has_absolute_time(views[0]):
        times_s = np.array([view.time_s for view in views])
        valid_at = at or _choose_default_time(times_s[-1])
        drifts_m = _compute_drifts_m(conditions, target, times_s, valid_at.timestamp())
    since_end_m = drifts_m[-1]
    ignored_rings = read_ignored_rings(store)
    grid, area = compute_pod_grid(views, profiles, target, drifts_m, ignored_rings), read_search_area(store)
    area_pod = area_pod_at_end = None
    if area and (counts["mapped"] or not counts["without_curve"]):
        area_pod = grid.compute_mean(area)
        area_pod_at_end = (
            grid.shift((-since_end_m[0], -since_end_m[1])).compute_mean(area) if since_end_m.any() else area_pod
        )
    frames = PodFrameCounts(**counts)
    return PodMap(target, grid, frames, area, area_pod, area_pod_at_end, valid_at, bool(ignored_rings))


def _select_views(
    store: Store,
    target: str,
    profiles: Sequence[PodProfile],
    profile_indices: dict[str, int],
    at: datetime | None,
    is_drifting: bool,
) -> tuple[list[View], Counter[str]]:
    """Returns the views to map, in order of clock and time, and the fields of `PodFrameCounts`."""
    candidates, counts, feed_indices, end_s = [], Counter(), {}, at.timestamp() if at else math.inf
    for searched in read_searched_windows(store):
        index = profile_indices.get(searched.window.feed, 0)
        curve = profiles[index].get_curve(target)
        view = _build_view(searched, index, feed_indices.setdefault(searched.window.feed, len(feed_indices)), curve)
        if not view:
            counts["unplaced"] += searched.frame_count
        elif _has_absolute_time(view) and view.time_s > end_s:
            counts["later"] += searched.frame_count
        else:
            candidates.append((view, searched.frame_count, curve))
    # A card with no time zone may hold the flight that was streamed. Left in place, its water would count twice.
    views, is_any_moved = [], is_drifting and any(_has_absolute_time(view) for view, _, _ in candidates)
    for view, frame_count, curve in candidates:
        if is_drifting and not _has_absolute_time(view):
            counts["undrifted"] += frame_count
            if is_any_moved:
                continue
        views.append(view)
        counts["mapped" if curve else "without_curve"] += frame_count
        if curve and view.conditions is None:
            counts["unmeasured"] += frame_count
    return sorted(views, key=lambda view: (view.clock_index, view.time_s)), counts


def _read_profiles(store: Store) -> tuple[list[PodProfile], dict[str, int]]:
    """Returns the distinct profiles, of which the first has no curve, and each feed's index in them."""
    stored, profiles, indices = read_pod_profiles(store), [PodProfile(None)], {}
    for name, feed in read_feeds(store).items():
        if (profile := stored.get(name) or _infer_v1_profile(feed)) not in profiles:
            profiles.append(profile)
        indices[name] = profiles.index(profile)
    return profiles, indices


def _infer_v1_profile(feed: FeedRow) -> PodProfile:
    """A live feed of version 1 recorded no settings, so it is taken to have had the defaults."""
    settings = feed.flags
    is_bundled = not settings.keys() & {"model", "preset"}
    return PodProfile(PodCurve.load(V1_CURVE_DIRECTORY) if is_bundled else None, settings.get("sensitivity") == "low")


def _build_view(searched: SearchedWindow, profile_index: int, feed_index: int, curve: PodCurve | None) -> View | None:
    window, frame_count, footprint, pose = searched
    if not (footprint and pose and pose.fov_deg and pose.height_m) or pose.yaw_deg is None or pose.pitch_deg is None:
        return None
    focal_px = compute_focal_px(window, pose, pose.fov_deg) / math.sqrt(window.pixel_aspect)
    # Feeds with no time all start at 0, so that two lenses of one flight never count as two passes.
    time_s = pose.taken_at.replace(tzinfo=pose.taken_at.tzinfo or UTC).timestamp() if pose.taken_at else pose.time_s
    max_frame_count = max(curve.fps * (window.end_s - window.start_s), 1) if curve else 1
    frame_count = 0 if window.is_photo else min(frame_count, max_frame_count)
    clock = (_Clock.UTC if pose.taken_at.tzinfo else _Clock.UNKNOWN_TIME_ZONE) if pose.taken_at else _Clock.FEED_START
    return View(footprint, pose, focal_px, time_s, frame_count, window.conditions, profile_index, feed_index, clock)


def _has_absolute_time(view: View) -> bool:
    return view.clock_index == _Clock.UTC


def _choose_default_time(last_view_s: float) -> datetime:
    now = datetime.now(UTC)
    return now if 0 <= now.timestamp() - last_view_s <= MAX_DURATION_S else datetime.fromtimestamp(last_view_s, UTC)


def _compute_drifts_m(conditions: Sequence[Conditions], target: str, times_s: np.ndarray, end_s: float) -> np.ndarray:
    """Returns the mean drift of `target`, east and north, from each of the ascending `times_s` to `end_s`."""
    first_s, last_s, origin = min(times_s[0], end_s), max(times_s[-1], end_s), LatLon(0, 0)
    knots_s = np.unique([first_s, last_s, *(entry.start_s for entry in conditions if first_s < entry.start_s < last_s)])
    steps_m = [np.zeros(2)]
    for start_s, duration_s in zip(knots_s[:-1].tolist(), np.diff(knots_s).tolist(), strict=True):
        probe_s = min(duration_s, MAX_STEP_S)  # the mean velocity is constant between two knots
        forecast = forecast_position(origin, target, probe_s, conditions, start_s=start_s)
        steps_m.append(np.multiply(compute_offset_m(origin, forecast.position), duration_s / probe_s))
    path_m = np.cumsum(steps_m, axis=0)
    return np.stack([np.interp(end_s, knots_s, axis) - np.interp(times_s, knots_s, axis) for axis in path_m.T], axis=1)
