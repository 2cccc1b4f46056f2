"""Publishes a feed to a broker as clips, without decoding it."""

import contextlib
import hashlib
import itertools
import math
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import filelock

from ..schemas.errors import InputError, StorageError, UnreadableMediaError
from ..schemas.events import Notice
from ..schemas.health import UplinkStatus
from ..schemas.pose import TelemetrySettings
from ..schemas.settings.streaming import MIN_MESSAGE_KB, UplinkSettings
from .address import Address, Source
from .brokers.clients import Publisher, create_publisher
from .brokers.disk_queue import Outbox
from .brokers.messages import CODECS, encode_message, split_into_clips, split_message
from .feed import read_in_background
from .retry import MessageTooLargeError, NoticeCallback, OutageReporter, Retrier
from .segment import StreamSegment
from .sources.network import receive_stream

FLUSH_TIMEOUT_S = 10.0  # how long an uplink that is stopping waits for the broker
POLL_INTERVAL_S = 0.05
MAX_REQUEST_BYTES, MAX_REQUEST_MESSAGES = 4_000_000, 500  # well within Pub/Sub's limits
CLIPS_EVICTED = "the oldest waiting clips are being lost, for want of disk (see --disk-gb)"


def run_uplink(
    source: Source,
    broker: Address,
    settings: UplinkSettings,
    telemetry: TelemetrySettings,
    stop: threading.Event,
    notify: NoticeCallback,
    status: UplinkStatus,
) -> None:
    """Publishes `source` until `stop` is set, `settings.duration` is over, or a file's last clip is published.

    It updates `status` as it runs.
    """
    publisher, done = create_publisher(broker), threading.Event()
    session_id = f"{_hash_text(str(uuid.getnode()))}.{uuid.uuid4().hex}"
    with _open_outbox(source.name, broker, settings) as outbox:
        arrivals = read_in_background(receive_stream(source, telemetry, stop), stop, idle_timeout_s=1)
        segments = _report_progress((segment for _, segment in arrivals if segment), source, status, notify)
        retrier = Retrier(OutageReporter(str(broker), "clips wait on disk", notify), done)
        sender = _OutboxSender(outbox, publisher, source.name, 1000 * settings.message_kb, status)
        thread = threading.Thread(target=retrier.repeat_until_stopped, args=(sender.publish_oldest,), daemon=True)
        timer = threading.Timer(threading.TIMEOUT_MAX if settings.duration is None else settings.duration, stop.set)
        status.pending_clip_count = len(outbox)
        thread.start()
        timer.start()
        try:
            for clip_index, clip in enumerate(split_into_clips(segments)):
                evicted_count = outbox.put_message(encode_message(source.name, session_id, clip_index, clip))
                if evicted_count and not status.evicted_clip_count:
                    notify(Notice(source.name, CLIPS_EVICTED))
                status.evicted_clip_count += evicted_count
                status.pending_clip_count, status.has_sender_failed = len(outbox), not thread.is_alive()
            deadline = math.inf
            while len(outbox) and thread.is_alive() and time.monotonic() < deadline:
                time.sleep(POLL_INTERVAL_S)
                if stop.is_set() or not status.frame_count:
                    deadline = min(deadline, time.monotonic() + FLUSH_TIMEOUT_S)
        finally:
            stop.set()
            done.set()
            timer.cancel()
        status.pending_clip_count = len(outbox)


def _report_progress(
    segments: Iterable[StreamSegment], source: Source, status: UplinkStatus, notify: NoticeCallback
) -> Iterator[StreamSegment]:
    """Passes `segments` through, counting them in `status` and reporting each change of state."""
    outage_cause = None  # "" while packets arrive
    for segment in segments:
        if segment.format and (codec := segment.format.codec) not in CODECS:
            raise UnreadableMediaError(f"{source.address}: {codec} cannot be sent to a broker; send H.264 or HEVC")
        notes = [*segment.notes, *segment.faults]
        if segment.packets and outage_cause != "":
            notes, outage_cause = ["live", *notes], ""
            status.state = "live"
        elif segment.gap and not segment.packets and outage_cause != segment.gap.cause:
            outage_cause = segment.gap.cause
            status.state = "silent" if status.frame_count else "connecting"
            notes.append(f"no picture: {outage_cause}")
        for note in notes:
            notify(Notice(source.name, note))
        status.frame_count += len(segment.times_s)
        status.has_faults |= bool(segment.faults or (segment.gap and segment.gap.reason))
        yield segment


@dataclass
class _OutboxSender:
    outbox: Outbox
    publisher: Publisher
    ordering_key: str
    max_message_bytes: int  # halved whenever the broker refuses a message for its size
    status: UplinkStatus

    def publish_oldest(self) -> None:
        if not (clips := self.outbox.read_oldest()):
            time.sleep(POLL_INTERVAL_S)
            return
        messages = [message for clip in clips.values() for message in split_message(clip, self.max_message_bytes)]
        batch_size = min(max(MAX_REQUEST_BYTES // self.max_message_bytes, 1), MAX_REQUEST_MESSAGES)
        try:
            for batch in itertools.batched(messages, batch_size):
                self.publisher.publish(self.ordering_key, batch)
        except MessageTooLargeError:
            if (halved_bytes := max(map(len, messages)) // 2) < 1000 * MIN_MESSAGE_KB:
                raise
            self.max_message_bytes = halved_bytes
        else:
            self.outbox.delete_through(max(clips))
            self.status.published_clip_count += len(clips)
            self.status.pending_clip_count = len(self.outbox)


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@contextlib.contextmanager
def _open_outbox(feed: str, broker: Address, settings: UplinkSettings) -> Iterator[Outbox]:
    """Locks and opens the outbox of this feed and broker, so that the same command finds what its last run left."""
    directory = Path(settings.spool).expanduser()
    path = directory / f"{_hash_text(f'{broker.key}/{feed}')}.sqlite"
    with contextlib.ExitStack() as stack:
        try:
            directory.mkdir(parents=True, exist_ok=True, mode=0o700)
            stack.enter_context(filelock.FileLock(path.with_suffix(".lock"), blocking=False))
        except filelock.Timeout as error:
            raise InputError(f"{feed}: another uplink is sending a feed of this name to {broker}") from error
        except OSError as error:
            raise StorageError(f"{directory}: --spool cannot be written: {error.strerror}") from error
        yield Outbox(path, settings.disk_gb * 1e9)
