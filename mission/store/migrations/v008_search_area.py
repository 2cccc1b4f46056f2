"""Adds the assigned area, and what a POD map needs: each feed's curve, and each footprint's calibrated pose."""

import sqlite3

_SCHEMA = """
CREATE TABLE search_area (id INTEGER PRIMARY KEY AUTOINCREMENT, record BLOB NOT NULL);
CREATE TABLE feed_pod_curves (feed TEXT PRIMARY KEY, record BLOB NOT NULL);
ALTER TABLE places ADD COLUMN pose BLOB;
"""


def upgrade_store(store: sqlite3.Connection) -> None:
    store.executescript(_SCHEMA)
