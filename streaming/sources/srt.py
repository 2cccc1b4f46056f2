"""srt://HOST:PORT[?streamid=…&passphrase=…&latency=MS&mode=listener], through the system's libsrt.

PyAV's wheels are built without it. No call here blocks, so none is in progress when the process ends.
"""

import contextlib
import ctypes
import ctypes.util
import functools
import socket
import struct
import sys
import threading
from collections.abc import Iterator

from ...schemas.errors import InputError
from ..address import Address
from ..retry import PermanentConnectionError
from .stream_clock import get_monotonic_time

POLL_INTERVAL_S = 0.01
LATENCY_RANGE_MS = (20, 8000)
LIBRARY_MISSING = "SRT needs libsrt: run `apt install srt-tools` or `brew install srt`, or put srt.dll on the PATH"
_LIBRARY_NAMES = ("srt", "srt-gnutls", "libsrt", "/opt/homebrew/lib/libsrt")

# From srt.h
_RCVSYN, _LATENCY, _PASSPHRASE, _STREAMID, _IPV6ONLY = 2, 23, 26, 46, 54
_CONNECTING, _CONNECTED = 4, 5
_BAD_SECRET, _UNSECURE, _TIMEOUT = 10, 11, 16
_MESSAGE_BYTES = 1456


class SrtStream:
    """A connection's bytes, as a file for PyAV. It ends on disconnection, or after `timeout_s` with no data."""

    def __init__(self, socket_id: int, timeout_s: float, stop: threading.Event) -> None:
        self._socket_id, self._timeout_s, self._stop, self._last_received_at = (
            socket_id,
            timeout_s,
            stop,
            get_monotonic_time(),
        )
        self._message, self._buffer = ctypes.create_string_buffer(_MESSAGE_BYTES), bytearray()

    def read(self, max_bytes: int) -> bytes:
        srt, buffer = _load_library(), self._buffer
        while True:
            while (
                len(buffer) < max_bytes
                and (size := srt.srt_recvmsg(self._socket_id, self._message, _MESSAGE_BYTES)) > 0
            ):
                buffer += self._message.raw[:size]
                self._last_received_at = get_monotonic_time()
            has_ended = (
                srt.srt_getsockstate(self._socket_id) != _CONNECTED
                or get_monotonic_time() - self._last_received_at > self._timeout_s
            )
            if buffer or has_ended or self._stop.wait(POLL_INTERVAL_S):
                data, buffer[:max_bytes] = bytes(buffer[:max_bytes]), b""
                return data


@contextlib.contextmanager
def connect(address: Address, timeout_s: float, stop: threading.Event) -> Iterator[SrtStream]:
    """Raises `PermanentConnectionError` where a retry cannot help, and `InputError` or `OSError` where it may."""
    options, srt = read_options(address), _load_library()
    with contextlib.ExitStack() as stack:
        stack.callback(srt.srt_close, socket_id := _check_result(srt.srt_create_socket()))
        for option, value in options.items():
            _check_result(srt.srt_setsockflag(socket_id, option, value, len(value)))
        socket_address = _pack_socket_address(*address.endpoint)
        if address.settings.get("mode") == "listener":
            if srt.srt_bind(socket_id, socket_address, len(socket_address)) < 0:
                raise InputError("cannot listen there: the port is in use, or the address is not this machine's")
            _check_result(srt.srt_listen(socket_id, 1))
            listener_id = socket_id
            while (socket_id := srt.srt_accept(listener_id, None, None)) < 0:
                if stop.wait(0.1):
                    raise InputError("nobody called")
            stack.callback(srt.srt_close, socket_id)
        else:
            _check_result(srt.srt_connect(socket_id, socket_address, len(socket_address)))
            while srt.srt_getsockstate(socket_id) == _CONNECTING and not stop.wait(
                POLL_INTERVAL_S
            ):  # libsrt gives up after 3 s
                pass
            if srt.srt_getsockstate(socket_id) != _CONNECTED:
                raise _create_rejection_error(srt.srt_getrejectreason(socket_id))
        yield SrtStream(socket_id, timeout_s, stop)


def read_options(address: Address) -> dict[int, bytes]:
    """Returns the socket options for the URL's query. A sender's settings, such as `pkt_size`, are ignored."""
    settings, options = address.settings, {_RCVSYN: _pack_int(0), _IPV6ONLY: _pack_int(0)}
    if settings.get("mode", "caller") not in ("caller", "listener"):
        raise PermanentConnectionError("its mode is caller or listener")
    if latency := settings.get("latency"):
        if not (
            latency.isdecimal() and len(latency) < 10 and LATENCY_RANGE_MS[0] <= int(latency) <= LATENCY_RANGE_MS[1]
        ):
            raise PermanentConnectionError(
                f"its latency is in milliseconds, from {LATENCY_RANGE_MS[0]} to {LATENCY_RANGE_MS[1]}"
            )
        options[_LATENCY] = _pack_int(int(latency))
    for name, option, min_bytes, max_bytes in (("passphrase", _PASSPHRASE, 10, 79), ("streamid", _STREAMID, 1, 512)):
        if value := settings.get(name, "").encode(errors="surrogateescape"):
            if not min_bytes <= len(value) <= max_bytes:
                raise PermanentConnectionError(f"its {name} has from {min_bytes} to {max_bytes} characters")
            options[option] = value
    return options


@functools.cache
def _load_library() -> ctypes.PyDLL:
    """Loads libsrt without releasing the GIL: reacquiring it for 1,000 messages a second would dominate their cost."""
    if not (path := next(filter(None, map(ctypes.util.find_library, _LIBRARY_NAMES)), None)):
        raise PermanentConnectionError(LIBRARY_MISSING)
    srt = ctypes.PyDLL(path)
    srt.srt_getlasterror_str.restype = ctypes.c_char_p
    srt.srt_setloglevel(0)
    srt.srt_startup()
    return srt


def _check_result(result: int) -> int:
    if result < 0:
        raise InputError(_load_library().srt_getlasterror_str().decode(errors="replace"))
    return result


def _create_rejection_error(reason: int) -> InputError:
    if reason in (_BAD_SECRET, _UNSECURE):
        return PermanentConnectionError(
            "the passphrase was refused" if reason == _BAD_SECRET else "only one end has a passphrase"
        )
    if reason == _TIMEOUT:
        return InputError("nothing answers")
    return InputError("the server refused the call: check its streamid and passphrase")


def _pack_int(value: int) -> bytes:
    return struct.pack("i", value)


def _pack_socket_address(host: str, port: int) -> bytes:
    """Returns a `sockaddr_in` or `sockaddr_in6`. IPv4 is preferred, as most senders listen only there."""
    family, *_, socket_address = min(socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM))
    host_bytes = socket.inet_pton(family, str(socket_address[0]).partition("%")[0])
    rest = host_bytes + bytes(8) if len(socket_address) == 2 else bytes(4) + host_bytes + _pack_int(socket_address[3])
    has_length = sys.platform == "darwin" or "bsd" in sys.platform
    return (bytes([4 + len(rest), family]) if has_length else struct.pack("H", family)) + port.to_bytes(2) + rest
