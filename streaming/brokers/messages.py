"""The brokers' message format: clips in versioned MessagePack, validated against these types when decoded."""

import itertools
import math
from collections.abc import Iterable, Iterator
from copy import replace
from enum import Enum, auto
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...connectors.telemetry.validation import PoseValidator
from ...schemas import serialization
from ...schemas.pose import Pose, TelemetrySettings
from ..segment import StreamSegment

VERSION = 1
MIN_CLIP_S = 0.4  # a clip ends at the first keyframe after this duration
MAX_CLIP_S = 5.0  # or at this duration, if there is no keyframe
FULL_CLIP_BYTES = 8_000_000  # or at this size
MAX_MESSAGE_BYTES, MAX_CLIP_BYTES, MAX_CHUNK_COUNT = 10_000_000, 32_000_000, 16_000  # larger input is rejected
ENVELOPE_BYTES = 1000  # a chunk's other fields, and the broker's headers
MAX_NOTE_COUNT, MAX_NOTE_LENGTH = 20, 300  # of a clip's notes, and of its faults
CODECS = {"h264", "hevc", "mpeg4", "mpeg2video", "mjpeg", "vp8", "vp9", "libdav1d"}  # no other decoder is exposed

_DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, OverflowError, RecursionError)
_STORED_NAMES = {"session_id": "flight", "clip_index": "clip", "chunk_index": "part", "chunk_count": "parts"}

Count = Annotated[int, Meta(ge=0, lt=2**40)]
Name = Annotated[str, Meta(min_length=1, max_length=64)]


class RejectionCode(Enum):
    MESSAGE_TOO_LARGE = auto()
    CLIP_TOO_LARGE = auto()
    UNSUPPORTED_VERSION = auto()
    UNSUPPORTED_CODEC = auto()
    MALFORMED_MESSAGE = auto()
    MALFORMED_CLIP = auto()


class InvalidMessageError(ValueError):
    """A broker message, or the clip that it belongs to, cannot be used."""

    def __init__(self, code: RejectionCode, description: str) -> None:
        super().__init__(description)
        self.code = code


class MessageChunk(Struct, frozen=True, rename=_STORED_NAMES):
    """One message. The `data` of a clip's chunks, joined in order, is an encoded `StreamSegment`.

    A clip may be sent again with another `chunk_count`.
    """

    version: int
    feed: Name
    session_id: Name  # MACHINE.RUN: one run of an uplink, which has its own clock
    clip_index: Count
    chunk_index: Count
    chunk_count: Count
    data: bytes


class _VersionHeader(Struct):
    version: int


def split_into_clips(segments: Iterable[StreamSegment]) -> Iterator[StreamSegment]:
    """Merges consecutive segments into clips, cutting at keyframes. The last clip has `is_last` set."""
    clip = StreamSegment()
    for segment in segments:
        if clip.packets and _starts_new_clip(clip, segment):
            yield clip
            clip = StreamSegment()
        clip = StreamSegment(
            clip.format or segment.format,
            clip.packets + segment.packets,
            clip.poses + segment.poses,
            segment.gap or clip.gap,
            tuple(dict.fromkeys(clip.notes + segment.notes)),
            clip.faults + segment.faults,
            fault_codes=tuple(code for _, code in clip.coded_faults + segment.coded_faults),
        )
        if clip.gap and not clip.packets:
            yield clip
            clip = StreamSegment()
    yield replace(clip, is_last=True)


def _starts_new_clip(clip: StreamSegment, segment: StreamSegment) -> bool:
    if segment.gap or segment.format not in (None, clip.format):
        return True
    if sum(len(packet.data) for packet in clip.packets) >= FULL_CLIP_BYTES:
        return True
    if not (clip.times_s and segment.times_s):
        return False
    return segment.times_s[0] - clip.times_s[0] >= (MIN_CLIP_S if segment.packets[0].is_keyframe else MAX_CLIP_S)


def encode_message(feed: str, session_id: str, clip_index: int, clip: StreamSegment) -> bytes:
    """Encodes a clip as one message of any size."""
    return serialization.encode(MessageChunk(VERSION, feed, session_id, clip_index, 0, 1, serialization.encode(clip)))


def split_message(message: bytes, max_bytes: int) -> list[bytes]:
    """Splits a result of `encode_message` into equal chunks, so that `chunk_count` alone determines the offsets."""
    unsplit: MessageChunk = serialization.decode(message, MessageChunk)
    chunk_count = math.ceil(len(unsplit.data) / (max_bytes - ENVELOPE_BYTES))
    offsets = (len(unsplit.data) * index // chunk_count for index in range(chunk_count + 1))
    return [
        serialization.encode(replace(unsplit, chunk_index=index, chunk_count=chunk_count, data=unsplit.data[start:end]))
        for index, (start, end) in enumerate(itertools.pairwise(offsets))
    ]


def encode_messages(feed: str, session_id: str, clip_index: int, clip: StreamSegment, max_bytes: int) -> list[bytes]:
    """Encodes a clip as messages of at most `max_bytes`."""
    return split_message(encode_message(feed, session_id, clip_index, clip), max_bytes)


def decode_chunk(message: bytes) -> MessageChunk:
    """Decodes and validates one message. Raises InvalidMessageError."""
    if len(message) > MAX_MESSAGE_BYTES:
        raise InvalidMessageError(RejectionCode.MESSAGE_TOO_LARGE, f"it is larger than {MAX_MESSAGE_BYTES // 10**6} MB")
    try:
        if (version := serialization.decode(message, _VersionHeader).version) != VERSION:
            description = f"it has format {version}, and this seaspot reads {VERSION}"
            raise InvalidMessageError(RejectionCode.UNSUPPORTED_VERSION, description)
        chunk: MessageChunk = serialization.decode(message, MessageChunk)
    except _DECODE_ERRORS as error:
        raise InvalidMessageError(RejectionCode.MALFORMED_MESSAGE, "it is not a clip from seaspot uplink") from error
    if chunk.chunk_index >= chunk.chunk_count:
        description = f"part index {chunk.chunk_index} must be less than part count {chunk.chunk_count}"
        raise InvalidMessageError(RejectionCode.MALFORMED_MESSAGE, description)
    if chunk.chunk_count > MAX_CHUNK_COUNT or chunk.chunk_count * len(chunk.data) > MAX_CLIP_BYTES:
        description = f"its clip is larger than {MAX_CLIP_BYTES // 10**6} MB or {MAX_CHUNK_COUNT} parts"
        raise InvalidMessageError(RejectionCode.CLIP_TOO_LARGE, description)
    return chunk


def decode_segment(data: bytes) -> StreamSegment:
    """Decodes a clip from its chunks' joined data, dropping invalid poses. Raises InvalidMessageError."""
    try:
        clip: StreamSegment = serialization.decode(data, StreamSegment)
    except _DECODE_ERRORS as error:
        raise InvalidMessageError(RejectionCode.MALFORMED_CLIP, "its clip is damaged") from error
    if clip.packets and not (clip.format and clip.format.codec in CODECS):
        raise InvalidMessageError(RejectionCode.UNSUPPORTED_CODEC, f"its codec must be one of {sorted(CODECS)}")
    poses = map(PoseValidator(TelemetrySettings()).validate_pose, filter(_has_valid_derived_fields, clip.poses))
    notes, faults = (
        tuple(line[:MAX_NOTE_LENGTH] for line in lines[:MAX_NOTE_COUNT]) for lines in (clip.notes, clip.faults)
    )
    return replace(clip, poses=tuple(filter(None, poses)), notes=notes, faults=faults)


def _has_valid_derived_fields(pose: Pose) -> bool:
    """Checks the fields that no log states, and that `PoseValidator` skips. One NaN here would stop every feed."""
    return pose.zoom > 0 and all(abs(value) < 1e6 for value in (pose.zoom, *pose.accuracy, *pose.rates))
