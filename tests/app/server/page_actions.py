"""Steps that the browser tests share."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect


def expect_card(page, contact_id, status="unreviewed"):
    expect(page.locator(f"#card #contact-{contact_id}.{status}")).to_be_visible()


def press_key(page, key, expected_toast):
    """Waits for the toast: the card may change before the response, and until then the page drops other decisions."""
    page.keyboard.press(key)
    expect(page.locator("#toast")).to_contain_text(expected_toast)


def wait_out_double_press(page):
    """The page times a double press from the response to the last command."""
    expect(page.locator("#review")).not_to_have_attribute("aria-busy", "true")
    page.wait_for_timeout(550)


def write_note(page, text):
    page.keyboard.press("n")
    page.keyboard.insert_text(text)
    press_key(page, "Enter", "Note saved")
