"""Plans for a mission in progress, from Python and on the page."""

import gpxpy
import numpy as np
import pytest
import shapely

import seaspot
from seaspot.geo.search_area import build_search_area
from seaspot.mission.planning.planner import AreaAlreadySearchedError
from seaspot.mission.store.search_area import save_search_area

from .page_actions import expect

FLOWN_AT = "2026-06-14T10:01Z"


def assign_area(builder, west, south, east, north):
    with builder.store:
        save_search_area(builder.store, build_search_area([[shapely.box(west, south, east, north).exterior.coords]]))


@pytest.fixture
def half_searched_mission(mission_builder):
    """One leg, 70 m wide, runs north along 4.5°W. The area is its water and as much again to the east."""
    with mission_builder.store:
        mission_builder.store.execute("INSERT INTO feeds VALUES ('drone', '', '', 0.5, 1)")
    for index in range(80):
        mission_builder.add_window(north_m=3 * index)
    assign_area(mission_builder, -4.5004, 54.0003, -4.4985, 54.0018)
    return mission_builder


def test_remaining_route_leaves_out_searched_water(half_searched_mission):
    settings = {"mission": half_searched_mission.directory, "start": FLOWN_AT, "pod": 0.6}
    remaining, whole = seaspot.plan_search(**settings), seaspot.plan_search(**settings, pattern="parallel")
    assert (remaining.pattern, remaining.fov_deg, remaining.width_px) == ("remaining", 70, 1280)
    assert 0.25 < remaining.prior_pod < 0.5 and remaining.pod >= 0.6 and whole.prior_pod == 0
    assert remaining.minutes < whole.minutes
    assert np.mean([waypoint.longitude for waypoint in remaining.waypoints]) == pytest.approx(-4.499, abs=2e-4)


def test_launch_height_defaults_to_the_missions(half_searched_mission):
    with half_searched_mission.store as store:
        store.execute("UPDATE feeds SET settings = ?", ('{"launch_height":20.0}',))
    settings = {"mission": half_searched_mission.directory, "start": "unknown", "pattern": "parallel", "pod": 0.5}
    inherited, overridden = seaspot.plan_search(**settings), seaspot.plan_search(**settings, launch_height=0)
    assert inherited.relative_altitude_m == inherited.height_m - 20
    assert overridden.relative_altitude_m == overridden.height_m


def test_searched_area_needs_no_plan(half_searched_mission):
    assign_area(half_searched_mission, -4.5002, 54.0005, -4.4998, 54.0015)
    with pytest.raises(AreaAlreadySearchedError):
        seaspot.plan_search(mission=half_searched_mission.directory, start=FLOWN_AT, pod=0.5)


def test_contact_plan_is_centered_on_its_forecast(mission_builder):
    mission_builder.add_window("person")
    mission = seaspot.open_mission(mission_builder.directory)
    mission.set_conditions(current="1@0")
    plan = seaspot.plan_search(mission=mission.directory, contact=1, minutes=5, start=FLOWN_AT, pattern="sector")
    assert plan.waypoints[0] == pytest.approx((54 + 0.1 / 60, -4.5), abs=1e-4)


def test_page_plans_draws_and_downloads_route(half_searched_mission, start_server, open_page):
    page = open_page(url := start_server(half_searched_mission.directory))
    page.click("[data-panel=plan]")
    expect(page.locator("#plan-form [name=width]")).to_have_value("1280")
    page.select_option("#plan-source", "position")
    page.fill("#plan-form [name=last_known]", "54, 200")
    page.fill("[data-source=position] [name=minutes]", "5")
    page.click("#plan-submit")
    expect(page.locator("#plan-error")).to_contain_text("'54, 200'")
    page.fill("#plan-form [name=last_known]", "54 00N 4 30W")
    page.select_option("#plan-form [name=pattern]", "expanding-square")
    page.click("#plan-submit")
    expect(page.locator("#plan-result h3")).to_contain_text("Expanding square")
    expect(page.locator(".layer-planned-route").first).to_be_visible()
    with page.expect_download() as download:
        page.click("#plan-files [download='route.gpx']")
    start = gpxpy.parse(download.value.path().read_text("utf-8")).routes[0].points[0]
    assert (start.latitude, start.longitude) == pytest.approx((54, -4.5), abs=1e-4)
    page.click("#plan-discard")
    expect(page.locator(".layer-planned-route")).to_have_count(0)
    assert page.request.post(f"{url}plan", data={"area": "area.geojson"}).status == 400
