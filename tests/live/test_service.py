"""A fleet as a service: deploy/seaspot.toml, Kafka with TLS and SASL, and Prometheus."""

import json

import live_parts
import pytest
import requests
import trustme
from live_parts import HOST, LOGIN, ROOT, find_free_port
from live_rig import Camera, SeaspotProcess, Webhook

from seaspot.streaming.address import Address
from seaspot.streaming.brokers.clients import create_publisher, create_subscriber
from seaspot.streaming.retry import TransientConnectionError

pytestmark = pytest.mark.live


def test_kafka_client_certificate_is_accepted(kafka):
    url = f"kafka://{kafka.tls_address}/mutual?ca={kafka.ca_path}&cert={kafka.client_path}"
    create_publisher(Address.parse(url)).publish("key", [b"message"])
    subscriber, received = create_subscriber(Address.parse(url), "group"), []
    for _ in range(600):
        if not received:
            subscriber.poll(received.extend)
    subscriber.close()
    assert received == [b"message"]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("{login}@{kafka.sasl_address}/t", "certificate is not trusted"),
        ("{login}@{kafka.sasl_address}/t?ca={other_ca}", "certificate is not trusted"),
        ("crew:wrong@{kafka.sasl_address}/t?ca={kafka.ca_path}", "password was refused"),
        ("{kafka.tls_address}/t?ca={kafka.ca_path}", "refused TLS"),
        ("{kafka.tls_address}/t", "expects TLS"),
        ("{kafka.address}/t?ca={kafka.ca_path}", "TLS handshake failed"),
    ],
)
def test_kafka_publisher_names_a_security_fault(kafka, tmp_path, url, cause):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    address = Address.parse("kafka://" + url.format(login=LOGIN, kafka=kafka, other_ca=tmp_path / "other.pem"))
    with pytest.raises(TransientConnectionError, match=cause):
        create_publisher(address).publish("key", [b"message"])


def test_prometheus_scrapes_a_configured_watch_and_uplink(kafka, media_server, looping_video, tmp_path, monkeypatch):
    watch_port, uplink_port, password = find_free_port(), find_free_port(), kafka.variables["KAFKA_PASSWORD"]
    variables = kafka.variables | {"SEASPOT_CONFIG": str(ROOT / "deploy" / "seaspot.toml")}
    variables |= {"SEASPOT_LOG_LEVEL": "debug", "SEASPOT_TOKEN": "t0ken", "NO_PROXY": "*"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    stream_url = f"rtsp://{media_server.address}/open/service"
    with (
        Webhook() as webhook,
        live_parts.Prometheus([f"{HOST}:{watch_port}", f"{HOST}:{uplink_port}"]) as prometheus,
        SeaspotProcess("watch", "--port", 0, "--metrics-port", watch_port, "--alert", webhook.url) as watch,
        SeaspotProcess("uplink", f"north={stream_url}", "--metrics-port", uplink_port) as uplink,
        Camera(looping_video, stream_url),
    ):
        webhook.status = 500
        for expression in (
            'seaspot_uplink_clips_published_total{feed="north"} > 0',
            'seaspot_frames_analysed_total{feed="north"} > 0',
            'seaspot_contacts{feed="north"} > 0',
            'ALERTS{alertname="SeaspotAlertsUndelivered", alertstate="firing"}',
        ):
            uplink.wait_until(lambda expression=expression: prometheus.query(expression))
        assert requests.get(f"http://{HOST}:{watch_port}/healthz").json() == {"status": "degraded"}
        assert requests.get(f"http://{HOST}:{uplink_port}/healthz").status_code == 200
        metrics = "".join(requests.get(f"http://{HOST}:{port}/metrics").text for port in (watch_port, uplink_port))
        webhook.status = 204
        watch.wait_until(lambda: prometheus.query("seaspot_alert_destination_up == 1"))
        uplink.stop()
        watch.stop()
    records = [json.loads(line) for process in (watch, uplink) for _, line in process.lines]
    assert {"contact", "feed_state", "metrics"} <= {record.get("event") for record in records}
    assert not [secret for secret in (password, "k3y", "t0ken") if secret in metrics + watch.text + uplink.text]
