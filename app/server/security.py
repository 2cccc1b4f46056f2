"""Access control: origin, Host and token checks, and security headers."""

import ipaddress
import secrets
from urllib.parse import urlsplit

import flask
from flask import request
from flask.typing import ResponseReturnValue


def is_loopback(host: str) -> bool:
    """Returns whether `host` is a loopback address or "localhost"."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_local_request() -> bool:
    """Whether the current request has a loopback peer, and a loopback Host, which a rebound DNS name is not."""
    return is_loopback(request.remote_addr or "") and is_loopback(urlsplit(request.host_url).hostname or "")


def get_token_cookie_name() -> str:
    """Returns a name that includes the current request's port, as a host's ports share their cookies."""
    return f"seaspot-{urlsplit(request.host_url).port}"


def install_request_guards(app: flask.Flask, token: str | None, tiles: str | None) -> None:
    """Makes `app` answer 403 to a cross-site request, and to one without `token` or, if that is None, a loopback Host.

    The Content Security Policy allows image_sources from the host of the URL template `tiles`.
    """
    image_sources = f"'self' data: {'://'.join(urlsplit(tiles)[:2])}" if tiles else "'self' data:"

    @app.before_request
    def authorize_request() -> ResponseReturnValue | None:
        if request.origin not in (None, request.host_url.rstrip("/")):
            flask.abort(403, "This request came from another site.")
        if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and request.path != "/":
            flask.abort(403, "This request came from another site.")
        address = urlsplit(request.host_url)
        if token and request.endpoint == "monitoring.get_health":  # a load balancer's probe has no token
            return None
        if token:
            # A request to a rebound DNS name carries no cookie, so the token check replaces the Host check.
            return _check_token(token, cookie=get_token_cookie_name())
        if not is_loopback(address.hostname or ""):
            flask.abort(403, "Open this page as localhost or 127.0.0.1.")
        return None

    @app.after_request
    def add_security_headers(response: flask.Response) -> flask.Response:
        policy = (
            f"default-src 'self'; img-src {image_sources}; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        )
        response.headers["Content-Security-Policy"] = policy
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers.setdefault("Cache-Control", "no-store")
        return response


def _check_token(token: str, cookie: str) -> ResponseReturnValue | None:
    bearer_token = request.authorization and request.authorization.token  # as Prometheus sends it
    supplied_token = request.args.get("token") or bearer_token or request.cookies.get(cookie, "")
    if not secrets.compare_digest(supplied_token.encode(), token.encode()):
        flask.abort(403, "Open the whole link that seaspot printed, with its token, or start seaspot again.")
    if "token" not in request.args:
        return None
    response = flask.redirect(f"{request.script_root}/")  # a screenshot would show a token in the address bar
    response.set_cookie(cookie, token, secure=request.is_secure, httponly=True, samesite="Lax")
    return response
