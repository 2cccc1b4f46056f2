"""Adds the name that each live feed was given, before any suffix made it unique."""

import sqlite3


def upgrade_store(store: sqlite3.Connection) -> None:
    store.executescript("CREATE TABLE feed_base_names (feed TEXT PRIMARY KEY, base_name TEXT NOT NULL);")
