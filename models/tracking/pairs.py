"""The geometry of every pair of a track and a measurement."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..ops.assignment import compute_incompatibility_mask
from .context import StepContext
from .kalman import compute_box_variance
from .measurement import Measurement
from .track import Track


@dataclass(frozen=True)
class PairGeometry:
    """Each array broadcasts to a row for each track and a column for each measurement."""

    offset: np.ndarray  # from the predicted position to the measured one, as x + iy
    image_offset: np.ndarray  # the same for constant velocity in the image. NaN where that is unknown or not needed
    is_extrapolated: np.ndarray  # `offset` is `image_offset`, as that is the smaller
    variance: np.ndarray  # of each component of `offset`
    track_size: np.ndarray
    measured_size: np.ndarray
    interval_s: np.ndarray  # from the track's last detection to the measurement's first
    unknown_motion_s: np.ndarray  # the time of unknown camera motion between those two
    is_lost: np.ndarray
    becomes_person: np.ndarray  # the measurement is a person, and the track is not
    is_incompatible: np.ndarray  # by size and kind

    @property
    def size(self) -> np.ndarray:
        return np.maximum(self.track_size, self.measured_size)


def compute_pair_geometry(
    tracks: Sequence[Track], measurements: Sequence[Measurement], context: StepContext
) -> PairGeometry:
    means = np.array([track.filter.x for track in tracks], np.float32)
    position, velocity = means.view(np.complex64).transpose(1, 0, 2)
    pp, pv, _, vv = stack_columns([track.filter.P.ravel() for track in tracks])[..., None]
    track_size = stack_columns([track.size_px for track in tracks])[:, None]
    measured_position, measured_velocity = np.array([(m.position, m.velocity) for m in measurements], np.complex64).T
    lag, measured_size, support = stack_columns([(m.lag_s, m.size_px, m.support) for m in measurements])
    # Times stay in double precision: a feed can be days old.
    last = [track.last_detection for track in tracks]
    last_s, last_clock_s = np.array([(detection.time_s, detection.unknown_clock_s) for detection in last]).T[..., None]
    first_s, first_clock_s = np.array([(m.first_s, m.first_clock_s) for m in measurements]).T
    interval_s = first_s - last_s

    offset = measured_position - (position - lag * velocity)
    variance = np.maximum(pp - 2 * lag * pv + lag**2 * vv, 0)
    variance = variance + compute_box_variance(np.maximum(track_size, measured_size), context.config.kalman)
    if context.unknown_motion_s:
        # A sighting that moves fast through the frame indicates an unmeasured pan.
        pan_px_per_s = np.abs(measured_velocity - velocity) * (support > 0.5) * (context.frame_count > 1)
        variance += (pan_px_per_s * min(context.unknown_motion_s, 1) / 2) ** 2
    image_offset, is_extrapolated = np.full(offset.shape, np.nan), np.zeros(offset.shape, bool)
    if context.unknown_motion_s or context.had_unknown_motion or context.frame_count == 1:
        # The filter takes unknown motion for none or for the target's own, and with one frame a window it learns a
        # velocity slowly. The other hypothesis is constant velocity in the image.
        image_offset = _extrapolate_image_offsets(tracks, measurements, interval_s)
        is_recent = interval_s <= context.config.identity.max_unknown_motion_s
        is_extrapolated = is_recent & (np.abs(image_offset) < np.abs(offset))
        offset = np.where(is_extrapolated, image_offset, offset)

    track_is_person = np.array([[track.kind == "person"] for track in tracks])
    is_person = np.array([measurement.sighting.best.kind == "person" for measurement in measurements])
    undetected_s = context.time_s - context.elapsed_s + context.dropout_s - last_s
    return PairGeometry(
        offset=offset,
        image_offset=image_offset,
        is_extrapolated=is_extrapolated,
        variance=variance,
        track_size=track_size,
        measured_size=measured_size,
        interval_s=interval_s,
        unknown_motion_s=first_clock_s - last_clock_s,
        is_lost=undetected_s > context.config.association.lost_after_s,
        becomes_person=is_person & ~track_is_person,
        is_incompatible=compute_incompatibility_mask(track_size, track_is_person, measured_size, is_person),
    )


def stack_columns(rows: Sequence[float | Sequence[float] | np.ndarray]) -> np.ndarray:
    return np.array(rows, np.float32).T


def _extrapolate_image_offsets(
    tracks: Sequence[Track], measurements: Sequence[Measurement], interval_s: np.ndarray
) -> np.ndarray:
    """The offsets if each track moved through the image at its last velocity, or at the tracks' median if nearer.

    They are NaN where neither velocity is known.
    """
    last = [track.last_detection for track in tracks]
    center = np.array([[complex(*detection.center)] for detection in last])
    velocity = np.array([[complex(*detection.image_velocity or (np.nan, 0))] for detection in last])
    displacement = np.array([measurement.first_center for measurement in measurements]) - center
    offset = displacement - velocity * interval_s
    is_reliable = np.array([track.score.is_confirmed for track in tracks]) & ~np.isnan(velocity[:, 0])
    if not is_reliable.any():
        return offset
    median = complex(np.median(np.real(velocity[is_reliable])), np.median(np.imag(velocity[is_reliable])))
    median_offset = displacement - median * interval_s
    return np.where(np.abs(offset) < np.abs(median_offset), offset, median_offset)
