"""Writes reviewed contacts as a COCO training set."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ...schemas.contact import BestDetection, Contact
from ...schemas.detection import Box
from ...schemas.errors import NotFoundError
from ...schemas.image import encode_jpeg
from ...schemas.settings.export import ExportSettings
from ..store.connection import Store
from ..store.contacts import read_contacts
from ..store.feeds import read_min_scores
from ..store.windows import read_windows
from .coco_results import CATEGORY_IDS
from .source_frames import SourceFrameReader, read_contact_boxes

# An operator reviewed only a contact's surroundings. The rest of the frame may hold a missed object.
MIN_CROP_SIDE_PX = 640
# A manual contact has a position and no size, so this square around it is neither an object nor background.
MANUAL_REGION_SIDE_PX = 256


def write_training_set(store: Store, directory: Path, settings: ExportSettings) -> list[str]:
    """Writes an image of each track of each reviewed contact into the new `directory`. Returns warnings."""
    contacts = {contact.id: contact for contact in read_contacts(store)}
    reviewed = [
        (contact, track) for contact in contacts.values() if contact.status != "unreviewed" for track in contact.tracks
    ]
    if not reviewed:
        raise NotFoundError("no contact has been confirmed or dismissed yet, so there is nothing to learn from")
    (directory / "images").mkdir(parents=True)
    min_scores = read_min_scores(store)
    reader, images, annotations, fallback_count = SourceFrameReader(store), [], [], 0
    for contact, track in reviewed:
        evidence, name = track.evidence, f"{contact.id}-{len(images) + 1}.jpg"
        if image := reader.read_source_frame(evidence):
            crop_box = _compute_crop_box(evidence)
            left, top, width, height = map(int, crop_box)
            bgr = image.to_bgr()[top : top + height, left : left + width]
        else:
            crop_box, bgr = evidence.thumbnail_box, reader.decode_thumbnail(evidence)
            fallback_count += 1
        if bgr is None:
            continue
        (directory / "images" / name).write_bytes(encode_jpeg(bgr))
        size = {"width": bgr.shape[1], "height": bgr.shape[0]}
        images.append({"id": len(images) + 1, "file_name": name, **size, "group": f"contact {contact.id}"})
        scale, min_score = bgr.shape[1] / crop_box.width, min_scores.get(evidence.feed, 0)
        for label in _build_annotations(store, evidence, contacts, crop_box, scale, min_score):
            annotations.append({"id": len(annotations) + 1, "image_id": len(images), **label})
    categories = [{"id": category_id, "name": kind} for kind, category_id in CATEGORY_IDS.items()]
    info = {"description": "Contacts reviewed in a seaspot mission", "version": "1"}
    labels = {"info": info, "images": images, "annotations": annotations, "categories": categories}
    (directory / "labels.json").write_text(json.dumps(labels), encoding="utf-8")
    warnings = []
    if fallback_count:
        warnings.append(
            f"the footage of {fallback_count} of {len(reviewed)} tracks is not there, so only close-ups were used"
        )
    if manual_count := sum(contact.verdict == "confirmed" and _is_manual(contact) for contact, _ in reviewed):
        warnings.append(
            f"contacts added by hand, which have no box: {manual_count}. "
            "Training ignores the region around each until you replace it with a box in labels.json"
        )
    return warnings


def _is_manual(contact: Contact) -> bool:
    return contact.detector_score is None


def _compute_crop_box(evidence: BestDetection) -> Box:
    side = round(max(MIN_CROP_SIDE_PX, evidence.thumbnail_box.width))
    frame = np.array([evidence.width, evidence.height])
    size = np.minimum(side, frame)
    corner = np.clip(np.round(np.array(evidence.detection.box.center) - size / 2), 0, frame - size)
    return Box(*corner.tolist(), *size.tolist())


def _build_annotations(
    store: Store, evidence: BestDetection, contacts: dict[int, Contact], crop_box: Box, scale: float, min_score: float
) -> list[dict[str, Any]]:
    """Labels confirmed contacts as objects and unreviewed detections as ignored. Dismissed ones are background."""
    boxes = read_contact_boxes(store, next(read_windows(store, evidence.feed, evidence.sequence, 1)))
    contact_ids_in_frame = {
        contact_id for detection, contact_id in boxes if detection.frame == evidence.detection.frame
    }
    labels = []
    for detection, contact_id in boxes:
        contact, is_in_frame = contacts.get(contact_id or 0), detection.frame == evidence.detection.frame
        # A contact missed in this frame is still near where the others show it, and must not pass for background.
        is_relevant = (
            (is_in_frame or contact_id not in contact_ids_in_frame)
            if contact
            else is_in_frame and detection.score >= min_score
        )
        box, is_object = detection.box, is_in_frame and contact and contact.verdict == "confirmed"
        if contact and _is_manual(contact):
            box, is_object = Box.from_center(*box.center, MANUAL_REGION_SIDE_PX, MANUAL_REGION_SIDE_PX), False
        corners = np.array([box[:2], np.add(box[:2], box[2:])]) - crop_box[:2]
        low, high = np.clip(corners, 0, crop_box[2:]) * scale
        if is_relevant and not (contact and contact.status == "dismissed") and min(high - low) >= 1:
            labels.append(
                {
                    "category_id": CATEGORY_IDS[(contact or detection).kind],
                    "bbox": np.round([*low, *(high - low)], 1).tolist(),
                    "area": round(float(np.prod(high - low)), 1),
                    "iscrowd": int(not is_object),
                }
            )
    return labels
