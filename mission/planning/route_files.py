"""A plan's route as KML, GPX and a QGroundControl plan."""

import html
import json
from collections.abc import Iterable, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from ...geo.geodesy import compute_angle_difference_deg
from ...schemas.plan import SearchPlan
from ...schemas.position import LatLon
from ..exports.xml_elements import add_text_element
from .plan_text import PILOT_NOTICE, format_figure_lines, format_title, format_warnings

# From MAVLink's common message set.
MAV_CMD_NAV_WAYPOINT, MAV_CMD_NAV_RETURN_TO_LAUNCH, MAV_CMD_NAV_TAKEOFF = 16, 20, 22
MAV_CMD_DO_CHANGE_SPEED, MAV_CMD_DO_MOUNT_CONTROL = 178, 205
MAV_FRAME_MISSION, MAV_FRAME_GLOBAL_RELATIVE_ALT = 2, 3
MAV_AUTOPILOT_GENERIC, MAV_TYPE_QUADROTOR, MAV_MOUNT_MODE_MAVLINK_TARGETING, SPEED_TYPE_GROUNDSPEED = 0, 2, 2, 1
QGC_ALTITUDE_MODE_RELATIVE = 1


def render_kml(plan: SearchPlan) -> str:
    """Returns the route as one line at its height above the water. Flight apps import every shape in a file."""
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    placemark = SubElement(SubElement(root, "Document"), "Placemark")
    add_text_element(placemark, "name", format_title(plan))
    add_text_element(placemark, "description", "<br>".join(map(html.escape, _list_description_lines(plan))))
    style = SubElement(SubElement(placemark, "Style"), "LineStyle")
    add_text_element(style, "color", "ff9e1a8a")
    add_text_element(style, "width", "3")
    line = SubElement(placemark, "LineString")
    add_text_element(line, "altitudeMode", "relativeToGround")  # over the sea, the ground is its surface
    coordinates = (f"{longitude:.7f},{latitude:.7f},{plan.height_m:g}" for latitude, longitude in plan.waypoints)
    add_text_element(line, "coordinates", " ".join(coordinates))
    return tostring(root, "utf-8", xml_declaration=True).decode()


def render_gpx(plan: SearchPlan) -> str:
    """Returns a GPX 1.1 route. It has no elevations, which GPX counts from sea level and not from the water."""
    root = Element("gpx", xmlns="http://www.topografix.com/GPX/1/1", version="1.1", creator="seaspot")
    route = SubElement(root, "rte")
    add_text_element(route, "name", format_title(plan))
    add_text_element(route, "desc", "\n".join(_list_description_lines(plan)))
    for number, (latitude, longitude) in enumerate(plan.waypoints, 1):
        longitude = compute_angle_difference_deg(0, round(longitude, 7))  # GPX does not allow 180
        add_text_element(
            SubElement(route, "rtept", lat=f"{latitude:.7f}", lon=f"{longitude:.7f}"), "name", f"WP{number:03}"
        )
    return tostring(root, "utf-8", xml_declaration=True).decode()


def render_qgc_plan(plan: SearchPlan) -> str:
    """Returns a multirotor's mission: take off, set the speed and the gimbal, fly the waypoints, and return."""
    home, altitude_m = plan.launch or plan.waypoints[0], plan.relative_altitude_m
    items = [
        _build_position_item(MAV_CMD_NAV_TAKEOFF, home, altitude_m),
        _build_item(MAV_CMD_DO_CHANGE_SPEED, [SPEED_TYPE_GROUNDSPEED, plan.speed_mps, -1, 0, 0, 0, 0]),
        # MAVLink deprecates this command, but it is the one that QGroundControl writes and shows as a gimbal setting.
        _build_item(MAV_CMD_DO_MOUNT_CONTROL, [plan.gimbal_pitch_deg, 0, 0, 0, 0, 0, MAV_MOUNT_MODE_MAVLINK_TARGETING]),
        *(_build_position_item(MAV_CMD_NAV_WAYPOINT, waypoint, altitude_m) for waypoint in plan.waypoints),
        _build_item(MAV_CMD_NAV_RETURN_TO_LAUNCH, [0] * 7),
    ]
    document = {
        "fileType": "Plan",
        "version": 1,
        "groundStation": "seaspot",
        "comment": PILOT_NOTICE,
        "mission": {
            "version": 2,
            "firmwareType": MAV_AUTOPILOT_GENERIC,
            "vehicleType": MAV_TYPE_QUADROTOR,
            "globalPlanAltitudeMode": QGC_ALTITUDE_MODE_RELATIVE,
            "cruiseSpeed": plan.speed_mps,
            "hoverSpeed": plan.speed_mps,
            "plannedHomePosition": [*_round_position(home), plan.settings.launch_height_m],
            "items": [item | {"doJumpId": number} for number, item in enumerate(items, 1)],
        },
        "geoFence": {"version": 2, "circles": [], "polygons": []},
        "rallyPoints": {"version": 2, "points": []},
    }
    return json.dumps(document, indent=1)


def _list_description_lines(plan: SearchPlan) -> Iterable[str]:
    return [PILOT_NOTICE, *format_warnings(plan), *format_figure_lines(plan)]


def _build_item(command: int, parameters: Sequence[float | None], frame: int = MAV_FRAME_MISSION) -> dict[str, Any]:
    return {"type": "SimpleItem", "command": command, "frame": frame, "params": parameters, "autoContinue": True}


def _build_position_item(command: int, position: LatLon, altitude_m: float) -> dict[str, Any]:
    yaw = None  # the autopilot's default, which faces the next waypoint
    item = _build_item(command, [0, 0, 0, yaw, *_round_position(position), altitude_m], MAV_FRAME_GLOBAL_RELATIVE_ALT)
    return item | {"Altitude": altitude_m, "AltitudeMode": QGC_ALTITUDE_MODE_RELATIVE, "AMSLAltAboveTerrain": None}


def _round_position(position: LatLon) -> list[float]:
    return [round(degrees, 7) for degrees in position]
