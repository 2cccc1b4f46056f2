import json
import threading

import live_parts
import pytest
from confluent_kafka import Producer
from live_rig import SeaspotProcess, wait_until

from seaspot.mission.store.connection import open_store
from seaspot.mission.store.health import read_preview
from seaspot.schemas.pose import TelemetrySettings
from seaspot.streaming.brokers.messages import encode_messages, split_into_clips
from seaspot.streaming.sources.file_replay import replay_file

pytestmark = pytest.mark.live


class NonBlockingEvent(threading.Event):
    def wait(self, timeout=None):
        return False


def test_watch_restores_tracks_from_checkpoint_after_worker_is_killed(
    flink, video_directory, scan, read_results, tmp_path
):
    clips = enumerate(
        split_into_clips(replay_file(video_directory / "north.mp4", TelemetrySettings(), NonBlockingEvent()))
    )
    north, out = [encode_messages("north", "1", number, clip, 20_000) for number, clip in clips], tmp_path / "mission"
    third = len(north) // 3

    def publish(clips, key="north"):
        for message in (message for clip in clips for message in clip):
            producer.produce("clips", message, key)
        assert not producer.flush(120)

    def count_windows():
        with open_store(out) as store:
            return store.execute("SELECT count(*) FROM windows WHERE feed = 'north'").fetchone()[0]

    def get_checkpoint_counts():
        return flink.get_json(f"jobs/{job}/checkpoints")["counts"]

    with live_parts.Kafka() as kafka:
        producer, topic = Producer({"bootstrap.servers": kafka.address}), kafka.make_topic_url("clips")
        secure_topic = f"kafka://{kafka.tls_address}/clips?ca={kafka.ca_path}&{kafka.java_client_query}"
        publish([[b"not a clip", None]], key=None)
        publish(north[:third])
        with SeaspotProcess(
            "watch", secure_topic, "--out", out, *flink.options, "--checkpointing_interval=2000"
        ) as watch:
            with SeaspotProcess(
                "uplink", video_directory / "south.mp4", "--to", topic, "--spool", tmp_path / "spool"
            ) as uplink:
                assert uplink.wait() == 0, uplink.text
            watch.wait_for_output("south: ended")
            watch.wait_until(lambda: any(contact[0] == "north" for contact in read_results(out)[0]))
            job, before = wait_until(flink.find_running_job), count_windows()
            completed_count = get_checkpoint_counts()["completed"]
            wait_until(lambda: get_checkpoint_counts()["completed"] > completed_count + 1)
            publish(north[third : 2 * third])
            watch.wait_until(lambda: count_windows() > before)
            for worker in flink.list_workers():  # one alone might be idle, and its loss would go unnoticed
                worker.kill()
            publish(north[2 * third - 1 :])
            watch.wait_for_output("north: ended")
            wait_until(lambda: get_checkpoint_counts()["restored"])
            watch.wait_for_output("a message was set aside")
            watch.wait_for_output("the job was restarted after")
            assert watch.stop() == 0, watch.text
        wait_until(lambda: flink.get_json(f"jobs/{job}")["state"] == "CANCELED")

    scanned = scan(video_directory / "north.mp4", video_directory / "south.mp4")
    assert read_results(out) == read_results(scanned.directory)
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["frames_read"], summary["frames_dropped"]) == (scanned.summary["frames_read"], 0)
    with open_store(out) as store:
        query = "SELECT max(last_seen_s - first_seen_s) FROM tracks WHERE feed = 'north' AND contact"
        assert store.execute(query).fetchone()[0] > 15
        assert read_preview(store, "north")
