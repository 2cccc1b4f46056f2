"""Creates TLS contexts from the options in a URL's query, and describes certificate faults."""

import contextlib
import socket
import ssl
from pathlib import Path

from .address import Address
from .retry import PermanentConnectionError

TLS_RECORD_HEADERS = (b"\x15\x03", b"\x16\x03")  # alert and handshake


class TlsSettingError(PermanentConnectionError):
    """A certificate or key file cannot be loaded."""


def create_verifying_context(address: Address) -> ssl.SSLContext:
    """Returns a context that trusts the URL's `ca` file, or else the system's authorities. Raises TlsSettingError."""
    ca_path = get_option_path(address, "ca")
    if ca_path and not ca_path.is_file():
        raise TlsSettingError(f"{address}: ca={ca_path}: no such file")
    try:
        context = ssl.create_default_context(cafile=ca_path)
    except OSError as error:
        raise TlsSettingError(f"{address}: ca={ca_path} must be a PEM file of certificates") from error
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # private authorities often omit the extensions that it demands
    return context


def create_client_context(address: Address) -> ssl.SSLContext:
    """Returns a verifying context that presents the URL's `cert`, if any, with its `key` and `password`."""
    context, key_path = create_verifying_context(address), get_option_path(address, "key")
    if certificate_path := get_option_path(address, "cert"):
        load_certificate(context, str(address), certificate_path, key_path, address.settings.get("password", ""))
    elif key_path:
        raise TlsSettingError(f"{address}: key needs cert too")
    return context


def reject_tls_options(address: Address, tls_scheme: str) -> None:
    """Raises TlsSettingError if `address`, which has no TLS, names a certificate: its user expects encryption."""
    if address.settings.keys() & {"ca", "cert", "key"}:
        raise TlsSettingError(f"{address}: it is not encrypted, so ca, cert and key need {tls_scheme}://")


def load_certificate(
    context: ssl.SSLContext, owner: str, certificate_path: Path, key_path: Path | None, password: str = ""
) -> None:
    """Loads a certificate and its private key. Raises TlsSettingError, whose message starts with `owner`."""
    for path in filter(None, (certificate_path, key_path)):
        if not path.is_file():
            raise TlsSettingError(f"{owner}: {path}: no such file")
    try:  # without a password argument, OpenSSL would prompt for one
        context.load_cert_chain(certificate_path, key_path, password)
    except PermissionError as error:
        raise TlsSettingError(f"{owner}: this user may not read the certificate or its key") from error
    except OSError as error:
        advice = "cert and key must be a matching pair in PEM format, and an encrypted key needs its password"
        raise TlsSettingError(f"{owner}: {advice}") from error


def get_option_path(address: Address, name: str) -> Path | None:
    return Path(address.settings[name]).expanduser() if name in address.settings else None


def describe_certificate_error(error: ssl.SSLCertVerificationError) -> str:
    return f"the server's certificate is not trusted: {error.verify_message.rstrip('.')}"


def is_tls_server(endpoint: tuple[str, int], timeout_s: float) -> bool:
    """Sends a ClientHello, and returns whether a TLS record answers it."""
    client_hello = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.wrap_bio(ssl.MemoryBIO(), client_hello, server_hostname=endpoint[0]).do_handshake()
    with contextlib.suppress(OSError), socket.create_connection(endpoint, timeout_s) as connection:
        connection.sendall(client_hello.read())
        return connection.recv(2**16).startswith(TLS_RECORD_HEADERS)
    return False


def is_tls_alert(error: OSError) -> bool:
    return "_ALERT_" in (getattr(error, "reason", None) or "")


def describe_tls_error(error: ssl.SSLError) -> str:
    """Names the fault, and the option of the URL that corrects it."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{describe_certificate_error(error)}. See ca"
    reason = (error.reason or "connection closed").replace("_", " ").lower()
    return f"the server refused TLS: {reason}. See cert" if is_tls_alert(error) else f"TLS failed: {reason}"
