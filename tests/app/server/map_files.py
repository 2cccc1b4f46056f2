"""Writes small base maps, in which each tile's color encodes its column and row."""

import contextlib
import io
import math
import sqlite3

from PIL import Image
from pmtiles.tile import Compression, TileType, zxy_to_tileid
from pmtiles.writer import write

ZOOM = 17
ATTRIBUTION = '<a href="https://example.org">&copy; Harbor office</a>'


def project_to_tile(latitude, longitude, zoom=ZOOM):
    y = (1 - math.asinh(math.tan(math.radians(latitude))) / math.pi) / 2
    return (longitude + 180) / 360 * 2**zoom, y * 2**zoom


def get_tile_color(x, y):
    return 30 + 60 * (int(x) % 4), 30 + 60 * (int(y) % 4), 90


def build_tiles(latitude=54, longitude=-4.5):
    """Returns the PNG of each of 5 by 5 tiles around the position, by zoom, x and y."""
    center_x, center_y = map(int, project_to_tile(latitude, longitude))
    tiles = {}
    for x in range(center_x - 2, center_x + 3):
        for y in range(center_y - 2, center_y + 3):
            Image.new("RGB", (256, 256), get_tile_color(x, y)).save(buffer := io.BytesIO(), "PNG")
            tiles[ZOOM, x % 2**ZOOM, y] = buffer.getvalue()
    return tiles


def write_map_file(path, tiles, tile_type=TileType.PNG):
    (_write_pmtiles if path.suffix == ".pmtiles" else _write_mbtiles)(path, tiles, tile_type)
    return path


def _write_mbtiles(path, tiles, _):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE metadata (name, value)")
        database.execute("CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)")
        database.execute("INSERT INTO metadata VALUES ('attribution', ?)", (ATTRIBUTION,))
        rows = [(zoom, x, 2**zoom - 1 - y, data) for (zoom, x, y), data in tiles.items()]
        database.executemany("INSERT INTO tiles VALUES (?, ?, ?, ?)", rows)


def _write_pmtiles(path, tiles, tile_type):
    with write(path) as writer:
        for tile_id, data in sorted((zxy_to_tileid(*key), data) for key, data in tiles.items()):
            writer.write_tile(tile_id, data)
        writer.finalize({"tile_type": tile_type, "tile_compression": Compression.NONE}, {"attribution": ATTRIBUTION})
