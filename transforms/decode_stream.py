"""Decodes a broker's messages into frame batches on a cluster, with each uplink session in Beam state."""

import functools
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.userstate import ReadModifyWriteStateSpec, TimerSpec, on_timer

from ..connectors.media.filenames import sanitize_file_name
from ..schemas.events import InputSkipped, Notice
from ..schemas.frame_batch import FrameBatch
from ..streaming.brokers.messages import InvalidMessageError, MessageChunk, decode_chunk
from ..streaming.brokers.reassembly import REORDER_TIMEOUT_S, SESSION_TIMED_OUT, SESSION_TIMEOUT_S, describe_rejection
from ..streaming.brokers.session import SessionDecoder, SessionOutput, UplinkSession
from ..streaming.brokers.skip_log import SkipLog
from .coders import RecordCoder

EVENTS_TAG = "events"
DECODER_IDLE_TIMEOUT_S = 60.0  # after this long, a worker frees a session's decoder


@dataclass(eq=False)
class DecodeBrokerMessages(beam.PTransform):
    """Messages → frame batches, event lists for rejected messages, and event lists from the sessions.

    A feed is named NAME/SESSION_ID/FIRST_CLIP_INDEX.
    """

    broker: str
    fps: float
    skip_log: SkipLog

    def expand(self, input_or_inputs: Any) -> Any:
        key_by_session = beam.FlatMap(_key_by_session, self.broker).with_outputs(EVENTS_TAG, main="chunks")
        decode = beam.ParDo(_DecodeSessionFn(self.broker, self.fps, self.skip_log)).with_outputs(
            EVENTS_TAG, main="frame_batches"
        )
        chunks, rejections = input_or_inputs | key_by_session
        frame_batches, session_events = chunks | decode
        return frame_batches, rejections, session_events


def _key_by_session(message: bytes, broker: str) -> Iterator[tuple[str, MessageChunk]]:
    try:
        chunk = decode_chunk(message)
    except InvalidMessageError as error:
        yield _tag_event(Notice(broker, describe_rejection(error), is_urgent=True))
    else:
        yield f"{sanitize_file_name(chunk.feed)}/{chunk.session_id}", chunk


def _tag_event(event: Notice | InputSkipped) -> Any:
    return TaggedOutput(EVENTS_TAG, [event])


class _CacheEntry(NamedTuple):
    used_at: float
    position: tuple
    decoders: list[SessionDecoder]


class _DecoderCache:
    """This process's decoders. A runner may send a session's next clip to another thread, or to another worker."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: dict[str, _CacheEntry] = {}

    def pop_decoders(self, session: UplinkSession) -> list[SessionDecoder]:
        with self._lock:
            entry = self._entries.pop(session.key, None)
        return entry.decoders if entry and entry.position == session.position else []

    def put_decoders(self, session: UplinkSession, decoders: list[SessionDecoder]) -> None:
        with self._lock:
            cutoff = time.monotonic() - DECODER_IDLE_TIMEOUT_S
            self._entries = {key: entry for key, entry in self._entries.items() if entry.used_at > cutoff}
            self._entries[session.key] = _CacheEntry(time.monotonic(), session.position, decoders)


_DECODER_CACHE = _DecoderCache()


class _DecodeSessionFn(beam.DoFn):
    """The timers use event time, which the broker or its reader assigns. A sender's clock has no effect."""

    SESSION = ReadModifyWriteStateSpec("session", RecordCoder(UplinkSession))
    REORDER_TIMER = TimerSpec("reorder_timeout", beam.TimeDomain.WATERMARK)
    SESSION_TIMER = TimerSpec("session_timeout", beam.TimeDomain.WATERMARK)

    def __init__(self, broker: str, fps: float, skip_log: SkipLog) -> None:
        self._broker, self._fps, self._skip_log = broker, fps, skip_log

    def process(  # pyright: ignore[reportIncompatibleMethodOverride]
        self,
        element: tuple[str, MessageChunk],
        timestamp: Any = beam.DoFn.TimestampParam,
        state: Any = beam.DoFn.StateParam(SESSION),
        reorder_timer: Any = beam.DoFn.TimerParam(REORDER_TIMER),
        session_timer: Any = beam.DoFn.TimerParam(SESSION_TIMER),
    ) -> Iterator[FrameBatch]:
        key, chunk = element
        session = state.read() or UplinkSession(key, f"{self._broker}#{key.partition('/')[0]}", self._fps)
        blocked_on_index = session.expected_index if session.is_blocked else None
        session.add(chunk)
        yield from _update_session(session, state, functools.partial(session.advance, skip_log=self._skip_log))
        if session.is_blocked and session.expected_index != blocked_on_index:
            reorder_timer.set(timestamp + REORDER_TIMEOUT_S)
        session_timer.set(timestamp + SESSION_TIMEOUT_S)

    @on_timer(REORDER_TIMER)
    def skip_missing_clips(self, state: Any = beam.DoFn.StateParam(SESSION)) -> Iterator[FrameBatch]:
        session = state.read()
        advance = functools.partial(session.advance, skip_log=self._skip_log, skip_missing=True)
        yield from _update_session(session, state, advance)

    @on_timer(SESSION_TIMER)
    def expire_session(self, state: Any = beam.DoFn.StateParam(SESSION)) -> Iterator[FrameBatch]:
        session = state.read()
        session.pending_chunks.clear()
        yield from _update_session(session, state, functools.partial(session.end_feed, cause=SESSION_TIMED_OUT))


def _update_session(
    session: UplinkSession, state: Any, update: Callable[[list[SessionDecoder]], Iterator[SessionOutput]]
) -> Iterator[Any]:
    decoders = _DECODER_CACHE.pop_decoders(session)
    for output in update(decoders):
        yield output if isinstance(output, FrameBatch) else _tag_event(output)
    _DECODER_CACHE.put_decoders(session, decoders)
    state.write(session)
