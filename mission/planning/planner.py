"""Makes a search plan for an area on the globe."""

import cmath
import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ...geo.geodesy import apply_offset_m, compute_angle_difference_deg, compute_offset_m
from ...geo.parsing import parse_position
from ...geo.planning.camera import Camera
from ...geo.planning.glint import GLINT_RADIUS_DEG, compute_sun_position
from ...geo.planning.patterns import sample_points
from ...geo.pod_grid import PodGrid
from ...geo.search_area import SearchArea
from ...schemas.detectability import CLASS_COUNT, integrate_pod
from ...schemas.errors import InputError, InvalidSettingError
from ...schemas.plan import MIN_HEIGHT_M, PlanSettings, PlanWarning, SearchPlan, SunPosition
from ...schemas.pod import round_pod_down
from ...schemas.position import LatLon
from .flight_profiles import FlightProfile, PassModel, list_flight_profiles
from .route_search import (
    SearchTask,
    Solution,
    advect_route,
    compute_max_pod,
    compute_pattern_clearances_deg,
    find_route,
)

SAMPLE_POINT_COUNT = 4000
MAX_CELL_COUNT = 250_000  # of the raster in which the water with a low POD is found
MIN_CELL_SIZE_M = 3.0
MAX_GLINT_HORIZON_S = 2 * 3600  # over a longer search the sun moves too far for one heading to avoid it
MIN_SUN_ELEVATION_DEG = 0.0
VERTICAL_SPEED_MPS = 3.0
# If the aim is out of reach, water under this fraction of one pass's POD comes first, unless little of the area is.
UNSEARCHED_POD_RATIO, MIN_UNSEARCHED_FRACTION = 0.8, 0.05
FORECAST_PROBABILITY = 0.95  # that a forecast's radius holds the target
MIN_CONTAINMENT = 0.9


class AreaAlreadySearchedError(InputError):
    """No water in the area is below the POD that is aimed for."""


class ForecastSpread(NamedTuple):
    """The radius of a forecast, which grows during the search."""

    radius_m: float  # when the search starts
    growth_mps: float
    area_radius_m: float  # of the circle that is searched

    def compute_radius_m(self, elapsed_s: float) -> float:
        return self.radius_m + self.growth_mps * elapsed_s

    def compute_containment(self, elapsed_s: float) -> float:
        """Returns the probability that the circle holds a target with a circular normal distribution."""
        return 1 - (1 - FORECAST_PROBABILITY) ** (self.area_radius_m / max(self.compute_radius_m(elapsed_s), 1)) ** 2


class MovingArea(NamedTuple):
    area: SearchArea  # when the search starts
    drift_mps: complex | None  # of the target, east + 1j * north; None if nothing is known of it
    spread: ForecastSpread | None  # of a forecast, whose area moves with the target; None for an assigned area


def build_plan(
    moving_area: MovingArea,
    model: PassModel,
    camera: Camera,
    starts_at: datetime | None,
    settings: PlanSettings,
    prior_grid: PodGrid | None = None,
) -> SearchPlan:
    """Returns the plan for an area. With `prior_grid`, it covers only the water whose POD there is below the aim.

    Raises:
        InvalidSettingError: `settings` allows no flight.
        AreaAlreadySearchedError, RouteTooLongError
    """
    area, drift_mps, spread = moving_area
    target, detectability_sd, is_forecast = model.target, model.curve.detectability_sd, spread is not None
    center, profiles = area.center, list_flight_profiles(model, camera, settings)
    if not any(profile.pass_pod for profile in profiles):
        raise InvalidSettingError(
            f"no height from {settings.launch_height_m + MIN_HEIGHT_M:g} m ({MIN_HEIGHT_M} m above the take-off point) "
            f"to the limit of {settings.max_height:g} m lets a camera of {camera.fov_deg:g}° and {camera.width_px} px "
            f"find a {target}"
        )
    launch = parse_position(settings.launch) if settings.launch else None
    launch_m = complex(*compute_offset_m(center, launch)) if launch else None

    shape_m = _project_shape(center, area.shape)
    points = sample_points(shape_m, SAMPLE_POINT_COUNT)
    region_m, prior_log_misses = shape_m, np.zeros((len(points), CLASS_COUNT))
    if prior_grid:
        prior_log_misses = prior_grid.sample_log_misses(*np.array(_to_positions(center, points)).T)
        min_pod = _choose_min_pod(integrate_pod(prior_log_misses), profiles, detectability_sd, settings.pod)
        region_m = _find_low_pod_region(area, prior_grid, min_pod) & shape_m
        region_m = shapely.MultiPolygon([part for part in shapely.get_parts(region_m) if part.area])
        if region_m.is_empty:
            raise AreaAlreadySearchedError(
                f"all of the area has a POD of {settings.pod:.0%} or more for a {target}: raise --pod, or "
                "search it again with --pattern parallel"
            )
    # Over a fixed area the legs advance with the drift. Against it, the water would open gaps between them.
    start_m = -1e6 * drift_mps / abs(drift_mps) if drift_mps and not is_forecast else launch_m or 0j
    pattern = "remaining" if prior_grid else settings.pattern or "parallel"
    task = SearchTask(pattern, settings.pod, region_m, points, prior_log_misses, detectability_sd, start_m)
    solution, suns = find_route(task, camera, profiles, _sample_suns(center, starts_at, 0)), []
    if starts_at:
        suns = _sample_suns(center, starts_at, min(solution.duration_s, MAX_GLINT_HORIZON_S))
        solution = find_route(task, camera, profiles, suns)
        suns = _sample_suns(center, starts_at, min(solution.duration_s, 24 * 3600))

    if is_forecast and drift_mps:
        solution = advect_route(solution, drift_mps)

    profile, route = solution.profile, solution.route
    drift_m = None if drift_mps is None else abs(drift_mps) * solution.duration_s
    clearance_deg = compute_pattern_clearances_deg(
        task.pattern, camera, profile.pitch_deg, np.array([solution.heading_deg]), suns
    )[0]
    line = shapely.LineString(np.column_stack([np.real(route.waypoints), np.imag(route.waypoints)]))
    holes = [shapely.Polygon(ring) for polygon in shapely.get_parts(shape_m) for ring in polygon.interiors]
    containment = spread.compute_containment(solution.duration_s / 2) if spread else None
    warnings = {
        PlanWarning.AIM_NOT_REACHED: solution.pod < settings.pod,
        PlanWarning.DARKNESS: any(sun.elevation_deg < MIN_SUN_ELEVATION_DEG for sun in suns),
        PlanWarning.GLINT_IN_VIEW: clearance_deg < GLINT_RADIUS_DEG,
        PlanWarning.SUN_UNKNOWN: not starts_at,
        PlanWarning.CROSSES_HOLE: any(map(line.intersects, holes)),
        PlanWarning.DRIFT_DURING_SEARCH: not is_forecast and (drift_m or 0) > profile.swath.width_m,
        PlanWarning.FORECAST_OUTGROWS_AREA: containment is not None and containment < MIN_CONTAINMENT,
    }
    return SearchPlan(
        pattern=pattern,
        target=target,
        fov_deg=camera.fov_deg,
        width_px=camera.width_px,
        height_m=profile.height_m,
        gimbal_pitch_deg=profile.pitch_deg,
        speed_mps=profile.speed_mps,
        track_spacing_m=route.spacing_m,
        heading_deg=round(90 - math.degrees(cmath.phase(route.waypoints[1] - route.waypoints[0]))) % 360,
        pass_count=solution.pass_count,
        length_m=route.length_m,
        minutes=solution.duration_s / 60,
        batteries=_count_batteries(solution, launch_m, settings),
        pod=round_pod_down(solution.pod, 1000) / 1000,
        prior_pod=round_pod_down(integrate_pod(prior_log_misses).mean(), 1000) / 1000,
        max_repeated_pod=round_pod_down(solution.max_repeated_pod, 1000) / 1000,
        pod_limit=model.find_limit(profile.target_size_px) if solution.pod < settings.pod else None,
        has_measured_conditions=model.conditions is not None,
        target_size_px=profile.target_size_px,
        warnings=tuple(warning for warning, applies in warnings.items() if applies),
        waypoints=_to_positions(center, route.waypoints),
        area_rings=tuple(
            tuple(
                tuple(
                    LatLon(latitude, compute_angle_difference_deg(0, longitude)) for longitude, latitude in ring.coords
                )
                for ring in shapely.get_rings(polygon)
            )
            for polygon in shapely.get_parts(area.shape)
        ),
        area_name=area.name,
        area_km2=area.km2,
        launch=launch,
        starts_at=starts_at,
        sun=suns[0] if suns else None,
        drift_m=drift_m,
        is_forecast=is_forecast,
        containment=containment,
        settings=settings,
    )


def _sample_suns(center: LatLon, starts_at: datetime | None, duration_s: float) -> list[SunPosition]:
    offsets_s = np.linspace(0, duration_s, math.ceil(duration_s / 1800) + 1)
    return [compute_sun_position(center, starts_at + timedelta(seconds=s)) for s in offsets_s] if starts_at else []


def _choose_min_pod(
    prior_pods: np.ndarray, profiles: Sequence[FlightProfile], detectability_sd: float, aim: float
) -> float:
    """Returns the POD below which water is searched again."""
    unsearched_pod = UNSEARCHED_POD_RATIO * max(profile.pass_pod for profile in profiles)
    is_aim_reachable = compute_max_pod(profiles, detectability_sd) >= aim
    return aim if is_aim_reachable or (prior_pods < unsearched_pod).mean() < MIN_UNSEARCHED_FRACTION else unsearched_pod


def _find_low_pod_region(area: SearchArea, grid: PodGrid, min_pod: float) -> BaseGeometry:
    """Returns, in meters from the area's center, the parts of its bounding box where `grid` is below `min_pod`."""
    west, south, east, north = area.shape.bounds
    size_m = np.abs(compute_offset_m(LatLon(south, west), LatLon(north, east)))
    cell_size_m = max(MIN_CELL_SIZE_M, math.sqrt(size_m.prod() / MAX_CELL_COUNT))
    column_count, row_count = np.ceil(size_m / cell_size_m).astype(int)
    longitudes, latitudes = np.linspace(west, east, 2 * column_count + 1), np.linspace(south, north, 2 * row_count + 1)
    is_low = grid.sample(*np.meshgrid(latitudes[1::2], longitudes[1::2], indexing="ij")) < min_pod
    rows, columns = np.nonzero(np.diff(is_low, axis=1, prepend=False, append=False))  # each run's start and end
    rows, firsts, lasts = 2 * rows[::2], 2 * columns[::2], 2 * columns[1::2]
    runs = shapely.box(longitudes[firsts], latitudes[rows], longitudes[lasts], latitudes[rows + 2])
    # Without the raster's steps, an oblique edge does not look longer than it is.
    return _project_shape(area.center, shapely.union_all(runs)).buffer(cell_size_m, quad_segs=1).simplify(cell_size_m)


def _count_batteries(solution: Solution, launch_m: complex | None, settings: PlanSettings) -> int:
    """Each battery also pays for the climb, the descent, and the way to and from the farthest waypoint."""
    range_m = 0 if launch_m is None else abs(solution.route.waypoints - launch_m).max()
    climb_m = solution.profile.height_m - settings.launch_height_m
    overhead_s = 2 * (range_m / settings.max_speed + climb_m / VERTICAL_SPEED_MPS)
    if overhead_s >= settings.battery_minutes * 60:
        raise InvalidSettingError(
            f"a battery of {settings.battery_minutes:g} minutes is too small: the climb, and {range_m / 1000:.1f} km "
            f"from the take-off position to the farthest waypoint and back, take {overhead_s / 60:.0f} minutes"
        )
    return math.ceil(solution.duration_s / (settings.battery_minutes * 60 - overhead_s))


def _project_shape(center: LatLon, shape: BaseGeometry) -> BaseGeometry:
    def project(coordinates: np.ndarray) -> np.ndarray:
        return np.reshape([compute_offset_m(center, LatLon(y, x)) for x, y in coordinates.tolist()], (-1, 2))

    return shapely.make_valid(shapely.transform(shape, project), method="structure", keep_collapsed=False)


def _to_positions(center: LatLon, points: np.ndarray) -> tuple[LatLon, ...]:
    return tuple(apply_offset_m(center, (point.real, point.imag)) for point in points.tolist())
