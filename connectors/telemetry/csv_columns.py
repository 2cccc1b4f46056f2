"""Identifies the columns of a CSV flight log. To add an app's export, add a row to `_DIALECTS`."""

import re
from collections import defaultdict
from typing import NamedTuple

METERS_PER_UNIT = {"m": 1.0, "meters": 1.0, "metres": 1.0, "ft": 0.3048, "feet": 0.3048}
SECONDS_PER_UNIT = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 0.001, "millisecond": 0.001, "milliseconds": 0.001}
DEGREES_PER_UNIT = {"": 1.0, "deg": 1.0, "degrees": 1.0, "raw": 0.1}  # Litchi's "Raw" columns are in tenths

# By role. The first name that is present is used. Names are compared without case, spaces, punctuation or unit.
ColumnNames = dict[str, tuple[str, ...]]
_COMMON_NAMES: ColumnNames = {  # the plain format, Airdata's export, and the usual spellings of other tools
    "time": ("time", "elapsed"),
    "date": ("takenat", "datetime", "timestamp", "utc", "time"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "lng", "long"),
    "north": ("latituderef", "latref", "gpslatituderef", "ns"),
    "east": ("longituderef", "lonref", "gpslongituderef", "ew"),
    "height": ("heightabovetakeoff", "height", "relalt", "relativealtitude"),
    "altitude": ("altitudeabovesealevel", "altitude"),
    "yaw": ("gimbalheading", "gimbalyaw", "camerayaw", "yaw"),
    "pitch": ("gimbalpitch", "camerapitch", "pitch"),
    "roll": ("gimbalroll", "cameraroll", "roll"),
    "heading": ("compassheading", "heading", "yaw"),
    "fov": ("fov", "hfov"),
    "is_recording": ("isvideo", "istakingvideo"),
}


class Column(NamedTuple):
    position: int  # the index in a row
    unit: str  # lowercase; empty if the header names none


class Dialect(NamedTuple):
    """An app's export."""

    marker_names: tuple[str, ...]  # a header with any of these is in this dialect
    names: ColumnNames  # these replace the roles in `_COMMON_NAMES`


_DIALECTS = (
    Dialect(  # a DJI flight record, from PhantomHelp or Flight Reader
        ("osdlatitude",),
        {
            "time": ("osdflytime",),
            "day": ("customdate",),
            "date": ("customupdatetime",),  # only the time of day, where there is a "day" column
            "latitude": ("osdlatitude",),
            "longitude": ("osdlongitude",),
            "height": ("osdheight",),
            "altitude": ("osdaltitude",),
            "yaw": ("gimbalyaw360", "gimbalyaw"),
            "heading": ("osdyaw360", "osdyaw"),
            "is_recording": ("cameraisvideo",),
        },
    ),
    Dialect(  # Litchi, whose `altitude` counts from take-off, and whose `gimbalYaw` counts from the aircraft's nose
        ("gimbalpitchraw", "ultrasonicheight"),
        {
            "height": ("altitude",),
            "altitude": (),
            "yaw": ("gimbalyawabs", "gimbalyawraw"),
            "pitch": ("gimbalpitchraw", "gimbalpitch"),
            "roll": ("gimbalrollraw", "gimbalroll"),
        },
    ),
)
_UNIT = re.compile(
    rf"[_ (\[]({'|'.join([*METERS_PER_UNIT, *SECONDS_PER_UNIT, 'deg', 'degrees', 'utc', 'local'])})[)\]]?$"
)


def match_columns(header: list[str]) -> dict[str, Column]:
    """Returns the column of each role that `header` has."""
    columns_by_name: defaultdict[str, list[Column]] = defaultdict(list)
    for index, cell in enumerate(header):
        cell = cell.strip().lower()
        unit = _UNIT.search(cell)
        name = re.sub(r"[\W_]", "", cell[: unit.start()] if unit else cell)
        columns_by_name[name].append(Column(index, "raw" if name.endswith("raw") else unit[1] if unit else ""))
    has_gimbal_column = any("gimbal" in name for name in columns_by_name)
    dialect_names = next((d.names for d in _DIALECTS if columns_by_name.keys() & d.marker_names), {})

    def matches_role(role: str, name: str, column: Column) -> bool:
        if name in ("yaw", "pitch", "roll"):
            # These are the aircraft's angles if the unit is Airdata's "(degrees)", or if any column names a gimbal.
            is_camera_angle = column.unit == "deg" and not has_gimbal_column and not dialect_names
            return is_camera_angle != (role == "heading")
        return (column.unit in SECONDS_PER_UNIT) == (role == "time")

    columns = {}
    for role, names in (_COMMON_NAMES | dialect_names).items():
        candidates = (
            column
            for name in names
            for column in sorted(columns_by_name[name], key=lambda column: column.unit != "utc")
            if matches_role(role, name, column)
        )
        if column := next(candidates, None):
            columns[role] = column
    if "day" in columns and "date" in columns and columns["day"].unit != columns["date"].unit:
        # A local day does not go with a time in UTC.
        local_times = (column for name in dialect_names["date"] for column in columns_by_name[name])
        if column := next((column for column in local_times if column.unit == columns["day"].unit), None):
            columns["date"] = column
        else:
            del columns["day"]
    return columns
