"""Renders a simulated flight with the horizon in view, which the simulator's own camera cannot show."""

import math
from dataclasses import replace

import numpy as np

from seaspot.geo.geodesy import EQUATOR_RADIUS_M
from seaspot.models.simulation.camera import SimulatedCamera, _compute_homographies
from seaspot.models.simulation.sea import Sea

TEXTURE_DEPRESSION_DEG, FADE_DEG = 5.0, 5.0  # waves fade to a uniform color towards the first, over the second
SKY_COLOR, LAND_COLOR = np.array([226, 208, 190], np.float32), np.array([95, 100, 85], np.float32)


def aim_camera(camera: SimulatedCamera, pitch_deg: float, roll_deg: float) -> SimulatedCamera:
    """Returns `camera` with other mean angles."""
    angles_deg = camera.angles_deg + np.array([0, pitch_deg - camera.config.pitch_deg, roll_deg])
    homographies = _compute_homographies(camera.config, camera.positions_m, angles_deg)
    return replace(camera, angles_deg=angles_deg, homographies=homographies)


class ObliqueSea:
    """The simulator's sea under a sky. With `shore_distance_m`, hills stand on a shore at that range."""

    def __init__(self, rng: np.random.Generator, camera: SimulatedCamera, shore_distance_m: float | None) -> None:
        config, self._camera, self._shore_distance_m = camera.config, camera, shore_distance_m
        _, pitch_deg, roll_deg = camera.angles_deg.mean(axis=0)
        top = config.height / 2 + config.focal_px * math.tan(math.radians(TEXTURE_DEPRESSION_DEG + pitch_deg))
        self._top = max(2 * math.ceil((top + abs(math.radians(roll_deg)) * config.width / 2) / 2), 0)
        crop = np.array([[1, 0, 0], [0, 1, -self._top], [0, 0, 1]])
        cropped_config = replace(config, height=config.height - self._top)
        self._sea = Sea(rng, replace(camera, config=cropped_config, homographies=crop @ camera.homographies))
        self._haze, self._hill_deg = rng.uniform(0.2, 0.7), rng.uniform(0.5, 3)

    def draw(self, index: int) -> np.ndarray:
        config, height_m = self._camera.config, self._camera.positions_m[index, 2]
        yaw, pitch, roll = np.radians(self._camera.angles_deg[index]).tolist()
        frame = np.pad(self._sea.draw(index), ((self._top, 0), (0, 0), (0, 0)), "edge")
        rows = min(self._top + round(config.focal_px * math.radians(FADE_DEG)), config.height)
        x = (np.arange(config.width, dtype=np.float32) + 0.5 - config.width / 2) / config.focal_px
        y = (np.arange(rows, dtype=np.float32)[:, None] + 0.5 - config.height / 2) / config.focal_px
        level_y = x * math.sin(roll) + y * math.cos(roll)
        depression = np.arcsin((level_y * math.cos(pitch) - math.sin(pitch)) / np.sqrt(1 + x * x + y * y))

        def blend(color: np.ndarray, alpha: np.ndarray) -> None:
            frame[:rows] = frame[:rows] + np.clip(alpha, 0, 1)[..., None] * (color - frame[:rows])

        far_color = frame[self._top : rows].mean(axis=(0, 1), dtype=np.float32)
        blend(far_color, np.broadcast_to((rows - np.arange(rows)[:, None]) / (rows - self._top), depression.shape))
        edge = math.sqrt(2 * height_m / EQUATOR_RADIUS_M) * 0.93  # refraction lifts the horizon
        if self._shore_distance_m:
            edge = height_m / self._shore_distance_m + self._shore_distance_m / 2 / EQUATOR_RADIUS_M
            blend(LAND_COLOR + self._haze * (SKY_COLOR - LAND_COLOR), (edge - depression) * config.focal_px + 0.5)
            bearing = yaw + np.arctan(x)
            edge -= math.radians(self._hill_deg) * (1 + 0.3 * np.sin(7 * bearing) + 0.15 * np.sin(23 * bearing))
        blend(SKY_COLOR, (edge - depression) * config.focal_px + 0.5)
        return frame
