"""Adds what the report gives: the fields that a crew enters, the viewed tracks, and the detector of each feed."""

import sqlite3

_SCHEMA = """
CREATE TABLE incident (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE viewed_tracks (feed TEXT, track INTEGER, PRIMARY KEY (feed, track));  -- tentative, and opened on the page
CREATE TABLE feed_detectors (  -- a feed that was resumed may have several
    feed TEXT, version TEXT, model TEXT, sensitivity TEXT,
    PRIMARY KEY (feed, version, model, sensitivity)
);
"""


def upgrade_store(store: sqlite3.Connection) -> None:
    store.executescript(_SCHEMA)
