"""Sprites that only training uses: litter, fragments of wreckage, and spray."""

import math

import cv2
import numpy as np

from ...simulation.sampling import ANY, BRIGHT, WHITE, Rng, sample_choice, sample_color, sample_log_uniform
from .copy_paste import resize_sprite, rotate_sprite


def draw_bottle(rng: Rng, size_px: float) -> np.ndarray:
    """A bottle or can on its side. Most are translucent, with an opaque label and cap and a specular highlight."""
    height, width = 24, int(24 * rng.uniform(2, 4))
    y, x = np.mgrid[-1 : 1 : height * 1j, 0 : 1 : width * 1j].astype(np.float32)
    shoulder, neck = rng.uniform(0.6, 0.8), rng.uniform(0.3, 0.45) if rng.random() < 0.8 else 1
    radius = np.interp(x, [0, 0.04, shoulder, 0.9, 1], [0.7, 1, 1, neck, neck])
    bgra = np.empty((height, width, 4), np.float32)
    bgra[..., :3] = sample_color(rng, sample_choice(rng, (WHITE, WHITE, BRIGHT, ANY))) * rng.uniform(0.65, 1)
    bgra[..., 3] = 255 * (rng.uniform(0.25, 1) + 0.4 * (y / radius) ** 2 + 0.25 * _sample_noise(rng, y.shape, 5))
    start = rng.uniform(0.15, 0.4)
    for region, probability in (((x > start) & (x < start + rng.uniform(0.15, 0.4)), 0.6), (x > 0.92, 0.8)):
        if rng.random() < probability:
            bgra[region] = *sample_color(rng, sample_choice(rng, (BRIGHT, ANY))), 255
    shading = 1 - rng.uniform(0, 0.45) * y + 0.12 * _sample_noise(rng, y.shape, 3)
    highlight = np.exp(-(((y - rng.uniform(-0.6, 0.2)) / 0.2) ** 2)) * rng.uniform(0, 130)
    bgra[..., :3] *= shading[..., None]
    bgra = (bgra + highlight[..., None]).clip(0, 255)
    bgra[..., 3] *= np.abs(y) <= radius
    angle_deg = rng.uniform(0, 360) if rng.random() < 0.6 else rng.normal(0, 15)
    return resize_sprite(rotate_sprite(bgra, angle_deg), size_px)


def cut_fragment(rng: Rng, texture: np.ndarray, size_px: float) -> np.ndarray:
    """A random convex piece of the sprite `texture`. Pieces of vessels stand in for debris of unknown kinds."""
    side = max(4, int(min(texture.shape[:2]) * sample_log_uniform(rng, 0.2, 0.7)))
    top, left = (
        int(rng.integers(length // 4 if length > 2 * side else 0, length - side + 1)) for length in texture.shape[:2]
    )
    bgr = cv2.resize(texture[top : top + side, left : left + side, :3], (64, int(64 / sample_log_uniform(rng, 1, 3))))
    corners = (rng.random((rng.integers(6, 16), 2)) * bgr.shape[1::-1]).astype(np.int32)
    alpha = cv2.fillConvexPoly(np.zeros(bgr.shape[:2], np.uint8), cv2.convexHull(corners), (255,), cv2.LINE_AA)
    return resize_sprite(rotate_sprite(np.dstack([bgr, alpha]), rng.uniform(0, 360)), size_px)


def draw_spray(rng: Rng, width: int, height: int) -> np.ndarray:
    """White water that thins out from the center."""
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    coarse, fine = (
        _sample_noise(rng, (height, width), grain) for grain in (max(2, width / 6), sample_log_uniform(rng, 1, 3))
    )
    envelope = (1 - x**2 - y**2).clip(0)
    density = (envelope * rng.uniform(1, 2.4) - 0.8 + 0.45 * coarse + 0.35 * fine).clip(0, 1) * (3 * envelope).clip(
        0, 1
    )
    gray = (rng.uniform(195, 250) + 14 * fine).clip(0, 255)
    return np.dstack([gray, gray, gray, 255 * density]).astype(np.float32)


def cover_with_spray(rng: Rng, sprite: np.ndarray) -> np.ndarray:
    spray = draw_spray(rng, sprite.shape[1], sprite.shape[0])
    opacity = np.roll(spray[..., 3:], rng.integers(sprite.shape[1]), axis=1) / 255 * rng.uniform(0.3, 0.9)
    return np.dstack([sprite[..., :3] + opacity * (spray[..., :3] - sprite[..., :3]), sprite[..., 3]])


def roughen_sprite(rng: Rng, sprite: np.ndarray) -> np.ndarray:
    """Adds ripples, shading and blur to a drawn sprite, whose flat colors and clean outline no real object has."""
    shape, size_px = sprite.shape[:2], math.sqrt(sprite[..., 0].size)
    result = sprite.astype(np.float32)
    if rng.random() < 0.25:
        return result
    grain_px, amplitude_px = max(2, size_px * rng.uniform(0.08, 0.25)), size_px * rng.uniform(0, 0.035)
    rows, columns = (
        axis + amplitude_px * _sample_noise(rng, shape, grain_px) for axis in np.indices(shape, np.float32)
    )
    result = cv2.remap(result, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    result[..., :3] *= 1 + rng.uniform(0, 0.2) * _sample_noise(rng, shape, grain_px)[..., None]
    result[..., 3] *= (1 + rng.uniform(0, 0.3) * _sample_noise(rng, shape, grain_px)).clip(0, 1)
    return cv2.GaussianBlur(result, (0, 0), 0.3 + size_px * rng.uniform(0, 0.025)).clip(0, 255)


def _sample_noise(rng: Rng, shape: tuple[int, ...], grain_px: float) -> np.ndarray:
    cells = rng.standard_normal([math.ceil(length / grain_px) + 1 for length in shape], np.float32)
    return cv2.resize(cells, shape[::-1], interpolation=cv2.INTER_CUBIC)
