"""Scanline rasterization of many polygons at once. Cell (row, column) spans one unit from (x=column, y=row)."""

from typing import NamedTuple

import numpy as np
import shapely


class Edges(NamedTuple):
    """The edges of every ring of several polygons, in any order."""

    owners: np.ndarray  # the index of each edge's polygon
    starts: np.ndarray  # (x, y)
    ends: np.ndarray

    @classmethod
    def from_shapes(cls, shapes: np.ndarray) -> "Edges":
        """Takes an array of shapely polygons or multipolygons."""
        parts, part_owners = shapely.get_parts(shapes, return_index=True)
        rings, ring_parts = shapely.get_rings(parts, return_index=True)
        points, point_rings = shapely.get_coordinates(rings, return_index=True)
        is_edge = point_rings[:-1] == point_rings[1:]
        return cls(part_owners[ring_parts[point_rings[:-1][is_edge]]], points[:-1][is_edge], points[1:][is_edge])


class Spans(NamedTuple):
    """Runs of adjacent cells in a row."""

    owners: np.ndarray
    rows: np.ndarray
    first_columns: np.ndarray
    lengths: np.ndarray


def rasterize_edges(edges: Edges) -> Spans:
    """Returns the cells whose center is inside each polygon, by the even-odd rule."""
    start_rows, end_rows = (np.ceil(points[:, 1] - 0.5).astype(np.int64) for points in (edges.starts, edges.ends))
    edge_indices, rows = expand_ranges(np.minimum(start_rows, end_rows), abs(end_rows - start_rows))
    (start_x, start_y), (end_x, end_y) = edges.starts[edge_indices].T, edges.ends[edge_indices].T
    columns = np.ceil(start_x + (rows + 0.5 - start_y) * (end_x - start_x) / (end_y - start_y) - 0.5).astype(np.int64)
    owners = edges.owners[edge_indices]
    order = np.lexsort((columns, (owners << 32) + rows))
    entries, exits = order[::2], order[1::2]
    lengths = columns[exits] - columns[entries]
    entries = entries[lengths > 0]
    return Spans(owners[entries], rows[entries], columns[entries], lengths[lengths > 0])


def expand_ranges(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Concatenates the integer ranges. Returns the index of each value's range, and the values."""
    indices = np.repeat(np.arange(len(lengths)), lengths)
    return indices, np.arange(len(indices)) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
