"""Lists this machine's cards, directories and footage for the file picker."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import platformdirs
import psutil

from ...connectors.media.suffixes import PHOTO_SUFFIXES, VIDEO_SUFFIXES
from ...mission.store.connection import STORE_FILE_NAME
from .forms import FormError

MAX_ENTRIES = 500  # of each directory; choosing the directory still scans all of it
_REMOVABLE_MOUNT_ROOTS = ("/media/", "/run/media/", "/Volumes/")


@dataclass(frozen=True)
class Entry:
    name: str
    path: str
    kind: Literal["card", "removable", "directory", "mission", "video", "photo"]


@dataclass(frozen=True)
class Listing:
    path: str
    parent: str | None
    entries: list[Entry]  # directories first
    omitted_count: int
    video_count: int
    photo_count: int
    is_mission: bool


def list_volumes() -> list[Entry]:
    """Returns the mounted volumes that may hold footage: camera cards, then other removable ones, then fixed drives."""
    volumes = []
    for partition in psutil.disk_partitions():
        root, options = Path(partition.mountpoint), partition.opts.split(",")
        if not partition.fstype or "dontbrowse" in options:  # an empty card reader on Windows; macOS's own volumes
            continue
        has_dcim = os.path.isdir(root / "DCIM")  # noqa: PTH112  Path's raises PermissionError on Python 3.13
        is_removable = "removable" in options or partition.mountpoint.startswith(_REMOVABLE_MOUNT_ROOTS)
        if kind := "card" if has_dcim else "removable" if is_removable else "directory" if root.drive else None:
            volumes.append(Entry(root.name or root.drive or str(root), str(root), kind))
    return sorted(volumes, key=lambda entry: (entry.kind != "card", entry.kind != "removable"))


def list_bookmarks(missions_directory: Path) -> list[Entry]:
    """Returns the volumes, and then the user's usual directories that exist."""
    directories = {
        "Home": Path.home(),
        "Desktop": platformdirs.user_desktop_path(),
        "Downloads": platformdirs.user_downloads_path(),
        "Videos": platformdirs.user_videos_path(),
        "Missions": missions_directory,
    }
    return list_volumes() + [Entry(name, str(path), "directory") for name, path in directories.items() if path.is_dir()]


def list_directory(directory: Path) -> Listing:
    """Returns the visible subdirectories and footage of `directory`. Raises FormError if it cannot be read."""
    try:
        paths = sorted((path for path in directory.iterdir() if not path.name.startswith(".")), key=_get_sort_key)
    except (OSError, ValueError) as error:
        raise FormError("path", f"{directory} cannot be opened: {getattr(error, 'strerror', error)}.") from error
    entries = sorted(filter(None, map(_classify_path, paths)), key=lambda entry: entry.kind in ("video", "photo"))
    kinds = [entry.kind for entry in entries]
    return Listing(
        path=str(directory),
        parent=str(directory.parent) if directory.parent != directory else None,
        entries=entries[:MAX_ENTRIES],
        omitted_count=max(len(entries) - MAX_ENTRIES, 0),
        video_count=kinds.count("video"),
        photo_count=kinds.count("photo"),
        is_mission=is_mission(directory),
    )


def is_mission(directory: Path) -> bool:
    return os.path.isfile(directory / STORE_FILE_NAME)  # noqa: PTH113  Path's raises PermissionError on Python 3.13


def _classify_path(path: Path) -> Entry | None:
    if os.path.isdir(path):  # noqa: PTH112
        return Entry(path.name, str(path), "mission" if is_mission(path) else "directory")
    suffix = path.suffix.lower()
    kind = "video" if suffix in VIDEO_SUFFIXES else "photo" if suffix in PHOTO_SUFFIXES else None
    return kind and Entry(path.name, str(path), kind)


def _get_sort_key(path: Path) -> str:
    """Sorts "flight 2" before "flight 10"."""
    return re.sub(r"\d+", lambda match: match[0].zfill(20), path.name.casefold())
