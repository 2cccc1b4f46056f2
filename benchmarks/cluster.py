"""Measures seaspot on the local Flink of scripts/flink_parts.py. All video is generated.

python benchmarks/cluster.py fleet [MINUTES [FPS]]   fifty small feeds in one job: lag and state size over time
python benchmarks/cluster.py cost                    one live 1080p30 feed: CPU, lag, and bytes at each step
python benchmarks/cluster.py scan                    one long recording: how it spreads, and the bytes shuffled
"""

import contextlib
import heapq
import itertools
import json
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from copy import replace
from pathlib import Path
from typing import Any

import psutil
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))

import flink_parts
import live_parts
import live_rig
from flink_parts import Flink
from live_rig import SeaspotProcess, wait_until, write_video

from seaspot.mission.store.connection import open_store
from seaspot.mission.store.health import read_health
from seaspot.models.simulation import SimulationConfig, render_flight
from seaspot.schemas.pose import TelemetrySettings
from seaspot.streaming.brokers.messages import encode_messages, split_into_clips
from seaspot.streaming.segment import StreamSegment
from seaspot.streaming.sources.file_replay import replay_file

FEED_COUNT, SAMPLE_INTERVAL_S = 50, 15
SKEW_S = {"fast": 3600, "slow": -3600}  # of these senders' clocks
IDLE_AFTER_S = 10
LOOP_S, COST_DURATION_S, SCAN_DURATION_S, FRAME_BYTES = 4, 60, 120, 1920 * 1080 * 3 // 2


class NonBlockingEvent(threading.Event):
    def wait(self, timeout: float | None = None) -> bool:
        return False


def loop_clips(video: Path, loop_s: float) -> Iterator[StreamSegment]:
    clips = [
        replace(clip, is_last=False)
        for clip in split_into_clips(replay_file(video, TelemetrySettings(), NonBlockingEvent()))
    ]
    for repetition, clip in ((repetition, clip) for repetition in itertools.count() for clip in clips if clip.packets):
        packets = tuple(replace(packet, time_s=(packet.time_s or 0) + repetition * loop_s) for packet in clip.packets)
        yield replace(clip, packets=packets, notes=())


def send_clips(
    producer: Producer, feeds: list[str], clips: list[StreamSegment], start_s: float, partitions: dict[str, int]
) -> int:
    """Produces each clip in real time, at its last frame's timestamp, and returns the number of bytes sent."""
    sent_bytes, offsets = 0, {name: index / len(feeds) for index, name in enumerate(feeds)}
    schedules = ([(clip.times_s[-1] + offsets[name], name, n) for n, clip in enumerate(clips)] for name in feeds)
    for due_s, name, sequence in heapq.merge(*schedules):
        time.sleep(max(start_s + due_s - time.time(), 0))
        if name != "idle" or due_s < IDLE_AFTER_S:
            clip = replace(clips[sequence], is_last=sequence == len(clips) - 1)
            for message in encode_messages(name, "1", sequence, clip, 900_000):
                timestamp_ms = round(1000 * (time.time() + SKEW_S.get(name, 0)))
                producer.produce("clips", message, name, partitions[name], timestamp=timestamp_ms)
                sent_bytes += len(message)
            producer.poll(0)
    producer.flush()
    return sent_bytes


@contextlib.contextmanager
def run_watch(flink: Flink, output_directory: Path, *flags: object) -> Iterator[tuple[SeaspotProcess, Producer, str]]:
    """Runs a watch on Flink over a topic of three partitions. The last is for the idle feed alone."""
    with live_parts.Kafka() as kafka:
        settings = {"bootstrap.servers": kafka.address, "log_level": 0}
        topic = NewTopic("clips", 3, config={"message.timestamp.after.max.ms": str(2 * 3600_000)})
        (admin := AdminClient(settings)).create_topics([topic])["clips"].result()
        del admin
        with SeaspotProcess(
            "watch", kafka.make_topic_url("clips"), "--out", output_directory, *flags, *flink.options
        ) as watch:
            job = wait_until(flink.find_running_job, lambda: watch.text)
            wait_until(lambda: flink.get_json(f"jobs/{job}/checkpoints").get("counts", {}).get("completed"))
            yield watch, Producer(settings), job
            watch.stop()


def get_state_bytes(flink: Flink, job: str) -> int:
    return flink.get_json(f"jobs/{job}/checkpoints")["latest"]["completed"]["state_size"]


def get_shuffle_totals(flink: Flink, job: str) -> dict[str, tuple[int, int]]:
    """Returns the records and bytes that each Flink task read from the network, by task name."""
    flink.get_json(f"jobs/{job}")
    time.sleep(5)  # the first request triggers an asynchronous fetch of the metrics
    tasks = flink.get_json(f"jobs/{job}")["vertices"]
    return {task["name"][:110]: (task["metrics"]["read-records"], task["metrics"]["read-bytes"]) for task in tasks}


def get_cpu_s(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def benchmark_fleet(flink: Flink, directory: Path, minutes: float = 10, fps: float = 0.5) -> bool:
    """Each clip has one frame to analyze. `fps` is 0.5 or 1."""
    flight = SimulationConfig(
        2, LOOP_S, 160, 120, 2, sea_state=1, people=0, boats=1, debris=0, boat_px=(30, 40), path="hover"
    )
    frames = [bgr for bgr, _ in render_flight(replace(flight, min_contrast=90))]
    clips = list(
        itertools.islice(
            loop_clips(
                write_video(directory / "loop.mp4", frames + frames[::-1], 2, g=str(round(2 / fps))), 2 * LOOP_S
            ),
            round(60 * minutes * fps),
        )
    )
    feeds = ["idle", *SKEW_S, *(f"drone{n}" for n in range(FEED_COUNT - 3))]
    partitions, output_directory, rows = (
        {name: index % 2 for index, name in enumerate(feeds)} | {"idle": 2},
        directory / "mission",
        [],
    )
    with (
        run_watch(flink, output_directory, "--fps", fps) as (watch, producer, job),
        open_store(output_directory) as store,
    ):
        start_s = time.time()
        (sender := threading.Thread(target=send_clips, args=(producer, feeds, clips, start_s, partitions))).start()
        print("seconds  median lag  worst lag  fast clock  slow clock  state, kB  workers, MB")
        while sender.join(SAMPLE_INTERVAL_S) or sender.is_alive():
            ends = dict(store.execute("SELECT feed, max(end_s) FROM windows GROUP BY feed"))
            elapsed = time.time() - start_s
            lags = {name: elapsed - index / FEED_COUNT - ends.get(name, 0) for index, name in enumerate(feeds) if index}
            memory = sum(worker.memory_info().rss for worker in flink.list_workers())
            rows.append((max(lags.values()), get_state_bytes(flink, job)))
            row = statistics.median(lags.values()), rows[-1][0], lags["fast"], lags["slow"], rows[-1][1] / 1e3
            print(f"{elapsed:7.0f}", *(f"{value:11.1f}" for value in (*row, memory / 1e6)), flush=True)
        watch.wait_until(lambda: sum(status.state == "ended" for status in read_health(store)) >= FEED_COUNT - 1)
        health = {status.feed: status for status in read_health(store)}
        counts = {
            (status.frames_read, status.frames_dropped, status.contacts)
            for name, status in health.items()
            if name != "idle"
        }
        restores = flink.get_json(f"jobs/{job}/checkpoints")["counts"]["restored"]
    print(f"frames read, frames dropped and contacts of the 49: {counts}; restores: {restores}")
    print(f"the idle feed: {health['idle'].state}, with {health['idle'].frames_read} frames")
    quarter = len(rows) // 4
    early, late = (
        [statistics.median(column) for column in zip(*part, strict=True)]
        for part in (rows[quarter : 2 * quarter], rows[-quarter:])
    )
    print(
        f"second and last quarters: worst lag {early[0]:.1f} and {late[0]:.1f} s,",
        f"state {early[1]:.0f} and {late[1]:.0f} bytes",
    )
    is_complete = {count[:2] for count in counts} == {(round(120 * minutes), 0)} and all(count[2] for count in counts)
    return is_complete and late[0] < early[0] + 2 and late[1] < 1.2 * early[1]


def benchmark_cost(flink: Flink, directory: Path) -> bool:
    flight = SimulationConfig(1, 2, 1920, 1080, 30, people=3, boats=1, debris=1, path="hover")
    frames = [bgr for bgr, _ in render_flight(flight)]
    video = write_video(directory / "loop.mp4", frames + frames[::-1], 30, b="6M", maxrate="6M", bufsize="6M")
    clips = list(itertools.islice(loop_clips(video, LOOP_S), COST_DURATION_S))
    measurements: dict[str, Any] = {}
    with run_watch(flink, directory / "live") as (watch, producer, job):
        send_clips(producer, ["warm"], clips[:5], time.time(), {"warm": 0})
        watch.wait_for_output("warm: ended")
        process_groups = {"workers": flink.list_workers(), "task manager": [psutil.Process(flink.tasks.process.pid)]}
        process_groups["launcher"] = [psutil.Process(watch.process.pid)]
        before, idle_s = {name: get_cpu_s(processes) for name, processes in process_groups.items()}, 10
        time.sleep(idle_s)
        measurements["cores, idle"] = {
            name: (get_cpu_s(processes) - before[name]) / idle_s for name, processes in process_groups.items()
        }
        before, earlier, start_s = (
            {name: get_cpu_s(processes) for name, processes in process_groups.items()},
            get_shuffle_totals(flink, job),
            time.time(),
        )
        (
            sender := threading.Thread(
                target=lambda: measurements.update(sent_bytes=send_clips(producer, ["a"], clips, start_s, {"a": 0}))
            )
        ).start()
        states, lags = [], []
        with open_store(directory / "live") as store:
            while sender.join(1.37) or sender.is_alive():
                (end_s,) = store.execute("SELECT max(end_s) FROM windows WHERE feed = 'a'").fetchone()
                lags += [time.time() - start_s - end_s] if end_s else []
                states.append(get_state_bytes(flink, job))
        watch.wait_for_output("a: ended")
        measurements["cores"] = {
            name: (get_cpu_s(processes) - before[name]) / COST_DURATION_S for name, processes in process_groups.items()
        }
        shuffle = {
            name: [(new - old) / COST_DURATION_S for new, old in zip(totals, earlier[name], strict=True)]
            for name, totals in get_shuffle_totals(flink, job).items()
        }
    measurements["sent_bytes"] /= COST_DURATION_S
    measurements |= {
        "records and bytes a second": shuffle,
        "largest state": max(states),
        "median lag": statistics.median(lags),
    }
    measurements["mission, bytes a second"] = (directory / "live" / "mission.sqlite").stat().st_size / (
        COST_DURATION_S + 5
    )
    print(json.dumps(measurements, indent=1))
    has_small_records = all(size / records < FRAME_BYTES / 2 for records, size in shuffle.values() if records)
    return has_small_records and sum(size for _, size in shuffle.values()) < 1.1 * measurements["sent_bytes"]


def benchmark_scan(flink: Flink, directory: Path) -> bool:
    flight = SimulationConfig(1, 2, 1280, 720, 30, people=3, boats=1, debris=1, path="hover")
    frames = [bgr for bgr, _ in render_flight(flight)]
    (directory / "card").mkdir()
    video = write_video(directory / "card" / "long.mp4", (frames + frames[::-1]) * (SCAN_DURATION_S // LOOP_S), 30)
    with SeaspotProcess(
        "scan", flink.store.put(video.parent, "card"), "--out", directory / "m", *flink.options
    ) as scan_process:
        status = scan_process.wait()
    job = max(flink.get_json("jobs/overview")["jobs"], key=lambda job: job["start-time"])["jid"]
    shuffle, analyzed_frame_count = (
        get_shuffle_totals(flink, job),
        json.loads((directory / "m" / "summary.json").read_text())["frames_analysed"],
    )
    print(
        scan_process.text,
        f"{video.stat().st_size} bytes of video, {analyzed_frame_count * 1280 * 720 * 3 // 2} decoded",
    )
    for task in flink.get_json(f"jobs/{job}")["vertices"]:
        slots = [
            subtask["metrics"]["read-records"]
            for subtask in flink.get_json(f"jobs/{job}/vertices/{task['id']}")["subtasks"]
        ]
        print(task["name"][:110], "| records for each slot:", slots, "| bytes:", task["metrics"]["read-bytes"])
    return status == 0 and all(size / records < 1280 * 720 / 10 for records, size in shuffle.values() if records)


def main(benchmark_name: str = "", *arguments: str) -> int:
    if benchmark_name not in ("fleet", "cost", "scan"):
        raise SystemExit(__doc__)
    live_rig.TIMEOUT_S = 900
    flink_parts.install()
    with flink_parts.ObjectStore() as store, Flink(store) as flink, tempfile.TemporaryDirectory() as directory:
        return not {"fleet": benchmark_fleet, "cost": benchmark_cost, "scan": benchmark_scan}[benchmark_name](
            flink, Path(directory), *map(float, arguments)
        )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
