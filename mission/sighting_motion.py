"""Extrapolates the motion of a sighting in the image."""

from ..schemas.detection import Sighting
from ..schemas.window import Window


def extrapolate_position(window: Window, sighting: Sighting, time_s: float) -> complex:
    """Returns the sighting's center in pixels at `time_s`, assuming constant image velocity."""
    times = {frame.number: frame.time_s for frame in window.frames}
    first, last = sighting.detections[0], sighting.detections[-1]
    start, end = complex(*first.box.center), complex(*last.box.center)
    span_s = times[last.frame] - times[first.frame]
    return end + (end - start) * (time_s - times[last.frame]) / span_s if span_s else end
