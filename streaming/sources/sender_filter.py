"""Keeps a datagram listener to one sender, so that two aircraft on one port are never mixed.

Run as `python sender_filter.py HOST PORT INTERFACE SENDER TARGET_PORT`, it relays that sender's datagrams to a loopback
port. It therefore imports only the standard library.
"""

import contextlib
import ipaddress
import math
import os
import signal
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Callable

PORT_IDLE_TIMEOUT_S = 2.0  # after which another port of the same host takes over
# A host that sent fewer datagrams than this, such as a port scanner, is forgotten after the timeout.
MIN_HOST_DATAGRAMS, STRAY_HOST_TIMEOUT_S = 3, 10.0
MAX_REPORTED_HOSTS = 8
MAX_DATAGRAM_BYTES = 1 << 16
RECEIVE_BUFFER_BYTES = 1 << 22  # holds a keyframe's burst; the kernel may grant less


class SenderFilter:
    """Accepts the first host that sends and, of that host, one port at a time. With `host`, it accepts all its ports.

    A port excludes the others only from its second datagram, as a script may open a new socket for each.
    `on_ignored` receives one message for each host whose datagrams are dropped.
    """

    def __init__(self, host: str | None, on_ignored: Callable[[str], object]) -> None:
        self._host, self._accepts_every_port, self._on_ignored = host, host is not None, on_ignored
        self._port, self._port_seen_at_s = 0, -math.inf
        self._datagram_count, self._host_seen_at_s = 0, -math.inf
        self._candidate_ports: deque[int] = deque(maxlen=8)
        self._reported_hosts: set[str] = set()

    def accept_datagram(self, host: str, port: int, now_s: float) -> bool:
        is_stray = self._datagram_count < MIN_HOST_DATAGRAMS and now_s - self._host_seen_at_s > STRAY_HOST_TIMEOUT_S
        if is_stray and host != self._host and not self._accepts_every_port:
            self._host, self._datagram_count = host, 0
        is_other_port_active = port != self._port and now_s - self._port_seen_at_s < PORT_IDLE_TIMEOUT_S
        if host != self._host or (is_other_port_active and not self._accepts_every_port):
            self._report_sender(host, port)
            return False
        self._datagram_count, self._host_seen_at_s = self._datagram_count + 1, now_s
        if port == self._port or port in self._candidate_ports:
            self._port, self._port_seen_at_s = port, now_s
        else:
            self._candidate_ports.append(port)
        return True

    def _report_sender(self, host: str, port: int) -> None:
        if host not in self._reported_hosts and len(self._reported_hosts) < MAX_REPORTED_HOSTS:
            self._reported_hosts.add(host)
            self._on_ignored(
                f"a second sender, {host} port {port}, is ignored, as this port keeps to {self._host}. "
                "Give each aircraft its own port, or add ?sender=ADDRESS or ?sender=any"
            )


def bind_listener(host: str, port: int, interface: str = "") -> socket.socket:
    """Binds a datagram socket. If `host` is a multicast group, it joins it on the IPv4 address `interface`, if any."""
    family, *_, endpoint = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    address = ipaddress.ip_address(endpoint[0])
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(socket.socket(family, socket.SOCK_DGRAM))
        with contextlib.suppress(OSError):
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
        if address.is_multicast:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            if address.version == 4:
                membership = address.packed + socket.inet_aton(interface or "0.0.0.0")
                listener.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
            else:
                listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, address.packed + bytes(4))
        listener.bind(("", port) if address.is_multicast and sys.platform == "win32" else endpoint)
        stack.pop_all()
    return listener


def run_relay(host: str, port: int, interface: str, sender: str, target_port: int) -> None:
    """Relays until standard input closes. The first line of output is empty, or says why the port cannot be bound."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    try:
        listener = bind_listener(host, port, interface)
    except OSError as error:
        print(error.strerror, flush=True)
        return
    threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
    print(flush=True)
    sender_filter = SenderFilter(sender or None, lambda message: print(message, flush=True))
    output = socket.socket(type=socket.SOCK_DGRAM)
    output.bind(("127.0.0.1", 0))
    while True:
        with contextlib.suppress(OSError):
            data, (sender_host, sender_port, *_) = listener.recvfrom(MAX_DATAGRAM_BYTES)
            if sender_filter.accept_datagram(sender_host, sender_port, time.monotonic()):
                output.sendto(data, ("127.0.0.1", target_port))


if __name__ == "__main__":
    run_relay(sys.argv[1], int(sys.argv[2]), sys.argv[3], sys.argv[4], int(sys.argv[5]))
