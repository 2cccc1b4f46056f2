"""Finds the quickest route that reaches a POD. Points are complex numbers, east + 1j * north, in meters."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ...geo.planning import patterns
from ...geo.planning.camera import Camera
from ...geo.planning.glint import GLINT_RADIUS_DEG, compute_clearances_deg
from ...schemas.detectability import compute_log_misses, integrate_pod
from ...schemas.plan import Pattern, SunPosition
from ...schemas.pod import PASS_GAP_S
from .flight_profiles import FlightProfile, find_quickest_profile

# The track spacing over the swath's width. The overlap allows for errors of position, height and heading.
SPACING_RATIOS = (0.9, 0.75, 0.6)
MAX_PASS_COUNT = 3
MAX_ATTEMPT_COUNT = 12  # of profiles, for each spacing and number of passes
ACCELERATION_MPS2 = 2.5  # of a multirotor, which stops at each waypoint
MIN_POD_GAIN = 0.01  # no plan flies lower, slower or closer for less
FALLBACK_POD_TOLERANCE = 0.03  # if the aim is out of reach, the one pass may be this far below the best, to save time
PREFERRED_CLEARANCE_DEG = 20.0  # from the image's edge to the center of the glint
CLEARANCE_TOLERANCE_DEG = 5.0  # if no pitch avoids the glint, a quicker one may be this much nearer to it
WIDTH_TOLERANCE = 0.002  # so that the legs over a circle run north, whatever its vertices
# The headings that each pattern flies, relative to its first leg's.
_HEADING_OFFSETS_DEG: dict[Pattern, Sequence[int]] = {
    "parallel": (0, 180),
    "remaining": (0, 180),
    "expanding-square": range(0, 360, 90),
    "sector": range(0, 360, 15),
}


@dataclass(frozen=True)
class SearchTask:
    pattern: Pattern
    aim: float
    region: BaseGeometry  # the water to fly over
    points: np.ndarray  # a uniform sample of the whole area, over which the POD is averaged
    prior_log_misses: np.ndarray  # of the passes already flown, at `points`
    detectability_sd: float
    start: complex  # a parallel track begins at the corner that is nearest to it


class Solution(NamedTuple):
    profile: FlightProfile
    heading_deg: float
    pass_count: int
    route: patterns.Route  # of all the passes
    duration_s: float
    pod: float
    max_repeated_pod: float  # if the pattern were flown MAX_PASS_COUNT times


def find_route(
    task: SearchTask, camera: Camera, profiles: Sequence[FlightProfile], suns: Sequence[SunPosition]
) -> Solution:
    """Returns a route that reaches `task.aim` or, if none does, one good pass. Raises RouteTooLongError.

    It takes the fewest passes, and then the least time. `profiles` are in order of sweep rate.
    """
    headings_deg = _choose_headings_deg(task, camera, {profile.pitch_deg for profile in profiles}, suns)
    profiles = [profile for profile in profiles if profile.pitch_deg in headings_deg]
    profiles = profiles[: profiles.index(find_quickest_profile(profiles, MIN_POD_GAIN)) + 1]
    log_misses = compute_log_misses([profile.pass_pod for profile in profiles], task.detectability_sd)
    worst_prior = task.prior_log_misses[integrate_pod(task.prior_log_misses).argmin()]
    # Parallel legs cover the whole region at the widest spacing.
    ratios, aim = SPACING_RATIOS[:1] if task.pattern in ("parallel", "remaining") else SPACING_RATIOS, task.aim
    solutions = []
    for pass_count in range(1, MAX_PASS_COUNT + 1):
        sufficient = list(itertools.compress(profiles, integrate_pod(worst_prior + pass_count * log_misses) >= aim))
        if not sufficient:
            continue
        for ratio in ratios:
            # A square leaves corners uncovered, for which a later profile's higher POD can compensate.
            for index in np.unique(np.geomspace(1, len(sufficient), MAX_ATTEMPT_COUNT).round().astype(int) - 1):
                profile = sufficient[index]
                solutions.append(_solve(task, profile, headings_deg[profile.pitch_deg], ratio, pass_count))
                if solutions[-1].pod >= aim:
                    break
        if successes := [solution for solution in solutions if solution.pod >= aim]:
            return min(successes, key=lambda solution: solution.duration_s)
    # Repeats add little, so they come after the whole area has been seen once, in a plan for the remaining water.
    profile = find_quickest_profile(profiles, FALLBACK_POD_TOLERANCE)
    solutions = [_solve(task, profile, headings_deg[profile.pitch_deg], ratio, 1) for ratio in ratios]
    min_pod = max(solution.pod for solution in solutions) - MIN_POD_GAIN
    return next(solution for solution in solutions if solution.pod >= min_pod)


def compute_max_pod(profiles: Sequence[FlightProfile], detectability_sd: float) -> float:
    """Returns the highest POD that `find_route` can reach in water that has not been searched."""
    pass_pod = find_quickest_profile(profiles, MIN_POD_GAIN).pass_pod
    return float(integrate_pod(MAX_PASS_COUNT * compute_log_misses(pass_pod, detectability_sd)))


def advect_route(solution: Solution, drift_mps: complex) -> Solution:
    """Moves each waypoint by the drift until the aircraft reaches it, so that the pattern is fixed to the target."""
    route, speed_mps = solution.route, solution.profile.speed_mps
    route = route._replace(waypoints=route.waypoints + drift_mps * _compute_arrival_times_s(route, speed_mps))
    return solution._replace(route=route, duration_s=_compute_duration_s(route, speed_mps))


def compute_pattern_clearances_deg(
    pattern: Pattern, camera: Camera, pitch_deg: float, headings_deg: np.ndarray, suns: Sequence[SunPosition]
) -> np.ndarray:
    """Returns, for each heading of the first leg, the smallest clearance of the glint on any of the pattern's legs."""
    leg_headings_deg = np.add.outer(headings_deg, _HEADING_OFFSETS_DEG[pattern])
    return compute_clearances_deg(camera, pitch_deg, leg_headings_deg, suns).min(axis=-1)


def _choose_headings_deg(
    task: SearchTask, camera: Camera, pitches_deg: set[float], suns: Sequence[SunPosition]
) -> dict[float, float]:
    """Returns, for each pitch that can avoid the glint, the heading that does so with the fewest turns."""
    headings_deg = np.arange(180.0)
    widths_m = patterns.compute_widths_m(task.region, headings_deg)
    clearances_deg = {
        pitch_deg: compute_pattern_clearances_deg(task.pattern, camera, pitch_deg, headings_deg, suns)
        for pitch_deg in pitches_deg
    }
    max_clearances_deg = {pitch_deg: values.max() for pitch_deg, values in clearances_deg.items()}
    best_deg, chosen_deg = max(max_clearances_deg.values()), {}
    required_deg = GLINT_RADIUS_DEG if best_deg >= GLINT_RADIUS_DEG else best_deg - CLEARANCE_TOLERANCE_DEG
    for pitch_deg, max_clearance_deg in max_clearances_deg.items():
        if max_clearance_deg >= required_deg:
            is_allowed = clearances_deg[pitch_deg] >= min(PREFERRED_CLEARANCE_DEG, max_clearance_deg)
            is_narrowest = widths_m <= widths_m[is_allowed].min() * (1 + WIDTH_TOLERANCE)
            chosen_deg[pitch_deg] = float(headings_deg[is_allowed & is_narrowest][0])
    return chosen_deg


def _solve(task: SearchTask, profile: FlightProfile, heading_deg: float, ratio: float, pass_count: int) -> Solution:
    swath, speed_mps = profile.swath, profile.speed_mps
    route = _build_route(task, swath.width_m * ratio, heading_deg, swath.look_ahead_m)
    is_covered = patterns.find_covered_points(route, task.points, swath.width_m, swath.look_ahead_m)
    log_misses = np.outer(is_covered, compute_log_misses(profile.pass_pod, task.detectability_sd))
    is_repeatable = _compute_duration_s(route, speed_mps) >= PASS_GAP_S  # views in quick succession are one pass
    pods = [
        float(integrate_pod(task.prior_log_misses + log_misses * (count if is_repeatable else 1)).mean())
        for count in (pass_count, MAX_PASS_COUNT)
    ]
    route = route.repeat(pass_count)
    return Solution(profile, heading_deg, pass_count, route, _compute_duration_s(route, speed_mps), *pods)


def _build_route(task: SearchTask, spacing_m: float, heading_deg: float, look_ahead_m: float) -> patterns.Route:
    datum = complex(*task.region.envelope.centroid.coords[0])
    offsets = (shapely.get_coordinates(task.region) @ (1, 1j) - datum) / patterns.to_direction(heading_deg)
    radius_m, half_side_m = float(abs(offsets).max()), float(max(abs(offsets.real).max(), abs(offsets.imag).max()))
    match task.pattern:
        case "expanding-square":
            return patterns.build_expanding_square(datum, half_side_m, spacing_m, heading_deg)
        case "sector":
            return patterns.build_sector_search(datum, radius_m, spacing_m, heading_deg)
        case "parallel" | "remaining":
            return patterns.build_parallel_track(task.region, spacing_m, heading_deg, look_ahead_m, task.start)


def _compute_duration_s(route: patterns.Route, speed_mps: float) -> float:
    return float(_compute_arrival_times_s(route, speed_mps)[-1])


def _compute_arrival_times_s(route: patterns.Route, speed_mps: float) -> np.ndarray:
    return np.cumsum([0, *abs(np.diff(route.waypoints)) / speed_mps + speed_mps / ACCELERATION_MPS2])
