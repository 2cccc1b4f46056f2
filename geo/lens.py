"""Field of view from focal length and zoom."""

import math

# An equivalent focal length matches the diagonal of 35 mm film, which makes a 4:3 sensor this wide.
SENSOR_WIDTH_MM = 34.6


def compute_fov_deg(focal_mm: float, width_mm: float = SENSOR_WIDTH_MM) -> float:
    """Returns the field of view across a sensor of `width_mm`."""
    return math.degrees(2 * math.atan2(width_mm / 2, focal_mm))


def compute_zoomed_fov_deg(fov_deg: float, zoom: float) -> float:
    """Returns the field of view after magnification by `zoom`."""
    return math.degrees(2 * math.atan2(math.tan(math.radians(fov_deg) / 2), zoom))


def estimate_focal_length_error(zoom: float) -> float:
    """Returns an equivalent focal length's relative error. Modes crop the sensor, and it may omit digital zoom."""
    return 0.05 + 0.5 * max(zoom - 1, 0)
