"""Matches the contacts of a scan to the objects of a simulated flight."""

from pathlib import Path

from ...schemas.detection import Box
from ..training.datasets.mot import MotBox, read_mot_file
from ..training.evaluation.tracking_metrics import match_contacts
from .ground_truth import GroundTruth

MIN_VISIBLE_FRACTION = 0.5  # a less visible object is ignored: neither a miss nor a false positive


def read_mot_tracks(mot_path: Path) -> list[tuple[int, int, Box]]:
    """Returns each row's frame number, contact id and box from a MOTChallenge file."""
    return [(row.frame, row.id, row.box) for row in read_mot_file(mot_path)]


def list_labels(truth: GroundTruth) -> list[MotBox]:
    return [
        MotBox(frame.frame, label.id, label.box, label.visible < MIN_VISIBLE_FRACTION)
        for frame in truth.frames
        for label in frame.boxes
    ]


def match_contacts_to_objects(mot_path: Path, truth: GroundTruth) -> dict[int, int | None]:
    """Maps each contact id in a MOTChallenge file to the object that most of its boxes match, or to None."""
    return match_contacts(read_mot_file(mot_path), list_labels(truth))
