"""rtsps:// and rtmps://[…][?ca=FILE&hostname=NAME]: makes FFmpeg verify the server, and names a certificate fault."""

import contextlib
import errno
import socket
import ssl
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from av.error import FFmpegError

from ...schemas.errors import InputError
from ..address import Address
from ..tls import create_verifying_context, describe_certificate_error, get_option_path

DEFAULT_PORTS = {"rtsps": 322, "rtmps": 443}
_QUERY_OPTIONS = ("ca", "hostname")  # the rest of the query is the server's


class TlsHandshakeError(InputError):
    """The server's certificate failed verification, or the server does not speak TLS."""


@contextlib.contextmanager
def configure_verification(address: Address, timeout_s: float) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields the URL and the options with which to open `address` in FFmpeg.

    FFmpeg reports every TLS fault as an I/O error. A second handshake then finds the cause, which is raised as
    TlsHandshakeError. Raises TlsSettingError if the `ca` file cannot be loaded.
    """
    context = create_verifying_context(address)
    with tempfile.TemporaryDirectory(prefix="seaspot-") as directory:
        # PyAV's FFmpeg looks for the system's authorities only at the path that its build machine had.
        ca_path = get_option_path(address, "ca") or _export_authorities(context, Path(directory))
        options = {"tls_verify": "1", "ca_file": str(ca_path)}
        if hostname := address.settings.get("hostname"):
            options["verifyhost"] = hostname
        try:
            yield address.without_options(_QUERY_OPTIONS).to_url(), options
        except FFmpegError as error:
            if error.errno == errno.EIO:
                _verify_handshake(address, context, timeout_s)
            raise


def _export_authorities(context: ssl.SSLContext, directory: Path) -> Path:
    """Writes the system's authorities to one file. OpenSSL lists those in its hashed directory only after use."""
    certificates = [ssl.DER_cert_to_PEM_cert(der).encode() for der in context.get_ca_certs(binary_form=True)]
    if hashed_directory := ssl.get_default_verify_paths().capath:
        certificates += [path.read_bytes() for path in Path(hashed_directory).glob("*.[0-9]") if path.is_file()]
    path = directory / "authorities.pem"
    path.write_bytes(b"\n".join(certificates))
    return path


def _verify_handshake(address: Address, context: ssl.SSLContext, timeout_s: float) -> None:
    parts = urlsplit(f"//{address.location}")
    endpoint = parts.hostname, parts.port or DEFAULT_PORTS[address.scheme]
    try:
        with socket.create_connection(endpoint, timeout_s) as connection:
            context.wrap_socket(connection, server_hostname=address.settings.get("hostname") or parts.hostname).close()
    except ssl.SSLCertVerificationError as error:
        advice = "Add ?ca=FILE for a private authority, or hostname=NAME if it was issued for another name"
        raise TlsHandshakeError(f"{describe_certificate_error(error)}. {advice}") from error
    except (ssl.SSLError, ConnectionResetError, TimeoutError) as error:
        plain_scheme = address.scheme.removesuffix("s")
        raise TlsHandshakeError(f"the TLS handshake failed: check the port, or use {plain_scheme}://") from error
