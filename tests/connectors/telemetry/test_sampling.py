import re

import numpy as np
import pytest

from seaspot.connectors.telemetry.subtitles import parse_srt
from seaspot.geo.flight_log import compute_distance_m
from seaspot.geo.geodesy import compute_angle_difference_deg
from seaspot.models.simulation import SimulationConfig
from seaspot.models.simulation.camera import simulate_camera
from seaspot.models.simulation.dji_srt import render_dji_srt

from .logs import DEFAULT_SETTINGS


@pytest.mark.parametrize("seed", range(4))
def test_sampled_log_interpolates_like_the_whole_log(seed):
    rng = np.random.default_rng(seed)
    camera = simulate_camera(rng, SimulationConfig(seconds=20, path="search", people=0, boats=0, debris=0))
    tilt_index, zoom_index, dropout_index = rng.integers(10, 550, 3)
    camera.angles_deg[tilt_index:, 1] += 15
    cues = render_dji_srt(rng, camera).split("\n\n")
    cues[zoom_index:] = [cue.replace("focal_len: 24.00", "focal_len: 161.00") for cue in cues[zoom_index:]]
    dropout = slice(dropout_index, dropout_index + 12)
    cues[dropout] = [re.sub(r"tude: [\d.]+", "tude: 0.000000", cue) for cue in cues[dropout]]

    whole, sampled = (parse_srt("\n\n".join(cues), DEFAULT_SETTINGS, is_sampled) for is_sampled in (False, True))

    assert len(sampled.poses) < len(whole.poses) / 2
    assert sampled.problems == whole.problems != ()
    for expected in whole.poses:
        actual = sampled.interpolate_pose(expected.time_s)
        assert compute_distance_m(actual, expected) < 0.2
        assert (actual.fov_deg, actual.pitch_deg) == pytest.approx((expected.fov_deg, expected.pitch_deg), abs=0.3)
        assert abs(compute_angle_difference_deg(actual.yaw_deg, expected.yaw_deg)) < 1
