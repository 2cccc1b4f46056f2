"""Tests which sighting a contact shows."""

from copy import replace

import pytest

from seaspot.mission.ingest import apply_events
from seaspot.schemas.events import WindowAnalyzed

from ..conftest import SimulatedTarget as Target

EDGE_TARGET = Target(north_m=33.5, score=0.95)  # 4 px below the top of the frame


@pytest.mark.parametrize(
    ("score", "has_thumbnail", "expected_sequence"), [(0.8, True, 2), (0.3, True, 0), (0.8, False, 0)]
)
def test_evidence_prefers_an_uncut_thumbnail_of_similar_score(builder, score, has_thumbnail, expected_sequence):
    builder.observe(EDGE_TARGET, seconds=1)
    events = builder.build_events(Target(north_m=28, score=score), start_s=1, seconds=1, tracks=[1])
    if not has_thumbnail:
        events = [replace(event, thumbnails=()) if isinstance(event, WindowAnalyzed) else event for event in events]
    apply_events(builder.store, events)
    (contact,) = builder.contacts
    assert (contact.evidence.sequence, contact.score) == (expected_sequence, EDGE_TARGET.score)


def test_evidence_prefers_the_photo_that_does_not_cut_the_thumbnail(builder):
    builder.observe(EDGE_TARGET)
    builder.observe(replace(EDGE_TARGET, score=0.8), start_s=2, aircraft_offset_m=(0, 20))
    (contact,) = builder.contacts
    assert (contact.evidence.sequence, contact.score) == (1, EDGE_TARGET.score)
