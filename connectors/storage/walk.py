"""Lists a local directory tree, following symbolic links."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path


def walk_files(
    top: str | Path, is_included: Callable[[str], bool], on_error: Callable[[OSError], None] | None = None
) -> Iterator[Path]:
    """Yields the files below `top` in name order, and enters each real directory once, so that link cycles end.

    `is_included` selects subdirectories by name. `on_error` is called for a directory that cannot be listed.
    """
    visited: set[Path] = set()
    for directory, subdirectories, names in os.walk(top, onerror=on_error, followlinks=True):
        if (real_path := Path(directory).resolve()) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(filter(is_included, subdirectories))
        yield from (Path(directory, name) for name in sorted(names))
