"""The missions that the home page knows, and the application that serves each one."""

import contextlib
import hashlib
import itertools
import os
import threading
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from wsgiref.types import WSGIApplication

from ...connectors.media.filenames import sanitize_file_name
from ...mission.store.connection import create_store, open_store
from ...schemas.errors import NotFoundError, StorageError
from .file_browser import is_mission
from .preferences import PreferenceStore
from .searches import SearchController
from .tasks import JobSettings

MAX_NAME_LENGTH = 40
type AppFactory = Callable[[Path], contextlib.AbstractContextManager[WSGIApplication]]


def get_mission_id(directory: Path) -> str:
    """Returns an id for URLs, which is stable between runs and does not reveal the path."""
    return hashlib.sha256(os.fsencode(directory)).hexdigest()[:12]


def get_mission_url(directory: Path) -> str:
    return f"/missions/{get_mission_id(directory)}/"


class MissionCatalog:
    """New missions are created in `root`. `mounts` maps a URL prefix to its application, as werkzeug expects."""

    def __init__(
        self, root: Path, preferences: PreferenceStore, open_app: AppFactory, job_settings: JobSettings
    ) -> None:
        self.root = root
        self.mounts: dict[str, WSGIApplication] = {}
        self._preferences, self._open_app, self._job_settings = preferences, open_app, job_settings
        self._controllers: dict[Path, SearchController] = {}
        self._lock, self._apps = threading.Lock(), contextlib.ExitStack()

    def list_missions(self) -> list[SearchController]:
        """Returns the recent missions that still exist, latest first, and any other that this run has used."""
        directories = dict.fromkeys([*map(Path, self._preferences.current.missions), *list(self._controllers)])
        return [
            self._controllers.setdefault(directory, SearchController(directory, self._job_settings))
            for directory in directories
            if is_mission(directory)
        ]

    def get_mission(self, mission_id: str) -> SearchController:
        """Raises NotFoundError."""
        for mission in self.list_missions():
            if get_mission_id(mission.directory) == mission_id:
                return mission
        raise NotFoundError("This mission has been moved or deleted.")

    def create_mission(self, name: str) -> SearchController:
        """Creates an empty mission in a new directory, named for `name` and the time. Raises StorageError."""
        stem = sanitize_file_name(f"{name.strip()[:MAX_NAME_LENGTH]} {datetime.now():%Y-%m-%d %H.%M}")
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            with self._lock:
                paths = (self.root / (f"{stem} ({index})" if index > 1 else stem) for index in itertools.count(1))
                (directory := next(path for path in paths if not path.exists())).mkdir()
            create_store(directory)
        except OSError as error:
            raise StorageError(f"The search cannot be saved in {self.root}: {error.strerror}.") from error
        return self.add_mission(directory)

    def add_mission(self, directory: Path) -> SearchController:
        """Makes an existing mission the most recent. Raises InputError if it cannot be opened."""
        with open_store(directory := directory.resolve()):
            self._preferences.add_recent_mission(directory)
        return self.get_mission(get_mission_id(directory))

    def mount_page(self, mission: SearchController) -> None:
        """Serves the mission's page at its URL until `close`. Raises InputError if it cannot be opened."""
        with self._lock:
            if (prefix := get_mission_url(mission.directory).rstrip("/")) not in self.mounts:
                self.mounts[prefix] = self._apps.enter_context(self._open_app(mission.directory))

    def close(self) -> None:
        """Stops every job, and closes every page, which refreshes its exports."""
        jobs = [mission.job for mission in list(self._controllers.values()) if mission.job]
        for job in jobs:
            job.request_stop()
        for job in jobs:
            job.wait_until_finished()
        self._apps.close()
