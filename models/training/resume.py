"""Checks that a resumed training run or search has the settings that it was started with."""

from collections.abc import Mapping
from typing import Any

from ...schemas.errors import OutputExistsError


class ResumeMismatchError(OutputExistsError):
    """The output directory holds a run that was started with different settings."""


def check_resumable(output_directory: object, stored: Mapping[str, Any], current: Mapping[str, Any]) -> None:
    """Raises ResumeMismatchError if a value in `current` differs from `stored`. Both hold decoded JSON values."""
    for name, value in current.items():
        if stored.get(name) != value:
            raise ResumeMismatchError(
                f"{output_directory}: it holds an earlier run with another {name} ({stored.get(name)}, not {value}); "
                "repeat that run's settings, or choose another --out"
            )
