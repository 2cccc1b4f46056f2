"""Combines a photo's own metadata with a flight log. The photo's needs no clock, so its position is used."""

import math
from dataclasses import replace
from datetime import datetime

from ...geo.flight_log import FlightLog, compute_distance_m, widen_accuracy
from ...schemas.errors import TelemetryError
from ...schemas.pose import Pose, TelemetrySettings
from .alignment import align_flight_log, convert_date_to_log_time
from .fusion import merge_poses

MAX_CLOCK_ERROR_S = 20.0  # a camera without GPS has a clock that is set by hand
MAX_MATCH_DISTANCE_M = 8.0  # between two receivers' positions at the same time
MAX_MATCH_DELAY_S = 1.5  # a photo's date is truncated to the second

CLOCK_MISMATCH = "the photo's own GPS disagrees with the log at the photo's time, and was used: see --clock-offset"
CLOCK_UNVERIFIED = (
    f"the photo has no GPS to check its clock, so the radius allows for {MAX_CLOCK_ERROR_S:.0f} s of error: "
    "give --clock-offset, even 0, to narrow it"
)


def match_photo(
    log: FlightLog, photo_pose: Pose | None, taken_at: datetime | None, settings: TelemetrySettings
) -> FlightLog:
    """Returns a log that holds the photo's one pose, at time 0. Raises `TelemetryError` if `log` has nothing for it."""
    if not taken_at or not any(pose.taken_at for pose in log.poses):
        raise TelemetryError(
            "a photo is matched to a log by date, and one of them has none: export the log with its dates"
        )
    aligned = align_flight_log(replace(log, recordings=((0, 0),)), 0, taken_at, settings)
    if not (log_pose := aligned.interpolate_pose(0)):
        raise TelemetryError("the log has no position at the time of the photo: check --time-zone and --clock-offset")

    if photo_pose is None:
        if settings.clock_offset is not None:
            return replace(aligned, poses=(log_pose,))
        time_s = convert_date_to_log_time(log, taken_at, settings) or 0.0
        candidates = log.slice_by_time(time_s - MAX_CLOCK_ERROR_S, time_s + MAX_CLOCK_ERROR_S).poses
        pose = widen_accuracy(log_pose, candidates)
        return replace(aligned, poses=(pose,), problems=(*aligned.problems, CLOCK_UNVERIFIED))

    speed_mps = math.hypot(log_pose.rates.east_mps, log_pose.rates.north_mps)
    if compute_distance_m(log_pose, photo_pose) <= MAX_MATCH_DISTANCE_M + speed_mps * MAX_MATCH_DELAY_S:
        return replace(aligned, poses=(_merge_poses(photo_pose, log_pose, settings),))
    # The clock is wrong, so the photo may have been taken at any time when the aircraft was at its position.
    candidates = [pose for pose in log.poses if compute_distance_m(pose, photo_pose) <= MAX_MATCH_DISTANCE_M]
    if not candidates:
        raise TelemetryError(
            "the log never passes the photo's own GPS position, so it was not used: give this flight's log"
        )
    nearest = min(candidates, key=lambda pose: compute_distance_m(pose, photo_pose))
    pose = _merge_poses(photo_pose, widen_accuracy(nearest, candidates), settings)
    return replace(aligned, poses=(pose,), problems=(*aligned.problems, CLOCK_MISMATCH))


def _merge_poses(photo_pose: Pose, log_pose: Pose, settings: TelemetrySettings) -> Pose:
    return replace(merge_poses(photo_pose, (photo_pose, log_pose), settings), taken_at=log_pose.taken_at)
