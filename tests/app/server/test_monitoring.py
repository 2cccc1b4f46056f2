"""/healthz, /metrics and TLS on the page's port."""

import socket
import time
from urllib.parse import urlsplit

import pytest
import requests
import trustme
from prometheus_client.parser import text_string_to_metric_families

from seaspot.app.console.links import format_page_link
from seaspot.app.server import ServeSettings, run_server
from seaspot.app.server.metrics import MissionMetrics, UplinkMetrics
from seaspot.app.server.metrics_server import run_metrics_server
from seaspot.app.server.routes import open_app
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.connection import create_store, open_store
from seaspot.mission.store.deliveries import write_destination_state
from seaspot.mission.store.feed_origins import FeedOrigin, save_feed_origin
from seaspot.mission.store.health import write_health
from seaspot.mission.store.live_feeds import REMOTE_IDENTITY_PREFIX, register_live_feed
from seaspot.schemas.errors import InputError
from seaspot.schemas.events import WindowAnalyzed
from seaspot.schemas.health import FeedHealth, UplinkStatus
from seaspot.schemas.settings.service import MetricsSettings
from seaspot.schemas.window import Window
from seaspot.streaming.tls import TlsSettingError


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setattr("seaspot.app.server.metrics.get_connection_states", dict)  # other tests leave reporters
    create_store(tmp_path)
    with open_store(tmp_path) as store:
        yield store


def read_samples(directory):
    with open_app(directory) as app:
        families = text_string_to_metric_families(app.test_client().get("/metrics").text)
    return {(item.name, *item.labels.values()): item.value for family in families for item in family.samples}


def test_metrics_describe_each_feed_and_destination(store, tmp_path):
    name = 'no"r\\th'
    for feed in (name, "card"):
        register_live_feed(store, feed, feed, 0)
    apply_events(store, [WindowAnalyzed(Window("card", "card", 0, 0, 0.5, frames_read=15))])
    write_health(store, FeedHealth(name, "silent", time.time(), "", 1.5, 30, 6, 2))
    write_destination_state(store, "a", "https://center", "", is_running=True)
    write_destination_state(store, "b", "https://center", "it answered 500", is_running=True)
    samples = read_samples(tmp_path)
    expected = {
        ("seaspot_frames_read_total", "card"): 15,
        ("seaspot_frames_read_total", name): 30,
        ("seaspot_frames_analysed_total", name): 6,
        ("seaspot_frames_dropped_total", name): 2,
        ("seaspot_feed_lag_seconds", name): 1.5,
        ("seaspot_feed_state", name, "silent"): 1,
        ("seaspot_feed_state", name, "live"): 0,
        ("seaspot_alert_destination_up", "https://center"): 1,
        ("seaspot_alert_destination_up", "https://center (2)"): 0,
    }
    assert {key: samples.get(key) for key in expected} == expected


def test_metrics_keep_a_feeds_label_after_a_restart(store, tmp_path):
    runs = [("north", "ended", 9), ("north", "silent", 4), ("north", "live", 1), ("north-9", "live", 2)]
    for name, state, lag_s in runs:
        write_health(store, FeedHealth(register_live_feed(store, name, "", 0), state, time.time(), "", lag_s, 30))
    samples = read_samples(tmp_path)
    frame_counts = {key[1]: value for key, value in samples.items() if key[0] == "seaspot_frames_read_total"}
    assert frame_counts == {"north": 90, "north-9": 30}
    assert samples["seaspot_feed_lag_seconds", "north"] == 4
    assert samples["seaspot_feed_state", "north", "silent"] == samples["seaspot_feed_state", "north", "live"] == 1


@pytest.mark.parametrize(
    ("identity", "state", "age_s", "expected"),
    [
        ("a", "live", 0, (200, "ok")),
        ("a", "ended", 600, (200, "ok")),
        ("a", "silent", 0, (200, "degraded")),
        ("a", "live", 600, (503, "failed")),
        (REMOTE_IDENTITY_PREFIX + "a", "live", 600, (200, "degraded")),
    ],
)
def test_healthz_fails_only_when_the_watch_has_stalled(store, tmp_path, identity, state, age_s, expected):
    write_health(store, FeedHealth(register_live_feed(store, "a", identity, 0), state, time.time() - age_s))
    with open_app(tmp_path) as app:
        response = app.test_client().get("/healthz")
    assert (response.status_code, response.json["status"]) == expected


@pytest.mark.parametrize(
    ("source", "detail", "age_s", "is_failed"),
    [
        ("rtsp://camera/live", "the user name or password was refused", 0, True),
        ("rtsp://camera/live", "its watch was cut off", 600, False),
        ("flight.mp4", "", 0, False),
        ("kafka://broker:9092/clips#1", "nothing arrives", 0, False),
    ],
)
def test_feed_that_ends_with_a_fault_is_reported(store, tmp_path, source, detail, age_s, is_failed):
    save_feed_origin(store, register_live_feed(store, "a", "a", 0), FeedOrigin(source, None))
    with open_app(tmp_path) as app:
        write_health(store, FeedHealth("a", "ended", time.time() - age_s, detail))
        assert app.test_client().get("/healthz").json["status"] == ("degraded" if is_failed else "ok")
        assert ('seaspot_feed_failed{feed="a"} 1.0' in app.test_client().get("/metrics").text) == is_failed


def test_metrics_server_reports_a_missing_mission_and_a_taken_port(tmp_path):
    source = MissionMetrics(tmp_path / "absent")
    with run_metrics_server(source, MetricsSettings(metrics_port=0)) as url, requests.Session() as session:
        session.trust_env = False
        assert session.get(url).status_code == session.get(url.replace("metrics", "healthz")).status_code == 503
        with pytest.raises(InputError), run_metrics_server(source, MetricsSettings(metrics_port=urlsplit(url).port)):
            pass


def test_metrics_server_follows_an_uplinks_status(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    status = UplinkStatus()
    with run_metrics_server(UplinkMetrics("north", status), MetricsSettings(metrics_port=0)) as url:
        status.frame_count, status.has_sender_failed = 7, True
        assert 'seaspot_frames_read_total{feed="north"} 7.0' in requests.get(url).text
        assert requests.get(url.replace("metrics", "healthz")).status_code == 503


def test_page_serves_tls_and_takes_the_token_from_a_file(store, tmp_path, capfd):
    authority, ca_path = trustme.CA(), str(tmp_path / "ca.pem")
    authority.cert_pem.write_to_path(ca_path)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "page.pem")
    (tmp_path / "token").write_text("s3cret\n")
    settings = ServeSettings(port=0, tls_cert=tmp_path / "page.pem", token_file=tmp_path / "token")
    with run_server(tmp_path, settings) as url, requests.Session() as session:
        session.trust_env, session.verify, root = False, ca_path, format_page_link(url, settings)
        assert url == f"{root}?token=s3cret" and root.startswith("https://")
        with socket.create_connection(("127.0.0.1", urlsplit(url).port)):  # it never starts a handshake
            assert session.get(root + "healthz", timeout=8).json() == {"status": "ok"}
        with pytest.raises(requests.ConnectionError):
            session.get(root.replace("https", "http"))
        with pytest.raises(requests.exceptions.SSLError):
            session.get(root, verify=True)
        for token, expected_status in (("wrong", 403), ("s3cret", 200)):
            response = session.get(root + "metrics", headers={"Authorization": f"Bearer {token}"})
            assert response.status_code == expected_status
        assert session.get(root + "metrics").status_code == 403
        assert session.get(url, headers={"Origin": root.rstrip("/")}).url == root
        assert [cookie.secure for cookie in session.cookies] == [True]
    assert "Traceback" not in capfd.readouterr().err


def test_page_refuses_a_certificate_without_a_key(store, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "page.pem")
    with pytest.raises(TlsSettingError), run_server(tmp_path, ServeSettings(port=0, tls_cert=tmp_path / "page.pem")):
        pass
