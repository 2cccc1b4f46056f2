"""Sends contacts to TAK as Cursor-on-Target (CoT) events, over UDP, TCP or TLS.

CoT has no acknowledgement. Over TCP and TLS, an event counts as delivered if the peer does not reject the connection.
"""

import contextlib
import math
import socket
import ssl
import time
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

from ...geo.formatting import format_time
from ...mission.exports.contact_fields import STATUS_LABELS, grade_score
from ...mission.exports.forecast_fields import format_forecast
from ...schemas.errors import InputError
from ..address import Address
from ..retry import TransientConnectionError
from ..tls import (
    TLS_RECORD_HEADERS,
    create_client_context,
    describe_tls_error,
    is_tls_alert,
    is_tls_server,
    reject_tls_options,
)
from .builder import Alert, ContactAlert

SCHEMES = ("cot+udp", "cot+tcp", "cot+tls")
TLS_OPTIONS = ("cert", "key", "password", "ca", "hostname")
MARKER_TYPE = "a-u-S"  # unknown affiliation, on the sea's surface
DELETE_TYPE = "t-x-d-d"
MARKER_LIFETIME = timedelta(hours=1)
REFRESH_INTERVAL_S = 300.0  # also repairs a lost datagram, and reaches a client that joined late
UNKNOWN = "9999999"

CONNECT_TIMEOUT_S = 10.0
REJECTION_TIMEOUT_S = 1.0  # how long a peer gets to reject an event, on top of four round trips
TLS_PORT_ERROR = "this port expects TLS: use cot+tls://HOST:PORT?cert=FILE&key=FILE&ca=FILE"


class CotSender:
    def __init__(self, address: Address) -> None:
        """Raises InputError for a missing port, an unknown option, or a certificate that cannot be loaded."""
        self._endpoint, self._is_udp = address.endpoint, address.scheme == "cot+udp"
        self._tls = _create_tls_context(address) if address.scheme == "cot+tls" else None
        if not self._tls:
            reject_tls_options(address, "cot+tls")
        self._hostname = address.settings.get("hostname", self._endpoint[0])
        self._verified_until = -math.inf
        self._closes_after_event = False  # a plain receiver that does so has been told apart from a TLS server

    def send(self, alert: Alert) -> None:
        if not isinstance(alert, ContactAlert) or not alert.fix:  # a marker needs a position, and none is invented
            return
        try:
            (self._send_datagram if self._is_udp else self._send_stream)(encode_event(alert))
        except OSError as error:
            self._verified_until = -math.inf
            raise TransientConnectionError(_describe_error(error)) from error

    def _send_datagram(self, event: bytes) -> None:
        family, *_, target = socket.getaddrinfo(*self._endpoint, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, socket.SOCK_DGRAM) as connection:
            connection.sendto(event, target)

    def _send_stream(self, event: bytes) -> None:
        """Uses one connection for each event, as ATAK's own input port requires.

        The first event of each REFRESH_INTERVAL_S holds its connection open, to see whether the peer ends it. That
        is how a TLS server rejects plain text, and how TLS 1.3 rejects a client's certificate.
        """
        started = time.monotonic()
        with contextlib.ExitStack() as stack:
            connection = stack.enter_context(socket.create_connection(self._endpoint, CONNECT_TIMEOUT_S))
            timeout_s = REJECTION_TIMEOUT_S + 4 * (time.monotonic() - started)
            if self._tls:
                connection = stack.enter_context(self._tls.wrap_socket(connection, server_hostname=self._hostname))
            try:
                connection.sendall(event)
                if started > self._verified_until:
                    if _wait_for_close(connection, timeout_s) and not self._closes_after_event:
                        self._reject_tls_port()
                        self._closes_after_event = True
                    self._verified_until = started + REFRESH_INTERVAL_S
                _shut_down(connection, timeout_s)
            except ConnectionError:
                if self._tls:
                    _raise_pending_tls_alert(connection)
                self._reject_tls_port()
                raise

    def _reject_tls_port(self) -> None:
        if not self._tls and is_tls_server(self._endpoint, CONNECT_TIMEOUT_S):
            self._verified_until = -math.inf
            raise TransientConnectionError(TLS_PORT_ERROR)


def encode_event(alert: ContactAlert) -> bytes:
    """Returns a marker for a contact that has a fix or, if it is dismissed or withdrawn, the event that deletes it."""
    fix, sent_at, uid = alert.fix, datetime.now(UTC), f"seaspot-{alert.id}"
    assert fix
    times = {"time": sent_at, "start": sent_at, "stale": sent_at + MARKER_LIFETIME}
    header = {name: f"{moment:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z" for name, moment in times.items()}
    event = ElementTree.Element("event", header, version="2.0", uid=uid, type=MARKER_TYPE, how="m-i")
    point = {"lat": f"{fix.latitude:.7f}", "lon": f"{fix.longitude:.7f}", "ce": str(math.ceil(fix.radius_m))}
    ElementTree.SubElement(event, "point", point, hae=UNKNOWN, le=UNKNOWN)
    detail = ElementTree.SubElement(event, "detail")
    if alert.status == "dismissed" or alert.is_withdrawn:
        event.attrib.update(uid=f"{uid}-delete", type=DELETE_TYPE)
        ElementTree.SubElement(detail, "link", uid=uid, relation="none", type=MARKER_TYPE)
        ElementTree.SubElement(detail, "__forcedelete")  # without it, ATAK only marks the marker stale
    else:
        stage = f" ({STATUS_LABELS[alert.stage]})" if alert.stage else ""
        ElementTree.SubElement(detail, "contact", callsign=f"{alert.feed} #{alert.contact_id} {alert.kind}{stage}")
        origin = "added by hand" if alert.is_manual else f"{grade_score(alert.score)} detection"
        caveat = "" if fix.kind == "sea" else " This is the aircraft's position, not the object's."
        caveat = " The position is an estimate, as the camera's angles were not logged." if fix.is_estimate else caveat
        status = STATUS_LABELS[alert.stage or alert.status].capitalize()
        remarks = f"{status}, {origin}, seen {format_time(fix.taken_at)}.{caveat}"
        if alert.forecast:
            remarks += f" The marker is the fix as SEEN, not a prediction. {format_forecast(alert.forecast)}."
        ElementTree.SubElement(detail, "remarks").text = remarks
    return ElementTree.tostring(event, "utf-8", xml_declaration=True)


def _create_tls_context(address: Address) -> ssl.SSLContext:
    if address.settings.keys() - set(TLS_OPTIONS):
        raise InputError(f"{address}: its query takes only {', '.join(TLS_OPTIONS)}")
    return create_client_context(address)


def _wait_for_close(connection: socket.socket, timeout_s: float) -> bool:
    """Discards incoming data, and returns whether the peer ended the connection within `timeout_s`."""
    deadline = time.monotonic() + timeout_s
    with contextlib.suppress(TimeoutError):
        while (remaining_s := deadline - time.monotonic()) > 0:
            connection.settimeout(remaining_s)
            data = connection.recv(2**16)
            if not data or data.startswith(TLS_RECORD_HEADERS):
                return True
    return False


def _raise_pending_tls_alert(connection: socket.socket) -> None:
    """Raises the alert that preceded a reset. It names the cause, but a write can fail before it is read."""
    try:
        _wait_for_close(connection, REJECTION_TIMEOUT_S)
    except OSError as error:
        if is_tls_alert(error):
            raise


def _shut_down(connection: socket.socket, timeout_s: float) -> None:
    """Waits for the peer to close, as closing with unread data resets the connection, which can discard the event."""
    if isinstance(connection, ssl.SSLSocket):
        connection.settimeout(timeout_s)
        try:
            connection.unwrap()
        except OSError as error:  # many servers close without close_notify, or send events of their own first
            if is_tls_alert(error):
                raise
    else:
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_WR)
        _wait_for_close(connection, timeout_s)


def _describe_error(error: OSError) -> str:
    return describe_tls_error(error) if isinstance(error, ssl.SSLError) else error.strerror or "it does not answer"
