"""Draws BGRA sprites of people, boats and debris for compositing onto water."""

import math

import cv2
import numpy as np

from ....schemas.detection import Kind
from ..sampling import ANY, DARK, RESCUE, WHITE, Rng, sample_choice, sample_color, sample_log_uniform
from .boats import BOAT_BUILDERS
from .debris import DEBRIS_BUILDERS, NOVEL_DEBRIS_BUILDERS
from .mesh import Mesh
from .people import build_person, build_upright_swimmer


def build_mesh(rng: Rng, kind: Kind, novel: bool = False) -> Mesh:
    builders = {
        "person": (build_person,),
        "boat": BOAT_BUILDERS,
        "object": NOVEL_DEBRIS_BUILDERS if novel else DEBRIS_BUILDERS,
    }
    return sample_choice(rng, builders[kind])(rng)


def draw_sprite(rng: Rng, kind: Kind, size_px: float, novel: bool = False) -> np.ndarray:
    """Returns a cropped BGRA image with straight alpha, from a random direction, whose area is about `size_px` squared.

    `novel` gives an object from the families of debris that are kept for testing.
    """
    min_elevation_deg = 8 if kind == "boat" else 25
    elevation = math.radians(min(90, rng.uniform(min_elevation_deg, 110)))
    return build_mesh(rng, kind, novel).draw(rng, size_px, rng.uniform(0, math.tau), elevation)


def draw_upright_swimmer(rng: Rng, size_px: float) -> np.ndarray:
    return build_upright_swimmer(rng).draw(rng, size_px, rng.uniform(0, math.tau), math.radians(rng.uniform(5, 45)))


def draw_slab(rng: Rng, size_px: float) -> np.ndarray:
    """Returns a plain rectangle of one color, such as a panel or a hatch. On land it would be a roof."""
    stretch, supersampling = sample_log_uniform(rng, 1, 2.2), 4
    sides, angle_deg = (
        (supersampling * size_px * stretch**0.5, supersampling * size_px / stretch**0.5),
        sample_choice(rng, (0, 90, rng.uniform(0, 180))),
    )
    corners = cv2.boxPoints(((0, 0), sides, angle_deg))
    corners = (corners - corners.min(axis=0)).astype(np.int32)
    width, height = corners.max(axis=0).tolist()
    alpha_mask = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), corners, (255,))
    alpha_mask = cv2.resize(
        alpha_mask, (max(2, width // supersampling), max(2, height // supersampling)), interpolation=cv2.INTER_AREA
    )
    return np.dstack(
        [
            np.full(
                (*alpha_mask.shape, 3), sample_color(rng, sample_choice(rng, (ANY, RESCUE, WHITE, DARK))), np.uint8
            ),
            alpha_mask,
        ]
    )
