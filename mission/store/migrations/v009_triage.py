"""Adds silent tracks, ignore zones, and the decisions that join contacts, correct a kind or mark a fixed object."""

import sqlite3

_SCHEMA = """
ALTER TABLE sightings ADD COLUMN surface TEXT NOT NULL DEFAULT 'water';
CREATE INDEX water_sightings ON sightings (feed, track, sequence) WHERE surface = 'water';

ALTER TABLE tracks ADD COLUMN silence TEXT;  -- why it raises no alarm; NULL while it has a contact
ALTER TABLE tracks ADD COLUMN fixed_mark INTEGER REFERENCES decisions;  -- the mark that silences it
ALTER TABLE tracks ADD COLUMN former_contact INTEGER REFERENCES contacts;  -- that was withdrawn to silence it
ALTER TABLE tracks ADD COLUMN changed_at INTEGER;  -- the window from which it shows what ended its silence
CREATE INDEX silent_tracks ON tracks (silence) WHERE silence IS NOT NULL;

ALTER TABLE decisions ADD COLUMN kind TEXT;
ALTER TABLE decisions ADD COLUMN joined_id INTEGER REFERENCES contacts;  -- that was joined to `contact_id`
ALTER TABLE decisions ADD COLUMN sequence INTEGER;  -- the window that shows a fixed object as it was marked
ALTER TABLE decisions ADD COLUMN batch_id INTEGER REFERENCES decisions;  -- the first entry of a bulk decision
CREATE INDEX fixed_marks ON decisions (id) WHERE action = 'fixed';
CREATE INDEX decisions_of_batch ON decisions (batch_id) WHERE batch_id IS NOT NULL;

CREATE TABLE ignore_zones (
    id INTEGER PRIMARY KEY, record BLOB NOT NULL,
    request_id TEXT, removal_request_id TEXT  -- the client's idempotency keys
);
CREATE TABLE camera_moves (feed TEXT, sequence INTEGER, PRIMARY KEY (feed, sequence)) WITHOUT ROWID;
INSERT INTO camera_moves SELECT feed, sequence FROM windows;  -- no stored window is known to be stationary
"""


def upgrade_store(store: sqlite3.Connection) -> None:
    store.executescript(_SCHEMA)
