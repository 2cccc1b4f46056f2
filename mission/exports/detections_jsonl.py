"""Writes detections.jsonl: one JSON object for each detection."""

import json
from collections.abc import Iterator

from ..store.connection import Store
from ..store.windows import read_windows


def generate_detection_lines(store: Store, feed: str, min_score: float) -> Iterator[str]:
    """Yields a line for each of the feed's detections that scores at least `min_score`, in frame order."""
    for window in read_windows(store, feed):
        times_s = {frame.number: round(frame.time_s, 4) for frame in window.frames}
        for detection in sorted(detection for sighting in window.sightings for detection in sighting.detections):
            if detection.score >= min_score:
                fields = {
                    "feed": feed,
                    "source": window.source,
                    "frame": detection.frame,
                    "time_s": times_s[detection.frame],
                    "box": [round(value, 1) for value in detection.box],
                    "score": round(detection.score, 4),
                    "kind": detection.kind,
                    "surface": detection.surface,
                }
                yield json.dumps(fields) + "\n"
