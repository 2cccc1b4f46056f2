"""Go once through a search on a generated flight: drift, plan, flight, scan, POD and the next plan."""

import argparse
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from ...schemas.plan import SearchPlan
from ...schemas.pose import TelemetrySettings
from ...schemas.position import LatLon
from .scan import scan_and_report

if TYPE_CHECKING:
    from ...models.simulation import SimulationConfig

LAST_KNOWN_POSITION = LatLon(43.2, 7.6)
DRIFT_MINUTES = 4
CONDITIONS = {"wind": "10@270", "current": "0.2@90"}
FLIGHT_DURATION_S = 24


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="the folder for the results (default: a new seaspot-demo-… in the current folder)",
    )
    parser.set_defaults(beam_args=[])


def plan_demo_flight(output_directory: Path | None = None) -> SearchPlan:
    """Returns the plan for the simulator's camera. It ignores the sun, so that it is the same at any time of day."""
    from ...models.simulation import SimulationConfig
    from ..planning import plan_search

    camera = SimulationConfig()
    settings = {"fov": round(camera.fov_deg, 1), "width": camera.width, "start": "unknown", **CONDITIONS}
    return plan_search(None, output_directory, last_known=LAST_KNOWN_POSITION, minutes=DRIFT_MINUTES, **settings)


def get_demo_config(plan: SearchPlan) -> "SimulationConfig":
    """Returns a flight over the start of `plan`, which ends now."""
    from ...geo.geodesy import compute_offset_m
    from ...models.simulation import SimulationConfig

    return SimulationConfig(
        seed=1,
        seconds=FLIGHT_DURATION_S,
        person_px=(14, 36),
        height_m=plan.height_m,
        pitch_deg=plan.gimbal_pitch_deg,
        speed_mps=plan.speed_mps,
        waypoints_m=tuple(compute_offset_m(LAST_KNOWN_POSITION, waypoint) for waypoint in plan.waypoints),
        latitude=LAST_KNOWN_POSITION.latitude,
        longitude=LAST_KNOWN_POSITION.longitude,
        started_at=datetime.now(UTC).replace(tzinfo=None) - timedelta(seconds=FLIGHT_DURATION_S),
    )


def run(args: argparse.Namespace) -> int:
    from ...mission.store.connection import STORE_FILE_NAME
    from ...models.simulation import write_flight
    from ...pipelines.runner import parse_options
    from ...schemas.errors import OutputExistsError

    parse_options(args.beam_args)
    directory = args.out or Path(tempfile.mkdtemp(prefix="seaspot-demo-", dir=".")).resolve()
    video_path = directory / "demo-flight.mp4"
    if (directory / STORE_FILE_NAME).exists() or video_path.exists():
        raise OutputExistsError(f"{directory}: this folder already holds a mission: use another --out")
    plan = plan_demo_flight(directory / "plan")
    print(f"1. Drift: a person is in the water. {plan.area_name}")
    print(f"2. Plan: {_describe_plan(plan, directory / 'plan')}")
    config = get_demo_config(plan)
    print(
        f"3. Flight: generating its first {FLIGHT_DURATION_S} s, with {config.people} people, {config.boats} boat and "
        f"{config.debris} pieces of debris"
    )
    write_flight(config, video_path, sidecar=True)
    print("4. Scan")
    telemetry = TelemetrySettings(time_zone=UTC, launch_height=0)
    if status := scan_and_report([str(video_path)], directory, telemetry=telemetry, beam_args=args.beam_args):
        return status
    _plan_next_flight(plan, directory)
    return 0


def _plan_next_flight(first_plan: SearchPlan, directory: Path) -> None:
    from ...geo.search_area import build_search_area
    from ...mission.planning.plan_text import format_percent
    from ...mission.store.connection import open_store
    from ...mission.store.search_area import save_search_area
    from ..api import open_mission
    from ..planning import plan_search

    polygons = [[[position[::-1] for position in ring] for ring in rings] for rings in first_plan.area_rings]
    with open_store(directory) as store:
        save_search_area(store, build_search_area(polygons, "Drift forecast"))
    open_mission(directory).set_conditions(CONDITIONS["wind"], CONDITIONS["current"])  # also rewrites the report
    plan = plan_search(None, directory / "next-plan", mission=directory, start="unknown")
    print(f"5. POD: {format_percent(plan.prior_pod)} of the area so far, for a person")
    print(f"6. Next flight: {_describe_plan(plan, directory / 'next-plan')}")


def _describe_plan(plan: SearchPlan, directory: Path) -> str:
    from ...mission.planning.plan_text import format_percent
    from ..planning import BRIEFING_FILE_NAME

    return (
        f"{plan.height_m:g} m high, {plan.speed_mps:g} m/s, legs {plan.track_spacing_m:.0f} m apart, "
        f"{plan.minutes:.1f} min, for a POD of {format_percent(plan.pod)}. Briefing: {directory / BRIEFING_FILE_NAME}"
    )
