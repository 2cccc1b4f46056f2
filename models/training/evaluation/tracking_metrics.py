"""Scores a scan of labelled video: objects found, the time to their first alerts, false contacts and HOTA."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...ops.boxes import compute_iou, contains_center
from ..datasets.mot import MotBox
from .detection_metrics import SLACK_PX
from .hota import FrameOverlaps, HotaSums, compute_hota, compute_hota_sums
from .intervals import Interval, compute_proportion_interval, compute_rate_interval


@dataclass(frozen=True)
class VideoScan:
    """What a scan reported for one video."""

    boxes: Sequence[MotBox]  # of its contacts
    alert_times_s: Mapping[int, float]  # by contact id: the video's time when it was confirmed
    frame_times_s: Mapping[int, float]  # by number, for each frame that was analyzed, in order
    duration_s: float  # of the windows that were analyzed


@dataclass(frozen=True)
class VideoScore:
    duration_s: float
    alert_delays_s: dict[int, float | None]  # by object id, from its first label; None if it was missed
    false_count: int
    repeat_count: int  # of the contacts on an object that already has one
    hota_sums: HotaSums


@dataclass(frozen=True)
class VideoFigures:
    """The figures of one or more videos. Intervals are 95%. None means that there was nothing to measure."""

    seconds: float
    objects: int
    found: int
    found_interval: Interval  # of the fraction found
    median_alert_s: float | None
    max_alert_s: float | None
    false_contacts: int
    false_per_hour: float
    false_per_hour_interval: Interval
    repeated_contacts: int
    hota: float | None = None
    det_a: float | None = None
    ass_a: float | None = None
    loc_a: float | None = None

    @classmethod
    def from_scores(cls, scores: Sequence[VideoScore]) -> "VideoFigures":
        object_count = sum(len(score.alert_delays_s) for score in scores)
        delays_s = [delay for score in scores for delay in score.alert_delays_s.values() if delay is not None]
        duration_s, false_count = sum(score.duration_s for score in scores), sum(score.false_count for score in scores)
        return cls(
            seconds=duration_s,
            objects=object_count,
            found=len(delays_s),
            found_interval=compute_proportion_interval(len(delays_s), object_count),
            median_alert_s=float(np.median(delays_s)) if delays_s else None,
            max_alert_s=max(delays_s, default=None),
            false_contacts=false_count,
            false_per_hour=3600 * false_count / duration_s,
            false_per_hour_interval=compute_rate_interval(false_count, duration_s / 3600),
            repeated_contacts=sum(score.repeat_count for score in scores),
            **(compute_hota([score.hota_sums for score in scores]) if object_count else {}),
        )


def score_video(labels: Sequence[MotBox], scan: VideoScan) -> VideoScore:
    """Compares `scan` with the video's `labels`. HOTA is over the frames that were analyzed."""
    first_frames = {label.id: label.frame for label in sorted(labels, reverse=True) if not label.is_ignored}
    matches = match_contacts(scan.boxes, labels)
    alert_times_s = defaultdict(list)
    for contact_id, object_id in matches.items():
        if object_id in first_frames:
            alert_times_s[object_id].append(scan.alert_times_s[contact_id])
    numbers, times_s = list(scan.frame_times_s), list(scan.frame_times_s.values())
    delays_s: dict[int, float | None] = dict.fromkeys(sorted(first_frames))
    delays_s |= {
        object_id: max(min(alerts_s) - float(np.interp(first_frames[object_id], numbers, times_s)), 0)
        for object_id, alerts_s in alert_times_s.items()
    }
    labels_by_frame, boxes_by_frame = _group_by_frame(labels), _group_by_frame(scan.boxes)
    overlaps = [_compute_overlaps(labels_by_frame[number], boxes_by_frame[number]) for number in numbers]
    false_count = sum(matches.get(contact_id) is None for contact_id in scan.alert_times_s)
    repeat_count = sum(len(alerts_s) - 1 for alerts_s in alert_times_s.values())
    return VideoScore(scan.duration_s, delays_s, false_count, repeat_count, compute_hota_sums(overlaps))


def match_contacts(boxes: Iterable[MotBox], labels: Iterable[MotBox]) -> dict[int, int | None]:
    """Maps each contact id to the object on which most of its `boxes` are centered, or to None if most are on none."""
    labels_by_frame, votes = _group_by_frame(labels), defaultdict(Counter)
    for box in boxes:
        candidates = labels_by_frame[box.frame]
        label_boxes = [label.box for label in candidates]
        is_hit = contains_center([box.box], label_boxes, SLACK_PX)[0]
        overlaps = np.where(is_hit, compute_iou([box.box], label_boxes)[0], -1)
        votes[box.id][candidates[int(overlaps.argmax())].id if is_hit.any() else None] += 1
    return {contact_id: counts.most_common(1)[0][0] for contact_id, counts in votes.items()}


def _group_by_frame(boxes: Iterable[MotBox]) -> defaultdict[int, list[MotBox]]:
    groups = defaultdict(list)
    for box in boxes:
        groups[box.frame].append(box)
    return groups


def _compute_overlaps(labels: Sequence[MotBox], boxes: Sequence[MotBox]) -> FrameOverlaps:
    """Omits the ignored labels, and each box that overlaps one of them more than it does any other label."""
    iou = compute_iou([label.box for label in labels], [box.box for box in boxes])
    is_ignored = np.array([label.is_ignored for label in labels], bool)
    is_kept = iou[is_ignored].max(axis=0, initial=0) <= iou[~is_ignored].max(axis=0, initial=0)
    track_ids = [box.id for box, keep in zip(boxes, is_kept, strict=True) if keep]
    return FrameOverlaps(
        [label.id for label in labels if not label.is_ignored], track_ids, iou[~is_ignored][:, is_kept]
    )
