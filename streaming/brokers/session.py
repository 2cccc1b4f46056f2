"""An uplink session as a cluster's state: compressed clips and counters, from which any worker can resume decoding."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from copy import replace
from dataclasses import dataclass, field

from ...schemas.events import InputSkipped, Notice, make_end_of_feed_marker
from ...schemas.frame_batch import FrameBatch
from ...schemas.image import YuvImage
from ...schemas.unsearched import UnsearchedReason
from ..feed import link_previous_frame
from ..sampler import LiveSampler
from ..segment import StreamSegment
from .messages import MAX_CLIP_BYTES, MessageChunk
from .reassembly import CHUNK_OVERHEAD_BYTES, decode_next_clip
from .skip_log import SkipLog

FORMAT_VERSION = 1
# The two byte limits together stay well under the 80 MB that Dataflow allows a state value.
MAX_PENDING_BYTES = MAX_CLIP_BYTES + 4_000_000
MAX_HISTORY_BYTES = 16_000_000
MAX_PENDING_CLIPS = 30

SessionOutput = FrameBatch | Notice | InputSkipped


class SessionDecoder:
    """A worker's in-memory decoding state, which it rebuilds from `UplinkSession.history`."""

    def __init__(self, session: "UplinkSession") -> None:
        self.sampler = LiveSampler("", session.source, session.fps)
        self._frame_offset = session.frame_offset
        self._previous_frame: tuple[YuvImage, float] | None = None
        for clip in session.history:  # their windows have been emitted already
            for batch in self.sampler.decode_segment(clip):
                self.renumber_batch(batch, "", 0)

    def renumber_batch(self, batch: FrameBatch, feed: str, sequence: int) -> FrameBatch:
        """Numbers the window and its frames as if the sampler had decoded the whole session."""
        frames = tuple(replace(frame, number=frame.number + self._frame_offset) for frame in batch.window.frames)
        window = replace(batch.window, feed=feed, sequence=sequence, frames=frames)
        batch = link_previous_frame(FrameBatch(window, batch.images), self._previous_frame)
        if batch.images:
            self._previous_frame = batch.images[-1], frames[-1].time_s
        return batch


@dataclass
class UplinkSession:
    """Reorders and deduplicates chunks. Only a skip depends on their arrival times, and a replay repeats each.

    The methods' `decoders` is a cache that holds the session's decoder or nothing. They update it in place.
    """

    key: str
    source: str
    fps: float
    expected_index: int = 0  # of the next clip
    pending_chunks: list[MessageChunk] = field(default_factory=list)
    skipped_ranges: list[tuple[int, int]] = field(default_factory=list)  # of clips that timed out; half-open
    feed: str | None = None  # set while it is being searched
    window_count: int = 0
    history: list[StreamSegment] = field(default_factory=list)  # the latest clips, from a keyframe
    frame_offset: int = 0  # the number of frames before `history`
    version: int = FORMAT_VERSION
    decisions: dict[int, int] = field(default_factory=dict)  # from the skip log, for the clips that are still to come

    @property
    def position(self) -> tuple[str | None, int, int]:
        """Distinguishes a decoder that matches this state from one that a failed bundle advanced further."""
        return self.feed, self.expected_index, self.window_count

    @property
    def is_blocked(self) -> bool:
        """Whether a complete clip is waiting for a missing one."""
        return bool(self._join_complete_clips())

    def add(self, chunk: MessageChunk) -> None:
        """Buffers a chunk, unless it is a duplicate."""
        is_late = any(start <= chunk.clip_index < stop for start, stop in self.skipped_ranges)
        is_new = is_late or chunk.clip_index >= self.expected_index
        if is_new and _get_chunk_key(chunk) not in map(_get_chunk_key, self.pending_chunks):
            self.pending_chunks.append(chunk)

    def advance(
        self, decoders: list[SessionDecoder], skip_log: SkipLog, skip_missing: bool = False
    ) -> Iterator[SessionOutput]:
        """Decodes complete clips in order. It stops at a missing clip, unless `skip_missing` or the buffer is full.

        Where `skip_log` has an earlier attempt's decision, it repeats that, however early or late a clip is now.
        """
        clips = self._join_complete_clips()
        is_full = len(clips) > MAX_PENDING_CLIPS or self._count_pending_bytes() > MAX_PENDING_BYTES
        is_reordered = any(clip_index > self.expected_index for clip_index in clips)
        if is_reordered or (clips and not decoders):  # a worker has no decoder after a restore
            self.decisions = skip_log.read_decisions(self.key)
        while clips:
            clip_index = min(clips)
            if clip_index >= self.expected_index:
                if (decided_index := self.decisions.get(self.expected_index)) in clips:
                    clip_index = decided_index
                elif not is_full and (
                    decided_index is not None or (clip_index > self.expected_index and not skip_missing)
                ):
                    break
                elif is_reordered and decided_index is None:
                    skip_log.write_decision(self.key, self.expected_index, clip_index)
            self.pending_chunks = [chunk for chunk in self.pending_chunks if chunk.clip_index != clip_index]
            if clip_index >= self.expected_index:
                yield from self._decode_clip(clip_index, clips.pop(clip_index), decoders)
            else:
                yield from self._decode_late_clip(clip_index, clips.pop(clip_index))
        self.decisions = {index: chosen for index, chosen in self.decisions.items() if index >= self.expected_index}
        while self._count_pending_bytes() > MAX_PENDING_BYTES:  # of clips that never completed
            del self.pending_chunks[0]

    def end_feed(self, decoders: list[SessionDecoder], cause: str | None = None) -> Iterator[SessionOutput]:
        """Ends the feed. The remaining state deduplicates clips, and lets the next clip start another feed."""
        if self.feed:
            decoder = decoders.pop() if decoders else SessionDecoder(self)
            yield from self._emit_batches(decoder, decoder.sampler.finish())
            end_s = decoder.sampler.end_s or 0
            if cause:
                yield InputSkipped(self.source, f"after {end_s:.1f} s: {cause}", UnsearchedReason.NO_FRAMES)
            yield FrameBatch(make_end_of_feed_marker(self.feed, self.source, self.window_count, end_s))
        self.feed, self.window_count, self.history, self.frame_offset = None, 0, [], 0

    def _count_pending_bytes(self) -> int:
        return sum(len(chunk.data) + CHUNK_OVERHEAD_BYTES for chunk in self.pending_chunks)

    def _join_complete_clips(self) -> dict[int, bytes]:
        payloads: dict[tuple[int, int], list[bytes]] = defaultdict(list)
        for chunk in sorted(self.pending_chunks, key=_get_chunk_key):
            payloads[chunk.clip_index, chunk.chunk_count].append(chunk.data)
        return {index: b"".join(data) for (index, chunk_count), data in payloads.items() if len(data) == chunk_count}

    def _decode_clip(self, clip_index: int, data: bytes, decoders: list[SessionDecoder]) -> Iterator[SessionOutput]:
        if follows_loss := clip_index > self.expected_index:
            self.skipped_ranges.append((self.expected_index, clip_index))
        clip = decode_next_clip(clip_index, data, follows_loss, is_first=not self.feed)
        self.expected_index, self.feed = clip_index + 1, self.feed or f"{self.key}/{clip_index}"
        yield from (Notice(self.source, note, is_urgent=True) for note in clip.notes)
        yield from clip.list_gaps(self.source)
        try:
            decoders[:] = decoders or [SessionDecoder(self)]
            yield from self._emit_batches(decoders[0], decoders[0].sampler.decode_segment(clip))
            self._append_history(clip, decoders[0].sampler.history_start_s)
        except Exception as error:  # a cluster would retry the clip indefinitely, blocking every feed
            decoders.clear()
            self.history = []
            yield from self.end_feed(decoders, f"clip {clip_index} could not be read: {error!r}")
        if clip.is_last:
            yield from self.end_feed(decoders)

    def _decode_late_clip(self, clip_index: int, data: bytes) -> Iterator[SessionOutput]:
        """Searches a clip that had been skipped, as a separate feed."""
        splits = (
            ((start, min(stop, clip_index)), (max(start, clip_index + 1), stop)) for start, stop in self.skipped_ranges
        )
        self.skipped_ranges = [(start, stop) for start, stop in itertools.chain(*splits) if start < stop]
        late_session, decoders = UplinkSession(self.key, self.source, self.fps, expected_index=clip_index), []
        yield from late_session._decode_clip(clip_index, data, decoders)
        yield from late_session.end_feed(decoders)

    def _emit_batches(self, decoder: SessionDecoder, batches: Iterator[FrameBatch]) -> Iterator[FrameBatch]:
        assert self.feed
        for batch in batches:
            self.window_count += 1
            yield decoder.renumber_batch(batch, self.feed, self.window_count - 1)

    def _append_history(self, latest_clip: StreamSegment, start_s: float) -> None:
        """Retains the clips from the last keyframe at or before `start_s`."""
        self.history.append(latest_clip)
        keyframe_indexes = [index for index, clip in enumerate(self.history) if _get_keyframe_time_s(clip) <= start_s]
        first_index = max(keyframe_indexes, default=0)
        while _count_packet_bytes(self.history[first_index:]) > MAX_HISTORY_BYTES:
            first_index += 1
        self.frame_offset += sum(len(clip.times_s) for clip in self.history[:first_index])
        del self.history[:first_index]


def _get_keyframe_time_s(clip: StreamSegment) -> float:
    return clip.times_s[0] if clip.times_s and clip.packets[0].is_keyframe else math.inf


def _get_chunk_key(chunk: MessageChunk) -> tuple[int, int, int]:
    return chunk.clip_index, chunk.chunk_count, chunk.chunk_index


def _count_packet_bytes(clips: list[StreamSegment]) -> int:
    return sum(len(packet.data) for clip in clips for packet in clip.packets)
