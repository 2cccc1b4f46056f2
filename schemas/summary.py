"""A mission's totals and gaps, as in summary.json."""

from dataclasses import dataclass

from .events import InputSkipped, Notice
from .unsearched import UnsearchedReason

SUMMARY_FORMAT_VERSION = 1  # independent of the store's version; adding a key does not raise it


@dataclass(frozen=True)
class Summary:
    """The field names are the keys of summary.json."""

    format_version: int
    frames_read: int
    frames_analysed: int
    frames_dropped: int
    contacts: int
    seconds: float  # wall-clock time of all runs
    footage_s: float  # of video
    skipped: list[InputSkipped]
    notes: list[Notice]
    searched_s: float
    unsearched_s: float  # with `searched_s`, adds up to `footage_s`
    unsearched_s_by_code: dict[UnsearchedReason, float]
    searched_photos: int
    unsearched_photos: int
    unsearched_photos_by_code: dict[UnsearchedReason, int]
    ashore: int = 0  # silent tracks on land or in the sky, which are not among `contacts`
    ignored: int = 0  # silent tracks in an ignore zone or at a fixed object

    @property
    def exit_status(self) -> int:
        """The command's exit status: 2 if nothing was analyzed, 3 if there is a gap, and otherwise 0."""
        return 2 if not self.frames_analysed else 3 if self.skipped else 0
