"""Stores the gaps that no window records, such as an unreadable file, and closes those that a later scan resolves."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from ...connectors.storage.digest import RangeReader, compute_digest, get_digest_size
from ...schemas.events import InputSkipped, Notice
from ...schemas.text import escape_surrogates
from ...schemas.unsearched import UnsearchedReason
from .connection import Store
from .notices import save_notice
from .source_files import InputFile

NO_FILE = ""  # the file key of a gap in a live feed, or of an input that is not a file
UNKNOWN_FILE = "unknown"  # the file key of every gap that version 1 stored
MIN_PREFIX_BYTES = 4096  # a shorter prefix may be a header that different recordings share


def save_gap(store: Store, gap: InputSkipped, file_key: str = NO_FILE) -> None:
    row = gap.source, gap.reason, gap.code, gap.start_s, gap.end_s, file_key
    store.execute("INSERT OR IGNORE INTO skipped VALUES (?, ?, ?, ?, ?, ?)", row)


def read_gaps(store: Store) -> list[tuple[InputSkipped, str | None]]:
    """Returns each stored gap, oldest first, with the key of its file if that is known."""
    rows = store.execute("SELECT source, reason, code, start_s, end_s, file_key FROM skipped ORDER BY rowid")
    return [
        (
            InputSkipped(source, reason, UnsearchedReason(code), start_s, end_s),
            None if key in (NO_FILE, UNKNOWN_FILE) else key,
        )
        for source, reason, code, start_s, end_s, key in rows
    ]


def has_file_records(store: Store) -> bool:
    """Whether the mission has a gap or a window that belongs to an input file."""
    query = "SELECT 1 FROM skipped WHERE file_key != '' UNION ALL SELECT 1 FROM windows JOIN files USING (feed)"
    return store.execute(query).fetchone() is not None


def replace_input_gaps(
    store: Store,
    gaps: Sequence[InputSkipped],
    input_files: Sequence[InputFile],
    started_sources: set[str],
    read_ranges: RangeReader,
) -> None:
    """Stores the `gaps` that planning found in the inputs, and closes the earlier ones that this scan resolves.

    A gap in a file closes only if `started_sources`, whose scan has started, hold the same content, or a complete copy
    of a partial file. A mistyped name closes when any scan starts. A closed gap becomes a note.
    """
    keys_by_source = {escape_surrogates(file.source): file.key for file in input_files}
    files = [file for file in input_files if file.source in started_sources]
    file_keys = {key for file in files for key in (file.key, file.metadata_key)}
    started_paths = (PurePath(escape_surrogates(source)) for source in started_sources)
    reached_paths = {path for started_path in started_paths for path in (started_path, *started_path.parents)}
    files_by_name: dict[str, list[InputFile]] = defaultdict(list)
    for file in files:
        files_by_name[PurePath(escape_surrogates(file.source)).name].append(file)
    current_gaps = {(gap.source, gap.reason) for gap in gaps}

    def is_replaced(source: str, reason: str, code: str, file_key: str) -> bool:
        if code == UnsearchedReason.NOT_FOUND:
            return bool(files) or (source, reason) in current_gaps
        if file_key == UNKNOWN_FILE:
            return (source, reason) in current_gaps
        if file_key == NO_FILE:  # a directory or a link that could not be opened
            return code == UnsearchedReason.UNREADABLE and PurePath(source) in reached_paths
        candidates = files_by_name.get(PurePath(source).name, [])
        return file_key in file_keys or any(_starts_with(file, file_key, read_ranges) for file in candidates)

    with store:
        rows = store.execute("SELECT rowid, source, reason, code, file_key FROM skipped").fetchall()
        for row_id, source, reason, code, file_key in rows:
            if is_replaced(source, reason, code, file_key):
                store.execute("DELETE FROM skipped WHERE rowid = ?", (row_id,))
                if (source, reason) not in current_gaps:
                    save_notice(store, Notice(source, f"in an earlier scan: {reason}"))
        for gap in gaps:
            save_gap(store, gap, keys_by_source.get(gap.source, NO_FILE))


def _starts_with(file: InputFile, file_key: str, read_ranges: RangeReader) -> bool:
    """Whether `file_key` is the digest of a prefix of `file`, as it is after an incomplete copy."""
    if "/" in file_key:  # a metadata key
        return False
    size = get_digest_size(file_key)
    return MIN_PREFIX_BYTES <= size < file.size and compute_digest(file.source, size, read_ranges) == file_key
