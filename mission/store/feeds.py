"""The `feeds` table, and the tables that describe a feed's scan: `feed_plans`, `sequels` and `runs`."""

import contextlib
import json
import sqlite3
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from .connection import Store


class FeedRow(NamedTuple):
    name: str
    identity: str  # a digest of a recorded feed's files; that of a live or remote feed contains a slash
    settings: str  # canonical JSON
    is_finished: bool

    @property
    def flags(self) -> dict[str, Any]:
        """The decoded `settings`. A live feed may have none."""
        return json.loads(self.settings) if self.settings.startswith("{") else {}

    @property
    def is_live(self) -> bool:
        return "/" in self.identity

    @property
    def is_remote(self) -> bool:
        """Whether the feed is searched elsewhere, and only its alerts arrive."""
        return self.identity.startswith("remote/")


def read_feeds(store: Store) -> dict[str, FeedRow]:
    """Returns every feed by name, in order of registration."""
    rows = store.execute("SELECT name, identity, settings, finished FROM feeds ORDER BY rowid")
    return {name: FeedRow(name, identity, settings, bool(finished)) for name, identity, settings, finished in rows}


def read_feed_names_unmigrated(store_path: Path) -> list[str]:
    """Returns the feeds of a store of any version. A missing or corrupt store has none."""
    uri = f"{store_path.resolve().as_uri()}?mode=rw"
    with contextlib.suppress(sqlite3.DatabaseError), contextlib.closing(sqlite3.connect(uri, uri=True)) as store:
        return [name for (name,) in store.execute("SELECT name FROM feeds")]
    return []


def read_min_scores(store: Store) -> dict[str, float]:
    """Returns each feed's minimum score for exported detections, in order of registration."""
    return dict(store.execute("SELECT name, min_score FROM feeds ORDER BY rowid"))


def insert_feed(store: Store, name: str, identity: str, settings: str, min_score: float) -> None:
    row = name, identity, settings, min_score
    store.execute("INSERT INTO feeds (name, identity, settings, min_score) VALUES (?, ?, ?, ?)", row)


def update_feed_settings(store: Store, name: str, settings: str, min_score: float) -> None:
    store.execute("UPDATE feeds SET settings = ?, min_score = ? WHERE name = ?", (settings, min_score, name))


def delete_feed(store: Store, name: str) -> None:
    """Deletes a feed that has no windows, and the rows of its files."""
    store.execute("DELETE FROM feeds WHERE name = ?", (name,))
    store.execute("DELETE FROM files WHERE feed = ?", (name,))


def mark_feed_started(store: Store, name: str, duration_s: float) -> None:
    """Records the start of a scan of the feed, with its planned duration, and resets the mapping of track ids."""
    store.execute("UPDATE feeds SET finished = 0 WHERE name = ?", (name,))
    store.execute("DELETE FROM track_aliases WHERE feed = ?", (name,))
    store.execute(
        """INSERT OR REPLACE INTO feed_plans
           SELECT ?1, ?2, coalesce(max(track), 0) FROM tracks WHERE feed = ?1 AND track > 0""",
        (name, duration_s),
    )


def mark_feeds_finished(store: Store, feeds: Sequence[str], started_at: float) -> None:
    """Marks `feeds` as finished and records the run, which began at the Unix time `started_at`, in one transaction."""
    with store:
        store.executemany("UPDATE feeds SET finished = 1 WHERE name = ?", [(name,) for name in feeds])
        timestamp = datetime.fromtimestamp(started_at, UTC).isoformat(timespec="seconds")
        store.execute("INSERT INTO runs VALUES (?, ?)", (timestamp, time.time() - started_at))


def read_run_duration_s(store: Store) -> float:
    """Returns the total wall-clock time of the mission's finished runs."""
    return store.execute("SELECT total(seconds) FROM runs").fetchone()[0]


def read_planned_duration_s(store: Store, name: str) -> float | None:
    """Returns the feed's duration, which is 0 for photos, or None if no scan of it has started."""
    row = store.execute("SELECT duration_s FROM feed_plans WHERE feed = ?", (name,)).fetchone()
    return row and row[0]


def read_track_offset(store: Store, name: str) -> int:
    """Returns the highest track id that the feed had when its latest scan started."""
    row = store.execute("SELECT track_offset FROM feed_plans WHERE feed = ?", (name,)).fetchone()
    return row[0] if row else 0


def count_feed_files(store: Store, name: str) -> int:
    """Counts copies of one file once."""
    return store.execute("SELECT count(DISTINCT position) FROM files WHERE feed = ?", (name,)).fetchone()[0]


def save_continuations(store: Store, pairs: Iterable[tuple[str, str]]) -> None:
    """Stores each pair of an earlier and a later feed that a camera split from one recording."""
    with store:
        store.executemany("INSERT OR REPLACE INTO sequels VALUES (?, ?)", pairs)


def read_continuations(store: Store, name: str) -> list[tuple[str, str]]:
    """Returns the pairs of an earlier and a later feed that include the feed `name`."""
    return store.execute("SELECT earlier, later FROM sequels WHERE ? IN (earlier, later)", (name,)).fetchall()
