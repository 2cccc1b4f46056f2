"""A segment of a live feed, still compressed: one packet of a direct feed, or one clip from a broker.

These records are also the brokers' message format. `rename` gives the stored name of a field where that differs.
"""

import itertools
from typing import Annotated, Self

from av.video.stream import VideoStream
from msgspec import Meta, Struct
from msgspec.structs import replace

from ..connectors.media.container import MAX_PIXEL_ASPECT, read_projection
from ..schemas.events import InputSkipped
from ..schemas.pose import Pose
from ..schemas.unsearched import UnsearchedReason

FeedTime = Annotated[float, Meta(ge=-1e6, le=1e9)]  # seconds since the feed's first frame
PixelLength = Annotated[int, Meta(ge=0, le=2**16)]


class CodecParameters(Struct, frozen=True, rename={"pixel_format": "pixels", "has_timestamps": "is_stamped"}):
    """The parameters that a decoder needs before the first packet."""

    codec: str
    extradata: bytes = b""
    period_s: Annotated[float, Meta(gt=0, le=3600)] = 1 / 30
    width: PixelLength = 0  # these three matter only where packets do not state them, as with a camera's raw frames
    height: PixelLength = 0
    pixel_format: str | None = None
    has_timestamps: bool = True  # otherwise a packet's time gives only its position in decoding order
    quarter_turns: int = 0
    pixel_aspect: Annotated[float, Meta(ge=1 / MAX_PIXEL_ASPECT, le=MAX_PIXEL_ASPECT)] | None = None  # None if unknown
    is_equirectangular: bool = False

    @classmethod
    def from_stream(cls, stream: VideoStream, period_s: float) -> Self:
        codec, projection = stream.cctx, read_projection(stream)
        return cls(
            codec.name,
            codec.extradata or b"",
            period_s,
            codec.width,
            codec.height,
            codec.pix_fmt,
            pixel_aspect=projection.pixel_aspect if codec.width else None,
            is_equirectangular=projection.is_equirectangular,
        )


class Packet(Struct, frozen=True):
    time_s: FeedTime | None  # None for a packet that is decoded and never presented
    is_keyframe: bool
    data: bytes


class StreamGap(Struct, frozen=True):
    """The interval from the last frame to `until_s`, in which no frame arrived."""

    until_s: FeedTime
    cause: str
    reason: UnsearchedReason | None = None  # set where the source abandons the rest of its video; None for an outage


class StreamSegment(Struct, frozen=True, rename={"gap": "silence"}):
    """Packets with their poses. `gap` precedes the packets."""

    format: CodecParameters | None = None
    packets: tuple[Packet, ...] = ()
    poses: tuple[Pose, ...] = ()
    gap: StreamGap | None = None
    notes: tuple[str, ...] = ()  # for the operator
    faults: tuple[str, ...] = ()  # each describes video that will never be searched
    is_last: bool = False
    fault_codes: tuple[UnsearchedReason, ...] = ()  # one for each of `faults`; an earlier uplink sends none

    @property
    def coded_faults(self) -> list[tuple[str, UnsearchedReason]]:
        """Each fault with its code, which is UNREADABLE if it has none."""
        codes = itertools.chain(self.fault_codes, itertools.repeat(UnsearchedReason.UNREADABLE))
        return list(zip(self.faults, codes, strict=False))

    def with_fault(self, fault: str, code: UnsearchedReason) -> Self:
        earlier_codes = (earlier_code for _, earlier_code in self.coded_faults)
        return replace(self, faults=(*self.faults, fault), fault_codes=(*earlier_codes, code))

    def list_gaps(self, source: str) -> list[InputSkipped]:
        """Returns a gap for each fault."""
        return [InputSkipped(source, fault, code) for fault, code in self.coded_faults]

    @property
    def times_s(self) -> list[float]:
        return [packet.time_s for packet in self.packets if packet.time_s is not None]
