"""Keeps the mission's exports and report up to date with the operators' decisions."""

import contextlib
import sqlite3
import sys
import threading
import time
from pathlib import Path

from ...mission.exports.refresh import refresh_exports
from ...mission.store.connection import open_store
from ...schemas.errors import InputError
from ..report import write_report

STALE_MARKER_FILE_NAME = "exports.behind"  # survives a crash, so that the next start refreshes the files
DEBOUNCE_S = 1.0  # decisions come in bursts
MAX_CPU_FRACTION = 0.1  # of one core: a live search needs the rest


class ExportRefresher:
    """Rewrites the files on a background thread, so that no request blocks on them."""

    def __init__(self, directory: Path) -> None:
        self.failure: str | None = None  # the message of the last refresh, if it failed
        self._directory = directory
        self._marker_lock = threading.Lock()
        self._changed, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._refresh_periodically, name="exports", daemon=True)
        self._thread.start()

    def mark_stale(self) -> None:
        """Schedules a refresh."""
        with self._marker_lock:
            self._changed.set()
            with contextlib.suppress(OSError):  # the decision is saved, and the refresh reports the error
                (self._directory / STALE_MARKER_FILE_NAME).touch()

    def close(self) -> None:
        """Stops the thread and runs any pending refresh. A failure is printed."""
        self._closed.set()
        self._thread.join()
        self._refresh_if_stale()
        if self.failure:
            print(f"seaspot: {self.failure}", file=sys.stderr)

    def _refresh_periodically(self) -> None:
        cpu_time_s = 0.0
        while not self._closed.wait(max(DEBOUNCE_S, cpu_time_s / MAX_CPU_FRACTION)):
            start_time_s = time.thread_time()
            self._refresh_if_stale()
            cpu_time_s = time.thread_time() - start_time_s

    def _refresh_if_stale(self) -> None:
        if not (self._changed.is_set() or self.failure or (self._directory / STALE_MARKER_FILE_NAME).exists()):
            return
        self._changed.clear()
        try:
            try:
                with open_store(self._directory) as store:
                    refresh_exports(store, self._directory)
            finally:
                write_report(self._directory)
            with self._marker_lock:
                if not self._changed.is_set():
                    (self._directory / STALE_MARKER_FILE_NAME).unlink(missing_ok=True)
            self.failure = None
        except (OSError, InputError, sqlite3.OperationalError) as error:  # such as a file open in a spreadsheet
            self.failure = f"Decisions are saved, but the files in the mission folder are out of date: {error}"
