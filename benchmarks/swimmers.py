"""Real swimmers, split into a half that fits the POD curve and a half that checks it, and flights over them."""

import itertools
import resource
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from inputs import encode_video

from seaspot.models.pod.individuals import Individual, Population, extract_individuals
from seaspot.models.pod.targets import PastedTarget, match_targets, paste_targets, place_target, scatter_positions
from seaspot.models.pod.trials import SPACING_PX
from seaspot.models.simulation import SimulationConfig
from seaspot.models.simulation.dji_srt import render_dji_srt
from seaspot.models.simulation.renderer import Scene
from seaspot.models.training.augmentation.geometric import Photo
from seaspot.models.training.datasets.coco import read_coco
from seaspot.models.training.datasets.mot import read_mot_file
from seaspot.schemas.pod import TARGET_SIZES_M

SOURCES = "mobdrone_dev", "surf_dev", "swimmers_dev"


class SwimmerSplit(NamedTuple):
    for_fit: list[Individual]
    for_validation: list[Individual]


def read_photos(data_directory: Path) -> list[Photo]:
    return [Photo(photo) for source in SOURCES for photo in read_coco(data_directory / source)]


def split_swimmers(photos: list[Photo]) -> SwimmerSplit:
    """Stratifies by scene and by brightness against the water, so that the halves are alike. No detector is run."""

    def compute_stratum(individual: Individual) -> tuple[str, float]:
        offsets = [((bgra[..., :3] - water) * (bgra[..., 3:] / 255)).mean() for bgra, water in individual.cutouts]
        return individual.scene, float(np.mean(offsets))

    swimmers = sorted(extract_individuals(photos, "person"), key=compute_stratum)
    return SwimmerSplit(swimmers[::2], swimmers[1::2])


def write_swimmer_flight(
    config: SimulationConfig, swimmers: Population, path: Path, spacing_px: float = SPACING_PX
) -> list[PastedTarget]:
    """Writes a video and its log, with swimmers all over its sea. Some of those returned are never in view."""
    scene, rng = Scene(config), np.random.default_rng(config.seed)
    targets = [
        place_target(rng, scene.camera, swimmers, position_m, TARGET_SIZES_M["person"])
        for position_m in scatter_positions(rng, scene.camera, spacing_px * config.meters_per_px)
    ]

    def render_frame(index: int, bgr: np.ndarray) -> av.VideoFrame:
        paste_targets(bgr, targets, index)
        return av.VideoFrame.from_ndarray(bgr, "bgr24")

    frames = itertools.starmap(render_frame, enumerate(scene.render_frames()))
    encode_video(frames, path, round(config.fps), "libx264", crf="22", threads="1")
    path.with_suffix(".SRT").write_text(render_dji_srt(scene.sensor_rng, scene.camera), encoding="utf-8")
    return targets


def read_found_mask(mission_directory: Path, video: Path, targets: list[PastedTarget]) -> np.ndarray:
    """Returns, for each target, whether the scan of `video` made a contact of it."""
    indices = match_targets(list(read_mot_file(mission_directory / "tracks" / f"{video.stem}.txt")), targets)
    return np.isin(np.arange(len(targets)), list(indices))


def measure_cpu_time_s() -> float:
    """Of this process and of its finished children."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
