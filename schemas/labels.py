"""Annotated photos, for training and evaluation."""

import re
from dataclasses import dataclass

from .detection import Box, Kind

PERSON_PATTERN = re.compile(r"\b(person|people|human|swimmer|floater|surfer|diver|pedestrian|survivor|victim)s?\b")
BOAT_PATTERN = re.compile(r"(boat|ship|vessel|jet ?ski|kayak|canoe|yacht)s?\b")
IGNORE_PATTERN = re.compile(r"\bignored?\b")


@dataclass(frozen=True)
class Label:
    box: Box
    kind: Kind
    ignore: bool = False  # excluded from the metrics, whether detected or not


@dataclass(frozen=True)
class LabeledPhoto:
    name: str
    source: str  # the set that it came from
    group: str  # photos of one group are correlated, so they are never split between training and test data
    encoded: bytes  # the image file
    labels: tuple[Label, ...]


@dataclass(frozen=True)
class PhotoFile:
    """A photo that has not been read yet. It has either a class or boxes."""

    path: str  # on any Beam file system
    name: str  # within its source
    source: str
    group: str
    positive: bool | None = None  # None for a box-annotated photo
    labels: tuple[Label, ...] = ()
    label_frame: tuple[float, float] | None = None  # the width and height that the boxes assume; YOLO's is 1 × 1


def make_label(category: str, box: Box, ignore: bool = False) -> Label:
    """Maps a dataset's category name to a label. A category that is neither a person nor a boat is an object."""
    return Label(box, infer_kind(category), ignore or is_ignored_category(category))


def infer_kind(category: str) -> Kind:
    name = _normalize_category(category)
    return "person" if PERSON_PATTERN.search(name) else "boat" if BOAT_PATTERN.search(name) else "object"


def is_ignored_category(category: str) -> bool:
    return bool(IGNORE_PATTERN.search(_normalize_category(category)))


def _normalize_category(category: str) -> str:
    return re.sub(r"[\W\d_]+", " ", category.casefold())
