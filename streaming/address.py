"""Parses the addresses of sources and destinations, and redacts their credentials for display."""

import hashlib
import ipaddress
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import SplitResult, quote, unquote, urlsplit

from ..connectors.media.filenames import sanitize_file_name
from ..schemas.errors import InputError
from ..schemas.text import escape_surrogates

STREAM_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "rtmp+listen", "srt", "udp", "camera")
BROKER_SCHEMES = ("kafka", "pubsub")
MQTT_PORTS = {"mqtt": 1883, "mqtts": 8883}  # the default for each scheme
POSE_SCHEMES = ("mavlink+udp", "mavlink+tcp", "json+udp", *MQTT_PORTS)
ANY_SENDER = "any"
MAX_FEEDS = 64  # named on a command line, or searched at once from one broker

_URL = re.compile(r"([a-zA-Z][\w+]+)://(.*)", re.DOTALL)
_QUERY = re.compile(r"\?[\w.]+=|\Z")
_HOST_LIST_PREFIX = re.compile(r"([\w.-]+:\d+,)*[\w.-]+:\d+[/?]")  # Kafka takes several
_HOST_PREFIX = re.compile(r"([\w.-]*|([\w-]*\.[\w.-]*|localhost|\[[\w:.%]*\]):\d+)[/?]")  # not `crew:1/`: a login
_SECRETS = re.compile(r"(?i)((?:pass(?:word|wd)?|pwd|token|key)=)[^&/]*|[^/]*:.*@", re.DOTALL)
# A path segment that may be a stream key is shown as this prefix and a short hash, which tells two streams apart.
_KEY_PREFIX = "***"
_GENERATED_KEY = re.compile(r"(?i)[a-z\d]{12}|\d[a-z][^\d]*\d[a-z]")  # not h264Preview_01_main
_PLAIN_NAME = re.compile(r"[A-Z]{0,3}[a-z._-]{0,10}\d{0,3}")  # such as dji or drone-2: too guessable for a key


class InvalidAddressError(InputError):
    """An address is malformed, or has the wrong scheme for its role. The message holds no credentials."""


@dataclass(frozen=True)
class Address:
    """A URL, or a file's path with no scheme. `str` returns it without credentials."""

    scheme: str
    location: str = field(repr=False)  # the host and path
    login: tuple[str, str] | None = field(default=None, repr=False)
    query: str = field(default="", repr=False)

    @classmethod
    def parse(cls, argument: str) -> "Address":
        if not (match := _URL.fullmatch(argument.strip())):
            return cls("", str(Path(os.path.expanduser(argument))))  # noqa: PTH111  Path's raises for an unknown user
        user_info, rest = _split_login(match[2])
        (user, _, password), (location, _, query) = user_info.partition(":"), rest.partition("?")
        return cls(match[1].lower(), location, (unquote(user), unquote(password)) if user_info else None, query)

    def __str__(self) -> str:
        if not self.scheme:
            return self.location
        host, slash, path = escape_surrogates(self.location).partition("/")
        if self.scheme in ("http", "https"):  # a webhook's path is often its key
            return f"{self.scheme}://{host}"
        path = _SECRETS.sub(r"\1", path)  # some cameras take their login there
        return f"{self.scheme}://{host}{slash}{_redact_stream_keys(self.scheme, path)}"

    def to_url(self, scheme: str | None = None) -> str:
        login = ":".join(quote(part, safe="") for part in self.login) + "@" if self.login else ""
        return f"{scheme or self.scheme}://{login}{self.location}{'?' * bool(self.query)}{self.query}"

    @property
    def settings(self) -> dict[str, str]:
        """The query's parameters. A + is not decoded as a space, as base64 keys contain it."""
        pairs = (pair.partition("=") for pair in self.query.split("&") if pair)
        return {unquote(name): unquote(value) for name, _, value in pairs}

    def without_options(self, names: Collection[str]) -> "Address":
        """Returns this address without the query parameters in `names`. The others keep their spelling."""
        pairs = self.query.split("&")
        return replace(self, query="&".join(pair for pair in pairs if unquote(pair.partition("=")[0]) not in names))

    def with_only_options(self, names: Collection[str]) -> "Address":
        return self.without_options(self.settings.keys() - set(names))

    @property
    def key(self) -> str:
        """A hash that identifies the address in a store, and that does not depend on its credentials."""
        return hashlib.sha256(ascii((self.scheme, self.location)).encode()).hexdigest()[:16]

    @property
    def endpoint(self) -> tuple[str, int]:
        try:
            parts: SplitResult = urlsplit(f"//{self.location}")
            if parts.hostname and parts.port:
                return parts.hostname, parts.port
        except ValueError:
            pass
        raise InvalidAddressError(f"{self}: it needs a host and a port, as in {self.scheme}://127.0.0.1:5000")

    def require_scheme(self, schemes: Collection[str], role: str) -> "Address":
        """Returns this address, or raises InvalidAddressError if its scheme is not in `schemes`."""
        if self.scheme not in schemes:
            choices = ", ".join(f"{scheme}://" for scheme in schemes if scheme)
            # Its path is omitted, as it may be a mistyped webhook's.
            start = re.sub(r"(?<!/)/(?!/).*", "", str(self) if self.scheme else _redact_malformed_url(self.location))
            raise InvalidAddressError(f"{start}: {role} starts with one of {choices}")
        return self


@dataclass(frozen=True)
class Source:
    name: str
    address: Address
    poses: Address | None = None


def _split_login(text: str) -> tuple[str, str]:
    """Returns USER:PASSWORD and the rest. A password may hold any character, and a path or query may hold an @."""
    first_index = text.find("@")
    if (
        first_index < 0
        or _HOST_PREFIX.match(text)
        or (_HOST_LIST_PREFIX.match(text) and _find_query(text, 0) < first_index)
    ):
        return "", text
    last_index = text.rindex("@", 0, _find_query(text, first_index))
    return text[:last_index], text[last_index + 1 :]


def _find_query(text: str, start: int) -> int:
    return next(_QUERY.finditer(text, start)).start()


def _redact_stream_keys(scheme: str, path: str) -> str:
    """Replaces each segment of an RTSP or RTMP `path` that may be a key. Its result is unchanged by a second call.

    In RTMP, what follows the application is by convention a key, so only a plain name is kept. In RTSP it is usually
    a camera's fixed path, so only what looks generated is replaced.
    """
    if not scheme.startswith(("rtsp", "rtmp")):
        return path
    segments = path.split("/")
    for index, segment in enumerate(segments):
        is_rtmp_stream_name = scheme.startswith("rtmp") and (index > 0 or len(segments) == 1)
        is_key = not _PLAIN_NAME.fullmatch(segment) if is_rtmp_stream_name else _GENERATED_KEY.search(segment)
        if is_key and not segment.startswith(_KEY_PREFIX):
            segments[index] = _KEY_PREFIX + hashlib.sha256(segment.encode()).hexdigest()[:6]
    return "/".join(segments)


def _redact_malformed_url(text: str) -> str:
    """Removes possible credentials from text that may be a mistyped URL."""
    return _SECRETS.sub(r"\1", redact_credentials(text).partition("?")[0])


def redact_credentials(argument: str) -> str:
    """Removes the credentials from any URL in a command-line argument."""
    return _URL.sub(lambda match: str(Address.parse(match[0])), argument)


def parse_named_address(argument: str) -> tuple[str | None, Address]:
    """Parses `[NAME=]ADDRESS`."""
    match = re.fullmatch(r"([^=:/\\]+)=(.+)", argument)
    if match and not os.path.exists(argument):  # noqa: PTH110  Path's raises for a long URL
        return sanitize_file_name(match[1]), Address.parse(match[2])
    return None, Address.parse(argument)


def parse_kafka_address(address: Address) -> tuple[str, str]:
    """Returns the bootstrap servers and the topic. Raises InvalidAddressError."""
    if not (match := re.fullmatch(r"([^/]+)/([\w.-]{1,249})", address.location, re.ASCII)):
        raise InvalidAddressError(f"{address}: write it as kafka://HOST:PORT/TOPIC")
    return match[1], match[2]


def parse_mqtt_address(address: Address) -> tuple[str, int, str]:
    """Returns the broker's host and port, and the aircraft's serial number. Raises InvalidAddressError."""
    if not (
        match := re.fullmatch(r"([^/]+?)(:\d+)?/(?:thing/product/)?(\w{1,64})(?:/osd)?/?", address.location, re.ASCII)
    ):
        raise InvalidAddressError(
            f"{address}: write it as {address.scheme}://HOST/SERIAL, with the aircraft's serial number"
        )
    broker = Address(address.scheme, match[1] + (match[2] or f":{MQTT_PORTS[address.scheme]}"))
    return *broker.endpoint, match[3]


def get_allowed_sender(address: Address) -> str | None:
    """Returns a listener's `sender` option: an IP address, ANY_SENDER, or None for the first sender.

    Raises InvalidAddressError.
    """
    sender = address.settings.get("sender")
    try:
        return sender if sender in (None, ANY_SENDER) else str(ipaddress.ip_address(sender))
    except ValueError:
        raise InvalidAddressError(f"{address}: sender is an IP address, or {ANY_SENDER}") from None


def parse_sources(
    arguments: Sequence[str], poses: Sequence[str], flight_log: str | None, schemes: Collection[str]
) -> list[Source]:
    """Parses `[NAME=]SOURCE` arguments and assigns each of `poses` to its stream. Raises InvalidAddressError."""
    if len(arguments) > MAX_FEEDS:
        raise InvalidAddressError(f"{len(arguments)} sources: one watch takes at most {MAX_FEEDS}")
    named_sources = []
    for name, address in map(parse_named_address, arguments):
        address.require_scheme(("", *schemes), "a source is a file, or")
        if not address.scheme and not os.path.isfile(address.location):  # noqa: PTH113
            raise InvalidAddressError(
                f"{_redact_malformed_url(address.location)}: no such file, and not a URL such as rtsp://HOST/PATH"
            )
        if address.scheme and flight_log:
            raise InvalidAddressError(f"{address}: --telemetry is a recorded log, and a stream needs --poses")
        if address.scheme in ("udp", "srt", "rtmp+listen"):  # these have no default port
            _ = address.endpoint, get_allowed_sender(address)
        if address.scheme and f"/{_KEY_PREFIX}" in address.location:
            raise InvalidAddressError(f"{address}: {_KEY_PREFIX} marks a hidden stream key: give the key itself")
        stem = str(address).rstrip("/").rpartition("/")[2] if address.scheme else Path(address.location).stem
        named_sources.append((name or sanitize_file_name(stem.replace(_KEY_PREFIX, "stream-")), address))
    pose_links = {}
    for name, address in map(parse_named_address, poses):
        address.require_scheme(POSE_SCHEMES, "--poses")
        _ = parse_mqtt_address(address) if address.scheme in MQTT_PORTS else address.endpoint
        feeds = [
            candidate
            for candidate, source in named_sources
            if name in (None, candidate) and source.scheme in STREAM_SCHEMES
        ]
        if len(feeds) != 1 or feeds[0] in pose_links:
            raise InvalidAddressError(
                f"--poses {address}: say which one stream it belongs to, as in --poses NAME={address}"
            )
        pose_links[feeds[0]] = address
    return [Source(name, address, pose_links.get(name)) for name, address in named_sources]
