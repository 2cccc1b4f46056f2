"""Random choices of sizes and colors. Colors are BGR, from 0 to 255."""

import math
from collections.abc import Sequence

import numpy as np

Rng = np.random.Generator
Palette = Sequence[tuple[int, int, int]]

SKIN = ((170, 190, 235), (140, 165, 215), (115, 140, 190), (85, 110, 160), (55, 75, 115), (40, 50, 75), (165, 170, 205))
HAIR = ((18, 18, 20), (25, 28, 35), (30, 40, 60), (45, 65, 95), (20, 22, 22), (110, 155, 185), (160, 160, 165))
DARK = ((20, 20, 22), (35, 32, 30), (60, 35, 25), (50, 52, 55), (35, 45, 35), (35, 28, 60), (75, 72, 70))
RESCUE = ((25, 95, 245), (35, 35, 220), (40, 215, 245), (45, 130, 250), (80, 60, 235), (50, 230, 195))
BRIGHT = (*RESCUE, (200, 110, 30), (210, 200, 60), (70, 170, 50), (170, 100, 240), (150, 60, 30), (240, 240, 240))
WHITE = ((245, 245, 245), (232, 238, 242), (240, 232, 228), (205, 205, 205), (200, 218, 230))
WORN = ((80, 120, 160), (50, 75, 110), (125, 165, 195), (40, 65, 140), (135, 135, 135), (175, 170, 165), (70, 95, 85))
ANY = (*BRIGHT, *WHITE, *WORN, *DARK)
SEAS = (
    *((95, 50, 15), (135, 80, 20), (60, 38, 22), (150, 105, 55), (90, 70, 50)),  # blue
    *((125, 125, 122), (95, 92, 85), (160, 155, 150), (55, 52, 50), (135, 125, 100), (90, 65, 72)),  # gray
    *((70, 80, 30), (45, 70, 35), (85, 105, 65), (55, 62, 30), (125, 140, 110)),  # green
    *((165, 165, 60), (150, 175, 100), (130, 125, 25), (195, 185, 105)),  # turquoise
    *((80, 110, 125), (60, 85, 88), (110, 138, 145)),  # brown
)


def sample_choice[T](rng: Rng, options: Sequence[T]) -> T:
    return options[int(rng.random() * len(options))]


def sample_log_uniform(rng: Rng, low: float, high: float) -> float:
    """Samples a value between `low` and `high` whose logarithm is uniform."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def sample_color(rng: Rng, palette: Palette) -> np.ndarray:
    return np.minimum(sample_choice(rng, palette) * rng.uniform(0.95, 1.05, 3) * rng.uniform(0.82, 1.08), 255)
