"""Matches the objects that two lenses of one camera see at the same moment.

The lenses are parallel, so their images differ by a scale and a small shift. A position is the complex number x + iy
from the image's center, and every length is a fraction of the image's width.
"""

import cmath
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from .similarity_transform import SimilarityTransform

MAX_ANCHOR_COUNT = 6  # in each view; the number of hypotheses grows with its fourth power
MAX_SCALE = 30.0
MAX_LOG_SCALE_ERROR = 0.2  # between a fitted scale and an estimated one
MAX_SHIFT = 0.04  # in the wider view: lens misalignment, and flight during a few frames between the files' starts
MAX_TWO_PAIR_SHIFT = 0.015  # two pairs fit some shift by chance, so they may show only the misalignment
MAX_SIZE_RATIO = 2.0  # of one object's boxes at the same scale. A thermal image blurs a small object
COMPETITOR_RADIUS_GATES = 2
MIN_WATER_SPEED = 0.02  # in widths a second. Slower image motion is mostly that of the waves
MAX_WATER_DIRECTION_ERROR = math.radians(10)


class ViewObject(NamedTuple):
    position: complex
    size: float
    is_anchor: bool = True  # a confirmed object, which may define the mapping. Any other is only matched, or competes


class LensView(NamedTuple):
    objects: dict[int, ViewObject]  # by any id, strongest first
    aspect: float  # height divided by width
    fov_deg: float | None = None  # horizontal
    water_velocity: complex | None = None  # of the image's center, a second


class _Gate(NamedTuple):
    """The terms of the largest distance between an object's two positions, in the wider view."""

    constant: float
    per_size: float
    per_radius: float  # from the image's center: scale error and lens distortion


class _MatchResult(NamedTuple):
    scale: float
    matches: dict[int, int]
    inlier_count: int  # objects that the mapping explains, even if ambiguously
    outlier_count: int  # anchors in the overlap that it does not, in the view with fewer: one lens may miss many


_FITTED_GATE = _Gate(0.002, 0.6, 0.01)
_NOMINAL_GATE = _Gate(0.012, 0.6, 0.08)  # for a scale that was not fitted to the objects, with no shift


def match_views(first: LensView, second: LensView) -> dict[int, int]:
    """Returns the id in `second` of each object of `first` that matches one unambiguously.

    The mapping is fitted to two or more objects. Failing that, its scale comes from the fields of view, or else from
    the water's image motion. With none of these, nothing matches.
    """
    scale = _estimate_scale(first, second)
    if fits := _select_best_fits(first, second, scale):
        # A regular pattern of objects can fit in several ways.
        return dict(set.intersection(*(set(fit.matches.items()) for fit in fits)))
    return _match_objects(first, second, SimilarityTransform(scale), _NOMINAL_GATE).matches if scale else {}


def measure_scale(first: LensView, second: LensView) -> float | None:
    """Returns the least magnification of `second` relative to `first` that the evidence supports, or None."""
    scale = _estimate_scale(first, second)
    return min((fit.scale for fit in _select_best_fits(first, second, scale)), default=scale)


def _select_best_fits(first: LensView, second: LensView, scale: float | None) -> list[_MatchResult]:
    """Returns the accepted fits that explain the most objects. `scale` is an independent estimate, if there is one."""
    fits = []
    for mapping in _fit_mappings(first, second):
        fit = _match_objects(first, second, mapping, _FITTED_GATE)
        # Two pairs can fit by chance, so each piece of contrary evidence requires another pair.
        is_other_scale = scale is not None and abs(math.log(mapping.zoom / scale)) > MAX_LOG_SCALE_ERROR
        is_shifted = abs(mapping.shift) > MAX_TWO_PAIR_SHIFT * max(mapping.zoom, 1)
        if fit.inlier_count >= 2 + fit.outlier_count + is_other_scale + is_shifted:
            fits.append(fit)
    best_count = max((fit.inlier_count for fit in fits), default=0)
    return [fit for fit in fits if fit.inlier_count == best_count]


def _fit_mappings(first: LensView, second: LensView) -> Iterator[SimilarityTransform]:
    """Yields each plausible scale and shift that maps two anchors of `first` near two of `second`."""
    first_anchors, second_anchors = (
        [item.position for item in view.objects.values() if item.is_anchor][:MAX_ANCHOR_COUNT]
        for view in (first, second)
    )
    for (start, end), (mapped_start, mapped_end) in itertools.product(
        itertools.combinations(first_anchors, 2), itertools.permutations(second_anchors, 2)
    ):
        factor = (mapped_end - mapped_start) / (end - start) if end != start else 0
        scale = abs(factor)
        shift = (mapped_start + mapped_end - scale * (start + end)) / 2
        if factor.real > 0 and 1 / MAX_SCALE < scale < MAX_SCALE and abs(shift) <= MAX_SHIFT * max(scale, 1):
            yield SimilarityTransform(scale, shift)


def _estimate_scale(first: LensView, second: LensView) -> float | None:
    """Returns the magnification of `second` relative to `first`, if it is known without their objects."""
    if first.fov_deg and second.fov_deg:
        return math.tan(math.radians(first.fov_deg) / 2) / math.tan(math.radians(second.fov_deg) / 2)
    first_velocity, second_velocity = first.water_velocity or 0, second.water_velocity or 0
    if min(abs(first_velocity), abs(second_velocity)) < MIN_WATER_SPEED:
        return None
    scale, angle = cmath.polar(second_velocity / first_velocity)
    return scale if abs(angle) <= MAX_WATER_DIRECTION_ERROR else None


def _match_objects(first: LensView, second: LensView, mapping: SimilarityTransform, gate: _Gate) -> _MatchResult:
    """Matches the pairs within `gate` that have similar sizes, lie in both views and have no competitor."""
    scale, neighbors, inliers = mapping.zoom, [], []
    unit = max(scale, 1)  # the wider view's width, in widths of `second`
    first_shared = {key for key, item in first.objects.items() if _is_in_view(mapping(item.position), second)}
    second_shared = {
        key for key, item in second.objects.items() if _is_in_view((item.position - mapping.shift) / scale, first)
    }
    for (first_id, item), (second_id, other) in itertools.product(first.objects.items(), second.objects.items()):
        position, (smaller, larger) = mapping(item.position), sorted((scale * item.size, other.size))
        radius = gate.constant * unit + gate.per_size * smaller + gate.per_radius * abs(position)
        distance = abs(position - other.position)
        if distance <= COMPETITOR_RADIUS_GATES * radius:
            neighbors.append((first_id, second_id))
            is_shared = first_id in first_shared and second_id in second_shared
            if distance <= radius and is_shared and larger <= MAX_SIZE_RATIO * smaller:
                inliers.append((first_id, second_id))
    first_inliers, second_inliers = {pair[0] for pair in inliers}, {pair[1] for pair in inliers}
    return _MatchResult(
        scale=scale,
        matches={
            first_id: second_id
            for first_id, second_id in inliers
            if sum(first_id == pair[0] or second_id == pair[1] for pair in neighbors) == 1
        },
        inlier_count=min(len(first_inliers), len(second_inliers)),
        outlier_count=min(
            sum(first.objects[key].is_anchor for key in first_shared - first_inliers),
            sum(second.objects[key].is_anchor for key in second_shared - second_inliers),
        ),
    )


def _is_in_view(position: complex, view: LensView) -> bool:
    return abs(position.real) <= 0.5 and abs(position.imag) <= view.aspect / 2
