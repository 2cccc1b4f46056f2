"""Resolves input paths and globs to media files, and groups those into feeds."""

import glob
import io
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from ...schemas.events import InputSkipped
from ...schemas.feed import Feed, Listing
from ...schemas.text import escape_surrogates
from ...schemas.unsearched import UnsearchedReason
from ..storage.walk import walk_files
from .filenames import sanitize_file_name
from .suffixes import (
    NON_MEDIA_SUFFIXES,
    PHOTO_SUFFIXES,
    PROXY_SUFFIXES,
    RAW_PHOTO_SUFFIXES,
    THUMBNAIL_SUFFIXES,
    VIDEO_SUFFIXES,
)

THUMBNAIL_DIRECTORIES = {"thm", "thumb", "thmbnl", "@eadir", "__macosx", "$recycle.bin", "system volume information"}


NOT_FOUND_MESSAGE = "no such video or photo"
EMPTY_DIRECTORY_MESSAGE = "there is no video or photo in this folder"
EXCLUDED_MESSAGE = "footage in the --out folder is searched only if you name it as an input"


def find_files(inputs: Sequence[str], leave_out: Path) -> tuple[list[Path], list[InputSkipped]]:
    """Returns each distinct media file, and the inputs that were skipped. A file named directly may have any suffix.

    A mission holds recordings and exports, so its directory, `leave_out`, is searched only if it is itself an input.
    """
    files: dict[Path, Path] = {}
    skipped: list[InputSkipped] = []
    excluded_files: set[Path] = set()
    mission_directory = leave_out.resolve()

    def is_excluded(file: Path, match: Path) -> bool:
        return _is_inside(file, mission_directory) and not _is_inside(match, mission_directory)

    for pattern in inputs:
        try:
            origins, unsupported = _resolve_input(pattern, skipped)
        except OSError as error:
            skipped.append(InputSkipped(pattern, f"it cannot be opened: {error.strerror}"))
            continue
        for file, match in origins.items():
            if not file.is_file():
                skipped.append(InputSkipped(str(file), "it is a link to nothing, or not a file"))
            elif is_excluded(file, match):
                excluded_files.add(file.resolve())
            else:
                files.setdefault(file.resolve(), file)
        skipped += [gap for gap, match in unsupported.items() if not is_excluded(Path(gap.source), match)]
    if excluded_files - set(files):
        skipped.append(InputSkipped(str(leave_out), EXCLUDED_MESSAGE, UnsearchedReason.NOT_FOUND))
    return list(files.values()), [replace(gap, source=escape_surrogates(gap.source)) for gap in dict.fromkeys(skipped)]


def is_in_searched_directory(url: str, pattern: str) -> bool:
    """Returns whether a local search of the directory or glob `pattern` would reach the bucket object `url`."""
    depth = pattern.rstrip("/").count("/") + 1
    return all(map(_is_searched, url.split("/")[depth:-1]))


def select_media_files(
    sources: Iterable[str], open_file: Callable[[str], BinaryIO]
) -> tuple[list[str], list[InputSkipped]]:
    """Returns the files to scan, and a gap for each other file that may hold video or photos."""
    # Imported here, as it loads the decoders.
    from .content import Content, classify_content, is_proxy_of_video, is_raw_of_photo

    paths = {source: Path(source) for source in sources}
    paths = {source: path for source, path in paths.items() if not path.name.startswith("._")}
    originals: dict[tuple[Path, str], list[str]] = defaultdict(list)
    for source, path in paths.items():
        if path.suffix.lower() in PHOTO_SUFFIXES | VIDEO_SUFFIXES:
            originals[_get_capture_key(path)].append(source)
    selected, skipped = [], []
    for source, path in paths.items():
        suffix = path.suffix.lower() or path.name.lower()
        if suffix in PHOTO_SUFFIXES | VIDEO_SUFFIXES:
            selected.append(source)
        elif suffix in RAW_PHOTO_SUFFIXES | PROXY_SUFFIXES:
            is_duplicate = is_proxy_of_video if suffix in PROXY_SUFFIXES else is_raw_of_photo
            if not any(is_duplicate(source, original, open_file) for original in originals[_get_capture_key(path)]):
                selected.append(source)
        elif suffix not in THUMBNAIL_SUFFIXES:
            try:
                with open_file(source) as file:
                    content = classify_content(file)
            except OSError:
                content = Content.UNKNOWN
            if content in (Content.PHOTO, Content.VIDEO):
                selected.append(source)
            elif content == Content.UNKNOWN and suffix not in NON_MEDIA_SUFFIXES:
                skipped.append(
                    InputSkipped(source, UnsearchedReason.UNSUPPORTED.description, UnsearchedReason.UNSUPPORTED)
                )
    return selected, skipped


def group_into_feeds(files: Iterable[Path], remote_files: Listing) -> list[Feed]:
    """Returns a feed for each video and for each directory of photos. `remote_files` holds the files in buckets."""
    sources_by_feed: dict[tuple[Path, bool], list[str]] = defaultdict(list)
    for source in (*map(str, files), *remote_files):
        file = Path(source)
        sources_by_feed[(file.parent, True) if is_photo(file) else (file, False)].append(source)
    return [
        Feed(
            sanitize_file_name(path.resolve().name if is_photos else path.stem),
            tuple(sources),
            is_photos,
            {source: remote_files[source] for source in sources if source in remote_files},
        )
        for (path, is_photos), sources in sources_by_feed.items()
    ]


def is_photo(file: Path) -> bool:
    """Returns whether `file` is a photo: by its suffix or, for a local file with an unknown suffix, by its content."""
    suffix = file.suffix.lower()
    if suffix in PHOTO_SUFFIXES | RAW_PHOTO_SUFFIXES | VIDEO_SUFFIXES | PROXY_SUFFIXES or not isinstance(file, Path):
        return suffix in PHOTO_SUFFIXES | RAW_PHOTO_SUFFIXES
    from .content import opens_as_photo

    try:
        with _open_regular_file(str(file)) as opened:
            return opens_as_photo(opened)
    except OSError:
        return False


def _resolve_input(pattern: str, skipped: list[InputSkipped]) -> tuple[dict[Path, Path], dict[InputSkipped, Path]]:
    """Returns the files to scan and the unsupported ones, each with the path or the glob's match that led to it."""
    path = Path(os.path.expanduser(pattern))  # noqa: PTH111 (Path's own raises for a name that only starts with ~)
    if path.is_file():
        return {path: path}, {}
    matches = [path] if path.is_dir() else map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
    origins = {str(file): match for match in matches for file in _list_files(match, skipped)}
    selected, unsupported = select_media_files(origins, _open_regular_file)
    if not (selected or unsupported):
        skipped.append(
            InputSkipped(
                pattern, EMPTY_DIRECTORY_MESSAGE if path.is_dir() else NOT_FOUND_MESSAGE, UnsearchedReason.NOT_FOUND
            )
        )
    return {Path(source): origins[source] for source in selected}, {gap: origins[gap.source] for gap in unsupported}


def _open_regular_file(source: str) -> BinaryIO:
    """A pipe, a device or a broken link reads as empty, as opening a pipe would block."""
    path = Path(source)
    return path.open("rb") if path.is_file() else io.BytesIO()


def _is_inside(path: Path, resolved_directory: Path) -> bool:
    return path.resolve().is_relative_to(resolved_directory)


def _list_files(top: Path, skipped: list[InputSkipped]) -> Iterator[Path]:
    if not top.is_dir():
        yield top
        return

    def record_error(error: OSError) -> None:
        skipped.append(InputSkipped(error.filename, f"this folder cannot be opened: {error.strerror}"))

    yield from walk_files(top, _is_searched, record_error)


def _is_searched(directory: str) -> bool:
    return not directory.startswith(".") and directory.lower() not in THUMBNAIL_DIRECTORIES


def _get_capture_key(file: Path) -> tuple[Path, str]:
    """Returns the key that a file shares with its proxy. A GoPro's GX010001.MP4 has GL010001.LRV."""
    return file.parent, re.sub(r"^g[hx](?=\d{6}$)", "gl", file.stem.casefold())
