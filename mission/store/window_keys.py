"""Lists the windows that a mission already holds."""

from .connection import Store

WindowKey = tuple[str, int]  # feed and sequence


def read_window_keys(store: Store) -> set[WindowKey]:
    return set(store.execute("SELECT feed, sequence FROM windows"))
