"""Pose links over plain sockets: mavlink+udp://, mavlink+tcp:// and json+udp://."""

import contextlib
import math
import socket
import threading
import time
from collections.abc import Callable, Iterator

import tenacity

from ...connectors.telemetry.mavlink import MavlinkDecoder
from ...schemas.errors import InputError
from ...schemas.pose import TelemetrySettings
from ..address import ANY_SENDER, Address, InvalidAddressError, get_allowed_sender
from ..retry import iter_connection_attempts
from .json_poses import JsonPoseDecoder
from .mavlink_requests import MessageRequester
from .sender_filter import SenderFilter

IDLE_TIMEOUT_S = 5.0
POLL_INTERVAL_S = 0.5
MAX_CHUNK_BYTES = 1 << 16
NO_MAVLINK_POSITION = (
    "MAVLink arrives without a position. Check the aircraft's GPS fix and --mavlink-system. If the link is "
    "one-way, set the autopilot's POSITION, EXTRA1, EXTRA3 and EXT_STAT stream rates to 4"
)

_Chunk = tuple[bytes, Callable[[bytes], object]]  # received bytes, and a function that replies to their sender


class SocketLink:
    """Receives a link's bytes for `decoder`, and sends an autopilot the requests for its messages."""

    def __init__(self, address: Address, settings: TelemetrySettings) -> None:
        """Raises InputError if the query is invalid, or a UDP address cannot be bound."""
        self._address, self._is_mavlink = address, address.scheme.startswith("mavlink")
        if (request := address.settings.get("request", "yes")) not in ("yes", "no"):
            raise InvalidAddressError(f"{address}: request is yes or no")
        self.decoder = (MavlinkDecoder if self._is_mavlink else JsonPoseDecoder)(settings)
        self._requester = MessageRequester(settings.mavlink_system) if self._is_mavlink and request == "yes" else None
        self.notices: list[str] = []
        sender = get_allowed_sender(address)
        self._sender_filter = None if sender == ANY_SENDER else SenderFilter(sender, self.notices.append)
        self._listener = _bind_udp(address) if address.scheme.endswith("udp") else None
        self._received_at_s = -math.inf

    def get_advice(self) -> str:
        """Returns what to do, given that no pose arrives."""
        if time.monotonic() - self._received_at_s < IDLE_TIMEOUT_S:
            return NO_MAVLINK_POSITION if self._is_mavlink else "send a latitude and a longitude every second"
        if self._listener:
            return f"have the ground station send to {self._address}, and check the firewall"
        return f"check that {self._address} is the autopilot's or the ground station's address"

    def iter_chunks(self, stop: threading.Event) -> Iterator[bytes]:
        for data, send_reply in self._read_udp(self._listener, stop) if self._listener else self._read_tcp(stop):
            self._received_at_s = time.monotonic()
            yield data
            for request in self._requester.create_requests(data, self._received_at_s) if self._requester else ():
                with contextlib.suppress(OSError):
                    send_reply(request)

    def _read_udp(self, listener: socket.socket, stop: threading.Event) -> Iterator[_Chunk]:
        with listener:
            while not stop.is_set():
                with contextlib.suppress(OSError):
                    data, sender = listener.recvfrom(MAX_CHUNK_BYTES)
                    if self._sender_filter and not self._sender_filter.accept_datagram(
                        sender[0], sender[1], time.monotonic()
                    ):
                        continue
                    yield data, lambda reply, sender=sender: listener.sendto(reply, sender)

    def _read_tcp(self, stop: threading.Event) -> Iterator[_Chunk]:
        for _ in iter_connection_attempts(tenacity.wait_fixed(1), stop):
            with contextlib.suppress(OSError), socket.create_connection(self._address.endpoint, IDLE_TIMEOUT_S) as link:
                while not stop.is_set() and (data := link.recv(MAX_CHUNK_BYTES)):
                    yield data, link.sendall


def _bind_udp(address: Address) -> socket.socket:
    listener = socket.socket(type=socket.SOCK_DGRAM)
    try:
        listener.bind(address.endpoint)
    except OSError as error:
        listener.close()
        raise InputError(f"{address}: cannot listen there: {error.strerror}") from error
    listener.settimeout(POLL_INTERVAL_S)
    return listener
