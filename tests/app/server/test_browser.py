"""The page and the report in real Chromium."""

import contextlib
import csv
import math
import re
import socket
import time
from pathlib import Path

import msgspec
import pytest

from seaspot.app.report import write_report
from seaspot.app.server import run_server
from seaspot.mission.contacts.review import review_contact
from seaspot.mission.ingest import apply_events
from seaspot.schemas.events import InputSkipped
from seaspot.schemas.settings.serve import ServeSettings
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.streaming.alerts.builder import build_contact_alert

from .conftest import TIMEOUT_MS
from .page_actions import expect_card, press_key, wait_out_double_press, write_note

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"> & <b>'b'</b>"


def expect_queue(page, *contact_ids):
    order = "[...document.querySelectorAll('.row')].sort((a, b) => a.offsetTop - b.offsetTop).map(r => r.dataset.key)"
    expect(page.locator(".row")).to_have_count(len(contact_ids))
    assert page.evaluate(order) == list(map(str, contact_ids))


@contextlib.contextmanager
def hold_requests(page, pattern):
    """Intercepts matching requests. On exit it waits for one: Playwright dispatches routes only during its calls."""
    routes = []
    page.route(pattern, lambda route: routes.append(route))
    yield routes
    deadline = time.monotonic() + TIMEOUT_MS / 1000
    while not routes:
        assert time.monotonic() < deadline, f"the page did not request {pattern}"
        page.wait_for_timeout(50)


def test_keyboard_reviews_undoes_copies_and_exports(mission_with_three_contacts, start_server, open_page):
    address = start_server(mission_with_three_contacts.directory)
    page = open_page(address, permissions=["clipboard-read", "clipboard-write"])
    expect_card(page, 3)
    expect_queue(page, 3, 2, 1)
    expect(page.locator(".animation img.visible")).to_have_count(1)
    expect(page.locator(".chart .number")).to_have_count(3)
    expect(page.locator("#alarm")).to_be_hidden()

    page.keyboard.down("d")
    expect_card(page, 2)
    page.keyboard.down("d")  # the key is still held
    page.keyboard.up("d")
    press_key(page, "c", "Contact 2 confirmed")
    expect_card(page, 2, "confirmed")
    assert mission_with_three_contacts.statuses == ["unreviewed", "confirmed", "dismissed"]
    page.click(".position")
    expect(page.locator("#toast")).to_contain_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert re.fullmatch(r"Contact 2, person: 54°00\.022'N 004°30\.000'W ±\d m, 2026-06-14 10:00:\d\d UTC", copied)

    press_key(page, "u", "Undone: contact 2")
    expect_card(page, 2)
    wait_out_double_press(page)
    press_key(page, "u", "Undone: contact 3")
    expect_card(page, 3)
    assert mission_with_three_contacts.statuses == ["unreviewed"] * 3
    write_note(page, "waving")
    press_key(page, "c", "Contact 3 confirmed")
    expect_card(page, 3, "confirmed")
    page.keyboard.press("ArrowDown")
    expect_card(page, 2)
    page.click("#dismiss")
    expect_card(page, 1)
    page.keyboard.press("3")
    expect_card(page, 2, "dismissed")

    page.click("[data-panel=handover]")
    with page.expect_download() as download:
        page.click("#exports >> text=CSV")
    rows = csv.DictReader(Path(download.value.path()).read_text(encoding="utf-8-sig").splitlines())
    assert {row["id"]: (row["status"], row["note"]) for row in rows} == {
        "1": ("unreviewed", ""),
        "3": ("confirmed", "waving"),
    }
    requested_urls = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert all(name.startswith(address) for name in requested_urls)


def test_card_update_during_click_does_not_lose_click(mission_with_three_contacts, start_server, open_page):
    page = open_page(start_server(mission_with_three_contacts.directory), permissions=["clipboard-write"])
    expect_card(page, 3)
    with hold_requests(page, "**/card?*") as routes:
        review_contact(mission_with_three_contacts.store, 3, note="waving")
    page.hover(".position")
    page.mouse.down()
    with page.expect_request_finished(lambda request: "/card?" in request.url):
        routes[0].continue_()
    page.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
    page.mouse.up()
    expect(page.locator("#toast")).to_contain_text("Copied")


def test_position_can_be_copied_while_decision_is_pending(mission_with_three_contacts, start_server, open_page):
    page = open_page(start_server(mission_with_three_contacts.directory), permissions=["clipboard-write"])
    expect_card(page, 3)
    page.route("**/status", lambda route: None)
    page.keyboard.press("c")
    press_key(page, "p", "Copied")


def test_two_pages_share_decisions_and_merge_notes(mission_with_three_contacts, start_server, open_page):
    address = start_server(mission_with_three_contacts.directory)
    first, second = open_page(address), open_page(address)
    expect_card(first, 3)
    expect_card(second, 3)
    second.fill("#note", "red jacket")
    write_note(first, "waving")
    first.keyboard.press("c")
    expect_card(second, 3, "confirmed")
    expect_queue(second, 2, 1)
    second.keyboard.press("Enter")
    expect(first.locator("#note")).to_have_value("waving / red jacket")
    expect(second.locator("#note")).to_have_value("waving / red jacket")


COUNT_TONES = """
window.tones = 0;
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (when) { window.tones++; start.call(this, when); };
"""


def test_alarm_sounds_until_acknowledged_and_feed_fault_stays_visible(mission_builder, start_server, open_page):
    mission_builder.add_window()
    mission_builder.write_heartbeat(lag_s=0.3)
    page = open_page(start_server(mission_builder.directory))
    expect(page.locator(".feed")).to_contain_text("live, 0.3 s lag")
    expect(page.locator("#alarm")).to_be_hidden()
    page.evaluate(COUNT_TONES + "null")
    page.click("h1")
    expect(page.locator("#muted")).to_be_hidden()

    page.click("#open-footage")
    mission_builder.add_window("object", is_confirmed=False)
    mission_builder.add_window("person")
    mission_builder.write_heartbeat()
    expect(page.locator("#alarm")).to_contain_text("NEW CONTACT: person #1")
    page.locator("#acknowledge").click(trial=True)  # nothing covers it
    expect(page.locator(".feed text")).to_have_text("1")
    page.wait_for_function("() => tones > 4", polling=100)  # one ring is four tones
    page.keyboard.press("a")
    expect(page.locator("#alarm")).to_be_hidden()
    expect(page.locator("#footage")).to_be_hidden()
    expect_card(page, 1)

    for health, expected_text in [({"state": "silent"}, "FEED LOST: drone"), ({"age_s": 60}, "SEARCH STOPPED: drone")]:
        mission_builder.write_heartbeat(**health)
        expect(page.locator("#faults")).to_contain_text(expected_text)
        page.click("#acknowledge")
        expect(page.locator("#alarm")).to_be_hidden()
        expect(page.locator("#faults")).to_be_visible()
    mission_builder.write_heartbeat()
    expect(page.locator("#faults")).to_be_hidden()


def test_receive_raises_alarm_for_contact_and_broker_outage(
    mission_with_three_contacts, start_server_process, open_page, tmp_path
):
    kafka = pytest.importorskip("confluent_kafka")
    producer = kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})  # the client library's own broker
    (broker,) = producer.list_topics("contacts", timeout=90).brokers.values()
    page = open_page(
        start_server_process(tmp_path / "centre", "--receive", f"kafka://127.0.0.1:{broker.port}/contacts")[1]
    )
    expect(page.locator("#empty-state")).to_contain_text("Nothing has been searched")
    with mission_with_three_contacts.store:
        mission_with_three_contacts.store.execute("INSERT INTO feeds VALUES ('drone', 'one', 'live', 0, 0)")
    producer.produce(
        "contacts",
        msgspec.json.encode(
            build_contact_alert(mission_with_three_contacts.store, mission_with_three_contacts.contacts[1])
        ),
    )
    producer.flush(20)
    expect(page.locator("#alarm")).to_contain_text("NEW CONTACT: person #1")
    expect(page.locator(".position")).to_contain_text("54°00.022'N")
    assert "only its contacts were received" in write_report(tmp_path / "centre").read_text(encoding="utf-8")
    page.keyboard.press("a")
    del producer
    expect(page.locator("#faults")).to_contain_text("LINK LOST")
    expect(page.locator("#alarm")).to_be_visible()


def test_page_shows_banner_when_audio_is_blocked(mission_builder, start_server, open_page):
    mission_builder.write_heartbeat()
    address, page = start_server(mission_builder.directory), open_page("about:blank")
    # Playwright's queries count as a user gesture, so the page itself reports what it showed.
    page.add_init_script(
        "setInterval(() => document.querySelector('#muted:not([hidden])') && console.log('muted'), 50)"
    )
    with page.expect_console_message(lambda message: message.text == "muted"):
        page.goto(address)
    page.click("h1")
    expect(page.locator("#muted")).to_be_hidden()


def test_page_reports_server_restart_and_keeps_state(mission_with_three_contacts, open_page):
    with socket.create_server(("127.0.0.1", 0)) as free_socket:
        settings = ServeSettings(port=free_socket.getsockname()[1])
    with run_server(mission_with_three_contacts.directory, settings) as address:
        page = open_page(address)
        expect_card(page, 3)
        page.keyboard.press("d")
        expect_card(page, 2)
    expect(page.locator("#faults")).to_contain_text("CONNECTION LOST")
    wait_out_double_press(page)
    press_key(page, "d", "Not done")
    mission_with_three_contacts.add_window("person", 0.95)
    with run_server(mission_with_three_contacts.directory, settings):
        expect(page.locator("#alarm")).to_contain_text("NEW CONTACT: person #4")
        expect(page.locator("#faults")).to_be_hidden()
        expect_queue(page, 4, 2, 1)
        page.keyboard.press("u")
        expect_card(page, 3)
        page.close()


def test_page_and_report_escape_markup(mission_builder, start_server, open_page):
    mission_builder.add_window("person", feed=MARKUP)
    mission_builder.write_heartbeat(MARKUP, "silent", detail=MARKUP)
    apply_events(mission_builder.store, [InputSkipped("b.mp4", MARKUP)])
    page = open_page(start_server(mission_builder.directory))
    expect_card(page, 1)
    write_note(page, MARKUP)
    for selector in (".row", ".details", ".feed", "#faults", "#gaps"):
        expect(page.locator(selector)).to_contain_text(MARKUP)
    page.wait_for_function("() => document.querySelector('.closeup img').naturalWidth > 0")
    assert mission_builder.contacts[0].note == MARKUP
    assert not page.locator("img[src=x]").count()

    page.goto(write_report(mission_builder.directory).as_uri())
    for selector in (".note", ".details", "#searched", "#unsearched"):
        expect(page.locator(selector)).to_contain_text(MARKUP)
    assert not page.locator("img[src=x]").count()


def test_operator_splits_contact_confirms_tentative_track_and_adds_contact(mission_builder, start_server, open_page):
    mission_builder.add_window("person", north_m=0)
    mission_builder.add_window("person", north_m=0)
    mission_builder.add_window("object", 0.3, is_confirmed=False)
    page = open_page(start_server(mission_builder.directory))
    expect(page.locator(".tracks")).to_contain_text("Seen 2 times")
    page.locator("text=Split off").last.click()
    expect_card(page, 2)
    expect(page.locator("#alarm")).to_be_hidden()

    page.click("[data-list=possible]")
    expect(page.locator(".card.possible")).to_be_visible()
    page.keyboard.press("c")
    expect_card(page, 3, "confirmed")

    expect(page.locator("#open-footage")).to_be_enabled()
    page.keyboard.press("f")
    expect(page.locator("#footage-label")).to_contain_text("3 of 3 · the footage is not available")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#footage-label")).to_contain_text("2 of 3")
    expect(image := page.locator("#footage-view img")).to_have_attribute("aria-busy", "false")
    size = image.bounding_box()
    image.click(position={"x": 0.75 * size["width"], "y": 0.5 * size["height"]})
    page.click("text=Add person")
    expect_card(page, 4, "confirmed")
    fix = mission_builder.contacts[-1].fix
    east_m = (fix.longitude + 4.5) * 111_600 * math.cos(math.radians(54))
    assert (fix.latitude, east_m) == (pytest.approx(54, abs=1e-5), pytest.approx(25 * math.tan(0.611), abs=0.5))


def test_empty_page_distinguishes_nothing_searched_from_no_contacts(mission_builder, start_server, open_page):
    page = open_page(start_server(mission_builder.directory))
    expect(page.locator("#empty-state")).to_contain_text("Nothing has been searched")
    mission_builder.add_window(north_m=False)
    mission_builder.add_window(north_m=False, unsearched_reason=UnsearchedReason.TOO_DARK)
    expect(page.locator("#empty-state")).to_contain_text("No contacts in 3 frames searched")
    expect(page.locator("#gaps")).to_contain_text("NOT SEARCHED: drone, 0:00 to 0:01 into the video: too dark")
    expect(page.locator(".chart")).to_be_hidden()


def test_confirmed_contact_stays_selected_when_update_precedes_response(
    mission_with_three_contacts, start_server, open_page
):
    page = open_page(start_server(mission_with_three_contacts.directory))
    expect_card(page, 3)
    with hold_requests(page, "**/status") as routes:
        page.keyboard.press("c")
    response = routes[0].fetch()
    expect_card(page, 3, "confirmed")
    routes[0].fulfill(response=response)
    expect(page.locator("#toast")).to_contain_text("Contact 3 confirmed")
    assert page.locator(".row[aria-selected=true]").count() == 0
    expect_card(page, 3, "confirmed")
