"""Decodes the packets of a recorded or live stream, and propagates damage from frame to frame."""

import contextlib
from dataclasses import dataclass

import av
from av.error import FFmpegError
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType

from .container import is_damaged
from .h264 import PacketRole, SliceHeaderParser

MAX_RECOVERY_FRAMES = 300  # a camera that sends no keyframes has refreshed the whole image after this many


@dataclass(frozen=True)
class DecodedFrame:
    frame: av.VideoFrame
    packet_index: int  # as passed to `decode_packet`
    gop_index: int  # the number of keyframes so far
    is_damaged: bool  # it has errors, or is predicted from a frame that has errors or was lost


class FrameDecoder:
    """Emits no frame before the first keyframe, as such frames have no reference to be predicted from."""

    def __init__(self, context: VideoCodecContext) -> None:
        self.context = context
        self._headers = SliceHeaderParser(context.name, context.extradata)
        self._packet_count = self._frame_count = self._gop_index = 0
        self._has_keyframe_packet = False
        # The counts at which each kind of damage expires. Losses show in decoding order, and errors in output order.
        self._loss_end_count = self._error_end_count = 0
        self.is_second_field = False  # of the latest packet, which is then not a separate frame

    @property
    def is_awaiting_keyframe(self) -> bool:
        return not (self._has_keyframe_packet or self._gop_index) and self._packet_count < MAX_RECOVERY_FRAMES

    def is_idr_packet(self, packet: av.Packet) -> bool:
        """Returns whether neither `packet` nor any later packet refers to an earlier one."""
        return packet.is_keyframe and self._headers.is_idr_packet(packet)

    def decode_packet(self, packet: av.Packet, packet_index: int, is_needed: bool) -> list[DecodedFrame]:
        """Returns the frames that `packet` completes. Unless `is_needed`, a non-reference frame is skipped."""
        role = self._headers.classify_packet(packet)
        self.is_second_field = role is PacketRole.SECOND_FIELD
        self._packet_count += 1
        if packet.is_keyframe:
            self._has_keyframe_packet, self._loss_end_count = True, 0
        elif role is PacketRole.FRAME_AFTER_LOSS:
            self._loss_end_count = self._packet_count + MAX_RECOVERY_FRAMES
        if not self.is_second_field:
            self.context.skip_frame = "DEFAULT" if is_needed else "NONREF"
        # The decoder copies the timestamp to the frame, so it carries the index and whether a reference was lost.
        packet.pts = 2 * packet_index + (self._packet_count < self._loss_end_count)
        return self._decode(packet)

    def flush_frames(self) -> list[DecodedFrame]:
        return self._decode(None)

    def _decode(self, packet: av.Packet | None) -> list[DecodedFrame]:
        frames, decoded_frames = [], []
        with contextlib.suppress(FFmpegError, ValueError):
            frames = self.context.decode(packet)
        for frame in frames:
            self._frame_count += 1
            if frame.key_frame:
                self._gop_index, self._error_end_count = self._gop_index + 1, 0
            if is_damaged(frame) and frame.pict_type != PictureType.B:
                self._error_end_count = self._frame_count + MAX_RECOVERY_FRAMES
            if not self.is_awaiting_keyframe:
                packet_index, follows_loss = divmod(-2 if frame.pts is None else frame.pts, 2)
                has_errors = is_damaged(frame) or self._frame_count < self._error_end_count
                decoded_frames.append(
                    DecodedFrame(frame, packet_index, self._gop_index, has_errors or bool(follows_loss))
                )
        return decoded_frames
