"""Connection errors, and retrying with backoff."""

import contextlib
import logging
import threading
import weakref
from collections.abc import Callable, Iterator

import tenacity
from tenacity.wait import wait_base

from ..schemas.errors import InputError
from ..schemas.events import Notice

BACKOFF = tenacity.wait_exponential(multiplier=0.5, max=5.0)
MAX_REPORTED_CAUSES = 4  # per outage: some messages hold a time, and so never repeat

NoticeCallback = Callable[[Notice], None]

_logger = logging.getLogger(__name__)


class PermanentConnectionError(InputError):
    """A retry cannot help, as with a wrong password."""


class TransientConnectionError(Exception):
    """A retry may succeed. The message holds no credentials, and is shown to users."""


class MessageTooLargeError(TransientConnectionError):
    """The message exceeds the broker's size limit."""


class OutageReporter:
    """Reports each cause of an outage once, and then the recovery. `consequence` says what happens during one."""

    def __init__(self, name: str, consequence: str, notify: NoticeCallback) -> None:
        self.name, self._consequence, self.notify = name, consequence, notify
        self._causes: set[str] = set()
        with _REPORTERS_LOCK:
            _REPORTERS.add(self)

    @property
    def is_failing(self) -> bool:
        return bool(self._causes)

    def report_failure(self, error: TransientConnectionError) -> None:
        _logger.debug("%s: attempt failed: %s", self.name, error)
        if str(error) not in self._causes and len(self._causes) < MAX_REPORTED_CAUSES:
            self._causes.add(str(error))
            self.notify(Notice(self.name, f"not reached ({error}): {self._consequence}"))

    def report_success(self) -> None:
        if self._causes:
            self._causes = set()  # first, as `notify` may call `get_connection_states`
            self.notify(Notice(self.name, "reached again"))


_REPORTERS: weakref.WeakSet[OutageReporter] = weakref.WeakSet()
_REPORTERS_LOCK = threading.Lock()


def get_connection_states() -> dict[str, bool]:
    """Returns whether each peer of this process is reachable, by its name without credentials."""
    with _REPORTERS_LOCK:
        reporters = list(_REPORTERS)
    failing_names = {reporter.name for reporter in reporters if reporter.is_failing}
    return {reporter.name: reporter.name not in failing_names for reporter in reporters}


class Retrier:
    """Retries an operation after each `TransientConnectionError`, and reports the outage, until `stop` is set."""

    def __init__(self, reporter: OutageReporter, stop: threading.Event) -> None:
        self._reporter, self._stop = reporter, stop

    def call_once(self, operation: Callable[[], object]) -> None:
        """Calls `operation` and reports the outcome. Raises its error."""
        try:
            operation()
        except TransientConnectionError as error:
            self._reporter.report_failure(error)
            raise
        self._reporter.report_success()

    def call_until_success(self, operation: Callable[[], object]) -> None:
        """Raises TransientConnectionError if `stop` is set before `operation` has succeeded."""
        is_transient = tenacity.retry_if_exception_type(TransientConnectionError)
        tenacity.Retrying(retry=is_transient, wait=BACKOFF, sleep=self._sleep)(self.call_once, operation)

    def repeat_until_stopped(self, operation: Callable[[], object]) -> None:
        with contextlib.suppress(TransientConnectionError):
            while not self._stop.is_set():
                self.call_until_success(operation)

    def _sleep(self, delay_s: float) -> None:
        if self._stop.wait(delay_s):
            raise TransientConnectionError("stopped during an outage")


def iter_connection_attempts(wait: wait_base, stop: threading.Event) -> Iterator[None]:
    """Yields before each attempt, with `wait` between them, until `stop` is set.

    A stream is opened again however it ends, so the outcome of an attempt does not matter.
    """

    def sleep(delay_s: float) -> None:
        stop.wait(delay_s)

    for attempt in tenacity.Retrying(retry=tenacity.retry_always, wait=wait, sleep=sleep):
        if stop.is_set():
            return
        yield
        attempt.retry_state.set_result(None)
