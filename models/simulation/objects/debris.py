"""Floating gear and wreckage, in meters."""

import math

import numpy as np

from ..sampling import ANY, BRIGHT, DARK, RESCUE, WHITE, WORN, Rng, sample_choice, sample_color
from .boats import build_hull_outline
from .mesh import Mesh, lift_outline, make_oval, make_rectangle

_MAN_MADE_PALETTE = (*BRIGHT, *WHITE, *WORN, *DARK[:2])


def build_board(rng: Rng) -> Mesh:
    mesh, color = Mesh(), sample_color(rng, (*BRIGHT, *WHITE))
    outline = build_hull_outline(
        rng.uniform(1.1, 3.3), rng.uniform(0.55, 0.8), rng.uniform(2.2, 5), rng.uniform(0.2, 0.8)
    )
    mesh.add_block(outline, 0, 0.08, color, color)
    if rng.random() < 0.7:
        mesh.add_face(
            lift_outline(outline * (rng.uniform(0.4, 0.9), rng.uniform(0.15, 0.8)), 0.08), sample_color(rng, ANY)
        )
    return mesh


def build_life_ring(rng: Rng) -> Mesh:
    mesh, ring, radius = Mesh(), lift_outline(make_oval(0.62, 0.62, 24), 0), rng.uniform(0.06, 0.11)
    mesh.add_tube(
        ring[: sample_choice(rng, (25, 25, 25, 20))],
        radius,
        sample_color(rng, sample_choice(rng, (RESCUE, RESCUE, ANY))),
    )
    for start in range(1, 24, 6) if rng.random() < 0.5 else ():
        mesh.add_tube(ring[start : start + 2], radius * 0.8, sample_color(rng, WHITE))
    return mesh


def build_raft(rng: Rng) -> Mesh:
    mesh, color = Mesh(), sample_color(rng, RESCUE)
    outline = make_oval(rng.uniform(2, 3), 2, sample_choice(rng, (6, 8, 20)))
    mesh.add_face(lift_outline(outline, 0), sample_color(rng, (*DARK, *RESCUE)) * 0.8)
    mesh.add_tube(lift_outline(outline, 0.15), 0.2, sample_choice(rng, (color, sample_color(rng, DARK))))
    if rng.random() < 0.6:
        for edge in sorted(np.stack([outline[:-1], outline[1:]], 1), key=lambda edge: edge[0, 0]):
            mesh.add_face([*lift_outline(edge, 0.3), (0, 0, 1)], color * (0.85 + 0.1 * edge[0, 0]))
    return mesh


def build_buoy(rng: Rng) -> Mesh:
    mesh, color = Mesh(), sample_color(rng, sample_choice(rng, (RESCUE, BRIGHT)))
    if rng.random() < 0.5:
        mesh.add_tube([(0, 0, 0.15), (sample_choice(rng, (0, 0, 0.5)), 0, 0.15)], 0.3, color)
        mesh.add_tube((0, 0, 0.42), 0.07, sample_color(rng, ANY))
    else:
        height = rng.uniform(0.8, 2)
        mesh.add_block(make_oval(1.2, 1.2), 0, 0.35, color, color)
        mesh.add_block(make_oval(0.25, 0.25), 0.35, height, color, color, rng.uniform(0.3, 0.8))
        mesh.add_tube((0, 0, height), 0.16, sample_color(rng, (*DARK, *RESCUE)))
    return mesh


def build_planks(rng: Rng) -> Mesh:
    mesh, color = Mesh(), sample_color(rng, (*WORN, *WHITE[:2]))
    for row in range(sample_choice(rng, (1, 1, 2, 3, 5))):
        plank = make_rectangle(rng.uniform(-0.2, 0.2), row * 0.3, rng.uniform(1.1, 2.2), rng.uniform(0.22, 0.3))
        mesh.add_block(plank, 0, 0.07, color, color * rng.uniform(0.8, 1))
    return mesh


def build_barrel(rng: Rng) -> Mesh:
    mesh, color = Mesh(), sample_color(rng, _MAN_MADE_PALETTE)
    if rng.random() < 0.35:
        mesh.add_block(make_oval(0.6, 0.6), 0, rng.uniform(0.2, 0.6), color, color * 0.7)
        return mesh
    for width, shade in ((0.6, 0.65), (0.42, 0.85), (0.18, 1)):
        mesh.add_block(make_rectangle(0, 0, 0.95, width), 0, 0.3 - width / 3, color, color * shade)
    for x in (-0.17, 0.17):
        mesh.add_tube([(x, -0.29, 0.1), (x, 0, 0.25), (x, 0.29, 0.1)], 0.02, color * 0.6)
    return mesh


def build_crate(rng: Rng) -> Mesh:
    mesh, color = Mesh(), sample_color(rng, _MAN_MADE_PALETTE)
    length, height = rng.uniform(1, 2.6), rng.uniform(0.15, 0.7)
    mesh.add_block(make_rectangle(0, 0, length, 1), 0, height, color, color)
    for x in np.linspace(-0.4, 0.4, rng.integers(0, 6)) * length:
        mesh.add_face(lift_outline(make_rectangle(x, 0, 0.07, 0.95), height), color * 0.6)
    return mesh


def build_panel(rng: Rng) -> Mesh:
    mesh, color = Mesh(), sample_color(rng, _MAN_MADE_PALETTE)
    outline = make_rectangle(0, 0, rng.uniform(1, 2.5), 1) + rng.normal(0, 0.13, (4, 2))
    mesh.add_face(lift_outline(outline, 0), color, rng.uniform(0.5, 1))
    awash = outline[[0, 1, 2]] if rng.random() < 0.4 else outline * 0.95
    mesh.add_face(lift_outline(awash, 0.03), color)
    mesh.add_face(
        lift_outline(outline * rng.uniform(0.1, 0.8, 2), 0.03),
        sample_choice(rng, (color * 0.8, sample_color(rng, ANY))),
    )
    return mesh


def build_wreckage(rng: Rng) -> Mesh:
    mesh, color = Mesh(), sample_color(rng, _MAN_MADE_PALETTE)
    for _ in range(rng.integers(1, 5)):
        corners = int(rng.integers(4, 10))
        shard = make_oval(rng.uniform(0.8, 2), rng.uniform(0.6, 1.2), corners)[:-1] * rng.uniform(
            0.5, 1.1, (corners, 1)
        )
        points = lift_outline(shard + rng.normal(0, 0.25, 2), 0)
        points[:, 2] = rng.uniform(0, 0.2, corners)
        mesh.add_face(points, color * rng.uniform(0.7, 1) if rng.random() < 0.7 else sample_color(rng, ANY))
    if rng.random() < 0.4:
        mesh.add_tube(lift_outline(rng.normal(0, 0.45, (2, 2)), 0.1), 0.045, sample_color(rng, ANY))
    return mesh


def build_ladder(rng: Rng) -> Mesh:
    mesh, color, length = Mesh(), sample_color(rng, _MAN_MADE_PALETTE), rng.uniform(1.2, 2.2)
    for x in np.linspace(0.1, length - 0.1, rng.integers(3, 6)):
        mesh.add_tube([(x, -0.35, 0), (x, 0.35, 0)], 0.07, color * 0.9)
    for y in (-0.35, 0.35):
        mesh.add_tube([(0, y, 0), (length, y, 0)], 0.08, color)
    return mesh


def build_spars(rng: Rng) -> Mesh:
    """A cross, a star or an elbow of beams."""
    mesh, color, count = Mesh(), sample_color(rng, _MAN_MADE_PALETTE), int(rng.integers(2, 6))
    for angle in np.arange(count) * math.tau / max(count, 3) + rng.normal(0, 0.15, count):
        c, s = math.cos(angle), math.sin(angle)
        beam = make_rectangle(0.4, 0, rng.uniform(0.9, 1.3), rng.uniform(0.25, 0.4)) @ np.array([[c, s], [-s, c]])
        mesh.add_block(beam, 0, 0.1, color, color * rng.uniform(0.85, 1))
    return mesh


def build_hose(rng: Rng) -> Mesh:
    mesh, angles = Mesh(), np.cumsum(0.7 * np.sin(np.arange(12) * rng.uniform(0.4, 0.8) + rng.uniform(0, 6)))
    path = np.cumsum(np.column_stack([np.cos(angles), np.sin(angles)]), axis=0) * 0.2
    mesh.add_tube(lift_outline(path, 0), rng.uniform(0.1, 0.16), sample_color(rng, BRIGHT))
    return mesh


def build_net_floats(rng: Rng) -> Mesh:
    """Net floats in a bunch."""
    mesh, color = Mesh(), sample_color(rng, BRIGHT)
    for center in make_oval(rng.uniform(0.5, 1), 0.5, int(rng.integers(3, 8)))[:-1]:
        mesh.add_tube(
            (*(center + rng.normal(0, 0.04, 2)), 0.1), 0.2, sample_choice(rng, (color, sample_color(rng, BRIGHT)))
        )
    return mesh


DEBRIS_BUILDERS = (
    build_board,
    build_board,
    build_life_ring,
    build_raft,
    build_buoy,
    build_planks,
    build_barrel,
    build_crate,
    build_panel,
    build_wreckage,
    build_wreckage,
)
# Excluded from training, so that tests can measure recall on unseen shapes.
NOVEL_DEBRIS_BUILDERS = (
    build_ladder,
    build_spars,
    build_hose,
    build_net_floats,
)
