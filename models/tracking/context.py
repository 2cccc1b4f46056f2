"""The time and camera motion of one tracker step. Positions are x + iy in the pixels of the window's last frame."""

import math
from dataclasses import dataclass
from itertools import pairwise

from ...geo.similarity_transform import SimilarityTransform, compute_transforms_to_last_frame
from ...schemas.unsearched import UnsearchedReason
from ...schemas.window import Frame, Window
from .config import TrackerConfig
from .state import TrackerHistory

# A decoder that has lost a reference frame goes on showing the old scene, as a frozen relay does.
STALE_IMAGE_REASONS = UnsearchedReason.FROZEN, UnsearchedReason.DAMAGED
MAX_REPEAT_MOTION_PX = 0.02  # live water moves more than this between frames, even under a fixed camera


@dataclass(frozen=True)
class StepContext:
    """Covers the interval from the previous analyzed frame to the window's last frame."""

    config: TrackerConfig
    width: int
    height: int
    time_s: float  # of the last frame
    elapsed_s: float
    dropout_s: float  # the step to the first frame, if frames are missing from it
    frame_interval_s: float  # the evidence that each frame gives
    frame_count: int
    camera_motion: SimilarityTransform
    unknown_motion_s: float  # the time for which the camera's motion is unknown
    unknown_clock_s: dict[int, float]  # by frame number: that time, summed from the feed's start
    jump_frames: tuple[int, ...]  # the first current frame after each run of stale ones
    stale_s: float  # how far the last frame's image may lag behind the camera
    had_unknown_motion: bool  # in the previous step
    pan_px_per_s: float  # the camera's speed when it was last known
    roughness: float  # from 0, with no transient tracks, to 1

    @property
    def end_clock_s(self) -> float:
        return max(self.unknown_clock_s.values())

    def contains(self, position: complex, margin_px: float = 0) -> bool:
        x, y = position.real, position.imag
        return margin_px <= x <= self.width - margin_px and margin_px <= y <= self.height - margin_px


def build_step_context(window: Window, history: TrackerHistory, config: TrackerConfig) -> StepContext:
    """`window` must have a frame."""
    times = [frame.time_s for frame in window.frames]
    previous_s = times[0] if history.time_s is None else history.time_s
    steps = [max(later - earlier, 0.0) for earlier, later in pairwise([previous_s, *times])]
    # The first step may span a dropout, so it sets the interval only if there is no other.
    interval_s = (
        (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else steps[0] or window.end_s - window.start_s
    )

    # A stale image registers well with the one before it, whatever the camera does. The motion that it hides appears as
    # one jump, so the stale time is added to the step that ends it, even if that step happens to register.
    clock_s, stale_s, clocks, jump_frames = history.unknown_clock_s, history.stale_s, {}, []
    is_stale_window = window.unsearched_reason in STALE_IMAGE_REASONS
    for step_s, frame in zip(steps, window.frames, strict=True):
        # Across a dropout, registration measures the travel of the waves as much as the camera's.
        is_measured = frame.motion.is_reliable and step_s <= config.identity.max_regular_step_s
        is_jump = stale_s > config.identity.min_jump_s
        if is_measured and (is_stale_window or _is_repeated_image(frame, window.width)):
            stale_s += step_s
        else:
            if is_jump:
                jump_frames.append(frame.number)
            if is_jump or not is_measured:
                clock_s += step_s + stale_s
            stale_s = step_s if is_stale_window else 0.0
        clocks[frame.number] = clock_s

    return StepContext(
        config=config,
        width=window.width,
        height=window.height,
        time_s=times[-1],
        elapsed_s=sum(steps),
        dropout_s=steps[0] if steps[0] > config.identity.max_regular_step_s else 0.0,
        frame_interval_s=min(max(interval_s, 1e-3), config.score.max_frame_interval_s),
        frame_count=len(times),
        camera_motion=compute_transforms_to_last_frame(window.frames)[1],
        unknown_motion_s=clock_s - history.unknown_clock_s,
        unknown_clock_s=clocks,
        jump_frames=tuple(jump_frames),
        stale_s=stale_s,
        had_unknown_motion=history.had_unknown_motion,
        pan_px_per_s=history.pan_px_per_s,
        roughness=min(history.transient_count / config.score.rough_sea_transient_count, 1),
    )


def _is_repeated_image(frame: Frame, width: int) -> bool:
    motion = SimilarityTransform.from_affine(frame.motion.affine)
    return abs(motion.factor - 1) * width + abs(motion.shift) < MAX_REPEAT_MOTION_PX


def advance_history(history: TrackerHistory, context: StepContext) -> TrackerHistory:
    score_config, center = context.config.score, complex(context.width, context.height) / 2
    known_s = context.elapsed_s - context.unknown_motion_s
    is_new_scene = context.unknown_motion_s > context.config.identity.max_unknown_motion_s
    transient_count = min(history.transient_count, 2 * score_config.rough_sea_transient_count)
    return TrackerHistory(
        time_s=context.time_s,
        scene_duration_s=(0.0 if is_new_scene else history.scene_duration_s)
        + context.frame_count * context.frame_interval_s,
        had_unknown_motion=context.unknown_motion_s > 0,
        unknown_clock_s=context.end_clock_s,
        stale_s=context.stale_s,
        pan_px_per_s=abs(context.camera_motion(center) - center) / known_s
        if known_s > 1e-3
        else history.pan_px_per_s / 2,
        transient_count=transient_count * math.exp(-context.elapsed_s / score_config.transient_memory_s),
    )
