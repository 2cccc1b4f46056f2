"""The child process that runs one task of the home page.

It reads the mission directory and the task from standard input, so that no password or path is in its command line,
and writes its messages to standard output. Both are pickled. The end of its input stops it, so it never outlives the
home page.
"""

import contextlib
import errno
import os
import pickle
import sqlite3
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import wakepy

from ...mission.store.connection import open_store
from ...mission.store.contacts import read_contacts
from ...mission.store.view_queries import read_last_window_rowid
from ...schemas.errors import InvalidSettingError, MissionLockedError, TelemetryError
from ...schemas.scan import ExistingMissionPolicy
from ...schemas.summary import Summary
from ...schemas.unsearched import UnsearchedReason
from ..api import open_mission
from ..expected_errors import describe_expected_error
from ..memory import configure_memory
from ..report import write_report
from ..views.formatting import format_count, format_file_name
from .tasks import JobSettings, Outcome, OutcomeCode, RelocateTask, ScanPlanned, ScanTask, WatchTask

STOPPED_EXIT_STATUS = 130
STOP_POLL_INTERVAL_S = 0.2


def main() -> None:
    requests, responses = _detach_standard_streams()

    def send_message(message: ScanPlanned | Outcome) -> None:
        pickle.dump(message, responses)
        responses.flush()

    directory, task, settings = pickle.load(requests)
    stop = threading.Event()

    def wait_for_stop() -> None:
        os.read(requests.fileno(), 1)  # not buffered: a thread that holds the buffer's lock would abort the exit
        if isinstance(task, ScanTask):  # a scan resumes after a kill, and Beam would finish its clip first
            os._exit(STOPPED_EXIT_STATUS)
        stop.set()

    threading.Thread(target=wait_for_stop, daemon=True).start()
    configure_memory()
    try:
        with wakepy.keep.running(on_fail="pass"):
            match task:
                case ScanTask():
                    send_message(_run_scan(directory, task, settings, send_message))
                case WatchTask():
                    send_message(_run_watch(directory, task, settings, stop))
                case RelocateTask():
                    send_message(_run_relocation(directory, task))
    except Exception as error:
        if not (message := describe_expected_error(error)):
            raise
        send_message(Outcome(classify_error(error), (message,)))


def classify_error(error: BaseException) -> OutcomeCode:
    """Returns the code of an expected error, from it or from any error that caused it."""
    if isinstance(error, MissionLockedError):
        return OutcomeCode.LOCKED
    is_store_full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    if is_store_full or (isinstance(error, OSError) and error.errno == errno.ENOSPC):
        return OutcomeCode.DISK_FULL
    return classify_error(error.__context__) if error.__context__ else OutcomeCode.FAILED


def _detach_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Returns private copies of standard input and output, so that no library can read or corrupt the messages."""
    streams = os.fdopen(os.dup(sys.stdin.fileno()), "rb"), os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return streams


def _run_scan(
    directory: Path, task: ScanTask, settings: JobSettings, send_message: Callable[[ScanPlanned], None]
) -> Outcome:
    from ...pipelines.scan import scan

    has_started = False

    @contextlib.contextmanager
    def report_progress(frame_count: int) -> Iterator[None]:
        nonlocal has_started
        has_started = True
        write_report(directory)  # lists the new feeds as unfinished, in case the scan is stopped
        with open_store(directory) as store:
            send_message(ScanPlanned(frame_count, read_last_window_rowid(store), time.time()))
        yield

    policy = ExistingMissionPolicy(add=True)
    try:
        summary = scan([str(task.path)], directory, settings.scan, task.telemetry, policy, progress=report_progress)
    except InvalidSettingError:  # the settings are valid, so they differ from those stored with this footage
        return Outcome(OutcomeCode.SETTINGS_CONFLICT)
    write_report(directory)
    if has_started or any(gap.start_s is not None for gap in summary.skipped):
        code = OutcomeCode.INCOMPLETE if summary.skipped else OutcomeCode.COMPLETE
        return Outcome(code, tuple(_iter_scan_advice(directory, summary)))
    details = tuple(f"{format_file_name(gap.source) or gap.source}: {gap.reason}" for gap in summary.skipped)
    return Outcome(OutcomeCode.NOTHING_SEARCHED if details else OutcomeCode.NOTHING_NEW, details)


def _iter_scan_advice(directory: Path, summary: Summary) -> Iterator[str]:
    if any(gap.code == UnsearchedReason.DISCONNECTED for gap in summary.skipped):
        yield "The card came out during the scan. Put it back, and choose it again under Add a flight."
    with open_store(directory) as store:
        if unlocated_count := sum(not contact.fix for contact in read_contacts(store)):
            yield (
                f"No position for {format_count(unlocated_count, 'contact')}: the footage has no usable flight log. "
                "Turn on the aircraft’s video subtitles before the next flight."
            )


def _run_watch(directory: Path, task: WatchTask, settings: JobSettings, stop: threading.Event) -> Outcome:
    from ...pipelines.watch.session import watch

    keywords = vars(settings.scan) | task.telemetry
    with watch(task.sources, directory, alerts=settings.alerts, poses=task.poses, add=True, **keywords) as session:
        while session.is_running and not stop.wait(STOP_POLL_INTERVAL_S):
            pass
    write_report(directory)
    return Outcome(OutcomeCode.STOPPED if stop.is_set() else OutcomeCode.COMPLETE)


def _run_relocation(directory: Path, task: RelocateTask) -> Outcome:
    changed_ids: set[int] = set()
    warnings, has_changed_feed = [], False
    with open_mission(directory) as mission:
        for feed in [None] if task.feeds is None else task.feeds:
            try:
                result = mission.relocate(feed, **task.changes)
            except TelemetryError as error:
                warnings.append(str(error))
                continue
            has_changed_feed = True
            changed_ids.update(result.changed_contacts)
            warnings += (f"{name} was not changed: {cause}" for name, cause in result.skipped.items())
            warnings += (
                f"Contact {contact_id} may be several objects. Review {', '.join(map(str, new_ids))}."
                for contact_id, new_ids in result.split_contacts.items()
            )
    if not has_changed_feed:
        return Outcome(OutcomeCode.FAILED, tuple(warnings))
    advice = " Pass on again any position that you have already given out." if changed_ids else ""
    details = (f"{format_count(len(changed_ids), 'contact')} changed.{advice}", *warnings)
    return Outcome(OutcomeCode.INCOMPLETE if warnings else OutcomeCode.COMPLETE, details)


if __name__ == "__main__":
    main()
