"""Identifies a file by its content, without reading all of a large one."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path, PurePath

# These values define the stored digests. Changing one makes every scanned file look new.
WHOLE_FILE_BYTES = 2**20  # a file up to this size is hashed whole
SAMPLE_BYTES = 2**15
BYTES_PER_SAMPLE = 2**24
MIN_SAMPLES, MAX_SAMPLES = 8, 64
UNCOMPRESSED_SUFFIXES = {".bmp", ".tif", ".tiff"}  # two such photos can differ only between the samples

RangeReader = Callable[[str, Iterable[range]], bytes]


def compute_digest(source: str, size: int, read_ranges: RangeReader) -> str | None:
    """Returns "SIZE:HASH" for the first `size` bytes of `source`, or None if they are empty or cannot be read.

    In compressed media any difference changes the size or the bytes after it, so evenly spaced samples suffice.
    """
    if size <= WHOLE_FILE_BYTES or PurePath(source).suffix.lower() in UNCOMPRESSED_SUFFIXES:
        batches = [[range(start, min(start + BYTES_PER_SAMPLE, size))] for start in range(0, size, BYTES_PER_SAMPLE)]
    else:
        count = min(max(size // BYTES_PER_SAMPLE, MIN_SAMPLES), MAX_SAMPLES)
        starts = ((size - SAMPLE_BYTES) * index // (count - 1) for index in range(count))
        batches = [[range(start, start + SAMPLE_BYTES) for start in starts]]
    digest = hashlib.sha256()
    try:
        for ranges in batches:
            digest.update(read_ranges(source, ranges))
    except OSError:
        return None
    return f"{size}:{digest.hexdigest()[:32]}" if size else None


def get_digest_size(digest: str) -> int:
    return int(digest.partition(":")[0])


def read_local_ranges(path: str, ranges: Iterable[range]) -> bytes:
    parts = []
    with Path(path).open("rb") as file:
        for byte_range in ranges:
            file.seek(byte_range.start)
            parts.append(file.read(len(byte_range)))
    return b"".join(parts)
