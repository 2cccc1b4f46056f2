from copy import replace

import numpy as np
import pytest
import shapely
from pyproj import Geod

from seaspot.geo.coverage_polygons import compute_coverage_areas
from seaspot.geo.projection import compute_footprint, locate_window
from seaspot.mission.coverage import read_coverage
from seaspot.mission.ingest import apply_events
from seaspot.schemas.pose import Pose
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.schemas.window import Window

L_SHAPED_REGION = ((0, 0), (0, 540), (960, 540), (960, 1080), (1920, 1080), (1920, 0))
VIEW_KM2 = 120 * 67.5 / 1e6


def contains_position(geometry, position):
    return shapely.geometry.shape(geometry).contains(shapely.Point(position[::-1]))


@pytest.mark.parametrize("origin", [(50, -4), (0.0001, 0), (-17, 180), (78, 15)])
def test_read_coverage_counts_overlap_once_at_any_position(builder, origin):
    builder.origin = origin
    for east_m in (0, 0, 60):
        builder.observe(aircraft_offset_m=(east_m, 0))
    coverage = read_coverage(builder.store)
    shape = shapely.geometry.shape(coverage.searched)
    assert (coverage.searched_km2, coverage.gaps_km2) == pytest.approx((1.5 * VIEW_KM2, 0), rel=0.002)
    assert Geod(ellps="WGS84").geometry_area_perimeter(shape)[0] / 1e6 == pytest.approx(1.5 * VIEW_KM2, rel=0.002)
    assert shape.is_valid
    assert all(-180 <= part.bounds[0] < part.bounds[2] <= min(180, part.bounds[0] + 0.1) for part in shape.geoms)


def test_read_coverage_reports_gap_between_sweeps_but_not_transit(builder):
    for aircraft_offset_m in ((0, 0), (150, 0), (2000, 0)):
        builder.observe(aircraft_offset_m=aircraft_offset_m)
    coverage = read_coverage(builder.store)
    assert coverage.gaps_km2 == pytest.approx(30 * 67.5 / 1e6, rel=0.01)
    assert contains_position(coverage.gaps, builder.get_position(75, 0))
    assert not contains_position(coverage.searched, builder.get_position(75, 0))


def test_read_coverage_reports_dark_footprint_as_gap(builder):
    builder.observe(unsearched=UnsearchedReason.TOO_DARK)
    assert read_coverage(builder.store).searched_km2 == 0
    builder.observe(aircraft_offset_m=(60, 0))
    coverage = read_coverage(builder.store)
    assert (coverage.searched_km2, coverage.gaps_km2) == pytest.approx((VIEW_KM2, VIEW_KM2 / 2), rel=0.01)


@pytest.mark.parametrize("overrides", [{"height_m": 200}, {"pitch_deg": None}, {"without_pose": True}])
def test_read_coverage_is_empty_if_too_high_or_without_pose(builder, overrides):
    builder.observe(**overrides)
    coverage = read_coverage(builder.store)
    assert (coverage.searched["coordinates"], coverage.searched_km2, coverage.uncharted_frames) == ([], 0, 1)


def test_read_coverage_counts_only_usable_region_of_occluded_window(builder):
    analyzed, _ = builder.build_events(unsearched=UnsearchedReason.OCCLUDED)
    window = replace(analyzed.window, usable_region=L_SHAPED_REGION)
    apply_events(builder.store, [replace(analyzed, window=window), locate_window(window)])
    coverage = read_coverage(builder.store)
    assert coverage.searched_km2 == pytest.approx(0.75 * VIEW_KM2, rel=0.002)
    assert contains_position(coverage.searched, builder.get_position(10, -10))
    assert not contains_position(coverage.searched, builder.get_position(-10, -10))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("step_m", [0, 5], ids=["hover", "sweeps"])
def test_simplification_adds_no_water_to_the_searched_area(seed, step_m):
    random, footprints = np.random.default_rng(seed), []
    for index in range(450):
        east_m, north_m = random.normal((index // 150 * 30 * step_m, index % 150 * step_m), 1)
        pose = Pose(0, north_m / 111e3, east_m / 111e3, 60, random.normal(0, 3), -75, 0, 84)
        region = L_SHAPED_REGION if index % 7 == 0 else None
        footprints.append(compute_footprint(Window("", "", 0, 0, 0, 1920, 1080, usable_region=region), pose))
    searched, gaps = (shapely.geometry.shape(area.geometry) for area in compute_coverage_areas(footprints, []))
    exact = shapely.union_all([shapely.Polygon([position[::-1] for position in ring]) for ring in footprints])
    assert exact.buffer(1e-7).covers(searched)  # coordinates are rounded to a centimeter
    assert searched.area > 0.9 * exact.area
    assert shapely.get_num_coordinates(searched) <= shapely.get_num_coordinates(exact)
    assert gaps.contains(shapely.Point(75 / 111e3, 400 / 111e3)) == bool(step_m)  # between the first two sweeps
