"""The SQL of an MBTiles file, which is the user's base map. It is opened read-only."""

import sqlite3
from pathlib import Path


def connect_mbtiles(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)


def read_mbtiles_metadata(database: sqlite3.Connection) -> dict[str, str]:
    return {name: str(value) for name, value in database.execute("SELECT name, value FROM metadata")}


def read_mbtiles_zooms(database: sqlite3.Connection) -> tuple[int, int]:
    """Returns the lowest and highest zoom that have a tile. The metadata may omit them, or be wrong."""
    query = "SELECT (SELECT min(zoom_level) FROM tiles), (SELECT max(zoom_level) FROM tiles)"
    return database.execute(query).fetchone()


def read_first_mbtiles_tile(database: sqlite3.Connection) -> bytes | None:
    return next((data for (data,) in database.execute("SELECT tile_data FROM tiles LIMIT 1")), None)


def read_mbtiles_tile(database: sqlite3.Connection, zoom: int, x: int, y: int) -> bytes | None:
    """`y` counts from the north. The file's rows count from the south."""
    query = "SELECT tile_data FROM tiles WHERE zoom_level = ? AND tile_column = ? AND tile_row = ?"
    return next((data for (data,) in database.execute(query, (zoom, x, 2**zoom - 1 - y))), None)
