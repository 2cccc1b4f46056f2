"""Clips on disk at both ends of a broker, so that an outage or a restart loses none."""

import shutil
import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...schemas.errors import StorageError, UnsupportedVersionError
from ..sources.stream_clock import get_monotonic_time
from .messages import MAX_CLIP_BYTES, InvalidMessageError, MessageChunk, decode_chunk
from .reassembly import CHUNK_OVERHEAD_BYTES

FORMAT_VERSION = 1
MAX_REJECTED_COUNT, MAX_REJECTED_BYTES = 100, 100_000  # the rejected messages retained, and the prefix of each
MAX_BATCH_BYTES = 1_000_000
MAX_INCOMPLETE_BYTES = 4 * MAX_CLIP_BYTES  # of clips that lack a chunk, in a full inbox
RESERVED_DISK_BYTES = 200_000_000  # left free for the mission's store
MIN_QUEUE_BYTES = 20_000_000  # that a queue may take even from the reserve

# The stored names: `flight` is a session's id, `parts` holds chunks, and `whole` lists the complete clips.
_INBOX_TABLES = """
    CREATE TABLE parts (
        flight TEXT, clip INTEGER, parts INTEGER, part INTEGER, data BLOB NOT NULL,
        PRIMARY KEY (flight, clip, parts, part));
    CREATE TABLE whole (
        flight TEXT, clip INTEGER, parts INTEGER NOT NULL, feed TEXT NOT NULL, arrived REAL NOT NULL,
        PRIMARY KEY (flight, clip));
    CREATE TABLE done (flight TEXT, clip INTEGER, PRIMARY KEY (flight, clip)) WITHOUT ROWID;
    CREATE TABLE rejects (id INTEGER PRIMARY KEY AUTOINCREMENT, reason TEXT NOT NULL, body BLOB NOT NULL);"""
_OUTBOX_TABLES = "CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, body BLOB NOT NULL);"


class PendingClip(NamedTuple):
    clip_index: int
    arrived_at: float
    missing_count: int  # of the clips before it that were never complete


class _DiskQueue:
    def __init__(self, path: Path, tables: str, max_bytes: float) -> None:
        self._lock, self._directory, self._max_bytes = threading.RLock(), path.parent, max_bytes
        try:
            self._db = sqlite3.connect(path, timeout=60, check_same_thread=False)
            if self._fetch_value("PRAGMA user_version") == 0:
                self._db.execute("PRAGMA auto_vacuum = FULL")  # or the file would keep the size of its longest outage
                self._db.executescript(f"BEGIN; {tables} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
            self._db.execute("PRAGMA journal_mode = WAL")
        except sqlite3.Error as error:
            raise StorageError(f"{path}: {error}") from error
        if self._fetch_value("PRAGMA user_version") != FORMAT_VERSION:
            raise UnsupportedVersionError(f"{path}: it was made by another version of seaspot")

    @property
    def is_full(self) -> bool:
        used_bytes = self._fetch_value(
            """SELECT (page_count - freelist_count) * page_size
               FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        )
        return used_bytes > self._max_bytes or (used_bytes > MIN_QUEUE_BYTES and is_disk_low(self._directory))

    def _fetch_rows(self, query: str, *parameters: Any) -> list[Any]:
        with self._lock:
            return self._db.execute(query, parameters).fetchall()

    def _fetch_value(self, query: str, *parameters: Any) -> Any:
        return self._fetch_rows(query, *parameters)[0][0]


class Outbox(_DiskQueue):
    """An uplink's unpublished clips. They are stored unsplit, as the broker's size limit may change."""

    def __init__(self, path: Path, max_bytes: float) -> None:
        super().__init__(path, _OUTBOX_TABLES, max_bytes)

    def __len__(self) -> int:
        return self._fetch_value("SELECT (SELECT max(id) FROM messages) - (SELECT min(id) FROM messages) + 1") or 0

    def put_message(self, message: bytes) -> int:
        """Appends a message. Returns how many of the oldest were evicted to make room."""
        evicted_count = 0
        with self._lock:
            with self._db:
                self._db.execute("INSERT INTO messages (body) VALUES (?)", (message,))
            while self.is_full and len(self) > 1:
                self.delete_through(self._fetch_value("SELECT min(id) FROM messages"))
                self._fetch_rows("PRAGMA wal_checkpoint")  # disk space is released only by a checkpoint
                evicted_count += 1
        return evicted_count

    def read_oldest(self) -> dict[int, bytes]:
        """Returns a batch of the oldest messages, by id."""
        batch: dict[int, bytes] = {}
        for (message_id,) in self._fetch_rows("SELECT id FROM messages ORDER BY id LIMIT 50"):
            for (body,) in self._fetch_rows("SELECT body FROM messages WHERE id = ?", message_id):
                if batch and len(body) + sum(map(len, batch.values())) > MAX_BATCH_BYTES:
                    return batch
                batch[message_id] = body
        return batch

    def delete_through(self, message_id: int) -> None:
        with self._lock, self._db:
            self._db.execute("DELETE FROM messages WHERE id <= ?", (message_id,))


class Inbox(_DiskQueue):
    """The chunks that a broker has delivered. Of an analyzed clip only the index is retained, for deduplication."""

    def __init__(self, path: Path, max_bytes: float) -> None:
        super().__init__(path, _INBOX_TABLES, max_bytes)

    def put_messages(self, messages: Sequence[bytes]) -> list[InvalidMessageError]:
        """Stores messages in one transaction. Returns the error of each that was rejected."""
        errors = []
        with self._lock, self._db:
            for message in messages:
                try:
                    self._insert_chunk(decode_chunk(message))
                except InvalidMessageError as error:
                    self._insert_rejected(error, message)
                    errors.append(error)
            if messages and self.is_full:
                self._evict_incomplete_clips()
        return errors

    def save_rejected(self, error: InvalidMessageError, body: bytes) -> None:
        with self._lock, self._db:
            self._insert_rejected(error, body)

    def count_rejected(self) -> int:
        return self._fetch_value("SELECT coalesce(max(id), 0) FROM rejects")

    def list_sessions(self) -> list[tuple[str, str]]:
        """Returns the id and feed name of each session that has a complete clip, in order of arrival."""
        return self._fetch_rows("SELECT flight, feed FROM whole GROUP BY flight ORDER BY min(rowid)")

    def find_next_clip(self, session_id: str, min_index: int) -> PendingClip | None:
        """Returns the first complete clip whose index is at least `min_index`."""
        query = "SELECT clip, arrived FROM whole WHERE flight = ? AND clip >= ? ORDER BY clip LIMIT 1"
        for clip_index, arrived_at in self._fetch_rows(query, session_id, min_index):
            query = "SELECT count(*) FROM done WHERE flight = ? AND clip >= ? AND clip < ?"
            done_count = self._fetch_value(query, session_id, min_index, clip_index)
            return PendingClip(clip_index, arrived_at, clip_index - min_index - done_count)
        return None

    def read_clip(self, session_id: str, clip_index: int) -> bytes:
        query = """SELECT data FROM parts JOIN whole USING (flight, clip, parts)
                   WHERE flight = ? AND clip = ? ORDER BY part"""
        return b"".join(data for (data,) in self._fetch_rows(query, session_id, clip_index))

    def mark_done(self, session_id: str, clip_index: int) -> None:
        with self._lock, self._db:
            for table in ("parts", "whole"):
                self._db.execute(f"DELETE FROM {table} WHERE flight = ? AND clip = ?", (session_id, clip_index))
            self._db.execute("INSERT OR IGNORE INTO done VALUES (?, ?)", (session_id, clip_index))

    def _insert_chunk(self, chunk: MessageChunk) -> None:
        key = chunk.session_id, chunk.clip_index, chunk.chunk_count
        if self._fetch_rows("SELECT 1 FROM done WHERE flight = ? AND clip = ?", *key[:2]):
            return
        self._db.execute("INSERT OR IGNORE INTO parts VALUES (?, ?, ?, ?, ?)", (*key, chunk.chunk_index, chunk.data))
        stored_count = self._fetch_value("SELECT count(*) FROM parts WHERE (flight, clip, parts) = (?, ?, ?)", *key)
        if stored_count == chunk.chunk_count:
            row = *key, chunk.feed, get_monotonic_time()
            self._db.execute("INSERT OR IGNORE INTO whole VALUES (?, ?, ?, ?, ?)", row)

    def _evict_incomplete_clips(self) -> None:
        """Nothing else frees the chunks of clips that never complete. Their sessions report the gaps."""
        self._db.execute(
            """DELETE FROM parts WHERE rowid IN (SELECT id FROM (
                   SELECT rowid AS id, sum(length(data) + ?) OVER (ORDER BY rowid DESC) AS newer_bytes FROM parts p
                   WHERE NOT EXISTS (SELECT 1 FROM whole w WHERE (w.flight, w.clip) = (p.flight, p.clip))
               ) WHERE newer_bytes > ?)""",
            (CHUNK_OVERHEAD_BYTES, MAX_INCOMPLETE_BYTES),
        )

    def _insert_rejected(self, error: InvalidMessageError, body: bytes) -> None:
        row = str(error), body[:MAX_REJECTED_BYTES]
        row_id = self._db.execute("INSERT INTO rejects (reason, body) VALUES (?, ?)", row).lastrowid
        self._db.execute("DELETE FROM rejects WHERE id <= ? - ?", (row_id, MAX_REJECTED_COUNT))


def is_disk_low(directory: Path) -> bool:
    return shutil.disk_usage(directory).free < RESERVED_DISK_BYTES
