"""Writes detections in the COCO results format, for scoring."""

import json
from collections import Counter
from pathlib import Path, PureWindowsPath

import msgspec

from ...schemas.coco import CocoId, CocoIndex
from ...schemas.detection import KINDS, Box, Kind, Surface
from ...schemas.errors import DatasetError
from ...schemas.labels import make_label
from ...schemas.settings.export import ExportSettings
from ..store.connection import Store
from ..store.contacts import read_contacts
from ..store.decisions import read_review
from ..store.feeds import read_min_scores
from ..store.windows import read_photo_sources, read_windows
from .contact_fields import is_exported
from .source_frames import read_contact_boxes

CATEGORY_IDS: dict[Kind, int] = {kind: category_id for category_id, kind in enumerate(KINDS, 1)}


def write_coco_results(store: Store, path: Path, settings: ExportSettings) -> None:
    """Writes the results. Without `settings.labels`, image ids are frame numbers, accumulated over the feeds."""
    contacts = {contact.id: contact for contact in read_contacts(store)}
    corrected_kinds: dict[int, Kind] = {
        contact_id: kind for contact_id in contacts if (kind := read_review(store, contact_id).kind)
    }
    image_ids, category_ids = _read_label_ids(settings.labels, store) if settings.labels else (None, CATEGORY_IDS)
    results, frame_offset = [], 0
    for feed, min_score in read_min_scores(store).items():
        last_frame_number = 0
        for window in read_windows(store, feed):
            last_frame_number = max([last_frame_number, *(frame.number for frame in window.frames)])
            for detection, contact_id in read_contact_boxes(store, window):
                contact = contacts.get(contact_id or 0)
                if contact and contact.detector_score is None:
                    continue  # added manually, so it has neither a measured box nor a score
                if not contact and detection.surface is not Surface.WATER:
                    continue
                is_confirmed = contact and contact.verdict == "confirmed"
                if (contact and not is_exported(contact, settings)) or (
                    detection.score < min_score and not is_confirmed
                ):
                    continue
                if image_ids is None or window.source in image_ids:
                    results.append(
                        {
                            "image_id": frame_offset + detection.frame
                            if image_ids is None
                            else image_ids[window.source],
                            "category_id": category_ids[corrected_kinds.get(contact_id or 0, detection.kind)],
                            "bbox": [round(value, 1) for value in detection.box],
                            "score": round(detection.score, 4),
                            "source": window.source,
                            "frame": detection.frame,
                            "contact": contact_id,
                        }
                    )
        frame_offset += last_frame_number
    path.write_bytes(json.dumps(results).encode())


def _read_label_ids(labels: Path, store: Store) -> tuple[dict[str, CocoId], dict[Kind, CocoId]]:
    """Returns the image id of each of the mission's photos that `labels` lists, and the category id of each kind."""
    try:
        coco = msgspec.convert(json.loads(labels.read_bytes()), CocoIndex, strict=False)
        labeled_images = [(PureWindowsPath(image.file_name).name, image.id) for image in coco.images]
        labeled_categories = [(make_label(category.name, Box(0, 0, 0, 0)), category.id) for category in coco.categories]
        kinds = {label.kind: category_id for label, category_id in reversed(labeled_categories) if not label.ignore}
        default_category_id = kinds.get("object", min(kinds.values()))
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise DatasetError(f"{labels}: not readable as COCO labels: {error}") from error
    photos = [(PureWindowsPath(source).name, source) for source in read_photo_sources(store)]
    ids_by_name, name_counts = dict(labeled_images), Counter(name for name, _ in labeled_images + photos)
    if duplicate_name := next((name for name, _ in photos if name in ids_by_name and name_counts[name] > 2), None):
        raise DatasetError(f"{labels}: photos are matched by name, and more than one is called {duplicate_name}")
    if not (image_ids := {source: ids_by_name[name] for name, source in photos if name in ids_by_name}):
        raise DatasetError(f"{labels}: it lists none of this mission's photos")
    return image_ids, {kind: kinds.get(kind, default_category_id) for kind in KINDS}
