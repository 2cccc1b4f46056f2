"""The pilot's briefing: one HTML file that opens offline and prints."""

import cmath
import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...geo.geodesy import compute_offset_m
from ...mission.planning import plan_text
from ...schemas.plan import SearchPlan
from ...schemas.position import LatLon
from .templating import TEMPLATES

SKETCH_SIZE = 720, 400  # in the SVG's units
SKETCH_MARGIN = 34
MAX_LISTED_WAYPOINT_COUNT = 300
MIN_ARROW_LEG_LENGTH = 60  # in the SVG's units


def render_briefing(plan: SearchPlan) -> str:
    legs = [complex(*compute_offset_m(*pair)) for pair in itertools.pairwise(plan.waypoints)]
    rows = [
        (position, f"{round(90 - math.degrees(cmath.phase(leg))) % 360:03}° {abs(leg):.0f} m" if leg else "end")
        for position, leg in zip(plan.waypoints[:MAX_LISTED_WAYPOINT_COUNT], [*legs, 0], strict=False)
    ]
    return TEMPLATES.get_template("briefing.html").render(
        plan=plan, text=plan_text, sketch=_build_sketch(plan), waypoint_rows=rows
    )


def _build_sketch(plan: SearchPlan) -> dict[str, Any]:
    """Returns the area and the route in SVG coordinates, north up. A point is the complex number x + 1j * y."""

    def project(positions: Iterable[LatLon]) -> np.ndarray:
        return np.array([compute_offset_m(plan.area_rings[0][0][0], position) for position in positions]) @ (1, -1j)

    rings, route = [project(ring) for rings in plan.area_rings for ring in rings], project(plan.waypoints)
    launch = project([plan.launch]) if plan.launch else np.array([])
    points, (width, height) = np.concatenate([*rings, route, launch]), SKETCH_SIZE
    low, high = (
        complex(np.real(points).min(), np.imag(points).min()),
        complex(np.real(points).max(), np.imag(points).max()),
    )
    scale = min((width - 2 * SKETCH_MARGIN) / (high - low).real, (height - 2 * SKETCH_MARGIN) / (high - low).imag)
    route, launch, *rings = (
        np.round((part - (low + high) / 2) * scale + complex(width, height) / 2, 1) for part in (route, launch, *rings)
    )
    arrows = [
        ((start + end) / 2, math.degrees(cmath.phase(end - start)))
        for start, end in itertools.pairwise(route)
        if abs(end - start) > MIN_ARROW_LEG_LENGTH
    ]
    max_bar_m = width / 5 / scale
    magnitude_m = 10 ** math.floor(math.log10(max_bar_m))
    bar_m = max(step * magnitude_m for step in (1, 2, 5) if step * magnitude_m <= max_bar_m)
    return {
        "width": width,
        "height": height,
        "area_path": " ".join(f"{_format_path(ring)}Z" for ring in rings),
        "route_path": _format_path(route),
        "arrows": arrows[:: len(arrows) // 24 * 2 + 1],  # an odd step shows both directions
        "markers": [(route[-1], len(route)), (route[0], 1), *((point, "H") for point in launch)],
        "bar_m": bar_m,
        "bar_length": bar_m * scale,
    }


def _format_path(points: np.ndarray) -> str:
    return "M" + " ".join(f"{point.real:g},{point.imag:g}" for point in points)
