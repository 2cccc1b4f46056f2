"""Consumes a broker on one machine. Messages go to disk first, and each session is read from there in order."""

import contextlib
import functools
import math
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...connectors.media.filenames import sanitize_file_name
from ...schemas.events import Notice
from ...schemas.unsearched import UnsearchedReason
from ..address import MAX_FEEDS, Address
from ..feed import Arrival, LiveFeed
from ..feed_registry import FeedRegistry
from ..retry import NoticeCallback, OutageReporter, Retrier
from ..segment import StreamSegment
from ..sources.stream_clock import get_monotonic_time
from .clients import Subscriber
from .disk_queue import Inbox
from .messages import InvalidMessageError
from .reassembly import REORDER_TIMEOUT_S, SESSION_TIMED_OUT, SESSION_TIMEOUT_S, decode_next_clip, describe_rejection

IDLE_TIMEOUT_S = 12.0  # after this long with no clip, the open window is analyzed without its remaining frames
MAX_WARNING_COUNT = 20  # senders control the text, so deduplication does not bound it
POLL_INTERVAL_S = 0.1
BACKLOG_LEFT = "the watch stopped with clips still waiting; watch again to search them"
NO_FEED_YET = "no feed has arrived yet"


@dataclass
class _ActiveSession:
    id: str
    sender: str  # machine and feed name: two drones may use one name, and the second is no restart of the first
    feed: LiveFeed
    unstored_clips: deque[tuple[int, float]] = field(default_factory=deque)  # index, and time of the last frame


class BrokerConsumer:
    """Adds a feed to `registry` for each uplink session on the broker."""

    def __init__(
        self,
        address: Address,
        registry: FeedRegistry,
        max_inbox_bytes: float,
        stop: threading.Event,
        notify: NoticeCallback,
    ) -> None:
        self.address, self._registry, self._stop, self._notify = address, registry, stop, notify
        self.inbox_path = registry.directory / f"inbox-{address.key}.sqlite"
        self.inbox = Inbox(self.inbox_path, max_inbox_bytes)
        self._active_sessions: dict[str, _ActiveSession] = {}
        self._finished_session_ids: set[str] = set()
        self._reported_warnings: set[str] = set()
        self._sessions_lock, self._started_at = threading.Lock(), get_monotonic_time()
        self._is_awaiting_first_feed = True

    def run(self, subscriber: Subscriber) -> None:
        """Polls until `stop` is set, and then closes `subscriber`."""
        reporter = OutageReporter(str(self.address), "its feeds are not being watched", self._notify)
        with contextlib.closing(subscriber):
            Retrier(reporter, self._stop).repeat_until_stopped(functools.partial(self._poll_broker, subscriber))

    def close(self) -> None:
        """Call it after `stop` is set. Once it returns, no feed will be added."""
        with self._sessions_lock:
            pass

    def _poll_broker(self, subscriber: Subscriber) -> None:
        self._start_new_sessions()
        self._is_awaiting_first_feed &= not self._active_sessions
        # A mistyped topic is created automatically, so there is no error to report.
        if self._is_awaiting_first_feed and get_monotonic_time() - self._started_at > IDLE_TIMEOUT_S:
            self._is_awaiting_first_feed = False
            self._notify(Notice(str(self.address), NO_FEED_YET))
        if self.inbox.is_full and self.inbox.list_sessions():  # backpressure: the broker retains the rest
            self._stop.wait(POLL_INTERVAL_S)
        else:
            subscriber.poll(self._store_messages)

    def _store_messages(self, messages: list[bytes]) -> None:
        for error in self.inbox.put_messages(messages):
            self._warn_once(describe_rejection(error))

    def _warn_once(self, warning: str) -> None:
        if warning not in self._reported_warnings and len(self._reported_warnings) < MAX_WARNING_COUNT:
            self._reported_warnings.add(warning)
            self._notify(Notice(str(self.address), warning, is_urgent=True))

    def _start_new_sessions(self) -> None:
        with self._sessions_lock:
            sessions = self._active_sessions.values()
            self._active_sessions = {session.id: session for session in sessions if not session.feed.has_ended}
            for session_id, name in self.inbox.list_sessions():
                if session_id in self._active_sessions or self._stop.is_set():
                    continue
                if len(self._active_sessions) < MAX_FEEDS:
                    self._start_session(session_id, sanitize_file_name(name))
                else:
                    self._warn_once(f"more than {MAX_FEEDS} feeds at once: the others are not searched until one ends")

    def _start_session(self, session_id: str, name: str) -> None:
        feed = self._registry.add_feed(name, f"{self.address}#{name}", self.address.key, None)
        session = _ActiveSession(session_id, f"{session_id.rpartition('.')[0]}/{name}", feed)
        self._active_sessions[session_id] = session
        feed.start(self._iter_clips(session), lambda: self._delete_stored_clips(session, math.inf))

    def _iter_clips(self, session: _ActiveSession) -> Iterator[Arrival]:
        expected_index, last_clip_at = 0, get_monotonic_time()
        while not self._stop.is_set():
            self._delete_stored_clips(session, session.feed.stored_until_s)
            pending, now = self.inbox.find_next_clip(session.id, expected_index), get_monotonic_time()
            if pending and (
                not pending.missing_count or now - max(pending.arrived_at, self._started_at) >= REORDER_TIMEOUT_S
            ):
                data = self.inbox.read_clip(session.id, pending.clip_index)
                reject = functools.partial(self._reject_clip, data)
                clip = decode_next_clip(pending.clip_index, data, pending.missing_count > 0, not expected_index, reject)
                expected_index, last_clip_at = pending.clip_index + 1, get_monotonic_time()
                session.unstored_clips.append((pending.clip_index, max(clip.times_s, default=-math.inf)))
                yield pending.arrived_at, clip
                if clip.is_last:
                    self._finished_session_ids.add(session.id)
                    return
            elif not pending and session.id in self._finished_session_ids:  # this feed had only late clips
                return
            elif not pending and now - last_clip_at > self._get_timeout_s(session):
                session.feed.outage_cause = session.feed.outage_cause or SESSION_TIMED_OUT
                return
            else:
                if now - last_clip_at > IDLE_TIMEOUT_S:
                    yield now, None
                self._stop.wait(POLL_INTERVAL_S)
        if self.inbox.find_next_clip(session.id, expected_index):
            yield get_monotonic_time(), StreamSegment().with_fault(BACKLOG_LEFT, UnsearchedReason.INTERRUPTED)

    def _reject_clip(self, data: bytes, error: InvalidMessageError) -> None:
        self.inbox.save_rejected(error, data)
        self._warn_once(describe_rejection(error))

    def _get_timeout_s(self, session: _ActiveSession) -> float:
        """Once its uplink has restarted, a session can only receive reordered clips."""
        same_sender = [other for other in self._active_sessions.copy().values() if other.sender == session.sender]
        return SESSION_TIMEOUT_S if same_sender[-1] is session else REORDER_TIMEOUT_S

    def _delete_stored_clips(self, session: _ActiveSession, stored_until_s: float) -> None:
        while session.unstored_clips and session.unstored_clips[0][1] < stored_until_s:
            self.inbox.mark_done(session.id, session.unstored_clips.popleft()[0])
