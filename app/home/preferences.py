"""What the home page remembers between runs, in the user's configuration directory. It holds no credentials."""

import json
import logging
import threading
from pathlib import Path

import msgspec
import platformdirs

from ...connectors.storage.atomic import write_atomically
from .forms import Answers, Stream

PREFERENCES_FILE_NAME = "home.json"
MAX_RECENT_MISSIONS = 30
_logger = logging.getLogger(__name__)


class Preferences(msgspec.Struct, frozen=True):
    answers: Answers = Answers()
    streams: tuple[Stream, ...] = ()  # from `Stream.redact`
    directory: str = ""  # where footage was last chosen
    missions: tuple[str, ...] = ()  # directories, most recently used first


def get_config_directory() -> Path:
    return platformdirs.user_config_path("seaspot", appauthor=False, ensure_exists=True)


class PreferenceStore:
    """Thread-safe access to the preferences. A file that cannot be read or written never prevents a search."""

    def __init__(self, directory: Path) -> None:
        self._path, self._lock = directory / PREFERENCES_FILE_NAME, threading.RLock()
        self.current = Preferences()
        try:
            # Unlike msgspec's codec, `json` accepts the surrogates of a path that is not valid UTF-8.
            self.current = msgspec.convert(json.loads(self._path.read_bytes()), Preferences)
        except FileNotFoundError:
            pass
        except (OSError, ValueError, msgspec.ValidationError) as error:
            _logger.warning("%s cannot be read, so the home page starts with no settings: %s", self._path, error)

    def save_changes(self, **changes: object) -> None:
        with self._lock:
            self.current = msgspec.structs.replace(self.current, **changes)
            try:
                with write_atomically(self._path) as file:
                    json.dump(msgspec.to_builtins(self.current), file, indent=2)
            except OSError as error:
                _logger.warning("%s cannot be written, so the settings are not remembered: %s", self._path, error)

    def add_recent_mission(self, directory: Path) -> None:
        with self._lock:
            missions = dict.fromkeys([str(directory), *self.current.missions])
            self.save_changes(missions=tuple(missions)[:MAX_RECENT_MISSIONS])
