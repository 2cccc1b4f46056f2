"""Whole call-outs in real browsers, with no command but `seaspot`."""

import json
import shutil
import socket
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from seaspot.mission.store.connection import open_store
from seaspot.mission.store.contacts import read_contacts
from seaspot.mission.store.feeds import read_feeds
from seaspot.mission.store.search_target import read_search_target
from seaspot.models.simulation import SimulationConfig, write_flight

from .home_process import COMMAND, TIMEOUT_S, build_environment, run_home_process, wait_for_link
from .page_actions import expect

PASSWORD = "s3cret-pw"


@pytest.fixture(scope="module")
def dcim_directory(tmp_path_factory):
    """A simulated 2 s video of a person and a boat, with its flight log."""
    directory = tmp_path_factory.mktemp("DCIM")
    config = SimulationConfig(seed=6, seconds=2, fps=6, width=640, height=360, height_m=20, path="hover", sea_state=1)
    config = replace(config, people=1, boats=1, debris=0, person_px=(22, 30), boat_px=(50, 70), min_contrast=90)
    write_flight(config, directory / "flight.mp4", sidecar=True)
    return directory


@pytest.fixture
def home(tmp_path, dcim_directory):
    """A running `seaspot`. Its user's home directory holds a card, whose name looks like a flag."""
    shutil.copytree(dcim_directory, tmp_path / "--overwrite" / "DCIM")
    with run_home_process(tmp_path) as process:
        yield process


def find_mission_directory(home):
    (directory,) = (home.home / "Documents" / "seaspot").iterdir()
    return directory


def choose_directory(page, name):
    page.click("#browse")
    page.click(f"#picker-entries >> text={name}")
    expect(page.locator("#picker-path")).to_have_value(
        f"{page.input_value('#picker-path').removesuffix('/' + name)}/{name}"
    )
    page.click("#picker-choose")


def expect_job_state(page, state):
    expect(page.locator("#job-bar")).to_have_attribute("data-state", state)


def test_call_out_runs_from_the_home_page_to_the_report(home, open_page, copy_as_new_recording):
    page = open_page(home.link, timezone_id="Europe/Athens")
    page.click("#new-search")
    expect(page.locator("#time_zone")).to_have_value("Europe/Athens")
    page.click("#submit")
    expect(page.locator("#browse")).to_have_attribute("aria-invalid", "true")
    choose_directory(page, "--overwrite")
    page.fill("#mission-name", "Mull <b>head")
    page.select_option("#target", "head")
    page.fill("#launch_height", "12")
    with page.expect_response("**/api/missions"):
        page.click("#submit")
    (worker := home.find_worker()).suspend()  # so that the scan cannot finish before Stop is pressed
    page.click("#stop-job")
    expect(page.locator("#stop-job")).to_be_hidden()
    worker.resume()
    expect_job_state(page, "stopped")

    page.click("#pending-scans .resume")
    expect_job_state(page, "scan")
    expect(page.locator("#card .card")).to_be_visible()  # without a reload
    expect_job_state(page, "complete")
    page.click("#confirm")
    expect(page.locator("[data-list=confirmed] b")).to_have_text("1")

    directory = find_mission_directory(home)
    with open_store(directory) as store:
        before = read_contacts(store)
        assert (len(before), read_search_target(store)) == (2, "head")
    page.click("#correct-answers")
    expect(page.locator("#launch_height")).to_have_value("12")
    page.fill("#launch_height", "40")
    page.click("#submit")
    expect_job_state(page, "complete")
    with open_store(directory) as store:
        after = read_contacts(store)
    assert [(contact.id, contact.status) for contact in after] == [(contact.id, contact.status) for contact in before]
    assert all(new.fix != old.fix for new, old in zip(after, before, strict=True))

    (home.home / "second").mkdir()
    copy_as_new_recording(home.home / "--overwrite/DCIM/flight.mp4", home.home / "second/later.mp4")
    page.click("#add-flight")
    expect(page.locator("#launch_height")).to_have_value("40")
    choose_directory(page, "second")
    page.click("[data-height='0']")
    page.click("#submit")
    expect_job_state(page, "complete")
    expect(page.locator("#job-details")).to_contain_text("2 contacts")  # with no position, as it has no log
    with open_store(directory) as store:
        assert {name: json.loads(feed.settings) for name, feed in read_feeds(store).items()} == {
            "flight": {"launch_height": 40, "time_zone": "Europe/Athens"},
            "later": {"launch_height": 0, "time_zone": "Europe/Athens"},
        }

    page.click("[data-panel=handover]")
    with page.expect_download() as download:
        page.click("a[href='export/report']")
    report = Path(download.value.path()).read_text("utf-8")
    assert all(text in report for text in ("Mull _b_head", "later", "confirmed"))

    page.click("#go-home")
    expect(page.locator("#missions a")).to_contain_text("4 contacts")
    page.click("#new-search")
    expect(page.locator("#target")).to_have_value("head")
    page.go_back()
    page.click("#quit")
    assert home.process.wait(TIMEOUT_S) == 0


def test_live_search_keeps_the_password_off_the_disk_and_the_command_line(home, open_page):
    with socket.socket() as refusing_socket:
        refusing_socket.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{refusing_socket.getsockname()[1]}/main"
        page = open_page(home.link)
        page.click("#new-search")
        page.click("text=Live stream")
        page.fill("[name=stream_name]", "-bow")
        page.fill("[name=address]", f"rtsp://crew:{PASSWORD}@{address}")
        page.fill("#launch_height", "7")
        page.click("#submit")
        expect(page.locator("#faults")).to_contain_text("NO VIDEO YET: -bow")
        worker = home.find_worker()
        assert PASSWORD not in str([worker.cmdline(), worker.environ()])
        page.on("dialog", lambda dialog: dialog.accept())
        page.click("#stop-job")
        expect_job_state(page, "stopped")
    expect(page.locator("#gaps")).to_contain_text("NOT SEARCHED: -bow: ")
    with open_store(find_mission_directory(home)) as store:
        assert json.loads(read_feeds(store)["-bow"].settings)["launch_height"] == 7  # which a correction starts from

    page.click("#add-flight")
    expect(page.locator("[name=address]")).to_have_value(f"rtsp://{address}")
    expect(page.locator(".reminder")).to_have_count(1)
    assert not [path for path in home.home.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]

    subprocess.run(COMMAND, env=build_environment(home.home), timeout=TIMEOUT_S, check=True)  # a second launch
    expect(open_page(wait_for_link(home.home)).locator("#missions a")).to_have_count(1)
    assert (home.home / ".config/seaspot/home.link").stat().st_mode & 0o077 == 0


def test_main_path_works_in_firefox(home):
    webdriver = pytest.importorskip("selenium.webdriver")
    from selenium.webdriver.support.wait import WebDriverWait

    firefox, geckodriver = shutil.which("firefox-esr"), shutil.which("geckodriver")
    if not (firefox and geckodriver):
        pytest.skip("needs firefox-esr and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = firefox
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)  # selects `browser.download.dir`
    options.set_preference("browser.download.dir", str(downloads := home.home / "Downloads"))
    options.set_preference("network.dns.forceResolve", "127.0.0.1")  # Firefox's own services stay on this machine
    options.set_preference("network.proxy.type", 0)
    with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
        wait = WebDriverWait(driver, TIMEOUT_S, poll_frequency=0.2)

        def wait_for_element(selector):
            script = (
                "return [...document.querySelectorAll(arguments[0])].find((e) => e.checkVisibility() && !e.disabled)"
            )
            return wait.until(lambda _: driver.execute_script(script, selector), selector)

        driver.set_window_size(1366, 768)
        driver.get(home.link)
        wait_for_element("#new-search").click()
        wait_for_element("#no-card, #footage-choices label")  # the script has loaded
        wait_for_element("#browse").click()
        wait_for_element("#picker-entries button").click()  # the card sorts first
        wait.until(lambda _: wait_for_element("#picker-path").get_property("value").endswith("--overwrite"))
        for selector in ("#picker-choose", "[data-height='0']", "#submit"):
            wait_for_element(selector).click()
        wait_for_element("#job-bar[data-state=complete]")
        wait_for_element("#card .card")
        wait.until(lambda _: wait_for_element(".closeup img").get_property("naturalWidth"))
        wait_for_element("#confirm").click()
        wait_for_element("#card .card.confirmed")
        for selector in ("[data-panel=handover]", "a[href='export/report']"):
            wait_for_element(selector).click()
        report_path = downloads / "report.html"
        wait.until(lambda _: report_path.exists() and "</html>" in report_path.read_text("utf-8"))
        driver.get(report_path.as_uri())
        assert "Person" in wait_for_element(".card.confirmed").text
