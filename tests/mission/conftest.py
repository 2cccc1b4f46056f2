"""Builds missions from simulated targets, as seen by a camera that points straight down."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest
from pyproj import Geod

from seaspot.geo.projection import locate_window
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.connection import connect_store, create_store
from seaspot.mission.store.contacts import read_contacts
from seaspot.schemas.detection import Box, Detection, Sighting, Surface
from seaspot.schemas.events import Thumbnail, TrackUpdated, WindowAnalyzed
from seaspot.schemas.pose import Pose
from seaspot.schemas.window import Frame, Motion, Window

NOON = datetime(2026, 6, 14, 12, tzinfo=UTC)
WIDTH, HEIGHT, PX_PER_M = 1920, 1080, 16  # from 60 m with a 90° lens: 120 by 67.5 m


@dataclass(frozen=True)
class SimulatedTarget:
    east_m: float = 0
    north_m: float = 0
    kind: str = "person"
    size_m: float = 1.5
    bgr: tuple = (40, 40, 60)
    east_mps: float = 0
    score: float = 0.9
    is_confirmed: bool = True
    surface: Surface = Surface.WATER

    def encode_thumbnail(self):
        image = np.full((64, 64, 3), (120, 100, 30), np.uint8)
        cv2.circle(image, (32, 32), min(16, round(self.size_m * PX_PER_M / 2)), self.bgr, -1)
        return cv2.imencode(".jpg", image)[1].tobytes()


class MissionBuilder:
    Target = SimulatedTarget

    def __init__(self, directory):
        directory.mkdir()
        create_store(directory)
        self.directory, self.store, self.origin = directory, connect_store(directory), (50.0, -4.0)
        self._windows, self._tracks = Counter(), Counter()

    @property
    def contacts(self):
        return read_contacts(self.store)

    @property
    def track_ids_by_contact(self):
        return [[track.track for track in contact.tracks] for contact in self.contacts]

    def get_position(self, east_m, north_m):
        bearing = math.degrees(math.atan2(east_m, north_m))
        return Geod(ellps="WGS84").fwd(*self.origin[::-1], bearing, math.hypot(east_m, north_m))[1::-1]

    def observe(self, *targets, **overrides):
        for event in self.build_events(*targets, **overrides):
            apply_events(self.store, [event])

    def build_events(
        self,
        *targets,
        start_s=0,
        seconds=0,
        feed="a",
        aircraft_offset_m=(0, 0),
        tracks=None,
        unsearched=None,
        motion=Motion(),
        **pose,
    ):
        """Returns the events of a photo, or with `seconds` of a hovering video. `tracks` overrides new track ids."""
        with self.store:
            self.store.execute("INSERT OR IGNORE INTO feeds VALUES (?, '', '', 0.5, 1)", (feed,))
        tracks = tracks or [self._tracks[feed] + n for n, _ in enumerate(targets, 1)]
        self._tracks[feed] = max([self._tracks[feed], *tracks])
        events, first_s = [], start_s if seconds else 0
        for step in range(max(1, 2 * seconds)):
            sequence, now_s, time_s = self._windows[feed], start_s + step / 2, first_s + step / 2
            self._windows[feed] += 1
            true_pose = Pose(
                time_s, *self.get_position(*aircraft_offset_m), 60, 0, -90, 0, 90, NOON + timedelta(seconds=now_s)
            )
            frame = Frame(
                sequence + 1, time_s, motion, None if pose.get("without_pose") else replace(true_pose, **pose)
            )
            detections = [
                Detection(
                    frame.number,
                    _project_target(target, aircraft_offset_m, now_s),
                    target.score,
                    target.kind,
                    surface=target.surface,
                )
                for target in targets
            ]
            source = f"{feed}.mp4" if seconds else f"{feed}/{sequence}.jpg"
            span = time_s, time_s + 0.5 * bool(seconds)
            sightings = tuple(Sighting((item,), 1) for item in detections)
            window = Window(
                feed, source, sequence, *span, WIDTH, HEIGHT, (frame,), 1, 0, not seconds, sightings, unsearched
            )
            thumbnails = tuple(
                Thumbnail(index, frame.number, target.encode_thumbnail()) for index, target in enumerate(targets)
            )
            events += filter(None, [WindowAnalyzed(window, thumbnails), locate_window(window)])
            for index, (track, target) in enumerate(zip(tracks, targets, strict=True)):
                state = target.is_confirmed, target.score, target.kind, first_s, time_s
                events.append(TrackUpdated(feed, track, sequence, *state, index, detections[index], frame))
        return events


def _project_target(target, aircraft_offset_m, now_s):
    east_m, north_m = (
        target.east_m + target.east_mps * now_s - aircraft_offset_m[0],
        target.north_m - aircraft_offset_m[1],
    )
    return Box.from_center(
        WIDTH / 2 + east_m * PX_PER_M, HEIGHT / 2 - north_m * PX_PER_M, *[target.size_m * PX_PER_M] * 2
    )


@pytest.fixture
def create_builder(tmp_path):
    builders, numbers = [], itertools.count()

    def create():
        builders.append(MissionBuilder(tmp_path / f"mission{next(numbers)}"))
        return builders[-1]

    yield create
    for builder in builders:
        builder.store.close()


@pytest.fixture
def builder(create_builder):
    return create_builder()
