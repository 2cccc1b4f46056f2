import json
import queue
import random

import msgspec
import pytest

from seaspot.mission.exports.refresh import refresh_exports
from seaspot.mission.store.connection import create_store, open_store
from seaspot.mission.store.contacts import read_contacts
from seaspot.mission.store.health import read_health
from seaspot.mission.summary import read_summary
from seaspot.schemas.detection import Box
from seaspot.schemas.health import FeedHealth
from seaspot.schemas.position import Fix
from seaspot.streaming.alerts.builder import ContactAlert, Heartbeat
from seaspot.streaming.alerts.receiver import AlertReceiver, run_alert_receiver


def make_alert(feed_id, revision, latitude, feed="drone", status="unreviewed"):
    fix = Fix(latitude, 7.6, 9.2, "aircraft", revision)
    fields = 1, feed, feed_id, "person", 0.9, status, 0, revision, fix, None, None
    return ContactAlert(1, f"{feed_id}-1", revision, *fields, 1, 0, Box(5, 5, 9, 9), 320, 240, b"")


def test_receiver_stores_each_contact_once_at_its_latest_revision_in_any_order(tmp_path):
    heartbeats = [
        Heartbeat(1, "x", FeedHealth("drone", state, index)) for index, state in enumerate(("live", "silent"), 1)
    ]
    alerts = [make_alert("x", 1, 43.1), make_alert("x", 7, 43.2), make_alert("y", 1, 44.0), *heartbeats]
    messages = [*(2 * list(map(msgspec.json.encode, alerts))), b"\xff", b'{"type": "contact", "version": 2}']
    random.Random(3).shuffle(messages)
    create_store(tmp_path)
    with open_store(tmp_path) as store:
        AlertReceiver(store, "broker").store_alerts(messages)
        refresh_exports(store, tmp_path)
        assert sorted(contact.fix.latitude for contact in read_contacts(store)) == [43.2, 44.0]
        assert {contact.feed for contact in read_contacts(store)} == {"drone", "drone-2"}
        assert [health.state for health in read_health(store)] == ["silent"]
        assert "left out" in read_summary(store).notes[0].note


def test_receiver_reports_a_storage_error_and_retries(tmp_path):
    producer = pytest.importorskip("confluent_kafka").Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = producer.list_topics("contacts", timeout=90).brokers.values()
    producer.produce("contacts", msgspec.json.encode(make_alert("x", 1, 43.1)))
    producer.flush(20)
    create_store(tmp_path)
    notices = queue.Queue()
    with open_store(tmp_path) as store:
        store.execute("ALTER TABLE windows RENAME TO away")  # SQLite raises what it does for a full disk
        with run_alert_receiver(tmp_path, f"kafka://127.0.0.1:{broker.port}/contacts", notices.put):
            assert "the mission cannot be written" in notices.get(timeout=60).note
            store.execute("ALTER TABLE away RENAME TO windows")
            assert notices.get(timeout=60).note == "reached again"
        assert [contact.fix.latitude for contact in read_contacts(store)] == [43.1]


def test_receiver_survives_any_value_in_an_alert(tmp_path):
    edge_values, rng = [None, "", "\0", -1, 0, 1e308, -1e308, 2**63, [], [0, 0, 0, 0]], random.Random(0)
    create_store(tmp_path)
    with open_store(tmp_path) as store:
        receiver = AlertReceiver(store, "broker")
        for number in range(300):
            sent = json.loads(msgspec.json.encode(make_alert(f"x{number % 3}", number, 43.1))) | {"number": number // 6}
            record = rng.choice([sent, sent["fix"]])
            record[rng.choice(list(record))] = rng.choice(edge_values)
            receiver.store_alerts([json.dumps(sent).encode()])
        refresh_exports(store, tmp_path)
        assert 20 < len(read_contacts(store)) < 300
