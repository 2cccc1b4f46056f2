"""Reason codes for input that does not count as searched."""

from enum import StrEnum


class UnsearchedReason(StrEnum):
    """Why an interval, a photo or an input was not searched. The values are stored, so they never change."""

    # The input
    NOT_FOUND = "not_found"
    UNREADABLE = "unreadable"
    UNSUPPORTED = "unsupported"
    DISCONNECTED = "disconnected"
    TRUNCATED = "truncated"
    DAMAGED = "damaged"
    TOO_SMALL = "too_small"
    # Time
    NO_FRAMES = "no_frames"
    FROZEN = "frozen"
    OVERLOADED = "overloaded"
    INTERRUPTED = "interrupted"
    # The image
    TOO_DARK = "too_dark"
    OVEREXPOSED = "overexposed"
    HAZY = "hazy"
    BLANK = "blank"
    BLURRED = "blurred"
    NO_SIGNAL = "no_signal"
    OCCLUDED = "occluded"
    LOW_RESOLUTION = "low_resolution"
    TOO_HIGH = "too_high"
    THERMAL = "thermal"
    LAND = "land"

    @property
    def description(self) -> str:
        """The text that crews read."""
        return _DESCRIPTIONS[self]


_DESCRIPTIONS = {
    UnsearchedReason.NOT_FOUND: "no such video or photo",
    UnsearchedReason.UNREADABLE: "it cannot be read",
    UnsearchedReason.UNSUPPORTED: "it may hold footage, in a format that cannot be read",
    UnsearchedReason.DISCONNECTED: "it went away during the scan: put it, or its card, back and scan again with --add",
    UnsearchedReason.TRUNCATED: "the file is cut off",
    UnsearchedReason.DAMAGED: "the video is damaged",
    UnsearchedReason.TOO_SMALL: "it is under 16 pixels wide or high, which is too small to search",
    UnsearchedReason.NO_FRAMES: "no picture arrived",
    UnsearchedReason.FROZEN: "the picture is frozen",
    UnsearchedReason.OVERLOADED: "not analysed, as this machine could not keep up",
    UnsearchedReason.INTERRUPTED: "the search was stopped",
    UnsearchedReason.TOO_DARK: "too dark",
    UnsearchedReason.OVEREXPOSED: "blown out",
    UnsearchedReason.HAZY: "too hazy",
    UnsearchedReason.BLANK: "blank",
    UnsearchedReason.BLURRED: "too blurred",
    UnsearchedReason.NO_SIGNAL: "it shows a test pattern or a message, not the camera's picture",
    UnsearchedReason.OCCLUDED: "part of the picture is covered",
    UnsearchedReason.LOW_RESOLUTION: "the picture has too little detail to show a swimmer",
    UnsearchedReason.TOO_HIGH: "the aircraft was too high to show a swimmer",
    UnsearchedReason.THERMAL: "it has no natural colour, so it may be thermal",
    UnsearchedReason.LAND: "not open water",
}
