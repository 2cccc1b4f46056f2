"""Measures the operator page's load time with many contacts, and the latency of a new contact.

    python benchmarks/page.py [CONTACTS]

Times are wall time. It needs Playwright, and Chromium on PATH, whose headless shell it prefers: the full browser
renders a new window's toolbar at the same time as the page. `seaspot serve` runs in a process of its own.
"""

import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

from seaspot.app.report import write_report
from seaspot.geo.projection import locate_window
from seaspot.mission.contacts.aggregation import attach_track, summarize_track
from seaspot.mission.ingest import apply_events, store_event
from seaspot.mission.store.connection import Store, create_store, open_store
from seaspot.schemas.detection import KINDS, Box, Detection, Sighting
from seaspot.schemas.events import Event, Thumbnail, TrackUpdated, WindowAnalyzed
from seaspot.schemas.image import encode_jpeg
from seaspot.schemas.pose import Pose
from seaspot.schemas.window import Frame, Window

CONTACTS_PER_WINDOW, LOAD_COUNT, ARRIVAL_COUNT = 5, 5, 10
OFFLINE_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
CLI_SCRIPT = "import sys; from seaspot.app.cli import main; sys.exit(main())"
# Resolves with the time of the first rendered frame at which a condition holds.
WAIT_SCRIPT = (
    "new Promise(done => { const poll = () => (%s) ? done(Date.now() / 1000) : requestAnimationFrame(poll); poll() })"
)
USABLE_CONDITION = "document.querySelector('.row') && document.querySelector('.closeup img')?.naturalWidth"


def make_water_jpeg(width: int, height: int) -> bytes:
    noise = np.random.default_rng(0).normal((110, 80, 20), 12, (height // 4, width // 4, 3)).clip(0, 255)
    return encode_jpeg(cv2.resize(noise.astype(np.uint8), (width, height)), 70)


THUMBNAIL_JPEG, PREVIEW_JPEG = make_water_jpeg(64, 64), make_water_jpeg(960, 540)


def generate_window_events(
    sequence: int, object_count: int, feed: str = "drone", north_deg: float = 0.0
) -> Iterator[Event]:
    """Yields the events of one window of a search in parallel sweeps."""
    rng, (sweep, along), time_s = random.Random(sequence), divmod(sequence, 50), sequence / 2
    coordinates = 54 + north_deg + 3e-4 * (49 - along if sweep % 2 else along), -4.5 + 1e-3 * sweep
    taken_at = datetime(2026, 6, 14, 10, tzinfo=UTC) + timedelta(seconds=time_s)
    frame = Frame(sequence + 1, time_s, pose=Pose(time_s, *coordinates, 50, 0, -90, 0, 70, taken_at))
    boxes = [Box(rng.uniform(0, 1900), rng.uniform(0, 1060), 20, 20) for _ in range(object_count)]
    detections = [Detection(frame.number, box, rng.uniform(0.5, 1), rng.choice(KINDS)) for box in boxes]
    sightings = tuple(Sighting((detection,), 1.0) for detection in detections)
    window = Window(feed, "a.mp4", sequence, time_s, time_s + 0.5, 1920, 1080, (frame,), 15, sightings=sightings)
    yield WindowAnalyzed(
        window, tuple(Thumbnail(index, frame.number, THUMBNAIL_JPEG) for index in range(object_count)), PREVIEW_JPEG
    )
    yield from filter(None, [locate_window(window)])
    for index, detection in enumerate(detections):
        track = CONTACTS_PER_WINDOW * sequence + index + 1
        yield TrackUpdated(
            feed, track, sequence, True, detection.score, detection.kind, time_s, time_s, index, detection, frame
        )


def populate_store(store: Store, contact_count: int) -> None:
    """Stores exactly `contact_count` contacts, bypassing re-identification."""
    with store:
        for sequence in range(contact_count // CONTACTS_PER_WINDOW):
            for event in generate_window_events(sequence, CONTACTS_PER_WINDOW):
                store_event(store, event)
                if isinstance(event, TrackUpdated) and (summary := summarize_track(store, event.feed, event.track)):
                    attach_track(store, summary)


def measure_page_load(browser: Browser, address: str) -> tuple[Page, float]:
    """Returns the page, and the seconds from navigation, with an empty cache, to the queue and first thumbnail."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.add_init_script(f"window.usable = {WAIT_SCRIPT % USABLE_CONDITION}")
    page.goto(address, wait_until="commit")
    return page, page.evaluate("async () => await usable - performance.timeOrigin / 1000")


def measure_alarm_latency_s(page: Page, store: Store, contact_id: int) -> float:
    """Returns the seconds from the commit until the alarm names the contact."""
    condition = f"document.querySelector('#alarm:not([hidden])')?.textContent.includes('#{contact_id}')"
    page.evaluate(f"() => {{ window.shown = {WAIT_SCRIPT % condition} }}")
    time.sleep(random.uniform(0, 0.3))
    apply_events(
        store, generate_window_events(contact_id % 50, 1, f"aircraft-{contact_id}", -0.02 - contact_id % 50 / 500)
    )
    stored_at = time.time()
    shown_at = page.evaluate("() => shown")
    page.keyboard.press("a")
    return shown_at - stored_at


def main(contact_count: int) -> None:
    with tempfile.TemporaryDirectory() as temp_directory, sync_playwright() as driver:
        create_store(directory := Path(temp_directory))
        with open_store(directory) as store:
            populate_store(store, contact_count)
            contact_count = store.execute("SELECT count(*) FROM contacts").fetchone()[0]
            chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
            browser = driver.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)
            command = [sys.executable, "-c", CLI_SCRIPT, "serve", temp_directory, "--port", "0"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
                try:
                    assert server.stdout
                    address, load_times_s = server.stdout.readline().split()[1], []
                    for _ in range(LOAD_COUNT):
                        page, load_s = measure_page_load(browser, address)
                        load_times_s.append(load_s)
                        page.wait_for_selector(".layer-flight-path", state="attached")
                        if len(load_times_s) < LOAD_COUNT:
                            page.close()
                    latencies_s = [
                        measure_alarm_latency_s(page, store, contact_count + 1 + index)
                        for index in range(ARRIVAL_COUNT)
                    ]
                finally:
                    browser.close()
                    server.terminate()
        start_s = time.perf_counter()
        size = write_report(directory).stat().st_size
        report_s = time.perf_counter() - start_s
    for name, times in (
        (f"usable with {contact_count:,} contacts", load_times_s),
        ("a new contact shows", latencies_s),
    ):
        print(f"{name}: median {statistics.median(times):.2f} s, worst {max(times):.2f} s of {len(times)}")
    print(f"report written: {report_s:.2f} s, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
