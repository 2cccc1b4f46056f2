import math
import random
from collections import Counter
from copy import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seaspot.schemas import serialization
from seaspot.schemas.pose import Accuracy, Pose, Rates
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.streaming.brokers import messages
from seaspot.streaming.brokers.messages import (
    InvalidMessageError,
    MessageChunk,
    RejectionCode,
    decode_chunk,
    decode_segment,
    encode_message,
    encode_messages,
    split_into_clips,
)
from seaspot.streaming.sampler import LiveSampler
from seaspot.streaming.segment import CodecParameters, Packet, StreamSegment

POSE = Pose(0, 43.2, 7.6, 60, 10, -70, 0, 70)


@given(st.integers(0, 30_000), st.integers(2000, 9000), st.text(min_size=1, max_size=64))
def test_encode_messages_round_trips_any_clip_within_the_size_limit(size, max_bytes, feed):
    clip = StreamSegment(CodecParameters("h264"), (Packet(0, True, random.Random(size).randbytes(size)),), (POSE,))
    encoded = encode_messages(feed, "1", 0, clip, max_bytes)
    assert max(map(len, encoded)) <= max_bytes
    assert decode_segment(b"".join(decode_chunk(message).data for message in encoded)) == clip


def test_decode_rejects_a_corrupt_message_or_counts_every_frame(write_test_video, read_segments):
    (clip,) = split_into_clips(read_segments(write_test_video(frame_count=6, side=16, crf="51")))
    clip = replace(clip, poses=(POSE,))
    message, rng, rejections, accepted_count = encode_message("a", "1", 0, clip), random.Random(0), Counter(), 0
    assert decode_segment(decode_chunk(message).data) == clip
    # The format does not interpret a packet's payload, so corruption there is no reason to reject the message.
    payload_offsets = {
        message.index(packet.data) + offset for packet in clip.packets for offset in range(len(packet.data))
    }
    for _ in range(1000):
        corrupt, offsets = bytearray(message), rng.sample(range(len(message)), rng.randint(1, 3))
        for offset in offsets:
            corrupt[offset] ^= rng.randrange(1, 256)
        try:
            decoded = decode_segment(decode_chunk(bytes(corrupt)).data)
        except InvalidMessageError as error:
            assert not payload_offsets.issuperset(offsets)
            rejections[error.code] += 1
            continue
        sampler = LiveSampler("a", "a", 6)
        windows = [batch.window for batch in (*sampler.decode_segment(decoded), *sampler.finish())]
        # A corrupt timestamp may open a hole, whose missing frames count as both read and dropped.
        frame_count = sum(window.frames_read for window in windows)
        missing_count = frame_count - len(decoded.times_s)
        assert 0 <= missing_count <= sum(window.frames_dropped for window in windows)
        assert missing_count == 0 or not payload_offsets.issuperset(offsets)
        accepted_count += 1
    assert accepted_count > 100
    assert min(rejections[code] for code in (RejectionCode.MALFORMED_MESSAGE, RejectionCode.MALFORMED_CLIP)) > 10


@pytest.mark.parametrize(
    ("chunk", "code"),
    [
        (MessageChunk(1, "a", "1", 0, 0, 1, bytes(10_000_000)), RejectionCode.MESSAGE_TOO_LARGE),
        (MessageChunk(1, "a", "1", 0, 0, 33, bytes(1_000_000)), RejectionCode.CLIP_TOO_LARGE),
        (MessageChunk(1, "a", "1", 0, 0, 16_001, b"x"), RejectionCode.CLIP_TOO_LARGE),
        (MessageChunk(1, "a", "1", 0, 2, 2, b"x"), RejectionCode.MALFORMED_MESSAGE),
        (MessageChunk(2, "a", "1", 0, 0, 1, b"x"), RejectionCode.UNSUPPORTED_VERSION),
    ],
)
def test_decode_chunk_rejects_an_invalid_message_with_its_code(chunk, code):
    with pytest.raises(InvalidMessageError) as raised:
        decode_chunk(serialization.encode(chunk))
    assert raised.value.code is code


def test_encode_message_uses_the_stored_field_names():
    clip = StreamSegment(CodecParameters("h264"))
    stored = serialization.decode(encode_message("a", "1", 0, clip), dict)
    assert list(stored) == ["version", "feed", "flight", "clip", "part", "parts", "data"]
    stored_clip = serialization.decode(stored["data"], dict)
    assert list(stored_clip) == ["format", "packets", "poses", "silence", "notes", "faults", "is_last", "fault_codes"]
    assert {"pixels", "is_stamped"} <= stored_clip["format"].keys()


def test_fault_codes_survive_merging_and_encoding():
    segments = StreamSegment(faults=("no code",)), StreamSegment().with_fault("cut off", UnsearchedReason.TRUNCATED)
    (clip,) = split_into_clips(segments)
    gaps = decode_segment(serialization.encode(clip)).list_gaps("a")
    assert [(gap.reason, gap.code) for gap in gaps] == [("no code", "unreadable"), ("cut off", "truncated")]


def test_split_into_clips_limits_size_without_keyframes():
    segments = [
        StreamSegment(CodecParameters("h264"), (Packet(index / 30, not index, bytes(1_000_000)),))
        for index in range(40)
    ]
    assert [len(clip.packets) for clip in split_into_clips(segments)] == [8] * 5
    assert 2 * messages.FULL_CLIP_BYTES < messages.MAX_CLIP_BYTES


@pytest.mark.parametrize(
    "fault", [{"accuracy": Accuracy(math.nan)}, {"rates": Rates(math.inf)}, {"zoom": 0.0}, {"latitude": math.nan}]
)
def test_decode_segment_drops_an_invalid_pose(fault):
    assert decode_segment(serialization.encode(StreamSegment(poses=(replace(POSE, **fault), POSE)))).poses == (POSE,)
