"""The `drift_conditions` table: the mission's wind and current over time."""

from collections.abc import Iterable

from ...schemas import serialization
from ...schemas.forecast import Conditions
from .connection import Store


def add_conditions(store: Store, entries: Iterable[Conditions], replace_all: bool = False) -> None:
    """Stores `entries` in one transaction. With `replace_all`, it also deletes the existing ones."""
    with store:
        if replace_all:
            store.execute("DELETE FROM drift_conditions")
        rows = [(serialization.encode(entry),) for entry in entries]
        store.executemany("INSERT INTO drift_conditions (record) VALUES (?)", rows)


def delete_conditions(store: Store, entry_id: int) -> None:
    with store:
        store.execute("DELETE FROM drift_conditions WHERE id = ?", (entry_id,))


def read_conditions(store: Store) -> dict[int, Conditions]:
    """Returns the entries by id, in order of `start_s` and then of insertion."""
    rows = store.execute("SELECT id, record FROM drift_conditions ORDER BY id")
    entries = [(entry_id, serialization.decode(record, Conditions)) for entry_id, record in rows]
    return dict(sorted(entries, key=lambda entry: entry[1].start_s))
