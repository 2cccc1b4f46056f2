"""The labelled sets behind the bundled model: their folds, their masks, and what their labels lack."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ....schemas.labels import LabeledPhoto
from ...detector.outputs import SurfaceClass
from ..augmentation.geometric import Photo, decode_bgr
from ..datasets.coco import read_coco
from ..datasets.folds import assign_folds
from .surface_teacher import MASK_SIZE, complete_masks

SETS = (
    *("seadronessee", "seadronessee_extra", "seadronessee_glint", "mobdrone_train", "empty_sea"),
    *("vessels", "vessels_extra", "lake_shore", "coast"),
)
INCOMPLETELY_LABELLED = {"vessels_extra"}  # small boats often have no box
# Substrings of seadronessee_glint's groups, and the seadronessee group of the same day. The rest are of Lake Constance.
SAME_DAY = {"NorthSea_Fri": "NorthSea_Fri", "NorthSea_Thu": "NorthSea_Thu_DJI_0108", "_d3": "DJI_0001_d3"}
LAKE_CONSTANCE = "trinity_2020-08-27"


def read_sets(data_directory: Path) -> list[Photo]:
    """Reads each of SETS. A photo without a mask file gets a mask that is UNKNOWN except where water is certain."""
    return [
        Photo(photo, _read_mask(data_directory, photo), name not in INCOMPLETELY_LABELLED)
        for name in SETS
        for photo in read_coco(data_directory / name)
    ]


def assign_photo_folds(photos: Sequence[Photo]) -> list[int]:
    """Returns each photo's fold. Frames of one day share a fold, also across sets."""
    keys = [(photo.labelled.source, photo.labelled.group) for photo in photos]
    folds = assign_folds(keys)
    for source, group in keys:
        if source == "seadronessee_glint":
            day = next((day for pattern, day in SAME_DAY.items() if pattern in group), LAKE_CONSTANCE)
            folds[source, group] = folds["seadronessee", day]
    return [folds[key] for key in keys]


def add_teacher_masks(photos: Sequence[Photo], is_training: Sequence[bool], cache: Path) -> list[Photo]:
    """Completes the photos' masks, or reads the result of an earlier run from the file `cache`."""
    if not cache.exists():
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(partial := cache.with_suffix(".partial.npz"), *complete_masks(photos, is_training))
        partial.replace(cache)
    with np.load(cache) as masks:
        return [replace(photo, surface=masks[name]) for photo, name in zip(photos, masks.files, strict=True)]


def _read_mask(data_directory: Path, photo: LabeledPhoto) -> np.ndarray:
    path = data_directory / photo.source / "masks" / Path(photo.name).with_suffix(".png")
    if path.exists():
        return np.asarray(cv2.imread(path, cv2.IMREAD_GRAYSCALE))
    mask = np.full(MASK_SIZE[::-1], SurfaceClass.UNKNOWN, np.uint8)
    if photo.source == "empty_sea":
        mask[-len(mask) // 6 :] = SurfaceClass.WATER  # a buoy camera's foreground
    elif photo.source.startswith("seadronessee"):
        mask[len(mask) // 2 :] = SurfaceClass.WATER  # any shore is in the upper half
    elif swimmers := [label.box for label in photo.labels if label.kind == "person" and not label.ignore]:
        factor = np.divide(MASK_SIZE, decode_bgr(photo.encoded).shape[1::-1])
        for box in swimmers:
            cv2.circle(mask, (factor * box.center).astype(int).tolist(), 8, (int(SurfaceClass.WATER),), -1)
    return mask
