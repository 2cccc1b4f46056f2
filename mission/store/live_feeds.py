"""The queries of a watch: registering live feeds, following their progress, and identifying them in alerts."""

import itertools
from typing import NamedTuple

from ...schemas.events import Notice
from ...schemas.position import LatLon
from ...schemas.unsearched import UnsearchedReason
from .connection import Store

REMOTE_IDENTITY_PREFIX = "remote/"  # of a feed that another machine searches, and whose alerts are received


class LastWindow(NamedTuple):
    source: str
    sequence: int
    end_s: float


def register_live_feed(store: Store, name: str, identity: str, min_score: float, settings: str = "live") -> str:
    """Inserts a feed under `name`, with a suffix if that is taken, and returns the name used.

    The name must be new, as the feed's windows and tracks are numbered from 0. `settings` is from `encode_settings`,
    where this machine applies telemetry settings to the feed's poses.
    """
    with store:
        store.execute("BEGIN IMMEDIATE")
        used_names = {used_name.casefold() for (used_name,) in store.execute("SELECT name FROM feeds")}
        candidates = itertools.chain([name], (f"{name}-{suffix}" for suffix in itertools.count(2)))
        unique_name = next(candidate for candidate in candidates if candidate.casefold() not in used_names)
        row = unique_name, identity, settings, min_score
        store.execute("INSERT INTO feeds (name, identity, settings, min_score) VALUES (?, ?, ?, ?)", row)
        store.execute("INSERT OR REPLACE INTO feed_base_names VALUES (?, ?)", (unique_name, name))
    return unique_name


def read_base_names(store: Store) -> dict[str, str]:
    """Returns the `name` that `register_live_feed` got for each feed, which is the same after a restart."""
    return dict(store.execute("SELECT feed, base_name FROM feed_base_names"))


def mark_live_feed_finished(store: Store, feed: str) -> None:
    with store:
        store.execute("UPDATE feeds SET finished = 1 WHERE name = ?", (feed,))


def find_feed_name(store: Store, identity: str) -> str | None:
    row = store.execute("SELECT name FROM feeds WHERE identity = ?", (identity,)).fetchone()
    return row and row[0]


def read_feed_identity(store: Store, feed: str) -> str:
    return store.execute("SELECT identity FROM feeds WHERE name = ?", (feed,)).fetchone()[0]


def read_address_keys(store: Store) -> set[str]:
    """Returns the first component of every feed's identity, which for a live feed is its `Address.key`."""
    return {identity.partition("/")[0] for (identity,) in store.execute("SELECT identity FROM feeds")}


def read_last_windows(store: Store, address_key: str) -> dict[str, LastWindow]:
    """Returns the last window of each feed that was watched at `address_key`, by feed name."""
    query = """SELECT feed, source, max(sequence), end_s FROM windows
               WHERE feed IN (SELECT name FROM feeds WHERE substr(identity, 1, length(?1)) = ?1) GROUP BY feed"""
    return {feed: LastWindow(*columns) for feed, *columns in store.execute(query, (f"{address_key}/",))}


def read_window_interval(store: Store, feed: str, sequence: int) -> tuple[float, float] | None:
    """Returns a stored window's `start_s` and `end_s`."""
    query = "SELECT start_s, end_s FROM windows WHERE (feed, sequence) = (?, ?)"
    return store.execute(query, (feed, sequence)).fetchone()


def read_latest_unsearched_reasons(store: Store, feed: str, window_count: int) -> list[UnsearchedReason | None]:
    """Returns the reasons of a feed's latest windows, newest first. A searched window gives None."""
    query = "SELECT unsearched FROM windows WHERE feed = ? ORDER BY sequence DESC LIMIT ?"
    return [UnsearchedReason(code) if code else None for (code,) in store.execute(query, (feed, window_count))]


def read_latest_aircraft_position(store: Store, feed: str) -> LatLon | None:
    query = "SELECT latitude, longitude FROM places WHERE feed = ? ORDER BY sequence DESC LIMIT 1"
    row = store.execute(query, (feed,)).fetchone()
    return row and LatLon(*row)


def count_feed_contacts(store: Store, feed: str) -> int:
    query = "SELECT count(DISTINCT contact) FROM tracks WHERE contact > 0 AND +feed = ?"  # + selects the contact index
    return store.execute(query, (feed,)).fetchone()[0]


def read_notices_after(store: Store, notice_id: int) -> dict[int, Notice]:
    """Returns the notices stored after `notice_id`, by id, oldest first."""
    query = "SELECT rowid, source, note, is_urgent FROM notes WHERE rowid > ? ORDER BY rowid"
    rows = store.execute(query, (notice_id,)).fetchall()
    return {row_id: Notice(source, note, is_urgent=bool(is_urgent)) for row_id, source, note, is_urgent in rows}
