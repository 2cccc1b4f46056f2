"""The `search_target` table: what the crew is looking for."""

from ...schemas.forecast import validate_target
from .connection import Store

DEFAULT_TARGET = "person"


def save_search_target(store: Store, target: str) -> None:
    """Raises InvalidSettingError if `target` is not a key of TARGETS."""
    with store:
        store.execute("INSERT OR REPLACE INTO search_target VALUES (1, ?)", (validate_target(target),))


def read_search_target(store: Store) -> str:
    """Returns a key of TARGETS, which is DEFAULT_TARGET if none was saved."""
    row = store.execute("SELECT target FROM search_target").fetchone()
    return row[0] if row else DEFAULT_TARGET
