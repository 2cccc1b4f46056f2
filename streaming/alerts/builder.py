"""The JSON alerts that are sent to a center: contacts, each with a thumbnail, and heartbeats."""

import hashlib
from typing import Literal

import msgspec

from ...mission.forecast import ContactForecaster
from ...mission.store.connection import Store
from ...mission.store.images import read_thumbnail
from ...mission.store.live_feeds import read_feed_identity, read_latest_aircraft_position
from ...schemas.contact import Contact, Status, Verdict
from ...schemas.detection import Box, Kind
from ...schemas.forecast import Forecast
from ...schemas.health import FeedHealth
from ...schemas.position import Drift, Fix, LatLon


class ContactAlert(msgspec.Struct, frozen=True, tag="contact", rename={"contact_id": "number", "thumbnail": "picture"}):
    version: Literal[1]
    id: str  # the same in every update and repeat, and in no other mission
    revision: int  # of two alerts with one id, the higher is the later
    contact_id: int  # in the sender's mission
    feed: str
    feed_id: str
    kind: Kind
    score: float
    status: Verdict  # a version 1 receiver refuses any other value
    first_seen_s: float
    last_seen_s: float
    fix: Fix | None
    drift: Drift | None
    aircraft: LatLon | None
    frame: int  # this field and the next five describe the best detection
    time_s: float
    box: Box
    width: int
    height: int
    thumbnail: bytes  # a JPEG, in base64
    is_manual: bool = False  # an operator added it, so `score` has no meaning
    forecast: Forecast | None = None  # for the time of sending
    stage: Status | None = None  # "tasked" or "recovered", for a confirmed contact that has reached either
    joined_to: int | None = None  # it is dismissed because it was joined to this contact
    is_withdrawn: bool = False  # a zone, a fixed mark or an undo took it off the list, and nobody dismissed it

    def validate(self) -> None:
        """Raises ValueError for values that would break every page and export of the mission that stored them."""
        fix, times_s = self.fix, (self.first_seen_s, self.last_seen_s, self.time_s)
        positions = [element for element in (fix and fix.place, self.aircraft) if element]
        if not (
            all(abs(latitude) <= 90 and abs(longitude) <= 180 for latitude, longitude in positions)
            and all(abs(number) < 1e12 for number in _list_numbers(msgspec.to_builtins(self)))
            and min(self.width, self.height) > 0
            and min(*times_s, self.last_seen_s - self.first_seen_s, self.score, 1 - self.score) >= 0
        ):
            raise ValueError("a position, time, size or score is out of range")


class Heartbeat(msgspec.Struct, frozen=True, tag="heartbeat"):
    version: Literal[1]
    feed_id: str
    health: FeedHealth


Alert = ContactAlert | Heartbeat


def build_contact_alert(store: Store, contact: Contact) -> ContactAlert:
    best, feed_id = contact.evidence, _compute_feed_id(store, contact.feed)
    forecast = None if contact.status == "recovered" else ContactForecaster(store).forecast_contact(contact)
    is_withdrawn = contact.is_withdrawn and not contact.joined_to
    return ContactAlert(
        1,
        f"{feed_id}-{contact.id}",
        contact.revision,
        contact.id,
        contact.feed,
        feed_id,
        contact.kind,
        contact.score,
        "unreviewed" if is_withdrawn else contact.verdict,
        contact.first_seen_s,
        contact.last_seen_s,
        contact.fix,
        contact.drift,
        read_latest_aircraft_position(store, best.feed),
        best.detection.frame,
        best.time_s,
        best.detection.box,
        best.width,
        best.height,
        read_thumbnail(store, best) or b"",
        contact.detector_score is None,
        forecast if isinstance(forecast, Forecast) else None,
        contact.status if contact.status != contact.verdict else None,
        contact.joined_to,
        is_withdrawn,
    )


def build_heartbeat(store: Store, health: FeedHealth) -> Heartbeat:
    return Heartbeat(1, _compute_feed_id(store, health.feed), health)


def _list_numbers(value: object) -> list[float]:
    if isinstance(value, dict | list | tuple):
        return [
            number
            for element in (value.values() if isinstance(value, dict) else value)
            for number in _list_numbers(element)
        ]
    return [value] if isinstance(value, int | float) else []


def _compute_feed_id(store: Store, feed: str) -> str:
    return hashlib.sha256(read_feed_identity(store, feed).encode()).hexdigest()[:12]
