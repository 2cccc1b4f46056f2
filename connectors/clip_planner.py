"""Splits a feed into clips, each with its poses, and reports what cannot be read."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..geo.flight_log import FlightLog
from ..schemas.clip import Clip, PhotoClip
from ..schemas.errors import InputError
from ..schemas.events import Event, InputSkipped, Notice, TelemetryNotice
from ..schemas.feed import Feed
from ..schemas.pose import TelemetrySettings
from ..schemas.text import escape_surrogates
from .media.clip_schedule import schedule_clips
from .media.decoder import Opener, classify_read_error
from .media.frame_index import read_frame_index
from .telemetry import load_flight_log
from .telemetry.alignment import SAME_LENGTH_S

PHOTOS_PER_CLIP = 16
UNKNOWN_FRAME_RATE_MESSAGE = (
    "its flight log was not used: the video does not state its frame rate, and their lengths do not agree"
)
Plan = tuple[list[Clip], list[Event]]
PoseReader = Callable[[str, TelemetrySettings], FlightLog]


def is_log_shared(feeds: Sequence[Feed], telemetry: TelemetrySettings) -> bool:
    """Returns whether one --telemetry log was given for several videos."""
    return bool(telemetry.telemetry) and sum(not feed.is_photos for feed in feeds) > 1


def plan_all_clips(
    feeds: Sequence[Feed],
    fps: float,
    telemetry: TelemetrySettings,
    open_file: Opener,
    read_poses: PoseReader,
    is_shared: bool,
) -> Iterator[Plan]:
    """Yields each feed's plan. If `is_shared`, the --telemetry log is used only where `is_log_applicable`."""
    log_path = telemetry.telemetry or ""
    load_log = functools.cache(lambda: load_flight_log(log_path, telemetry))
    for feed in feeds:
        if not is_shared or feed.is_photos or is_log_applicable(feed.sources[0], log_path, load_log):
            yield plan_clips(feed, fps, telemetry, open_file, read_poses)
        else:
            clips, events = plan_clips(feed, fps, replace(telemetry, telemetry=None), open_file, read_poses)
            yield clips, [*events, describe_unused_log(feed.sources[0], telemetry)]


def is_log_applicable(source: str, log_path: str, load_log: Callable[[], FlightLog]) -> bool:
    """Returns whether a log that several videos share applies to the video `source`.

    One that counts from a first frame is used only for the video with its stem, as it would mislocate others.
    """
    if Path(source).stem.casefold() == Path(log_path).stem.casefold():
        return True
    log = load_log()
    return bool(log.recordings) or not log.poses


def describe_unused_log(source: str, telemetry: TelemetrySettings) -> Notice:
    """Returns the notice for a video to which the shared --telemetry log does not apply."""
    name = Path(telemetry.telemetry or "").name
    note = f"{name} was not used, as it is the log of one video: apply it to that one with `seaspot relocate --feed`"
    return TelemetryNotice(escape_surrogates(source), escape_surrogates(note), is_urgent=True)


def reject_untimed_log(log: FlightLog, duration_s: float, is_timed: Callable[[], bool]) -> FlightLog:
    """Returns `log`, or one with no poses if its length differs from that of a video whose times are estimates."""
    if log.poses and abs(log.poses[-1].time_s - duration_s) > SAME_LENGTH_S and not is_timed():
        return FlightLog(problems=(UNKNOWN_FRAME_RATE_MESSAGE,), is_damaged=True)
    return log


def plan_clips(
    feed: Feed, fps: float, telemetry: TelemetrySettings, open_file: Opener, read_poses: PoseReader = load_flight_log
) -> Plan:
    """Returns the feed's clips, and events for its gaps and its log's problems."""
    if feed.is_photos:
        return _plan_photos(feed, telemetry, read_poses)
    source = feed.sources[0]
    try:
        with open_file(source) as file:
            frame_index = read_frame_index(file)
    except (InputError, OSError) as error:
        code, reason = classify_read_error(error)
        return [], [InputSkipped(escape_surrogates(source), escape_surrogates(reason), code)]
    log = reject_untimed_log(read_poses(source, telemetry), frame_index.times_s[-1], lambda: frame_index.is_timed)
    clips: list[Clip] = [
        replace(clip, poses=log.slice_by_time(clip.times_s[0], clip.times_s[-1]).poses)
        for clip in schedule_clips(feed.name, source, frame_index, fps)
    ]
    gaps = frame_index.list_gaps(escape_surrogates(source))
    return clips, [*gaps, *make_log_notices(source, log, telemetry)]


def _plan_photos(feed: Feed, telemetry: TelemetrySettings, read_poses: PoseReader) -> Plan:
    logs = [read_poses(source, telemetry) for source in feed.sources]
    poses = tuple(log.interpolate_pose(0) for log in logs)
    slices = [slice(first, first + PHOTOS_PER_CLIP) for first in range(0, len(logs), PHOTOS_PER_CLIP)]
    return (
        [PhotoClip(feed.name, feed.sources[part], part.start, poses[part]) for part in slices],
        [
            notice
            for source, log in zip(feed.sources, logs, strict=True)
            for notice in make_log_notices(source, log, telemetry)
        ],
    )


def make_log_notices(source: str, log: FlightLog, telemetry: TelemetrySettings) -> list[Notice]:
    """Returns a notice for each problem. It is urgent unless there is no log, or the decoder reports the file."""
    is_expected = bool(log.poses or log.is_damaged or telemetry.telemetry)
    return [
        TelemetryNotice(
            escape_surrogates(source), escape_surrogates(problem), is_expected and not log.is_media_unreadable
        )
        for problem in log.problems
    ]
