"""A detector's measured probability of detection (POD), and the targets that it applies to. See docs/pod.md."""

import math
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from .errors import ModelError, UnsupportedVersionError
from .window import ImageConditions

CURVE_FILE_NAME = "pod.json"
FORMAT_VERSION = 1
PASS_GAP_S = 20.0  # two views of a point that are closer in time belong to one pass
MIN_PIXELS_PER_M = 8.0  # at a smaller scale, no water counts as searched
MIN_TARGET_SIZE_PX = 4.0  # the smallest that is measured; a smaller target has a POD of 0
REFERENCE_SIZE_PX = 16.0
MAX_CEILING_LOGIT = 3.0  # one pass finds at most 95%: a few individuals who were always found do not show more
MAX_DETECTABILITY_SD = 12.0  # in log-odds; at this, another pass adds almost nothing

TargetKind = Literal["person", "boat"]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _Target(NamedTuple):
    size_m: float  # the side of a square with the area of its bounding box, seen from above
    kind: TargetKind  # the measured targets that stand for it


_TARGETS = {
    "head": _Target(0.3, "person"),
    "person": _Target(1.0, "person"),
    "person-lifejacket": _Target(0.7, "person"),
    "surfboard": _Target(1.2, "person"),
    "kayak": _Target(1.6, "boat"),
    "life-raft": _Target(1.8, "boat"),
    "skiff": _Target(2.8, "boat"),
    "fishing-vessel": _Target(6.0, "boat"),
    "debris": _Target(0.5, "person"),
}
TARGET_SIZES_M = {name: target.size_m for name, target in _TARGETS.items()}
MAP_TARGETS = ("head", "person", "life-raft")  # those that the benchmark tabulates


class UnknownPodError(ModelError):
    """The model has no POD curve."""


class SizeResponse(msgspec.Struct, frozen=True):
    """The POD of a long pass: a logistic function of log size, times a ceiling that is logistic too.

    `midpoint` and `ceiling` are coefficients of `compute_condition_features`.
    """

    slope: Annotated[float, msgspec.Meta(ge=0)]
    midpoint: tuple[float, float, float, float]  # log(size / REFERENCE_SIZE_PX) at half of the ceiling
    ceiling: tuple[float, float, float, float]  # its logit
    max_size_px: Annotated[float, msgspec.Meta(gt=0)]  # a larger target counts as this size
    ceiling_slope: Annotated[float, msgspec.Meta(ge=0)] = 0.0  # by log size: faint targets need many more pixels

    def compute_pod(self, size_px: np.ndarray, features: np.ndarray) -> np.ndarray:
        log_size = np.log(np.clip(size_px, MIN_TARGET_SIZE_PX, self.max_size_px) / REFERENCE_SIZE_PX)
        size_logit = self.slope * (log_size - features @ np.array(self.midpoint, features.dtype))
        ceiling_logit = features @ np.array(self.ceiling, features.dtype)
        ceiling_logit = ceiling_logit + np.minimum(self.ceiling_slope * log_size, MAX_CEILING_LOGIT - self.ceiling[0])
        return (size_px >= MIN_TARGET_SIZE_PX) * (1 + np.tanh(size_logit / 2)) * (1 + np.tanh(ceiling_logit / 2)) / 4


class Attenuation(msgspec.Struct, frozen=True):
    """Maps the POD of a long pass to that of a lesser one. The exponent lowers faint targets most."""

    factor: Fraction = 1.0
    exponent: Annotated[float, msgspec.Meta(ge=1)] = 1.0

    def apply(self, pod: ArrayLike) -> np.ndarray:
        return self.factor * np.power(pod, self.exponent)


class PodCurve(msgspec.Struct, frozen=True):
    """The probability that one pass makes a contact of a target."""

    responses: dict[TargetKind, SizeResponse]  # a kind is missing if there were too few targets to measure it
    dwell: dict[int, Attenuation]  # by the pass's number of frames
    photo: Attenuation
    low_sensitivity: Attenuation
    detectability_sd: Annotated[float, msgspec.Meta(ge=0, le=MAX_DETECTABILITY_SD)]  # see detectability.py
    margin_logit: Annotated[float, msgspec.Meta(ge=0)]  # lowers the log-odds of every pass, so that the POD errs low
    default_conditions: ImageConditions  # where none were measured
    threshold: float  # the model's, at normal sensitivity
    fps: float  # of the trials
    weights_digest: str = ""  # of the networks that were measured
    trials: dict[str, int] = {}  # the number of targets from each source, for people to read
    format_version: int = FORMAT_VERSION

    @classmethod
    def load(cls, directory: Path) -> "PodCurve | None":
        """Returns the curve in a model directory, or None if it has none. Raises ModelError if it is damaged."""
        path = directory / CURVE_FILE_NAME
        try:
            content = path.read_bytes()
            if msgspec.json.decode(content, type=_Header).format_version > FORMAT_VERSION:
                raise UnsupportedVersionError(f"{path}: it was made by a newer seaspot; upgrade to use it")
            return msgspec.json.decode(content, type=cls)
        except FileNotFoundError:
            return None
        except (OSError, msgspec.DecodeError) as error:
            raise ModelError(f"{path}: it is damaged ({error}); copy the whole model directory again") from error

    def save(self, directory: Path) -> None:
        partial = directory / f"{CURVE_FILE_NAME}.partial"
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")
        partial.replace(directory / CURVE_FILE_NAME)

    def has_target(self, target: str) -> bool:
        return _TARGETS[target].kind in self.responses

    def compute_pass_pod(
        self, target: str, pixels_per_m: ArrayLike, frame_count: ArrayLike, conditions: ImageConditions | None = None
    ) -> np.ndarray:
        """Returns the POD of a pass that shows `target` at `pixels_per_m` or better in `frame_count` video frames.

        The arguments broadcast. Count at most `fps` frames a second. Raises UnknownPodError without `has_target`.
        """
        features = compute_condition_features(conditions or self.default_conditions)
        return self.apply_dwell(self.compute_long_pass_pod(target, np.asarray(pixels_per_m), features), frame_count)

    def compute_long_pass_pod(self, target: str, pixels_per_m: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Returns the input of `apply_dwell` and `apply_photo`. `features` is from `compute_condition_features`."""
        if not self.has_target(target):
            raise UnknownPodError(f"the model's probability of detection was not measured for target {target!r}")
        size_m, kind = _TARGETS[target]
        return (pixels_per_m >= MIN_PIXELS_PER_M) * self.responses[kind].compute_pod(pixels_per_m * size_m, features)

    def apply_dwell(self, long_pass_pod: ArrayLike, frame_count: ArrayLike) -> np.ndarray:
        """Interpolates between the measured numbers of frames. One frame confirms no track, so its POD is 0."""
        counts, rows = zip(*sorted(self.dwell.items()), strict=True)
        frame_count = np.asarray(frame_count)
        factor = np.interp(frame_count, (1, *counts), (0, *(row.factor for row in rows)))
        exponent = np.interp(frame_count, counts, [row.exponent for row in rows])
        return self._apply_margin(factor * np.power(long_pass_pod, exponent))

    def apply_photo(self, long_pass_pod: ArrayLike) -> np.ndarray:
        return self._apply_margin(self.photo.apply(long_pass_pod))

    def _apply_margin(self, pod: np.ndarray) -> np.ndarray:
        return pod / (pod + (1 - pod) * math.exp(self.margin_logit))


class PodProfile(msgspec.Struct, frozen=True):
    """What a feed was searched with."""

    curve: PodCurve | None  # None if its model has none
    is_low_sensitivity: bool = False  # a high one counts as normal, which errs low

    def get_curve(self, target: str) -> PodCurve | None:
        return self.curve if self.curve and self.curve.has_target(target) else None

    def apply_sensitivity(self, pass_pod: np.ndarray) -> np.ndarray:
        return self.curve.low_sensitivity.apply(pass_pod) if self.curve and self.is_low_sensitivity else pass_pod


class _Header(msgspec.Struct):
    format_version: int


def compute_condition_features(conditions: ArrayLike) -> np.ndarray:
    """Returns 1 and three penalties of 0 or more: for clutter, blur and lost contrast.

    The last axis of `conditions` holds the fields of `ImageConditions`.
    """
    clutter, sharpness, contrast = np.moveaxis(np.maximum(np.asarray(conditions, np.float32), 1e-3), -1, 0)
    penalties = np.log1p(clutter / 4), np.maximum(-np.log(sharpness), 0), np.maximum(-np.log(contrast), 0)
    return np.stack([np.ones_like(clutter), *penalties], axis=-1)


def compute_pixels_per_m(focal_px: ArrayLike, height_m: ArrayLike, depth_m: ArrayLike) -> np.ndarray:
    """Returns the image scale of a flat target at `depth_m` along the optical axis: the root of its area's scale."""
    return np.multiply(focal_px, np.sqrt(np.divide(height_m, depth_m))) / depth_m


def round_pod_down(pod: float, scale: int = 100) -> int:
    """Returns `pod` in whole parts of `scale`, rounded down. The default is a percentage."""
    return math.floor(pod * scale + 1e-9)
