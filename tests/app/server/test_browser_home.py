"""The home page's own buttons, and who may use them, in real Chromium."""

import sys

import pytest

from seaspot.app.home.server import run_home_server
from seaspot.schemas.settings.serve import ServeSettings

from .page_actions import expect

POST_SCRIPT = """(url) => fetch(url, {method: "POST", headers: {"Content-Type": "application/json"}, body: "{}"})
    .then((response) => response.status)"""


@pytest.fixture
def home_server(tmp_path, monkeypatch):
    (tmp_path / "Desktop").mkdir()
    for name in ("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("SEASPOT_TOKEN", "tablet-token")
    with run_home_server(tmp_path / "missions", tmp_path / "config", ServeSettings(port=0)) as server:
        yield server


def test_laptop_makes_a_shortcut_and_another_origin_cannot_use_its_cookies(home_server, open_page, tmp_path):
    page = open_page(f"{home_server.url}?key={home_server.key}")
    page.click("#make-shortcut")
    expect(page.locator("#shortcut-result")).to_contain_text("seaspot.desktop")
    assert sys.executable in (tmp_path / "Desktop" / "seaspot.desktop").read_text()

    page.goto(f"data:text/html,<form method=post action={home_server.url}api/quit><button>Send</button></form>")
    with page.expect_response("**/api/quit") as response:
        page.click("button")
    assert response.value.status == 403 and not home_server.quit_requested.is_set()


def test_tablet_link_offers_no_control_and_is_refused_each(home_server, open_page):
    page = open_page(f"{home_server.url}?token=tablet-token")
    expect(page.locator("#missions")).to_be_visible()
    expect(page.locator("#new-search, #open-mission, #make-shortcut, #quit")).to_have_count(0)
    assert {page.evaluate(POST_SCRIPT, f"api/{name}") for name in ("missions", "open", "shortcut", "quit")} == {403}
    assert page.goto(f"{home_server.url}new").status == 403
