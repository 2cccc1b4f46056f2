"""Computes a POD grid from camera footprints. Passes add up, and the frames within a pass do not.

It works on arrays with one element for each pair of a view and a cell in its footprint. The cell size bounds their
number, so the time hardly depends on the flight's height or extent.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from ..schemas.detectability import compute_log_misses
from ..schemas.pod import PASS_GAP_S, PodProfile, compute_condition_features, compute_pixels_per_m
from ..schemas.pose import Pose
from ..schemas.position import LatLon
from ..schemas.window import ImageConditions
from .geodesy import compute_meters_per_degree
from .pod_grid import PodGrid, encode_cells
from .rasterization import Edges, Spans, expand_ranges, rasterize_edges

MAX_PAIR_COUNT = 1_500_000
CELLS_PER_FOOTPRINT = 2500  # at most, on average
# The widths of the fields that are packed into one integer, because sorting integers is faster than `lexsort`.
_LEVEL_BITS, _TABLE_BITS, _FRAME_BITS, _FEED_BITS = 10, 10, 12, 9
_MAX_LEVEL = 2**_LEVEL_BITS - 1  # the quantized POD of a long pass
_FRAME_UNITS = 4  # in a frame
_MAX_FRAME_COUNT = 48


class View(NamedTuple):
    """The water that one window searched."""

    footprint: Sequence[tuple[float, float]]  # latitude and longitude
    pose: Pose  # with a height, a yaw and a pitch
    focal_px: float
    time_s: float  # comparable between views with the same `clock_index`
    frame_count: float  # at no more than the curve's frame rate; 0 for a photo
    conditions: ImageConditions | None
    profile_index: int = 0
    feed_index: int = 0
    clock_index: int = 0


class _Passes(NamedTuple):
    """One element for each pass over each cell, in order of cell and then of clock."""

    pods: np.ndarray
    cells: np.ndarray
    clock_indices: np.ndarray


def compute_pod_grid(
    views: Sequence[View],
    profiles: Sequence[PodProfile],
    target: str,
    drifts_m: np.ndarray | None = None,
    ignored_rings: Sequence[Sequence[LatLon]] = (),
) -> PodGrid:
    """Returns the POD of `target`. A view whose profile has no curve for it marks its cells with a POD of 0.

    Args:
        views: In order of `clock_index`, and then of time.
        drifts_m: For each view, how far its water has since moved, east and north.
        ignored_rings: Water inside these is not searched, wherever it drifts afterwards.
    """
    if not views:
        return PodGrid()
    origin = LatLon(*views[len(views) // 2].footprint[0])
    meters_per_degree = np.array(compute_meters_per_degree(origin.latitude))

    def project(positions: np.ndarray) -> np.ndarray:
        return ((positions - origin + 180) % 360 - 180)[:, ::-1] * meters_per_degree

    vertices = np.fromiter(itertools.chain.from_iterable(point for view in views for point in view.footprint), float)
    owners = np.repeat(np.arange(len(views)), [len(view.footprint) for view in views])
    footprints = np.asarray(shapely.polygons(shapely.linearrings(project(vertices.reshape(-1, 2)), indices=owners)))
    total_m2 = float(shapely.area(footprints).sum())
    cell_m = _round_up(math.sqrt(total_m2 / min(MAX_PAIR_COUNT, CELLS_PER_FOOTPRINT * len(views))))
    _subtract_zones(footprints, [shapely.Polygon(project(np.array(ring))) for ring in ignored_rings])

    drifts_m = np.zeros((len(views), 2)) if drifts_m is None else drifts_m
    edges = Edges.from_shapes(footprints)
    starts, ends = ((points + drifts_m[edges.owners]) / cell_m for points in (edges.starts, edges.ends))
    spans = rasterize_edges(Edges(edges.owners, starts, ends))
    if not len(spans.lengths):
        return PodGrid()
    aircraft_m = project(np.array([(view.pose.latitude, view.pose.longitude) for view in views])) + drifts_m
    keys, first_cells = _number_cells(spans)
    span_indices, cells = expand_ranges(first_cells, spans.lengths)
    view_indices = spans.owners[span_indices]
    pixels_per_m = _compute_scales(views, spans, aircraft_m, cell_m, span_indices, cells - first_cells[span_indices])
    levels = _compute_levels(views, profiles, target, view_indices, pixels_per_m)
    passes = _evaluate_passes(views, _build_tables(profiles, target), cells, view_indices, levels)
    detectability_sd = max((profile.curve.detectability_sd for profile in profiles if profile.curve), default=0)
    cell_deg = cell_m / meters_per_degree[0].item(), cell_m / meters_per_degree[1].item()
    return PodGrid(origin, cell_deg, keys, _combine_passes(passes, detectability_sd))


def _round_up(cell_m: float) -> float:
    """Rounds up to a power of √2, so that the grid seldom changes as a flight goes on."""
    return 2 ** (math.ceil(2 * math.log2(max(cell_m, 0.1))) / 2)


def _subtract_zones(footprints: np.ndarray, zones: list[shapely.Polygon]) -> None:
    if zones:
        union = shapely.union_all(shapely.make_valid(zones, method="structure", keep_collapsed=False))
        shapely.prepare(union)
        is_cut = shapely.intersects(union, footprints)
        valid = shapely.make_valid(footprints[is_cut], method="structure", keep_collapsed=False)
        footprints[is_cut] = shapely.difference(valid, union)


def _number_cells(spans: Spans) -> tuple[np.ndarray, np.ndarray]:
    """Returns the sorted keys of the cells that any span covers, and the index in them of each span's first cell."""
    start_keys = encode_cells(spans.rows, spans.first_columns)
    order = np.argsort(start_keys)
    end_keys = np.maximum.accumulate((start_keys + spans.lengths)[order])
    new_keys = np.maximum(start_keys[order], np.r_[start_keys[order[0]], end_keys[:-1]])
    keys = expand_ranges(new_keys, end_keys - new_keys)[1]
    return keys, np.searchsorted(keys, start_keys)


def _compute_scales(
    views: Sequence[View],
    spans: Spans,
    aircraft_m: np.ndarray,
    cell_m: float,
    span_indices: np.ndarray,
    column_offsets: np.ndarray,
) -> np.ndarray:
    """Returns each pair's pixels per meter. The depth along the optical axis is linear along a span."""
    table = np.array([(view.focal_px, view.pose.height_m, view.pose.yaw_deg, view.pose.pitch_deg) for view in views])
    height_m, (yaw, pitch) = table[:, 1], np.radians(table[:, 2:]).T
    forward = np.stack([np.sin(yaw), np.cos(yaw)], axis=1) * np.cos(pitch)[:, None]
    offsets_m = (np.stack([spans.first_columns, spans.rows], axis=1) + 0.5) * cell_m - aircraft_m[spans.owners]
    first_depths_m = (offsets_m * forward[spans.owners]).sum(axis=1) - (height_m * np.sin(pitch))[spans.owners]
    first_depths_m, steps_m, focal_px, height_m = (
        values.astype(np.float32)[span_indices]
        for values in (first_depths_m, forward[spans.owners, 0] * cell_m, *table[spans.owners, :2].T)
    )
    depths_m = np.maximum(first_depths_m + steps_m * column_offsets.astype(np.float32), 0.1)
    return compute_pixels_per_m(focal_px, height_m, depths_m)


def _compute_levels(
    views: Sequence[View], profiles: Sequence[PodProfile], target: str, view_indices: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    levels, pair_profiles = np.zeros(len(scales), np.int64), np.array([v.profile_index for v in views])[view_indices]
    for index, profile in enumerate(profiles):
        if curve := profile.get_curve(target):
            features = compute_condition_features(
                np.array([view.conditions or curve.default_conditions for view in views])
            )
            selected = slice(None) if len(profiles) == 1 else pair_profiles == index
            pods = curve.compute_long_pass_pod(target, scales[selected], features.take(view_indices[selected], axis=0))
            levels[selected] = pods * _MAX_LEVEL
    return levels


def _build_tables(profiles: Sequence[PodProfile], target: str) -> np.ndarray:
    """Returns a pass's POD by table, frame units and level. Each profile has a table for video and one for photos."""
    tables = np.zeros((len(profiles), 2, _MAX_FRAME_COUNT * _FRAME_UNITS + 1, _MAX_LEVEL + 1), np.float32)
    pods, frame_counts = np.linspace(0, 1, _MAX_LEVEL + 1), np.arange(tables.shape[2])[:, None] / _FRAME_UNITS
    for table, profile in zip(tables, profiles, strict=True):
        if curve := profile.get_curve(target):
            table[0], table[1] = curve.apply_dwell(pods, frame_counts), curve.apply_photo(pods)
            table[:] = profile.apply_sensitivity(table)
    return tables.reshape(-1, *tables.shape[2:])


def _evaluate_passes(
    views: Sequence[View], tables: np.ndarray, cells: np.ndarray, view_indices: np.ndarray, levels: np.ndarray
) -> _Passes:
    """The POD of a pass is the best of its views', each with those of its feed's frames that are at least as good."""
    packed = np.sort((cells << 40) | (view_indices << _LEVEL_BITS) | levels)  # by cell, and then by time
    cells, view_indices, levels = packed >> 40, (packed & (2**40 - 1)) >> _LEVEL_BITS, packed & _MAX_LEVEL
    times_s = np.array([view.time_s for view in views])[view_indices]
    clock_indices = np.array([view.clock_index for view in views], np.int8)[view_indices]
    is_clock_start = np.r_[True, (cells[1:] != cells[:-1]) | (clock_indices[1:] != clock_indices[:-1])]
    is_pass_start = is_clock_start | np.r_[True, np.diff(times_s) > PASS_GAP_S]
    pass_starts, passes = np.flatnonzero(is_pass_start), np.cumsum(is_pass_start) - 1

    frame_counts = np.array([view.frame_count for view in views])
    table_indices = 2 * np.array([view.profile_index for view in views]) + (frame_counts == 0)
    payloads = (table_indices << _FRAME_BITS) | (np.minimum(frame_counts, _MAX_FRAME_COUNT) * _FRAME_UNITS).astype(int)
    payloads |= (np.array([view.feed_index for view in views]) % 2**_FEED_BITS) << 32
    payload_bits = _TABLE_BITS + _FRAME_BITS
    packed = np.sort((passes << (32 + _FEED_BITS)) | ((_MAX_LEVEL - levels) << payload_bits) | payloads[view_indices])
    is_feed_start = np.r_[True, np.diff(packed >> 32) != 0]
    frame_units = packed & (2**_FRAME_BITS - 1)
    cumulative_units = np.cumsum(frame_units)
    cumulative_units -= np.maximum.accumulate((cumulative_units - frame_units) * is_feed_start)
    pods = tables[
        (packed >> _FRAME_BITS) & (2**_TABLE_BITS - 1),
        np.minimum(cumulative_units, tables.shape[1] - 1),
        _MAX_LEVEL - ((packed >> payload_bits) & _MAX_LEVEL),
    ]
    return _Passes(np.maximum.reduceat(pods, pass_starts), cells[pass_starts], clock_indices[pass_starts])


def _combine_passes(passes: _Passes, detectability_sd: float) -> np.ndarray:
    """Returns each cell's log misses. Views on different clocks may be simultaneous, so only the best clock counts."""
    table = compute_log_misses(np.linspace(0, 1, _MAX_LEVEL + 1), detectability_sd).astype(np.float32)
    log_misses = table.take((passes.pods * _MAX_LEVEL).astype(int), axis=0)
    is_cell_start = np.diff(passes.cells, prepend=-1) != 0
    clock_starts = np.flatnonzero(is_cell_start | (np.diff(passes.clock_indices, prepend=-1) != 0))
    log_misses = np.add.reduceat(log_misses, clock_starts)
    if len(cell_starts := np.flatnonzero(is_cell_start[clock_starts])) < len(clock_starts):
        log_misses = np.minimum.reduceat(log_misses, cell_starts)
    return log_misses
