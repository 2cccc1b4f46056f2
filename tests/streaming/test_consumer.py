import itertools
import random
import threading
import time
from copy import replace

import pytest

from seaspot.mission.store.connection import create_store
from seaspot.schemas import serialization
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.streaming.address import Address
from seaspot.streaming.brokers import consumer, disk_queue
from seaspot.streaming.brokers.consumer import BrokerConsumer
from seaspot.streaming.brokers.disk_queue import Inbox, Outbox
from seaspot.streaming.brokers.messages import (
    MessageChunk,
    decode_chunk,
    encode_message,
    encode_messages,
    split_into_clips,
)
from seaspot.streaming.brokers.reassembly import CLIPS_LOST, SESSION_TIMED_OUT
from seaspot.streaming.feed_registry import FeedRegistry
from seaspot.streaming.segment import StreamSegment


class FakeSubscriber:
    """Delivers `messages`, one per poll."""

    def __init__(self, messages):
        self.messages = list(messages)

    def poll(self, handler):
        handler([self.messages.pop(0)] if self.messages else [])
        time.sleep(0 if self.messages else 0.02)

    def close(self):
        pass


@pytest.fixture
def clips(write_test_video, read_segments):
    """The messages of each of a session's five clips."""
    segments_by_clip = list(split_into_clips(read_segments(write_test_video(frame_count=100, bf="2"))))
    return lambda feed="a", session="1": [
        encode_messages(feed, session, clip_index, clip, 2000) for clip_index, clip in enumerate(segments_by_clip)
    ]


@pytest.fixture
def consume(tmp_path):
    create_store(tmp_path)

    def run(messages, is_done):
        registry, stop, notices, windows = FeedRegistry(tmp_path, 6, 0), threading.Event(), [], []
        broker_consumer = BrokerConsumer(Address.parse("kafka://broker:1/clips"), registry, 1e9, stop, notices.append)
        broker = FakeSubscriber(messages)
        thread = threading.Thread(target=broker_consumer.run, args=(broker,))
        thread.start()
        deadline = time.monotonic() + 120
        while thread.is_alive() or not all(feed.has_ended for feed in registry.feeds):
            if (not broker.messages and is_done(registry.feeds, windows, broker)) or time.monotonic() > deadline:
                stop.set()
            for feed in registry.feeds:
                if queued := feed.pop_batch():
                    windows.append(queued.frame_batch.window)
                    feed.mark_stored()
            time.sleep(0.005)
        return windows, notices, broker_consumer

    return run


def have_feeds_ended(count):
    return lambda feeds, *_: len(feeds) == count and all(feed.has_ended for feed in feeds)


def test_consumer_reassembles_split_duplicated_shuffled_and_invalid_messages(clips, consume):
    messages = [message for feed in "ab" for clip in clips(feed, feed) for message in clip]
    assert len(messages) > 10
    assert max(map(len, messages)) <= 2000
    poison = [b"", b"\x80\x04pickle", serialization.encode(MessageChunk(2, "a", "a", 0, 0, 1, b""))]
    messages = 2 * messages + poison
    random.Random(1).shuffle(messages)
    windows, notices, broker_consumer = consume(messages, have_feeds_ended(2))
    for feed in "ab":
        feed_windows = [window for window in windows if window.feed == feed]
        assert [frame.number for window in feed_windows for frame in window.frames] == list(range(1, 101, 5))
        assert not any(window.unsearched_reason for window in feed_windows)
    assert broker_consumer.inbox.count_rejected() == 3
    assert any("format 2" in notice.note for notice in notices)
    assert not broker_consumer.inbox.list_sessions()


def test_consumer_reports_a_missing_clip_as_a_gap_and_searches_it_when_it_arrives(clips, consume, monkeypatch):
    monkeypatch.setattr(consumer, "REORDER_TIMEOUT_S", 1.0)
    session = clips()
    late = session.pop(2)

    def is_done(feeds, windows, broker):
        if late and any(window.unsearched_reason == UnsearchedReason.NO_FRAMES for window in windows):
            broker.messages.append(late.pop())
        return have_feeds_ended(2)(feeds)

    windows, _, _ = consume([message for clip in session for message in clip], is_done)
    assert [(window.start_s, window.end_s) for window in windows if window.unsearched_reason] == [
        pytest.approx((4 / 3, 2))
    ]
    assert sum(window.frames_read for window in windows) == 100
    assert sum(window.frames_read for window in windows if window.feed == "a-2") == 20


def test_consumer_resumes_after_a_restart_without_repeats(clips, consume):
    session = clips()
    first, _, _ = consume(
        [message for clip in session[:2] for message in clip], lambda _, windows, __: len(windows) > 1
    )
    second, _, _ = consume([message for clip in session for message in clip], have_feeds_ended(1))
    assert sum(window.frames_read for window in first + second) == 100
    assert not any(window.unsearched_reason for window in first + second)


def test_consumer_reports_a_backlog_when_it_stops(clips, consume):
    _, _, broker_consumer = consume([message for clip in clips()[1:] for message in clip], lambda feeds, *_: feeds)
    assert any(notice.reason == consumer.BACKLOG_LEFT for notice in broker_consumer._registry.feeds[0].notices)
    assert broker_consumer.inbox.list_sessions()


def test_consumer_rejects_a_damaged_clip_and_continues(clips, consume):
    session = clips()
    session[1] = [serialization.encode(replace(decode_chunk(session[1][0]), chunk_count=1, data=b"junk"))]
    windows, _, broker_consumer = consume([message for clip in session for message in clip], have_feeds_ended(1))
    # 4 of the damaged clip's frames would have been sampled, and count as read and dropped.
    assert (sum(window.frames_read for window in windows), broker_consumer.inbox.count_rejected()) == (80 + 4, 1)


def test_consumer_reports_clips_lost_before_an_empty_last_clip(clips, consume, monkeypatch):
    monkeypatch.setattr(consumer, "REORDER_TIMEOUT_S", 0.0)
    _, _, broker_consumer = consume(
        [*clips()[0], encode_message("a", "1", 5, StreamSegment(is_last=True))], have_feeds_ended(1)
    )
    assert CLIPS_LOST in [
        notice.reason for notice in broker_consumer._registry.feeds[0].notices if hasattr(notice, "reason")
    ]


def test_consumer_distinguishes_two_senders_with_one_feed_name(clips, consume, monkeypatch):
    monkeypatch.setattr(consumer, "REORDER_TIMEOUT_S", 0.0)
    first, restarted, other = (clips("main", session) for session in ("x.1", "x.2", "y.1"))
    rest = [message for clip in restarted[1:] for message in clip]

    def is_done(feeds, _, broker):
        if len(feeds) == 3 and feeds[0].has_ended and feeds[2].has_ended:
            broker.messages += [rest.pop(0) for _ in range(len(rest))]
            return feeds[1].has_ended
        return False

    windows, _, broker_consumer = consume(
        [*first[0], *restarted[0], *(message for clip in other for message in clip)], is_done
    )
    assert [feed.outage_cause for feed in broker_consumer._registry.feeds] == [SESSION_TIMED_OUT, "", ""]
    assert sum(window.frames_read for window in windows if window.feed == "main-2") == 100


def test_consumer_queues_sessions_over_the_feed_limit(clips, consume, monkeypatch):
    monkeypatch.setattr(consumer, "MAX_FEEDS", 1)
    messages = [
        message for pair in zip(clips("a", "1"), clips("b", "2"), strict=True) for clip in pair for message in clip
    ]
    windows, notices, _ = consume(messages, have_feeds_ended(2))
    assert "more than 1 feeds at once" in notices[0].note
    assert [window.feed for window in windows] == sorted(window.feed for window in windows)
    assert sum(window.frames_read for window in windows) == 200


def test_consumer_reports_an_empty_topic_once(consume, monkeypatch):
    monkeypatch.setattr(consumer, "IDLE_TIMEOUT_S", 0.0)
    poll_counter = itertools.count()
    _, notices, _ = consume([], lambda *_: next(poll_counter) > 40)
    assert [notice.note for notice in notices] == [consumer.NO_FEED_YET]


def test_inbox_does_not_mix_chunks_of_different_splits(tmp_path):
    clip, inbox = StreamSegment(notes=(str(list(range(2000))),)), Inbox(tmp_path / "inbox", 1e9)
    inbox.put_messages([*encode_messages("a", "1", 0, clip, 4000)[1:], *encode_messages("a", "1", 0, clip, 2000)])
    assert inbox.read_clip("1", 0) == serialization.encode(clip)


def test_inbox_bounds_incomplete_clips_and_rejected_messages(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_queue, "MAX_INCOMPLETE_BYTES", 100_000)
    inbox = Inbox(tmp_path / "inbox", 400_000)
    inbox.put_messages([encode_message("a", "whole", 0, StreamSegment()), bytes(1_000_000)])
    for number in range(50):
        inbox.put_messages([serialization.encode(MessageChunk(1, "a", "1", number, 0, 2, bytes(30_000)))])
        assert not inbox.is_full
    inbox.put_messages([serialization.encode(MessageChunk(1, "a", "1", 49, 1, 2, b""))])
    assert [session for session, _ in inbox.list_sessions()] == ["whole", "1"]


def test_outbox_evicts_before_the_disk_is_full(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_queue, "MIN_QUEUE_BYTES", 100_000)
    monkeypatch.setattr(disk_queue, "RESERVED_DISK_BYTES", float("inf"))
    outbox = Outbox(tmp_path / "outbox", 1e12)
    assert sum(outbox.put_message(bytes(20_000)) for _ in range(10)) == 10 - len(outbox) > 4


def test_outbox_persists_the_newest_messages_within_its_limit(tmp_path):
    outbox = Outbox(tmp_path / "outbox", 200_000)
    evicted_count = sum(outbox.put_message(bytes([number]) * 20_000) for number in range(30))
    retained = [body[0] for body in Outbox(tmp_path / "outbox", 200_000).read_oldest().values()]
    assert retained == list(range(evicted_count, 30))
    assert 5 < len(retained) <= 10
