"""The search patterns of the IAMSAR manual. Points are complex numbers, east + 1j * north, in meters."""

import cmath
import itertools
import math
from typing import NamedTuple

import numpy as np
import shapely
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from ...schemas.errors import InputError

MAX_LEG_COUNT = 2000

_Segment = tuple[complex, complex]  # a leg's ends, in coordinates where it runs along the real axis


class RouteTooLongError(InputError):
    """A pattern needs more than `MAX_LEG_COUNT` legs."""


class Route(NamedTuple):
    waypoints: np.ndarray
    is_search_leg: np.ndarray  # for each pair of consecutive waypoints; False for a transit between legs
    spacing_m: float  # between adjacent legs; in a sector search, at their outer ends

    @property
    def length_m(self) -> float:
        return float(abs(np.diff(self.waypoints)).sum())

    def repeat(self, count: int) -> "Route":
        """Returns the route flown `count` times, with a transit from its end to its start unless they are equal."""
        waypoints, is_search_leg = np.tile(self.waypoints, count), np.tile([*self.is_search_leg, False], count)[:-1]
        has_length = np.diff(waypoints) != 0
        return Route(waypoints[[True, *has_length]], is_search_leg[has_length], self.spacing_m)


def to_direction(heading_deg: float) -> complex:
    """Returns the unit vector of a heading, which is clockwise from north."""
    return cmath.rect(1, math.radians(90 - heading_deg))


def build_parallel_track(
    area: BaseGeometry, spacing_m: float, heading_deg: float, look_ahead_m: float, start: complex
) -> Route:
    """Returns parallel legs, at most `spacing_m` apart, that cover `area`.

    Args:
        area: Polygons, which may be concave and have holes. A transit may leave them.
        heading_deg: Of every second leg.
        look_ahead_m: How far ahead of the aircraft the camera searches. Each leg is flown that much earlier.
        start: The route begins at the corner that is nearest to this point.
    """
    direction = to_direction(heading_deg)
    rotated = affinity.rotate(area, -cmath.phase(direction), (0, 0), use_radians=True)
    rows, spacing_m = _cut_rows(rotated, spacing_m)
    _check_leg_count(sum(map(len, rows)), spacing_m)
    cells, position, legs = _group_cells(rows), start / direction, []
    while cells:
        corners = np.array([(*cell[0], *cell[-1]) for cell in cells])
        cell_index, corner_index = divmod(int(abs(corners - position).argmin()), 4)
        cell = cells.pop(cell_index)
        for index, (left, right) in enumerate(cell if corner_index < 2 else cell[::-1], corner_index):
            legs.append(
                (right + look_ahead_m, left + look_ahead_m)
                if index % 2
                else (left - look_ahead_m, right - look_ahead_m)
            )
        position = legs[-1][1]
    waypoints = np.ravel(legs) * direction
    return Route(waypoints, np.arange(len(waypoints) - 1) % 2 == 0, spacing_m)


def build_expanding_square(datum: complex, half_side_m: float, spacing_m: float, heading_deg: float) -> Route:
    """Returns a clockwise spiral from `datum`, with legs of 1, 1, 2, 2, 3, ... spacings, that covers the square."""
    ring_count = max(1, math.ceil(half_side_m / spacing_m - 0.5))
    indices = np.arange(_check_leg_count(4 * ring_count + 1, spacing_m))
    lengths = np.minimum(indices // 2 + 1, 2 * ring_count)  # the last leg closes the square
    steps = spacing_m * lengths * to_direction(heading_deg) * (-1j) ** (indices % 4)
    return Route(datum + np.cumsum([0, *steps]), np.ones(len(steps), bool), spacing_m)


def build_sector_search(datum: complex, radius_m: float, spacing_m: float, heading_deg: float) -> Route:
    """Returns sets of three triangles through `datum`, with turns of 120° to the right.

    A set has six spokes. Further sets are rotated, until the spokes are at most `spacing_m` apart at `radius_m`.
    """
    set_count = math.ceil(radius_m * math.pi / 3 / spacing_m)
    _check_leg_count(7 * set_count, spacing_m)
    waypoints = [datum]
    for set_index in range(set_count):
        bearings_deg = heading_deg + 60 * set_index / set_count + np.array([0, 60, 240, 300, 120, 180])
        waypoints += [*(datum + radius_m * to_direction(bearing_deg) for bearing_deg in bearings_deg), datum]
    return Route(np.array(waypoints), np.ones(len(waypoints) - 1, bool), radius_m * math.pi / 3 / set_count)


def find_covered_points(route: Route, points: np.ndarray, swath_m: float, look_ahead_m: float) -> np.ndarray:
    """Returns, for each of `points`, whether it is in the swath of a search leg."""
    is_covered = np.zeros(len(points), bool)
    for start, end in itertools.compress(itertools.pairwise(route.waypoints), route.is_search_leg):
        length_m = abs(end - start)
        offsets = (points - start) * (length_m / (end - start)) - look_ahead_m
        is_covered |= (abs(offsets.imag) <= swath_m / 2) & (offsets.real >= 0) & (offsets.real <= length_m)
    return is_covered


def compute_widths_m(area: BaseGeometry, headings_deg: np.ndarray) -> np.ndarray:
    """Returns the width of `area` across each heading. Where a line would cross it twice, it counts twice.

    The number of legs, and so of turns, is proportional to it.
    """
    rings = shapely.get_rings(shapely.get_parts(area))
    edges = np.concatenate([np.diff(shapely.get_coordinates(ring) @ (1, 1j)) for ring in rings])
    return np.array([abs((edges / to_direction(heading_deg)).imag).sum() / 2 for heading_deg in headings_deg])


def sample_points(area: BaseGeometry, count: int) -> np.ndarray:
    """Returns `count` seeded, uniformly distributed points. A regular grid would alias with the legs."""
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(area))
    random, areas = np.random.default_rng(0), shapely.area(triangles)
    corners = (shapely.get_coordinates(triangles) @ (1, 1j)).reshape(-1, 4)[:, :3]
    chosen = corners[random.choice(len(corners), count, p=areas / areas.sum())]
    return (chosen * random.dirichlet((1, 1, 1), count)).sum(axis=1)


def _check_leg_count(leg_count: int, spacing_m: float) -> int:
    """Returns `leg_count`. Raises RouteTooLongError if it is above the limit."""
    if leg_count > MAX_LEG_COUNT:
        raise RouteTooLongError(
            f"the area spans {leg_count:,} legs that are {spacing_m:.1f} m apart, and a pattern has at most "
            f"{MAX_LEG_COUNT:,}: divide the area, or use a camera with more pixels"
        )
    return leg_count


def _cut_rows(area: BaseGeometry, max_spacing_m: float) -> tuple[list[list[_Segment]], float]:
    """Cuts `area` into equal bands along the real axis. Returns the segments that span each band, and their spacing."""
    left, bottom, right, top = area.bounds
    edges = np.linspace(bottom, top, _check_leg_count(math.ceil((top - bottom) / max_spacing_m), max_spacing_m) + 1)
    centers, spacing_m = (edges[:-1] + edges[1:]) / 2, float(edges[1] - edges[0])
    bands = [area.intersection(shapely.box(left, low, right, high)) for low, high in itertools.pairwise(edges.tolist())]
    rows = []
    for center, band in zip(centers, bands, strict=True):
        spans: list[list[float]] = []
        for first, _, last, _ in sorted(part.bounds for part in shapely.get_parts(band) if part.area):
            if spans and first - spans[-1][1] < 2 * spacing_m:  # crossing so short a gap is quicker than two turns
                spans[-1][1] = max(spans[-1][1], last)
            else:
                spans.append([first, last])
        rows.append([(complex(first, center), complex(last, center)) for first, last in spans])
    return rows, spacing_m


def _group_cells(rows: list[list[_Segment]]) -> list[list[_Segment]]:
    """Returns a boustrophedon decomposition: each cell is segments of consecutive rows, to be flown back and forth."""
    cells: list[list[_Segment]] = []
    previous_cells: list[list[_Segment]] = []
    for row in rows:
        overlaps = np.array(
            [
                [left.real < cell[-1][1].real and cell[-1][0].real < right.real for cell in previous_cells]
                for left, right in row
            ],
            bool,
        ).reshape(len(row), len(previous_cells))
        row_cells = []
        for segment, is_overlapped in zip(row, overlaps, strict=True):
            if overlaps[:, is_overlapped].sum() == 1:  # neither a split nor a merge
                cell = previous_cells[is_overlapped.argmax()]
            else:
                cells.append(cell := [])
            cell.append(segment)
            row_cells.append(cell)
        previous_cells = row_cells
    return cells
