"""Creates the version 1 tables. A `record` is a MessagePack map; the other columns repeat parts of it."""

import sqlite3

TABLES = """
CREATE TABLE feeds (
    name TEXT PRIMARY KEY,
    identity TEXT NOT NULL,  -- a digest of its files, to know the same footage again
    settings TEXT NOT NULL,  -- those that change what is found
    min_score REAL NOT NULL,  -- for detections.jsonl
    finished INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE files (  -- of each recorded feed. `source` is as the user typed it, and `path` is absolute
    feed TEXT, source TEXT, path BLOB NOT NULL, size INTEGER NOT NULL, modified REAL NOT NULL,
    PRIMARY KEY (feed, source)
);
CREATE INDEX files_by_path ON files (path);
CREATE TABLE sequels (earlier TEXT PRIMARY KEY, later TEXT NOT NULL);  -- feeds that are cut from one recording
CREATE TABLE runs (started_at TEXT NOT NULL, seconds REAL NOT NULL);
CREATE TABLE windows (
    feed TEXT, sequence INTEGER, source TEXT NOT NULL, start_s REAL NOT NULL, end_s REAL NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, is_photo INTEGER NOT NULL,
    frames_read INTEGER NOT NULL, frames_analysed INTEGER NOT NULL, frames_dropped INTEGER NOT NULL,
    unsearched TEXT, record BLOB NOT NULL,
    PRIMARY KEY (feed, sequence)
);
CREATE TABLE closeups (
    feed TEXT, sequence INTEGER, sighting INTEGER, frame INTEGER, jpeg BLOB NOT NULL,
    PRIMARY KEY (feed, sequence, sighting, frame)
);
CREATE TABLE overviews (feed TEXT, sequence INTEGER, jpeg BLOB NOT NULL, PRIMARY KEY (feed, sequence));
CREATE TABLE places (  -- each window that has a pose
    feed TEXT, sequence INTEGER, latitude REAL NOT NULL, longitude REAL NOT NULL, footprint BLOB,
    PRIMARY KEY (feed, sequence)
);
CREATE TABLE fixes (
    feed TEXT, sequence INTEGER, sighting INTEGER, record BLOB NOT NULL,
    PRIMARY KEY (feed, sequence, sighting)
);
CREATE TABLE sightings (  -- each window that a track was seen in
    feed TEXT, track INTEGER, sequence INTEGER, sighting INTEGER NOT NULL, score REAL NOT NULL, record BLOB NOT NULL,
    PRIMARY KEY (feed, track, sequence)
);
CREATE INDEX best_sightings ON sightings (feed, track, score DESC);
CREATE INDEX sightings_in_window ON sightings (feed, sequence);
CREATE TABLE tracks (  -- as of the latest window, but with the highest score that it reached
    feed TEXT, track INTEGER, sequence INTEGER NOT NULL, score REAL NOT NULL, kind TEXT NOT NULL,
    first_seen_s REAL NOT NULL, last_seen_s REAL NOT NULL, has_ended INTEGER NOT NULL,
    sure_at INTEGER,  -- the window in which it became sure enough for a contact
    contact INTEGER REFERENCES contacts,  -- NULL while it is only possible
    joined INTEGER,  -- the revision at which it joined its contact
    misfit REAL,  -- how well it fitted that contact, if it was merged into it
    record BLOB,  -- its summary, once it has a contact
    band INTEGER, latitude REAL, longitude REAL,  -- of that summary's fix, if on the sea
    PRIMARY KEY (feed, track)
);
CREATE INDEX tracks_of_contact ON tracks (contact, score DESC);
CREATE INDEX tracks_nearby ON tracks (band, abs(longitude)) WHERE band IS NOT NULL;
CREATE TABLE contacts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, status TEXT NOT NULL DEFAULT 'unreviewed', note TEXT NOT NULL DEFAULT '',
    revision INTEGER NOT NULL DEFAULT 0, record BLOB
);
CREATE INDEX contacts_changed ON contacts (revision);
CREATE TABLE skipped (source TEXT, reason TEXT, PRIMARY KEY (source, reason));
CREATE TABLE notes (source TEXT, note TEXT, is_urgent INTEGER NOT NULL, PRIMARY KEY (source, note));
CREATE TABLE health (feed TEXT PRIMARY KEY, record BLOB NOT NULL);  -- each live feed's latest heartbeat
CREATE TABLE views (  -- and its latest picture
    feed TEXT PRIMARY KEY,
    sequence INTEGER NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL, jpeg BLOB NOT NULL
);
CREATE TABLE deliveries (destination TEXT PRIMARY KEY, revision INTEGER NOT NULL);  -- how far its alerts have got
"""


def upgrade_store(store: sqlite3.Connection) -> None:
    store.executescript(TABLES)
