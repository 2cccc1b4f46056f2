"""Runs a task in a child process, so that neither its load nor its crash affects the pages."""

import contextlib
import logging
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

from .tasks import JobSettings, Outcome, OutcomeCode, ScanPlanned, Task

STOP_TIMEOUT_S = 60.0  # for a watch to store its queued frames and write its exports
MAX_LOG_LENGTH = 4000
# -P keeps the working directory, which may be a card, off the module search path.
WORKER_COMMAND = (sys.executable, "-P", "-m", f"{__package__}.worker")
_logger = logging.getLogger(__name__)


class Job:
    """A running or finished task. `on_finished` gets its outcome on another thread, before `outcome` is set."""

    def __init__(
        self,
        directory: Path,
        task: Task,
        settings: JobSettings,
        on_finished: Callable[[Outcome], None] = lambda _: None,
    ) -> None:
        self.task = task
        self.plan: ScanPlanned | None = None
        self.outcome: Outcome | None = None  # None while it runs
        self.log = ""  # the end of the worker's standard error, after a crash
        self.is_stopping = False
        self._log_file = tempfile.TemporaryFile()  # noqa: SIM115  the thread closes it
        # In a group of its own, Ctrl+C reaches only the home page, which then stops the worker in order.
        self._process = subprocess.Popen(
            WORKER_COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log_file,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._process.stdin
        pickle.dump((directory, task, settings), self._process.stdin)
        self._process.stdin.flush()
        self._thread = threading.Thread(target=self._read_messages, args=(on_finished,), name="job", daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self.outcome is None

    def request_stop(self) -> None:
        """Asks the worker to stop, and kills it if it has not within STOP_TIMEOUT_S."""
        if self.is_running and not self.is_stopping:
            self.is_stopping = True
            assert self._process.stdin
            self._process.stdin.close()
            timer = threading.Timer(STOP_TIMEOUT_S, self._process.kill)  # a no-op once the process has exited
            timer.daemon = True
            timer.start()

    def wait_until_finished(self) -> None:
        self._thread.join()

    def _read_messages(self, on_finished: Callable[[Outcome], None]) -> None:
        assert self._process.stdout
        outcome = None
        with self._log_file:
            with contextlib.suppress(EOFError, pickle.UnpicklingError):
                while True:
                    if isinstance(message := pickle.load(self._process.stdout), ScanPlanned):
                        self.plan = message
                    else:
                        outcome = message
            with self._process:  # closes the pipes, and waits for the exit
                pass
            outcome = outcome or Outcome(OutcomeCode.STOPPED if self.is_stopping else OutcomeCode.CRASHED)
            if outcome.code == OutcomeCode.CRASHED:
                self._log_file.seek(0)
                output = self._log_file.read().decode(errors="replace")[-MAX_LOG_LENGTH:]
                self.log = f"{output}\nExit status {self._process.returncode}".strip()
                _logger.error("a %s ended unexpectedly: %s", type(self.task).__name__, self.log)
        try:
            on_finished(outcome)
        finally:
            self.outcome = outcome
