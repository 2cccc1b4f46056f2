"""Parses COCO annotations: a JSON file that lists photos and their boxes."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import msgspec

from ....schemas.coco import CocoDocument, CocoImage
from ....schemas.detection import Box
from ....schemas.labels import Label, LabeledPhoto, PhotoFile, make_label
from .errors import AnnotationError


def is_coco(text: bytes) -> bool:
    """Returns whether a JSON file may be COCO. Labeling tools write others too; a malformed one may be the labels."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return True
    return isinstance(document, dict) and bool({key.lower() for key in document} & {"images", "annotations"})


def parse_coco(text: bytes, path: str, source: str) -> list[PhotoFile]:
    """Returns the photos that a COCO file lists, with unresolved paths and "" for a missing group.

    Raises AnnotationError, naming `path`, if the file is malformed or its ids are inconsistent.
    """
    try:
        coco = msgspec.convert(json.loads(text), CocoDocument, strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise AnnotationError(f"{path}: not COCO labels: {error}") from error
    for section, entries in (("images", coco.images), ("categories", coco.categories)):
        if duplicate_ids := [
            entry_id for entry_id, count in Counter(str(entry.id) for entry in entries).items() if count > 1
        ]:
            raise AnnotationError(
                f"{path}: two {section} have the id {duplicate_ids[0]}, so their boxes cannot be told apart"
            )
    names = {str(category.id): category.name for category in coco.categories}
    labels: dict[str, list[Label]] = {str(image.id): [] for image in coco.images}
    for annotation in coco.annotations:
        if str(annotation.category_id) not in names:
            raise AnnotationError(f"{path}: a box's category {annotation.category_id} is missing from its categories")
        if str(annotation.image_id) not in labels:
            raise AnnotationError(f"{path}: a box belongs to image {annotation.image_id}, which the file does not list")
        label = make_label(
            names[str(annotation.category_id)], Box(*annotation.bbox), bool(annotation.iscrowd or annotation.ignore)
        )
        labels[str(annotation.image_id)].append(label)
    if coco.annotations and all(max(annotation.bbox) <= 1 for annotation in coco.annotations):
        raise AnnotationError(f"{path}: its boxes are fractions of the photo's size, and COCO's are pixels")
    return [_to_photo_file(image, source, tuple(labels[str(image.id)])) for image in coco.images]


class CocoPathResolver:
    """Locates the files that COCO annotations name. The format does not define their directory, and tools differ."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_file_name = defaultdict(list)
        for name in names:
            self._by_file_name[PurePosixPath(name).name.lower()].append(name)

    def resolve(self, file_name: str, labels_path: str) -> str | None:
        """Returns the path of `file_name`, or None. All paths are relative to the set's directory."""
        candidates = self._by_file_name[PurePosixPath(file_name).name.lower()]
        labels_directory = PurePosixPath(labels_path).parent
        if exact := [
            name
            for name in (str(labels_directory / "images" / file_name), str(labels_directory / file_name))
            if name in candidates
        ]:
            return exact[0]
        matches = [
            name
            for name in candidates
            if _ends_with(name, file_name) or _ends_with(file_name, name.removeprefix("images/"))
        ]
        # instances_train.json is about images/train/.
        split_names = set(re.split(r"[\W_]+", labels_path.lower()))
        matches = [name for name in matches if split_names & set(name.lower().split("/")[:-1])] or matches
        if len(matches) > 1:
            raise AnnotationError(
                f"{labels_path}: its {file_name} may be {matches[0]} or {matches[1]}; give the directory in `file_name`"
            )
        return matches[0] if matches else None


def read_coco(directory: Path) -> list[LabeledPhoto]:
    """Reads the photos and annotations of a directory that holds `labels.json` and `images/`."""
    path = directory / "labels.json"
    return [
        LabeledPhoto(
            photo.name,
            photo.source,
            photo.group or photo.name,
            (directory / "images" / photo.path).read_bytes(),
            photo.labels,
        )
        for photo in parse_coco(path.read_bytes(), str(path), directory.name)
    ]


def _to_photo_file(image: CocoImage, source: str, labels: tuple[Label, ...]) -> PhotoFile:
    name = image.file_name.strip().replace("\\", "/").removeprefix("./")
    label_size = (image.width, image.height) if image.width and image.height else None
    return PhotoFile(
        name, name, source, "" if image.group is None else str(image.group).strip(), None, labels, label_size
    )


def _ends_with(path: str, suffix: str) -> bool:
    return f"/{path}".lower().endswith(f"/{suffix}".lower())
