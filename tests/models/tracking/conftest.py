"""Simulated flights: detections of known targets, run through the real clustering and tracker."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest

from seaspot.geo.similarity_transform import SimilarityTransform
from seaspot.models.clustering import cluster_detections
from seaspot.models.tracking import Tracker, TrackerConfig
from seaspot.schemas.detection import Box, Detection
from seaspot.schemas.pose import Pose
from seaspot.schemas.window import Frame, Motion, Window

WIDTH, HEIGHT = 1920, 1080
FRAME_RATES = [1, 6, 30]


@dataclass
class SimulatedTarget:
    position: complex = 900 + 500j  # on the water
    score: float = 0.85
    size: float | Callable = 20
    velocity: complex = 0
    is_visible: Callable = lambda t: True
    detection_probability: float = 1.0  # in each frame
    kinds: tuple = ("person",)
    detector: str = "fusion"


@dataclass
class TrackingSimulation:
    """`camera(t)` maps the water to the image. Each frame has `clutter_count` low-score boxes."""

    targets: list
    duration_s: float = 10
    fps: float = 6
    camera: Callable = lambda t: SimilarityTransform()
    is_reliable: Callable = lambda t: True
    is_dropped: Callable = lambda t: False
    freeze_s: tuple = (0, 0)  # the interval in which each frame repeats the one before
    has_poses: bool = False
    clutter_count: int = 0
    seed: int = 0
    is_reviewed: bool = False
    config: TrackerConfig = field(default_factory=TrackerConfig)

    def __post_init__(self):
        self.random = np.random.default_rng(self.seed)
        self.truth = {}
        self.windows = list(self._generate_windows())
        tracker = Tracker("feed", self.config)
        self.events = [event for window in self.windows for event in tracker.step(window)] + tracker.finish()

    @property
    def contacts(self):
        return set(self.contact_ids.values())

    @property
    def contact_ids(self):
        """Each confirmed track's contact. As in the store, only an unreviewed contact takes a probable successor."""
        ids = {}
        for event in self.events:
            if event.is_contact and event.track not in ids:
                ids[event.track] = event.track if self.is_reviewed else ids.get(event.predecessor, event.track)
        return ids

    @property
    def targets_by_contact(self):
        """For each contact, the indexes of the targets that it was detected on. Clutter is excluded."""
        targets, contact_ids = defaultdict(set), self.contact_ids
        for event in self.events:
            if event.track in contact_ids and event.detection:
                detections = self.windows[event.sequence].sightings[event.sighting].detections
                targets[contact_ids[event.track]].update(self.truth[d] for d in detections if d in self.truth)
        return sorted(sorted(targets[contact_id]) for contact_id in self.contacts)

    @property
    def alert_s(self):
        return (min(event.sequence for event in self.events if event.is_contact) + 1) / 2

    def _generate_windows(self):
        times, before, image_detections = np.arange(round(self.duration_s * self.fps)) / self.fps, None, []
        for sequence in range(int(times[-1] * 2) + 1):
            frames, detections = [], []
            for index in np.flatnonzero((times * 2).astype(int) == sequence).tolist():
                t = float(times[index])
                if self.is_dropped(t):
                    continue
                pose = self._compute_pose(t) if self.has_poses else None
                if before is not None and self.freeze_s[0] <= t < self.freeze_s[1]:
                    frames.append(Frame(index + 1, t, Motion(is_reliable=True), pose))
                    repeats = {detection._replace(frame=index + 1): detection for detection in image_detections}
                    self.truth |= {new: self.truth[old] for new, old in repeats.items() if old in self.truth}
                    detections += repeats
                else:
                    frames.append(Frame(index + 1, t, self._estimate_motion(before, t), pose))
                    before, image_detections = t, list(self._detect(index + 1, t))
                    detections += image_detections
            sightings = tuple(cluster_detections(frames, detections))
            span = sequence / 2, (sequence + 1) / 2
            yield Window("feed", "flight.mp4", sequence, *span, WIDTH, HEIGHT, tuple(frames), sightings=sightings)

    def _compute_pose(self, t):
        """Straight down through a 90° lens, from 60 m at a zoom of 1. The water has 16 px a meter, with y south."""
        camera = self.camera(t)
        center_m = (complex(WIDTH, HEIGHT) / 2 - camera.shift) / camera.factor / 16
        center_m += complex(*self.random.normal(0, 0.3, 2))
        yaw_deg = -np.angle(camera.factor, deg=True) % 360
        return Pose(t, -center_m.imag / 110574, center_m.real / 111320, 60 / camera.zoom, yaw_deg, -90, 0, 90)

    def _estimate_motion(self, before, t):
        if before is None or t - before > 1.5 or not self.is_reliable(t):
            return Motion()
        old_camera, new_camera = self.camera(before), self.camera(t)
        factor = new_camera.factor / old_camera.factor
        error = complex(*self.random.normal(0, 6 * (t - before) ** 0.5, 2))
        return Motion(
            SimilarityTransform(factor, new_camera.shift - factor * old_camera.shift + error).affine, is_reliable=True
        )

    def _detect(self, number, t):
        random, camera = self.random, self.camera(t)
        for index, target in enumerate(self.targets):
            if not target.is_visible(t) or random.random() > target.detection_probability:
                continue
            size = camera.zoom * (target.size(t) if callable(target.size) else target.size) * random.lognormal(0, 0.08)
            position = camera(target.position + target.velocity * t) + complex(*random.normal(0, 0.08 * size, 2))
            if 0 <= position.real < WIDTH and 0 <= position.imag < HEIGHT:
                score = float(np.clip(random.normal(target.score, 0.04), 0.1, 0.99))
                kind = target.kinds[random.integers(len(target.kinds))]
                detection = Detection(
                    number, Box.from_center(position.real, position.imag, size, size), score, kind, target.detector
                )
                self.truth[detection] = index
                yield detection
        for _ in range(self.clutter_count):
            size, score = random.uniform(8, 40), min(0.1 + random.exponential(0.06), 0.7)
            yield Detection(
                number, Box.from_center(*random.uniform(0, (WIDTH, HEIGHT)).tolist(), size, size), score, "object"
            )


@pytest.fixture(scope="session")
def simulate_tracking():
    """Runs a flight over targets, each given as a dict of `SimulatedTarget`'s fields."""
    return lambda *targets, **options: TrackingSimulation([SimulatedTarget(**target) for target in targets], **options)
