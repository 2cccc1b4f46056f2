"""The `search_area` table: the area that is assigned to the mission."""

from ...geo.search_area import SearchArea
from ...schemas import serialization
from .connection import Store


def save_search_area(store: Store, area: SearchArea | None) -> None:
    """Makes `area` the assigned area. None clears it. Earlier rows stay, so the latest id shows a change."""
    with store:
        store.execute("INSERT INTO search_area (record) VALUES (?)", (serialization.encode(area),))


def read_search_area(store: Store) -> SearchArea | None:
    row = store.execute("SELECT record FROM search_area ORDER BY id DESC LIMIT 1").fetchone()
    return row and serialization.decode(row[0], SearchArea | None)
