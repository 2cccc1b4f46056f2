"""Adds the mission's target, the scans that the home page can resume, and the source and clock of each live feed."""

import sqlite3

_SCHEMA = """
CREATE TABLE search_target (id INTEGER PRIMARY KEY CHECK (id = 1), target TEXT NOT NULL);
CREATE TABLE pending_scans (id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL UNIQUE, settings TEXT NOT NULL);
CREATE TABLE feed_origins (
    feed TEXT PRIMARY KEY,
    source TEXT NOT NULL,  -- without credentials
    started_at REAL  -- the Unix time of the feed's time 0; NULL if its video may have waited in a broker
);
"""


def upgrade_store(store: sqlite3.Connection) -> None:
    store.executescript(_SCHEMA)
