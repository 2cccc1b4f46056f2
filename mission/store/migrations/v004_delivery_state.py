"""Records delivery for each contact in place of one revision for each destination, and adds destinations' states."""

import sqlite3

_SCHEMA = """
CREATE TABLE destinations (
    key TEXT PRIMARY KEY,  -- a digest of the URL, which may hold secrets
    name TEXT NOT NULL,  -- the URL without them
    error TEXT NOT NULL, failing_since REAL,  -- empty and NULL while delivery works
    heartbeat_at REAL  -- Unix time; NULL once its dispatcher has stopped
);
CREATE TABLE delivered_alerts (
    destination TEXT, contact_id INTEGER, revision INTEGER NOT NULL, sent_at REAL NOT NULL,
    PRIMARY KEY (destination, contact_id)
);
INSERT INTO delivered_alerts
    SELECT d.destination, c.id, c.revision, 0 FROM deliveries d JOIN contacts c ON c.revision <= d.revision;
DROP TABLE deliveries;
"""


def upgrade_store(store: sqlite3.Connection) -> None:
    store.executescript(_SCHEMA)
