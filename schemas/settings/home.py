"""Settings for the home page."""

from dataclasses import dataclass
from pathlib import Path

from .fields import Settings, define_setting


@dataclass(frozen=True)
class HomeSettings(Settings):
    missions: Path | None = define_setting(
        None, "the directory in which each new search gets a mission directory (default: seaspot, in your Documents)"
    )
    browser: bool = define_setting(True, "open the page in the default browser")
