"""The one graph that `scan` and `watch` both run. They differ only in source, sink and runner.

ReadVideo | live sources | brokers
   │ FrameBatch: one window's frames, with their poses
DetectObjects    the stages of models/detector/stages.py, then thumbnails: one fused stage ──→ sink
   │ Window: sightings, with no pixels
TrackObjects     stateful for each feed: pose calibration, geolocation, Kalman tracks ───────→ sink
"""

from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from ..models.model import Model
from ..schemas.events import WindowAnalyzed
from ..transforms.detect_objects import DetectObjects
from ..transforms.track_objects import TrackObjects


def build_graph(
    frame_batches: PCollection, model: Model, sink: beam.PTransform, stored_windows: PCollection | None = None
) -> None:
    """Detects and tracks the objects in `frame_batches`, and sends lists of events to `sink`.

    `stored_windows` were analyzed by an interrupted run. They are tracked, but not analyzed again.
    """
    analyzed: Any = frame_batches | DetectObjects(model)
    _ = analyzed.events | beam.Map(_to_list) | "StoreWindows" >> sink

    windows = analyzed.windows if stored_windows is None else (stored_windows, analyzed.windows) | beam.Flatten()
    _ = windows | TrackObjects(model, emit_events=True) | "StoreTracks" >> sink


def _to_list(event: WindowAnalyzed) -> list[WindowAnalyzed]:
    return [event]
