"""Measures the analyzed frame rate and the alert latency of one watch with four 1080p30 RTSP feeds.

    python benchmarks/live_latency.py [FEEDS HEIGHT FPS]

Each feed shows a generated sea on which another boat appears every 1.2 s, from its sixth second. The time runs from
when the camera sends the first frame with that boat until its line leaves the terminal. The video is encoded
beforehand, as H.264 at 6 Mbit/s in which every frame must be decoded. The cameras only copy it, and they and mediamtx
share the watch's cores.
"""

import contextlib
import json
import math
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from copy import replace
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))

import live_parts
from inputs import create_atomically
from live_rig import Camera, SeaspotProcess, write_video

from seaspot.mission.store.connection import Store, open_store
from seaspot.models.simulation import SimulationConfig, render_flight
from seaspot.schemas import serialization
from seaspot.schemas.window import Window

FPS, DURATION_S, BITS_PER_S = 30, 27, 6e6
BOAT_POSITIONS = [(x, y) for y in (0.2, 0.5, 0.8) for x in (0.1, 0.3, 0.5, 0.7, 0.9)]
BOAT_START_FRAMES = [180 + 37 * index for index in range(len(BOAT_POSITIONS))]  # in frames: at every phase of a window
TARGET_FPS, TARGET_LATENCY_S = 5, 1.5


def render_frames(width: int, height: int) -> Iterator[np.ndarray]:
    """Loops thirty frames of sea, and adds a boat's difference image at each of `BOAT_POSITIONS` in turn."""
    flight = SimulationConfig(
        2, 2, width, height, FPS // 2, 1, people=0, boats=0, debris=0, path="hover", min_contrast=90
    )
    sea = [bgr for bgr, _ in render_flight(flight)]
    with_boat = render_flight(replace(flight, boats=1, boat_px=(50, 60)))
    first, bgr, box = next(
        (index, bgr, truth.boxes[0].box) for index, (bgr, truth) in enumerate(with_boat) if truth.boxes
    )
    rows, columns = (slice(max(int(start) - 8, 0), int(start + size) + 8) for start, size in (box[1::2], box[::2]))
    boat = bgr[rows, columns].astype(int) - sea[first][rows, columns]
    sea_loop = sea + sea[::-1]
    for index in range(DURATION_S * FPS):
        frame = sea_loop[index % len(sea_loop)].copy()
        for start, (x, y) in zip(BOAT_START_FRAMES, BOAT_POSITIONS, strict=True):
            if index >= start:
                top, left = int(y * height - boat.shape[0] / 2), int(x * width - boat.shape[1] / 2)
                patch = frame[top : top + boat.shape[0], left : left + boat.shape[1]]
                patch[:] = np.clip(patch + boat, 0, 255)
        yield frame


def load_loop_video(directory: Path, height: int) -> Path:
    """Returns the cameras' video, which is cached in `directory`."""
    if not (path := directory / f"live-{height}.mp4").exists():
        bits = str(round(BITS_PER_S * (height / 1080) ** 2))
        with create_atomically(path) as partial_path:
            write_video(partial_path, render_frames(height * 16 // 9, height), FPS, b=bits, maxrate=bits, bufsize=bits)
    return path


def get_cpu_s(pid: int | None = None) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


def compute_confirmation_s(store: Store, contact_id: int, start_s: float) -> float:
    """Returns the time from a boat's first frame to the end of its confirming window: the minimum latency."""
    query = """SELECT t.first_seen_s, w.record FROM tracks t JOIN windows w USING (feed)
               WHERE w.sequence <= t.sure_at AND w.frames_analysed AND t.contact = ?
               ORDER BY t.sure_at, w.sequence DESC"""
    first_seen_s, record = store.execute(query, (contact_id,)).fetchone()
    joined_s = round(start_s - first_seen_s)  # a feed's clock starts at a keyframe, and there is one each second
    return serialization.decode(record, Window).frames[-1].time_s + joined_s - start_s


def compute_quantiles(values: list[float]) -> list[float]:
    return np.quantile(values or [math.inf], [0.5, 0.95], method="inverted_cdf").round(2).tolist()


def measure_latency(directory: Path, video: Path, feed_count: int, height: int, fps: int) -> dict[str, object]:
    width = height * 16 // 9
    with live_parts.MediaMtx() as relay, contextlib.ExitStack() as stack:
        urls = {f"feed{number}": f"rtsp://{relay.address}/open/feed{number}" for number in range(feed_count)}
        watch = stack.enter_context(
            SeaspotProcess("watch", *urls.values(), "--out", directory / "mission", "--fps", fps)
        )
        watch.wait_for_output("no stream at this path", feed_count)
        epochs = {name: time.time() + 3 + index / feed_count for index, name in enumerate(urls)}
        for name, url in urls.items():
            stack.enter_context(Camera(video, url, epochs[name]))
        time.sleep(3 + (lead_s := BOAT_START_FRAMES[0] / FPS))
        before = [get_cpu_s(watch.process.pid), get_cpu_s()]
        time.sleep(DURATION_S - lead_s)
        cores = (np.array([get_cpu_s(watch.process.pid), get_cpu_s()]) - before) / (DURATION_S - lead_s)
        watch.stop()

    delays_s, other_contact_count = {(name, boat): math.inf for name in urls for boat in range(len(BOAT_POSITIONS))}, 0
    contact_ids = {}
    for printed_at, line in watch.lines:
        if alert := re.search(r"CONTACT (\d+) .*\((\d+), (\d+)\) at \S+ in (\S+)", line):
            distances_px = [
                math.dist((int(alert[2]), int(alert[3])), (x * width, y * height)) for x, y in BOAT_POSITIONS
            ]
            feed, boat = alert[4], int(np.argmin(distances_px))
            delay_s = printed_at - epochs[feed] - BOAT_START_FRAMES[boat] / FPS
            if distances_px[boat] < 50 and delay_s > 0 and delays_s[feed, boat] == math.inf:
                delays_s[feed, boat], contact_ids[feed, boat] = delay_s, int(alert[1])
            else:
                other_contact_count += 1
    with open_store(directory / "mission") as store:
        query = "SELECT feed, total(frames_analysed) / total(end_s - start_s) FROM windows GROUP BY feed"
        rates = {feed: round(rate, 2) for feed, rate in store.execute(query)}
        confirmation_s = {
            key: compute_confirmation_s(store, number, BOAT_START_FRAMES[key[1]] / FPS)
            for key, number in contact_ids.items()
        }
    median_s, p95_s = compute_quantiles(list(delays_s.values()))
    return {
        "feeds": f"{feed_count} at {width}x{height} and {8e-6 * video.stat().st_size / DURATION_S:.1f} Mbit/s",
        "cores used by the watch, and by the cameras": cores.round(2).tolist(),
        "frames analyzed per second": rates,
        "frames dropped": json.loads((directory / "mission" / "summary.json").read_text())["frames_dropped"],
        "boats": len(delays_s),
        "missed (infinite latency)": list(delays_s.values()).count(math.inf),
        "other contacts": other_contact_count,
        "median s": median_s,
        "95th percentile s": p95_s,
        "of which confirmation time": compute_quantiles(list(confirmation_s.values())),
        "of which processing time": compute_quantiles(
            [delays_s[key] - duration_s for key, duration_s in confirmation_s.items()]
        ),
        "passed": len(rates) == feed_count and min(rates.values()) >= TARGET_FPS and p95_s <= TARGET_LATENCY_S,
    }


if __name__ == "__main__":
    live_parts.install()
    with tempfile.TemporaryDirectory() as temp_directory:
        feed_count, height, fps = map(int, sys.argv[1:] or (4, 1080, 6))
        results = measure_latency(
            Path(temp_directory), load_loop_video(Path(temp_directory), height), feed_count, height, fps
        )
    print(json.dumps(results, indent=1))
    sys.exit(not results["passed"])
