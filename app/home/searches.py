"""Starts, resumes and corrects the searches of one mission, with one job at a time."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...mission.store.connection import Store, open_store
from ...mission.store.feeds import read_feeds
from ...mission.store.pending_scans import PendingScan, delete_pending_scan, read_pending_scans, save_pending_scan
from ...mission.store.search_target import save_search_target
from ...mission.store.windows import read_window_feed_names
from ...schemas.errors import MissionLockedError, NotFoundError
from ...schemas.forecast import validate_target
from ...schemas.pose import TelemetrySettings
from .forms import TELEMETRY_LABELS, CorrectionForm, FormError, SearchForm, parse_footage_path
from .jobs import Job
from .tasks import JobSettings, Outcome, OutcomeCode, RelocateTask, ScanTask, WatchTask

_FINISHED_SCAN_CODES = (
    OutcomeCode.COMPLETE,
    OutcomeCode.INCOMPLETE,
    OutcomeCode.NOTHING_NEW,
    OutcomeCode.NOTHING_SEARCHED,
)


def build_search_task(form: SearchForm) -> ScanTask | WatchTask:
    """Validates all of `form`. Raises InputError."""
    if form.answers.target:
        validate_target(form.answers.target)
    telemetry = form.answers.parse_telemetry()
    if not form.streams:
        return ScanTask(parse_footage_path(form.path), TelemetrySettings(**telemetry))
    names = [stream.feed_name for stream in form.streams]
    if len({name.casefold() for name in names}) < len(names):
        raise FormError("stream_name", "Give each stream a name of its own.")
    sources, poses = zip(*(stream.build_arguments(index) for index, stream in enumerate(form.streams)), strict=True)
    return WatchTask(names, sum(sources, []), sum(poses, []), telemetry)  # noqa: RUF017  at most MAX_STREAMS lists


def read_feed_answers(store: Store) -> dict[str, dict[str, str]]:
    """Returns the telemetry answers of each feed that has footage, as a form's text, oldest feed first."""
    names, answers = read_window_feed_names(store), {}
    for feed in read_feeds(store).values():
        if feed.name in names and not feed.is_remote:
            settings = feed.flags
            answers[feed.name] = {name: str(settings.get(name, "")).removesuffix(".0") for name in TELEMETRY_LABELS}
    return answers


class SearchController:
    """The jobs of the mission in `directory`. A method that starts one raises MissionLockedError while another runs."""

    def __init__(self, directory: Path, settings: JobSettings) -> None:
        self.directory, self._settings = directory, settings
        self.job: Job | None = None  # the latest
        self._lock = threading.Lock()

    @property
    def is_busy(self) -> bool:
        return self.job is not None and self.job.is_running

    def start_search(self, task: ScanTask | WatchTask, target: str | None) -> None:
        with self._open_idle_store() as store:
            if target:
                save_search_target(store, target)
            is_scan = isinstance(task, ScanTask)
            self.job = self._start_scan(store, task) if is_scan else Job(self.directory, task, self._settings)

    def resume_scan(self, scan_id: int) -> None:
        """Raises NotFoundError for an unknown `scan_id`, and FormError if its footage is missing."""
        with self._open_idle_store() as store:
            scan = _find_pending_scan(store, scan_id)
            self.job = self._start_scan(store, ScanTask(parse_footage_path(str(scan.path)), scan.telemetry))

    def forget_scan(self, scan_id: int) -> None:
        """Stops offering to resume the scan. Its unfinished feeds remain gaps."""
        with self._open_idle_store() as store:
            delete_pending_scan(store, _find_pending_scan(store, scan_id).path)
            self.job = None

    def correct_answers(self, form: CorrectionForm) -> None:
        """Saves the target, and relocates the selected feeds if another answer has changed. Raises InputError."""
        changes = form.answers.parse_telemetry()
        if changes and form.feeds == []:
            raise FormError("feeds", "Tick the footage that the change applies to.")
        with self._open_idle_store() as store:
            if form.answers.target:
                save_search_target(store, form.answers.target)
            if not changes:
                return
            if not (feed_names := read_feed_answers(store).keys()):
                self._update_pending_scans(changes)
                return
            # A scan resumes only with the settings that are stored with all of its unfinished feeds.
            unfinished = {feed.name for feed in read_feeds(store).values() if not (feed.is_finished or feed.is_live)}
            has_unfinished = form.feeds is None or not unfinished.isdisjoint(form.feeds)
            feeds = form.feeds and sorted({*form.feeds, *(unfinished & feed_names if has_unfinished else ())})

            def on_finished(outcome: Outcome) -> None:
                if has_unfinished and outcome.code in (OutcomeCode.COMPLETE, OutcomeCode.INCOMPLETE):
                    self._update_pending_scans(changes)

            self.job = Job(self.directory, RelocateTask(feeds, changes), self._settings, on_finished)

    @contextlib.contextmanager
    def _open_idle_store(self) -> Iterator[Store]:
        with self._lock, open_store(self.directory) as store:
            if self.is_busy:
                raise MissionLockedError("This mission is busy. Wait for it to finish, or stop it first.")
            yield store

    def _start_scan(self, store: Store, task: ScanTask) -> Job:
        previous = next((scan for scan in read_pending_scans(store) if scan.path == task.path), None)
        save_pending_scan(store, task.path, task.telemetry)

        def on_finished(outcome: Outcome) -> None:
            is_refused = outcome.code == OutcomeCode.SETTINGS_CONFLICT
            with open_store(self.directory) as store:
                if is_refused and previous:
                    save_pending_scan(store, previous.path, previous.telemetry)
                elif is_refused or outcome.code in _FINISHED_SCAN_CODES:
                    delete_pending_scan(store, task.path)

        return Job(self.directory, task, self._settings, on_finished)

    def _update_pending_scans(self, changes: dict[str, Any]) -> None:
        with open_store(self.directory) as store:
            for scan in read_pending_scans(store):
                save_pending_scan(store, scan.path, replace(scan.telemetry, **changes))


def _find_pending_scan(store: Store, scan_id: int) -> PendingScan:
    if not (scan := next((scan for scan in read_pending_scans(store) if scan.id == scan_id), None)):
        raise NotFoundError("That scan has already finished.")
    return scan
