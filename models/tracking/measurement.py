"""Converts a window's sightings to Kalman measurements."""

from dataclasses import dataclass

from ...geo.projection import locate_window
from ...geo.similarity_transform import compute_transforms_to_last_frame
from ...schemas.detection import Sighting
from ...schemas.position import Fix
from ...schemas.window import Frame, Window
from .context import StepContext


@dataclass(frozen=True)
class Measurement:
    """A least-squares line through one sighting's detections, as x + iy in the pixels of the window's last frame."""

    index: int  # into the window's sightings
    sighting: Sighting
    score: float
    support: float  # the fraction of the frames in which its detector found it
    frame: Frame  # of its best detection
    fix: Fix | None  # of that detection, if it is on the sea
    position: complex  # at its mean time
    lag_s: float  # from its mean time to the last frame
    velocity: complex
    time_spread_s2: float  # the sum of squared times from the mean: the velocity's precision
    size_px: float
    first_s: float
    last_s: float
    first_clock_s: float  # `StepContext.unknown_clock_s` at its first detection
    last_clock_s: float
    frames_since_first: int  # the frames from its first detection to the window's end

    @property
    def first_center(self) -> complex:
        """In the pixels of its own frame."""
        return complex(*self.sighting.detections[0].box.center)

    @property
    def last_center(self) -> complex:
        """In the pixels of its own frame."""
        return complex(*self.sighting.detections[-1].box.center)


def build_measurements(window: Window, context: StepContext) -> list[Measurement]:
    """Leaves out a sighting that spans a jump of the image, since its two parts may be different objects."""
    transforms, _ = compute_transforms_to_last_frame(window.frames)
    frame_indexes = {frame.number: index for index, frame in enumerate(window.frames)}
    fixes = _locate_sightings(window, context)
    measurements = []
    for index, sighting in enumerate(window.sightings):
        detections = sighting.detections
        first_frame, last_frame = detections[0].frame, detections[-1].frame
        if any(first_frame < jump_frame <= last_frame for jump_frame in context.jump_frames):
            continue
        times = [window.frames[frame_indexes[detection.frame]].time_s for detection in detections]
        positions = [transforms[detection.frame](complex(*detection.box.center)) for detection in detections]
        sizes = sorted(transforms[detection.frame].zoom * detection.box.size for detection in detections)
        mean_s, mean_position = sum(times) / len(times), sum(positions) / len(positions)
        time_spread_s2 = sum((time_s - mean_s) ** 2 for time_s in times) + 1e-9
        moment = sum((time_s - mean_s) * (xy - mean_position) for time_s, xy in zip(times, positions, strict=True))
        measurements.append(
            Measurement(
                index=index,
                sighting=sighting,
                score=sighting.score,
                support=1.0 if sighting.best.detector == "region" else sighting.support,
                frame=window.frames[frame_indexes[sighting.best.frame]],
                fix=fixes.get(index),
                position=mean_position,
                lag_s=window.frames[-1].time_s - mean_s,
                velocity=moment / time_spread_s2,
                time_spread_s2=time_spread_s2,
                size_px=max(sizes[len(sizes) // 2], 1.0),
                first_s=times[0],
                last_s=times[-1],
                first_clock_s=context.unknown_clock_s[first_frame],
                last_clock_s=context.unknown_clock_s[last_frame],
                frames_since_first=len(window.frames) - frame_indexes[first_frame],
            )
        )
    return measurements


def _locate_sightings(window: Window, context: StepContext) -> dict[int, Fix]:
    """The sea fixes by sighting index. A stale image has none, since the pose has moved on without it."""
    if window.estimated_angles:  # they derive from the image motion, so they are no independent evidence of identity
        return {}
    if not window.sightings or context.jump_frames or context.stale_s > context.config.identity.min_jump_s:
        return {}
    located = locate_window(window, context.config.threshold)
    return {index: fix for index, fix in enumerate(located.fixes if located else ()) if fix and fix.kind == "sea"}
