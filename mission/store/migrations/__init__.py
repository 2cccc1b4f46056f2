"""The store's schema, as one module for each version: `vNNN_topic.py` upgrades a store to version NNN.

A module defines `upgrade_store(store)`. It runs inside the caller's transaction, in which `executescript` does not
commit. A new store is created by applying every migration to an empty database.

A released migration never changes, so it must not depend on record classes or queries that may: it reads and writes
records as plain MessagePack maps.
"""

import importlib
import pkgutil
import re
import sqlite3

_MODULE_NAMES = sorted(
    (int(match[1]), module.name)
    for module in pkgutil.iter_modules(__path__)
    if (match := re.fullmatch(r"v(\d+)_\w+", module.name))
)
VERSIONS = tuple(version for version, _ in _MODULE_NAMES)
LATEST_VERSION = VERSIONS[-1]


def read_version(store: sqlite3.Connection) -> int:
    return store.execute("PRAGMA user_version").fetchone()[0]


def apply_migrations(store: sqlite3.Connection) -> None:
    """Upgrades `store` to LATEST_VERSION. It must have `autocommit=True` and an open transaction."""
    current_version = read_version(store)
    for version, name in _MODULE_NAMES:
        if version > current_version:
            importlib.import_module(f"{__name__}.{name}").upgrade_store(store)
            store.execute(f"PRAGMA user_version = {version}")
