"""Parses YOLO annotations: one text file per photo and one line per box, in fractions of the photo's size."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

import msgspec
import yaml

from ....schemas.detection import Box
from ....schemas.labels import Label, make_label
from .errors import AnnotationError

UNIT_FRAME = (1.0, 1.0)
# Files in which labeling tools store class names, most likely first.
CLASS_FILE_PATTERNS = ("data.y*ml", "dataset.y*ml", "classes.txt", "*.names", "_darknet.labels", "*.yaml", "*.yml")


def find_classes(names: Collection[str]) -> str | None:
    by_depth = sorted(names, key=lambda name: name.count("/"))
    return next(
        (name for pattern in CLASS_FILE_PATTERNS for name in by_depth if PurePosixPath(name.lower()).match(pattern)),
        None,
    )


def pair_labels(photos: Collection[str], names: Collection[str], directory: str) -> dict[str, str]:
    """Returns the label file of each photo that has one.

    YOLO omits the file of a photo without objects. A file that is missing for another reason would turn its objects
    into negatives, so an orphaned label file or a wholly unlabeled directory raises AnnotationError.
    """
    label_files = {name.lower(): name for name in names if name.lower().endswith(".txt")}
    pairs = {}
    for photo in photos:
        sibling_path = str(PurePosixPath(photo.lower()).with_suffix(".txt"))
        if text := label_files.get(re.sub(r"(^|.*/)images/", r"\1labels/", sibling_path, count=1)) or label_files.get(
            sibling_path
        ):
            pairs[photo] = text
    unlabeled = [photo for photo in photos if photo not in pairs]
    if not (pairs and unlabeled):
        return pairs
    unpaired = set(label_files.values()).difference(pairs.values())
    if orphans := sorted(name for name in unpaired if re.search(r"(?i)(^|/)labels/(?!(.*/)?classes\.txt$)", name)):
        raise AnnotationError(
            f"{directory}: {orphans[0]} has no photo, and {unlabeled[0]} has no labels; rename or remove the first"
        )
    labeled_directories = {PurePosixPath(photo).parent for photo in pairs}
    if unlabeled_photo := next(
        (photo for photo in unlabeled if PurePosixPath(photo).parent not in labeled_directories), None
    ):
        raise AnnotationError(
            f"{directory}: neither {unlabeled_photo} nor any photo beside it has labels; "
            "move them out of the set, or if they all show empty sea, give one an empty .txt file"
        )
    return pairs


def parse_classes(text: bytes, path: str) -> dict[int, str]:
    """Returns class names by index, from a YAML file or a text file with one name per line."""
    try:
        if path.lower().endswith((".yaml", ".yml")):
            # This loader gives only text, where the default loader would take a class called `no` for False.
            names = msgspec.convert(yaml.load(text, yaml.BaseLoader)["names"], list[str] | dict[str, str])
        else:
            names = text.decode("utf-8-sig").strip().splitlines()
        return {int(number): name for number, name in (names.items() if isinstance(names, dict) else enumerate(names))}
    except (yaml.YAMLError, msgspec.ValidationError, ValueError, KeyError, TypeError, RecursionError) as error:
        cause = "it has no `names`" if isinstance(error, KeyError | TypeError) else " ".join(str(error).split())
        raise AnnotationError(f"{path}: not a list of class names: {cause}") from error


def parse_yolo(text: bytes, path: str, classes: dict[int, str]) -> tuple[Label, ...]:
    labels = []
    for number, line in enumerate(text.decode("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip():
            continue
        try:
            category, *values = map(float, line.split())
            box = _parse_box(values)
        except ValueError as error:
            raise AnnotationError(f"{path}, line {number}: {line[:60]!r} is not 'class x y width height'") from error
        if not category.is_integer() or (classes and category not in classes):
            raise AnnotationError(f"{path}, line {number}: {category:g} is not the number of a class")
        labels.append(make_label(classes.get(int(category), ""), box))
    return tuple(labels)


def _parse_box(values: list[float]) -> Box:
    if len(values) in (4, 5):  # a fifth is the confidence of the model that labeled it
        return Box.from_center(*values[:4])
    if len(values) < 6 or len(values) % 2:
        raise ValueError("neither a box nor a polygon")
    xs, ys = values[::2], values[1::2]
    return Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))
