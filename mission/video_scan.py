"""Reads what a scan reported for one video, to compare it with labels."""

from ..models.training.datasets.mot import MotBox
from ..models.training.evaluation.tracking_metrics import VideoScan
from .exports.mot import read_smoothed_boxes
from .store.connection import Store
from .store.contacts import read_contacts
from .store.tracks import read_track_row
from .store.windows import read_windows


def read_video_scan(store: Store, feed: str) -> VideoScan:
    """A contact's alert time is the end of the window that confirmed it, so it excludes the time spent computing."""
    windows = list(read_windows(store, feed))
    alert_times_s = {}
    for contact in read_contacts(store):
        rows = (read_track_row(store, track.key) for track in contact.tracks if track.feed == feed)
        if sequences := [row.confirmed_at_sequence for row in rows if row.confirmed_at_sequence is not None]:
            alert_times_s[contact.id] = windows[min(*sequences, len(windows) - 1)].end_s
    boxes = [MotBox(row.frame, row.contact, row.box) for row in read_smoothed_boxes(store, feed)]
    return VideoScan(
        [box for box in boxes if box.id in alert_times_s],
        alert_times_s,
        {frame.number: frame.time_s for window in windows for frame in window.frames},
        sum(window.end_s - window.start_s for window in windows if window.frames),
    )
