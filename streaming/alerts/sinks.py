"""The destinations of alerts: webhooks, brokers and TAK."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec

from ..address import BROKER_SCHEMES, Address
from ..brokers.clients import create_publisher
from . import cot
from .builder import Alert
from .webhook import WebhookSender

SCHEMES = (*cot.SCHEMES, "http", "https", *BROKER_SCHEMES)


@dataclass(frozen=True)
class Destination:
    key: str  # identifies it in a mission's store
    send: Callable[[Alert], None]  # returns once the alert is delivered, or raises TransientConnectionError
    refresh_interval_s: float = math.inf  # after which an unchanged contact is sent again
    needs_position: bool = False  # it cannot show a contact that has none

    @property
    def has_expiring_markers(self) -> bool:
        return math.isfinite(self.refresh_interval_s)


def open_destination(address: Address) -> Destination:
    """Raises InvalidAddressError if `address` is not a valid destination."""
    address.require_scheme(SCHEMES, "--alert")
    if address.scheme in cot.SCHEMES:  # its query holds only credentials
        return Destination(
            _get_key(replace(address, query="")),
            cot.CotSender(address).send,
            cot.REFRESH_INTERVAL_S,
            needs_position=True,
        )
    if address.scheme in BROKER_SCHEMES:
        publisher = create_publisher(address)
        return Destination(
            _get_key(address), lambda alert: publisher.publish(alert.feed_id, [msgspec.json.encode(alert)])
        )
    sender = WebhookSender(address)
    return Destination(_get_key(sender.target), sender.send)


def _get_key(address: Address) -> str:
    """Includes the query, as two webhooks may differ only there."""
    return replace(address, location=f"{address.location}?{address.query}").key
