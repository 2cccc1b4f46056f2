"""Adds the cumulative image motion of a camera that seems stationary in each single window."""

import sqlite3

_SCHEMA = """
CREATE TABLE image_drifts (
    feed TEXT, sequence INTEGER,
    left_x REAL, top_y REAL, right_x REAL, bottom_y REAL,  -- how far two corners have moved, in frame widths
    PRIMARY KEY (feed, sequence)
) WITHOUT ROWID;
"""


def upgrade_store(store: sqlite3.Connection) -> None:
    store.executescript(_SCHEMA)
