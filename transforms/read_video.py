"""The source transform for recorded video, photos and arrays."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import apache_beam as beam
import numpy as np

from ..connectors.clip_planner import is_log_shared
from ..connectors.media.arrays import split_array_into_batches
from ..connectors.media.discovery import find_files, group_into_feeds
from ..connectors.media.filenames import allocate_feed_name
from ..connectors.storage.object_store import is_remote
from ..schemas.clip import Clip
from ..schemas.events import InputSkipped, Notice
from ..schemas.feed import Feed
from ..schemas.frame_batch import FrameBatch
from ..schemas.pose import TelemetrySettings
from ..schemas.scan import ScanSettings
from ..schemas.window import Window
from .decode import decode_with_prefetch
from .distribute import DistributeItems
from .plan_clips import download_flight_log, find_remote_files, plan_feeds

VideoInput = str | os.PathLike[str] | np.ndarray | Clip
_WorkItem = Clip | Window | tuple[str, np.ndarray]  # a `Window` stands for input that cannot be read

_logger = logging.getLogger(__name__)


class ReadVideo(beam.PTransform):
    """Outputs a `FrameBatch` for each half second of video and for each photo. Apply `DetectObjects` directly to it.

    Files are indexed on this machine when the transform is applied, and decoded on the workers. Input that cannot be
    read raises nothing: it is logged, and becomes a window with no frames and an `unsearched_reason`.

    Args:
        inputs: One or several of: a file, directory, glob or bucket URL; a uint8 BGR array, which is a photo of shape
            (height, width, 3) or a video of shape (frame_count, height, width, 3); a clip that is already planned.
        fps: Frames to analyze per second of a file, or "all". For a video array it is the frame rate.
        **telemetry: Fields of `TelemetrySettings`, such as `launch_height=2`.

    Raises:
        InvalidSettingError: `fps` or a telemetry setting is invalid.
    """

    def __init__(
        self, inputs: VideoInput | Iterable[VideoInput], fps: float | str = ScanSettings.fps, **telemetry: Any
    ) -> None:
        super().__init__()
        self._inputs = [inputs] if isinstance(inputs, str | os.PathLike | np.ndarray | Clip) else list(inputs)
        self._fps = ScanSettings(fps=fps).fps  # pyright: ignore[reportArgumentType]
        self._telemetry = TelemetrySettings(**telemetry)

    def expand(self, input_or_inputs: Any) -> Any:
        items: list[_WorkItem] = []
        paths, feed_names = [], set()
        for index, item in enumerate(self._inputs):
            if isinstance(item, np.ndarray):
                feed_names.add(name := f"array-{index}")
                items.append((name, item))
            elif isinstance(item, Clip):
                items.append(item)
            else:
                paths.append(os.fspath(item))
        if paths:
            items += self._plan_files(paths, feed_names)
        return input_or_inputs | DistributeItems(items) | "Decode" >> beam.FlatMap(_read_item, self._fps)

    def _plan_files(self, paths: Sequence[str], feed_names: set[str]) -> Iterator[_WorkItem]:
        files, local_gaps = find_files([path for path in paths if not is_remote(path)], Path(os.devnull))
        listing, remote_gaps = find_remote_files(list(filter(is_remote, paths)))
        feeds = [replace(feed, name=allocate_feed_name(feed, feed_names)) for feed in group_into_feeds(files, listing)]
        telemetry = download_flight_log(self._telemetry)
        plans = plan_feeds(feeds, self._fps, telemetry, is_log_shared(feeds, telemetry))
        for feed, (clips, events) in zip(feeds, plans, strict=True):
            yield from clips
            gaps = [event for event in events if isinstance(event, InputSkipped)]
            for sequence, gap in enumerate(gaps, sum(clip.window_count for clip in clips)):
                yield _report_gap(gap, feed.name, sequence)
            for notice in (event for event in events if isinstance(event, Notice)):
                _logger.log(logging.WARNING if notice.is_urgent else logging.INFO, "%s: %s", notice.source, notice.note)
        for gap in (*local_gaps, *remote_gaps):
            yield _report_gap(gap, allocate_feed_name(Feed("unread", (gap.source,)), feed_names), 0)


def _report_gap(gap: InputSkipped, feed: str, sequence: int) -> Window:
    """Logs `gap`, and returns it as an unsearched window."""
    _logger.warning("%s: not searched: %s", gap.source, gap.reason)
    start_s = gap.start_s or 0.0
    end_s = gap.end_s or start_s
    return Window(feed, gap.source, sequence, start_s, end_s, unsearched_reason=gap.code, unsearched_detail=gap.reason)


def _read_item(item: Any, fps: float) -> Iterator[FrameBatch]:
    if isinstance(item, Window):
        yield FrameBatch(item)
    elif isinstance(item, tuple):
        feed, array = item
        yield from split_array_into_batches(feed, array, fps)
    else:
        yield from decode_with_prefetch(item)
