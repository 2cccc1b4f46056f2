"""Gives a feed's stored windows the poses that other telemetry settings yield."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...connectors.clip_planner import (
    PoseReader,
    describe_unused_log,
    is_log_applicable,
    make_log_notices,
    reject_untimed_log,
)
from ...connectors.media.frame_index import read_frame_index
from ...connectors.telemetry import load_flight_log
from ...connectors.telemetry.alignment import align_flight_log
from ...connectors.telemetry.lens_settings import name_lens_remedy, select_lens_settings
from ...connectors.telemetry.validation import PoseValidator, describe_missing_fields
from ...geo.flight_log import FlightLog, compute_distance_m
from ...schemas.errors import TelemetryError
from ...schemas.events import Notice
from ...schemas.pose import Pose, TelemetrySettings
from ...schemas.window import Window
from ..store.feeds import FeedRow
from .stored_poses import ADJUSTABLE_SETTINGS, adjust_pose

SAME_POSITION_M = 1.0
MIN_REMAINING_YAW_FRACTION = 0.5


@dataclass(frozen=True)
class FeedRequest:
    """A feed, with its stored settings and those to apply."""

    row: FeedRow
    old: TelemetrySettings
    new: TelemetrySettings
    is_log_given: bool  # `new.telemetry` was given for this relocation, and is not just the stored value
    is_log_shared: bool  # with other videos

    @property
    def changed_settings(self) -> list[str]:
        return [name for name, value in vars(self.new).items() if value != getattr(self.old, name)]


@dataclass(frozen=True)
class FeedInput(FeedRequest):
    windows: Sequence[Window]  # as stored, in order
    paths: dict[str, str]  # the local path of each source that is still at hand

    @property
    def stored_poses(self) -> list[Pose]:
        return [frame.pose for window in self.windows for frame in window.frames if frame.pose]


@dataclass(frozen=True)
class PosedFeed:
    windows: list[Window]
    notices: list[Notice]
    fallback_cause: str | None = None  # why the stored poses were adjusted; None if the flight log was read


def replace_poses(feed: FeedInput, read_poses: PoseReader) -> PosedFeed:
    """Reads the feed's flight log again or, if that is impossible, adjusts its stored poses.

    Raises:
        TelemetryError: A changed setting needs a file that is gone, or would leave the feed with no pose.
    """
    try:
        return _read_logs(feed, read_poses)
    except TelemetryError as error:
        return _adjust_stored_poses(feed, str(error))


def _read_logs(feed: FeedInput, read_poses: PoseReader) -> PosedFeed:
    if feed.row.is_live:
        raise TelemetryError("it was a live feed")
    if feed.new.telemetry and not Path(feed.new.telemetry).is_file():
        raise TelemetryError(f"{feed.new.telemetry} is missing")
    windows: list[Window] = []
    notices: list[Notice] = []
    logs: dict[str, FlightLog] = {}
    for window in feed.windows:
        if window.frames and window.source not in logs:
            logs[window.source], log_notices = _read_log(feed, window, read_poses)
            notices += log_notices
        log = logs.get(window.source, FlightLog())
        frames = tuple(replace(frame, pose=log.interpolate_pose(frame.time_s)) for frame in window.frames)
        windows.append(replace(window, frames=frames))
    is_log_realigned = feed.is_log_given or not {"clock_offset", "time_zone"}.isdisjoint(feed.changed_settings)
    is_log_unusable = is_log_realigned and bool(logs) and all(log.is_named_log_unusable for log in logs.values())
    has_poses = any(window.middle_pose for window in windows)
    if is_log_unusable or (not has_poses and (feed.is_log_given or feed.stored_poses)):
        raise TelemetryError("; ".join(notice.note for notice in notices[:2]) or "its flight log covers no frame")
    # With the same choice of log, a loss of headings means that only a poorer one of its sources remains.
    is_same_log = not feed.is_log_given and (ADJUSTABLE_SETTINGS - {"camera_pitch"}).issuperset(feed.changed_settings)
    if is_same_log and _count_yaws(windows) < MIN_REMAINING_YAW_FRACTION * _count_yaws(feed.windows):
        raise TelemetryError("the flight log that held its camera angles is missing")
    return PosedFeed(windows, notices)


def _count_yaws(windows: Sequence[Window]) -> int:
    return sum(frame.pose.yaw_deg is not None for window in windows for frame in window.frames if frame.pose)


def _read_log(feed: FeedInput, window: Window, read_poses: PoseReader) -> tuple[FlightLog, list[Notice]]:
    source, settings, duration_s = window.source, feed.new, feed.windows[-1].end_s
    notices = []
    if settings.telemetry and not window.is_photo and not _uses_named_log(feed, source):
        notices, settings = [describe_unused_log(source, settings)], replace(settings, telemetry=None)
    if path := feed.paths.get(source):
        log = read_poses(path, settings)
        if not window.is_photo:
            log = reject_untimed_log(log, duration_s, functools.partial(_is_timed, path))
    else:
        # Without the video's header, only a log that counts from the first frame can be aligned.
        # The log's own name does not say which lens it is for.
        fov = select_lens_settings(source, settings).fov
        settings = replace(settings, fov=fov, thermal_fov=fov, zoom_fov=fov)
        log = load_flight_log(settings.telemetry, settings) if settings.telemetry else FlightLog()
        if window.is_photo or log.recordings or not log.poses:
            raise TelemetryError(f"{source} is missing or has changed")
        log = align_flight_log(log, duration_s, None, settings)
        log = replace(log, problems=tuple(f"{Path(settings.telemetry or '').name}: {text}" for text in log.problems))
    return log, [*make_log_notices(source, log, settings), *notices]


def _uses_named_log(feed: FeedInput, source: str) -> bool:
    """Whether --telemetry applies to this video. A stored value does only if the stored poses came from that log."""
    log_path = feed.new.telemetry or ""
    load_log = functools.cache(lambda: load_flight_log(log_path, feed.new))
    if (feed.is_log_given and not feed.is_log_shared) or is_log_applicable(source, log_path, load_log):
        return True
    if feed.is_log_given or not (stored_poses := feed.stored_poses):
        return not feed.is_log_shared
    stored_pose = stored_poses[len(stored_poses) // 2]
    logged_pose = load_log().interpolate_pose(stored_pose.time_s + (feed.old.clock_offset or 0))
    return logged_pose is not None and compute_distance_m(logged_pose, stored_pose) < SAME_POSITION_M


def _is_timed(path: str) -> bool:
    with Path(path).open("rb") as file:
        return read_frame_index(file).is_timed


def _adjust_stored_poses(feed: FeedInput, cause: str) -> PosedFeed:
    poses = feed.stored_poses
    for name in [*feed.changed_settings, *["telemetry"] * feed.is_log_given]:
        settings = replace(feed.old, **{name: getattr(feed.new, name)})
        is_for_other_lens = name in ADJUSTABLE_SETTINGS and not any(
            _has_lens_change(source, feed.old, settings) for source in {window.source for window in feed.windows}
        )
        if is_for_other_lens:
            continue
        if name not in ADJUSTABLE_SETTINGS or all(
            _adjust_window(feed, window, settings) == window for window in feed.windows
        ):
            advice = "scan its recording instead" if feed.row.is_live else "check the flags, and connect the card"
            raise TelemetryError(f"--{name.replace('_', '-')} cannot be applied: {cause}: {advice}")
    if not poses:
        raise TelemetryError(f"it has no positions: {cause}")
    windows = [_adjust_window(feed, window, feed.new) for window in feed.windows]
    new_poses = tuple(frame.pose for window in windows for frame in window.frames if frame.pose)
    log = name_lens_remedy(windows[0].source, FlightLog(new_poses, tuple(describe_missing_fields(new_poses))))
    return PosedFeed(windows, make_log_notices(windows[0].source, log, feed.new), cause)


def _has_lens_change(source: str, old: TelemetrySettings, new: TelemetrySettings) -> bool:
    """Whether `old` and `new` differ in anything but the fields of view of other lenses than that of `source`."""
    old, new = (replace(select_lens_settings(source, item), thermal_fov=None, zoom_fov=None) for item in (old, new))
    return old != new


def _adjust_window(feed: FeedInput, window: Window, settings: TelemetrySettings) -> Window:
    old = select_lens_settings(window.source, feed.old)
    validator = PoseValidator(select_lens_settings(window.source, settings))
    frames = tuple(
        replace(frame, pose=frame.pose and adjust_pose(frame.pose, old, validator, feed.row.is_live))
        for frame in window.frames
    )
    return replace(window, frames=frames)
