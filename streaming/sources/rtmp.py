"""Accepts an RTMP push only under the expected path.

FFmpeg's listener takes any path. So it listens on loopback, behind a relay that reads the client's `connect` and
`publish` commands, and ends the connection before any media passes if they name another path.
"""

import contextlib
import re
import socket
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

import tenacity

from ...schemas.errors import InputError
from ..address import Address

LOOPBACK = "127.0.0.1"
ACCEPT_POLL_INTERVAL_S = 0.2
MAX_SETUP_BYTES = 2**16  # that a client may send before `publish`

_HANDSHAKE_PART_BYTES = (1537, 1536)  # C0 with C1, and C2
_DEFAULT_CHUNK_BYTES = 128
_HEADER_BYTES = (11, 7, 3, 0)  # by chunk format
_EXTENDED_TIMESTAMP = b"\xff\xff\xff"
_SET_CHUNK_SIZE, _AMF0_COMMAND = 1, 20  # message types
_MEDIA_TYPES = (8, 9, 22)  # audio, video, aggregate
# AMF0. The group is the length of the string that follows: the application's name, or the stream's.
_CONNECT = re.compile(rb"\x02\x00\x07connect.*?\x00\x03app\x02(..)", re.DOTALL)
_PUBLISH = re.compile(rb"\x02\x00\x07publish\x00.{8}\x05\x02(..)", re.DOTALL)
_NOT_A_PUSH = "a client connected, but did not publish an RTMP stream"


@dataclass
class _ChunkStream:
    message_type: int = 0
    message_bytes: int = 0
    has_extended_timestamp: bool = False
    payload: bytearray = field(default_factory=bytearray)


@contextlib.contextmanager
def accept_push(address: Address, timeout_s: float, stop: threading.Event) -> Iterator[str]:
    """Waits for one client, and yields the URL on which FFmpeg must listen for it.

    If the client is refused, FFmpeg fails, and an InputError that names the cause replaces its error.
    """
    refusals: list[InputError] = []
    with _accept_client(address.endpoint, stop) as client:
        client.settimeout(timeout_s)
        with socket.create_server((LOOPBACK, 0)) as reservation:
            port = reservation.getsockname()[1]
        threading.Thread(target=_relay, args=(client, port, address, refusals), name="rtmp", daemon=True).start()
        try:
            yield replace(address, location=f"{LOOPBACK}:{port}/{_get_path(address)}").to_url("rtmp")
        except Exception:
            if refusals:
                raise refusals[0] from None
            raise
        finally:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


def _accept_client(endpoint: tuple[str, int], stop: threading.Event) -> socket.socket:
    family = socket.getaddrinfo(*endpoint, type=socket.SOCK_STREAM)[0][0]
    with socket.create_server(endpoint, family=family) as server:
        server.settimeout(ACCEPT_POLL_INTERVAL_S)
        while not stop.is_set():
            with contextlib.suppress(TimeoutError):
                return server.accept()[0]
    raise InputError("stopped while waiting for a push")


def _relay(client: socket.socket, port: int, address: Address, refusals: list[InputError]) -> None:
    retrying = tenacity.Retrying(  # until FFmpeg listens
        retry=tenacity.retry_if_exception_type(ConnectionRefusedError),
        wait=tenacity.wait_fixed(0.01),
        stop=tenacity.stop_after_delay(client.gettimeout() or 0),
        reraise=True,
    )
    with contextlib.suppress(OSError), retrying(socket.create_connection, (LOOPBACK, port)) as listener:
        for connection in (client, listener):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=_copy_stream, args=(listener, client), name="rtmp-replies", daemon=True).start()
        remaining_bytes = MAX_SETUP_BYTES

        def forward_bytes(count: int) -> bytes:
            nonlocal remaining_bytes
            remaining_bytes -= count
            data = b""
            while len(data) < count:
                if remaining_bytes < 0 or not (part := client.recv(count - len(data))):
                    raise InputError(_NOT_A_PUSH)
                data += part
            listener.sendall(data)
            return data

        try:
            _require_path(address, _read_published_path(forward_bytes))
            _copy_stream(client, listener)
        except InputError as error:
            refusals.append(error)
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def _copy_stream(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)


def _read_published_path(read: Callable[[int], bytes]) -> str:
    """Reads the client's bytes up to the end of its `publish` command, and returns APPLICATION/STREAM."""
    for byte_count in _HANDSHAKE_PART_BYTES:
        read(byte_count)
    application = b""
    for command in _read_commands(read):
        if match := _CONNECT.match(command) or _PUBLISH.match(command):
            name = command[match.end() : match.end() + int.from_bytes(match[1])]
            if match.re is _PUBLISH:
                return (application.rstrip(b"/") + b"/" + name).decode(errors="replace")
            application = name
    raise InputError(_NOT_A_PUSH)


def _read_commands(read: Callable[[int], bytes]) -> Iterator[bytes]:
    """Reassembles chunks into messages, as in section 5.3 of the RTMP specification. Ends at the first media chunk."""
    chunk_bytes = _DEFAULT_CHUNK_BYTES
    streams: dict[bytes, _ChunkStream] = {}
    while True:
        chunk_format, short_id = divmod(read(1)[0], 64)
        stream = streams.setdefault(bytes([short_id]) + read(short_id + 1 if short_id < 2 else 0), _ChunkStream())
        header = read(_HEADER_BYTES[chunk_format])
        if header:
            stream.has_extended_timestamp = header.startswith(_EXTENDED_TIMESTAMP)
        if len(header) > 3:
            stream.message_bytes, stream.message_type = int.from_bytes(header[3:6]), header[6]
        if stream.message_type in _MEDIA_TYPES:
            return
        read(4 if stream.has_extended_timestamp else 0)
        stream.payload += read(max(min(chunk_bytes, stream.message_bytes - len(stream.payload)), 0))
        if len(stream.payload) >= stream.message_bytes:
            message, stream.payload = bytes(stream.payload), bytearray()
            if stream.message_type == _SET_CHUNK_SIZE:
                chunk_bytes = int.from_bytes(message[:4])
            elif stream.message_type == _AMF0_COMMAND:
                yield message


def _require_path(address: Address, published: str) -> None:
    """An address with no path accepts any, and one with no query accepts any query."""
    path, _, query = published.partition("?")
    path, expected_path = unquote(path).strip("/"), unquote(_get_path(address))
    if expected_path and path != expected_path:
        pushed = replace(address, scheme="rtmp", location=f"{address.location.partition('/')[0]}/{path[:80]}")
        raise InputError(f"a push to {pushed} was refused: set the controller to this feed's path")
    if address.query and query != address.query:
        raise InputError("a push was refused, as its URL does not have this feed's query")


def _get_path(address: Address) -> str:
    return address.location.partition("/")[2].strip("/")
