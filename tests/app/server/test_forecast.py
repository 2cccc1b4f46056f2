import json
import re
from copy import replace
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import gpxpy
import pytest

import seaspot
from seaspot.app.cli import main
from seaspot.mission.store.contacts import update_contact
from seaspot.schemas.errors import InvalidSettingError
from seaspot.schemas.forecast import NoForecastReason
from seaspot.streaming.alerts.builder import build_contact_alert
from seaspot.streaming.alerts.cot import encode_event


def set_fix_time(builder, taken_at):
    contact = builder.contacts[0]
    with builder.store:
        update_contact(builder.store, replace(contact, fix=replace(contact.fix, taken_at=taken_at)))


@pytest.fixture
def recent_mission(mission_builder):
    """One person, seen at 54°N 4.5°W half an hour ago."""
    with mission_builder.store:
        mission_builder.store.execute("INSERT INTO feeds VALUES ('drone', '', '', 0.5, 1)")
    mission_builder.add_window("person")
    set_fix_time(mission_builder, datetime.now(UTC) - timedelta(minutes=30))
    return mission_builder


def test_exports_distinguish_seen_from_predicted(recent_mission, capsys):
    directory = recent_mission.directory
    assert main(["drift", str(directory), "--current", "2@0", "--minutes", "30", "--boat", "54,-4.5", "--json"]) == 0
    (prediction,) = json.loads(capsys.readouterr().out)["predictions"]
    assert prediction["range_m"] == pytest.approx(3704, rel=0.02)

    seen, predicted = gpxpy.parse(seaspot.open_mission(directory).export("gpx").read_text("utf-8")).waypoints
    assert (seen.name, seen.latitude) == ("P1", pytest.approx(54, abs=1e-5))
    assert predicted.name.startswith("PRED P1 ") and predicted.type == "predicted"
    assert predicted.distance_2d(seen) == pytest.approx(1852, rel=0.02)
    assert (predicted.time - seen.time).total_seconds() == pytest.approx(1800, abs=60)

    event = ElementTree.fromstring(encode_event(build_contact_alert(recent_mission.store, recent_mission.contacts[0])))
    assert float(event.find("point").get("lat")) == seen.latitude
    for text in event.findtext("detail/remarks"), (directory / "report.html").read_text("utf-8"):
        assert "SEEN" in text and "PREDICTED for " in text and re.search(r"UTC: 54°0(1\.0|0\.9)", text)


@pytest.mark.parametrize(
    ("taken_at", "expected"),
    [
        (None, NoForecastReason.NO_TIME),
        (datetime(2020, 1, 1), NoForecastReason.NO_TIME_ZONE),
        (datetime(2020, 1, 1, tzinfo=UTC), NoForecastReason.FIX_TOO_OLD),
        (datetime(2200, 1, 1, tzinfo=UTC), NoForecastReason.FIX_IN_FUTURE),
    ],
)
def test_forecast_contacts_refuses_unusable_fix_time(recent_mission, taken_at, expected):
    set_fix_time(recent_mission, taken_at)
    assert seaspot.open_mission(recent_mission.directory).forecast_contacts(recent_mission.contacts) == {1: expected}


def test_set_conditions_rejects_naive_time_and_keeps_entries(recent_mission):
    mission = seaspot.open_mission(recent_mission.directory)
    mission.set_conditions(wind="10@0", since="2026-06-14 14:05 UTC")
    with pytest.raises(InvalidSettingError):
        mission.set_conditions(wind="20@0", since="2026-06-14 15:05", clear=True)
    (entry,) = mission.read_conditions()
    assert entry.start_s == datetime(2026, 6, 14, 14, 5, tzinfo=UTC).timestamp()


def test_page_stores_conditions_and_shows_prediction(recent_mission, start_server, open_page):
    from playwright.sync_api import expect

    page = open_page(start_server(recent_mission.directory))
    expect(page.locator(".forecast")).to_contain_text("no wind or current entered")
    expect(page.locator(".details")).to_contain_text("min ago")
    page.click("[data-panel=drift]")
    page.fill("#drift [name=wind]", "270@15")
    page.press("#drift [name=wind]", "Enter")
    expect(page.locator("#drift-error")).to_contain_text("wind '270@15'")
    page.fill("#drift [name=wind]", "calm")
    page.fill("#drift [name=current]", "2@90")
    page.press("#drift [name=current]", "Enter")
    expect(page.locator("#conditions li")).to_contain_text("current 2 kn towards 090°T")
    page.fill("#drift [name=minutes]", "30")
    page.fill("#drift [name=boat]", "54 00N 4 30W")
    page.press("#drift [name=boat]", "Enter")
    expect(page.locator(".forecast b")).to_contain_text("bearing 090°T")
    expect(page.locator(".forecast b")).to_contain_text("2.0")
    assert page.get_attribute(".position", "data-copy").startswith("Contact 1, person: SEEN 54°00.000'N")
    expect(page.locator(".layer-forecast")).to_have_count(2)  # the 95% area and its center
    page.click("[data-panel=drift]")
    page.click("#conditions button")
    expect(page.locator(".forecast")).to_contain_text("no wind or current entered")


def test_page_asks_for_unknown_time_zone(short_flight, tmp_path, start_server, open_page):
    from playwright.sync_api import expect

    clock = datetime.now(UTC).replace(tzinfo=None) + timedelta(hours=2, minutes=-10)
    rows = [f"{time_s},54,-4.5,30,0,-90,72,{(clock + timedelta(seconds=time_s)).isoformat()}" for time_s in range(4)]
    header = "time_s,latitude,longitude,height_m,yaw_deg,pitch_deg,fov_deg,taken_at"
    (tmp_path / "log.csv").write_text("\n".join([header, *rows]))
    seaspot.scan(short_flight[0], tmp_path / "mission", telemetry=str(tmp_path / "log.csv"), fps=2)
    page = open_page(start_server(tmp_path / "mission"))
    expect(page.locator(".forecast")).to_contain_text("No prediction")
    page.click("[data-panel=drift]")
    page.fill("[name=time_zone]", "Atlantis")
    page.press("[name=time_zone]", "Enter")
    expect(page.locator("#drift-error")).to_contain_text("Atlantis")
    page.fill("[name=time_zone]", "UTC+2")
    page.press("[name=time_zone]", "Enter")
    expect(page.locator("#time-zone-form")).to_be_hidden()
    expect(page.locator(".forecast")).to_contain_text("PREDICTED")
