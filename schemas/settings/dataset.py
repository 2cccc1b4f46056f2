"""Settings for building a dataset."""

import re
from dataclasses import dataclass

from .fields import Settings, define_setting, make_range_parser


def _parse_pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from error


@dataclass(frozen=True)
class DatasetSettings(Settings):
    folds: int = define_setting(6, "folds for cross-validation", make_range_parser(2, 20, int))
    group: str | None = define_setting(
        None,
        "a regular expression; photos whose names give the same match share a fold, such as '^DJI_[0-9]+' for "
        "frames named after their flight",
        _parse_pattern,
    )
    blur_px: float = define_setting(
        1.1, "the Gaussian's standard deviation in the blurred copy", make_range_parser(0.1, 16)
    )
    gamma: float = define_setting(0.6, "gamma of the darkened copy; lower is darker", make_range_parser(0.1, 1))
    tiles: int = define_setting(
        4,
        "tiles with objects, and as many without, to cut from each box-annotated photo",
        make_range_parser(1, 256, int),
    )
    seed: int = define_setting(0, "random seed for the tiles' positions", make_range_parser(0, 2**31 - 1, int))
