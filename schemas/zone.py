"""Ignore zones: areas in which tracks raise no alarm."""

from dataclasses import dataclass

from .position import LatLon

ImagePoint = tuple[float, float]  # x and y as fractions of the frame's width and height


@dataclass(frozen=True)
class IgnoreZone:
    """A polygon on the chart (`ring`), or on a stationary camera's image (`image_ring`). Rings are not closed."""

    id: int  # counts a mission's zones from 1
    created_at: float  # Unix time
    operator_id: str
    operator_name: str
    ring: tuple[LatLon, ...] = ()
    image_ring: tuple[ImagePoint, ...] = ()
    feed: str | None = None  # with `sequence`, the window on which `image_ring` was drawn
    sequence: int | None = None
    removed_at: float | None = None  # Unix time
    removed_by: str = ""  # the operator's name
