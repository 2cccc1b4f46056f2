"""Computes one feed's new positions. It only reads the store, so several feeds can be computed in parallel."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...connectors.telemetry.loader import index_directory, load_flight_log
from ...geo.pose_calibration import PoseCalibrator
from ...geo.projection import locate_window
from ...geo.range_limit import apply_range_limit
from ...schemas import serialization
from ...schemas.errors import TelemetryError
from ...schemas.events import Notice, WindowGeolocated
from ...schemas.window import Window
from ..store.connection import open_store
from ..store.positions import read_threshold
from ..store.source_files import find_source_file
from ..store.windows import read_windows
from .poses import FeedInput, FeedRequest, replace_poses


@dataclass(frozen=True)
class LocatedFeed:
    windows: list[Window]  # with their new poses, uncalibrated as a scan stores them
    events: list[WindowGeolocated]
    notices: Sequence[Notice]
    fallback_cause: str | None  # as in `PosedFeed`

    def __reduce__(self) -> tuple:
        """Leaves a worker process as MessagePack, which takes a fifth of the time of pickling each record."""
        return _decode_located_feed, (
            serialization.encode((self.windows, self.events)),
            self.notices,
            self.fallback_cause,
        )


def _decode_located_feed(data: bytes, notices: Sequence[Notice], fallback_cause: str | None) -> LocatedFeed:
    windows, events = serialization.decode(data, tuple[list[Window], list[WindowGeolocated]])
    return LocatedFeed(windows, events, notices, fallback_cause)


def locate_feed(directory: Path, request: FeedRequest, working_directory: Path) -> LocatedFeed | TelemetryError:
    """Returns the feed's positions, or the error that leaves it unchanged.

    Relative paths in the settings start from `working_directory`, which a reused worker process may not be in.
    """
    feed = request.row.name
    if request.row.is_remote:
        return TelemetryError("it is searched on another machine: relocate it there")
    read_poses = functools.partial(load_flight_log, get_index=functools.cache(index_directory))
    with contextlib.chdir(working_directory), open_store(directory) as store:
        windows, threshold = list(read_windows(store, feed)), read_threshold(store, feed)
        sources = dict.fromkeys(window.source for window in windows)
        paths = {source: path for source in sources if (path := find_source_file(store, feed, source))}
        try:
            posed_feed = replace_poses(FeedInput(**vars(request), windows=windows, paths=paths), read_poses)
        except TelemetryError as error:
            return error
    windows = list(map(apply_range_limit, posed_feed.windows))
    calibrator, events, notices = PoseCalibrator(), [], list(posed_feed.notices)
    for window in windows:
        calibrated, window_notices = calibrator.calibrate_window(window)
        notices += window_notices
        events += filter(None, [locate_window(calibrated, threshold)])
    return LocatedFeed(windows, events, notices, posed_feed.fallback_cause)
