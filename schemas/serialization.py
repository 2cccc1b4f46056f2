"""Records as bytes: MessagePack, deterministic, and checked against the record's type as it is read."""

from collections.abc import Sequence
from typing import Any

import msgspec

from .events import (
    Event,
    FeedEnded,
    InputSkipped,
    Notice,
    PreviewUpdated,
    TelemetryNotice,
    TrackUpdated,
    WindowAnalyzed,
    WindowGeolocated,
)
from .v1_reasons import upgrade_v1_skipped, upgrade_v1_window

# The tags are stored in a cluster's result files, so they do not change when a class is renamed.
EVENT_TYPES: dict[str, type] = {
    "Looked": WindowAnalyzed,
    "Located": WindowGeolocated,
    "Tracked": TrackUpdated,
    "Viewed": PreviewUpdated,
    "Ended": FeedEnded,
    "Skipped": InputSkipped,
    "Noted": Notice,
    "TelemetryNotice": TelemetryNotice,
}
_EVENT_TAGS = {event_type: tag for tag, event_type in EVENT_TYPES.items()}


class _V1Window(msgspec.Struct):
    unsearched: str | None = None


class _V1Fields(msgspec.Struct):
    """The fields that show whether an event needs upgrading from version 1. Decoding skips all others."""

    window: _V1Window | None = None
    reason: str | None = None
    code: str | None = None


def encode(record: Any) -> bytes:
    return msgspec.msgpack.encode(record, enc_hook=lambda numpy_scalar: numpy_scalar.item())


def decode(data: bytes | msgspec.Raw, record_type: Any) -> Any:
    return msgspec.msgpack.decode(data, type=record_type)


def encode_events(events: Sequence[Event]) -> bytes:
    return encode([(_EVENT_TAGS[type(event)], event) for event in events])


def decode_events(data: bytes) -> list[Event]:
    """Raises KeyError for an unknown tag, and `msgspec.DecodeError` for invalid data."""
    tagged_bodies = decode(data, list[tuple[str, msgspec.Raw]])
    return [decode(_upgrade_v1_event(body), EVENT_TYPES[tag]) for tag, body in tagged_bodies]


def _upgrade_v1_event(body: msgspec.Raw) -> bytes | msgspec.Raw:
    v1_fields: _V1Fields = decode(body, _V1Fields)
    if v1_fields.window and v1_fields.window.unsearched:
        fields = decode(body, dict)
        return encode(fields | {"window": upgrade_v1_window(fields["window"])})
    if v1_fields.reason is not None and v1_fields.code is None:
        return encode(upgrade_v1_skipped(decode(body, dict)))
    return body
