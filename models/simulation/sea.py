"""The moving sea under a camera: swell, waves, ripples, glint and whitecaps."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from .camera import SimulatedCamera, compute_jacobians, project_points
from .clutter import blend_color, build_water_lut
from .compositing import warp_onto
from .sampling import Rng, sample_color, sample_log_uniform
from .textures import (
    FEATURE_TEXELS,
    TEXTURE_SIDE,
    make_cloud_texture,
    make_foam_texture,
    make_wave_field,
    sample_texture,
)

_OPEN_SEA_PALETTE = (
    (105, 68, 22),
    (120, 82, 30),
    (88, 66, 30),
    (92, 88, 30),
    (72, 82, 36),
    (104, 94, 70),
    (112, 104, 36),
)
_SKY_COLOR, _FOAM_COLOR = np.array([226.0, 208, 186]), np.array([252.0, 250, 241])
_LIGHTING_STEP_PX = 16  # pixels between samples of the light, which changes slowly
_WHITECAP_SIDE = 64  # texels across a whitecap's texture, of which its foam fills about half
_WHITECAP_LIFETIME_S = (0.5, 3.0)


class _WaveTrain:
    """Waves of about one length, which travel at the speed of real ones."""

    def __init__(self, rng: Rng, length_m: float, direction: float, spread: int) -> None:
        slopes = np.roll(make_wave_field(spread), tuple(rng.integers(0, TEXTURE_SIDE, 2)), (0, 1))
        self._parts = [np.clip(part * 28 + 128, 0, 255).astype(np.uint8) for part in (np.real(slopes), np.imag(slopes))]
        self._rate = math.sqrt(9.81 * math.tau / length_m)
        c, s = math.cos(direction) * FEATURE_TEXELS / length_m, math.sin(direction) * FEATURE_TEXELS / length_m
        self._to_texels = np.array([[c, s, 0], [-s / 1.3, c / 1.3, 0], [0, 0, 1]])

    def render_slopes(self, to_sea: np.ndarray, time_s: float, size: tuple[int, int]) -> np.ndarray:
        """Returns slopes (128 is level). Groups move at half the crests' speed: half is a shift, half a phase."""
        phase = self._rate * time_s / 2
        c, s = math.cos(phase), math.sin(phase)
        texture = cv2.addWeighted(self._parts[0], c, self._parts[1], s, 128 * (1 - c - s))
        translation = np.array([[1, 0, -phase / math.tau * FEATURE_TEXELS], [0, 1, 0], [0, 0, 1]])
        return _warp_tiles(texture, translation @ self._to_texels @ to_sea, size)


@dataclass(frozen=True)
class _Whitecap:
    start_s: float
    lifetime_s: float
    position_m: np.ndarray
    to_sea: np.ndarray  # from texels to meters
    texture: np.ndarray  # foam lasts longest where this is highest


class Sea:
    def __init__(self, rng: Rng, camera: SimulatedCamera) -> None:
        self._camera, config = camera, camera.config
        self.color = sample_color(rng, _OPEN_SEA_PALETTE)
        self.wind = rng.uniform(0, math.tau)  # radians anticlockwise from east, downwind
        self._downwind = np.array([math.cos(self.wind), math.sin(self.wind)])
        # Real seas have waves of every length, so show those that this camera resolves.
        pixel_m = config.meters_per_px
        self._ripples = _WaveTrain(rng, pixel_m * rng.uniform(11, 15), self.wind + rng.normal(0, 0.4), 1)
        self._waves = _WaveTrain(rng, pixel_m * rng.uniform(55, 80), self.wind, 2)
        self._swell = _WaveTrain(rng, pixel_m * rng.uniform(260, 380), self.wind + rng.normal(0, 0.5), 6)
        self._to_gusts = np.diag([FEATURE_TEXELS / (pixel_m * 520), FEATURE_TEXELS / (pixel_m * 520), 1])
        self._to_gusts[:2, 2] = rng.uniform(0, TEXTURE_SIDE, 2)
        bearing, elevation = rng.uniform(0, math.tau), math.radians(rng.uniform(42, 62))
        self._sun = np.array([math.cos(bearing), math.sin(bearing), math.tan(elevation)]) * math.cos(elevation)
        self._sunshine = rng.uniform(0.5, 1)
        table = build_water_lut(self.color, _SKY_COLOR, 0.07 + 0.022 * config.sea_state)
        flash = np.clip((np.arange(256) - 212) / 24, 0, 1)[:, None, None]
        self._colors = (table + (255 - table) * flash).astype(np.uint8)
        self._whitecaps = self._sample_whitecaps(rng)
        self._start_times_s = np.array([whitecap.start_s for whitecap in self._whitecaps])

    def draw(self, index: int) -> np.ndarray:
        config, time_s = self._camera.config, float(self._camera.times_s[index])
        full = config.width, config.height
        half, coarse = (full[0] // 2, full[1] // 2), (full[0] // _LIGHTING_STEP_PX, full[1] // _LIGHTING_STEP_PX)
        to_sea = np.linalg.inv(self._camera.homographies[index])

        def scale_homography(size: tuple[int, int]) -> np.ndarray:
            x, y = full[0] / size[0], full[1] / size[1]
            return to_sea @ np.array([[x, 0, x / 2], [0, y, y / 2], [0, 0, 1]])

        gain, brightness = self._compute_lighting(index, scale_homography(coarse), coarse)
        broad = cv2.addWeighted(
            self._waves.render_slopes(scale_homography(half), time_s, half), 0.5, cv2.resize(brightness, half), 1, -64
        )
        ripples = cv2.subtract(
            self._ripples.render_slopes(scale_homography(full), time_s, full), np.array([128.0]), dtype=cv2.CV_16S
        )
        ripples = cv2.multiply(ripples, cv2.resize(gain, full), scale=1 / 128, dtype=cv2.CV_16S)
        frame = cv2.applyColorMap(cv2.add(ripples, cv2.resize(broad, full), dtype=cv2.CV_8U), self._colors)
        first, last = np.searchsorted(self._start_times_s, [time_s - _WHITECAP_LIFETIME_S[1], time_s])
        for whitecap in self._whitecaps[first:last]:
            self._draw_whitecap(frame, whitecap, self._camera.homographies[index], time_s - whitecap.start_s)
        return frame

    def _compute_lighting(self, index: int, to_sea: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the ripple gain and the water's brightness. Both increase towards the sun's reflection."""
        east, north, up = self._camera.positions_m[index]
        points = project_points(to_sea, np.dstack(np.meshgrid(np.arange(size[0]), np.arange(size[1]))).astype(float))
        reflected = np.dstack([points - (east, north), np.full(points.shape[:2], up)])
        reflected /= np.linalg.norm(reflected, axis=2, keepdims=True)
        glitter = np.exp((reflected @ self._sun - 1) / 0.055) * self._sunshine
        steepness = reflected[..., 2]
        gusts = _warp_tiles(make_cloud_texture(2.6), self._to_gusts @ to_sea, size)
        swell = self._swell.render_slopes(to_sea, float(self._camera.times_s[index]), size) / 28 - 128 / 28
        gain = (0.7 + 0.12 * gusts + 0.06 * swell + 1.1 * glitter) * np.minimum(steepness * 1.5, 1)
        brightness = 104 + 8 * swell + 4 * gusts + 26 * glitter + 70 * (1 - steepness)
        return np.clip(gain * 128, 0, 255).astype(np.uint8), np.clip(brightness, 0, 255).astype(np.uint8)

    def _sample_whitecaps(self, rng: Rng) -> list[_Whitecap]:
        """Samples whitecaps of a swimmer's size, in and around the camera's view at their start time."""
        config = self._camera.config
        rate = 1.4 * max(0, config.sea_state - 1) ** 1.8 * config.width * config.height / (1280 * 720)
        textures, span_s = [_make_whitecap_texture(rng) for _ in range(48)], config.seconds + _WHITECAP_LIFETIME_S[1]
        whitecaps = []
        for start_s in np.sort(rng.uniform(-_WHITECAP_LIFETIME_S[1], config.seconds, round(rate * span_s))).tolist():
            view = self._camera.homographies[min(max(0, round((start_s + 0.5) * config.fps)), config.frame_count - 1)]
            position = project_points(np.linalg.inv(view), rng.uniform(-0.1, 1.1, 2) * (config.width, config.height))
            texel_m, angle = (
                sample_log_uniform(rng, 10, 44) * config.meters_per_px * 2 / _WHITECAP_SIDE,
                rng.normal(self.wind, 0.3),
            )
            c, s = math.cos(angle) * texel_m, math.sin(angle) * texel_m
            to_sea = np.array([[c, -s], [s, c]]) * (1, rng.uniform(1, 1.7))
            whitecaps.append(
                _Whitecap(start_s, rng.uniform(*_WHITECAP_LIFETIME_S), position, to_sea, textures[rng.integers(48)])
            )
        return whitecaps

    def _draw_whitecap(self, frame: np.ndarray, whitecap: _Whitecap, view: np.ndarray, age_s: float) -> None:
        """Draws a whitecap at `age_s`. It grows, moves downwind, spreads and fades."""
        if (age := age_s / whitecap.lifetime_s) >= 1:
            return
        position = whitecap.position_m + self._downwind * 0.8 * (1 - math.exp(-age_s / 0.6))
        linear = compute_jacobians(view, position) @ whitecap.to_sea * (0.75 + 0.45 * math.sqrt(age))
        if warped := warp_onto(frame, whitecap.texture, project_points(view, position), linear):
            pixels, foam = warped
            growth = min(1, age / 0.12)
            foam_alpha = (foam - (1.5 - 1.2 * growth + 0.55 * age)) * 2.4
            blend_color(pixels, _FOAM_COLOR, np.maximum(foam_alpha, foam * 0.3 * growth), min(0.97, 4 * (1 - age)))


def _make_whitecap_texture(rng: Rng) -> np.ndarray:
    """Returns the texture of a curved crest, dense at its front, with trailing foam."""
    across, along = (np.indices((_WHITECAP_SIDE, _WHITECAP_SIDE), np.float32) + 0.5) * 2 / _WHITECAP_SIDE - 1
    window = np.clip((1 - np.hypot(along, across)) * 4, 0, 1)
    along = (
        along
        + across**2 * rng.uniform(0, 1.1)
        + sample_texture(rng, make_cloud_texture(2.6), along.shape, 30) * 0.09
        - 0.3
    )
    crest = np.exp(-((along / np.where(along > 0, 0.16, 0.62)) ** 2) - (across / 0.62) ** 2)
    edge_noise = (
        sample_texture(rng, make_cloud_texture(1.3), crest.shape, 24) * 0.3
        + sample_texture(rng, make_foam_texture(), crest.shape, 17) * 0.36
    )
    return (np.maximum(crest**1.5 * 0.95 + edge_noise * crest**0.4, 0) * window).astype(np.float32)


def _warp_tiles(texture: np.ndarray, to_texels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    # Laying out the tiles under the image is several times quicker than OpenCV's wrapping border.
    corners = project_points(to_texels, np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * size)
    (left, top), (right, bottom) = (corners.min(axis=0) - 1).astype(int) - 1, corners.max(axis=0).astype(int) + 2
    strip = texture.take(np.arange(top, bottom) % TEXTURE_SIDE, axis=0)
    tiles = np.tile(strip, right // TEXTURE_SIDE - left // TEXTURE_SIDE + 1)
    nearby = np.array([[1, 0, -(left // TEXTURE_SIDE * TEXTURE_SIDE)], [0, 1, -top], [0, 0, 1]]) @ to_texels
    return cv2.warpPerspective(tiles, nearby, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
