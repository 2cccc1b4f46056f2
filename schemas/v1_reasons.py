"""Converts the sentences that version 1 stored in place of reason codes. The texts are a stored format: keep them."""

import re
from typing import Any

from .unsearched import UnsearchedReason

# Sentences that the code's description replaces.
_EXACT_SENTENCES = {
    "no such video or photo": UnsearchedReason.NOT_FOUND,
    "it went away during the scan: put it, or its card, back and scan it again with --add": (
        UnsearchedReason.DISCONNECTED
    ),
    "the video is damaged": UnsearchedReason.DAMAGED,
    "it is under 16 pixels wide or high, which is too small to search": UnsearchedReason.TOO_SMALL,
    "no picture arrived": UnsearchedReason.NO_FRAMES,
    "the picture is frozen": UnsearchedReason.FROZEN,
    "not analysed, as this machine could not keep up": UnsearchedReason.OVERLOADED,
    "too dark": UnsearchedReason.TOO_DARK,
    "blown out": UnsearchedReason.OVEREXPOSED,
    "too hazy": UnsearchedReason.HAZY,
    "blank": UnsearchedReason.BLANK,
    "too blurred": UnsearchedReason.BLURRED,
    "it has no natural colour, so it may be thermal": UnsearchedReason.THERMAL,
    "not open water": UnsearchedReason.LAND,
}
# Sentences that are kept as the detail.
_PATTERNS = {
    r"there is no video or photo in this folder|footage in the --out folder": UnsearchedReason.NOT_FOUND,
    r"the file is cut off|the recording was cut off": UnsearchedReason.TRUNCATED,
    r"the photo is cut off or damaged|clip \d+ was set aside|some of its results were": UnsearchedReason.DAMAGED,
    r"raw photos cannot be read|(the photo has|its frames have) more than": UnsearchedReason.UNSUPPORTED,
    r"no (feed|picture)|clips were lost|its first [\d.]+ s did not arrive": UnsearchedReason.NO_FRAMES,
    r"the watch stopped|the job was restarted": UnsearchedReason.INTERRUPTED,
}


def parse_v1_reason(sentence: str) -> tuple[UnsearchedReason, str | None]:
    """Returns the code and the detail. An unknown sentence is UNREADABLE, with its text as the detail."""
    if code := _EXACT_SENTENCES.get(sentence):
        return code, None
    codes = (code for pattern, code in _PATTERNS.items() if re.match(rf"(after [\d.]+ s: )?({pattern})", sentence))
    return next(codes, UnsearchedReason.UNREADABLE), sentence


def parse_v1_interval(sentence: str) -> tuple[float | None, float | None]:
    """Returns the start and end in seconds of the gap that `sentence` describes, or None for what it does not state."""
    if match := re.fullmatch(r"the file is cut off: (\d+\.\d) s of (\d+\.\d) s can be read", sentence):
        start_s, end_s = float(match[1]), float(match[2])
        return start_s, end_s if end_s > start_s else None
    match = re.match(r"(?:the file is cut off )?after (\d+\.\d) s", sentence)
    return float(match[1]) if match else None, None


def upgrade_v1_window(fields: dict[str, Any]) -> dict[str, Any]:
    """Replaces the `unsearched` sentence of a window's MessagePack map with a code and a detail."""
    upgraded = dict(fields)
    if sentence := upgraded.pop("unsearched", None):
        upgraded["unsearched_reason"], upgraded["unsearched_detail"] = parse_v1_reason(sentence)
    return upgraded


def upgrade_v1_skipped(fields: dict[str, Any]) -> dict[str, Any]:
    """Adds a code and an interval to the MessagePack map of an `InputSkipped` event."""
    start_s, end_s = parse_v1_interval(fields["reason"])
    return fields | {"code": parse_v1_reason(fields["reason"])[0], "start_s": start_s, "end_s": end_s}
