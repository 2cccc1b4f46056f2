"""Feed names that are valid file names."""

import hashlib
import itertools
import re
from pathlib import Path

from ...schemas.feed import Feed

MAX_FILE_NAME_BYTES = 255
MAX_FEED_NAME_BYTES = 200  # leaves room for a number and a suffix


def allocate_feed_name(feed: Feed, used_names: set[str]) -> str:
    """Returns a name that is not in `used_names`, and adds it. Case is ignored, as it also names files."""
    directory = Path(feed.sources[0]).absolute().parent
    prefix = sanitize_file_name((directory.parent if feed.is_photos else directory).name)
    candidates = itertools.chain([feed.name, f"{prefix}-{feed.name}"], (f"{feed.name}-{n}" for n in itertools.count(2)))
    name = next(
        candidate
        for candidate in candidates
        if candidate.casefold() not in used_names and get_feed_file_stem(candidate) == candidate
    )
    used_names.add(name.casefold())
    return name


def sanitize_file_name(text: str) -> str:
    """Returns `text` as a file name that is valid on every operating system."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]', "_", text)[:60]
    name = _truncate_to_bytes(name, MAX_FEED_NAME_BYTES).strip(". ") or "feed"
    return f"_{name}" if re.fullmatch(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name) else name


def get_feed_file_stem(feed: str) -> str:
    """Returns the feed's name, shortened if it is too long for a file name, as it may be in a version 1 mission."""
    if len(f"{feed}.txt".encode()) <= MAX_FILE_NAME_BYTES:
        return feed
    return f"{_truncate_to_bytes(feed, MAX_FEED_NAME_BYTES)}-{hashlib.sha256(feed.encode()).hexdigest()[:8]}"


def _truncate_to_bytes(text: str, byte_count: int) -> str:
    return text.encode()[:byte_count].decode(errors="ignore")
