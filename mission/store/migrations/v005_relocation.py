"""Adds what relocation needs: which notes derive from telemetry, and the detector's threshold for each feed."""

import sqlite3

_SCHEMA = """
ALTER TABLE notes ADD COLUMN is_telemetry INTEGER NOT NULL DEFAULT 0;
UPDATE notes SET is_telemetry = 1 WHERE source IN (SELECT source FROM files) AND note NOT LIKE 'a copy of %'
    AND note NOT LIKE 'in an earlier scan: %' AND note NOT LIKE 'its interrupted scan %';
CREATE TABLE feed_thresholds (feed TEXT PRIMARY KEY, threshold REAL NOT NULL);
"""


def upgrade_store(store: sqlite3.Connection) -> None:
    store.executescript(_SCHEMA)
