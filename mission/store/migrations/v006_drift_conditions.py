"""Adds the wind and current that operators enter."""

import sqlite3

_SCHEMA = "CREATE TABLE drift_conditions (id INTEGER PRIMARY KEY AUTOINCREMENT, record BLOB NOT NULL);"


def upgrade_store(store: sqlite3.Connection) -> None:
    store.executescript(_SCHEMA)
