"""Corrects a feed's poses from its image motion, or widens their accuracy, before they are used for positions."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass, field
from enum import StrEnum

from ..schemas.detection import Box, Kind
from ..schemas.events import Notice, TelemetryNotice
from ..schemas.pose import Pose
from ..schemas.position import Fix
from ..schemas.text import escape_surrogates
from ..schemas.unsearched import UnsearchedReason
from ..schemas.window import Frame, Window
from .attitude_estimation import HEADING_ERROR_DEG, Attitude, FlowSample, estimate_attitude, update_flow_samples
from .ego_motion import MotionSample, measure_motion
from .flight_log import widen_accuracy
from .horizon_attitude import HorizonSample, estimate_attitude_from_horizon, update_horizon_samples
from .pose_offsets import Offset, estimate_height_offset, estimate_yaw_offset
from .projection import compute_ray, is_panorama, locate_box

MAX_SAMPLE_COUNT = 20  # ten seconds of forward flight; a hover adds none, so they outlast it
MAX_POSE_GAP_S = 30.0  # after a longer one, the aircraft may have taken off elsewhere
MAX_STALE_WINDOWS = 20  # ten seconds of decoded video, within which a stream refreshes its whole image
NOTICE_DELAY_WINDOWS = 4  # the first seconds of motion resolve most ambiguities
NOTICE_WIDENING = 2.5  # of the logged standard deviation


class PoseNotice(StrEnum):
    """The conditions that are reported to the crew, once for each feed."""

    PANORAMA = "panorama"
    HEIGHT_CORRECTED = "height_corrected"
    HEIGHT_UNCERTAIN = "height_uncertain"
    YAW_CORRECTED = "yaw_corrected"
    YAW_UNCERTAIN = "yaw_uncertain"
    ANGLES_ESTIMATED = "angles_estimated"


_NOTICE_TEMPLATES = {
    PoseNotice.ANGLES_ESTIMATED: (
        "its log lacks camera angles, so positions are ESTIMATED from the picture's motion while the aircraft moves: "
        "fly faster and tilt the camera down for smaller radii"
    ),
    PoseNotice.PANORAMA: "it looks like a 360° picture, so contacts get the aircraft's position: export a flat view",
    PoseNotice.HEIGHT_CORRECTED: (
        "the picture's motion puts the aircraft about {height_m:+.0f} m from its logged height, and positions allow "
        "for that: check --launch-height and --fov, which `seaspot relocate` can correct"
    ),
    PoseNotice.HEIGHT_UNCERTAIN: (
        "the height above the water is in doubt, so radii are wider: give --launch-height, even if it is 0 "
        "(`seaspot relocate` applies it to this footage), or fly straight over the water for a few seconds"
    ),
    PoseNotice.YAW_CORRECTED: (
        "the picture's motion puts the camera about {yaw_deg:+.0f}° from its logged heading, and positions allow for "
        "that: calibrate the compass and the gimbal"
    ),
    PoseNotice.YAW_UNCERTAIN: (
        "the camera's heading is in doubt, so contacts get a wider radius or the aircraft's position: centre the "
        "gimbal, or fly straight over the water for a few seconds"
    ),
}


@dataclass
class PoseCalibrator:
    """The calibration state of one feed. It takes windows in order, and is serializable."""

    samples: list[MotionSample] = field(default_factory=list)
    flow_samples: list[FlowSample] = field(default_factory=list)  # only while the log lacks an angle
    horizon_samples: list[HorizonSample] = field(default_factory=list)  # likewise
    last_frame: Frame | None = None  # the latest that had a pose
    next_sequence: int | None = None  # of the window whose first frame directly follows it
    # The poses whose scene the image may still show: one for each window since the last undamaged one, inclusive.
    scene_poses: list[Pose] = field(default_factory=list)
    notice_counts: dict[PoseNotice, int] = field(default_factory=dict)  # consecutive windows with each condition
    sent_notices: list[PoseNotice] = field(default_factory=list)

    def calibrate_window(self, window: Window) -> tuple[Window, list[Notice]]:
        """Returns `window` with corrected poses, and the notices that have become due."""
        self.observe_window(window)
        if (pose := window.middle_pose) is None:
            return window, []
        height, yaw = estimate_height_offset(pose, self.samples), estimate_yaw_offset(pose, self.samples)
        frames = tuple(replace(frame, pose=frame.pose and _correct(frame.pose, height, yaw)) for frame in window.frames)
        if window.unsearched_reason is UnsearchedReason.DAMAGED and not window.is_photo:
            # A decoder conceals lost data with the earlier scene, so an object may lie where an earlier pose puts it.
            scene_poses = [_correct(scene_pose, height, yaw) for scene_pose in self.scene_poses]
            frames = tuple(
                replace(frame, pose=frame.pose and widen_accuracy(frame.pose, scene_poses)) for frame in frames
            )
        conditions = _list_conditions(window, pose, height, yaw)
        window = replace(window, frames=frames)
        corrected_pose = window.middle_pose or pose
        attitude = estimate_attitude_from_horizon(window, corrected_pose, self.horizon_samples)
        if attitude := attitude or estimate_attitude(window, corrected_pose, self.flow_samples):
            window, conditions = _fill_missing_angles(window, pose, attitude), [PoseNotice.ANGLES_ESTIMATED]
        texts = [
            _NOTICE_TEMPLATES[notice].format(height_m=height.value, yaw_deg=yaw.value)
            for notice in self._select_due_notices(conditions, window.is_photo)
        ]
        source = escape_surrogates(window.source)
        return window, [TelemetryNotice(source, text, is_urgent=True) for text in texts]

    def observe_window(self, window: Window) -> None:
        """Adds the window's image motion to the evidence."""
        frames_with_pose = [frame for frame in window.frames if frame.pose]
        if window.is_photo or not (pose := window.middle_pose):
            return
        if self.last_frame and abs(window.start_s - self.last_frame.time_s) > MAX_POSE_GAP_S:
            self.samples.clear()
        previous = (self.last_frame,) if self.last_frame and window.sequence == self.next_sequence else ()
        # Land is at another height than the water, and a degraded image may not move with either.
        shows_water = window.unsearched_reason in (None, UnsearchedReason.TOO_HIGH, UnsearchedReason.THERMAL)
        if shows_water and (sample := measure_motion(window, (*previous, *window.frames))):
            self.samples = [*self.samples, sample][-MAX_SAMPLE_COUNT:]
        if shows_water and (pose.yaw_deg is None or pose.pitch_deg is None):
            is_continuous = previous and all(frame.motion.is_reliable for frame in window.frames)
            earlier_samples = self.flow_samples if is_continuous else []
            self.flow_samples = update_flow_samples(earlier_samples, window, (*previous, *window.frames))
            earlier_horizons = self.horizon_samples if previous else []
            self.horizon_samples = update_horizon_samples(earlier_horizons, window, (*previous, *window.frames))
        else:
            self.flow_samples, self.horizon_samples = [], []
        self.last_frame = frames_with_pose[-1]
        is_damaged = window.unsearched_reason is UnsearchedReason.DAMAGED
        earlier_poses = self.scene_poses[-MAX_STALE_WINDOWS:] if is_damaged else []
        self.scene_poses = [*earlier_poses, *filter(None, [self.last_frame.pose])]
        self.next_sequence = window.sequence + 1 if window.frames[-1].pose else None

    def _select_due_notices(self, conditions: list[PoseNotice], is_photo: bool) -> list[PoseNotice]:
        self.notice_counts = {notice: self.notice_counts.get(notice, 0) + 1 for notice in conditions}
        due_notices = [
            notice
            for notice, count in self.notice_counts.items()
            if notice not in self.sent_notices
            and (is_photo or notice is PoseNotice.PANORAMA or count >= NOTICE_DELAY_WINDOWS)
        ]
        self.sent_notices += due_notices
        return due_notices


def locate_in_last_window(
    windows: Sequence[Window], frame_number: int, box: Box, kind: Kind | None = None
) -> Fix | None:
    """Locates `box` in a frame of the last of a feed's consecutive `windows`. None if that frame has no pose."""
    calibrator = PoseCalibrator()
    for window in windows[:-1]:
        calibrator.observe_window(window)
    window, _ = calibrator.calibrate_window(windows[-1])
    pose = next((frame.pose for frame in window.frames if frame.number == frame_number), None)
    return pose and locate_box(window, pose, box, kind)


def _correct(pose: Pose, height: Offset, yaw: Offset) -> Pose:
    if (height, yaw) == ((0, pose.accuracy.height_m), (0, pose.accuracy.yaw_deg)):
        return pose
    return replace(
        pose,
        height_m=None if pose.height_m is None else pose.height_m + height.value,
        yaw_deg=None if pose.yaw_deg is None else (pose.yaw_deg + yaw.value) % 360,
        accuracy=pose.accuracy._replace(height_m=height.sigma, yaw_deg=yaw.sigma),
    )


def _fill_missing_angles(window: Window, logged_pose: Pose, attitude: Attitude) -> Window:
    def fill_pose(pose: Pose) -> Pose:
        yaw_deg, pitch_deg, accuracy, rates = pose.yaw_deg, pose.pitch_deg, pose.accuracy, pose.rates
        if pitch_deg is None:
            pitch_deg, accuracy = attitude.pitch_deg, accuracy._replace(tilt_deg=attitude.pitch_error_deg)
            if pose.roll_deg is None:
                pose = replace(pose, roll_deg=attitude.roll_deg)
        if yaw_deg is None and pose.heading_deg is not None:
            yaw_deg, accuracy = pose.heading_deg, accuracy._replace(yaw_deg=HEADING_ERROR_DEG)
        elif yaw_deg is None:
            yaw_deg = (attitude.yaw_deg + attitude.yaw_rate_deg_s * (pose.time_s - window.frames[-1].time_s)) % 360
            accuracy, rates = (
                accuracy._replace(yaw_deg=attitude.yaw_error_deg),
                rates._replace(yaw_deg_s=attitude.yaw_rate_deg_s),
            )
        return replace(pose, yaw_deg=yaw_deg, pitch_deg=pitch_deg, accuracy=accuracy, rates=rates)

    is_missing = {
        "heading": logged_pose.yaw_deg is None and logged_pose.heading_deg is None,
        "pitch": logged_pose.pitch_deg is None,
    }
    frames = tuple(replace(frame, pose=frame.pose and fill_pose(frame.pose)) for frame in window.frames)
    return replace(window, frames=frames, estimated_angles=tuple(name for name in is_missing if is_missing[name]))


def _list_conditions(window: Window, pose: Pose, height: Offset, yaw: Offset) -> list[PoseNotice]:
    if is_panorama(window, pose):
        return [PoseNotice.PANORAMA]
    if pose.height_m is None or compute_ray(window, pose, 0, 0) is None:
        return []  # the log's problems already name the missing field
    conditions = []
    if height.value:
        conditions.append(PoseNotice.HEIGHT_CORRECTED)
    elif height.sigma > NOTICE_WIDENING * pose.accuracy.height_m:
        conditions.append(PoseNotice.HEIGHT_UNCERTAIN)
    if yaw.value:
        conditions.append(PoseNotice.YAW_CORRECTED)
    elif yaw.sigma > NOTICE_WIDENING * pose.accuracy.yaw_deg:
        conditions.append(PoseNotice.YAW_UNCERTAIN)
    return conditions
