import pytest

from seaspot.mission.ingest import apply_events
from seaspot.mission.resume import start_feeds
from seaspot.mission.store.connection import create_store, open_store
from seaspot.mission.store.contacts import read_contacts
from seaspot.schemas.clip import PhotoClip
from seaspot.schemas.detection import Box, Detection, Sighting
from seaspot.schemas.events import TrackUpdated, WindowAnalyzed
from seaspot.schemas.window import Frame, Window

KINDS = "person", "boat", "object"


def make_events(sequence, track_numbers):
    """Sighting N is of KINDS[N], and belongs to track `track_numbers[N]`."""
    frame = Frame(sequence + 1, sequence / 2)
    detections = [Detection(frame.number, Box(200 * index, 0, 20, 20), 0.9, kind) for index, kind in enumerate(KINDS)]
    sightings = tuple(Sighting((detection,), 1.0) for detection in detections)
    yield WindowAnalyzed(
        Window("a", "a", sequence, frame.time_s, frame.time_s + 0.5, 640, 360, (frame,), sightings=sightings)
    )
    for index, track in enumerate(track_numbers):
        yield TrackUpdated(
            "a", track, sequence, True, 0.9, KINDS[index], 0, frame.time_s, index, detections[index], frame
        )


@pytest.mark.parametrize("resumed_numbers", [(1, 2, 3), (2, 3, 1), (7, 1, 2)])
def test_resumed_tracks_continue_stored_contacts_whatever_their_numbers(tmp_path, resumed_numbers):
    create_store(tmp_path)
    with open_store(tmp_path) as store:
        apply_events(store, make_events(0, (1, 2)))
        start_feeds(store, {"a": [PhotoClip("a", ("a", "a"), 0, (None, None))]}, {})
        for sequence in range(2):
            apply_events(store, make_events(sequence, resumed_numbers))
        contacts = [(contact.kind, contact.last_seen_s, len(contact.tracks)) for contact in read_contacts(store)]
    assert contacts == [(kind, 0.5, 1) for kind in KINDS]
