"""The rules for turning an uplink's clips into a feed, shared by the local consumer and a cluster's sessions.

The two buffer chunks separately, as their guarantees differ: the consumer commits them to disk before it acknowledges
them, and a cluster holds them in Beam state, which is checkpointed together with the broker's offsets.
"""

from collections.abc import Callable
from copy import replace

from ...schemas.unsearched import UnsearchedReason
from ..segment import StreamGap, StreamSegment
from .messages import InvalidMessageError, decode_segment

REORDER_TIMEOUT_S = 15.0  # the wait for a missing clip; if it comes later, it is searched as a separate feed
SESSION_TIMEOUT_S = 600.0  # a session with no message for this long has ended
CHUNK_OVERHEAD_BYTES = 200  # counted for each buffered chunk, so that empty ones are bounded too
SESSION_TIMED_OUT = "its uplink went silent"
CLIPS_LOST = "clips were lost on the way"


def decode_next_clip(
    clip_index: int,
    data: bytes,
    follows_loss: bool,
    is_first: bool,
    on_rejected: Callable[[InvalidMessageError], None] = lambda _: None,
) -> StreamSegment:
    """Decodes a session's next clip. An invalid clip becomes a fault, and lost clips before it become a gap.

    `is_first` says that the feed has had no clip yet, and so has no window from which a gap could start.
    """
    try:
        clip = decode_segment(data)
    except InvalidMessageError as error:
        on_rejected(error)
        clip = StreamSegment().with_fault(f"clip {clip_index} was set aside: {error}", UnsearchedReason.DAMAGED)
    if not follows_loss:
        return clip
    if not clip.times_s:
        return clip.with_fault(CLIPS_LOST, UnsearchedReason.NO_FRAMES)
    start_s = min(clip.times_s)
    if is_first:
        clip = clip.with_fault(f"its first {start_s:.1f} s did not arrive", UnsearchedReason.NO_FRAMES)
    return replace(clip, gap=StreamGap(start_s, CLIPS_LOST))


def describe_rejection(reason: InvalidMessageError) -> str:
    return f"a message was set aside: {reason}"
