"""TLS for the operator's page."""

import contextlib
import socket
import ssl
from typing import Any

from cheroot.makefile import MakeFile
from cheroot.ssl import Adapter

from ...schemas.settings.serve import ServeSettings
from ...streaming.tls import load_certificate


class _ServerSocket(ssl.SSLSocket):
    def recv_into(self, *arguments: Any, **options: Any) -> int:
        """Reads a timeout or a failed handshake as the end of the connection, to which no response can be sent."""
        with contextlib.suppress(ssl.SSLError, TimeoutError):
            return super().recv_into(*arguments, **options)
        with contextlib.suppress(OSError):  # or the next read would wait for another handshake
            self.shutdown(socket.SHUT_RDWR)
        return 0


class _DeferredHandshakeAdapter(Adapter):
    """Leaves the handshake to a worker's first read. In cheroot's own adapter, one idle client blocks all others."""

    def __init__(self, context: ssl.SSLContext) -> None:
        self.context = context

    def bind(self, sock: socket.socket) -> socket.socket:
        return sock

    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        return self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False), self.get_environ()

    def get_environ(self) -> dict[str, str]:
        return {"wsgi.url_scheme": "https", "HTTPS": "on"}

    def makefile(self, sock: socket.socket, mode: str = "r", bufsize: int = -1) -> Any:
        return MakeFile(sock, mode, bufsize)


def create_ssl_adapter(settings: ServeSettings) -> Adapter | None:
    """Returns None for plain HTTP. Raises TlsSettingError if the certificate or its key cannot be loaded."""
    if not settings.tls_cert:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sslsocket_class = _ServerSocket
    load_certificate(context, "--tls-cert", settings.tls_cert, settings.tls_key)
    return _DeferredHandshakeAdapter(context)
