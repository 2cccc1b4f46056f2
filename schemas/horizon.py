"""What a window shows of the horizon."""

from typing import NamedTuple


class Horizon(NamedTuple):
    """The far edge of the water, which may be a shore. Coordinates are from the content's center, in content widths."""

    center_y: float  # negative above the center
    slope: float
    flow: tuple[float, ...]  # of the water below it, per second: the coefficients of `build_flow_basis`
    duration_s: float  # over which `flow` was measured
