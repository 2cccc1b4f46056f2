"""Flies planned routes in the simulator over real swimmers, scans them, and compares the fraction found with the plan.

    python benchmarks/plan.py DATA [--seed N] [--case NAME] [--scale FACTOR]

DATA is as for pod.py, and the swimmers are the half that the POD curve was not fitted to. The frames are small, so the
flights are low: the detector sees only pixels, and this puts many swimmers in few of them.
"""

import argparse
import math
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import shapely
from shapely import affinity
from swimmers import measure_cpu_time_s, read_found_mask, read_photos, split_swimmers, write_swimmer_flight

import seaspot
from seaspot.geo.geodesy import apply_offset_m, compute_offset_m
from seaspot.models.pod.individuals import Population
from seaspot.models.pod.trials import FPS, FRAME_SIZE
from seaspot.models.simulation import SimulationConfig
from seaspot.schemas.plan import SearchPlan
from seaspot.schemas.position import LatLon

CAMERA = SimulationConfig(width=FRAME_SIZE[0], height=FRAME_SIZE[1])
ORIGIN = LatLon(CAMERA.latitude, CAMERA.longitude)
TOLERANCE = 0.05


class Case(NamedTuple):
    area_m: shapely.Polygon  # from ORIGIN; it is scaled to `duration_s`
    duration_s: float
    settings: dict[str, Any]
    is_repeated: bool = False  # aims for what three passes reach


CASES = {
    "concave": Case(shapely.box(0, 0, 150, 130) - shapely.box(60, 80, 150, 130), 80, {}),
    "repeated": Case(shapely.box(0, 0, 150, 60), 130, {}, is_repeated=True),
    "square": Case(
        shapely.box(0, 0, 150, 150), 60, {"pod": 0.6, "pattern": "expanding-square", "start": "2026-06-14T08:30Z"}
    ),
}


def plan_area(area_m: shapely.Polygon, settings: dict[str, Any], directory: Path) -> SearchPlan:
    area = shapely.Polygon([apply_offset_m(ORIGIN, vertex)[::-1] for vertex in area_m.exterior.coords])
    (directory / "area.geojson").write_text(shapely.to_geojson(area), "utf-8")
    defaults = {"target": "person", "fov": CAMERA.fov_deg, "width": CAMERA.width, "start": "unknown"}
    return seaspot.plan_search(directory / "area.geojson", **defaults | settings)


def fly_case(case: Case, seed: int, swimmers: Population, model: Path | None, directory: Path) -> tuple[str, bool]:
    """Returns a table row, and whether the fraction found is at least the planned POD less TOLERANCE."""
    area_m, settings = case.area_m, case.settings | {"model": model}
    if case.is_repeated:
        settings["pod"] = plan_area(area_m, settings | {"pod": 1}, directory).max_repeated_pod
    for _ in range(2):
        factor = math.sqrt(case.duration_s / 60 / plan_area(area_m, settings, directory).minutes)
        area_m = affinity.scale(area_m, factor, factor)
    plan = plan_area(area_m, settings, directory)
    config = SimulationConfig(
        **{"width": CAMERA.width, "height": CAMERA.height, "people": 0, "boats": 0, "debris": 0},
        seed=seed,
        seconds=plan.minutes * 60,
        fps=FPS,
        height_m=plan.height_m,
        pitch_deg=plan.gimbal_pitch_deg,
        speed_mps=plan.speed_mps,
        waypoints_m=tuple(compute_offset_m(ORIGIN, waypoint) for waypoint in plan.waypoints),
    )
    targets = write_swimmer_flight(config, swimmers, video := directory / "flight.mp4")
    mission = seaspot.scan(video, directory / "mission", launch_height=0, model=model)
    is_inside = [shapely.contains_xy(area_m, *target.positions_m.mean(axis=0)) for target in targets]
    is_found = read_found_mask(mission.directory, video, targets)[is_inside]
    found, error = is_found.mean(), is_found.std() / math.sqrt(len(is_found))
    flight = f"{plan.height_m:g} m, {plan.gimbal_pitch_deg:g}°, {plan.speed_mps:g} m/s, {plan.pass_count}×"
    row = f"{flight} | {len(is_found)} | {plan.settings.pod:.2f} | {plan.pod:.2f} | {found:.2f} ± {error:.2f}"
    return row, found >= plan.pod - TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, help="default: the bundled one")
    parser.add_argument("--seed", type=int, default=8000)
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each flight's duration")
    args = parser.parse_args()
    cv2.setNumThreads(0)  # its threads only spin on frames this small
    swimmers, results = Population(split_swimmers(read_photos(args.data)).for_validation), []
    print("| case | flight | swimmers | aim | planned | found, with its standard error |\n|---|---|---|---|---|---|")
    for name in args.case or CASES:
        case = CASES[name]._replace(duration_s=CASES[name].duration_s * args.scale)
        with tempfile.TemporaryDirectory() as directory:
            row, is_reached = fly_case(case, args.seed + list(CASES).index(name), swimmers, args.model, Path(directory))
        print(f"| {name} | {row} |", flush=True)
        results.append(is_reached)
    print(f"{sum(results)} of {len(results)} reach the plan to within {TOLERANCE}; {measure_cpu_time_s():.0f} CPU s")
    return int(not all(results))


if __name__ == "__main__":
    raise SystemExit(main())
