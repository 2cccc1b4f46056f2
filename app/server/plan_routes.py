"""The routes of the page's Plan panel."""

import dataclasses
from typing import Any

import flask
import msgspec

from ...mission.planning import plan_text
from ...mission.planning.inputs import plan_flight, read_mission_launch_height
from ...mission.planning.recent_footage import read_recent_footage
from ...mission.store.connection import open_store
from ...mission.store.search_target import read_search_target
from ...schemas.plan import AreaSettings, PlanSettings, SearchPlan
from ...schemas.settings.fields import build_settings
from ..planning import PLAN_FILES

ROUTE_COLOR = "#e0007a"
# A request may not name a path on this computer.
_FIELD_NAMES = {field.name for group in (AreaSettings, PlanSettings) for field in dataclasses.fields(group)}
_FIELD_NAMES -= {"area", "area_name", "model"}

plan_blueprint = flask.Blueprint("plan", __name__)


@plan_blueprint.get("/plan/defaults")
def get_defaults() -> dict[str, Any]:
    """Returns the values that the mission gives to the form's empty fields."""
    with open_store(flask.current_app.config["SERVER_STATE"].directory) as store:
        footage = read_recent_footage(store)
        defaults = {"target": read_search_target(store), "launch_height": read_mission_launch_height(store)}
    return defaults | ({"fov": footage.camera.fov_deg, "width": footage.camera.width_px} if footage else {})


@plan_blueprint.post("/plan")
def post_plan() -> dict[str, Any]:
    """Returns a plan with its files, so that a download is the plan on the screen, however the mission changes."""
    fields = msgspec.convert(flask.request.get_json(), dict[str, str])
    if unknown := fields.keys() - _FIELD_NAMES:
        flask.abort(400, f"unknown settings: {', '.join(sorted(unknown))}")
    with open_store(flask.current_app.config["SERVER_STATE"].directory) as store:
        source, settings = build_settings(fields, AreaSettings, PlanSettings)
        plan = plan_flight(source, settings, store)
    return {
        "title": plan_text.format_title(plan),
        "figures": plan_text.list_figures(plan),
        "warnings": plan_text.format_warnings(plan),
        "notice": f"{plan_text.PILOT_NOTICE} {plan_text.POD_NOTICE}",
        "files": [
            {"name": name, "label": label, "content": render(plan)} for name, (label, render) in PLAN_FILES.items()
        ],
        "layer": _build_route_layer(plan),
    }


def _build_route_layer(plan: SearchPlan) -> dict[str, Any]:
    polygons = [[[position[::-1] for position in ring] for ring in rings] for rings in plan.area_rings]
    features = [
        ("MultiPolygon", polygons, {"style": {"weight": 1, "dashArray": "5 4"}}),
        ("LineString", [position[::-1] for position in plan.waypoints], {}),
        ("Point", plan.waypoints[0][::-1], {"label": "Start", "style": {"radius": 6, "fill": True, "fillOpacity": 1}}),
    ]
    return {
        "name": "planned-route",
        "geojson": {
            "type": "FeatureCollection",
            "features": [
                {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}, "properties": properties}
                for kind, coordinates, properties in features
            ],
        },
        "style": {"color": ROUTE_COLOR, "weight": 2, "fill": False},
        "legend": [{"label": "planned route"}],
        "is_fitted": True,
        "is_line": True,
    }
