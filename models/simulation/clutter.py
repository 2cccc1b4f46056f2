"""Draws empty sea, and natural clutter that must not be detected."""

import math

import cv2
import numpy as np

from .sampling import SEAS, Rng, sample_choice, sample_color, sample_log_uniform
from .textures import make_cloud_texture, make_foam_texture, make_ripple_texture, sample_texture

_FOAM_PALETTE = ((250, 250, 250), (245, 245, 235), (228, 232, 232), (215, 228, 235), (240, 232, 225))
_SKY_PALETTE = ((225, 205, 180), (210, 208, 205), (235, 230, 225), (205, 170, 130), (190, 195, 215))
_WEED_PALETTE = ((25, 38, 30), (30, 55, 65), (35, 75, 100), (45, 105, 130), (28, 30, 25), (40, 80, 60))
_FRINGE_PALETTE = ((200, 120, 170), (220, 150, 215), (170, 110, 165), (225, 150, 150))
_SAND_PALETTE = ((150, 185, 175), (165, 195, 150), (110, 145, 150))


def build_water_lut(body: np.ndarray, sky: np.ndarray, contrast: float) -> np.ndarray:
    """Maps slope (128 is level, 32 a standard deviation) to color as a LUT. Steep faces reflect the sky."""
    slope = (np.arange(256)[:, None] - 128) / 32
    reflectance = np.minimum(contrast * 0.3 * np.maximum(slope + 0.6, 0) ** 2, 0.9)
    shaded = body * np.exp(contrast * 0.7 * slope)
    return np.clip(shaded + (sky - shaded) * reflectance, 0, 255).astype(np.uint8)[:, None]


def draw_water(rng: Rng, height: int, width: int) -> np.ndarray:
    """Returns a BGR image of empty sea with random color, roughness and scale."""
    shape, grain_px = (height, width), sample_log_uniform(rng, 6, 75)
    angle = rng.uniform(0, math.tau) if rng.random() < 0.5 else rng.normal(math.pi / 2, 0.15)
    stretch = sample_log_uniform(rng, 1, 3.5)
    slope = sample_texture(rng, make_ripple_texture(sample_choice(rng, (1, 2, 6))), shape, grain_px, stretch, angle)
    chop = sample_texture(rng, make_ripple_texture(1), shape, max(3, grain_px / 3), stretch, angle + rng.normal(0, 0.3))
    swell = sample_texture(
        rng, make_ripple_texture(6), shape, grain_px * rng.uniform(4, 12), stretch, angle + rng.normal(0, 0.5)
    )
    slope = (slope + chop * rng.uniform(0.1, 0.7)) * (1 + swell * rng.uniform(0, 0.25)) + swell * rng.uniform(0.1, 0.7)
    index = np.clip(slope * 26 + 128, 0, 255).astype(np.uint8)
    return cv2.applyColorMap(
        index,
        build_water_lut(sample_color(rng, SEAS), sample_color(rng, _SKY_PALETTE), sample_log_uniform(rng, 0.025, 0.32)),
    )


def add_clutter(rng: Rng, bgr: np.ndarray) -> None:
    """Paints one to three kinds of natural clutter on a image of water."""
    background_layers = (_draw_seabed, _draw_weed, _draw_weed, _draw_wave_shadows, _draw_cloud)
    surface_layers = (
        *[_draw_glint] * 4,
        *[_draw_isolated_glints] * 2,
        _draw_foam_specks,
        *[_draw_isolated_foam] * 3,
        _draw_wake,
        _draw_surf,
        _draw_foam_sheet,
        *[_draw_whitecaps] * 3,
    )
    draw_functions = background_layers + surface_layers
    for index in sorted(rng.choice(len(draw_functions), sample_choice(rng, (1, 1, 2, 2, 3)), replace=False)):
        draw_functions[index](rng, bgr)


def blend_color(bgr: np.ndarray, color: np.ndarray, alpha_mask: np.ndarray, opacity: float = 1) -> None:
    """Alpha-blends a color or an image into `bgr` in place, with weight `clip(alpha_mask, 0, 1) * opacity`."""
    weight = np.clip(alpha_mask, 0, 1, dtype=np.float32) * np.float32(opacity)
    flat = color if color.ndim > 1 else cv2.add(np.zeros_like(bgr), np.append(color, 0))
    bgr[:] = cv2.blendLinear(flat, bgr, weight, 1 - weight)


def _compute_axes(shape: tuple[int, ...], x: float, y: float, angle: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns each pixel's signed distance from (x, y), along the direction `angle` and across it."""
    dx, dy = np.arange(shape[1], dtype=np.float32) - float(x), np.arange(shape[0], dtype=np.float32)[:, None] - float(y)
    return dx * math.cos(angle) + dy * math.sin(angle), dy * math.cos(angle) - dx * math.sin(angle)


def sample_axes(rng: Rng, shape: tuple[int, ...], angle: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns each pixel's signed distance from a random point, along the direction `angle` and across it."""
    return _compute_axes(shape, rng.uniform(0, shape[1]), rng.uniform(0, shape[0]), angle)


def _sample_patch(rng: Rng, bgr: np.ndarray, radius: float, stretch: float, angle: float) -> tuple[np.ndarray, ...]:
    """Returns a view around a random point, a falloff (1 there, 0 on an ellipse), and the distance along `angle`."""
    x, y, margin_px = int(rng.integers(bgr.shape[1])), int(rng.integers(bgr.shape[0])), int(radius * stretch * 1.8) + 2
    left, top = max(0, x - margin_px), max(0, y - margin_px)
    view = bgr[top : y + margin_px, left : x + margin_px]
    along, across = _compute_axes(view.shape, x - left, y - top, angle)
    along, across = along / radius, across / (radius * stretch)
    along += across**2 * rng.uniform(-0.3, 1)
    return view, 1 - np.minimum(along**2 + across**2, np.sqrt(along**2 + across**2) * 2), along


def _draw_whitecaps(rng: Rng, bgr: np.ndarray) -> None:
    wind, base_size_px, foam = (
        rng.uniform(0, math.tau),
        sample_log_uniform(rng, 2.5, 20),
        sample_color(rng, _FOAM_PALETTE),
    )
    is_breaking = rng.random() < 0.5  # then they are as solid as a white hull
    for _ in range(rng.integers(1, 3 if is_breaking else 3 + int(30 / base_size_px))):
        radius, angle = base_size_px * sample_log_uniform(rng, 0.5, 1.5), wind + rng.normal(0, 0.3)
        view, falloff, along = _sample_patch(rng, bgr, radius, rng.uniform(1, 2.6), angle)
        edge_noise = sample_texture(
            rng, make_cloud_texture(1.3), view.shape, max(4, radius * 1.3), 1.5, angle + math.pi / 2
        )
        foam_pattern = sample_texture(rng, make_foam_texture(), view.shape, max(5, radius * rng.uniform(0.6, 1.4)))
        holes = edge_noise * 0.3 + foam_pattern * (0.22 - 0.15 * np.clip(along, -1, 1)) - rng.uniform(0, 0.5)
        body = (falloff * 0.7 + holes * 0.6) * 2.5 if is_breaking else falloff * 0.7 + holes
        blend_color(view, foam, (falloff + 0.8) * 0.5, rng.uniform(0, 0.22))  # bubbles under the surface
        blend_color(view, foam, body * rng.uniform(1, 2.8), rng.uniform(0.85 if is_breaking else 0.6, 1))


def _draw_foam_sheet(rng: Rng, bgr: np.ndarray) -> None:
    angle, stretch = rng.uniform(0, math.tau), sample_log_uniform(rng, 1, 3.5)
    drifts = sample_texture(rng, make_cloud_texture(2.0), bgr.shape, sample_log_uniform(rng, 30, 130), stretch, angle)
    foam_pattern = sample_texture(
        rng, make_foam_texture(), bgr.shape, sample_log_uniform(rng, 10, 55), stretch**0.6, angle
    )
    alpha_mask = (drifts * 0.55 + foam_pattern * 0.5 - rng.uniform(0.1, 1.1)) * rng.uniform(0.7, 1.8)
    blend_color(bgr, sample_color(rng, _FOAM_PALETTE), alpha_mask, rng.uniform(0.45, 1))


def _draw_foam_specks(rng: Rng, bgr: np.ndarray) -> None:
    angle = rng.uniform(0, math.tau)
    dots = sample_texture(
        rng, make_cloud_texture(1.0), bgr.shape, sample_log_uniform(rng, 9, 34), rng.uniform(1, 2), angle
    )
    rows = sample_texture(rng, make_cloud_texture(2.0), bgr.shape, 60, sample_log_uniform(rng, 1, 6), angle)
    blend_color(
        bgr, sample_color(rng, _FOAM_PALETTE), (dots + rows * 0.4 - rng.uniform(2.1, 3.1)) * 1.8, rng.uniform(0.5, 1)
    )


def _draw_isolated_foam(rng: Rng, bgr: np.ndarray) -> None:
    """Draws a few isolated foam patches. With nothing similar nearby, they are the likeliest false positives."""
    angle, base_size_px, foam = (
        rng.uniform(0, math.tau),
        sample_log_uniform(rng, 1.2, 4.5),
        sample_color(rng, _FOAM_PALETTE),
    )
    for _ in range(rng.integers(1, 7)):
        radius = base_size_px * sample_log_uniform(rng, 0.7, 1.4)
        view, falloff, _ = _sample_patch(rng, bgr, radius, sample_log_uniform(rng, 1, 3), angle + rng.normal(0, 0.6))
        noise = sample_texture(rng, make_cloud_texture(1.3), view.shape, max(4, radius * 2.5))
        alpha_mask = np.clip((falloff + noise * 0.3) * 1.5, 0, 1, dtype=np.float32)
        blend_color(
            view, foam, cv2.GaussianBlur(alpha_mask, (5, 5), rng.uniform(0.4, 1.1)), sample_log_uniform(rng, 0.1, 1)
        )


def _draw_surf(rng: Rng, bgr: np.ndarray) -> None:
    angle, depth, foam = rng.uniform(0, math.tau), sample_log_uniform(rng, 10, 90), sample_color(rng, _FOAM_PALETTE)
    billows = sample_texture(rng, make_cloud_texture(1.6), bgr.shape, sample_log_uniform(rng, 12, 40))
    bends = sample_texture(rng, make_cloud_texture(2.6), bgr.shape, 110)
    behind = sample_axes(rng, bgr.shape, angle)[0] + bends * rng.uniform(4, 16) + billows * 2.5
    blend_color(
        bgr, sample_color(rng, _WEED_PALETTE), 1 - np.abs(behind + 4) / 14, rng.uniform(0, 0.45)
    )  # the wave's steep face
    front, fade = np.clip(behind / 2.5, 0, 1), np.exp(-np.abs(behind) / depth)
    foam_pattern = sample_texture(
        rng, make_foam_texture(), bgr.shape, sample_log_uniform(rng, 12, 45), rng.uniform(1, 2), angle + math.pi / 2
    )
    blend_color(
        bgr, foam, front * np.clip(fade * 2 - 0.4 + foam_pattern * 0.4 + bends * 0.2, 0.1, 0.9 + billows * 0.09)
    )


def _draw_wake(rng: Rng, bgr: np.ndarray) -> None:
    angle, width = rng.uniform(0, math.tau), sample_log_uniform(rng, 3, 22)
    along, across = sample_axes(rng, bgr.shape, angle)
    across = np.abs(across + along**2 * rng.normal(0, 0.001))
    spread = np.maximum(width + along * rng.uniform(0, 0.1), 2)
    churn = np.maximum(1 - across / spread, 0.75 - np.abs(across - spread * 2.2) / spread * rng.uniform(1.5, 5))
    foam_pattern = sample_texture(
        rng, make_foam_texture(), bgr.shape, sample_log_uniform(rng, 8, 26), 2.2, angle + math.pi / 2
    )
    foam = sample_color(rng, _FOAM_PALETTE)
    blend_color(bgr, foam, churn + 0.5, 0.15)
    blend_color(bgr, foam, churn + foam_pattern * 0.4 - rng.uniform(0, 0.6), rng.uniform(0.5, 1))


def _draw_glint(rng: Rng, bgr: np.ndarray) -> None:
    angle, grain_px, stretch = rng.uniform(0, math.tau), sample_log_uniform(rng, 4, 22), sample_log_uniform(rng, 1, 2.5)
    facets = sample_texture(rng, make_ripple_texture(1), bgr.shape, grain_px, stretch, angle)
    crests = sample_texture(rng, make_ripple_texture(2), bgr.shape, grain_px * rng.uniform(2, 6), stretch, angle)
    sunward = sample_axes(rng, bgr.shape, rng.uniform(0, math.tau))[0] * (rng.uniform(0, 1.5) / max(bgr.shape))
    sunward += sample_texture(rng, make_cloud_texture(2.0), bgr.shape, sample_log_uniform(rng, 25, 120)) * rng.uniform(
        0, 0.9
    )
    highlights = np.clip(
        (facets + crests * 0.6 + sunward - rng.uniform(1.5, 3.6)) * sample_log_uniform(rng, 0.6, 5), 0, 3
    )
    add_sunlight(rng, bgr, cv2.GaussianBlur(highlights, (5, 5), rng.uniform(0.35, 1.1)))


def _draw_isolated_glints(rng: Rng, bgr: np.ndarray) -> None:
    """Draws isolated glints with purple fringing, whose color is as far from the water's as a life jacket's."""
    highlights, angle = np.zeros(bgr.shape[:2], np.float32), rng.uniform(0, math.tau)
    for _ in range(rng.integers(1, 12)):
        view, falloff, _ = _sample_patch(
            rng,
            highlights,
            sample_log_uniform(rng, 1.2, 3.2),
            sample_log_uniform(rng, 1, 2.2),
            angle + rng.normal(0, 0.6),
        )
        view += np.maximum(falloff, 0) * sample_log_uniform(rng, 0.8, 4)
    rim = cv2.GaussianBlur(highlights, (0, 0), rng.uniform(1.3, 2.4))
    blend_color(bgr, sample_color(rng, _FRINGE_PALETTE), rim * rng.uniform(1.5, 5), rng.uniform(0.4, 1))
    blend_color(bgr, np.full(3, 255.0), cv2.GaussianBlur(highlights, (5, 5), rng.uniform(0.5, 1.1)))


def add_sunlight(rng: Rng, bgr: np.ndarray, highlights: np.ndarray) -> None:
    """Adds highlights in place. For a low sun they are gold where not saturated, and the exposure is reduced."""
    sun, exposure = np.array([rng.uniform(0.85, 1), 1, 1]), 1.0
    if rng.random() < 0.5:
        sun, exposure = sample_log_uniform(rng, 0.35, 0.85) ** np.array([1, 0.4, 0]), rng.uniform(0.45, 1)
    bgr[:] = cv2.addWeighted(bgr, exposure, cv2.transform(highlights, 230 * sun[:, None]), 1, 0, dtype=cv2.CV_8U)


def _draw_weed(rng: Rng, bgr: np.ndarray) -> None:
    angle, base_size_px, color = (
        rng.uniform(0, math.tau),
        sample_log_uniform(rng, 4, 24),
        sample_color(rng, _WEED_PALETTE),
    )
    if rng.random() < 0.8:  # most lies under the surface, and only takes light away
        color = (color * 0.3 + np.array(cv2.mean(bgr)[:3]) * 0.7) * rng.uniform(0.35, 0.75)
    for _ in range(rng.integers(1, 6)):
        radius = base_size_px * sample_log_uniform(rng, 0.5, 1.5)
        view, falloff, _ = _sample_patch(rng, bgr, radius, rng.uniform(1, 3), angle + rng.normal(0, 0.4))
        fronds = sample_texture(
            rng, make_cloud_texture(1.2), view.shape, max(6, radius * 1.2), rng.uniform(1, 2), angle
        )
        blend_color(
            view, color, (falloff * 0.6 + fronds * 0.45 - 0.15) * rng.uniform(0.8, 2.2), rng.uniform(0.35, 0.85)
        )


def _draw_seabed(rng: Rng, bgr: np.ndarray) -> None:
    bed = sample_texture(
        rng, make_cloud_texture(sample_choice(rng, (1.6, 2.0, 2.6))), bgr.shape, sample_log_uniform(rng, 20, 130)
    )
    bed += (
        sample_texture(
            rng, make_ripple_texture(2), bgr.shape, sample_log_uniform(rng, 5, 14), 1.5, rng.uniform(0, math.tau)
        )
        * 0.17
    )
    blend_color(bgr, sample_color(rng, _SAND_PALETTE), 0.4 - bed * 0.4, rng.uniform(0, 0.4))
    rock = np.array(cv2.mean(bgr)[:3]) * 0.35 + sample_color(rng, _WEED_PALETTE) * 0.4
    blend_color(bgr, rock, (bed - rng.uniform(0, 1.6)) * sample_log_uniform(rng, 0.8, 4), rng.uniform(0.3, 0.8))


def _draw_wave_shadows(rng: Rng, bgr: np.ndarray) -> None:
    faces = sample_texture(
        rng,
        make_ripple_texture(2),
        bgr.shape,
        sample_log_uniform(rng, 18, 80),
        rng.uniform(1.3, 4),
        rng.uniform(0, math.tau),
    )
    dark = np.array(cv2.mean(bgr)[:3]) * rng.uniform(0.25, 0.55)
    blend_color(bgr, dark, (faces - rng.uniform(0.6, 2)) * rng.uniform(0.6, 1.8), rng.uniform(0.4, 0.9))


def _draw_cloud(rng: Rng, bgr: np.ndarray) -> None:
    """Draws a cloud's shadow or its reflection."""
    cloud = sample_texture(
        rng,
        make_cloud_texture(2.6),
        bgr.shape,
        sample_log_uniform(rng, 50, 260),
        rng.uniform(1, 2),
        rng.uniform(0, math.tau),
    )
    cloud += sample_texture(
        rng, make_ripple_texture(2), bgr.shape, sample_log_uniform(rng, 6, 20), 2.5, math.pi / 2
    ) * rng.uniform(0, 0.35)
    color = sample_color(rng, _SKY_PALETTE) if rng.random() < 0.55 else np.array([25.0, 12, 5])
    blend_color(bgr, color, (cloud - rng.uniform(-0.3, 0.9)) * rng.uniform(0.5, 1.8), rng.uniform(0.2, 0.6))
