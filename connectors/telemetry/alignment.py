"""Aligns a flight log's clock with a video's."""

import math
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from ...geo.flight_log import HOLD_S, MAX_GAP_S, FlightLog, compute_travel_m
from ...schemas.errors import TelemetryError
from ...schemas.pose import TelemetrySettings

SAME_LENGTH_S = 2.0
DATE_ERROR_S = 1.0  # a file's creation time is truncated to the second, and is set when the file is opened
TRACK_POINT_COUNT = 30  # of a video's own positions, which are matched to the log's
TRACK_STEP_S = 0.1
MAX_TRACK_SEARCH_S = 6 * 3600
TRACK_TOLERANCE_M = 3.0  # root mean square; both sources record one receiver
MAX_TRACK_SPREAD_S = 4.0  # of the offsets that fit; a hover fits many
_QUARTER_HOUR_S = 900  # time zone offsets differ by multiples of this


def align_flight_log(
    log: FlightLog,
    duration_s: float | None,
    started_at: datetime | None,
    settings: TelemetrySettings,
    reference: FlightLog | None = None,
) -> FlightLog:
    """Returns the part of `log` that the video covers, with the first frame at time 0.

    `started_at` is the video's creation time, and `reference` is a log that is already on the video's clock. Raises
    `TelemetryError` if the offset is unknown, or if the two do not overlap.
    """
    start_s, error_s = 0.0, 0.0
    if log.recordings:
        track_match = _match_tracks(log, reference) if reference and settings.clock_offset is None else None
        start_s, error_s = track_match or _estimate_start_time(log, duration_s, started_at, settings)
    start_s += settings.clock_offset or 0
    first_s, last_s = log.poses[0].time_s - start_s, log.poses[-1].time_s - start_s
    end_s = math.inf if duration_s is None else duration_s
    span = f"runs from {first_s:.1f} to {last_s:.1f} s on the video's clock"
    if last_s < 0 or first_s > end_s + HOLD_S:
        raise TelemetryError(
            f"the log's times do not overlap the video: it {span} (see --clock-offset and --time-zone)"
        )
    poses = log.slice_by_time(start_s, start_s + end_s).poses
    if first_s < 0:
        first_pose = log.interpolate_pose(start_s)
        poses = (*([first_pose] if first_pose else []), *(pose for pose in poses if pose.time_s > start_s + 1e-6))
    if start_s or error_s:
        poses = tuple(
            replace(
                pose,
                time_s=round(pose.time_s - start_s, 6),
                accuracy=pose.accuracy._replace(clock_s=math.hypot(pose.accuracy.clock_s, error_s)),
            )
            for pose in poses
        )
    problems = log.problems
    if duration_s and (first_s > MAX_GAP_S or last_s < duration_s - MAX_GAP_S):
        problems += (f"the log covers only part of the video's {duration_s:.1f} s: it {span}",)
    return FlightLog(poses, problems, log.is_damaged)


def _match_tracks(log: FlightLog, reference: FlightLog) -> tuple[float, float] | None:
    """Returns the offset at which `log` follows the path of `reference`, and its standard deviation, in seconds.

    Returns None if no offset fits, or if many do.
    """
    points = reference.poses[:: math.ceil(len(reference.poses) / TRACK_POINT_COUNT)]
    origin, times_s = points[0], np.array([pose.time_s for pose in log.poses])
    if not 0 < points[-1].time_s - origin.time_s <= times_s[-1] - times_s[0] <= MAX_TRACK_SEARCH_S:
        return None
    path_m = np.array([complex(*compute_travel_m(origin, pose)) for pose in log.poses])
    offsets_s = np.arange(times_s[0] - points[-1].time_s, times_s[-1] - origin.time_s, TRACK_STEP_S)
    squared_errors = np.zeros_like(offsets_s)
    for point in points:
        positions_m = np.interp(offsets_s + point.time_s, times_s, path_m)
        squared_errors += np.abs(positions_m - complex(*compute_travel_m(origin, point))) ** 2
    errors_m = np.sqrt(squared_errors / len(points))
    spread_s = float(np.ptp(offsets_s[errors_m <= errors_m.min() + TRACK_TOLERANCE_M]))
    if errors_m.min() > TRACK_TOLERANCE_M + 2 * origin.accuracy.coarse_m or spread_s > MAX_TRACK_SPREAD_S:
        return None
    return round(float(offsets_s[errors_m.argmin()]), 3), max(spread_s / 4, TRACK_STEP_S)


def _estimate_start_time(
    log: FlightLog, duration_s: float | None, started_at: datetime | None, settings: TelemetrySettings
) -> tuple[float, float]:
    """Returns the log's time at the first frame and its standard deviation, both in seconds."""
    start_by_date_s = convert_date_to_log_time(log, started_at, settings)
    matching_starts_s = [
        start_s
        for start_s, end_s in log.recordings
        if duration_s and abs(end_s - start_s - duration_s) <= SAME_LENGTH_S
    ]
    if start_by_date_s is not None:
        # Many cameras label local time as UTC, so an equally long recording that is a zone offset away matches.
        matching_starts_s = [
            start_s
            for start_s in matching_starts_s
            if abs(start_s - start_by_date_s) < 15 * 3600
            and abs(math.remainder(start_s - start_by_date_s, _QUARTER_HOUR_S)) < 30
        ]
    if len(matching_starts_s) == 1 and settings.clock_offset is None:
        return matching_starts_s[0], DATE_ERROR_S / 2
    if start_by_date_s is not None:
        if started_at and started_at.tzinfo is UTC and not _overlaps_log(log, start_by_date_s, duration_s):
            local_start_s = convert_date_to_log_time(log, started_at.replace(tzinfo=None), settings)
            if local_start_s is not None and _overlaps_log(log, local_start_s, duration_s):
                return local_start_s, DATE_ERROR_S
        return start_by_date_s, DATE_ERROR_S
    if settings.clock_offset is not None:
        return 0.0, DATE_ERROR_S / 2
    if started_at and any(pose.taken_at for pose in log.poses):
        raise TelemetryError("only one of the log and the footage names its time zone: give --time-zone")
    raise TelemetryError("nothing says when in the log the footage starts: give that time in seconds as --clock-offset")


def _overlaps_log(log: FlightLog, start_s: float, duration_s: float | None) -> bool:
    return log.poses[0].time_s - (duration_s or 0) <= start_s <= log.poses[-1].time_s


def convert_date_to_log_time(log: FlightLog, started_at: datetime | None, settings: TelemetrySettings) -> float | None:
    """Returns `started_at` in seconds on the log's clock, or None if a date or one of the time zones is unknown."""
    anchor = next((pose for pose in log.poses if pose.taken_at), None)
    if not (started_at and anchor and anchor.taken_at):
        return None
    started_at = started_at.replace(tzinfo=started_at.tzinfo or settings.time_zone)
    if bool(started_at.tzinfo) != bool(anchor.taken_at.tzinfo):
        return None
    return anchor.time_s + (started_at - anchor.taken_at).total_seconds()
