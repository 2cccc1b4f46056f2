"""The hand-over panel and the report's header, log and lists, in real Chromium."""

import importlib.metadata
import re

import pytest

from seaspot.app.cli import main
from seaspot.app.report import write_report
from seaspot.app.server.routes import open_app
from seaspot.mission.contacts.joining import join_contacts
from seaspot.mission.contacts.review import set_kind, set_status, set_statuses
from seaspot.mission.contacts.undo import undo_decision
from seaspot.mission.contacts.zones import add_chart_zone
from seaspot.mission.incident import describe_detector
from seaspot.mission.store.feeds import insert_feed
from seaspot.mission.store.incident import read_incident, save_detector
from seaspot.schemas.decision import Operator
from seaspot.schemas.detection import Surface
from seaspot.schemas.scan import ScanSettings

from .page_actions import expect, expect_card, press_key, write_note

MARKUP = '</style><b>CG "0142"\\'


def download_report(page, open_page, path):
    with page.expect_download() as download:
        page.click("#exports a[href='export/report']")
    download.value.save_as(path)
    return open_page(path.as_uri())


def test_report_has_what_was_entered_and_decided_on_page(
    mission_with_three_contacts, start_server, open_page, tmp_path
):
    builder = mission_with_three_contacts
    for score in 0.5, 0.4, 0.3:
        builder.add_window("person", score, is_confirmed=False)
    page = open_page(start_server(builder.directory))
    page.locator("#operator-name").evaluate("(field) => (field.value = 'Operator A')")
    expect_card(page, 3)
    press_key(page, "c", "Contact 3 confirmed")
    expect_card(page, 3, "confirmed")
    write_note(page, "red <jacket>")
    with page.expect_response("**/incident/viewed"):
        page.click("[data-list=possible]")

    page.click("[data-panel=handover]")
    expect(page.locator("#unviewed-possibles")).to_contain_text(re.compile(r"\b2\b"))
    page.select_option("#incident-form select", "dd")
    entries = {"reference": MARKUP, "pilot": "Pilot Ø", "aircraft": "M30T", "call_out_time": "09:41 local"}
    for name, value in entries.items():
        page.fill(f"#incident-form [name={name}]", value)
    report = download_report(page, open_page, tmp_path / "report.html")

    for name, value in entries.items():
        expect(report.locator(f"#incident-{name.replace('_', '-')} dd")).to_have_text(value)
    expect(report.locator("#incident-times dd")).to_have_text("2026-06-14 10:00:00 to 10:00:03 UTC")
    expect(report.locator("#unviewed-count")).to_have_text("2")
    expect(report.locator("#decision-log tbody tr")).to_have_text(
        [
            re.compile(rf"\d\d:\d\d:\d\d UTC\s*Operator A\s*contact 3\s*{action}")
            for action in ("confirmed", "note.*red <jacket>")
        ]
    )
    expect(report.locator("#contact-1 .position")).to_contain_text("54.000000, -4.500000")
    expect(report.locator(".grid .longitude").first).to_have_text(re.compile(r"-4\.\d+°"))
    assert not re.search(r"\d°\d", report.locator("body").inner_text())

    other_page = open_page(page.url)  # another browser, with no preference of its own
    other_page.click("[data-panel=handover]")
    expect(other_page.locator("#incident-form [name=reference]")).to_have_value(MARKUP)
    expect(other_page.locator("#notation")).to_have_value("dd")


def test_report_logs_each_kind_of_decision_and_lists_silent_tracks_apart(mission_builder, open_page):
    for _ in range(7):
        mission_builder.add_window("object")
    mission_builder.add_window("boat", surface=Surface.LAND)
    store, first, second = mission_builder.store, Operator("a", "Operator A"), Operator("b", "Operator B")
    keys = {contact.id: contact.best_track.key for contact in mission_builder.contacts}
    set_statuses(store, first, [keys[1], keys[2], keys[3], keys[5]], "dismissed")
    undo_decision(store, first)
    join_contacts(store, second, keys[4], keys[6])
    set_kind(store, second, keys[4], "person")
    set_status(store, second, keys[4], "tasked")
    latitude = 54 + 240 / 111_300  # of contact 7
    corners = [(-1, -2), (-1, 2), (1, 2), (1, -2)]
    add_chart_zone(store, first, [(latitude + north * 1.5e-4, -4.5 + east * 1.5e-4) for north, east in corners])

    report = open_page(write_report(mission_builder.directory).as_uri())
    expected_rows = [
        "Operator A.*contacts 1–3, 5.*dismissed.*later undone",
        "Operator A.*contacts 1–3, 5.*undid.*dismissed",
        "Operator B.*contact 4.*joined with contact 6",
        "Operator B.*contact 4.*kind corrected to person",
        "Operator B.*contact 4.*boat tasked",
        r"Operator A.*zone 1.*54°00\.120'N",
    ]
    expect(report.locator("#decision-log tbody tr")).to_have_text([re.compile(row) for row in expected_rows])
    expect(report.locator("#confirmed .card")).to_have_count(1)
    expect(report.locator("#ashore .compact-card")).to_have_text([re.compile("Boat")])
    expect(report.locator("#ignored .compact-card")).to_have_text([re.compile(r"54°00\.129'N")])
    expect(report.locator(".markers .pin")).to_have_count(5)


def test_report_command_stores_flags_and_header_names_each_detector(mission_builder, open_page):
    store, directory = mission_builder.store, mission_builder.directory
    with store:
        insert_feed(store, "earlier", "a", '{"sensitivity":"low"}', 0)  # as a version that recorded no detector left it
        insert_feed(store, "drone", "b", "{}", 0)
    save_detector(store, ["drone"], describe_detector(ScanSettings(sensitivity="high", model="/home/team/winter")))
    mission_builder.add_window("person")
    assert main(["report", str(directory), "--reference", "A 1", "--pilot", "P", "--notation", "mgrs"]) == 0
    assert main(["report", str(directory), "--aircraft", "M30T", "--pilot", ""]) == 0

    report = open_page((directory / "report.html").as_uri())
    for name, lines in {
        "reference": ["A 1"],
        "pilot": ["not entered"],
        "aircraft": ["M30T"],
        "model": ["built-in (default): earlier", "winter: drone"],
        "version": ["not recorded: earlier", f"{importlib.metadata.version('seaspot')}: drone"],
        "sensitivity": ["low: earlier", "high: drone"],
    }.items():
        expect(report.locator(f"#incident-{name} dd")).to_have_text(lines)
    expect(report.locator("#contact-1 .position")).to_contain_text("30U VE")


@pytest.mark.parametrize("body", [{"pilot": "x" * 201}, {"notation": "utm"}, {"pilot": 5}])
def test_incident_route_refuses_invalid_field(mission_builder, body):
    with open_app(mission_builder.directory) as app:
        assert app.test_client().post("/incident", json=body | {"reference": "A 1"}).status_code == 400
    assert read_incident(mission_builder.store).reference == ""


def test_only_the_laptop_names_a_map_file(mission_builder):
    with open_app(mission_builder.directory, token="secret") as app:
        client, options = app.test_client(), {"headers": {"Authorization": "Bearer secret"}}
        assert client.post("/incident/base-map", json={"path": ""}, **options).status_code == 200
        options["environ_base"] = {"REMOTE_ADDR": "192.0.2.7"}  # a mock: the test client opens no socket
        assert client.post("/incident/base-map", json={"path": ""}, **options).status_code == 403
        assert client.get("/incident", **options).json["base_map"] is None
