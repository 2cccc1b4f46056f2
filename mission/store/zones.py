"""The `ignore_zones` table. A removed zone keeps its row, as a record of what was ignored and when."""

from ...schemas import serialization
from ...schemas.zone import IgnoreZone
from .connection import Store


def read_ignore_zones(store: Store, include_removed: bool = False) -> list[IgnoreZone]:
    """Returns the zones, oldest first."""
    rows = store.execute("SELECT record FROM ignore_zones ORDER BY id")
    zones = (serialization.decode(record, IgnoreZone) for (record,) in rows)
    return [zone for zone in zones if include_removed or zone.removed_at is None]


def read_next_zone_id(store: Store) -> int:
    return store.execute("SELECT coalesce(max(id), 0) + 1 FROM ignore_zones").fetchone()[0]


def save_zone(store: Store, zone: IgnoreZone, request_id: str | None) -> None:
    """Inserts a new `zone`, or stores the removal of an existing one."""
    query = """INSERT INTO ignore_zones VALUES (?1, ?2, ?3, NULL)
               ON CONFLICT DO UPDATE SET (record, removal_request_id) = (?2, ?3)"""
    store.execute(query, (zone.id, serialization.encode(zone), request_id))


def find_zone_request(store: Store, request_id: str | None) -> IgnoreZone | None:
    """Returns the zone that an earlier attempt of the same request added or removed."""
    query = "SELECT record FROM ignore_zones WHERE ? IN (request_id, removal_request_id)"
    row = store.execute(query, (request_id,)).fetchone()
    return row and serialization.decode(row[0], IgnoreZone)
