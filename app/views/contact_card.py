"""The data of a contact's card and chart marker, for the page and the report."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ...connectors.media.lens_names import Lens, is_thermal_lens, parse_lens_name
from ...geo.similarity_transform import SimilarityTransform
from ...mission.contacts.repeats import find_likely_repeats
from ...mission.lens_groups import LensGroups
from ...mission.store.connection import Store
from ...mission.store.decisions import read_review
from ...mission.store.images import read_frame_preview
from ...mission.store.view_queries import list_nearby_thumbnails, read_thumbnail_by_key
from ...mission.store.windows import read_windows
from ...schemas.contact import BestDetection, Contact, TrackSummary
from ...schemas.detection import Box
from ...schemas.window import Window
from . import formatting

MAX_ANIMATION_FRAMES = 24  # about four seconds at the default frame rate
MAX_ANIMATION_WINDOW_OFFSET = 8  # from the window of the best detection
THERMAL_PREVIEW_OFFSETS = (0, -1, 1, -2, 2, -3)  # in windows: without a detection, only every fourth has a preview


class ImageKey(NamedTuple):
    """Identifies a stored image: a thumbnail or, if `sighting` is None, the window's frame preview."""

    feed: str
    sequence: int
    sighting: int | None = None
    frame: int | None = None

    @classmethod
    def from_evidence(cls, evidence: BestDetection) -> "ImageKey":
        return cls(evidence.feed, evidence.sequence, evidence.sighting, evidence.detection.frame)

    def read_jpeg(self, store: Store) -> bytes | None:
        """Returns the image, or None if it was not stored."""
        if self.sighting is None:
            return read_frame_preview(store, self.feed, self.sequence)
        return read_thumbnail_by_key(store, self)


@dataclass(frozen=True)
class ContactCard:
    subject: Contact | TrackSummary
    thumbnail: ImageKey | None
    animation: list[ImageKey]  # empty if there are fewer than two thumbnails
    preview: ImageKey | None
    box: Box | None  # in the frame that `preview` shows
    decision_text: str  # who set the status, and when
    thermal: ImageKey | None  # from the thermal lens: the same object, or else the whole frame at that moment
    repeat_id: int | None = None  # the contact that this one most likely repeats


def read_contact_card(store: Store, subject: Contact | TrackSummary, with_repeats: bool = False) -> ContactCard:
    """Returns the card of a contact or a tentative track. Images that were not stored are None."""
    evidence = subject.evidence
    thumbnail, preview = ImageKey.from_evidence(evidence), ImageKey(evidence.feed, evidence.sequence)
    window = next(read_windows(store, evidence.feed, evidence.sequence, 1)) if preview.read_jpeg(store) else None
    animation_keys = list_nearby_thumbnails(store, evidence, MAX_ANIMATION_WINDOW_OFFSET, MAX_ANIMATION_FRAMES)
    review = read_review(store, subject.id) if isinstance(subject, Contact) else None
    repeats = find_likely_repeats(store, subject) if with_repeats and isinstance(subject, Contact) else []
    return ContactCard(
        subject,
        thumbnail=thumbnail if thumbnail.read_jpeg(store) else None,
        animation=list(map(ImageKey._make, animation_keys)) if len(animation_keys) > 1 else [],
        preview=preview if window else None,
        box=_transform_box_to_preview(window, evidence) if window else None,
        decision_text="" if review is None else formatting.describe_review(review),
        thermal=_find_thermal_image(store, subject),
        repeat_id=repeats[0].contact.id if repeats else None,
    )


def get_priority_key(contact: Contact) -> tuple[bool, float, int]:
    """Returns a sort key that puts people first, then the highest score."""
    return contact.kind != "person", -contact.score, contact.id


def build_chart_marker(contact: Contact) -> dict[str, Any]:
    """Returns the contact in the form that chart.js takes."""
    marker, fix, drift = {"id": contact.id, "status": contact.verdict}, contact.fix, contact.drift
    if fix is None:
        return marker
    return marker | {
        "coordinates": (round(fix.latitude, 7), round(fix.longitude, 7)),
        "radius_m": round(fix.radius_m, 1),
        "is_aircraft": fix.kind == "aircraft",
        "drift": (round(drift.speed_mps, 2), round(drift.towards_deg)) if drift and drift.is_moving else None,
    }


def _find_thermal_image(store: Store, subject: Contact | TrackSummary) -> ImageKey | None:
    """Returns the thumbnail of the subject's best thermal track, or else the nearest thermal frame preview."""
    evidence = subject.evidence
    if (name := parse_lens_name(evidence.source)) is None or name.lens is Lens.THERMAL:
        return None
    tracks = sorted(subject.tracks, key=lambda track: -track.score) if isinstance(subject, Contact) else []
    keys = [ImageKey.from_evidence(track.evidence) for track in tracks if is_thermal_lens(track.evidence.source)]
    for sibling in LensGroups(store, name.number).find_siblings(evidence.feed, evidence.source):
        if sibling.name.lens is Lens.THERMAL and (window := sibling.read_window_at(evidence.time_s)):
            offsets = (0,) if window.is_photo else THERMAL_PREVIEW_OFFSETS
            keys += [ImageKey(window.feed, window.sequence + offset) for offset in offsets]
    return next((key for key in keys if key.read_jpeg(store)), None)


def _transform_box_to_preview(window: Window, evidence: BestDetection) -> Box:
    """Compensates for the camera motion between the detection's frame and the middle frame, which the preview shows."""
    box, preview_number = evidence.detection.box, window.frames[len(window.frames) // 2].number if window.frames else 0
    first_number, last_number = sorted((evidence.detection.frame, preview_number))
    forward = SimilarityTransform()
    for frame in window.frames:
        if first_number < frame.number <= last_number:
            forward = forward.compose(SimilarityTransform.from_affine(frame.motion.affine))
    center = complex(*box.center)
    center = forward(center) if preview_number == last_number else (center - forward.shift) / forward.factor
    return Box.from_center(center.real, center.imag, box.width, box.height)
