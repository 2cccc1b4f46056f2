"""http(s)://HOST/PATH[?ca=FILE&cert=FILE&key=FILE]: posts each alert as JSON."""

import os
import ssl
from typing import Any

import msgspec
import requests
from requests.adapters import HTTPAdapter

from ..address import Address, InvalidAddressError
from ..retry import TransientConnectionError
from ..tls import create_client_context, describe_tls_error, get_option_path
from .builder import Alert

REQUEST_TIMEOUT_S = 10


class _ContextAdapter(HTTPAdapter):
    def __init__(self, context: ssl.SSLContext) -> None:
        super().__init__()
        self._context = context

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host_parameters, pool_options = super().build_connection_pool_key_attributes(*arguments, **options)
        return host_parameters, pool_options | {"ssl_context": self._context}


class WebhookSender:
    def __init__(self, address: Address) -> None:
        """Raises InputError for a malformed URL, or a certificate that cannot be loaded."""
        self.target, self._context, self._ca_path = address, None, None
        if address.scheme == "https":
            names = _list_tls_options(address)
            self.target, tls_address = address.without_options(names), address.with_only_options(names)
            self._context, self._ca_path = create_client_context(tls_address), get_option_path(tls_address, "ca")
        try:
            requests.Request("POST", self.target.to_url()).prepare()
        except requests.RequestException:
            raise InvalidAddressError(f"{address}: not a web address") from None

    def send(self, alert: Alert) -> None:
        try:
            with requests.Session() as session:
                if self._context:
                    session.mount("https://", _ContextAdapter(self._context))
                response = session.post(
                    self.target.to_url(),
                    msgspec.json.encode(alert),
                    headers={"Content-Type": "application/json"},
                    timeout=REQUEST_TIMEOUT_S,
                    verify=str(self._ca_path) if self._ca_path else True,  # True adds the public authorities
                    allow_redirects=False,  # it would be followed without the body, and be mistaken for a delivery
                )
        except OSError as error:  # the base of requests' errors, whose text repeats the address
            raise TransientConnectionError(_describe_error(error)) from None
        if not 200 <= response.status_code < 300:
            raise TransientConnectionError(f"it answered {response.status_code}")


def _list_tls_options(address: Address) -> list[str]:
    """The rest of the query is the server's. That often has a `key` of its own, which is not a file."""
    key_path = get_option_path(address, "key") if "cert" in address.settings else None
    has_key_file = key_path and os.path.isfile(key_path)  # noqa: PTH113  Path's raises for a long name
    return ["ca", "cert", *(["key", "password"] if has_key_file else [])]


def _describe_error(error: OSError) -> str:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = next((item for item in cause.args if isinstance(item, BaseException)), cause.__context__)
    return describe_tls_error(cause) if cause else type(error).__name__
