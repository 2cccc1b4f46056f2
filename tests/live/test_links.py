"""Tests the receiver alone against mediamtx and Mosquitto."""

import contextlib
import json
import socket

import numpy as np
import pytest
import trustme
from live_parts import HOST, LOGIN, MediaMtx, Mosquitto, find_free_port
from live_rig import DJI_REPORT, Camera, Receiver, encode_dji_message, encode_klv_pose, wait_until, write_video
from paho.mqtt.client import CallbackAPIVersion, Client

from seaspot.streaming.sources import dji_link, pose_listener
from seaspot.streaming.sources.network import NO_POSES

pytestmark = pytest.mark.live

KLV_PACKET = encode_klv_pose(2000)  # too large for one RTP packet
REPORT_TOPIC = "thing/product/SN1/osd"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    frames = np.random.default_rng(0).integers(0, 255, (10, 32, 64, 3), np.uint8)
    return write_video(tmp_path_factory.mktemp("video") / "a.ts", frames, 50, g="10")


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """A directory with an authority, a certificate that it issued for `localhost` and `camera.test`, and a second."""
    directory, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(directory / "ca.pem")
    authority.issue_cert("localhost", "camera.test").private_key_and_cert_chain_pem.write_to_path(
        directory / "server.pem"
    )
    trustme.CA().cert_pem.write_to_path(directory / "other.pem")
    return directory


@pytest.fixture(scope="module")
def tls_server(certificates, video):
    with MediaMtx(certificate=certificates / "server.pem") as server, Camera(video, server.relay_url, klv=KLV_PACKET):
        yield server


def make_tls_url(server, scheme, host, query=""):
    address = server.address if scheme == "rtsps" else server.rtmp_address
    return f"{scheme}://{address.replace(HOST, host)}/open/relay{query}"


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_receive_stream_reads_klv_from_an_rtsp_server_with_one_transport(video, transport):
    with (
        MediaMtx(transport) as server,
        Camera(video, server.relay_url, klv=KLV_PACKET),
        Receiver(f"rtsp://{server.address}/open/relay") as receiver,
    ):
        receiver.wait_until(lambda: len(receiver.poses) >= 20)
    pose = receiver.poses[-1]
    assert (pose.latitude, pose.longitude) == pytest.approx((43.2, 7.6))
    assert NO_POSES not in receiver.text
    assert "checksum" not in receiver.text


@pytest.mark.parametrize(
    ("scheme", "host", "query"),
    [("rtsps", "localhost", ""), ("rtsps", HOST, "?hostname=camera.test&ca={}"), ("rtmps", "localhost", "?ca={}")],
)
def test_receive_stream_trusts_the_system_or_a_named_authority(
    tls_server, certificates, monkeypatch, scheme, host, query
):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / ("other.pem" if query else "ca.pem")))
    with Receiver(make_tls_url(tls_server, scheme, host, query.format(certificates / "ca.pem"))) as receiver:
        receiver.wait_until(lambda: receiver.poses if scheme == "rtsps" else receiver.packet_count)


@pytest.mark.parametrize("scheme", ["rtsps", "rtmps"])
@pytest.mark.parametrize(
    ("host", "query", "expected_cause"),
    [
        ("localhost", "", "not trusted: unable to get local issuer"),
        ("localhost", "?ca={}/other.pem", "not trusted: unable to get local issuer"),
        (HOST, "?ca={}/ca.pem", "not trusted: IP address mismatch"),
        ("localhost", "?ca={}/ca.pem&hostname=other.test", "not trusted: Hostname mismatch"),
        ("localhost", "?ca={}/absent.pem", "no such file"),
    ],
)
def test_receive_stream_names_a_certificate_fault(tls_server, certificates, scheme, host, query, expected_cause):
    with Receiver(make_tls_url(tls_server, scheme, host, query.format(certificates))) as receiver:
        receiver.wait_until(lambda: receiver.segments)
    assert expected_cause in receiver.text
    assert not receiver.packet_count


def test_receive_stream_reports_a_port_without_tls():
    with socket.create_server((HOST, 0)) as server, Receiver(f"rtsps://{HOST}:{server.getsockname()[1]}/a") as receiver:
        server.settimeout(60)
        for _ in ("FFmpeg's handshake", "the diagnosis"):
            with server.accept()[0] as connection:
                connection.recv(4096)
                connection.sendall(b"RTSP/1.0 400 Bad Request\r\n\r\n")
        receiver.wait_for_text("use rtsp://")


@pytest.fixture
def stream_url(video, monkeypatch):
    monkeypatch.setattr(pose_listener, "POSE_TIMEOUT_S", 0.2)
    monkeypatch.setattr(dji_link, "RECONNECT_DELAY_S", 0.1)
    url = f"udp://{HOST}:{find_free_port()}"
    with Camera(video, url):
        yield url


@contextlib.contextmanager
def connect_controller(broker):
    """Yields an MQTT client, and the growing list of messages that it receives on the topics under sys/."""
    client, messages = Client(CallbackAPIVersion.VERSION2), []
    client.username_pw_set(*LOGIN.split(":"))
    client.on_message = lambda _, __, message: messages.append(message)
    client.connect(HOST, broker.port)
    client.subscribe("sys/product/+/status_reply")
    client.loop_start()
    try:
        yield client, messages
    finally:
        client.disconnect()
        client.loop_stop()


def test_dji_link_acknowledges_its_aircraft_skips_bad_reports_and_reconnects(stream_url):
    other_report = encode_dji_message(DJI_REPORT | {"latitude": 43.2001})
    oversized_report = encode_dji_message(DJI_REPORT | {"latitude": 43.2001, "padding": "x" * 100_000})

    def publish_reports(client, pose_count):
        client.publish("thing/product/SN2/osd", other_report)
        for data in (oversized_report, b"\xff{", encode_dji_message(DJI_REPORT)):
            client.publish(REPORT_TOPIC, data)
        return len(receiver.poses) >= pose_count

    with Mosquitto() as broker, contextlib.ExitStack() as stack:
        with connect_controller(broker) as (client, replies):
            client.publish(REPORT_TOPIC, other_report, qos=1, retain=True).wait_for_publish()
            receiver = stack.enter_context(Receiver(stream_url, f"mqtt://{LOGIN}@{broker.address}/SN1"))
            receiver.wait_for_text("check that SN1 is the aircraft's serial number")
            for number in (2, 1):
                topology = encode_dji_message({"sub_devices": [{"sn": f"SN{number}"}]}, method="update_topo")
                client.publish(f"sys/product/RC{number}/status", topology)
            reply = wait_until(lambda: replies)[0]
            receiver.wait_until(lambda: publish_reports(client, 1) and "give --fov" in receiver.text)
        broker.stop()
        receiver.wait_for_text("check that an MQTT 5 broker runs")
        broker.start()
        with connect_controller(broker) as (client, _):
            pose_count = len(receiver.poses)
            receiver.wait_until(lambda: publish_reports(client, pose_count + 1))
    assert reply.topic == "sys/product/RC1/status_reply"
    assert json.loads(reply.payload).items() >= {"tid": "t", "bid": "b", "method": "update_topo"}.items()
    assert {(pose.latitude, pose.height_m, pose.pitch_deg) for pose in receiver.poses} == {(43.2, 60.5, -70)}
    assert "s3cret" not in receiver.text


@pytest.mark.parametrize(
    ("login", "ca_name", "expected_advice"),
    [
        (LOGIN, "ca.pem", "connect DJI Pilot 2"),
        (LOGIN, "other.pem", "certificate is not trusted"),
        ("crew:hunter2", "ca.pem", "Check the user name and password"),
    ],
)
def test_dji_link_verifies_tls_and_reports_a_refused_login(stream_url, certificates, login, ca_name, expected_advice):
    with Mosquitto(certificates / "server.pem") as broker:
        url = f"mqtts://{login}@localhost:{broker.port}/SN1?ca={certificates / ca_name}"
        with Receiver(stream_url, url) as receiver:
            receiver.wait_for_text(expected_advice)
