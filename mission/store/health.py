"""The `health` table, with each live feed's latest heartbeat, and each live feed's latest preview."""

from ...schemas import serialization
from ...schemas.events import TrackUpdated
from ...schemas.health import FeedHealth, FeedPreview
from .connection import Store

ANY_FEED = "<any feed>"  # has a heartbeat while no feed has arrived from a broker. No real feed can have this name


def write_health(store: Store, health: FeedHealth) -> None:
    with store:
        query = "INSERT INTO health VALUES (?1, ?2) ON CONFLICT DO UPDATE SET record = ?2"
        store.execute(query, (health.feed, serialization.encode(health)))


def delete_health(store: Store, feed: str) -> None:
    with store:
        store.execute("DELETE FROM health WHERE feed = ?", (feed,))


def read_health(store: Store) -> list[FeedHealth]:
    """Returns each live feed's heartbeat, in order of first arrival. A mission of recordings has none."""
    return [
        serialization.decode(record, FeedHealth)
        for (record,) in store.execute("SELECT record FROM health ORDER BY rowid")
    ]


def read_preview(store: Store, feed: str) -> FeedPreview | None:
    """Returns the preview with its contacts' boxes. None before the first frame, or if only alerts arrive."""
    row = store.execute("SELECT sequence, width, height, jpeg FROM views WHERE feed = ?", (feed,)).fetchone()
    if row is None:
        return None
    query = """SELECT t.contact, s.record FROM sightings s JOIN tracks t USING (feed, track)
               WHERE feed = ? AND s.sequence = ? AND t.contact IS NOT NULL"""
    sightings = [
        (contact_id, serialization.decode(record, TrackUpdated))
        for contact_id, record in store.execute(query, (feed, row[0]))
    ]
    return FeedPreview(*row, boxes=tuple((contact_id, event.detection.box) for contact_id, event in sightings))
