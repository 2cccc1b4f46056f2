"""Fits the bundled model's POD curve, checks its predictions on other swimmers and seas, and times the POD map.

    python benchmarks/pod.py DATA --fit       writes pod.json to the model's directory
    python benchmarks/pod.py DATA             predicted against found, at five heights and three sea states
    python benchmarks/pod.py --speed          the map of a three-hour mission

DATA holds the COCO sets `mobdrone_dev`, `surf_dev` and `swimmers_dev`. The model is trained on none of them.
"""

import argparse
import itertools
import json
import tempfile
import time
from copy import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from long_mission import write_mission
from swimmers import measure_cpu_time_s, read_found_mask, read_photos, split_swimmers, write_swimmer_flight

import seaspot
from seaspot.app.views.pod import build_pod_view
from seaspot.models.model import Model
from seaspot.models.pod.fitting import measure_pod_curve
from seaspot.models.pod.individuals import Population, extract_individuals
from seaspot.models.pod.trials import FPS, FRAME_SIZE, SPACING_PX
from seaspot.models.simulation import SimulationConfig
from seaspot.models.simulation.camera import to_degrees
from seaspot.schemas.pod import MAP_TARGETS
from seaspot.schemas.scan import ScanSettings

HEIGHTS_M, SEA_STATES = (30, 45, 60, 90, 120), (1, 3, 5)
DURATION_S = 12
CROSSING_S = 4  # the time in which the sea crosses the frame
TOLERANCE = 0.1
FIRST_SEED = 7000
FIT_FLIGHT_COUNT = 84  # three times those of `seaspot train`


class Outcome(NamedTuple):
    """Of one swimmer. The log's errors move the map, so one who is just out of view can have a POD too."""

    height_m: float
    sea_state: float
    scene: str
    is_in_view: bool
    pod: float
    is_found: bool


def fit_curve(data_directory: Path, settings: ScanSettings, flight_count: int) -> None:
    model, photos = Model.from_settings(settings), read_photos(data_directory)
    individuals = split_swimmers(photos).for_fit + extract_individuals(photos, "boat")
    curve = measure_pod_curve(model, individuals, photos, flight_count)
    assert curve, "the sets hold too few targets"
    curve.save(model.directory)
    print(f"{sum(curve.trials.values())} trials. The POD of one pass of 4 s, in the default conditions:")
    for target, pixels_per_m in itertools.product(MAP_TARGETS, [np.array([8, 12, 16, 24, 32, 48])]):
        print(f"  {target} at {pixels_per_m} px/m: {curve.compute_pass_pod(target, pixels_per_m, 4 * FPS).round(2)}")


def make_flight(seed: int, height_m: float, sea_state: int, frame_scale: int) -> SimulationConfig:
    """At a `frame_scale` of 3, the camera is 1080p with a 24 mm lens. At 1, it is the middle third of that.

    The flights are 1 km apart.
    """
    width, height = (side * frame_scale for side in FRAME_SIZE)
    config = SimulationConfig(seed, DURATION_S, width, height, FPS, sea_state, 0, 0, 0, height_m=height_m)
    config = replace(config, focal_mm=72 / frame_scale, latitude=43 + seed % 1000 / 111)
    return replace(config, speed_mps=config.height * config.meters_per_px / CROSSING_S)


def scan_flights(configs: list[SimulationConfig], swimmers: Population, model: Path | None) -> list[Outcome]:
    """Scans the flights as a user does. A frame holds the same number of swimmers, whatever its size."""
    outcomes = []
    with tempfile.TemporaryDirectory() as temp_directory:
        flights = {Path(temp_directory, f"{config.seed}.mp4"): config for config in configs}
        targets = {
            path: write_swimmer_flight(config, swimmers, path, SPACING_PX * config.width / FRAME_SIZE[0])
            for path, config in flights.items()
        }
        mission = seaspot.scan(list(flights), Path(temp_directory, "mission"), model=model)
        grid = mission.read_pod_map("person").grid
        for path, config in flights.items():
            is_found = read_found_mask(mission.directory, path, targets[path])
            for target, is_target_found in zip(targets[path], is_found, strict=True):
                pod = grid.sample(*to_degrees(config, *target.positions_m.mean(axis=0))).item()
                labels = config.height_m, config.sea_state, target.individual.scene
                outcomes.append(Outcome(*labels, target.is_in_view.any(), pod, is_target_found))
    return outcomes


def print_outcomes(outcomes: list[Outcome]) -> bool:
    """Returns whether the prediction errs low overall, and is within TOLERANCE at each height and sea state."""
    groups = {"all": outcomes} | {
        f"{field} {value}": [outcome for outcome in outcomes if getattr(outcome, field) == value]
        for field in ("height_m", "sea_state", "scene")
        for value in sorted({getattr(outcome, field) for outcome in outcomes})
    }
    print("| swimmers | count | predicted | found, with its standard error |\n|---|---|---|---|")
    errors = {}
    for name, group in groups.items():
        count, predicted, found = np.sum([(item.is_in_view, item.pod, item.is_found) for item in group], axis=0)
        if count:
            predicted, found = predicted / count, found / count
            standard_error = (found * (1 - found) / count) ** 0.5
            print(f"| {name} | {count:.0f} | {predicted:.2f} | {found:.2f} ± {standard_error:.2f} |")
            errors[name] = predicted - found
    return errors["all"] <= 0 and all(abs(error) <= TOLERANCE for name, error in errors.items() if "scene" not in name)


def validate_curve(args: argparse.Namespace) -> bool:
    """Compares the POD map at the swimmers with the fraction that become contacts."""
    swimmers = Population(split_swimmers(read_photos(args.data)).for_validation)
    cases = itertools.product(range(args.flights or 1), args.height or HEIGHTS_M, SEA_STATES)
    configs = [make_flight(seed, *case[1:], args.frame_scale) for seed, case in enumerate(cases, args.seed)]
    return print_outcomes(scan_flights(configs, swimmers, args.model))


def measure_update_time() -> None:
    """Times what the page does after a new flight. Nothing is cached, so the whole mission is computed again."""
    for pattern in ("lawnmower-patchy", "straight-jittery", "hover-jittery"):
        with tempfile.TemporaryDirectory() as temp_directory:
            write_mission(Path(temp_directory), pattern)
            mission = seaspot.open_mission(temp_directory)
            mission.set_search_area(shapely.geometry.mapping(shapely.box(-4, 49.98, -3.94, 50.02)))
            mission.set_conditions("15@270", "0.5@90")
            start_s, start_cpu_s = time.perf_counter(), time.process_time()
            view = build_pod_view(mission.read_pod_map())
            wall_s, cpu_s = time.perf_counter() - start_s, time.process_time() - start_cpu_s
            print(f"{pattern}: {wall_s:.2f} s, {cpu_s:.2f} s of CPU, {len(json.dumps(view)) / 1000:.0f} kB")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--model", type=Path, help="default: the bundled one")
    parser.add_argument("--flights", type=int, help="in all for --fit; otherwise for each height and sea state")
    parser.add_argument("--height", type=int, action="append", help="check only this height, in meters")
    parser.add_argument("--frame-scale", type=int, default=1, help="3 checks whole 1080p frames, at a higher cost")
    parser.add_argument("--seed", type=int, default=FIRST_SEED, help="of the first flight that is checked")
    args, is_passed = parser.parse_args(), True
    cv2.setNumThreads(0)  # its threads only spin on frames this small
    if args.speed:
        measure_update_time()
    elif not args.data:
        parser.error("DATA is required")
    elif args.fit:
        fit_curve(args.data, ScanSettings(model=args.model, device="cpu"), args.flights or FIT_FLIGHT_COUNT)
    else:
        is_passed = validate_curve(args)
    print(f"{measure_cpu_time_s():.0f} CPU s")
    return int(not is_passed)


if __name__ == "__main__":
    raise SystemExit(main())
