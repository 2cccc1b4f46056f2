"""The Python interface to a watch, which runs on a background thread."""

import logging
import os
import queue
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from ...schemas.contact import Contact
from ...schemas.events import InputSkipped, Notice
from ...schemas.health import FeedHealth
from ...schemas.pose import TelemetrySettings
from ...schemas.scan import ExistingMissionPolicy, ScanSettings
from ...schemas.settings.fields import build_settings
from ...schemas.settings.streaming import WatchSettings
from ...schemas.summary import Summary
from .job import WatchJob
from .pipeline import run_watch

_logger = logging.getLogger(__name__)


def watch(
    sources: str | os.PathLike | Sequence[str | os.PathLike],
    output_directory: str | os.PathLike,
    *,
    alerts: str | Sequence[str] = (),
    poses: str | Sequence[str] = (),
    beam_args: Sequence[str] = (),
    **settings: Any,
) -> "WatchSession":
    """Starts searching live feeds in the background, and returns once the model is loaded and the feeds are opening.

    Args:
        sources: Stream URLs, broker URLs, or files to play in real time, each as `[NAME=]SOURCE`.
        output_directory: The mission directory.
        alerts: URLs to send alerts to, as for `--alert`.
        poses: Pose links, each as `[NAME=]URL`, as for `--poses`.
        beam_args: Beam's pipeline options.
        **settings: The other flags of `seaspot watch`, with underscores: `fps=4, duration=600, max_lag=2`.

    Raises:
        InputError: A source, destination, setting or the directory cannot be used.
        TypeError: A keyword is not a setting.
    """
    groups = build_settings(settings, WatchSettings, ScanSettings, TelemetrySettings, ExistingMissionPolicy)
    directory = Path(output_directory).expanduser()
    arguments = _to_strings(sources), directory, _to_strings(alerts), _to_strings(poses)
    return WatchSession(WatchJob.from_urls(*arguments, *groups, beam_args=beam_args))


class WatchSession:
    """A running watch. Leaving its `with` block stops it, and raises its failure if that has not been raised yet."""

    def __init__(self, job: WatchJob) -> None:
        self.output_directory = job.output_directory
        self._observer, self._stop, self._finished = _SessionObserver(), threading.Event(), threading.Event()
        self._summary: Summary | None = None
        self._failure: BaseException | None = None
        self._is_failure_raised = False
        threading.Thread(target=self._run, args=(job,), name="watch", daemon=True).start()
        try:
            self._observer.started.wait()
        except BaseException:  # Ctrl-C: the caller never gets this session, and so could not stop it
            self._stop.set()
            raise
        self._raise_failure()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._finished.wait()
        if not self._is_failure_raised:
            self._raise_failure()

    @property
    def is_running(self) -> bool:
        return not self._finished.is_set()

    @property
    def feed_health(self) -> tuple[FeedHealth, ...]:
        """The latest heartbeat of each feed that has not ended."""
        return self._observer.feed_health

    def iter_contacts(self) -> Iterator[Contact]:
        """Yields each new contact once, as soon as it is stored. Ends when the watch does, and raises its failure."""
        while (contact := self._observer.contacts.get()) is not None:
            yield contact
        self._observer.contacts.put(None)  # for any other iterator
        self._raise_failure()

    def wait(self) -> Summary:
        """Blocks until every feed has ended or `duration` is over. Returns the summary, or raises the failure."""
        self._finished.wait()
        self._raise_failure()
        assert self._summary
        return self._summary

    def stop(self) -> Summary:
        """Closes the feeds, stores pending results, flushes alerts, and returns as `wait` does. Thread-safe."""
        self._stop.set()
        return self.wait()

    def _run(self, job: WatchJob) -> None:
        try:
            self._summary = run_watch(job, self._observer, self._stop)
        except BaseException as error:
            self._failure = error
        finally:
            self._stop.set()
            self._finished.set()
            self._observer.contacts.put(None)
            self._observer.started.set()

    def _raise_failure(self) -> None:
        if self._failure:
            self._is_failure_raised = True
            raise self._failure


class _SessionObserver:
    """Queues contacts, and logs everything else that the command would print."""

    def __init__(self) -> None:
        self.contacts: queue.SimpleQueue[Contact | None] = queue.SimpleQueue()  # None marks the end
        self.feed_health: tuple[FeedHealth, ...] = ()
        self.started = threading.Event()

    def notify(self, event: Contact | FeedHealth | Notice | InputSkipped, /) -> None:
        if isinstance(event, Contact):
            _logger.info("%s: contact %d (%s)", event.feed, event.id, event.kind)
            self.contacts.put(event)
        elif isinstance(event, FeedHealth):
            level = logging.WARNING if event.state in ("silent", "blind") else logging.INFO
            _logger.log(level, "%s: %s", event.feed, ": ".join(filter(None, (event.state, event.detail))))
        elif isinstance(event, Notice):
            _logger.warning("%s: %s", event.source, event.note)
        else:
            _logger.warning("%s: not searched: %s", event.source, event.reason)

    def show_status(self, feeds: Sequence[FeedHealth], /) -> None:
        self.feed_health = tuple(feeds)
        self.started.set()


def _to_strings(values: str | os.PathLike | Sequence[str | os.PathLike]) -> list[str]:
    return [os.fspath(value) for value in ([values] if isinstance(values, str | os.PathLike) else values)]
