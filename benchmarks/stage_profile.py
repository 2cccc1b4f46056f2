"""Measures the CPU time of each step of a scan, by running the steps one after another, without Beam."""

import contextlib
import functools
import math
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from seaspot.connectors.media.clip_schedule import schedule_clips
from seaspot.connectors.media.decoder import decode_clip
from seaspot.connectors.media.frame_reader import load_frame_index, open_local
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.connection import create_store, open_store
from seaspot.mission.store.feeds import insert_feed
from seaspot.models.detector.stages import run_stages
from seaspot.models.model import Model
from seaspot.models.thumbnails import extract_thumbnails
from seaspot.models.tracking import Tracker, TrackerConfig
from seaspot.schemas.clip import Clip, PhotoClip
from seaspot.schemas.scan import ScanSettings
from seaspot.transforms.detect_objects import THUMBNAIL_SCORE_FRACTION

FEED = "feed"


def make_video_clip(video: Path) -> Clip:
    """Returns the first clip of `video`, at the default frame rate."""
    return schedule_clips(FEED, str(video), load_frame_index(str(video)), ScanSettings.fps)[0]


def make_photo_clip(photos: list[Path]) -> Clip:
    return PhotoClip(FEED, tuple(map(str, photos)), 0, (None,) * len(photos))


def measure_stages_ms(clip: Clip, model: Model) -> dict[str, float]:
    """Returns each step's mean CPU time for one window of `clip`, summed over all threads."""
    durations_ms: dict[str, float] = defaultdict(float)

    @contextlib.contextmanager
    def measure(name: str) -> Iterator[None]:
        start_s = time.process_time()
        yield
        durations_ms[name] += 1000 * (time.process_time() - start_s) / clip.window_count

    with measure("decoding"):  # all at once, as the decoder's threads work ahead
        batches = list(decode_clip(clip, open_local))
    config, get_engine = model.config, functools.cache(model.load_engine)
    tracker = Tracker(FEED, TrackerConfig(model.threshold))
    with tempfile.TemporaryDirectory() as directory:
        create_store(Path(directory))
        with open_store(Path(directory)) as store:
            insert_feed(store, FEED, FEED, "", model.threshold)
            for batch in batches:
                for stage in model.stages:
                    with measure(stage.name):
                        batch = run_stages(batch, config, get_engine, (stage,))
                with measure("ExtractThumbnails"):
                    analyzed = extract_thumbnails(batch, THUMBNAIL_SCORE_FRACTION * model.threshold)
                with measure("TrackObjects"):
                    track_events = tracker.step(batch.window)
                with measure("the store"):
                    apply_events(store, [analyzed, *track_events])
    return durations_ms | {"total": math.fsum(durations_ms.values())}


def format_profile(clips: dict[str, Clip]) -> str:
    """Returns a Markdown table with a column for each of `clips`.

    A first pass over the first clip is not counted, as it imports libraries and compiles the networks.
    """
    model = Model.from_settings(ScanSettings(device="cpu"))
    measure_stages_ms(next(iter(clips.values())), model)
    columns = [measure_stages_ms(clip, model) for clip in clips.values()]
    rows = [["CPU ms", *clips], ["---"] * (1 + len(clips))]
    rows += [[name, *(f"{column[name]:.0f}" for column in columns)] for name in columns[0]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
