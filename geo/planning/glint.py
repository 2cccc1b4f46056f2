"""Where the sun's reflection on the sea is, relative to a camera's view."""

from collections.abc import Sequence
from datetime import datetime

import astral.sun
import numpy as np

from ...schemas.plan import SunPosition
from ...schemas.position import LatLon
from .camera import Camera

# Waves spread the reflection. In a 7 m/s wind their slopes have a standard deviation of 8° on each axis (Cox and Munk
# 1954), and a ray turns by twice the slope.
GLINT_RADIUS_DEG = 15.0
_EDGE_SAMPLE_COUNT = 41


def compute_sun_position(position: LatLon, time: datetime) -> SunPosition:
    """Returns the sun's apparent direction from `position` at `time`, which must have a time zone."""
    zenith_deg, azimuth_deg = astral.sun.zenith_and_azimuth(astral.Observer(*position), time)
    return SunPosition(azimuth_deg, 90 - zenith_deg)


def compute_clearances_deg(
    camera: Camera, pitch_deg: float, headings_deg: np.ndarray, suns: Sequence[SunPosition]
) -> np.ndarray:
    """Returns, for each heading, the smallest angle from the image's edge to the center of the glint of any of `suns`.

    It is negative if the center is in the image, and 180 if the sun is never up.
    """
    steps = np.linspace(-1, 1, _EDGE_SAMPLE_COUNT)
    border = np.concatenate([steps + 1j, steps - 1j, 1 + 1j * steps, -1 + 1j * steps])
    # The camera's axes: right, up and forward.
    rays = np.array([border.real * camera.half_width, border.imag * camera.half_height, np.ones(len(border))])
    rays /= np.linalg.norm(rays, axis=0)
    pitch, clearances_deg = np.radians(pitch_deg), np.full(np.shape(headings_deg), 180.0)
    for sun in (sun for sun in suns if sun.elevation_deg > 0):
        bearings, depression = np.radians(sun.azimuth_deg - headings_deg), np.radians(sun.elevation_deg)
        right, ahead, down = (
            np.sin(bearings) * np.cos(depression),
            np.cos(bearings) * np.cos(depression),
            np.sin(depression),
        )
        up, forward = -ahead * np.sin(pitch) - down * np.cos(pitch), ahead * np.cos(pitch) - down * np.sin(pitch)
        angles_deg = np.degrees(np.arccos((np.stack([right, up, forward], -1) @ rays).max(axis=-1).clip(max=1)))
        is_in_view = (abs(right) < forward * camera.half_width) & (abs(up) < forward * camera.half_height)
        clearances_deg = np.minimum(clearances_deg, np.where(is_in_view, -angles_deg, angles_deg))
    return clearances_deg
