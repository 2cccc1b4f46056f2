"""Photometric augmentation: other cameras, weather and codecs, and burnt-in flight data."""

import cv2
import numpy as np

from ...simulation.clutter import add_sunlight
from ...simulation.sampling import Rng, sample_choice, sample_log_uniform

_LEVELS = np.arange(256)[:, None] / 255
_TEXT_COLORS = ((255, 255, 255), (255, 255, 255), (230, 230, 230), (60, 255, 60), (0, 230, 255), (20, 20, 20))
_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_PLAIN)
_CHARACTERS = list("0123456789" * 3 + "ABCDEFGHIJKLMNOPRSTUVWXYZmsft::..//-%      ")


def apply_photometric_augmentation(rng: Rng, bgr: np.ndarray) -> np.ndarray:
    bgr = _jitter_tone(rng, _jitter_color(rng, bgr))
    if (draw := rng.random()) < 0.22:
        bgr = cv2.GaussianBlur(bgr, (0, 0), sample_log_uniform(rng, 0.5, 3.2))
    elif draw < 0.28:
        bgr = cv2.blur(bgr, tuple(rng.permutation([1, int(rng.choice([3, 5, 7]))]).tolist()))
    elif draw < 0.42:
        amount = rng.uniform(0.3, 1.2)
        bgr = cv2.addWeighted(bgr, 1 + amount, cv2.GaussianBlur(bgr, (5, 5), 0), -amount, 0)
    if rng.random() < 0.2:
        noise = rng.integers(-(amount := rng.integers(2, 9)), amount + 1, bgr.shape, np.int16)
        bgr = cv2.add(bgr, noise, dtype=cv2.CV_8U)
    if rng.random() < 0.65:
        jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 95))])[1]
        bgr = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return bgr


def tint_water(rng: Rng, bgr: np.ndarray) -> np.ndarray:
    """Changes the water's color by a gamma curve, so that foam and glint stay white."""
    color = rng.uniform([30, 50, 5], [190, 190, 130])
    mean = np.array(cv2.mean(bgr)[:3]).clip(5, 250)
    return cv2.LUT(bgr, (255 * _LEVELS ** (np.log(color / 255) / np.log(mean / 255))).astype(np.uint8)[None])


def add_haze(rng: Rng, bgr: np.ndarray) -> np.ndarray:
    """Blends with a pale gray, blue or green, as of haze or of turbid surf."""
    color, opacity = rng.uniform(110, 200) + rng.normal((5, 3, -8), 7), rng.uniform(0.2, 0.75)
    return cv2.LUT(bgr, (255 * _LEVELS * (1 - opacity) + color * opacity).astype(np.uint8)[None])


def amplify_waves(rng: Rng, bgr: np.ndarray) -> None:
    gain = rng.uniform(1.3, 3)
    bgr[:] = cv2.addWeighted(bgr, gain, cv2.blur(bgr, (15, 15)), 1 - gain, 0)


def add_glint(rng: Rng, bgr: np.ndarray) -> None:
    """Adds sunlight to the brightest facets of real water, which gives glint with real shapes."""
    gray = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY).astype(np.float32)
    detail = gray - cv2.blur(gray, (31, 31))
    add_sunlight(
        rng, bgr, np.maximum(detail / (detail.std() + 2) - rng.uniform(1, 2.6), 0) * sample_log_uniform(rng, 0.3, 1.6)
    )


def add_text_overlay(rng: Rng, bgr: np.ndarray) -> None:
    color, font, size = sample_choice(rng, _TEXT_COLORS), sample_choice(rng, _FONTS), sample_log_uniform(rng, 0.3, 1.4)
    thickness, is_outlined = int(rng.integers(1, 2 + int(size * 1.5))), rng.random() < 0.5
    for _ in range(rng.integers(1, 4)):
        text = "".join(rng.choice(_CHARACTERS, rng.integers(2, 14)))
        x, y = rng.integers(-20, len(bgr), 2).tolist()
        for dx, dy in ((-1, -1), (1, 1), (-1, 1), (1, -1)) if is_outlined else ():
            cv2.putText(bgr, text, (x + dx, y + dy), font, size, (0, 0, 0), thickness, cv2.LINE_AA)
        cv2.putText(bgr, text, (x, y), font, size, color, thickness, cv2.LINE_AA)
    if rng.random() < 0.25:
        center = rng.integers(0, len(bgr), 2).tolist()
        cv2.drawMarker(bgr, center, color, cv2.MARKER_CROSS, int(sample_log_uniform(rng, 14, 80)), thickness)


def _jitter_color(rng: Rng, bgr: np.ndarray) -> np.ndarray:
    gray = np.full((3, 3), 1 / 3)
    hue_rotation = cv2.Rodrigues(np.ones(3) / np.sqrt(3) * rng.normal(0, 0.2))[0]
    saturation = 0 if rng.random() < 0.02 else np.exp(rng.normal(0, 0.28))
    return cv2.transform(bgr, gray + saturation * (hue_rotation - gray))


def _jitter_tone(rng: Rng, bgr: np.ndarray) -> np.ndarray:
    levels = _LEVELS ** np.exp(rng.normal(0, 0.22)) * np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.05, 3))
    if (draw := rng.random()) < 0.15:
        levels += (rng.uniform(0.5, 0.85) - levels) * (1 - sample_log_uniform(rng, 0.15, 0.9))  # haze
    elif draw < 0.22:
        levels *= sample_log_uniform(rng, 0.17, 0.6)  # dusk
    elif draw < 0.26:
        levels **= sample_log_uniform(rng, 1.3, 2.5) ** np.array([1, 0.3, -0.5])  # sunset
    elif draw < 0.42:
        mean = cv2.mean(bgr)[1] / 255
        levels = mean + (levels - mean) * rng.uniform(1.1, 1.7)  # high contrast
    elif draw < 0.47:
        levels **= sample_log_uniform(rng, 1.4, 2.4)  # exposed for a bright sky
    return cv2.LUT(bgr, (255 * levels.clip(0, 1)).astype(np.uint8)[None])
