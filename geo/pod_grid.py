"""A sparse grid of the probability of detection (POD), on cells of equal size in latitude and longitude."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..schemas.detectability import CLASS_COUNT, integrate_pod
from ..schemas.position import EastNorthOffset, LatLon
from .geodesy import compute_meters_per_degree
from .rasterization import Edges, expand_ranges, rasterize_edges
from .search_area import SearchArea

AREA_SAMPLE_COUNT = 200_000
_COLUMN_BIAS = 2**31


class Raster(NamedTuple):
    """A dense part of a grid. Its first row is its northernmost. `east` may pass 180."""

    pods: np.ndarray  # NaN where nothing was searched
    south: float
    west: float
    north: float
    east: float


@dataclass(frozen=True, eq=False)
class PodGrid:
    """Cell (0, 0) has its southwest corner at `origin`. Only cells that were searched are stored."""

    origin: LatLon = LatLon(0, 0)
    cell_deg: tuple[float, float] = (1.0, 1.0)  # of longitude and of latitude
    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # ascending, from `encode_cells`
    # For each cell, the sum of its passes' `compute_log_misses`, to which a plan adds its own.
    log_misses: np.ndarray = field(default_factory=lambda: np.zeros((0, CLASS_COUNT), np.float32))

    @cached_property
    def pods(self) -> np.ndarray:
        return integrate_pod(self.log_misses)

    @property
    def is_empty(self) -> bool:
        return not len(self.keys)

    def sample(self, latitudes: ArrayLike, longitudes: ArrayLike) -> np.ndarray:
        """Returns the POD at each position, which is 0 where nothing was searched. The arguments broadcast."""
        return self._sample_values(self.pods, latitudes, longitudes)

    def sample_log_misses(self, latitudes: ArrayLike, longitudes: ArrayLike) -> np.ndarray:
        """As `sample`, with a last axis for the classes of detectability."""
        return self._sample_values(self.log_misses, latitudes, longitudes)

    def compute_mean(self, area: SearchArea) -> float:
        """Returns the POD of a target that is equally likely to be anywhere in `area`."""
        edges, step_deg = Edges.from_shapes(np.array([area.shape])), math.sqrt(area.shape.area / AREA_SAMPLE_COUNT)
        spans = rasterize_edges(edges._replace(starts=edges.starts / step_deg, ends=edges.ends / step_deg))
        span_indices, columns = expand_ranges(spans.first_columns, spans.lengths)
        latitudes, longitudes = (spans.rows[span_indices] + 0.5) * step_deg, (columns + 0.5) * step_deg
        weights = np.cos(np.radians(latitudes))
        return float(np.average(self.sample(latitudes, longitudes), weights=weights)) if len(weights) else 0.0

    def shift(self, offset_m: EastNorthOffset) -> "PodGrid":
        east_deg, north_deg = np.divide(offset_m, compute_meters_per_degree(self.origin.latitude)).tolist()
        return replace(self, origin=LatLon(self.origin.latitude + north_deg, self.origin.longitude + east_deg))

    def iter_tiles(self, side: int) -> Iterator[Raster]:
        """Yields the searched cells, in rasters of at most `side` cells a side that do not overlap."""
        rows, columns = decode_cells(self.keys)
        tile_keys = encode_cells(rows // side, columns // side)
        order = np.argsort(tile_keys, kind="stable")
        for indices in np.split(order, np.flatnonzero(np.diff(tile_keys[order])) + 1) if len(order) else ():
            yield self._build_raster(rows[indices], columns[indices], self.pods[indices], 1)

    def to_raster(self, max_cell_count: int) -> Raster:
        """Returns the whole of a grid that is not empty. To fit `max_cell_count`, blocks of cells are averaged."""
        (rows, columns), factor = decode_cells(self.keys), 1
        while (int(np.ptp(rows)) // factor + 2) * (int(np.ptp(columns)) // factor + 2) > max_cell_count:
            factor *= 2
        keys, inverse = np.unique(encode_cells(rows // factor, columns // factor), return_inverse=True)
        return self._build_raster(*decode_cells(keys), np.bincount(inverse, self.pods) / factor**2, factor)

    def _sample_values(self, values: np.ndarray, latitudes: ArrayLike, longitudes: ArrayLike) -> np.ndarray:
        rows = np.floor((np.asarray(latitudes) - self.origin.latitude) / self.cell_deg[1])
        columns = np.floor(((np.asarray(longitudes) - self.origin.longitude + 180) % 360 - 180) / self.cell_deg[0])
        keys = encode_cells(rows.astype(np.int64), columns.astype(np.int64))
        samples = np.zeros((*np.shape(keys), *values.shape[1:]))
        if not self.is_empty:
            indices = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
            is_stored = self.keys[indices] == keys
            samples[is_stored] = values[indices[is_stored]]
        return samples

    def _build_raster(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, factor: int) -> Raster:
        pods = np.full((np.ptp(rows) + 1, np.ptp(columns) + 1), np.nan, np.float32)
        pods[rows.max() - rows, columns - columns.min()] = values
        width_deg, height_deg = (factor * side for side in self.cell_deg)
        south = self.origin.latitude + int(rows.min()) * height_deg
        west = (self.origin.longitude + int(columns.min()) * width_deg + 180) % 360 - 180
        return Raster(pods, south, west, south + len(pods) * height_deg, west + pods.shape[1] * width_deg)


def encode_cells(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Returns keys that sort by row and then by column. Adjacent cells of a row have consecutive keys."""
    return (rows << 32) + (columns + _COLUMN_BIAS)


def decode_cells(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return keys >> 32, (keys & 0xFFFFFFFF) - _COLUMN_BIAS
