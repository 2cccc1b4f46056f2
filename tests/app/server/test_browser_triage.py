"""The grid, the silent lists, zones, joins and the footage, in real Chromium."""

import io
import re

import cv2
import numpy as np
import pytest
from PIL import Image

from seaspot.mission.store.zones import read_ignore_zones
from seaspot.models.thumbnails import crop_thumbnail
from seaspot.schemas.detection import Box, Surface
from seaspot.schemas.image import BORDER_LEVEL, YuvImage, encode_jpeg
from seaspot.schemas.window import Motion

from .page_actions import expect, expect_card, press_key, wait_out_double_press, write_note

LAPTOP, TABLET = {"width": 1366, "height": 700}, {"width": 820, "height": 1100}


def render_thumbnail(bgr):
    return encode_jpeg(cv2.circle(np.full((64, 64, 3), (110, 80, 20), np.uint8), (32, 32), 9, bgr, -1))


def expect_count(page, list_name, count):
    expect(page.locator(f"[data-list={list_name}] b")).to_have_text(str(count))


def click_fractions(page, selector, points):
    box = page.locator(selector).bounding_box()
    for x, y in points:
        page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])


@pytest.fixture
def open_mission_page(mission_builder, start_server, open_page):
    return lambda viewport=LAPTOP, **options: open_page(
        start_server(mission_builder.directory), viewport=viewport, **options
    )


def test_grid_clears_fifty_contacts_in_four_actions_and_filters_by_each_field(mission_builder, open_mission_page):
    mission_builder.add_window("person", thumbnail=render_thumbnail((30, 70, 230)))
    mission_builder.add_window("boat", feed="second", side_px=100)
    white_thumbnail = render_thumbnail((240, 240, 240))
    for _ in range(50):
        mission_builder.add_window("object", thumbnail=white_thumbnail)
    page = open_mission_page()
    expect_card(page, 1)

    page.click("#open-grid")
    page.select_option("#filters [name=kind]", "object")
    page.click("#select-all")
    mission_builder.add_window("object")  # it arrives after the selection, so nobody has seen it
    expect_count(page, "unreviewed", 53)
    page.click("#grid [data-decision=dismiss]")
    expect_count(page, "dismissed", 50)
    assert mission_builder.statuses == ["unreviewed"] * 2 + ["dismissed"] * 50 + ["unreviewed"]
    expect(page.locator("#toast")).to_contain_text("50 contacts")
    press_key(page, "u", "Undone: the decision on 50 contacts")
    assert set(mission_builder.statuses) == {"unreviewed"}

    for name, value, expected_key in [("color", "red", "1"), ("size", "2.5-10", "2"), ("feed", "second", "2")]:
        page.click("#clear-filters")
        page.select_option(f"#filters [name={name}]", value)
        expect(page.locator("#grid-count")).to_have_text("1 of 53 shown")
        expect(page.locator(".tile")).to_have_attribute("data-key", expected_key)
    page.click("#clear-filters")
    page.click(".tile[data-key='1']")
    page.click(".tile[data-key='5']", modifiers=["Shift"])
    expect(page.locator("#grid-count")).to_have_text("5 selected, 1 person among them")
    page.fill("#filters [name=from]", "1")  # hides the first second, and with it contacts 1 and 2
    expect(page.locator("#grid-count")).to_have_text("3 selected")
    press_key(page, "c", "3 contacts confirmed")
    assert mission_builder.statuses[:6] == ["unreviewed"] * 2 + ["confirmed"] * 3 + ["unreviewed"]


def test_bulk_dismissal_shows_the_people_first_and_can_leave_them_out(mission_builder, open_mission_page):
    for kind in ("person", "object", "person", "boat"):
        mission_builder.add_window(kind)
    page = open_mission_page()
    expect_card(page, 1)
    page.click("#open-grid")
    page.click("#select-all")
    page.keyboard.press("d")
    expect(page.locator("#people-closeups .badge")).to_have_text(["1", "3"])
    page.keyboard.press("d")
    page.keyboard.press("Enter")  # the default is to cancel
    expect(page.locator("#review")).not_to_have_attribute("aria-busy", "true")
    assert set(mission_builder.statuses) == {"unreviewed"}
    for choice, expected_statuses in [("others", ["unreviewed", "dismissed"] * 2), ("all", ["dismissed"] * 4)]:
        wait_out_double_press(page)
        page.click("#grid [data-decision=dismiss]")
        page.click(f"#people-check [value={choice}]")
        expect_count(page, "dismissed", expected_statuses.count("dismissed"))
        assert mission_builder.statuses == expected_statuses


def test_closeup_at_frame_edge_has_plain_border(mission_builder, open_mission_page):
    frame = cv2.circle(np.full((720, 1280, 3), (110, 80, 20), np.uint8), (640, 0), 10, (250, 250, 250), -1)
    crop = crop_thumbnail(YuvImage.from_bgr(frame), Box.from_center(640, 0, 64, 64), 96)
    mission_builder.add_window("person", center_y=0, thumbnail=encode_jpeg(crop))
    page = open_mission_page()
    page.wait_for_function("() => document.querySelector('.closeup img')?.naturalWidth", polling=100)
    gray = np.asarray(Image.open(io.BytesIO(page.locator(".closeup").screenshot())).convert("L").resize((20, 20)))
    assert gray[4:8, 1:-1] == pytest.approx(BORDER_LEVEL, abs=6)  # between the caption and the frame's edge
    assert gray[11, 10] > 200


def test_ashore_list_is_silent_and_keys_say_why_they_do_nothing(mission_builder, open_mission_page):
    page = open_mission_page()
    expect(page.locator("#empty-state")).to_contain_text("Nothing has been searched")
    for key, reason in [
        ("c", "list is empty"),
        ("u", "no decision"),
        ("o", "overruled"),
        ("a", "No alarm"),
        ("q", "does nothing"),
    ]:
        press_key(page, key, reason)
    mission_builder.add_window("person", surface=Surface.LAND)
    expect_count(page, "ashore", 1)
    expect_count(page, "unreviewed", 0)
    expect(page.locator("#alarm")).to_be_hidden()
    page.click("[data-list=ashore]")
    expect(page.locator("#card .status")).to_have_text("ashore")
    press_key(page, "d", "nothing to dismiss")
    page.click("#reopen")
    expect_card(page, 1)
    press_key(page, "u", "silent again")
    expect(page.locator("#card .status")).to_have_text("ashore")


def test_zone_drawn_on_chart_silences_contacts_until_it_is_undone(mission_builder, open_mission_page):
    for kind in ("boat", "object"):
        mission_builder.add_window(kind)
    page = open_mission_page()
    expect(page.locator(".layer-searched").first).to_be_attached()
    page.click("[data-panel=area]")
    page.click("#draw-zone")
    click_fractions(page, ".chart .map", [(0.25, 0.2), (0.75, 0.2), (0.75, 0.9), (0.25, 0.9)])
    page.click(".chart [data-action=finish]")
    expect(page.locator("#zones li")).to_contain_text("Zone 1 on the chart")
    expect(page.locator(".layer-ignore-zones").first).to_be_attached()
    mission_builder.add_window("person", north_m=20, feed="second pass")
    expect_count(page, "ignored", 3)
    expect_count(page, "unreviewed", 0)
    expect(page.locator("#alarm")).to_be_hidden()
    page.keyboard.press("Escape")
    wait_out_double_press(page)
    press_key(page, "u", "zone 1 is removed")
    expect(page.locator("#alarm")).to_contain_text("3 NEW CONTACTS: person #3, boat #1, object #2")
    assert [contact.id for contact in mission_builder.contacts] == [1, 2, 3]


def test_fixed_object_is_silent_on_later_pass_but_swimmer_at_it_alerts(mission_builder, open_mission_page):
    mission_builder.add_window("object", north_m=0)
    page = open_mission_page()
    expect_card(page, 1)
    press_key(page, "x", "Contact 1 marked as fixed")
    mission_builder.add_window("object", north_m=2, feed="second pass")
    expect_count(page, "ignored", 1)
    expect(page.locator("#alarm")).to_be_hidden()
    mission_builder.add_window("object", north_m=2, feed="third pass", side_px=30)
    expect(page.locator("#alarm")).to_contain_text("NEW CONTACT: object #2")


def test_card_joins_corrects_kind_and_follows_rescue(mission_builder, open_mission_page):
    mission_builder.add_window("object", north_m=0)
    mission_builder.add_window("object", 0.95, north_m=6, feed="restart", side_px=36)
    page = open_mission_page()
    expect_card(page, 2)
    page.click("text=Same as 1?")
    page.fill("#join-number", "9")
    expect(page.locator("#join-message")).to_contain_text("no other contact 9")
    page.fill("#join-number", "1")
    page.click("text=Same as 1: join")
    expect(page.locator("#card .joined")).to_have_text("also 2")
    page.select_option("#kind", "person")
    expect(page.locator("#card h3")).to_have_text("1 Person")
    press_key(page, "t", "confirm it first")
    for button, label in [("confirm", "confirmed"), ("tasked", "boat tasked"), ("recovered", "recovered")]:
        page.click(f"#{button}")
        expect(page.locator("#toast")).to_contain_text(label)
        expect(page.locator("#card .status")).to_have_text(label)
    assert [(contact.kind, contact.status) for contact in mission_builder.contacts] == [("person", "recovered")]
    for text in ("is tasked", "is confirmed", "is unreviewed", "an object again", "no longer joined"):
        wait_out_double_press(page)
        press_key(page, "u", text)
    expect_count(page, "unreviewed", 2)
    expect(page.locator("#alarm")).to_be_hidden()


@pytest.mark.parametrize("viewport", [LAPTOP, TABLET], ids=["laptop", "tablet"])
def test_card_is_readable_and_touchable(mission_builder, open_mission_page, viewport):
    mission_builder.add_window("person", 0.98)
    page = open_mission_page(viewport, permissions=["clipboard-write"])
    expect_card(page, 1)
    expect(page.locator(".details")).not_to_contain_text("0.98")
    press_key(page, "p", "Copied Contact 1, person: 54°")
    toast, position = (page.locator(selector).bounding_box() for selector in ("#toast", ".position"))
    assert toast["x"] + toast["width"] <= position["x"] or toast["y"] >= position["y"] + position["height"]

    def measure_brightness():
        return np.asarray(Image.open(io.BytesIO(page.locator(".closeup").screenshot()))).mean()

    normal_brightness = measure_brightness()
    page.click("#actions .brighten")
    assert measure_brightness() > 1.3 * normal_brightness

    write_note(page, "Red jacket, waving with one arm, and holding on to something white. " * 3)
    assert page.locator("#note").evaluate("field => field.scrollHeight <= field.clientHeight")
    for key in "gfb":
        page.keyboard.press(key)
        sizes = page.locator("button:visible, select:visible, input:visible").evaluate_all(
            "elements => elements.map(e => [e.outerHTML, Math.min(e.offsetWidth, e.offsetHeight)])"
        )
        assert [html for html, side_px in sizes if side_px < 44] == []


def test_footage_plays_with_contacts_marked_and_takes_zone_on_fixed_picture(mission_builder, open_mission_page):
    for kind in ("person", None, "boat"):
        mission_builder.add_window(kind, north_m=False, motion=Motion(is_reliable=True))
    page = open_mission_page()
    expect_card(page, 1)
    page.click("#open-footage")
    expect(page.locator("#footage-contacts")).to_have_text("1")
    page.keyboard.press("Space")
    expect(page.locator("#footage-label")).to_contain_text("3 of 3")
    expect(page.locator("#footage-contacts")).to_have_text("2")
    expect(page.locator("#footage-play")).to_have_text("Play")
    expect(page.locator("#footage-view img")).to_have_attribute("aria-busy", "false")

    page.click("#footage-zone")
    click_fractions(page, "#footage-view img", [(0.3, 0.3), (0.7, 0.3), (0.5, 0.8)])
    page.click("#footage-zone-finish")
    expect(page.locator("#footage-hint")).to_contain_text("2 contacts moved to Ignored")
    expect(page.locator("#footage-zones path")).to_have_attribute("d", re.compile("M0.[23]"))
    mission_builder.add_window("object", north_m=False, motion=Motion(is_reliable=True))
    page.keyboard.press("Escape")
    expect_count(page, "ignored", 3)
    page.click("[data-panel=area]")
    page.click("#zones button")
    expect_count(page, "unreviewed", 3)
    assert read_ignore_zones(mission_builder.store, include_removed=True)[0].removed_by == "the laptop"
