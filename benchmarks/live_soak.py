"""Soak test of camera → mediamtx → uplink → Kafka → watch → webhook, with injected failures.

    python benchmarks/live_soak.py [MINUTES] [--flink]

A generated 320×240 sea at 5 frames a second shows one boat for 10 s of every 40, so each loop expects one contact.
With --flink the watch runs on the local Flink of scripts/flink_parts.py, whose workers are also killed.
"""

import argparse
import contextlib
import itertools
import json
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from copy import replace
from pathlib import Path
from typing import Any

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))

import flink_parts
import live_parts
import live_rig
from live_rig import SeaspotProcess, Webhook, wait_until

from seaspot.mission.store.connection import open_store
from seaspot.models.simulation import SimulationConfig, render_flight
from seaspot.schemas.unsearched import UnsearchedReason

FPS, ANALYZED_FPS, LOOP_S, BOAT_INTERVAL_S = 5, 2, 40, (5, 15)
MAX_GROWTH_MB = 15
CAMERA_START_DELAY_S = 20  # for its imports, on a busy machine
# Each fault's start within a loop and its duration, in seconds. The camera stops over empty sea, so no boat is lost.
# Workers are killed while the boat is tracked.
FAULTS = {
    "worker killed": (11, 0),
    "publisher killed": (18, 8),
    "broker restarted": (8, 15),
    "center unreachable": (0, 35),
}


def write_loop_video(path: Path) -> Path:
    flight = SimulationConfig(2, LOOP_S, 320, 240, FPS, sea_state=1, people=0, boats=1, debris=0, path="hover")
    flight = replace(flight, boat_px=(40, 50), min_contrast=90)
    pairs = enumerate(zip(render_flight(flight), render_flight(replace(flight, boats=0)), strict=True))
    frames = (
        boat if BOAT_INTERVAL_S[0] <= index / FPS < BOAT_INTERVAL_S[1] else sea
        for index, ((boat, _), (sea, _)) in pairs
    )
    return live_rig.write_video(path, frames, FPS)


class SoakTest:
    """Starts every process on `stack`, which stops them."""

    def __init__(self, stack: contextlib.ExitStack, directory: Path, uses_flink: bool) -> None:
        self.mission, self.video = directory / "mission", write_loop_video(directory / "loop.mp4")
        self.faults: Counter[str] = Counter()
        self.memory_mb: list[list[float]] = []  # of the watch and the uplink, after each loop
        self.flink = None
        if uses_flink:
            self.flink = stack.enter_context(flink_parts.Flink(stack.enter_context(flink_parts.ObjectStore())))
        self.kafka, self.webhook = stack.enter_context(live_parts.Kafka()), stack.enter_context(Webhook())
        self.stream_url = f"rtsp://{stack.enter_context(live_parts.MediaMtx()).address}/open/drone"
        topic = self.kafka.create_topic("clips")
        flags = "--out", self.mission, "--fps", ANALYZED_FPS, "--alert", self.webhook.url
        self.watch = stack.enter_context(
            SeaspotProcess("watch", topic, *flags, *(self.flink.options if self.flink else ()))
        )
        self.uplink = stack.enter_context(
            SeaspotProcess("uplink", self.stream_url, "--to", topic, "--spool", directory / "spool")
        )
        self.uplink.wait_for_output("no picture")
        if self.flink:
            self.job_id = wait_until(self.flink.find_running_job, lambda: self.watch.text)
            wait_until(lambda: self.count_checkpoints("completed"))
        else:
            self.watch.wait_for_output("drone: connecting")
        self.epoch, self._stack = time.time() + CAMERA_START_DELAY_S, stack
        self.camera = self.start_camera(0)

    def start_camera(self, start_s: float) -> subprocess.Popen:
        times = str(self.epoch), str(self.epoch + start_s)
        camera = subprocess.Popen([sys.executable, live_rig.__file__, self.video, self.stream_url, *times])
        self._stack.enter_context(camera)
        self._stack.callback(camera.kill)
        return camera

    def count_checkpoints(self, outcome: str) -> int:
        assert self.flink
        return self.flink.get_json(f"jobs/{self.job_id}/checkpoints").get("counts", {}).get(outcome, 0)

    def sleep_until(self, time_s: float) -> None:
        time.sleep(max(self.epoch + time_s - time.time(), 0))

    def inject_fault(self, fault: str, start_s: float, end_s: float) -> None:
        next_camera = self.start_camera(end_s) if fault == "publisher killed" else self.camera
        self.sleep_until(start_s)
        self.faults[fault] += 1
        if fault == "publisher killed":
            self.camera.kill()
            self.camera = next_camera
        elif fault == "broker restarted":
            self.kafka.stop()
            self.sleep_until(end_s)
            self.kafka.start()
        elif fault == "center unreachable":
            self.webhook.status = None
            self.sleep_until(end_s)
            self.webhook.status = 204
        else:
            assert self.flink
            for worker in wait_until(self.flink.list_workers):
                worker.kill()

    def run_loops(self, loop_count: int) -> None:
        fault_names = [name for name in FAULTS if self.flink or name != "worker killed"]
        for loop in range(loop_count):
            is_on_time = time.time() < self.epoch + loop * LOOP_S + 1  # or the camera might stop over the boat
            if is_on_time and (loop % 2 or loop_count < 2 * len(fault_names)):  # a short run too has each fault
                fault = fault_names[self.faults.total() % len(fault_names)]
                start_s = loop * LOOP_S + FAULTS[fault][0]
                self.inject_fault(fault, start_s, start_s + FAULTS[fault][1])
            self.sleep_until((loop + 1) * LOOP_S)
            processes = (psutil.Process(command.process.pid) for command in (self.watch, self.uplink))
            self.memory_mb.append([round(process.memory_info().rss / 1e6, 1) for process in processes])
            print(f"loop {loop + 1}: {len(self.webhook.contacts)} contacts, MB {self.memory_mb[-1]}", flush=True)
        self.uplink.stop()
        self.camera.kill()
        self.watch.wait_for_output("drone: ended")


def get_tree_cpu_s() -> float:
    """Returns the CPU time of this process and its descendants, including those that have been reaped."""
    total_s, root = 0.0, psutil.Process()
    for process in (root, *root.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            total_s += sum(process.cpu_times()[:4])
    return total_s


def check_intervals(mission: Path, loop_count: int) -> tuple[dict[str, Any], bool]:
    """Checks that the windows tile the whole run, each as searched or with a reason."""
    with open_store(mission) as store:
        windows = store.execute("SELECT start_s, end_s, unsearched FROM windows ORDER BY feed, sequence").fetchall()
    hole_count = sum(abs(later[0] - earlier[1]) > 1e-6 for earlier, later in itertools.pairwise(windows))
    seconds: Counter[str] = Counter()
    for start_s, end_s, reason in windows:
        seconds[reason or "searched"] += end_s - start_s
    results = {"seconds": {name: round(value, 1) for name, value in seconds.items()}, "holes or overlaps": hole_count}
    return results, not hole_count and abs(seconds.total() - loop_count * LOOP_S) < BOAT_INTERVAL_S[0]


def count_avoidable_drops(mission: Path) -> int:
    """Counts the dropped frames, except those between a reconnection and its first keyframe, which are undecodable."""
    with open_store(mission) as store:
        query = "SELECT total(frames_dropped) FROM windows WHERE unsearched IS NOT ?"
        return round(store.execute(query, (UnsearchedReason.NO_FRAMES,)).fetchone()[0])


def run_soak_test(directory: Path, loop_count: int, uses_flink: bool) -> dict[str, object]:
    with contextlib.ExitStack() as stack:
        test = SoakTest(stack, directory, uses_flink)
        stack.callback(lambda: print(test.uplink.text, test.watch.text, file=sys.stderr))
        started_at, setup_cpu_s = time.time(), get_tree_cpu_s()
        test.run_loops(loop_count)
        core_count = (get_tree_cpu_s() - setup_cpu_s) / (time.time() - started_at)
        restore_count = test.count_checkpoints("restored") if uses_flink else 0
        test.watch.stop()
    summary, contacts = json.loads((test.mission / "summary.json").read_text()), test.webhook.contacts.values()
    contacts_by_loop = Counter(round((contact["first_seen_s"] - BOAT_INTERVAL_S[0]) / LOOP_S) for contact in contacts)
    merged_count = sum(contact["last_seen_s"] - contact["first_seen_s"] > LOOP_S / 2 for contact in contacts)
    (received_frame_count,) = map(int, re.findall(r"(\d+) frames of", test.uplink.text))
    expected_analyzed_count = received_frame_count * ANALYZED_FPS / FPS
    fifth = max(loop_count // 5, 1)  # the first fifth is warm-up
    medians = [
        [statistics.median(column) for column in zip(*part, strict=True)]
        for part in (test.memory_mb[fifth:][:fifth], test.memory_mb[-fifth:])
    ]
    interval_results, is_accounted = check_intervals(test.mission, loop_count)
    checks = {
        "one contact for each loop": summary["contacts"] == loop_count
        and contacts_by_loop == Counter(range(loop_count)),
        "none merged": not merged_count,
        "every interval accounted for": is_accounted,
        "every frame read": received_frame_count == summary["frames_read"],
        "no decodable frame dropped": not count_avoidable_drops(test.mission),
        "due frames analyzed": abs(summary["frames_analysed"] - expected_analyzed_count)
        < 0.025 * expected_analyzed_count,
        "no growth in memory": all(late - early < MAX_GROWTH_MB for early, late in zip(*medians, strict=True)),
        "restored from a checkpoint": not uses_flink or restore_count > 0,
    }
    return {
        "minutes": round(loop_count * LOOP_S / 60, 1),
        "faults": test.faults,
        "restores": restore_count,
        "contacts expected": loop_count,
        "contacts in the mission": summary["contacts"],
        "contacts at the center": len(contacts),
        "lost": sum(not contacts_by_loop[loop] for loop in range(loop_count)),
        "duplicated": sum(count - 1 for count in contacts_by_loop.values()),
        "merged": merged_count,
        "frames received by the uplink": received_frame_count,
        "analyzed": summary["frames_analysed"],
        "skipped by rate": summary["frames_read"] - summary["frames_analysed"] - summary["frames_dropped"],
        "dropped": summary["frames_dropped"],
        **interval_results,
        "watch MB, second and last fifth": [median_mb[0] for median_mb in medians],
        "uplink MB, second and last fifth": [median_mb[1] for median_mb in medians],
        "CPU seconds to start": round(setup_cpu_s),
        "cores in use": round(core_count, 2),
        "unsearched": [gap["reason"] for gap in summary["skipped"]],
        "failed checks": [name for name, is_passed in checks.items() if not is_passed],
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", type=float, nargs="?", default=30)
    parser.add_argument("--flink", action="store_true")
    args = parser.parse_args()
    live_rig.TIMEOUT_S = 900
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    flink_parts.install() if args.flink else live_parts.install()
    with tempfile.TemporaryDirectory() as directory:
        results = run_soak_test(Path(directory), max(round(60 * args.minutes / LOOP_S), 2), args.flink)
    print(json.dumps(results, indent=1))
    return bool(results["failed checks"])


if __name__ == "__main__":
    sys.exit(main())
