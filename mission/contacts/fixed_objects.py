"""Decides whether a track shows only an object that an operator marked as fixed, such as a buoy.

A swimmer who holds on to it is either a second track beside it, or changes its box, its color or its kind.
If the detector takes the object itself for a person, the kind tells nothing, so the other tests are stricter.
"""

import functools
import itertools
import math
import statistics
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...geo.geodesy import compute_offset_m
from ...schemas.contact import BestDetection, TrackKey
from ...schemas.decision import Decision
from ...schemas.position import Fix
from ..camera_view import is_same_view
from ..store.connection import Store
from ..store.decisions import read_fixed_mark_decisions, read_review
from ..store.images import read_thumbnail
from ..store.silence import (
    Observation,
    is_seen_beside_mark,
    read_concurrent_observations,
    read_earlier_sequence,
    read_observations,
)
from ..store.tracks import find_contact_id
from .appearance import compute_mean_color

MOORING_SWING_M = 10.0
MAX_SEA_OFFSET_M = 50.0  # at any radius: a distant, oblique fix would otherwise silence a large area
MAX_PERSON_OFFSET_M = 5.0  # for an object detected as a person: so near that it is in the same frame as a swimmer
MAX_IMAGE_OFFSET_SIZES = 2.0  # without sea fixes: the distance from the marked box, in units of its size
MAX_SIZE_RATIO = 1.3
MAX_COLOR_DISTANCE = 12.0  # in 8-bit levels
# A single box is noisy, so a change takes MIN_CHANGED_COUNT of SAMPLE_COUNT consecutive sightings, or half of fewer.
SAMPLE_COUNT, MIN_CHANGED_COUNT = 5, 3


@dataclass(frozen=True)
class FixedObject:
    """A mark that is in force. Its appearance derives from the sightings around the one that the operator saw."""

    store: Store
    mark: Decision
    contact_id: int

    def is_at(self, observation: Observation, max_offset_m: float = MAX_SEA_OFFSET_M) -> bool:
        """Whether `observation` is at this object's position: on the sea if both are located, or else in the image."""
        if not self._samples:
            return False
        if (own_fix := self._fix) and (fix := _get_sea_fix(observation)):
            distance_m = math.hypot(*compute_offset_m(own_fix.place, fix.place))
            return distance_m <= min(math.hypot(own_fix.radius_m, fix.radius_m) + MOORING_SWING_M, max_offset_m)
        own, other = self._samples[0].evidence, observation.evidence
        own_box = own.detection.box
        return (
            (own.width, own.height) == (other.width, other.height)
            and math.dist(own_box.center, other.detection.box.center) <= MAX_IMAGE_OFFSET_SIZES * own_box.size
            and is_same_view(self.store, (own.feed, own.sequence), (other.feed, other.sequence))
        )

    def find_change(self, track_key: TrackKey, first_sequence: int = 0) -> int | None:
        """Returns the window from which the track shows more than this object, or None if it never does.

        Sightings before `first_sequence` are taken as already checked.
        """
        start = read_earlier_sequence(self.store, track_key, first_sequence, SAMPLE_COUNT - 1)
        recent: deque[int | None] = deque(maxlen=SAMPLE_COUNT)  # the sequence of each changed sighting
        changed: list[int] = []
        is_marked = find_contact_id(self.store, track_key) == self.contact_id
        for observation in read_observations(self.store, track_key, start):
            sequence = observation.evidence.sequence
            if not is_marked and is_seen_beside_mark(self.store, track_key, sequence, self.mark.id, self.contact_id):
                return sequence
            if observation.fix or not observation.has_pose:  # otherwise it is too faint to locate, or not located yet
                is_match = self._is_match(observation) and (is_marked or not self._is_ambiguous(observation))
                recent.append(None if is_match else sequence)
                changed = [sequence for sequence in recent if sequence is not None]
                if len(changed) >= MIN_CHANGED_COUNT:
                    return changed[0]
        return changed[0] if changed and not start and 2 * len(changed) >= len(recent) else None

    def _is_ambiguous(self, observation: Observation) -> bool:
        """Whether a matching `observation` could as well be a swimmer: it is offset, or another sighting matches."""
        return self._is_detected_as_person and (
            not self.is_at(observation, MAX_PERSON_OFFSET_M)
            or any(map(self._is_match, read_concurrent_observations(self.store, observation.evidence)))
        )

    def _is_match(self, observation: Observation) -> bool:
        if observation.evidence.detection.kind == "person" and not self._is_detected_as_person:
            return False
        if not (self.is_at(observation) and self._has_same_size(observation)):
            return False
        color = self._read_color(observation.evidence)
        return color is None or self._color is None or float(np.linalg.norm(color - self._color)) <= MAX_COLOR_DISTANCE

    def _has_same_size(self, observation: Observation) -> bool:
        """Compares both sides of the box, in meters where they are known. The frame's edge may cut a box short."""
        is_metric = bool(self._fix and _get_sea_fix(observation))
        samples = [sample for sample in self._samples if not is_metric or _get_sea_fix(sample)]
        own_sides = np.median([_measure_sides(sample, is_metric) for sample in samples], axis=0)
        ratios = np.divide(_measure_sides(observation, is_metric), own_sides)
        return ratios.max() <= MAX_SIZE_RATIO and (
            ratios.min() >= 1 / MAX_SIZE_RATIO or _touches_frame_edge(observation.evidence)
        )

    @functools.cached_property
    def _samples(self) -> list[Observation]:
        """The marked sighting and those before it. Later ones may show a swimmer who arrived since."""
        assert self.mark.sequence is not None
        key, last_sequence = self.mark.track_key, self.mark.sequence
        start = read_earlier_sequence(self.store, key, last_sequence, SAMPLE_COUNT - 1)
        observations = read_observations(self.store, key, start)
        return list(itertools.takewhile(lambda sample: sample.evidence.sequence <= last_sequence, observations))[::-1]

    @functools.cached_property
    def _fix(self) -> Fix | None:
        return next(filter(None, map(_get_sea_fix, self._samples)), None)

    @functools.cached_property
    def _is_detected_as_person(self) -> bool:
        return statistics.mode(sample.evidence.detection.kind for sample in self._samples) == "person"

    @functools.cached_property
    def _color(self) -> np.ndarray | None:
        colors = [color for sample in self._samples if (color := self._read_color(sample.evidence)) is not None]
        return np.median(colors, axis=0) if colors else None

    def _read_color(self, evidence: BestDetection) -> np.ndarray | None:
        jpeg = read_thumbnail(self.store, evidence)
        return compute_mean_color(jpeg, evidence) if jpeg else None


def read_fixed_objects(store: Store) -> list[FixedObject]:
    """Returns the marks that are in force, oldest first."""
    return [
        FixedObject(store, mark, contact_id)
        for mark in read_fixed_mark_decisions(store)
        if (contact_id := find_contact_id(store, mark.track_key)) and read_review(store, contact_id).fixed_mark == mark
    ]


def find_first_comparable(observations: Iterable[Observation]) -> Observation | None:
    """Returns the first observation that has a fix, or that cannot have one."""
    return next((observation for observation in observations if observation.fix or not observation.has_pose), None)


def _get_sea_fix(observation: Observation) -> Fix | None:
    fix = observation.fix
    return fix if fix and fix.kind == "sea" and fix.size_m else None


def _measure_sides(observation: Observation, is_metric: bool) -> tuple[float, float]:
    """Returns the longer side of the box and the side of a square of its area, which do not depend on the heading."""
    box, fix = observation.evidence.detection.box, observation.fix
    longer_px = max(box.width, box.height)
    scale = fix.size_m / longer_px if is_metric and fix and fix.size_m else 1
    return scale * longer_px, scale * box.size


def _touches_frame_edge(evidence: BestDetection) -> bool:
    left, top, width, height = evidence.detection.box
    return min(left, top, evidence.width - left - width, evidence.height - top - height) < 2
