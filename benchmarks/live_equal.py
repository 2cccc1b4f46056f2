"""Checks that one recording gives the same contacts through scan, through watch, and through uplink and each broker.

    python benchmarks/live_equal.py [VIDEO]

Without a video it generates twenty seconds at 640×360 and 10 frames a second, with a flight log.
"""

import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))

import live_parts
from live_rig import SeaspotProcess

from seaspot.models.simulation import SimulationConfig, write_flight

FLAGS = "--fps", 4


def read_results(mission: Path) -> tuple[list[dict], list[dict]]:
    """Returns the contacts and detections, without the name of their source."""
    contacts = [feature["properties"] for feature in json.loads((mission / "contacts.geojson").read_text())["features"]]
    detections = list(map(json.loads, (mission / "detections.jsonl").read_text().splitlines()))
    return (
        [contact | {"source": None, "description": None} for contact in contacts],
        [detection | {"source": None} for detection in detections],
    )


def compare_routes(directory: Path, video: Path) -> bool:
    for command, *flags in (("scan",), ("watch", "--max-lag", 600)):
        with SeaspotProcess(command, video, "--out", directory / command, *FLAGS, *flags) as run:
            run.wait()
    for broker_class in (live_parts.Kafka, live_parts.PubSub):
        with broker_class() as broker:
            topic = broker.make_topic_url("clips")
            with (
                SeaspotProcess("watch", topic, "--out", directory / broker_class.__name__, *FLAGS) as watch,
                SeaspotProcess("uplink", video, "--to", topic, "--spool", directory / "spool"),
            ):
                watch.wait_for_output(": ended")
                watch.stop()
    results = {route: read_results(directory / route) for route in ("scan", "watch", "Kafka", "PubSub")}
    for route, (contacts, detections) in results.items():
        is_equal = results[route] == results["scan"]
        print(f"{route:8}{len(contacts)} contacts, {len(detections)} detections, equal: {is_equal}")
    return bool(results["scan"][0]) and all(result == results["scan"] for result in results.values())


if __name__ == "__main__":
    live_parts.install()
    with tempfile.TemporaryDirectory() as temp_directory:
        path = Path(sys.argv[1]) if sys.argv[1:] else Path(temp_directory, "flight.mp4")
        if not sys.argv[1:]:
            write_flight(SimulationConfig(1, 20, 640, 360, 10, sea_state=2, person_px=(14, 30)), path, sidecar=True)
        sys.exit(not compare_routes(Path(temp_directory), path))
