import json

import live_parts
import pytest
from confluent_kafka.admin import AdminClient, NewTopic
from live_rig import SeaspotProcess, wait_until

from seaspot.mission.store.connection import open_store
from seaspot.mission.store.contacts import read_contacts
from seaspot.mission.store.health import read_health
from seaspot.mission.store.images import read_thumbnail
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.streaming.address import Address
from seaspot.streaming.alerts.receiver import run_alert_receiver
from seaspot.streaming.brokers.clients import create_publisher

pytestmark = pytest.mark.live


def read_feed_contacts(directory, feed):
    with open_store(directory) as store:
        return [
            (contact.kind, contact.score, contact.first_seen_s, contact.last_seen_s, contact.fix)
            for contact in read_contacts(store)
            if contact.feed == feed
        ]


def test_watch_of_a_broker_backlog_matches_a_scan_and_alerts_a_center(
    broker, scan, video_with_log, looping_video, tmp_path
):
    clips, alerts, mission, center = (
        broker.make_topic_url("backlog"),
        broker.make_topic_url("backlog-alerts"),
        tmp_path / "m",
        tmp_path / "c",
    )
    flags = "--to", clips, "--spool", tmp_path / "spool", "--message-kb", 4
    with SeaspotProcess("uplink", video_with_log, *flags) as early:
        assert early.wait() == 0, early.text
    create_publisher(Address.parse(clips)).publish("boat", [b"not a clip"])
    with (
        run_alert_receiver(center, alerts),
        SeaspotProcess("watch", clips, "--out", mission, "--alert", alerts) as watch,
    ):
        watch.wait_for_output("boat: ended")
        with SeaspotProcess("uplink", looping_video, *flags) as late:
            assert late.wait() == 0, late.text
        watch.wait_for_output("loop: ended")
        watch.wait_for_output("a message was set aside")
        assert watch.stop() == 0, watch.text
        with open_store(center) as store:
            wait_until(lambda: [health.state for health in read_health(store)] == ["ended"] * 2)
            assert all(read_thumbnail(store, contact.evidence) for contact in read_contacts(store))

    scanned = scan(video_with_log, looping_video).directory
    assert read_feed_contacts(scanned, "boat")[0][-1].kind == "sea"
    for feed in ("boat", "loop"):
        assert (
            read_feed_contacts(mission, feed)
            == read_feed_contacts(center, feed)
            == read_feed_contacts(scanned, feed)
            != []
        )


def test_watch_reads_the_whole_topic_for_each_mission_and_resumes_at_its_offset(kafka, video_with_log, tmp_path):
    def watch(mission, phrase):
        with SeaspotProcess("watch", topic, "--out", tmp_path / mission) as run:
            run.wait_for_output(phrase)
            run.stop()
        return json.loads((tmp_path / mission / "summary.json").read_text())["frames_read"]

    topic = kafka.make_topic_url("replayed")
    with SeaspotProcess("uplink", video_with_log, "--to", topic, "--spool", tmp_path / "spool") as uplink:
        assert uplink.wait() == 0, uplink.text
    assert [watch(mission, "boat: ended") for mission in "ab"] == [24, 24]
    for inbox in (tmp_path / "a").rename(tmp_path / "moved").glob("inbox-*"):  # it would hide a second reading
        inbox.unlink()
    with SeaspotProcess("uplink", f"again={video_with_log}", "--to", topic, "--spool", tmp_path / "spool") as uplink:
        assert uplink.wait() == 0, uplink.text
    assert watch("moved", "again: ended") == 48


def test_uplink_spools_clips_through_an_outage_and_splits_them_to_the_broker_limit(video_with_log, tmp_path):
    with live_parts.Kafka() as kafka:
        admin = AdminClient({"bootstrap.servers": kafka.address})
        admin.create_topics([NewTopic("clips", 1, config={"max.message.bytes": "5000"})])["clips"].result()
        del admin
        kafka.stop()
        uplink = "uplink", video_with_log, "--to", kafka.make_topic_url("clips"), "--spool", tmp_path / "spool"
        with SeaspotProcess(*uplink) as first:
            first.wait_for_output("clips wait on disk")
            first.wait_for_output("boat: live")
            assert first.stop() == 3
        with (
            SeaspotProcess("watch", kafka.make_topic_url("clips"), "--out", tmp_path / "m") as watch,
            SeaspotProcess(*uplink) as second,
        ):
            watch.wait_for_output("its feeds are not being watched")
            kafka.start()
            assert second.wait() == 0, second.text
            watch.wait_for_output(": ended", 2)
            exit_status = watch.stop()
    first_count, second_count = (int(process.lines[-1][1].split()[0]) for process in (first, second))
    summary = json.loads((tmp_path / "m" / "summary.json").read_text())
    assert summary["frames_read"] == first_count + second_count > 24
    # The rest of the file is a gap, unless the first uplink reached its end before it was stopped.
    expected = (3, [UnsearchedReason.INTERRUPTED]) if first_count < 24 else (0, [])
    assert (exit_status, [gap["code"] for gap in summary["skipped"]]) == expected, watch.text
