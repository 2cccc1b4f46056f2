import contextlib
import queue
import socket
import socketserver
import sqlite3
import ssl
import threading
from dataclasses import replace
from xml.etree import ElementTree

import msgspec
import pytest
import trustme
from live_rig import Webhook, wait_until

from seaspot.mission.store.connection import create_store, open_store
from seaspot.mission.store.deliveries import count_undelivered, read_delivery_statuses, read_due_contact_ids
from seaspot.mission.store.migrations import v001_initial, v004_delivery_state
from seaspot.schemas.detection import Box
from seaspot.schemas.errors import InputError
from seaspot.schemas.position import Fix
from seaspot.streaming.address import Address
from seaspot.streaming.alerts import cot, dispatcher
from seaspot.streaming.alerts.builder import ContactAlert
from seaspot.streaming.alerts.dispatcher import AlertDispatcher
from seaspot.streaming.alerts.receiver import AlertReceiver
from seaspot.streaming.alerts.sinks import open_destination
from seaspot.streaming.alerts.webhook import WebhookSender
from seaspot.streaming.retry import TransientConnectionError

TIMEOUT_S = 60


def make_alert(number=1, **changes):
    fix = Fix(43 + number / 10, 7.6, 9.2, "aircraft", number)
    fields = number, "drone", "x", "person", 0.9, "unreviewed", 0, number, fix, None, None
    alert = ContactAlert(1, f"x-{number}", number, *fields, 1, 0, Box(5, 5, 9, 9), 320, 240, b"")
    return msgspec.structs.replace(alert, **changes)


def add_contacts(store, *numbers):
    AlertReceiver(store, "broker").store_alerts([msgspec.json.encode(make_alert(number)) for number in numbers])


def send_alert(url, **changes):
    open_destination(Address.parse(url)).send(make_alert(**changes))


def deliver_once(directory, url):
    stop = threading.Event()
    stop.set()
    AlertDispatcher(Address.parse(url)).run(directory, stop, lambda _: None)


def get_numbers(webhook):
    return sorted(alert["number"] for alert in webhook.contacts.values())


@pytest.fixture
def store(tmp_path):
    create_store(tmp_path)
    with open_store(tmp_path) as connection:
        yield connection


@contextlib.contextmanager
def run_dispatcher(directory, url):
    stop = threading.Event()
    thread = threading.Thread(target=AlertDispatcher(Address.parse(url)).run, args=(directory, stop, lambda _: None))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextlib.contextmanager
def run_tcp_server(handle_connection):
    """Yields HOST:PORT."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                handle_connection(self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def run_tak_server(context=None):
    """Yields HOST:PORT and a queue of events. Like a TAK Server, it also sends events to its clients."""
    events = queue.Queue()

    def handle_connection(connection):
        with context.wrap_socket(connection, server_side=True) if context else connection as stream:
            stream.sendall(b"<event/>")
            with stream.makefile("rb") as reader:
                events.put(ElementTree.fromstring(reader.read()))

    with run_tcp_server(handle_connection) as endpoint:
        yield endpoint, events


@pytest.fixture
def tls_context(tmp_path):
    """A server context that requires a client certificate. The client's files are in `tmp_path`."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("takserver").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("crew").private_key_and_cert_chain_pem.write_to_path(tmp_path / "crew.pem")
    return context


def test_cot_marker_has_names_as_text_and_needs_a_position():
    with run_tak_server() as (endpoint, events):
        send_alert(f"cot+tcp://{endpoint}", number=2, fix=None)
        send_alert(f"cot+tcp://{endpoint}", feed="a&'b", is_manual=True)
        event = events.get(timeout=TIMEOUT_S)
    assert (event.get("uid"), event.find("point").get("ce")) == ("seaspot-x-1", "10")
    assert event.find("detail/contact").get("callsign") == "a&'b #1 person"
    assert "aircraft's position" in event.findtext("detail/remarks")
    assert "score" not in event.findtext("detail/remarks")


def test_cot_dispatcher_names_each_contact_without_a_position(store, tmp_path):
    alerts = [make_alert(1), make_alert(2, fix=None)]
    AlertReceiver(store, "broker").store_alerts(list(map(msgspec.json.encode, alerts)))
    stop, notices = threading.Event(), []
    stop.set()
    with run_tak_server() as (endpoint, _):
        AlertDispatcher(Address.parse(f"cot+tcp://{endpoint}")).run(tmp_path, stop, notices.append)
    assert [notice.note.split()[:2] for notice in notices] == [["contact", "2"]]


def test_cot_deletes_marker_of_dismissed_contact():
    marker, deletion = (
        ElementTree.fromstring(cot.encode_event(make_alert(status=status))) for status in ("confirmed", "dismissed")
    )
    assert (deletion.get("type"), deletion.find("detail/link").get("uid")) == ("t-x-d-d", marker.get("uid"))
    assert deletion.find("detail/__forcedelete") is not None


def test_cot_tcp_to_tls_port_stays_undelivered(store, tmp_path, tls_context):
    add_contacts(store, 1)
    with run_tak_server(tls_context) as (endpoint, _):
        deliver_once(tmp_path, f"cot+tcp://{endpoint}")
    (status,) = read_delivery_statuses(store)
    assert (status.error, status.pending_count) == (cot.TLS_PORT_ERROR, 1)


def test_cot_tcp_detects_tls_server_that_closes_without_an_alert(tls_context):
    def handle_connection(connection):
        if connection.recv(1, socket.MSG_PEEK) == b"\x16":
            tls_context.wrap_socket(connection, server_side=True).close()
        else:
            connection.recv(2**16)

    with run_tcp_server(handle_connection) as endpoint, pytest.raises(TransientConnectionError, match="expects TLS"):
        send_alert(f"cot+tcp://{endpoint}")


def test_cot_tcp_accepts_receiver_that_closes_after_each_event():
    received = queue.Queue()
    with run_tcp_server(lambda connection: received.put(connection.recv(2**16))) as endpoint:
        send_alert(f"cot+tcp://{endpoint}")
    assert ElementTree.fromstring(received.get_nowait()).get("uid") == "seaspot-x-1"


def test_cot_tls_delivers_with_client_certificate_and_private_authority(store, tmp_path, tls_context):
    add_contacts(store, 1, 2)
    query = f"cert={tmp_path}/crew.pem&ca={tmp_path}/ca.pem&hostname=takserver&password=hunter2"
    with run_tak_server(tls_context) as (endpoint, events):
        deliver_once(tmp_path, f"cot+tls://{endpoint}?{query}")
        assert sorted(events.get(timeout=TIMEOUT_S).get("uid")[-1] for _ in range(2)) == ["1", "2"]
    (status,) = read_delivery_statuses(store)
    assert (status.warning, status.pending_count) == (None, 0)
    assert "hunter2" not in "".join(store.iterdump())


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("ca={0}/ca.pem&hostname=takserver", "certificate required"),
        ("cert={0}/crew.pem&hostname=takserver", "not trusted"),
        ("cert={0}/crew.pem&ca={0}/ca.pem", "mismatch"),
    ],
)
def test_cot_tls_names_the_cause_of_a_failed_handshake(tmp_path, tls_context, query, message):
    with run_tak_server(tls_context) as (endpoint, _), pytest.raises(TransientConnectionError, match=message):
        send_alert(f"cot+tls://{endpoint}?{query.format(tmp_path)}")


@pytest.mark.parametrize(
    ("query", "message"), [("cert={0}/absent.pem", "no such file"), ("cert={0}/ca.pem", "PEM"), ("crt=a", "takes only")]
)
def test_cot_tls_refuses_invalid_options(tmp_path, tls_context, query, message):
    with pytest.raises(InputError, match=message):
        open_destination(Address.parse(f"cot+tls://127.0.0.1:8089?{query.format(tmp_path)}"))


@pytest.mark.parametrize("scheme", ["cot+tcp", "cot+udp"])
def test_plain_cot_refuses_a_certificate(scheme):
    with pytest.raises(InputError):
        open_destination(Address.parse(f"{scheme}://127.0.0.1:8089?cert=crew.pem"))


def test_webhook_takes_a_separate_key_file(tmp_path):
    certificate = trustme.CA().issue_cert("crew")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "crew.crt")
    certificate.private_key_pem.write_to_path(tmp_path / "crew.key")
    sender = WebhookSender(Address.parse(f"https://127.0.0.1:1/a?cert={tmp_path}/crew.crt&key={tmp_path}/crew.key&b=1"))
    assert sender.target.query == "b=1"


def test_dispatcher_resends_markers_before_they_are_stale(store, tmp_path, monkeypatch):
    assert cot.MARKER_LIFETIME.total_seconds() > 2 * cot.REFRESH_INTERVAL_S
    monkeypatch.setattr(cot, "REFRESH_INTERVAL_S", 0.05)
    monkeypatch.setattr(dispatcher, "UPDATE_INTERVAL_S", 0.05)
    add_contacts(store, 1)
    with socket.socket(type=socket.SOCK_DGRAM) as tak:
        tak.bind(("127.0.0.1", 0))
        tak.settimeout(TIMEOUT_S)
        with run_dispatcher(tmp_path, f"cot+udp://127.0.0.1:{tak.getsockname()[1]}"):
            first, second = (ElementTree.fromstring(tak.recv(2**16)) for _ in range(2))
    assert first.get("uid") == second.get("uid")
    assert first.get("stale") < second.get("stale")


def test_dispatcher_retries_refused_contacts_without_blocking_later_ones(store, tmp_path):
    add_contacts(store, 1, 2, 3, 4)
    with Webhook() as webhook:
        webhook.refused_numbers = {1, 2, 3}
        with run_dispatcher(tmp_path, webhook.url):
            wait_until(lambda: get_numbers(webhook) == [4])
            add_contacts(store, 5)
            wait_until(lambda: [status.pending_count for status in read_delivery_statuses(store)] == [3])
            (status,) = read_delivery_statuses(store)
            assert status.is_running and status.failing_since and "422" in status.warning
            webhook.refused_numbers = set()
            wait_until(lambda: read_delivery_statuses(store)[0].warning is None)
    assert sorted(alert["number"] for alert in webhook.alerts) == [1, 2, 3, 4, 5]
    assert read_delivery_statuses(store) == [
        replace(status, error="", failing_since=None, pending_count=0, is_running=False)
    ]


def test_dispatcher_sends_only_undelivered_contacts_after_a_restart(store, tmp_path):
    add_contacts(store, 1, 2, 3, 4)
    with Webhook() as webhook:
        for refused_numbers in ({1, 2, 3}, {1, 2}):
            webhook.refused_numbers = refused_numbers
            deliver_once(tmp_path, webhook.url)
    assert [alert["number"] for alert in webhook.alerts] == [4, 3]
    assert "seaspot deliver" in read_delivery_statuses(store)[0].warning


def test_dispatcher_tracks_webhooks_that_differ_only_in_their_query(store, tmp_path):
    add_contacts(store, 1)
    with Webhook() as webhook:
        for query in ("crew=a", "crew=b", "crew=a"):
            deliver_once(tmp_path, f"{webhook.url}?{query}")
    assert [alert["type"] for alert in webhook.alerts] == ["contact"] * 2


def test_migration_keeps_what_each_destination_has_received():
    with contextlib.closing(sqlite3.connect(":memory:", autocommit=True)) as store:
        v001_initial.upgrade_store(store)
        store.executemany("INSERT INTO contacts (revision) VALUES (?)", [(3,), (9,), (5,)])
        store.execute("INSERT INTO deliveries VALUES ('key', 5)")
        v004_delivery_state.upgrade_store(store)
        assert (read_due_contact_ids(store, "key"), count_undelivered(store, "other")) == ([2], 3)


def test_webhook_uses_private_authority_and_client_certificate(store, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("crew").private_key_and_cert_chain_pem.write_to_path(tmp_path / "crew.pem")
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    add_contacts(store, 1)
    with Webhook(context) as webhook:
        url = f"{webhook.url}?key=a%2Bb"
        for query, cause in (("", "certificate is not trusted"), (f"&ca={tmp_path}/ca.pem", "TLS")):
            deliver_once(tmp_path, url + query)
            assert cause in read_delivery_statuses(store)[0].error
        deliver_once(tmp_path, f"{url}&ca={tmp_path}/ca.pem&cert={tmp_path}/crew.pem")
    assert (get_numbers(webhook), webhook.last_path) == ([1], "/k3y_s3cret?key=a%2Bb")
    assert [status.pending_count for status in read_delivery_statuses(store)] == [0]
