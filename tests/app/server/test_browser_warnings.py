"""Failures that must not be silent, in real Chromium."""

from pathlib import Path

import cv2
import gpxpy
import numpy as np

from seaspot.app.report import write_report
from seaspot.mission.contacts.review import review_contact
from seaspot.mission.store.deliveries import write_destination_state
from seaspot.schemas.unsearched import UnsearchedReason

from .page_actions import expect, expect_card


def test_feed_with_no_frame_and_an_ended_watch_raise_a_banner_and_the_alarm(mission_builder, start_server, open_page):
    mission_builder.write_heartbeat(state="connecting", detail="connection refused")
    page = open_page(start_server(mission_builder.directory))
    expect(page.locator("#faults")).to_contain_text("NO VIDEO YET: drone: connection refused")
    page.click("#acknowledge")
    expect(page.locator("#alarm")).to_be_hidden()

    mission_builder.write_heartbeat("second")
    mission_builder.write_heartbeat(state="ended")
    expect(page.locator("#faults")).to_have_text("FEED ENDED: drone")
    page.click("#acknowledge")
    expect(page.locator("#alarm")).to_be_hidden()
    mission_builder.write_heartbeat("second", "ended")
    expect(page.locator("#faults")).to_contain_text("WATCH ENDED")
    expect(page.locator("#alarm")).to_be_visible()

    later_page = open_page(page.url)
    expect(later_page.locator("#faults")).to_contain_text("WATCH ENDED")
    expect(later_page.locator("#alarm")).to_be_hidden()


def test_failing_delivery_raises_a_banner_and_the_alarm_until_it_recovers(mission_builder, start_server, open_page):
    write_destination_state(
        mission_builder.store, "key", "cot+tcp://127.0.0.1:1", "connection refused", is_running=True
    )
    page = open_page(start_server(mission_builder.directory))
    expect(page.locator("#faults")).to_contain_text("connection refused")
    expect(page.locator("#alarm")).to_be_visible()
    write_destination_state(mission_builder.store, "key", "cot+tcp://127.0.0.1:1", "", is_running=True)
    expect(page.locator("#faults")).to_be_hidden()
    expect(page.locator("#alarm")).to_be_hidden()


def test_gpx_download_names_the_confirmed_contacts_that_it_omits(mission_builder, start_server, open_page):
    mission_builder.add_window("boat")
    mission_builder.add_window("person", north_m=False)
    for contact_id in (1, 2):
        review_contact(mission_builder.store, contact_id, "confirmed")
    page = open_page(start_server(mission_builder.directory))
    page.click("[data-list=confirmed]")
    expect_card(page, 2, "confirmed")
    page.click("[data-panel=handover]")
    with page.expect_download() as download:
        page.click("#exports >> text=GPX")
    expected = "CONFIRMED contacts left out because they have no position: 2 (person)"
    expect(page.locator("#download-warning")).to_contain_text(expected)
    gpx = gpxpy.parse(Path(download.value.path()).read_text("utf-8"))
    assert ([point.name for point in gpx.waypoints], gpx.description) == (["B1"], expected)


def test_gap_differs_from_searched_water_in_a_grayscale_print(mission_builder, open_page):
    mission_builder.add_window(north_m=0)
    mission_builder.add_window(north_m=60, unsearched_reason=UnsearchedReason.TOO_DARK)
    page = open_page(write_report(mission_builder.directory).as_uri())
    page.emulate_media(media="print")

    def read_gray_levels(selector):
        """Returns a patch inside the area, beside the flight path."""
        image = cv2.imdecode(np.frombuffer(page.locator(selector).screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
        height, width = image.shape
        return image[height * 2 // 5 : height * 3 // 5, width // 5 : width * 2 // 5]

    searched, gap = read_gray_levels(".layer-searched"), read_gray_levels(".layer-gaps")
    assert gap.std() > max(40, 3 * searched.std())  # a grid line may cross either
    assert searched.mean() - gap.mean() > 40


def test_watch_of_a_file_keeps_the_page_up_for_review(short_flight, start_server_process, open_page, tmp_path):
    process, url = start_server_process(short_flight[0], "--out", tmp_path / "live", "--serve", command="watch")
    assert any("stays up" in line for line in process.stdout)
    page = open_page(url)
    expect(page.locator("#faults")).to_contain_text("WATCH ENDED")
    page.click("#open-footage")
    expect(page.locator("#footage-label")).to_contain_text(" of ")
    process.terminate()
    expect(page.locator("#faults")).to_contain_text("CONNECTION LOST")
