"""Records which missing clips a cluster's job skipped, outside the state that a restore rolls back.

Whether a clip came in time depends on the clock. A replay that decided differently would give other windows and tracks
under the keys that the mission already holds.
"""

import hashlib
from dataclasses import dataclass

from ...connectors.storage.filesystem import join_path, list_files_recursively, split_path, write_bytes


@dataclass(frozen=True)
class SkipLog:
    """Each decision is a file named EXPECTED-CHOSEN, by clip index. `directory` must be new for each job."""

    directory: str

    def read_decisions(self, session_key: str) -> dict[int, int]:
        """Returns the index of the clip that was decoded next, by the index that was expected."""
        names = (split_path(path)[1] for path in list_files_recursively(self._get_directory(session_key)))
        return {int(expected): int(chosen) for expected, _, chosen in (name.partition("-") for name in names)}

    def write_decision(self, session_key: str, expected_index: int, chosen_index: int) -> None:
        write_bytes(join_path(self._get_directory(session_key), f"{expected_index}-{chosen_index}"), b"\n")

    def _get_directory(self, session_key: str) -> str:
        return join_path(self.directory, hashlib.sha256(session_key.encode()).hexdigest()[:32])
