"""The server's state, and what every route needs to read a request and to respond."""

import functools
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import flask
import msgspec
from flask import request

from ...mission.store.connection import STORE_FILE_NAME
from ...schemas.decision import Operator
from ..views.contact_card import ImageKey
from .export_refresher import ExportRefresher
from .request_models import OperatorRequest
from .security import is_loopback
from .updates import ContactRowCache

if TYPE_CHECKING:
    from .playback import PlaybackDecoder


@dataclass(frozen=True)
class ServerState:
    directory: Path
    tiles: str | None
    outages: Sequence[str]
    exports: ExportRefresher
    row_cache: ContactRowCache = field(default_factory=ContactRowCache)
    color_cache: dict[tuple[str, ImageKey], str | None] = field(default_factory=dict)  # by run and thumbnail
    instance_id: str = field(default_factory=lambda: secrets.token_hex(4))

    @property
    def run(self) -> str:
        """Identifies this server instance and the store's file, which changes if the mission is overwritten."""
        return f"{self.instance_id}-{(self.directory / STORE_FILE_NAME).stat().st_ino}"

    @functools.cached_property
    def playback(self) -> "PlaybackDecoder":
        from .playback import PlaybackDecoder  # imports the video decoder

        return PlaybackDecoder()


def get_state() -> ServerState:
    return flask.current_app.config["SERVER_STATE"]


def parse_request[Request](request_type: type[Request]) -> Request:
    if request.method != "POST":
        return msgspec.convert(request.args.to_dict(), request_type, strict=False)
    return msgspec.convert(request.get_json(), request_type)  # no form on another site can send JSON


def get_operator(body: OperatorRequest) -> Operator:
    address = request.remote_addr or ""
    device_name = "the laptop" if is_loopback(address) else f"the device at {address}"
    return Operator(body.operator_id, body.operator_name.strip() or device_name)


def respond_with_json(value: Any) -> flask.Response:
    return flask.Response(msgspec.json.encode(value), mimetype="application/json")


def respond_with_jpeg(data: bytes | None) -> flask.Response:
    return flask.Response(data or flask.abort(404), mimetype="image/jpeg")
