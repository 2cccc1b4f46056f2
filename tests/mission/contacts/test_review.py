import pytest

from seaspot.mission.contacts.aggregation import read_tentative_tracks
from seaspot.mission.contacts.manual import add_manual_contact
from seaspot.mission.contacts.review import (
    InvalidDecisionError,
    UnknownContactError,
    UnknownTrackError,
    promote_track,
    review_contact,
    split_contact,
)
from seaspot.mission.exports.refresh import refresh_exports
from seaspot.mission.store.contacts import read_contacts
from seaspot.mission.store.images import read_thumbnail
from seaspot.mission.store.windows import read_flight_paths
from seaspot.schemas.detection import Box
from seaspot.schemas.errors import NotFoundError


def test_read_contacts_since_revision_returns_only_changes(builder):
    builder.observe(builder.Target(), builder.Target(east_m=30))
    revision = max(contact.revision for contact in builder.contacts)
    assert read_contacts(builder.store, revision) == []
    review_contact(builder.store, 1, note="waving")
    decided = review_contact(builder.store, 1, "confirmed")
    assert read_contacts(builder.store, revision) == [decided]
    builder.observe(builder.Target(), start_s=2)
    (moved,) = read_contacts(builder.store, decided.revision)
    assert (moved.id, moved.status, moved.note, len(moved.tracks)) == (1, "confirmed", "waving", 2)


def test_read_tentative_tracks_orders_by_score_and_omits_promoted(builder):
    builder.observe(
        *(builder.Target(east_m=10 * n, score=n / 10, is_confirmed=False) for n in (1, 3, 2)),
        builder.Target(north_m=20),
    )
    assert [track.track for track in read_tentative_tracks(builder.store, limit=2)] == [2, 3]
    contact = promote_track(builder.store, "a", 2)
    assert (contact.id, contact.status) == (2, "confirmed")
    assert contact.fix.place == pytest.approx(builder.get_position(30, 0), abs=1e-6)
    assert promote_track(builder.store, "a", 2).id == 2
    assert [track.track for track in read_tentative_tracks(builder.store)] == [3, 1]


@pytest.mark.parametrize("without_pose", [False, True])
def test_add_manual_contact_has_fix_if_frame_has_pose(builder, without_pose):
    builder.observe(builder.Target(), **{"without_pose": True} if without_pose else {})
    jpeg = builder.Target().encode_thumbnail()
    add_manual_contact(builder.store, "a", 0, Box.from_center(10, 10, 8, 8))
    contact = add_manual_contact(builder.store, "a", 0, Box.from_center(960 + 160, 540, 16, 16), thumbnail=jpeg)
    assert (contact.id, contact.status, read_thumbnail(builder.store, contact.evidence)) == (3, "confirmed", jpeg)
    assert (contact.fix and contact.fix.place) == (
        None if without_pose else pytest.approx(builder.get_position(10, 0), abs=1e-6)
    )
    refresh_exports(builder.store, builder.directory)


@pytest.mark.parametrize(
    ("decide", "error_type"),
    [
        (lambda store: review_contact(store, 9, "confirmed"), UnknownContactError),
        (lambda store: review_contact(store, 1, "rescued"), InvalidDecisionError),
        (lambda store: review_contact(store, 1, "dismissed", "x" * 3000), InvalidDecisionError),
        (lambda store: split_contact(store, 1, "a", 1), InvalidDecisionError),
        (lambda store: split_contact(store, 1, "a", 5), UnknownTrackError),
        (lambda store: promote_track(store, "a", 5), UnknownTrackError),
        (lambda store: add_manual_contact(store, "a", 5, Box(0, 0, 9, 9)), NotFoundError),
        (lambda store: add_manual_contact(store, "a", 0, Box(0, 0, 9, 9), frame=7), NotFoundError),
        (lambda store: add_manual_contact(store, "a", 0, Box(5000, 0, 9, 9)), InvalidDecisionError),
        (lambda store: add_manual_contact(store, "a", 0, Box(0, 0, float("nan"), 9)), InvalidDecisionError),
    ],
)
def test_invalid_decision_raises_typed_error_and_changes_nothing(builder, decide, error_type):
    builder.observe(builder.Target())
    before = builder.contacts
    with pytest.raises(error_type):
        decide(builder.store)
    assert builder.contacts == before


def test_read_flight_paths_subsamples_and_splits_at_missing_pose(builder):
    for n in range(41):
        builder.observe(aircraft_offset_m=(n, 0), **{"without_pose": True} if n == 20 else {})
    first, second = read_flight_paths(builder.store, points=10)["a"]
    assert len(first) + len(second) == 12
    assert [first[0], first[-1], second[0], second[-1]] == [
        builder.get_position(east_m, 0) for east_m in (0, 19, 21, 40)
    ]
