import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod, Transformer

from seaspot.geo.formatting import format_position
from seaspot.geo.geodesy import compute_offset_m


@pytest.mark.parametrize(
    ("position", "notation", "text"),
    [
        ((50.5, -4.125), "ddm", "50°30.000'N 004°07.500'W"),
        ((-33.9999999, 179.9999999), "ddm", "34°00.000'S 180°00.000'E"),
        ((50.5, -4.125), "dd", "50.500000, -4.125000"),
        ((-0.01, 0.999999), "dms", "00°00'36.0\"S 001°00'00.0\"E"),
    ],
)
def test_format_position_writes_each_notation(position, notation, text):
    assert format_position(*position, notation) == text


def test_mgrs_agrees_with_utm():
    east, north = Transformer.from_crs("EPSG:4326", "EPSG:32630").transform(50, -4)
    assert format_position(50, -4, "mgrs") == f"30U VA {int(east) % 100000:05} {int(north) % 100000:05}"


@given(st.floats(-80, 80), st.sampled_from([0, 179.999, -179.999]), st.floats(0, 360), st.floats(0, 2000))
def test_compute_offset_m_matches_the_geodesic_length(latitude, longitude, bearing, meters):
    end = Geod(ellps="WGS84").fwd(longitude, latitude, bearing, meters)[1::-1]
    assert abs(complex(*compute_offset_m((latitude, longitude), end))) == pytest.approx(meters, abs=0.01)
