"""Asks for the time zone of fixes that have none, without which no position can be predicted."""

from pathlib import Path

import flask
import msgspec

from ...geo.formatting import format_time
from ...mission.facade import Mission
from ...schemas.position import Fix
from ..report import write_report

time_zone_blueprint = flask.Blueprint("time_zone", __name__)


class TimeZoneRequest(msgspec.Struct):
    time_zone: str


@time_zone_blueprint.get("/time-zone")
def get_question() -> dict[str, str]:
    """Returns the text that goes with the question. It is empty if every fix has a time zone."""
    if not (fixes := _read_naive_fixes(_open_mission())):
        return {"text": ""}
    feed, fix = next(iter(fixes.items()))
    return {"text": f"In {feed} it read {format_time(fix.taken_at)}. Without the zone, no position can be predicted."}


@time_zone_blueprint.post("/time-zone")
def post_time_zone() -> dict[str, str]:
    """Relocates the feeds that have no time zone. The others keep theirs."""
    body, mission = msgspec.convert(flask.request.get_json(), TimeZoneRequest), _open_mission()
    for feed in _read_naive_fixes(mission):
        mission.relocate(feed, time_zone=body.time_zone.strip())
    return get_question()


def _open_mission() -> Mission:
    directory: Path = flask.current_app.config["SERVER_STATE"].directory
    return Mission(directory, on_change=write_report)


def _read_naive_fixes(mission: Mission) -> dict[str, Fix]:
    """Returns, for each feed that has one, a fix whose time has no zone."""
    tracks = (track for contact in mission.read_contacts() for track in contact.tracks)
    return {track.feed: fix for track in tracks if (fix := track.fix) and fix.taken_at and not fix.taken_at.tzinfo}
