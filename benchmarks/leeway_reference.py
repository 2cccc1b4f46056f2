"""Prints tests/geo/leeway_reference.json: forecasts by OpenDrift's Leeway model, as an independent reference.

OpenDrift is GPL, so this runs in an environment of its own, and does not import seaspot:

    uv run --no-project --with opendrift benchmarks/leeway_reference.py > tests/geo/leeway_reference.json

It uses constant wind and current, no coastline and no network.
"""

import json
import math
from datetime import datetime, timedelta

import numpy as np
import opendrift
import pyproj
from opendrift.models.leeway import Leeway

Pair = tuple[float, float]
KNOT_MPS = 1852 / 3600
PARTICLE_COUNT = 10_000
STEP_COUNT = 10
# The slopes identify each target in OpenDrift's table: downwind, and crosswind to the right.
SLOPES = {
    "person": (0.96, 0.54),
    "person-lifejacket": (0.48, 0.15),
    "surfboard": (1.93, 0.51),
    "kayak": (1.16, 0.41),
    "life-raft": (3.70, 1.98),
    "skiff": (3.15, 1.29),
    "fishing-vessel": (2.47, 2.76),
    "debris": (1.97, 0.36),
}
# Position, target, wind (knots, from), current (knots, towards), minutes, and wind and current sigmas in knots.
CASES = [
    ((54.0, -4.5), "person", (15, 270), (0.5, 45), 30, (3, 0.25)),
    ((54.0, -4.5), "person", (25, 0), (0, 0), 120, (0, 0)),
    ((-33.9, 151.4), "person", (5, 135), (2, 190), 10, (3, 0.25)),
    ((37.5, 25.0), "person-lifejacket", (20, 20), (0.3, 270), 360, (0, 0)),
    ((21.0, -158.0), "surfboard", (18, 70), (0.4, 300), 90, (3, 0.25)),
    ((60.0, 3.0), "kayak", (12, 200), (0, 0), 180, (0, 0)),
    ((-17.0, 179.98), "life-raft", (30, 270), (1, 90), 240, (3, 0.25)),
    ((45.0, -30.0), "life-raft", (20, 315), (0, 0), 60, (0, 0)),
    ((70.0, 10.0), "life-raft", (35, 225), (0.5, 0), 1440, (3, 0.25)),
    ((10.0, -60.0), "skiff", (15, 90), (1, 320), 720, (0, 0)),
    ((-45.0, -60.0), "fishing-vessel", (40, 250), (0.8, 20), 360, (3, 0.25)),
    ((0.0, 90.0), "debris", (10, 180), (1.5, 100), 45, (3, 0.25)),
]


class BiasedLeeway(Leeway):
    """Adds a constant error to each particle's wind and current. OpenDrift's own errors are redrawn at each step."""

    errors: dict[str, np.ndarray]

    def update(self) -> None:
        for name, errors in self.errors.items():
            self.environment[name] += errors
        super().update()


def run_case(position: Pair, target: str, wind: Pair, current: Pair, minutes: float, sigmas_kn: Pair) -> dict:
    model, random = BiasedLeeway(loglevel=50, seed=1), np.random.default_rng(1)
    model.set_config("general:use_auto_landmask", False)
    model.set_config("environment:constant:land_binary_mask", 0)
    model.errors = {}
    for pattern, speed_kn, towards_deg, sigma_kn in [
        ("{}_wind", wind[0], wind[1] + 180, sigmas_kn[0]),
        ("{}_sea_water_velocity", *current, sigmas_kn[1]),
    ]:
        for axis, project in [("x", math.sin), ("y", math.cos)]:
            name = pattern.format(axis)
            model.set_config(f"environment:constant:{name}", speed_kn * KNOT_MPS * project(math.radians(towards_deg)))
            model.errors[name] = random.normal(0, sigma_kn * KNOT_MPS, PARTICLE_COUNT)
    object_type, properties = next(
        (key, row) for key, row in model.leewayprop.items() if (row["DWSLOPE"], row["CWRSLOPE"]) == SLOPES[target]
    )
    model.seed_elements(*position[::-1], time=datetime(2026, 6, 14), number=PARTICLE_COUNT, object_type=object_type)
    step = timedelta(minutes=minutes / STEP_COUNT)
    model.run(steps=STEP_COUNT, time_step=step, time_step_output=step)
    longitudes, latitudes = np.asarray(model.elements.lon, float), np.asarray(model.elements.lat, float)
    longitudes = position[1] + (longitudes - position[1] + 180) % 360 - 180
    center = latitudes.mean(), (longitudes.mean() + 180) % 360 - 180
    *_, distances_m = pyproj.Geod(ellps="WGS84").inv(
        np.full_like(longitudes, center[1]), np.full_like(latitudes, center[0]), longitudes, latitudes
    )
    return {
        "arguments": {
            "position": position,
            "target": target,
            "wind": "{}@{}".format(*wind),
            "current": "{}@{}".format(*current),
            "minutes": minutes,
            "wind_error_kn": sigmas_kn[0],
            "current_error_kn": sigmas_kn[1],
        },
        "reference": f"OpenDrift {opendrift.__version__} {properties['OBJKEY']}",
        "latitude": round(center[0], 6),
        "longitude": round(center[1], 6),
        "radius_m": round(np.quantile(distances_m, 0.95), 1),
    }


if __name__ == "__main__":
    print("[\n" + ",\n".join(json.dumps(run_case(*case)) for case in CASES) + "\n]")
