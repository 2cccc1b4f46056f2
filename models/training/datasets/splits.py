"""Assigns photos to folds and validates their boxes, from each photo's size and thumbnail."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ....schemas.detection import Box
from ....schemas.events import InputSkipped
from ....schemas.labels import PhotoFile
from .errors import AnnotationError
from .folds import assign_folds, balance_classes, find_duplicates, join_groups
from .tiles import decode_image
from .validation import check_folds_populated
from .yolo import UNIT_FRAME

DUPLICATE_REASON_PREFIX = "a copy of"  # marks a skipped photo whose original is in the dataset
THUMBNAIL_PX = 16
REDUCED_DECODE_MIN_BYTES = 1_000_000
MAX_OVERHANG_FRACTION = (
    0.02  # of the photo's side: labeling tools round, and let a box extend slightly outside the image
)


class ImageMetadata(NamedTuple):
    photo: PhotoFile
    width: int  # 0 where there are no boxes to check against it
    height: int
    thumbnail: bytes


def read_image_metadata(photo: PhotoFile, encoded: bytes) -> ImageMetadata:
    """Decodes a photo's size and thumbnail. Raises ValueError if `encoded` is not a complete image."""
    use_reduced_decode = not photo.labels and len(encoded) > REDUCED_DECODE_MIN_BYTES
    gray = decode_image(encoded, cv2.IMREAD_REDUCED_GRAYSCALE_4 if use_reduced_decode else cv2.IMREAD_GRAYSCALE)
    height, width = gray.shape if photo.labels else (0, 0)
    thumbnail = cv2.resize(gray, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA)
    return ImageMetadata(photo, width, height, thumbnail.tobytes())


def plan_folds(
    metadata_items: Sequence[ImageMetadata], fold_count: int
) -> tuple[list[list[PhotoFile]], list[InputSkipped]]:
    """Returns each fold's photos, with boxes in pixels, and the duplicates that were skipped.

    Raises AnnotationError for a box outside its image, and InsufficientDataError if a fold lacks a class.
    """
    metadata_items = sorted(
        metadata_items, key=lambda metadata: (metadata.photo.source, metadata.photo.name, metadata.photo.path)
    )
    photos = [_validate_boxes(metadata) for metadata in metadata_items]
    duplicate_ids = find_duplicates(
        np.array([np.frombuffer(metadata.thumbnail, np.uint8) for metadata in metadata_items])
    )
    if photos[0].positive is None:
        photos = _merge_duplicate_groups(photos, duplicate_ids)
        # Box-annotated sets are folded each on its own, so that adding a set never moves another's photos.
        groups = [(photo.source, photo.group) for photo in photos]
        by_group = assign_folds(groups, fold_count)
        assigned = [by_group[group] for group in groups]
    else:
        groups = join_groups(duplicate_ids, [photo.group for photo in photos])
        assigned = balance_classes(groups, [bool(photo.positive) for photo in photos], fold_count)
    fold_photos: list[list[PhotoFile]] = [[] for _ in range(fold_count)]
    originals: dict[int, tuple[PhotoFile, int]] = {}
    skipped = []
    for photo, duplicate_id, fold in zip(photos, duplicate_ids, assigned, strict=True):
        original, original_fold = originals.setdefault(duplicate_id, (photo, fold))
        if fold == original_fold:
            fold_photos[fold].append(photo)
        else:
            skipped.append(
                InputSkipped(photo.path, f"{DUPLICATE_REASON_PREFIX} {original.path}, which is in another fold")
            )
    check_folds_populated(fold_photos)
    return fold_photos, skipped


def _merge_duplicate_groups(photos: Sequence[PhotoFile], duplicate_ids: Sequence[int]) -> list[PhotoFile]:
    """Moves each ungrouped photo into its duplicate's group, so that any split by group keeps them together."""
    groups: dict[tuple[str, int], str] = {}
    for photo, duplicate_id in sorted(
        zip(photos, duplicate_ids, strict=True), key=lambda pair: pair[0].group == pair[0].name
    ):
        groups.setdefault((photo.source, duplicate_id), photo.group)
    return [
        dataclasses.replace(photo, group=groups[photo.source, duplicate_id]) if photo.group == photo.name else photo
        for photo, duplicate_id in zip(photos, duplicate_ids, strict=True)
    ]


def _validate_boxes(metadata: ImageMetadata) -> PhotoFile:
    """Converts boxes to pixels and clips them to the image. Raises AnnotationError for an invalid box."""
    photo, size = metadata.photo, (metadata.width, metadata.height)
    if photo.labels and photo.label_frame not in (None, UNIT_FRAME, size):
        label_size_text = "×".join(f"{side:g}" for side in photo.label_frame or ())
        raise AnnotationError(
            f"{photo.path}: it is {size[0]}×{size[1]} upright, but its boxes were drawn on {label_size_text}"
        )
    scale = np.tile(size if photo.label_frame == UNIT_FRAME else (1, 1), 2)
    labels = []
    for label in photo.labels:
        box = np.array(label.box) * scale
        start, end = box[:2], box[:2] + box[2:]
        inner_start, inner_end = start.clip(0, size), end.clip(0, size)
        exceeds_bounds = np.maximum(inner_start - start, end - inner_end) > MAX_OVERHANG_FRACTION * np.array(size)
        if exceeds_bounds.any() or not (inner_end > inner_start).all():
            box_text = ", ".join(f"{value:g}" for value in box)
            raise AnnotationError(
                f"{photo.path}: the box [{box_text}] is empty or outside the {size[0]}×{size[1]} image"
            )
        if (start < 0).any() or (end > size).any():
            box = np.concatenate([inner_start, inner_end - inner_start])
        labels.append(dataclasses.replace(label, box=Box(*box.tolist())))
    return dataclasses.replace(photo, labels=tuple(labels), label_frame=None)
