"""People in the water and aboard, in meters."""

import math

import numpy as np

from ..sampling import ANY, BRIGHT, DARK, HAIR, RESCUE, SKIN, Rng, sample_choice, sample_color
from .mesh import Mesh


def build_person(rng: Rng) -> Mesh:
    mesh = Mesh()
    pose = sample_choice(
        rng, ("head", "shoulders", "treading", "treading", "swimming", "swimming", "floating", "floating")
    )
    skin = sample_color(rng, SKIN)
    clothing = sample_choice(rng, ("bare", "bare", "wetsuit", "wetsuit", "clothes"))
    top = skin if clothing == "bare" else sample_color(rng, DARK if clothing == "wetsuit" else ANY)
    shorts = top if clothing == "wetsuit" else sample_color(rng, sample_choice(rng, (DARK, ANY)))
    sleeves, trousers = (top, shorts) if clothing != "bare" and rng.random() < 0.65 else (skin, skin)
    clarity = rng.uniform(0.4, 0.95)

    def attenuate_color(color: np.ndarray, depth: float) -> tuple[np.ndarray, float]:
        """Returns the color and alpha at `depth`. Water absorbs red first."""
        return color * (1 - depth * np.array([0.08, 0.04, 0.3])), max(0.22, 1 - depth * (1.25 - clarity))

    is_horizontal = pose in ("swimming", "floating")
    hip = -rng.uniform(0.45, 0.58) if is_horizontal else -rng.uniform(0.05, 0.35)
    hip_z = 0 if is_horizontal else -0.25
    if is_horizontal or (pose == "treading" and rng.random() < 0.6):
        for side in (-1, 1):
            spread = rng.uniform(0, 0.7) if pose != "swimming" else rng.uniform(-0.05, 0.3)
            segment_length = rng.uniform(0.3, 0.44) if is_horizontal else rng.uniform(0.12, 0.3)
            leg = _compute_limb_joints(
                (hip, side * 0.09, hip_z), side * (math.pi - spread), side * rng.uniform(-0.3, 0.8), segment_length
            )
            mesh.add_tube(leg[1:], 0.055, *attenuate_color(trousers, rng.uniform(0.5, 1.2)))
            mesh.add_tube(leg[:2], 0.08, *attenuate_color(trousers, rng.uniform(0.4, 1)))
    if pose != "head":
        mesh.add_tube(
            [(hip, -0.05, hip_z), (hip, 0.05, hip_z)], 0.14, *attenuate_color(shorts, 0.4 if is_horizontal else 1)
        )
        mesh.add_tube([(hip * 0.7, 0, hip_z * 0.7), (-0.1, 0, 0)], 0.165, *attenuate_color(top, rng.uniform(0, 0.7)))
        for side in (-1, 1) if pose != "shoulders" else ():
            swing = rng.uniform(0.1, 2.9) if pose == "swimming" else rng.uniform(0.6, 2.2)
            arm = _compute_limb_joints(
                (0, side * 0.19, 0), side * swing, -side * rng.uniform(0, 1.3), rng.uniform(0.24, 0.32)
            )
            if not is_horizontal and rng.random() < 0.15:
                arm[1:, 2] = 0.2, 0.5  # waving
            mesh.add_tube(arm, 0.052, *attenuate_color(sleeves, rng.uniform(0, 0.8)))
            mesh.add_tube(arm[2], 0.052, *attenuate_color(skin, rng.uniform(0, 0.5)))
        mesh.add_tube([(0, -0.15, 0), (0, 0.15, 0)], 0.09, *attenuate_color(top, rng.uniform(0, 0.3)))
    elif rng.random() < 0.7:
        mesh.add_tube([(0, -0.1, -0.05), (0, 0.1, -0.05)], 0.1, *attenuate_color(top, 1.2))
    if pose != "head" and rng.random() < 0.3:
        jacket = sample_color(rng, sample_choice(rng, (RESCUE, RESCUE, BRIGHT)))
        for side in (-0.11, 0.11):
            mesh.add_tube([(hip * 0.65, side, 0), (0.04, side, 0.06)], 0.11, jacket)
    if pose in ("swimming", "treading") and rng.random() < 0.3:
        splash = rng.normal(
            (sample_choice(rng, (hip - 0.6, 0.3)) if is_horizontal else 0.2, 0, 0), (0.1, 0.15, 0.02), (7, 3)
        )
        for drop in splash:
            mesh.add_tube(drop, rng.uniform(0.02, 0.07), np.full(3, 245.0), rng.uniform(0.4, 0.9))
    _add_head(rng, mesh, (0.2, 0, 0.06) if is_horizontal else (0.03, 0, 0.16), skin)
    return mesh


def build_upright_swimmer(rng: Rng) -> Mesh:
    """Builds an upright person for a low camera: only the head, and sometimes shoulders or an arm, are visible."""
    mesh, skin = Mesh(), sample_color(rng, SKIN) * rng.uniform(0.55, 1)
    top, height = (
        skin if rng.random() < 0.7 else sample_color(rng, sample_choice(rng, (DARK, ANY))),
        rng.uniform(0.05, 0.24),
    )
    if height > 0.12:
        mesh.add_tube([(0, -0.1, 0), (0, 0.1, 0)], rng.uniform(0.05, 0.1), top, rng.uniform(0.6, 1))
    if rng.random() < 0.2:
        hand = (rng.uniform(-0.1, 0.1), rng.uniform(0.15, 0.35), rng.uniform(0, 0.45))
        mesh.add_tube([(0, 0.13, 0), hand], 0.04, skin)
    mesh.add_tube([(0, 0, height - 0.04), (0, 0, height)], 0.095, skin)
    hair = sample_color(rng, BRIGHT if rng.random() < 0.08 else HAIR)
    mesh.add_tube((rng.uniform(-0.04, 0), 0, height + rng.uniform(0, 0.06)), rng.uniform(0.085, 0.11), hair)
    return mesh


def add_passenger(rng: Rng, mesh: Mesh, x: float, y: float, z: float) -> None:
    skin, top = sample_color(rng, SKIN), sample_color(rng, ANY)
    mesh.add_tube([(x, y, z), (x + 0.45, y, z + 0.05)], 0.14, sample_color(rng, DARK))
    mesh.add_tube([(x, y, z + 0.1), (x, y, z + 0.4)], 0.18, top)
    arms = [(0.35, -0.25, 0.3), (0, -0.22, 0.48), (0, 0.22, 0.48), (0.35, 0.25, 0.3)]
    mesh.add_tube(np.add(arms, (x, y, z)), 0.06, sample_choice(rng, (skin, top)))
    _add_head(rng, mesh, (x, y, z + 0.68), skin)


def _compute_limb_joints(root: tuple[float, float, float], angle: float, bend: float, length: float) -> np.ndarray:
    steps = [root, *((length * math.cos(a), length * math.sin(a), 0) for a in (angle, angle + bend))]
    return np.cumsum(steps, axis=0)


def _add_head(rng: Rng, mesh: Mesh, center: tuple[float, float, float], skin: np.ndarray) -> None:
    mesh.add_tube(center, 0.11, skin)
    crown = np.add(center, (rng.uniform(-0.05, 0.05), rng.uniform(-0.02, 0.02), 0.035))
    mesh.add_tube(crown, rng.uniform(0.08, 0.115), sample_color(rng, BRIGHT if rng.random() < 0.15 else HAIR))
