"""Decodes a recorded clip into frame batches. Every window yields one, even if it cannot be read."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import BinaryIO

import av
from av.error import FFmpegError

from ...geo.flight_log import FlightLog
from ...schemas.clip import Clip, PhotoClip, VideoClip
from ...schemas.errors import InputError, UnreadableMediaError
from ...schemas.frame_batch import FrameBatch
from ...schemas.text import escape_surrogates
from ...schemas.unsearched import UnsearchedReason
from ...schemas.window import WINDOW_S, Frame, Window
from .assembly import Sample, assemble_frame_batch, make_sample
from .container import DECODER_OPTIONS, select_main_stream
from .frame_decoder import DecodedFrame, FrameDecoder
from .frame_index import iter_video_packets
from .freeze import FreezeDetector, Freshness
from .sampling import ROUNDING_S
from .suffixes import RAW_PHOTO_SUFFIXES
from .video import open_video

Opener = Callable[[str], BinaryIO]
MAX_REORDERED_FRAMES = 2  # later frames that may be decoded before a sampled frame counts as lost
MAX_DEFERRED_PACKETS = 120  # bounds memory at a very low frame rate


def decode_clip(clip: Clip, open_file: Opener, keep_frozen: bool = False) -> Iterator[FrameBatch]:
    """Yields each window of `clip`. With `keep_frozen`, repeated frames are neither detected nor dropped."""
    if isinstance(clip, PhotoClip):
        return _decode_photos(clip, open_file)
    return _decode_video(clip, open_file, None if keep_frozen else FreezeDetector())


def _decode_photos(clip: PhotoClip, open_file: Opener) -> Iterator[FrameBatch]:
    from .photo import RAW_PHOTO_MESSAGE, has_thermal_metadata, read_photo

    for sequence, (source, pose) in enumerate(zip(clip.sources, clip.poses, strict=True), clip.sequence):
        window = Window(clip.feed, escape_surrogates(source), sequence, 0, 0, frames_read=1, is_photo=True)
        try:
            # Most raw files are TIFFs that would give only their thumbnail.
            if PurePath(source).suffix.lower() in RAW_PHOTO_SUFFIXES:
                raise UnreadableMediaError(RAW_PHOTO_MESSAGE, UnsearchedReason.UNSUPPORTED)
            with open_file(source) as file:
                is_thermal = has_thermal_metadata(file)  # first, as `read_photo` may close the file
                file.seek(0)
                image, damage = read_photo(file)
        except (InputError, OSError) as error:
            yield FrameBatch(replace(window, frames_dropped=1)).mark_unsearched(*classify_read_error(error))
        else:
            size = {"width": image.width, "height": image.height}
            batch = FrameBatch(replace(window, **size, frames=(Frame(sequence + 1, 0, pose=pose),)), (image,))
            if is_thermal:
                batch = batch.mark_unsearched(UnsearchedReason.THERMAL, "its metadata marks it as thermal")
            yield batch.mark_unsearched(UnsearchedReason.DAMAGED, damage) if damage else batch


def classify_read_error(error: InputError | OSError) -> tuple[UnsearchedReason, str]:
    """Returns the reason code of `error`, and its description."""
    code = error.code if isinstance(error, UnreadableMediaError) else UnsearchedReason.UNREADABLE
    return code, describe_read_error(error)


def describe_read_error(error: InputError | OSError) -> str:
    """Returns the cause of `error` in words for crews."""
    return f"it cannot be opened: {error.strerror or error}" if isinstance(error, OSError) else str(error)


def _decode_video(clip: VideoClip, open_file: Opener, freeze_detector: FreezeDetector | None) -> Iterator[FrameBatch]:
    samples, log, previous = _iter_samples(clip, open_file, freeze_detector), FlightLog(clip.poses), None
    if clip.previous and (sample := next(samples)).image:
        previous = sample.image, sample.time_s
    next_sample = next(samples, None)
    spans = zip(itertools.pairwise(clip.window_boundaries), itertools.pairwise(clip.boundaries_s), strict=True)
    for sequence, ((first, stop), (start_s, end_s)) in enumerate(spans, clip.sequence):
        window_samples = []
        while next_sample and next_sample.number <= stop:
            window_samples.append(next_sample)
            next_sample = next(samples, None)
        is_only_repeats = all(sample.freshness is Freshness.REPEATED for sample in window_samples)
        if sequence == clip.sequence and is_only_repeats and end_s - start_s >= WINDOW_S - ROUNDING_S:
            # They repeat the previous clip's last frame, whose age is unknown here, so it may be frozen already.
            window_samples = [replace(sample, freshness=Freshness.FROZEN) for sample in window_samples]
        window = Window(clip.feed, escape_surrogates(clip.source), sequence, start_s, end_s, frames_read=stop - first)
        batch = assemble_frame_batch(window, window_samples, log, next_sample)
        yield replace(batch, previous=previous)
        if batch.images:
            previous = batch.images[-1], batch.window.frames[-1].time_s


def _iter_samples(clip: VideoClip, open_file: Opener, freeze_detector: FreezeDetector | None) -> Iterator[Sample]:
    """Yields one sample for `clip.previous` and for each sampled frame, decodable or not."""
    times_s = dict([clip.previous] if clip.previous else [])
    times_s |= {index: clip.times_s[index - clip.window_boundaries[0]] for index in clip.sampled_frames}
    frames = _iter_sampled_frames(clip, set(times_s), open_file)
    decoded: dict[int, DecodedFrame] = {}
    for index, time_s in times_s.items():
        while len(decoded) <= MAX_REORDERED_FRAMES and index not in decoded and (next_frame := next(frames, None)):
            if next_frame[0] >= index:
                decoded[next_frame[0]] = next_frame[1]
        if frame := decoded.pop(index, None):
            yield make_sample(frame, index + 1, time_s, clip.projection, freeze_detector)
        else:
            yield Sample(index + 1, time_s, _diagnose_loss(clip, open_file))


def _diagnose_loss(clip: VideoClip, open_file: Opener) -> UnsearchedReason:
    try:
        open_file(clip.source).close()
    except OSError:
        return UnsearchedReason.DISCONNECTED
    return UnsearchedReason.DAMAGED


def _iter_sampled_frames(
    clip: VideoClip, sampled_indices: set[int], open_file: Opener
) -> Iterator[tuple[int, DecodedFrame]]:
    index = None
    with contextlib.suppress(InputError, OSError):  # the SD card was removed, so the rest counts as dropped
        for frame in _iter_frames(clip, sampled_indices, open_file):
            # Without timestamps, frames are counted from the first that can be decoded.
            index = index + 1 if clip.packets is None and index is not None else frame.packet_index
            if index in sampled_indices:
                yield index, frame


def _iter_frames(
    clip: VideoClip, sampled_indices: set[int], open_file: Opener, may_seek: bool = True
) -> Iterator[DecodedFrame]:
    position, pts = clip.keyframe.position, clip.keyframe.pts
    with open_file(clip.source) as file, open_video(file, position or 0) as container:
        stream = select_main_stream(container)
        if pts is None:
            position = None
        elif position is not None and may_seek:
            with contextlib.suppress(FFmpegError):
                container.seek(pts, stream=stream)
        packets = itertools.dropwhile(lambda p: position not in (None, p.pos), iter_video_packets(container, stream))
        if (first := next(packets, None)) is None:
            # Seeking by time overshoots in a file whose clock jumps.
            yield from _iter_frames(clip, sampled_indices, open_file, may_seek=False) if may_seek else ()
            return
        stream.cctx.thread_type, stream.cctx.options = "AUTO", dict(DECODER_OPTIONS)
        decoder = FrameDecoder(stream.cctx)
        indexes = itertools.count() if clip.packets is None else clip.packets
        # A packet that is not sampled waits for one that is. If an IDR frame comes first, it is never decoded.
        deferred: list[tuple[av.Packet, int, bool]] = []
        for index, packet in zip(indexes, itertools.chain([first], packets), strict=False):
            if decoder.is_idr_packet(packet):
                deferred.clear()
            deferred.append((packet, index, is_needed := clip.packets is None or index in sampled_indices))
            if is_needed or index < 0 or len(deferred) == MAX_DEFERRED_PACKETS:  # a second field has a negative index
                for arguments in deferred:
                    yield from decoder.decode_packet(*arguments)
                deferred.clear()
        yield from decoder.flush_frames()
