"""Simulated seas with known ground truth, for training, tests and the demo."""

from .clutter import add_clutter, draw_water
from .config import SimulationConfig
from .ground_truth import GroundTruth, GroundTruthBox, GroundTruthFrame, GroundTruthObject
from .objects.sprites import draw_sprite
from .renderer import compute_ground_truth, render_flight, write_flight

__all__ = [
    "GroundTruth",
    "GroundTruthBox",
    "GroundTruthFrame",
    "GroundTruthObject",
    "SimulationConfig",
    "add_clutter",
    "compute_ground_truth",
    "draw_sprite",
    "draw_water",
    "render_flight",
    "write_flight",
]
