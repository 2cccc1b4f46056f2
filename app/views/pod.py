"""The POD map and the assigned area, as chart layers and text, for the page and the report."""

import base64
import io
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ...geo.pod_grid import Raster
from ...mission.pod import PodMap
from ...mission.pod_text import describe_assumptions, describe_pod

TILE_SIDE = 512
# The lowest POD of each class, and its color. They darken steadily, so that they survive a gray print.
CLASSES = ((0, "#f4f1ec"), (0.1, "#dcebf6"), (0.3, "#bcd9ee"), (0.5, "#96c3e4"), (0.7, "#6ba8d8"), (0.9, "#3d87c6"))
UNKNOWN_COLOR = "#e2e5e9"
AREA_STYLE = {"color": "#7b2fbe", "weight": 3, "fill": False}


class PodView(NamedTuple):
    target: str
    percent: int | None  # of the assigned area, rounded down
    headline: str
    assumptions: list[str]
    has_area: bool
    is_known: bool
    layers: list[dict[str, Any]]


def build_pod_view(pod_map: PodMap) -> PodView:
    layers = [] if pod_map.grid.is_empty else [_build_pod_layer(pod_map)]
    percent = pod_map.area_percent
    if pod_map.area:
        label = "assigned area" + ("" if percent is None else f": POD {percent}%")
        layer = {"name": "assigned-area", "geojson": pod_map.area.geometry, "style": AREA_STYLE}
        layers.append(layer | {"legend": [{"label": label}], "is_fitted": True, "is_line": True})
    headline, assumptions = describe_pod(pod_map), describe_assumptions(pod_map)
    return PodView(pod_map.target, percent, headline, assumptions, pod_map.area is not None, pod_map.is_known, layers)


def _build_pod_layer(pod_map: PodMap) -> dict[str, Any]:
    classes = CLASSES if pod_map.is_known else ((0, UNKNOWN_COLOR),)
    first_label = f"{pod_map.target} POD under {CLASSES[1][0]:.0%}" if pod_map.is_known else "searched, POD unknown"
    if pod_map.valid_at:  # the layer lies apart from the footage's outline
        first_label = f"searched water, drifted to {pod_map.valid_at:%H:%M} UTC: {first_label}"
    labels = [first_label, *(f"{pod:.0%}+" for pod, _ in classes[1:])]
    legend = [
        {"label": label, "style": {"fillColor": color, "fillOpacity": 1, "color": "#8a949c", "weight": 1}}
        for label, (_, color) in zip(labels, classes, strict=True)
    ]
    images = [
        {"url": _encode_png(tile, classes), "bounds": [[tile.south, tile.west], [tile.north, tile.east]]}
        for tile in pod_map.grid.iter_tiles(TILE_SIDE)
    ]
    return {"name": "pod", "image": images, "legend": legend, "is_fitted": True}


def _encode_png(tile: Raster, classes: tuple[tuple[float, str], ...]) -> str:
    """Returns a data URL. Index 0 of its palette is transparent, for water that was not searched."""
    indices = np.digitize(np.nan_to_num(tile.pods, nan=-1), [pod for pod, _ in classes])
    image, file = Image.fromarray(indices.astype(np.uint8)), io.BytesIO()
    image.putpalette(bytes(3) + bytes.fromhex("".join(color[1:] for _, color in classes)))
    image.save(file, "PNG", transparency=0)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
