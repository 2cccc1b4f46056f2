"""Moves statuses and notes into an append-only log, and removes the sizes of contacts that were added by hand."""

import sqlite3
from typing import Any

import msgspec

_SCHEMA = """
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    decided_at REAL,  -- Unix time; NULL in entries that this migration wrote
    operator_id TEXT NOT NULL, operator_name TEXT NOT NULL,
    request_id TEXT,  -- the client's idempotency key
    action TEXT NOT NULL,
    contact_id INTEGER NOT NULL REFERENCES contacts,  -- that held the track when the entry was written
    feed TEXT NOT NULL, track INTEGER NOT NULL,  -- the track that was judged
    status TEXT, note TEXT,  -- NULL where the entry leaves it unchanged
    overrules_id INTEGER REFERENCES decisions,
    undoes_id INTEGER UNIQUE REFERENCES decisions,
    UNIQUE (operator_id, request_id)
);
CREATE INDEX decisions_of_track ON decisions (feed, track);
CREATE INDEX decisions_of_operator ON decisions (operator_id);
CREATE INDEX overruling_decisions ON decisions (overrules_id) WHERE overrules_id IS NOT NULL;
CREATE TRIGGER decisions_refuse_update BEFORE UPDATE ON decisions
    BEGIN SELECT raise(ABORT, 'the decision log is append-only'); END;
CREATE TRIGGER decisions_refuse_delete BEFORE DELETE ON decisions
    BEGIN SELECT raise(ABORT, 'the decision log is append-only'); END;
"""

# Version 1 did not store which track was judged. Only the first is certain to have been in the contact by then.
_COPY_DECISIONS = """
INSERT INTO decisions (operator_id, operator_name, action, contact_id, feed, track, {column})
SELECT '', 'an operator', '{column}', c.id, t.feed, t.track, c.{column} FROM contacts c JOIN tracks t
    ON t.rowid = (SELECT rowid FROM tracks WHERE contact = c.id ORDER BY joined LIMIT 1)
WHERE c.{column} != ? ORDER BY c.id
"""


def upgrade_store(store: sqlite3.Connection) -> None:
    store.executescript(_SCHEMA)
    for column, default in (("status", "unreviewed"), ("note", "")):
        store.execute(_COPY_DECISIONS.format(column=column), (default,))
        store.execute(f"ALTER TABLE contacts DROP COLUMN {column}")
    for table, condition in (
        ("fixes", "sighting < 0"),
        ("tracks", "track < 0 AND record IS NOT NULL"),
        ("contacts", "id IN (SELECT contact FROM tracks GROUP BY contact HAVING max(track) < 0)"),
    ):
        for rowid, record in store.execute(f"SELECT rowid, record FROM {table} WHERE {condition}").fetchall():
            record = msgspec.msgpack.encode(_clear_sizes(msgspec.msgpack.decode(record)))
            store.execute(f"UPDATE {table} SET record = ? WHERE rowid = ?", (record, rowid))


def _clear_sizes(value: Any) -> Any:
    """Sets every `size_m` to None. It measured the fixed box around a click, not the object."""
    if isinstance(value, dict):
        return {key: None if key == "size_m" else _clear_sizes(item) for key, item in value.items()}
    return [_clear_sizes(item) for item in value] if isinstance(value, list) else value
