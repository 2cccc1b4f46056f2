"""Checks on a dataset's inputs, folds and output directory."""

import re
from collections import Counter
from collections.abc import Sequence

from ....connectors.storage.filesystem import list_files_recursively
from ....schemas.dataset import (
    CONTACT_SHEET_FILE,
    MANIFEST_FILE,
    PHOTOS_DIRECTORY,
    REPRESENTATIONS,
    SKIPPED_FILE,
    TEMP_DIRECTORY,
    Shard,
)
from ....schemas.errors import OutputExistsError
from ....schemas.events import InputSkipped
from ....schemas.labels import PhotoFile
from .errors import InsufficientDataError

DATASET_FILE_PATTERN = re.compile(
    rf"{TEMP_DIRECTORY}/.*|({'|'.join((*REPRESENTATIONS, PHOTOS_DIRECTORY))})/fold-.*"
    rf"|({MANIFEST_FILE}|{CONTACT_SHEET_FILE}|{SKIPPED_FILE})(.*\.partial)?"
)


def check_output_directory(output_directory: str) -> None:
    """Raises OutputExistsError if the directory holds a file that does not belong to a dataset."""
    for path in list_files_recursively(output_directory):
        name = path[len(output_directory) :].replace("\\", "/").lstrip("/")
        if not DATASET_FILE_PATTERN.fullmatch(name):
            raise OutputExistsError(
                f"{output_directory}: it holds {name}, which is no part of a dataset; choose an empty directory"
            )


def check_sources_readable(photos: Sequence[PhotoFile], unreadable: Sequence[InputSkipped]) -> None:
    """Raises InsufficientDataError if every photo of some source is unreadable."""
    reasons = {skipped.source: skipped.reason for skipped in unreadable}
    readable_sources = {photo.source for photo in photos if photo.path not in reasons}
    if photo := next((photo for photo in photos if photo.source not in readable_sources), None):
        raise InsufficientDataError(
            f"none of the {photo.source} photos can be read; the first is {photo.path}: {reasons[photo.path]}"
        )


def check_folds_populated(folds: Sequence[Sequence[PhotoFile]]) -> None:
    """Raises InsufficientDataError unless each fold has a photo of each class, or an annotated box."""
    fold_counts = Counter(positive for photos in folds for positive in {photo.positive for photo in photos})
    for positive, fold_count in fold_counts.items():
        if fold_count < len(folds):
            class_name = {True: "positive photos", False: "negative photos", None: "photos"}[positive]
            raise InsufficientDataError(
                f"too few groups for {len(folds)} folds: the {class_name} fill only {fold_count}, as duplicates and "
                "photos of one group share a fold; add photos or lower --folds"
            )
    if None in fold_counts:
        fold_count = sum(any(not label.ignore for photo in photos for label in photo.labels) for photos in folds)
        if fold_count < len(folds):
            advice = "add groups of photos with boxes, or lower --folds" if fold_count else "check the labels"
            raise InsufficientDataError(f"only {fold_count} of {len(folds)} folds have a photo with a box: {advice}")


def check_tile_classes(shards: Sequence[Shard], fold_count: int) -> None:
    """Raises InsufficientDataError unless each fold has a positive and a negative tile."""
    for class_name, requirement, populated_folds in (
        ("positive", "a box", {shard.fold for shard in shards if shard.positive_count}),
        ("negative", "128×128 px free of boxes", {shard.fold for shard in shards if shard.negative_count}),
    ):
        if len(populated_folds) < fold_count:
            raise InsufficientDataError(
                f"only {len(populated_folds)} of {fold_count} folds have a {class_name} tile: "
                f"add groups of photos that have {requirement}" + (", or lower --folds" if populated_folds else "")
            )
