"""Boats, in meters."""

import numpy as np

from ..sampling import ANY, BRIGHT, DARK, RESCUE, WHITE, WORN, Rng, sample_choice, sample_color
from .mesh import Mesh, lift_outline, make_rectangle
from .people import add_passenger

_STATIONS = np.array([-1, -0.75, -0.4, 0, 0.3, 0.55, 0.75, 0.9, 1])


def build_hull_outline(length: float, beam: float, bluntness: float = 2.3, stern: float = 0.85) -> np.ndarray:
    """Returns an outline from one corner of the stern, around the bow, to the other."""
    half = 1 - np.abs(_STATIONS) ** bluntness * np.where(_STATIONS > 0, 1, 1 - stern)
    side = np.column_stack([_STATIONS * length / 2, half * beam / 2])
    return np.vstack([side, side[-2::-1] * (1, -1)])


def build_rib(rng: Rng) -> Mesh:
    mesh, length, beam = Mesh(), rng.uniform(3, 7), rng.uniform(1.5, 2)
    outline = build_hull_outline(length, beam, rng.uniform(2.5, 5), 1)
    mesh.add_face(lift_outline(outline, 0.1), sample_color(rng, (*DARK, *WORN, *WHITE)))
    mesh.add_tube(lift_outline(outline, 0.25), rng.uniform(0.2, 0.28), sample_color(rng, (*RESCUE, *DARK, *WHITE)))
    mesh.add_block(make_rectangle(0.2, 0, 0.7, 0.6), 0.2, 0.9, sample_color(rng, WHITE), sample_color(rng, ANY))
    _add_outboard_motor(rng, mesh, length)
    _add_crew(rng, mesh, length, beam, 0.3)
    return mesh


def build_motor_boat(rng: Rng) -> Mesh:
    mesh, length = Mesh(), rng.uniform(4, 11)
    beam, deck = length * rng.uniform(0.27, 0.42), sample_color(rng, sample_choice(rng, (WHITE, WHITE, WHITE, ANY)))
    outline = build_hull_outline(length, beam, rng.uniform(2, 3.5))
    mesh.add_block(outline, 0, 0.7, sample_choice(rng, (deck, sample_color(rng, ANY))), deck, 1.12)
    well = outline * (rng.uniform(0.5, 0.85), 0.75) - (length * 0.05, 0)
    mesh.add_face(lift_outline(well, 0.7), sample_color(rng, (*WORN, *WHITE, *DARK[2:])))
    for x in rng.uniform(-0.38, 0.2, rng.integers(1, 4)) * length:
        seat = sample_color(rng, sample_choice(rng, (WHITE, ANY)))
        mesh.add_block(make_rectangle(x, 0, 0.45, beam * rng.uniform(0.3, 0.75)), 0.7, 0.85, seat, seat)
    _add_outboard_motor(rng, mesh, length)
    _add_crew(rng, mesh, length, beam, 0.6)
    roof = make_rectangle(rng.uniform(-0.15, 0.1) * length, 0, length * rng.uniform(0.2, 0.38), beam * 0.7)
    if (style := rng.random()) < 0.4:
        _add_cabin(rng, mesh, roof, 0.7, 1.2, deck)
    elif style < 0.7:
        for corner in roof:
            mesh.add_tube([(*corner, 0.7), (*corner, 2)], 0.025, deck)
        mesh.add_face(lift_outline(roof, 2), sample_color(rng, (*BRIGHT, *DARK)))
    return mesh


def build_yacht(rng: Rng) -> Mesh:
    mesh, length, deck = Mesh(), rng.uniform(7, 15), sample_color(rng, WHITE)
    outline = build_hull_outline(length, length * rng.uniform(0.23, 0.32), 2, 0.65)
    mesh.add_block(outline, 0, 1, sample_color(rng, (*WHITE, *DARK)), deck, 1.15)
    mesh.add_face(lift_outline(outline * 0.88, 1), sample_color(rng, (*WHITE, *WORN[:3])))
    mesh.add_face(
        lift_outline(make_rectangle(-length * 0.33, 0, length * 0.18, length * 0.12), 1), sample_color(rng, WORN)
    )
    _add_cabin(rng, mesh, outline * (0.42, 0.58), 1, 0.6, deck)
    if rng.random() < 0.7:
        foot, peak = (length * 0.1, 0, 2), (length * 0.1, 0, length * rng.uniform(0.8, 1.2))
        boom = (-length * 0.35, length * rng.uniform(-0.2, 0.2), 2)
        if rng.random() < 0.55:
            sail = sample_color(rng, sample_choice(rng, (WHITE, WHITE, ANY)))
            mesh.add_face([(length / 2, 0, 1), peak, (length * 0.08, boom[1], 1.6)], sail * 0.88)
            mesh.add_face([foot, peak, boom], sail)
        mesh.add_tube([foot, boom], 0.13, sample_color(rng, ANY))
        mesh.add_tube([(length * 0.1, 0, 1.4), peak], 0.07, deck * 0.8)
    return mesh


def build_kayak(rng: Rng) -> Mesh:
    mesh, length, color = Mesh(), rng.uniform(2.8, 5.2), sample_color(rng, sample_choice(rng, (BRIGHT, BRIGHT, ANY)))
    outline = build_hull_outline(length, rng.uniform(0.6, 0.95), 2, 0)
    mesh.add_block(outline, 0, 0.22, color, color, 1.08)
    mesh.add_face(lift_outline(outline * (rng.uniform(0.25, 0.8), 0.65), 0.22), color * rng.uniform(0.2, 0.7))
    for x in sample_choice(rng, ((0,), (0,), (0,), (-0.8, 0.7), ())):
        add_passenger(rng, mesh, x - 0.15, 0, 0.2)
        grip, half = np.array([x + 0.25, 0, 0.55]), np.array([rng.uniform(-0.5, 0.5), 0.95, rng.uniform(-0.4, 0.4)])
        mesh.add_tube([grip - half, grip + half], 0.022, sample_color(rng, DARK))
        blade = sample_color(rng, ANY)
        for end in (-half, half):
            mesh.add_tube([grip + end * 0.8, grip + end * 1.05], 0.07, blade)
    return mesh


def build_jet_ski(rng: Rng) -> Mesh:
    mesh, outline = Mesh(), build_hull_outline(3.1, 1.2, 2.8)
    mesh.add_block(outline, 0, 0.3, sample_color(rng, DARK), sample_color(rng, ANY), 1.1)
    mesh.add_block(outline * (0.45, 0.65) + (0.6, 0), 0.3, 0.6, sample_color(rng, ANY), sample_color(rng, BRIGHT), 0.8)
    mesh.add_tube([(-1, 0, 0.55), (0.1, 0, 0.6)], 0.2, sample_color(rng, DARK))
    if rng.random() < 0.8:
        add_passenger(rng, mesh, -0.2, 0, 0.65)
    return mesh


def build_ship(rng: Rng) -> Mesh:
    mesh, length, white = Mesh(), rng.uniform(35, 100), sample_color(rng, WHITE)
    beam, deck = rng.uniform(10, 16), rng.uniform(2.5, 6)
    outline = build_hull_outline(length, beam, rng.uniform(3, 8))
    mesh.add_block(outline, 0, deck, sample_color(rng, ANY), sample_color(rng, (*WORN, *WHITE)), 1.06)
    tiers = outline * (rng.uniform(0.4, 0.8), 0.85) - (length * 0.05, 0)
    if rng.random() < 0.55:
        tiers = make_rectangle(-length * 0.36, 0, length * 0.14, beam * 0.85)
        bays, hatch, mixed = int(rng.integers(3, 8)), sample_color(rng, ANY), rng.random() < 0.5
        for x in np.linspace(-0.2, 0.28, bays) * length:
            for y in (-0.2 * beam, 0.2 * beam):
                color = sample_color(rng, ANY) if mixed else hatch
                cargo = make_rectangle(x, y, length * 0.48 / bays, beam * 0.37)
                mesh.add_block(cargo, deck, deck + (rng.uniform(2, 6) if mixed else 1), color, color)
    center = tiers.mean(axis=0)
    for level in range(rng.integers(1, 4)):
        _add_cabin(rng, mesh, center + (tiers - center) * 0.82**level, deck, 2.8, white)
        deck += 2.8
    mesh.add_block(
        make_rectangle(center[0] - 2, 0, 3, 2.5), deck, deck + 3.5, sample_color(rng, BRIGHT), sample_color(rng, DARK)
    )
    mesh.add_tube([(center[0] + 3, 0, deck), (center[0] + 3, 0, deck + 6)], 0.2, white)
    return mesh


def _add_cabin(rng: Rng, mesh: Mesh, outline: np.ndarray, low: float, height: float, color: np.ndarray) -> None:
    center = outline.mean(axis=0)
    mesh.add_block(outline, low, low + height * 0.4, color, sample_color(rng, DARK))
    roof = center + (outline - center) * 0.82
    mesh.add_block(roof, low + height * 0.4, low + height, sample_color(rng, DARK), color, 0.85)


def _add_outboard_motor(rng: Rng, mesh: Mesh, length: float) -> None:
    mesh.add_tube([(-length / 2 - 0.25, 0, 0.55), (-length / 2 + 0.05, 0, 0.6)], 0.19, sample_color(rng, DARK))


def _add_crew(rng: Rng, mesh: Mesh, length: float, beam: float, z: float) -> None:
    for _ in range(rng.integers(0, 4)):
        add_passenger(rng, mesh, rng.uniform(-0.35, 0.15) * length, rng.uniform(-0.25, 0.25) * beam, z)


BOAT_BUILDERS = (
    build_rib,
    build_rib,
    build_motor_boat,
    build_motor_boat,
    build_motor_boat,
    build_yacht,
    build_kayak,
    build_kayak,
    build_jet_ski,
    build_ship,
)
