"""The files that a mission was scanned from. Cameras reuse names and cards reuse paths, so content identifies them."""

import contextlib
import functools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import BinaryIO

from ...connectors.storage.digest import RangeReader, compute_digest, read_local_ranges
from ...schemas.feed import Feed, Listing
from ...schemas.text import escape_surrogates
from .connection import Store

DIGEST_THREADS = 8


@dataclass(frozen=True)
class InputFile:
    source: str  # as the user typed it
    path: bytes  # absolute, or a URL
    size: int
    modified: float
    digest: str | None  # None if it is empty or cannot be read

    @property
    def metadata_key(self) -> str:
        """Identifies a file that has no digest."""
        return get_metadata_key(self.path, self.size, self.modified)

    @property
    def key(self) -> str:
        return self.digest or self.metadata_key


def get_metadata_key(path: bytes, size: int, modified: float) -> str:
    """Omits the directory, which changes when a card is mounted elsewhere."""
    return f"{escape_surrogates(PurePath(os.fsdecode(path)).name)}/{size}/{modified!r}"


def inspect_files(feeds: Sequence[Feed], read_ranges: RangeReader) -> list[InputFile]:
    """Returns the metadata and digest of each of the feeds' files."""
    with ThreadPoolExecutor(DIGEST_THREADS) as executor:
        arguments = [(source, feed.listing, read_ranges) for feed in feeds for source in feed.sources]
        return list(executor.map(lambda values: _inspect_file(*values), arguments))


def find_duplicates(files: Sequence[InputFile], open_file: Callable[[str], BinaryIO]) -> dict[str, str]:
    """Maps the source of each redundant copy to that of the copy to scan: the first with the most sidecar files.

    Only readable media counts. Failed recordings can be identical, as when they are all zeros, and each is a gap.
    """
    from ...connectors.media.content import Content, classify_content

    @functools.cache
    def count_stems(directory: Path) -> Counter[str]:
        return Counter(path.stem.casefold() for path in directory.glob("*"))

    copies: dict[str, list[str]] = defaultdict(list)
    for file in files:
        if file.digest:
            copies[file.digest].append(file.source)
    duplicates = {}
    for sources in (sources for sources in copies.values() if len(sources) > 1):
        chosen = max(sources, key=lambda source: count_stems(Path(source).parent)[Path(source).stem.casefold()])
        with contextlib.suppress(OSError), open_file(chosen) as stream:
            if classify_content(stream) in (Content.PHOTO, Content.VIDEO):
                duplicates |= {source: chosen for source in sources if source != chosen}
    return duplicates


def read_file_rows(store: Store) -> list[tuple[str, int, str, str | None, str]]:
    """Returns the feed, position, source, digest and metadata key of each stored file, by feed and position."""
    rows = store.execute(
        """SELECT name, position, source, digest, path, size, modified
           FROM feeds JOIN files ON name = feed ORDER BY feeds.rowid, position"""
    )
    return [
        (feed, position, source, digest, get_metadata_key(*metadata))
        for feed, position, source, digest, *metadata in rows
    ]


def save_file(store: Store, feed: str, position: int, file: InputFile) -> None:
    """Records `file` as a copy of the feed's file at `position`, unless its source already names another one."""
    store.execute(
        """INSERT INTO files (feed, source, path, size, modified, position, digest) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
           ON CONFLICT DO UPDATE SET (path, size, modified, digest) = (?3, ?4, ?5, coalesce(?7, digest))
           WHERE position = ?6""",
        (feed, escape_surrogates(file.source), file.path, file.size, file.modified, position, file.digest),
    )


def save_missing_digests(store: Store, files: Sequence[InputFile]) -> None:
    """Adds the digest to each stored file that lacks one, as all from version 1 do, if it may be among `files`."""
    digests, sizes = {file.metadata_key: file.digest for file in files}, {file.size for file in files}
    rows = store.execute("SELECT rowid, path, size, modified FROM files WHERE digest IS NULL").fetchall()
    for row_id, path, size, modified in rows:
        digest = digests.get(get_metadata_key(path, size, modified))
        if size in sizes and _read_metadata(os.fsdecode(path)) == (size, modified):
            digest = compute_digest(os.fsdecode(path), size, read_local_ranges)
        store.execute("UPDATE files SET digest = ? WHERE rowid = ?", (digest, row_id))


def find_source_file(store: Store, feed: str, source: str) -> str | None:
    """Returns a local path that holds the scanned file: its stored path, its name as typed, or a known copy."""
    rows = store.execute(
        """SELECT path, source, size, modified, digest FROM files
           WHERE feed = ?1 AND position = (SELECT position FROM files WHERE (feed, source) = (?1, ?2))""",
        (feed, source),
    )
    for path, typed_path, size, modified, digest in rows.fetchall():
        for candidate in (os.fsdecode(path), typed_path):
            if (metadata := _read_metadata(candidate)) == (size, modified):
                return candidate
            is_same_size = metadata and metadata[0] == size
            if digest and is_same_size and compute_digest(candidate, size, read_local_ranges) == digest:
                return candidate
    return None


def _inspect_file(source: str, listing: Listing, read_ranges: RangeReader) -> InputFile:
    if source in listing:
        path, (size, modified) = source.encode(), listing[source]
    else:
        path, (size, modified) = os.fsencode(Path(source).resolve()), _read_metadata(source) or (0, 0.0)
    return InputFile(source, path, size, float(modified), compute_digest(source, size, read_ranges))


def _read_metadata(path: str) -> tuple[int, float] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime
