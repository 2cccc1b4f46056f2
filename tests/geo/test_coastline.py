import numpy as np
import pytest
import shapely

from seaspot.geo.coastline import Bounds, read_shorelines


def compute_land_mask(rings, longitudes, latitudes):
    return sum((shapely.contains_xy(shapely.Polygon(ring), longitudes, latitudes) for ring in rings), 0) % 2 == 1


@pytest.mark.parametrize(
    ("latitude", "longitude", "is_land"),
    [
        pytest.param(54.2, -4.55, True, id="Isle of Man"),
        pytest.param(53.8, -4.5, False, id="Irish Sea"),
        pytest.param(46.45, 6.55, False, id="Lake Geneva"),
        pytest.param(45.75, -82.2, True, id="Manitoulin Island in Lake Huron"),
        pytest.param(60, 100, True, id="Siberia, with no shore in view"),
        pytest.param(-16.83, -179.97, True, id="Taveuni"),
        pytest.param(-16.83, 180.03, True, id="Taveuni, unwrapped"),
        pytest.param(-17.5, 180.0, False, id="Koro Sea"),
    ],
)
@pytest.mark.parametrize("margin_deg", [0.01, 3])
def test_read_shorelines_encloses_land_only(latitude, longitude, is_land, margin_deg):
    bounds = Bounds(longitude - margin_deg, latitude - margin_deg, longitude + margin_deg, latitude + margin_deg)
    assert compute_land_mask(read_shorelines(bounds, margin_deg / 1000), longitude, latitude) == is_land


def test_read_shorelines_fill_does_not_depend_on_bounds():
    rng, norway = np.random.default_rng(0), read_shorelines(Bounds(4, 59, 8, 62), 1e-5)
    for west, south in rng.uniform((4.5, 59.2), (6, 61.5), (5, 2)):
        points = rng.uniform((west, south), (west + 0.3, south + 0.2), (50, 2)).T
        rings = read_shorelines(Bounds(west, south, west + 0.3, south + 0.2), 1e-5)
        assert (compute_land_mask(rings, *points) == compute_land_mask(norway, *points)).all()


def test_read_shorelines_keeps_world_view_small():
    rings = read_shorelines(Bounds(-180, -85, 180, 85), 0.2)
    assert sum(map(len, rings)) < 20_000
    assert compute_land_mask(rings, [20, -30, 179, -100], [10, 30, 67, 40]).tolist() == [True, False, True, True]
