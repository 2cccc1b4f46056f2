"""Gathers a plan's inputs from its settings and, where those are silent, from a mission."""

from collections.abc import Sequence
from copy import replace
from datetime import UTC, datetime

import shapely

from ...connectors.area_file import read_area_file
from ...geo.drift_api import parse_conditions
from ...geo.forecast_area import build_area_polygon
from ...geo.geodesy import compute_angle_difference_deg, compute_offset_m
from ...geo.leeway import Uncertainty, forecast_position
from ...geo.parsing import parse_position
from ...geo.planning.camera import Camera
from ...geo.search_area import SearchArea, build_search_area
from ...models.pod.curve_file import load_model_curve
from ...schemas.errors import InvalidSettingError, NotFoundError
from ...schemas.forecast import Conditions, Forecast
from ...schemas.model_card import BUNDLED_MODELS_DIRECTORY
from ...schemas.plan import AreaSettings, PlanSettings, SearchPlan
from ...schemas.pod import PodProfile, UnknownPodError
from ...schemas.position import LatLon
from ..contacts.zones import read_ignored_rings
from ..exports.forecast_fields import format_forecast
from ..forecast import ContactForecaster, validate_aware_time
from ..pod import read_pod_map
from ..store.conditions import read_conditions
from ..store.connection import Store
from ..store.contacts import read_contact
from ..store.feeds import read_feeds
from ..store.pod import read_pod_profiles
from ..store.search_area import read_search_area
from ..store.search_target import DEFAULT_TARGET, read_search_target
from .flight_profiles import PassModel
from .planner import ForecastSpread, MovingArea, build_plan
from .recent_footage import RecentFootage, read_recent_footage

MIN_FORECAST_RADIUS_M = 10
DRIFT_PROBE_S = 600  # the drift's velocity is its mean over this time


def plan_flight(source: AreaSettings, settings: PlanSettings, store: Store | None = None) -> SearchPlan:
    """Returns the plan that `seaspot.plan_search` describes. `store` is the mission's, if there is one."""
    if store and settings.launch_height is None:
        settings = replace(settings, launch_height=read_mission_launch_height(store))
    starts_at = _parse_start_time(settings.start)
    time = starts_at or datetime.now(UTC)
    target = settings.target or (read_search_target(store) if store else DEFAULT_TARGET)
    footage = read_recent_footage(store) if store else None
    conditions, camera = _merge_conditions(settings, store), _select_camera(settings, footage)
    area = _select_area(source, target, conditions, time, store)
    prior_grid = None
    if settings.pattern == "remaining" or (store and not settings.pattern and not source.contact):
        if not store:
            raise InvalidSettingError("--pattern remaining needs a mission DIR, for the water that it has searched")
        prior_grid = read_pod_map(store, target, time).grid
    model = _build_pass_model(target, settings, store, footage)
    plan = build_plan(area, model, camera, starts_at, settings, prior_grid)
    if not area.spread:
        return plan
    # On average, water is swept halfway through. A forecast can grow faster than it is searched, so this is done once.
    search_s = min(plan.minutes, settings.battery_minutes) * 60
    area = _select_area(source, target, conditions, time, store, growth_s=search_s / 2)
    return build_plan(area, model, camera, starts_at, settings, prior_grid)


def read_mission_launch_height(store: Store) -> float:
    """Returns the `launch_height` of the last feed that has one, in meters, or 0 if that is negative or missing."""
    heights_m = (feed.flags.get("launch_height") for feed in reversed(read_feeds(store).values()))
    return max(next((height_m for height_m in heights_m if height_m is not None), 0.0), 0.0)


def _parse_start_time(text: str) -> datetime | None:
    match text.strip().lower():
        case "unknown":
            return None
        case "now":
            return datetime.now(UTC)
    if not 1970 <= (time := validate_aware_time(text)).year <= 2200:
        raise InvalidSettingError(f"start {text!r}: the year must be from 1970 to 2200")
    return time


def _merge_conditions(settings: PlanSettings, store: Store | None) -> list[Conditions]:
    """Returns the mission's wind and current, with each that `settings` has in its place."""
    overridden = {name: None for name in ("wind", "current") if getattr(settings, name)}
    stored = [replace(entry, **overridden) for entry in read_conditions(store).values()] if store else []
    return stored + parse_conditions(settings.wind, settings.current)


def _select_camera(settings: PlanSettings, footage: RecentFootage | None) -> Camera:
    default = footage.camera if footage else None
    fov_deg, width_px = settings.fov or (default and default.fov_deg), settings.width or (default and default.width_px)
    if not (fov_deg and width_px):
        raise InvalidSettingError("give the camera's field of view and its width in pixels: --fov 72 --width 1920")
    return Camera(fov_deg, width_px)


def _build_pass_model(
    target: str, settings: PlanSettings, store: Store | None, footage: RecentFootage | None
) -> PassModel:
    """The model and the sensitivity are those of `footage`, or else of the mission's last feed."""
    profiles = read_pod_profiles(store) if store else {}
    profile = profiles.get(footage.feed if footage else "") or next(reversed(profiles.values()), None)
    subject = "the mission's model"
    if settings.model or not profile:
        subject = settings.model or BUNDLED_MODELS_DIRECTORY / "default"
        curve = load_model_curve(subject) if subject.is_dir() else None
        profile = PodProfile(curve, bool(profile and profile.is_low_sensitivity))
    if not profile.curve:
        raise UnknownPodError(f"{subject}: this is not a model folder with a measured probability of detection")
    return PassModel(profile.curve, target, footage.conditions if footage else None, profile.is_low_sensitivity)


def _subtract_ignore_zones(area: SearchArea, store: Store) -> SearchArea:
    """Nothing in an ignore zone becomes a contact, so no flight can raise its POD."""
    longitude, shape = area.shape.centroid.x, area.shape
    for ring in read_ignored_rings(store):
        zone = shapely.Polygon((longitude + compute_angle_difference_deg(longitude, x), y) for y, x in ring)
        shape -= shapely.make_valid(zone)
    if shape.equals(area.shape):
        return area
    polygons = [[list(ring.coords) for ring in shapely.get_rings(part)] for part in shapely.get_parts(shape)]
    return build_search_area(polygons, f"{area.name or 'the area'}, without the ignore zones")


def _select_area(
    source: AreaSettings,
    target: str,
    conditions: Sequence[Conditions],
    time: datetime,
    store: Store | None,
    growth_s: float = 0,
) -> MovingArea:
    """A forecast's area has the radius that the forecast will have `growth_s` after `time`."""
    if sum(map(bool, (source.area, source.last_known, source.contact))) > 1:
        raise InvalidSettingError("give only one of --area, --from and --contact")
    if source.last_known or source.contact:
        forecast, later = (_forecast_target(source, target, conditions, time, store, s) for s in (0, DRIFT_PROBE_S))
        growth_mps = max(later.radius_m - forecast.radius_m, 0) / DRIFT_PROBE_S
        radius_m = max(forecast.radius_m + growth_mps * growth_s, MIN_FORECAST_RADIUS_M)
        ring = build_area_polygon(forecast, radius_m).exterior
        name = f"{format_forecast(forecast)}, widened to {radius_m:.0f} m for the search"
        area = build_search_area([[list(ring.coords)]], name)
        is_drift_known = conditions or forecast.has_measured_drift
        drift_mps = _compute_drift_mps(forecast.position, later) if is_drift_known else None
        return MovingArea(area, drift_mps, ForecastSpread(forecast.radius_m, growth_mps, radius_m))
    if source.minutes is not None or source.position_error:
        raise InvalidSettingError("--minutes and --position-error need a last known position (--from)")
    area = read_area_file(source.area, source.area_name) if source.area else store and read_search_area(store)
    if not area:
        raise InvalidSettingError("there is no area to search: assign one, or give a last known position")
    area = _subtract_ignore_zones(area, store) if store else area
    later = forecast_position(area.center, target, DRIFT_PROBE_S, conditions, start_s=time.timestamp())
    return MovingArea(area, _compute_drift_mps(area.center, later) if conditions else None, None)


def _forecast_target(
    source: AreaSettings,
    target: str,
    conditions: Sequence[Conditions],
    time: datetime,
    store: Store | None,
    offset_s: float,
) -> Forecast:
    """Returns the forecast for `offset_s` after `time`, from `source.last_known` or else `source.contact`."""
    if source.last_known:
        if source.minutes is None:
            raise InvalidSettingError("a last known position needs the minutes from then to the search (--minutes)")
        return forecast_position(
            parse_position(source.last_known),
            target,
            source.minutes * 60 + offset_s,
            conditions,
            start_s=time.timestamp() - source.minutes * 60,
            uncertainty=Uncertainty(source.position_error),
        )
    if not (store and source.contact):
        raise InvalidSettingError("--contact needs a mission DIR")
    if not (contact := read_contact(store, source.contact)):
        raise NotFoundError(f"the mission has no contact {source.contact}")
    forecaster = ContactForecaster(store, (source.minutes or 0) + offset_s / 60, target, time)
    forecaster.conditions = list(conditions)
    if not isinstance(result := forecaster.forecast_contact(contact), Forecast):
        raise InvalidSettingError(f"contact {source.contact}: {format_forecast(result)}")
    return result


def _compute_drift_mps(position: LatLon, later: Forecast) -> complex:
    return complex(*compute_offset_m(position, later.position)) / DRIFT_PROBE_S
