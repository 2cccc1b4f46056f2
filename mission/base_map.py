"""The user's own base map: an MBTiles or PMTiles file of raster tiles in Web Mercator."""

import contextlib
import functools
import html
import io
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import pmtiles.reader
from PIL import Image

from ..schemas.errors import InputError
from .store import mbtiles
from .store.connection import Store
from .store.incident import update_incident

TILE_FORMATS = ("PNG", "JPEG", "WEBP", "AVIF")
MAX_ZOOM = 30
MAX_CREDIT_LENGTH = 200
# What sqlite3, pmtiles and Pillow raise for a truncated or corrupt file.
DECODING_ERRORS = (sqlite3.DatabaseError, OSError, EOFError, ValueError, IndexError, zlib.error)


class BaseMapFault(StrEnum):
    """The values are the messages."""

    UNREADABLE = "cannot be opened. Check the path, and that its drive is connected"
    UNKNOWN_FORMAT = "is not an MBTiles or PMTiles (version 3) file"
    DAMAGED = "is damaged or incomplete. Copy it again"
    EMPTY = "holds no tiles"
    NOT_RASTER = "holds vector tiles, which the chart cannot show. Use a raster map, with PNG, JPEG or WebP tiles"


class BaseMapError(InputError):
    """A base map cannot be shown. `code` says why."""

    def __init__(self, path: Path, code: BaseMapFault) -> None:
        super().__init__(f"the map file {path} {code}")
        self.code = code


@dataclass(frozen=True)
class BaseMap:
    min_zoom: int
    max_zoom: int
    credit: str  # plain text
    read_tile_data: Callable[[int, int, int], bytes | None]  # by zoom, x and y

    def read_tile(self, zoom: int, x: int, y: int) -> Image.Image | None:
        """Returns the tile, or its part of the nearest ancestor: many charts have their high zooms only in harbors."""
        if not (zoom <= MAX_ZOOM and 0 <= x < 2**zoom and 0 <= y < 2**zoom):
            return None
        for source_zoom in range(min(zoom, self.max_zoom), self.min_zoom - 1, -1):
            factor = 2 ** (zoom - source_zoom)
            if data := self.read_tile_data(source_zoom, x // factor, y // factor):
                tile = Image.open(io.BytesIO(data), formats=TILE_FORMATS).convert("RGBA")
                side = tile.width / factor
                left, top = x % factor * side, y % factor * side
                return tile.resize(tile.size, Image.Resampling.BILINEAR, (left, top, left + side, top + side))
        return None


@contextlib.contextmanager
def open_base_map(path: Path) -> Iterator[BaseMap]:
    """Opens the file by its content. Raises BaseMapError, also for a tile that cannot be decoded within the block."""
    try:
        with path.open("rb") as file:
            signature = file.read(16)
    except (OSError, ValueError) as error:
        raise BaseMapError(path, BaseMapFault.UNREADABLE) from error
    if not signature.startswith((b"PMTiles\x03", b"SQLite format 3")):
        raise BaseMapError(path, BaseMapFault.UNKNOWN_FORMAT)
    try:
        with (_open_pmtiles if signature.startswith(b"PMTiles") else _open_mbtiles)(path) as base_map:
            yield base_map
    except DECODING_ERRORS as error:
        raise BaseMapError(path, BaseMapFault.DAMAGED) from error


def save_base_map(store: Store, path: Path | None) -> None:
    """Makes `path` the mission's base map, or removes it. Raises BaseMapError if the file is unusable."""
    if path:
        path = path.expanduser()
        with open_base_map(path):
            pass
    update_incident(store, base_map=str(path.resolve()) if path else "")


@contextlib.contextmanager
def _open_mbtiles(path: Path) -> Iterator[BaseMap]:
    with contextlib.closing(mbtiles.connect_mbtiles(path)) as database:
        try:
            metadata, first_tile = mbtiles.read_mbtiles_metadata(database), mbtiles.read_first_mbtiles_tile(database)
        except sqlite3.OperationalError as error:  # a table is missing, so it is another kind of database
            raise BaseMapError(path, BaseMapFault.UNKNOWN_FORMAT) from error
        if not first_tile:
            raise BaseMapError(path, BaseMapFault.EMPTY)
        try:
            Image.open(io.BytesIO(first_tile), formats=TILE_FORMATS)  # the metadata's `format` is often missing
        except Image.UnidentifiedImageError as error:
            raise BaseMapError(path, BaseMapFault.NOT_RASTER) from error
        read_tile_data = functools.partial(mbtiles.read_mbtiles_tile, database)
        yield BaseMap(*mbtiles.read_mbtiles_zooms(database), _format_credit(path, metadata), read_tile_data)


@contextlib.contextmanager
def _open_pmtiles(path: Path) -> Iterator[BaseMap]:
    with path.open("rb") as file:

        def read_range(offset: int, length: int) -> bytes:
            file.seek(offset)
            return file.read(length)

        reader = pmtiles.reader.Reader(read_range)
        header = reader.header()
        if header["tile_type"].name not in TILE_FORMATS:
            raise BaseMapError(path, BaseMapFault.NOT_RASTER)
        if header["tile_data_offset"] + header["tile_data_length"] > path.stat().st_size:
            raise BaseMapError(path, BaseMapFault.DAMAGED)
        yield BaseMap(header["min_zoom"], header["max_zoom"], _format_credit(path, reader.metadata()), reader.get)


def _format_credit(path: Path, metadata: dict[str, str]) -> str:
    """Both formats allow HTML in `attribution`."""
    attribution = html.unescape(re.sub(r"<[^<>]*>", "", str(metadata.get("attribution", ""))))[:MAX_CREDIT_LENGTH]
    return f"Map: {path.name}{f', {attribution}' if attribution else ''}."
