"""Passes one sender's video datagrams to FFmpeg, which cannot tell senders apart.

The relay is a process: a thread would wait for the interpreter's lock after each datagram, and lose a keyframe's burst.
"""

import contextlib
import socket
import subprocess
import sys
import threading
from collections import deque
from urllib.parse import urlencode

from ...schemas.errors import InputError
from ..address import ANY_SENDER, Address, get_allowed_sender
from . import sender_filter

_FFMPEG_SENDER_OPTIONS = {"sources", "block"}


class UdpRelay:
    """Listens on a udp:// address across reconnections, so that the first sender is remembered."""

    def __init__(self, address: Address) -> None:
        self._address, self._target = address, address.without_options(["sender"])
        self._process: subprocess.Popen[str] | None = None
        self._notices: deque[str] = deque()

    def start(self) -> Address:
        """Starts the relay if necessary, and returns the address for FFmpeg. Raises InputError if it cannot listen."""
        sender, options = get_allowed_sender(self._address), self._address.settings
        is_needed = sender != ANY_SENDER and not _FFMPEG_SENDER_OPTIONS & options.keys()
        if not is_needed or (self._process and self._process.poll() is None):
            return self._target
        self.close()
        target_port = _find_free_port_pair()
        arguments = *self._address.endpoint, options.get("localaddr", ""), sender or "", target_port
        self._process = process = subprocess.Popen(
            [sys.executable, "-I", "-S", sender_filter.__file__, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert process.stdout
        if (first_line := process.stdout.readline()) != "\n":
            self.close()
            raise InputError(f"cannot listen there: {first_line.strip() or 'the relay did not start'}")
        threading.Thread(target=self._read_notices, args=(process,), name="relay", daemon=True).start()
        self._target = Address("udp", f"127.0.0.1:{target_port}", query=urlencode({"localaddr": "127.0.0.1"}))
        return self._target

    def drain_notices(self) -> tuple[str, ...]:
        return tuple(self._notices.popleft() for _ in range(len(self._notices)))

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()
            assert process.stdin
            process.stdin.close()

    def _read_notices(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        with process.stdout as lines:
            for line in lines:
                self._notices.append(line.strip())


def _find_free_port_pair() -> int:
    """Returns a free loopback port whose successor, which RTP takes for RTCP, is free too."""
    while True:
        with socket.socket(type=socket.SOCK_DGRAM) as first, socket.socket(type=socket.SOCK_DGRAM) as second:
            first.bind(("127.0.0.1", 0))
            with contextlib.suppress(OSError, OverflowError):
                second.bind(("127.0.0.1", first.getsockname()[1] + 1))
                return first.getsockname()[1]
