"""The alert outbox: the revision of each contact that each destination has, and the state of each destination."""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass

from .connection import Store

HEARTBEAT_TIMEOUT_S = 150.0  # longer than a dispatcher can block on two alerts; after it, the process is taken as dead

_OUTBOX = "contacts c LEFT JOIN delivered_alerts d ON (d.destination, d.contact_id) = (?, c.id)"
_IS_UNDELIVERED = "c.revision > coalesce(d.revision, 0)"


@dataclass(frozen=True)
class DeliveryStatus:
    destination: str  # its URL without secrets
    error: str  # of the latest attempt; empty if that succeeded
    failing_since: float | None  # Unix time
    pending_count: int  # contacts whose latest revision it lacks
    is_running: bool  # whether a watch or `seaspot deliver` is sending to it

    @property
    def warning(self) -> str | None:
        """The text that crews read, or None if nothing is wrong."""
        if self.is_running and self.error:
            return f"Alerts to {self.destination} are failing ({self.error}). Undelivered: {self.pending_count}."
        if not self.is_running and self.pending_count:
            cause = f" ({self.error})" if self.error else ""
            advice = "Send them with seaspot deliver."
            return f"Alerts not delivered to {self.destination}{cause}: {self.pending_count}. {advice}"
        return None


def read_delivery_statuses(store: Store) -> list[DeliveryStatus]:
    rows = store.execute("SELECT key, name, error, failing_since, heartbeat_at FROM destinations ORDER BY rowid")
    return [
        DeliveryStatus(
            name,
            error,
            failing_since,
            count_undelivered(store, key),
            heartbeat_at is not None and time.time() - heartbeat_at < HEARTBEAT_TIMEOUT_S,
        )
        for key, name, error, failing_since, heartbeat_at in rows.fetchall()
    ]


def write_destination_state(store: Store, key: str, name: str, error: str, is_running: bool) -> None:
    query = """INSERT INTO destinations VALUES (?1, ?2, ?3, iif(?3 = '', NULL, ?4), iif(?5, ?4, NULL))
               ON CONFLICT DO UPDATE SET error = ?3, heartbeat_at = excluded.heartbeat_at,
                   failing_since = iif(?3 = '', NULL, coalesce(failing_since, ?4))"""
    with store:
        store.execute(query, (key, name, error, time.time(), is_running))


def remove_other_destinations(store: Store, keys: Collection[str]) -> list[tuple[str, int]]:
    """Deletes the states of destinations not in `keys`, and returns the name and undelivered count of each."""
    rows = [row for row in store.execute("SELECT key, name FROM destinations").fetchall() if row[0] not in keys]
    with store:
        store.executemany("DELETE FROM destinations WHERE key = ?", [(key,) for key, _ in rows])
    return [(name, count_undelivered(store, key)) for key, name in rows]


def count_undelivered(store: Store, key: str) -> int:
    return store.execute(f"SELECT count(*) FROM {_OUTBOX} WHERE {_IS_UNDELIVERED}", (key,)).fetchone()[0]


def read_due_contact_ids(store: Store, key: str, refresh_interval_s: float = math.inf) -> list[int]:
    """Returns contacts never sent, then those changed since, then those last sent over `refresh_interval_s` ago."""
    query = f"""SELECT c.id FROM {_OUTBOX} WHERE {_IS_UNDELIVERED} OR abs(? - d.sent_at) > ?
                ORDER BY d.revision IS NOT NULL, d.revision = c.revision, c.id"""
    return [contact_id for (contact_id,) in store.execute(query, (key, time.time(), refresh_interval_s))]


def read_contact_ids_after(store: Store, contact_id: int) -> list[int]:
    return [row[0] for row in store.execute("SELECT id FROM contacts WHERE id > ? ORDER BY id", (contact_id,))]


def record_delivery(store: Store, key: str, contact_id: int, revision: int) -> None:
    with store:
        row = key, contact_id, revision, time.time()
        store.execute("INSERT OR REPLACE INTO delivered_alerts VALUES (?, ?, ?, ?)", row)
