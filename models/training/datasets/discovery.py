"""Lists the photos that a dataset is made from: directories or globs of one class, and COCO or YOLO sets."""

import dataclasses
import glob
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ....connectors.media.suffixes import PHOTO_SUFFIXES
from ....connectors.storage.filesystem import (
    get_scheme,
    glob_files,
    join_path,
    list_files_recursively,
    read_bytes,
    split_path,
)
from ....connectors.storage.object_store import is_remote, require_bucket
from ....schemas.dataset import CONTACT_SHEET_FILE, MANIFEST_FILE
from ....schemas.errors import InputError
from ....schemas.labels import PhotoFile
from .coco import CocoPathResolver, is_coco, parse_coco
from .errors import AnnotationError, InsufficientDataError
from .yolo import UNIT_FRAME, find_classes, pair_labels, parse_classes, parse_yolo

# Some of these cannot be decoded. They are listed so that they are reported as skipped, not silently omitted.
IMAGE_SUFFIXES = PHOTO_SUFFIXES | {".dng", ".gif"}


def to_absolute_path(path: str) -> str:
    return path.rstrip("/") if get_scheme(path) else str(Path(path).resolve())


def discover_photos(
    positive: Sequence[str],
    negative: Sequence[str],
    annotated: Sequence[str],
    output_directory: str,
    group_pattern: str | None,
) -> list[PhotoFile]:
    """Lists a dataset's photos with their groups, from `annotated` sets or else from the two classes' locations.

    Raises InputError if a location is unreachable or empty, or if sets or photos are listed twice.
    """
    for location in filter(is_remote, [*positive, *negative, *annotated, output_directory]):
        require_bucket(location)
    photo_sets = [list_annotated_photos(location, output_directory) for location in annotated]
    sources = [photos[0].source for photos in photo_sets]
    if duplicate := next((source for source in sources if sources.count(source) > 1), None):
        raise InputError(f"two boxed sets are named {duplicate!r}; give the directory that holds both, or rename one")
    photo_sets = photo_sets or [
        list_class_photos(positive, True, output_directory),
        list_class_photos(negative, False, output_directory),
    ]
    photos = assign_groups([photo for photos in photo_sets for photo in photos], group_pattern)
    check_listed_once(photos)
    return photos


def list_class_photos(locations: Sequence[str], positive: bool, output_directory: str) -> list[PhotoFile]:
    """Lists one class's photos in directories or globs, except the contact sheet in `output_directory`."""
    contact_sheet_path = join_path(output_directory, CONTACT_SHEET_FILE)
    source = "positive" if positive else "negative"
    photos = {}
    for location in locations:
        named_files = _index_files(to_absolute_path(location)).items() or [
            (split_path(path)[1], path) for path in _expand_glob(location)
        ]
        images = {path: name for name, path in named_files if _is_image(name) and path != contact_sheet_path}
        if not images:
            raise InsufficientDataError(f"{location}: no photos here, so nothing for the {source} class")
        photos |= {path: PhotoFile(path, name, source, "", positive) for path, name in images.items()}
    return list(photos.values())


def list_annotated_photos(location: str, output_directory: str = "") -> list[PhotoFile]:
    """Lists a COCO or YOLO set, given its directory, a COCO file or its `data.yaml`. Dataset outputs are excluded."""
    directory = path = to_absolute_path(location)
    if is_file := path.lower().endswith((".json", ".yaml", ".yml")):
        directory = split_path(path)[0]
    if split_path(directory)[1].lower() == "annotations":  # COCO's own layout has the photos beside that
        directory = split_path(directory)[0]
    source, generated_paths = (
        split_path(directory)[1],
        {join_path(output_directory, name) for name in (CONTACT_SHEET_FILE, MANIFEST_FILE)},
    )
    files = {
        name: file
        for name, file in _index_files(directory).items()
        if not _is_hidden(name) and file not in generated_paths
    }
    named_files = [name for name, file in files.items() if file == path]
    if is_file and not named_files:
        raise InputError(f"{location}: no such file")
    documents = [
        name for name in named_files or files.keys() & {"labels.json"} or files if name.lower().endswith(".json")
    ]
    if coco := [name for name in documents if named_files or name == "labels.json" or is_coco(read_bytes(files[name]))]:
        photos = _list_coco(directory, coco, source, files)
    else:
        photos = _list_yolo(location, named_files[0] if named_files else find_classes(files), source, files)
    if not photos:
        raise InsufficientDataError(
            f"{location}: no boxed photos here: neither a COCO .json file nor images with YOLO .txt files"
        )
    return photos


def assign_groups(photos: Sequence[PhotoFile], pattern: str | None) -> list[PhotoFile]:
    """Sets each photo's group: from its labels, else the match of `pattern`, else a group of its own."""
    matches = [_match_group(pattern, photo.name) if pattern else None for photo in photos]
    if pattern and not any(matches):
        raise InputError(f"--group {pattern!r} matches no photo's name, such as {photos[0].name!r}")
    fallback_groups = [photo.name if photo.positive is None else photo.path for photo in photos]
    return [
        dataclasses.replace(photo, group=photo.group or match or fallback_group)
        for photo, match, fallback_group in zip(photos, matches, fallback_groups, strict=True)
    ]


def check_listed_once(photos: Sequence[PhotoFile]) -> None:
    """Raises AnnotationError for a photo listed twice, which would have both classes or conflicting boxes."""
    if duplicate_path := next(
        (path for path, count in Counter(photo.path for photo in photos).items() if count > 1), None
    ):
        if photos[0].positive is None:
            raise AnnotationError(
                f"{duplicate_path}: the labels list it twice; remove one entry, or name the one COCO file to use"
            )
        raise AnnotationError(f"{duplicate_path}: it is under both --positive and --negative")


def _match_group(pattern: str, name: str) -> str | None:
    """Matches `pattern` against the relative path, then the base name, so that `^` works under train/ too."""
    match = re.search(pattern, name) or re.search(pattern, PurePosixPath(name).name)
    return match and match.group()


def _list_coco(directory: str, documents: Sequence[str], source: str, files: dict[str, str]) -> list[PhotoFile]:
    resolver, photos = CocoPathResolver(files), []
    for document in documents:
        for photo in parse_coco(read_bytes(files[document]), files[document], source):
            name = resolver.resolve(photo.path, document)
            path = files[name] if name else join_path(directory, "images", photo.path)
            photos.append(dataclasses.replace(photo, path=path, name=(name or photo.name).removeprefix("images/")))
    return photos


def _list_yolo(location: str, classes_file: str | None, source: str, files: dict[str, str]) -> list[PhotoFile]:
    images = list(filter(_is_image, files))
    if not (label_files := pair_labels(images, files, location)):
        return []
    classes = parse_classes(read_bytes(files[classes_file]), files[classes_file]) if classes_file else {}
    labels = {
        name: parse_yolo(read_bytes(files[label_file]), files[label_file], classes)
        for name, label_file in label_files.items()
    }
    return [
        PhotoFile(files[name], name.removeprefix("images/"), source, "", None, labels.get(name, ()), UNIT_FRAME)
        for name in images
    ]


def _index_files(directory: str) -> dict[str, str]:
    return {path[len(directory) :].replace("\\", "/").lstrip("/"): path for path in list_files_recursively(directory)}


def _expand_glob(pattern: str) -> list[str]:
    if get_scheme(pattern):
        return glob_files(pattern)
    if Path(pattern).is_file():  # its name may have brackets
        return [str(Path(pattern).absolute())]
    # On a local disk a pattern means what it does in the shell.
    return sorted(str(Path(path).absolute()) for path in glob.glob(pattern, recursive=True))  # noqa: PTH207


def _is_image(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in IMAGE_SUFFIXES and not _is_hidden(name)


def _is_hidden(name: str) -> bool:
    return any(part.startswith(".") for part in name.split("/"))
