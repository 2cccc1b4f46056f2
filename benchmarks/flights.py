"""Scores a scan of 30 generated minutes over a rough sea, with debris shapes that training never saw.

    python benchmarks/flights.py [--flights N] [--first-seed N] [--fps N] [--model DIR] [--without PART ...]
                                 [--work DIR]

Generated scenes share their sea and their swimmers with the training data, so these figures flatter the model. The
flights are rendered at the analyzed frame rate, and cached in the --work directory.
"""

import argparse
import contextlib
from pathlib import Path
from unittest import mock

from inputs import generate_video

from seaspot.app.views.video_evaluation_report import format_video_figures
from seaspot.models.simulation import SimulationConfig, compute_ground_truth
from seaspot.models.simulation.contact_matching import list_labels
from seaspot.models.training.datasets.mot import LabeledVideo
from seaspot.pipelines.evaluate import evaluate_videos
from seaspot.schemas.scan import ScanSettings

DURATION_S = 60
# Each patched name is looked up in its own module at call time, so the patch holds however the caller was imported.
ABLATIONS = {
    "nothing": contextlib.nullcontext,
    "regions": lambda: mock.patch("seaspot.models.regions.find_polygons", lambda *_: []),
    "k-means": lambda: mock.patch("seaspot.models.ops.k_means.refine_labels", lambda _, labels: labels),
}


def score_flights(flights: dict[Path, SimulationConfig], settings: ScanSettings) -> str:
    videos = [
        LabeledVideo(video.stem, video, list_labels(compute_ground_truth(flight)), [video])
        for video, flight in flights.items()
    ]
    figures = evaluate_videos(videos, {"model": settings})[0][0].pooled
    parts = f"DetA {figures.det_a:.3f}, AssA {figures.ass_a:.3f}, LocA {figures.loc_a:.3f}"
    counts = f"{figures.false_contacts} false and {figures.repeated_contacts} repeated contacts"
    return f"{format_video_figures(figures)}; {counts}; {parts}"


def make_rough_flight(seed: int, fps: float) -> SimulationConfig:
    path = ("straight", "search", "hover")[seed % 3]
    return SimulationConfig(
        seed, DURATION_S, fps=fps, sea_state=5, people=4, boats=1, debris=3, novel_debris=True, path=path
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flights", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--fps", type=float, default=ScanSettings.fps)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--without", nargs="+", choices=ABLATIONS, default=["nothing"])
    parser.add_argument("--work", type=Path, default=Path("out/bench"))
    args = parser.parse_args()
    flights = [make_rough_flight(args.first_seed + index, args.fps) for index in range(args.flights)]
    videos = {generate_video(flight, args.work / f"rough-{flight.seed}-{args.fps:g}.mp4"): flight for flight in flights}
    settings = ScanSettings(fps=args.fps, model=args.model)
    for ablation in args.without:
        with ABLATIONS[ablation]():
            print(
                f"{len(flights) * DURATION_S / 60:g} min, without {ablation}:",
                score_flights(videos, settings),
                flush=True,
            )
