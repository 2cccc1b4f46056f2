"""Tells the laptop's own user from other devices, other sites and other accounts on the laptop.

The page token, which tablets are given, allows review. Browsing files and starting jobs also need the laptop key, from
a loopback peer, at a loopback Host.
"""

import secrets
import threading

import flask
import itsdangerous
from flask import request
from flask.typing import ResponseReturnValue

from ..server.security import get_token_cookie_name, is_local_request

LAUNCH_CODE_TIMEOUT_S = 600  # a browser's first start can be slow


def create_launch_code(key: str) -> str:
    """Returns a single-use substitute for `key`. A browser's command line is visible to the laptop's other accounts."""
    return itsdangerous.TimestampSigner(key).sign(secrets.token_urlsafe(8)).decode()


class LaptopAccess:
    def __init__(self, key: str, page_token: str) -> None:
        self._key, self._page_token = key, page_token
        self._used_nonces: set[bytes] = set()
        self._lock = threading.Lock()

    def is_granted(self) -> bool:
        """Whether the current request is from the laptop's own user."""
        return is_local_request() and self._is_key(request.cookies.get(self._get_cookie_name(), ""))

    def log_in(self) -> ResponseReturnValue | None:
        """Exchanges a `key` or a launch `code` in the query for cookies. Returns None if the request has neither."""
        if request.path != "/" or not request.args.keys() & {"key", "code"}:
            return None
        is_valid = is_local_request() and (
            self._is_key(request.args.get("key", "")) or self._redeem_code(request.args.get("code", ""))
        )
        if not (is_valid or self.is_granted()):
            flask.abort(
                403, "This link no longer works, or is not for this device. On the laptop, start seaspot again."
            )
        response = flask.redirect("/")
        for name, value in ((self._get_cookie_name(), self._key), (get_token_cookie_name(), self._page_token)):
            response.set_cookie(name, value, httponly=True, samesite="Lax", secure=request.is_secure)
        return response

    def _get_cookie_name(self) -> str:
        return f"{get_token_cookie_name()}-laptop"

    def _is_key(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(), self._key.encode())

    def _redeem_code(self, code: str) -> bool:
        try:
            nonce = itsdangerous.TimestampSigner(self._key).unsign(code, max_age=LAUNCH_CODE_TIMEOUT_S)
        except itsdangerous.BadData:
            return False
        with self._lock:
            is_new = nonce not in self._used_nonces
            self._used_nonces.add(nonce)
        return is_new
