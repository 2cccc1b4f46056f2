import json
from pathlib import Path

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

import seaspot
from seaspot.app.cli import main
from seaspot.geo.formatting import format_position
from seaspot.geo.leeway import forecast_position
from seaspot.geo.parsing import parse_position, parse_wind
from seaspot.schemas.errors import InvalidSettingError
from seaspot.schemas.position import Drift, LatLon

REFERENCE_CASES = json.loads(Path(__file__).with_name("leeway_reference.json").read_text())


def measure_distance_m(start, end):
    return Geod(ellps="WGS84").inv(*start[::-1], *end[::-1])[2]


@pytest.mark.parametrize("case", REFERENCE_CASES)
def test_forecast_drift_matches_opendrift(case):
    forecast, expected = seaspot.forecast_drift(**case["arguments"]), (case["latitude"], case["longitude"])
    drifted_m = measure_distance_m(case["arguments"]["position"], expected)
    assert measure_distance_m(forecast.position, expected) < 0.05 * drifted_m
    assert forecast.radius_m == pytest.approx(case["radius_m"], rel=0.1)


def test_forecast_drift_radius_grows_without_conditions():
    start, early, late = (seaspot.forecast_drift((54, -4), minutes=minutes) for minutes in (0, 10, 60))
    assert start.radius_m == 0 and 400 < early.radius_m < late.radius_m / 5
    assert measure_distance_m(late.position, (54, -4)) < 1


def test_forecast_drift_follows_changing_current():
    forecast = seaspot.forecast_drift((54, -4), minutes=60, current={0: "2@90", 45: "2@270"})
    assert measure_distance_m(forecast.position, (54, -4)) == pytest.approx(1852, rel=0.01)
    assert forecast.longitude > -4


def test_forecast_position_uses_measured_drift():
    origin = LatLon(54, -4)
    prior, refined, under_way = (
        forecast_position(origin, "person", 600, measured_drift=drift)
        for drift in (None, Drift(0.5, 0, 0.05), Drift(5, 0, 0.5))
    )
    assert measure_distance_m(refined.position, origin) == pytest.approx(300, rel=0.03)
    assert refined.latitude > 54 and refined.radius_m < prior.radius_m / 3
    assert measure_distance_m(under_way.position, origin) == pytest.approx(3000, rel=0.01)
    assert under_way.radius_m > 3000


def test_drift_command_writes_area_across_antimeridian(tmp_path, capsys):
    path = tmp_path / "area.geojson"
    arguments = [
        "drift",
        "--from",
        "-17.0,179.99",
        "--current",
        "1@90",
        "--minutes",
        "60",
        "--json",
        "--out",
        str(path),
    ]
    assert main(arguments) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["longitude"] == pytest.approx(-179.9926, abs=1e-4)
    area = shapely.geometry.shape(json.loads(path.read_text())["features"][0]["geometry"])
    assert len(area.geoms) == 2
    area_m2 = Geod(ellps="WGS84").geometry_area_perimeter(area)[0]
    assert area_m2 == pytest.approx(3.1416 * result["radius_m"] ** 2, rel=0.01)
    assert main(arguments) != 0  # the file exists


@given(st.floats(-79, 83), st.floats(-179.9, 179.9), st.sampled_from(["dd", "ddm", "dms", "mgrs"]))
def test_parse_position_reads_formatted_positions(latitude, longitude, notation):
    text = f"{format_position(latitude, longitude, notation)} ±6 m, 2026-06-14 10:00:00 UTC"
    assert measure_distance_m(parse_position(text), (latitude, longitude)) < 3


@pytest.mark.parametrize(
    "text",
    [
        "(\u221233.5,\u00a0151.25)",
        "-33,5; 151,25",
        "S33 30.0 E151 15.0",
        "33-30.0s 151-15.0e",
        "151.25° E, 33.5° S",
        "33º30\u203200\u2033S 151º15\u203200\u2033E",
        "Lat: -33.5 Lon: 151.25",
    ],
)
def test_parse_position_reads_typed_variants(text):
    assert parse_position(text) == pytest.approx((-33.5, 151.25))


@pytest.mark.parametrize("text", ["", "54.1", "151,-33", "54 30 4 30", "54 61N 4 0W", "-54S 4W", "54N 4S", "nan,0"])
def test_parse_position_rejects_invalid_text(text):
    with pytest.raises(InvalidSettingError):
        parse_position(text)


@pytest.mark.parametrize("text", ["270@15", "-5@90", "15@400", "15", "nan@0", "4bft@90"])
def test_parse_wind_names_impossible_value(text):
    with pytest.raises(InvalidSettingError, match=f"wind '{text}'"):
        parse_wind(text)


def test_parse_wind_converts_units():
    assert parse_wind("18,52 km/h @ W").speed_mps == pytest.approx(parse_wind("10kn@270°").speed_mps)
    assert parse_wind("10@W").towards_deg == 90
