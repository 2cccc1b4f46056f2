"""Assembles sampled frames into a frame batch, recorded or live, and decides whether its window counts as searched."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...geo.flight_log import FlightLog
from ...schemas.clip import Projection
from ...schemas.frame_batch import FrameBatch
from ...schemas.image import YuvImage
from ...schemas.unsearched import UnsearchedReason
from ...schemas.window import Frame, Window
from .frame_decoder import DecodedFrame
from .freeze import FreezeDetector, Freshness
from .limits import MIN_SIDE_PX
from .video import get_quarter_turns, to_yuv_image


@dataclass(frozen=True)
class Sample:
    """A frame that was selected for analysis. If it was lost it has no image, and `reason` gives the cause."""

    number: int
    time_s: float
    reason: UnsearchedReason | None = None
    image: YuvImage | None = None
    projection: Projection = Projection()  # of the upright image
    freshness: Freshness = Freshness.CHANGED


def make_sample(
    decoded: DecodedFrame,
    number: int,
    time_s: float,
    projection: Projection,
    freeze_detector: FreezeDetector | None,
    quarter_turns: int = 0,
) -> Sample:
    """Converts a decoded frame to a sample. `quarter_turns` is the container's rotation, if the frame has none."""
    frame = decoded.frame
    if min(frame.width, frame.height) < MIN_SIDE_PX:
        return Sample(number, time_s, UnsearchedReason.TOO_SMALL)
    quarter_turns = quarter_turns or get_quarter_turns(frame)
    image, freshness = to_yuv_image(frame, quarter_turns), Freshness.CHANGED
    if freeze_detector:
        freshness = freeze_detector.classify_frame(image, number, time_s, decoded.gop_index)
    if quarter_turns % 2:
        projection = replace(projection, pixel_aspect=1 / projection.pixel_aspect)
    reason = UnsearchedReason.DAMAGED if decoded.is_damaged else None
    return Sample(number, time_s, reason, image, projection, freshness)


def assemble_frame_batch(
    window: Window, samples: Sequence[Sample], log: FlightLog, next_sample: Sample | None = None
) -> FrameBatch:
    """Adds `samples` to `window`. It is searched only if it has some, and none is lost, damaged or frozen.

    `next_sample`, if available, shows whether a repeat at the end of the window is the start of a freeze.
    """
    freshness = [sample.freshness for sample in samples]
    if next_sample and freshness[-1:] == [Freshness.REPEATED]:
        freshness.append(next_sample.freshness)
    is_frozen = Freshness.FROZEN in freshness
    # A repeat is no new evidence, and its pose is of a later time. But a feed that starts with a still image has no
    # other frames, so its first window is analyzed whole: an object in that image must still raise a contact.
    drops_repeats = is_frozen and not (Freshness.FIRST in freshness and Freshness.CHANGED not in freshness)
    analyzed = [
        sample
        for sample in samples
        if sample.image and (not drops_repeats or sample.freshness in (Freshness.FIRST, Freshness.CHANGED))
    ]
    images = tuple(sample.image for sample in analyzed if sample.image)
    window = replace(
        window,
        frames=tuple(
            Frame(sample.number, sample.time_s, pose=log.interpolate_pose(sample.time_s)) for sample in analyzed
        ),
        frames_dropped=window.frames_dropped + len(samples) - len(analyzed),
    )
    if images:
        window = replace(window, width=images[-1].width, height=images[-1].height, **vars(analyzed[-1].projection))
    reason = next((sample.reason for sample in samples if sample.reason), None)
    reason = reason or (UnsearchedReason.FROZEN if is_frozen else None if samples else UnsearchedReason.NO_FRAMES)
    return FrameBatch(window, images).mark_unsearched(reason)
