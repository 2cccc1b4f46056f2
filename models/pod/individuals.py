"""Cuts people and boats out of labeled photos, and groups the cutouts that show one individual."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...schemas.detection import Box
from ...schemas.pod import TargetKind
from ..training.augmentation.copy_paste import Cutout, cut_out_object
from ..training.augmentation.geometric import Photo

MAX_PHOTO_GAP = 3  # between two labels of one individual, in photos
# The distance between their centers may be either: the object moves, and so does the camera.
MAX_LINK_DISTANCE_SIZES, MAX_LINK_DISTANCE_WIDTHS = 0.6, 0.04
MAX_ENLARGEMENT = 2.0  # a cutout that is enlarged more is a blur, which no camera would show at that size


class Individual(NamedTuple):
    """A person or a boat, followed through consecutive photos. After a cut, the same one counts as another."""

    name: str
    scene: str  # the photos' source and group
    kind: TargetKind
    cutouts: list[Cutout]


class Population:
    """Draws cutouts so that each individual is equally likely, however many photos show it."""

    def __init__(self, individuals: Sequence[Individual]) -> None:
        self._individuals = individuals
        self._sizes_px = np.array([max(map(_get_size_px, individual.cutouts)) for individual in individuals])

    def sample_cutout(self, rng: np.random.Generator, size_px: float) -> tuple[Individual, Cutout]:
        """Returns one that is large enough for `size_px`. The larger half of the individuals always qualify."""
        min_size_px = min(size_px / MAX_ENLARGEMENT, np.median(self._sizes_px).item())
        individual = self._individuals[int(rng.choice(np.flatnonzero(self._sizes_px >= min_size_px)))]
        cutouts = [cutout for cutout in individual.cutouts if _get_size_px(cutout) >= min_size_px]
        return individual, cutouts[rng.integers(len(cutouts))]


def extract_individuals(photos: Iterable[Photo], kind: TargetKind) -> list[Individual]:
    """Returns the objects of `kind` that can be segmented from their water."""

    def get_scene(photo: Photo) -> str:
        return f"{photo.labelled.source}/{photo.labelled.group}"

    # Shorter names first, so that frame 9 precedes frame 10.
    ordered = sorted(photos, key=lambda photo: (get_scene(photo), len(photo.labelled.name), photo.labelled.name))
    return [
        Individual(f"{scene}/{index}", scene, kind, cutouts)
        for scene, scene_photos in itertools.groupby(ordered, get_scene)
        for index, labels in enumerate(_link_labels(scene_photos, kind))
        if (cutouts := [cutout for photo, box in labels if (cutout := cut_out_object(photo, box))])
    ]


def _link_labels(photos: Iterable[Photo], kind: TargetKind) -> Iterator[list[tuple[Photo, Box]]]:
    """Yields each track's labels. A label continues the nearest track that a recent photo has within reach."""
    tracks: list[list[tuple[int, Photo, Box]]] = []
    for index, photo in enumerate(photos):
        recent = [track for track in tracks if index - track[-1][0] <= MAX_PHOTO_GAP]
        for box in (label.box for label in photo.labels if label.kind == kind and not label.ignore):
            distances = [math.dist(box.center, track[-1][2].center) for track in recent]
            max_distance_px = max(MAX_LINK_DISTANCE_SIZES * box.size, MAX_LINK_DISTANCE_WIDTHS * photo.size[0])
            if distances and min(distances) <= max_distance_px:
                recent.pop(distances.index(min(distances))).append((index, photo, box))
            else:
                tracks.append([(index, photo, box)])
    return ([(photo, box) for _, photo, box in track] for track in tracks)


def _get_size_px(cutout: Cutout) -> float:
    return math.sqrt(cutout.bgra.shape[0] * cutout.bgra.shape[1])
