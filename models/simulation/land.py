"""Land seen from above, with distractors that resemble floating objects."""

import math

import cv2
import numpy as np

from .clutter import blend_color, sample_axes
from .sampling import ANY, DARK, WHITE, WORN, Rng, sample_choice, sample_color, sample_log_uniform
from .textures import make_cloud_texture, sample_texture

_GROUND_PALETTE = (
    (60, 110, 90),
    (70, 130, 130),
    (95, 125, 150),
    (120, 120, 120),
    (75, 75, 78),
    (150, 170, 180),
    (50, 80, 60),
)
_FOLIAGE_PALETTE = ((30, 70, 40), (45, 100, 70), (40, 120, 110), (25, 45, 30), (50, 90, 120), (60, 140, 100))
_ROOF_PALETTE = ((70, 85, 160), (150, 150, 150), (215, 215, 215), (70, 70, 75), (130, 110, 90), (90, 120, 150))


def add_land(rng: Rng, bgr: np.ndarray) -> np.ndarray:
    """Paints land over all of a image, or up to a shore, and returns its mask."""
    ground, shadow_direction = (
        _make_textured_image(rng, bgr.shape, sample_color(rng, _GROUND_PALETTE)),
        rng.normal(0, 0.3, 2),
    )
    for _ in range(rng.integers(0, 5)):  # fields, yards and roads
        strip = _sample_rectangle_mask(
            rng, bgr.shape, sample_log_uniform(rng, 30, 200), sample_log_uniform(rng, 1, 30), rng.uniform(0, 180)
        )
        blend_color(ground, _make_textured_image(rng, bgr.shape, sample_color(rng, _GROUND_PALETTE)), strip)
    for _ in range(rng.integers(1, 4)):
        sample_choice(rng, (_draw_vegetation, _draw_vegetation, _draw_buildings))(rng, ground, shadow_direction)
    ground = _make_textured_image(rng, bgr.shape, ground, noise_gain=0.4)  # so that roofs are not uniform
    alpha_mask = np.ones(bgr.shape[:2], np.float32)
    if rng.random() < 0.4:
        inland = sample_axes(rng, bgr.shape, rng.uniform(0, math.tau))[0]
        alpha_mask = (inland + sample_texture(rng, make_cloud_texture(2.0), bgr.shape, 50) * rng.uniform(0, 12)) / 2
    blend_color(bgr, ground, alpha_mask)
    return alpha_mask > 0


def _make_textured_image(rng: Rng, shape: tuple[int, ...], color: np.ndarray, noise_gain: float = 1) -> np.ndarray:
    fine_noise = (
        sample_texture(rng, make_cloud_texture(sample_choice(rng, (1.0, 1.3))), shape, sample_log_uniform(rng, 5, 40))
        * rng.uniform(7, 26)
        * noise_gain
    )
    color_noise = sample_texture(rng, make_cloud_texture(2.0), shape, sample_log_uniform(rng, 20, 120))
    return (color + fine_noise[..., None] + color_noise[..., None] * rng.normal(0, 7, 3)).clip(0, 255).astype(np.uint8)


def _draw_vegetation(rng: Rng, ground: np.ndarray, shadow_direction: np.ndarray) -> None:
    """Draws trees or rocks."""
    grain_px = sample_log_uniform(rng, 8, 70)
    crowns = (
        sample_texture(rng, make_cloud_texture(1.6), ground.shape, grain_px) - rng.uniform(-1, 1.2)
    ) * sample_log_uniform(rng, 0.8, 4)
    color = sample_color(rng, sample_choice(rng, (_FOLIAGE_PALETTE, _FOLIAGE_PALETTE, WORN)))
    _draw_with_shadow(
        rng, ground, _make_textured_image(rng, ground.shape, color), crowns, shadow_direction * grain_px / 2
    )


def _draw_buildings(rng: Rng, ground: np.ndarray, shadow_direction: np.ndarray) -> None:
    """Draws rectangles that resemble houses and cars."""
    base_size_px, street_deg = sample_log_uniform(rng, 5, 50), rng.uniform(0, 180)
    for _ in range(rng.integers(2, 4 + int(120 / base_size_px))):
        size = base_size_px * sample_log_uniform(rng, 0.5, 1.6)
        block = _sample_rectangle_mask(
            rng,
            ground.shape,
            size,
            sample_log_uniform(rng, 1, 2.6),
            street_deg + sample_choice(rng, (0, 90, rng.uniform(0, 90))),
        )
        _draw_with_shadow(
            rng,
            ground,
            sample_color(rng, sample_choice(rng, (_ROOF_PALETTE, ANY, WHITE, DARK))),
            block,
            shadow_direction * size / 2,
        )


def _sample_rectangle_mask(
    rng: Rng, shape: tuple[int, ...], size: float, stretch: float, angle_deg: float
) -> np.ndarray:
    center, sides = (rng.random(2) * shape[1::-1]).tolist(), (size * stretch**0.5, size / stretch**0.5)
    corners = cv2.boxPoints((center, sides, angle_deg)).astype(np.int32)
    return cv2.fillConvexPoly(np.zeros(shape[:2], np.uint8), corners, (255,), cv2.LINE_AA) / np.float32(255)


def _draw_with_shadow(
    rng: Rng, ground: np.ndarray, color: np.ndarray, alpha_mask: np.ndarray, shadow_px: np.ndarray
) -> None:
    blend_color(
        ground, np.array([30.0, 22, 18]), np.roll(alpha_mask, shadow_px.astype(int), (0, 1)), rng.uniform(0.4, 0.9)
    )
    blend_color(ground, color, alpha_mask)
