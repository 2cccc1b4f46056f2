"""Overruling, undo, double presses and notes, in real Chromium."""

import pytest

from seaspot.mission.contacts.aggregation import read_tentative_tracks
from seaspot.mission.store.decisions import read_decisions

from .page_actions import expect, expect_card, press_key, wait_out_double_press, write_note


@pytest.fixture
def page(mission_with_three_contacts, start_server, open_page):
    page = open_page(start_server(mission_with_three_contacts.directory))
    expect_card(page, 3)
    return page


def fail_next_request(page, pattern, is_applied):
    """With `is_applied`, the server gets the request, and only its response is lost."""
    failed_requests = []

    def fail_request(route):
        if failed_requests:
            return route.continue_()
        failed_requests.append(route.request)
        if is_applied:
            route.fetch()
        return route.abort()

    page.route(pattern, fail_request)  # with `times=1`, the request could continue as the route is removed


@pytest.mark.parametrize("is_page_updated", [False, True])
def test_dismissing_a_confirmed_contact_takes_an_overrule_and_both_operators_see_it(
    mission_with_three_contacts, page, open_page, is_page_updated
):
    other = open_page(page.url)
    expect_card(other, 3)
    page.evaluate("document.querySelector('#operator-name').value = 'Helm'")
    if not is_page_updated:
        held_polls = []
        other.route("**/updates?*", lambda route: held_polls.append(route))
        while not held_polls:
            other.wait_for_timeout(50)
    press_key(page, "c", "Contact 3 confirmed")
    if is_page_updated:
        expect_card(other, 3, "confirmed")
    other.keyboard.press("d")
    expect(other.locator("#conflict")).to_contain_text("NOT DISMISSED: contact 3 was confirmed by Helm at")
    expect_card(other, 3, "confirmed")
    wait_out_double_press(other)
    with other.expect_response(lambda response: response.status == 409):
        other.keyboard.press("d")
    expect(other.locator("#conflict")).to_be_visible()
    assert mission_with_three_contacts.statuses[2] == "confirmed"
    expect(page.locator("#alarm")).to_be_hidden()

    wait_out_double_press(other)
    press_key(other, "o", "The other operator is told")
    assert mission_with_three_contacts.statuses[2] == "dismissed"
    page.reload()
    expect(page.locator("#faults")).to_contain_text("OVERRULED: contact 3, which you confirmed, was dismissed by")
    page.click("#acknowledge")
    expect_card(page, 3, "dismissed")
    expect(page.locator(".decision")).to_contain_text("overruling Helm (confirmed)")
    expect(page.locator("#alarm")).to_be_hidden()


def test_double_press_does_not_dismiss_the_next_contact(mission_with_three_contacts, page):
    # The second press comes as soon as the next card is on the screen, which is the worst moment.
    page.evaluate(
        """new MutationObserver(() => document.querySelector('#contact-2') &&
               document.body.dispatchEvent(new KeyboardEvent('keydown', {key: 'd', bubbles: true}))
           ).observe(document.querySelector('#card'), {childList: true})"""
    )
    press_key(page, "d", "The second press was ignored")
    assert mission_with_three_contacts.statuses == ["unreviewed", "unreviewed", "dismissed"]


@pytest.mark.parametrize("is_applied", [False, True])
def test_undo_survives_a_reload_and_a_failed_request_and_reverses_one_decision(
    mission_with_three_contacts, page, is_applied
):
    press_key(page, "d", "Contact 3 dismissed")
    expect_card(page, 2)
    press_key(page, "c", "Contact 2 confirmed")
    page.reload()
    expect(page.locator("#undo")).to_be_enabled()
    fail_next_request(page, "**/undo", is_applied)
    press_key(page, "u", "Not done")
    press_key(page, "u", "Undone: contact 2")
    assert mission_with_three_contacts.statuses == ["unreviewed", "unreviewed", "dismissed"]


def test_undo_restores_tentative_track_on_every_page(mission_builder, start_server, open_page):
    mission_builder.add_window("person", 0.3, is_confirmed=False)
    address = start_server(mission_builder.directory)
    page, other = open_page(address), open_page(address)
    page.click("[data-list=possible]")
    expect(page.locator(".card.possible")).to_be_visible()
    press_key(page, "c", "Contact 1 confirmed")
    expect(other.locator("[data-list=possible] b")).to_have_text("0")
    press_key(page, "u", "is a Possible again")
    expect(page.locator(".card.possible")).to_be_visible()
    for window in (page, other):
        expect(window.locator("#lists b:visible")).to_have_text(["0", "0", "0", "1"])
    assert len(read_tentative_tracks(mission_builder.store)) == 1


def test_typed_note_survives_a_reload_and_a_failed_save(mission_with_three_contacts, page):
    page.keyboard.press("ArrowDown")
    expect_card(page, 2)
    page.route("**/note", lambda route: route.abort())
    page.fill("#note", "red jacket")
    page.reload()
    expect_card(page, 2)
    expect(page.locator("#note")).to_have_value("red jacket")
    page.keyboard.press("n")
    press_key(page, "Enter", "Not saved")
    page.keyboard.press("ArrowDown")
    expect_card(page, 1)
    assert not read_decisions(mission_with_three_contacts.store)
    page.unroute("**/note")
    expect(page.locator("#toast")).to_contain_text("Note saved on contact 2")
    assert [contact.note for contact in mission_with_three_contacts.contacts] == ["", "red jacket", ""]


def test_escape_cancels_a_note(mission_with_three_contacts, page):
    write_note(page, "waving")
    page.fill("#note", "a slip")
    page.keyboard.press("Escape")
    expect(page.locator("#note")).to_have_value("waving")
    press_key(page, "c", "Contact 3 confirmed")
    assert [decision.note for decision in read_decisions(mission_with_three_contacts.store)] == ["waving", None]
