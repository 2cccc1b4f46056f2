"""A flight's log as a DJI subtitle file, with the errors of a real aircraft's sensors."""

from datetime import datetime, timedelta

import numpy as np

from .camera import SimulatedCamera, sample_smooth_noise, to_degrees
from .sampling import Rng

# Standard deviations. A bias lasts the whole flight; drift varies over tens of seconds.
_POSITION_BIAS_M, _POSITION_DRIFT_M = (1.2, 1.2, 0.5), (0.7, 0.7, 0.3)  # east, north, up
_ANGLE_BIAS_DEG, _ANGLE_DRIFT_DEG = (2.0, 0.3, 0.2), (0.4, 0.05, 0.05)  # yaw, pitch, roll


def render_dji_srt(rng: Rng, camera: SimulatedCamera) -> str:
    """Returns SRT text with one cue per frame, for an aircraft launched at sea level."""
    config, times_s = camera.config, camera.times_s
    positions_m = (
        camera.positions_m
        + rng.normal(0, _POSITION_BIAS_M)
        + sample_smooth_noise(rng, times_s, 3, (20, 120)) * _POSITION_DRIFT_M
    )
    angles = (
        camera.angles_deg
        + rng.normal(0, _ANGLE_BIAS_DEG)
        + sample_smooth_noise(rng, times_s, 3, (10, 60)) * _ANGLE_DRIFT_DEG
    )
    cues = []
    for index, (east, north, up, yaw, pitch, roll) in enumerate(np.hstack([positions_m, angles]).tolist()):
        start, end = (timedelta(milliseconds=round(frame * 1000 / config.fps)) for frame in (index, index + 1))
        latitude, longitude = to_degrees(config, east, north)
        cues.append(
            f"{index + 1}\n{_format_timestamp(start)} --> {_format_timestamp(end)}\n"
            f'<font size="28">FrameCnt: {index + 1}, DiffTime: {(end - start) // timedelta(milliseconds=1)}ms\n'
            f"{(config.started_at + start).strftime('%Y-%m-%d %H:%M:%S.%f')[:-3]}\n"
            f"[iso: 100] [shutter: 1/1000.0] [fnum: 2.8] [ev: 0] [focal_len: {config.focal_mm:.2f}] "
            f"[dzoom_ratio: 1.00], [latitude: {latitude:.6f}] [longitude: {longitude:.6f}] "
            f"[rel_alt: {up:.3f} abs_alt: {up:.3f}] "
            f"[gb_yaw: {(yaw + 180) % 360 - 180:.1f} gb_pitch: {pitch:.1f} gb_roll: {roll:.1f}]</font>\n\n"
        )
    return "".join(cues)


def _format_timestamp(elapsed: timedelta) -> str:
    return (datetime.min + elapsed).strftime("%H:%M:%S,%f")[:-3]
