"""Describes a mission's job in the crew's words."""

import math
import time
from dataclasses import dataclass
from pathlib import Path

from ...mission.store.connection import Store
from ...mission.store.view_queries import count_frames_after
from .jobs import Job
from .tasks import OutcomeCode, RelocateTask, ScanPlanned, ScanTask, WatchTask

MAX_DETAILS = 5
# Before both of these, loading the model dominates the elapsed time.
MIN_ESTIMATE_TIME_S, MIN_ESTIMATE_FRACTION = 10.0, 0.05
_SHARED_TEXTS = {
    OutcomeCode.LOCKED: "Not started: another seaspot is working on this mission. Wait for it, and try again.",
    OutcomeCode.DISK_FULL: "Stopped: the disk is full. What was searched is kept. Free some space, and try again.",
}
_OUTCOME_TEXTS = {
    ScanTask: _SHARED_TEXTS
    | {
        OutcomeCode.COMPLETE: "Finished scanning {name}.",
        OutcomeCode.INCOMPLETE: "Finished scanning {name}, but some of it was NOT searched.",
        OutcomeCode.NOTHING_SEARCHED: "NOTHING was searched in {name}. Choose other footage under Add a flight.",
        OutcomeCode.NOTHING_NEW: "Nothing new in {name}: all of it is already in this mission. Is it the right card?",
        OutcomeCode.SETTINGS_CONFLICT: "Not scanned: {name} is already in this mission, with other answers. "
        "To change them, use Correct answers.",
        OutcomeCode.FAILED: "The scan of {name} could not finish. What was scanned is kept.",
        OutcomeCode.CRASHED: "The scan of {name} broke off unexpectedly. What was scanned is kept, so try Resume.",
        OutcomeCode.STOPPED: "Scan stopped. What was scanned is kept.",
    },
    WatchTask: _SHARED_TEXTS
    | {
        OutcomeCode.COMPLETE: "The live search has ended, because every stream has.",
        OutcomeCode.FAILED: "NOTHING IS BEING SEARCHED: the live search could not run.",
        OutcomeCode.CRASHED: "NOTHING IS BEING SEARCHED: the live search broke off. Start it again under Add a flight.",
        OutcomeCode.STOPPED: "Live search stopped. To start it again, use Add a flight.",
    },
    RelocateTask: _SHARED_TEXTS
    | {
        OutcomeCode.COMPLETE: "Answers corrected.",
        OutcomeCode.INCOMPLETE: "Answers corrected, with something to check.",
        OutcomeCode.FAILED: "The positions were NOT corrected.",
        OutcomeCode.CRASHED: "The correction broke off unexpectedly. Check the answers, and try again.",
        OutcomeCode.STOPPED: "The correction was stopped. Check the answers, and try again.",
    },
}
_SUCCESS_CODES = (OutcomeCode.COMPLETE, OutcomeCode.INCOMPLETE, OutcomeCode.STOPPED)


@dataclass(frozen=True)
class JobStatus:
    kind: str  # "scan", "watch" or "relocate"
    text: str
    outcome: OutcomeCode | None = None  # None while it runs
    is_failure: bool = False
    details: tuple[str, ...] = ()
    fraction: float | None = None  # of a scan's frames, once they are counted
    can_stop: bool = False


def describe_job(store: Store, job: Job) -> JobStatus:
    match job.task:
        case ScanTask(path):
            kind, name = "scan", format_path_name(path)
        case WatchTask(names):
            kind, name = "watch", ", ".join(names)
        case RelocateTask():
            kind, name = "relocate", ""
    if outcome := job.outcome:
        text, details = _OUTCOME_TEXTS[type(job.task)][outcome.code].format(name=name), outcome.details
        if len(details) > MAX_DETAILS:
            details = (*details[:MAX_DETAILS], f"And {len(details) - MAX_DETAILS:,} more.")
        return JobStatus(kind, text, outcome.code, outcome.code not in _SUCCESS_CODES, details)
    if kind == "relocate":
        return JobStatus(kind, "Correcting positions. Do not pass one on until this has finished.")
    if job.is_stopping:
        return JobStatus(kind, "Stopping…")
    if kind == "watch":
        return JobStatus(kind, f"Live search of {name}. Keep this page open to hear the alarm.", can_stop=True)
    if not job.plan:
        return JobStatus(kind, f"Reading {name}…", can_stop=True)
    fraction, progress_text = _describe_progress(store, job.plan)
    return JobStatus(kind, f"Scanning {name}: {progress_text}", fraction=fraction, can_stop=True)


def format_path_name(path: Path) -> str:
    return path.name or str(path)


def _describe_progress(store: Store, plan: ScanPlanned) -> tuple[float, str]:
    frame_count, _ = count_frames_after(store, plan.window_rowid)
    fraction = min(frame_count / max(plan.frame_count, 1), 0.99)  # tracking and exports follow the last frame
    text, elapsed_s = f"{math.floor(100 * fraction)}%", time.time() - plan.planned_at
    if fraction >= MIN_ESTIMATE_FRACTION and elapsed_s >= MIN_ESTIMATE_TIME_S:
        remaining_minutes = math.ceil(elapsed_s * (1 - fraction) / fraction / 60)
        text += f", about {remaining_minutes} min left" if remaining_minutes > 1 else ", under a minute left"
    return fraction, f"{text}. Contacts appear as it goes."
