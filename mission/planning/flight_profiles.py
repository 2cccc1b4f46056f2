"""The combinations of height, gimbal pitch and speed that a plan chooses from, each with its POD."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ...geo.planning.camera import Camera, Swath
from ...schemas.plan import MIN_HEIGHT_M, PlanSettings, PodLimit
from ...schemas.pod import TARGET_SIZES_M, PodCurve, PodProfile, compute_pixels_per_m
from ...schemas.window import ImageConditions

PITCHES_DEG = (-90, -75, -60, -45)
# A swimmer is hidden by a wave for about a second, and a whitecap lasts for three.
DWELL_TIMES_S = (3, 4, 6)
SPEED_STEP_MPS = 0.5
MAX_FINE_HEIGHT_M = 60  # heights are multiples of 1 m up to this, and of 5 m above it
MIN_LIMITING_LOSS = 0.05  # of one pass's POD, from which a cause is named as its limit


class PassModel(NamedTuple):
    """The POD of one pass, as the map will compute it."""

    curve: PodCurve
    target: str
    conditions: ImageConditions | None = None  # None for the curve's default
    is_low_sensitivity: bool = False

    def compute_pod(self, pixels_per_m: float, dwell_s: float) -> float:
        pod = self.curve.compute_pass_pod(self.target, pixels_per_m, dwell_s * self.curve.fps, self.conditions)
        return float(PodProfile(self.curve, self.is_low_sensitivity).apply_sensitivity(pod))

    def find_limit(self, size_px: float) -> PodLimit:
        """Returns why a pass that shows the target at `size_px` finds no more."""
        pixels_per_m, dwell_s = size_px / TARGET_SIZES_M[self.target], max(DWELL_TIMES_S)
        pod = self.compute_pod(pixels_per_m, dwell_s)
        losses = {
            PodLimit.TARGET_SIZE: self.compute_pod(math.inf, dwell_s) - pod,
            PodLimit.CONDITIONS: self._replace(conditions=None).compute_pod(pixels_per_m, dwell_s) - pod,
            PodLimit.SENSITIVITY: self._replace(is_low_sensitivity=False).compute_pod(pixels_per_m, dwell_s) - pod,
            PodLimit.DETECTOR: MIN_LIMITING_LOSS,
        }
        return max(losses, key=losses.__getitem__)


class FlightProfile(NamedTuple):
    height_m: float
    pitch_deg: float
    speed_mps: float
    swath: Swath
    target_size_px: float
    pass_pod: float  # of one pass, for a target in the swath

    @property
    def sweep_rate_m2ps(self) -> float:
        return self.swath.width_m * self.speed_mps


def list_flight_profiles(model: PassModel, camera: Camera, settings: PlanSettings) -> list[FlightProfile]:
    """Returns the profiles within the limits of `settings`, highest sweep rate first."""
    min_height_m, max_height_m = math.ceil(settings.launch_height_m + MIN_HEIGHT_M), math.floor(settings.max_height)
    heights_m = [
        height_m
        for height_m in range(min_height_m, max_height_m + 1)
        if height_m <= MAX_FINE_HEIGHT_M or height_m % 5 == 0 or height_m in (min_height_m, max_height_m)
    ]
    profiles = []
    for pitch_deg, height_m, dwell_s in itertools.product(PITCHES_DEG, heights_m, DWELL_TIMES_S):
        if not camera.is_below_horizon(pitch_deg):
            continue
        near_m, far_m = camera.compute_view_limits_m(height_m, pitch_deg)
        speed_mps = min(settings.max_speed, (far_m - near_m) / dwell_s // SPEED_STEP_MPS * SPEED_STEP_MPS)
        if speed_mps:
            swath = camera.compute_swath(height_m, pitch_deg, speed_mps * dwell_s)
            pixels_per_m = float(compute_pixels_per_m(camera.focal_px, height_m, swath.max_depth_m))
            pass_pod, size_px = model.compute_pod(pixels_per_m, dwell_s), pixels_per_m * TARGET_SIZES_M[model.target]
            profiles.append(FlightProfile(height_m, pitch_deg, speed_mps, swath, size_px, pass_pod))
    return sorted(profiles, key=lambda profile: (-profile.sweep_rate_m2ps, -profile.pass_pod))


def find_quickest_profile(profiles: Sequence[FlightProfile], pod_tolerance: float) -> FlightProfile:
    """Returns the first of `profiles` whose POD is above 0 and within `pod_tolerance` of the highest."""
    min_pod = max(profile.pass_pod for profile in profiles) - pod_tolerance
    return next((profile for profile in profiles if profile.pass_pod > max(min_pod, 0)), profiles[0])
