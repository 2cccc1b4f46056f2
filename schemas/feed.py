"""A recorded feed."""

from dataclasses import dataclass, field

Listing = dict[str, tuple[int, float]]  # the size and modification time of files in buckets, by URL


@dataclass(frozen=True)
class Feed:
    """One video, or one directory's photos."""

    name: str
    sources: tuple[str, ...]
    is_photos: bool = False
    listing: Listing = field(default_factory=dict)
