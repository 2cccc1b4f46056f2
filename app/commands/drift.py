"""Predict where a target has drifted: from a last known position, or for each contact of a mission."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

from ...schemas.errors import InvalidSettingError, OutputExistsError
from ...schemas.forecast import TARGETS, Forecast
from ...schemas.position import LatLon

_POSITION_ONLY_FLAGS = ("position_error", "wind_error", "current_error", "out")
_MISSION_ONLY_FLAGS = ("since", "clear")


def configure(parser: argparse.ArgumentParser) -> None:
    # Before Python 3.14, argparse takes -33.9,151.2 for a flag.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    add = parser.add_argument
    add(
        "mission",
        nargs="?",
        type=Path,
        metavar="DIR",
        help="a mission: store the wind and current, and predict its contacts",
    )
    add(
        "--from",
        dest="origin",
        nargs="+",
        metavar="LAT,LON",
        help="instead of DIR: the last known position, in any notation",
    )
    add(
        "--target",
        choices=TARGETS,
        type=lambda text: re.sub("[ _]", "-", text.lower()),
        help="what drifts (default: person, or in a mission by each contact's kind)",
    )
    add("--minutes", type=float, metavar="N", help="minutes since the last known position, or in a mission from now")
    for name, syntax, help_text in [
        ("wind", "KNOTS@FROM_DEG", "the wind at 10 m, and where it comes from, in degrees true: 15@270"),
        ("current", "KNOTS@TOWARDS_DEG", "the surface current, and where it goes to, in degrees true: 0.5@90"),
    ]:
        add(f"--{name}", metavar=syntax, help=help_text)
        add(
            f"--{name}-after",
            nargs=2,
            action="append",
            default=[],
            metavar=("MINUTES", syntax),
            help=f"a later change of the {name}; repeat it for each change",
        )
    add("--boat", nargs="+", metavar="LAT,LON", help="also give the range and bearing from this position")
    add("--json", action="store_true", help="print one JSON object")
    add = parser.add_argument_group("with --from").add_argument
    add(
        "--position-error", type=float, metavar="METERS", help="the 95%% radius of the last known position (default: 0)"
    )
    add("--wind-error", type=float, metavar="KNOTS", help="the wind's standard deviation on each axis (default: 3)")
    add("--current-error", type=float, metavar="KNOTS", help="likewise for the current (default: 0.25)")
    add("--out", type=Path, metavar="FILE", help="a new GeoJSON file for the area to search")
    add = parser.add_argument_group("with DIR").add_argument
    add(
        "--since",
        metavar="TIME",
        help="when this wind and current began, with a zone: 2026-06-14T14:05Z (default: now)",
    )
    add("--clear", action="store_const", const=True, help="delete the wind and current that were entered earlier")


def run(args: argparse.Namespace) -> int:
    from ...geo.parsing import parse_position

    if bool(args.mission) == bool(args.origin):
        raise InvalidSettingError("give either a mission DIR or --from LAT,LON")
    for name in _POSITION_ONLY_FLAGS if args.mission else _MISSION_ONLY_FLAGS:
        if getattr(args, name) is not None:
            raise InvalidSettingError(
                f"--{name.replace('_', '-')} needs {'--from' if args.mission else 'a mission DIR'}"
            )
    boat = parse_position(" ".join(args.boat)) if args.boat else None
    schedules = {name: _read_schedule(args, name) for name in ("wind", "current")}
    (_forecast_mission if args.mission else _forecast_position)(args, schedules, boat)
    return 0


def _read_schedule(args: argparse.Namespace, name: str) -> dict[float, str]:
    schedule = {} if getattr(args, name) is None else {0.0: getattr(args, name)}
    for minutes, value in getattr(args, f"{name}_after"):
        try:
            schedule[float(minutes)] = value
        except ValueError as error:
            raise InvalidSettingError(f"--{name}-after {minutes}: the minutes come first") from error
    return schedule


def _forecast_position(args: argparse.Namespace, schedules: dict[str, Any], boat: LatLon | None) -> None:
    from ...connectors.storage.atomic import write_atomically
    from ...geo.drift_api import forecast_drift
    from ...geo.forecast_area import build_area_geojson
    from ...geo.parsing import parse_position
    from ...mission.exports.registry import translate_write_errors

    if args.minutes is None:
        raise InvalidSettingError("--from needs --minutes: the time since the target was there")
    origin = parse_position(" ".join(args.origin))
    forecast = forecast_drift(
        origin,
        args.target or "person",
        minutes=args.minutes,
        position_error_m=args.position_error or 0,
        wind_error_kn=args.wind_error,
        current_error_kn=args.current_error,
        **schedules,
    )
    if args.out:
        if args.out.exists():
            raise OutputExistsError(f"{args.out}: it already exists: choose a new name")
        with translate_write_errors(args.out), write_atomically(args.out) as file:
            json.dump(build_area_geojson(origin, forecast), file)
    print(json.dumps(_build_json_fields(forecast, boat)) if args.json else _format_forecast_line(forecast, boat))


def _forecast_mission(args: argparse.Namespace, schedules: dict[str, Any], boat: LatLon | None) -> None:
    from datetime import UTC, datetime

    from ...geo.formatting import format_time
    from ...mission.exports.forecast_fields import format_age, format_conditions, format_forecast
    from ..api import open_mission
    from ..views.formatting import format_fix

    has_entries, now = any(schedules.values()), datetime.now(UTC)
    if args.since and not has_entries:
        raise InvalidSettingError("--since needs --wind or --current")
    with open_mission(args.mission) as mission:
        mission.forecast_contacts([], args.minutes or 0)  # validates --minutes before anything is stored
        if has_entries or args.clear:
            mission.set_conditions(**schedules, since=args.since, clear=bool(args.clear))
        contacts = [contact for contact in mission.read_contacts() if contact.status not in ("dismissed", "recovered")]
        forecasts = mission.forecast_contacts(contacts, args.minutes or 0, args.target, now)
        conditions = mission.read_conditions()
    if args.json:
        rows = [
            {
                "id": contact_id,
                **(_build_json_fields(result, boat) if isinstance(result, Forecast) else {"reason": result}),
            }
            for contact_id, result in forecasts.items()
        ]
        print(json.dumps({"predictions": rows}))
        return
    for line in list(map(format_conditions, conditions)) or ["No wind or current is entered."]:
        print(line)
    for contact in contacts:
        print(f"Contact {contact.id}, {contact.kind}")
        if fix := contact.fix:
            print(f"  SEEN {format_fix(fix)}, {format_time(fix.taken_at)} {format_age(fix.taken_at, now)}".rstrip())
        result = forecasts[contact.id]
        print(f"  {_format_forecast_line(result, boat) if isinstance(result, Forecast) else format_forecast(result)}")


def _format_forecast_line(forecast: Forecast, boat: LatLon | None) -> str:
    from ...mission.exports.forecast_fields import format_forecast, format_range_and_bearing

    return format_forecast(forecast) + (f". From the boat: {format_range_and_bearing(boat, forecast)}" if boat else "")


def _build_json_fields(forecast: Forecast, boat: LatLon | None) -> dict[str, Any]:
    from ...mission.exports.contact_fields import format_iso_time
    from ...mission.exports.forecast_fields import compute_range_and_bearing

    fields = {
        "latitude": round(forecast.latitude, 7),
        "longitude": round(forecast.longitude, 7),
        "radius_m": round(forecast.radius_m, 1),
        "target": forecast.target,
        "minutes": round(forecast.duration_s / 60, 2),
    }
    if forecast.valid_at:
        fields["valid_at"] = format_iso_time(forecast.valid_at)
    if boat:
        range_m, bearing_deg = compute_range_and_bearing(boat, forecast)
        fields |= {"range_m": round(range_m), "bearing_deg": round(bearing_deg, 1) % 360}
    return fields
