"""Reads what FFmpeg does not report from H.264 slice headers: second fields, lost reference frames and IDR frames.

The syntax is that of ITU-T H.264, sections 7.3.2.1.1 and 7.3.3. Of H.265, only the types of the NAL units are read.
"""

import re
from collections.abc import Buffer, Iterator
from enum import Enum, auto
from typing import NamedTuple

START_CODE = re.compile(b"\0\0\1")
SLICE, IDR_SLICE, SEQUENCE_PARAMETERS = 1, 5, 7  # values of nal_unit_type
HEVC_SLICES, HEVC_IDR_SLICES = range(32), (19, 20)  # ITU-T H.265, table 7-1
CHROMA_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}  # which state a chroma format
SLICE_HEADER_BYTES, SEQUENCE_PARAMETER_BYTES = 24, 1024


class PacketRole(Enum):
    FRAME = auto()  # or its first field
    SECOND_FIELD = auto()  # it completes the frame of the previous packet
    FRAME_AFTER_LOSS = auto()  # a reference frame before it is missing, which the decoder conceals without an error


class _SequenceParameters(NamedTuple):
    frame_number_bits: int
    has_color_planes: bool
    allows_gaps: bool
    allows_fields: bool


class _BitReader:
    """Raises ValueError past the end of the data."""

    def __init__(self, data: Buffer) -> None:
        payload = bytes(data).replace(b"\0\0\3", b"\0\0")
        self._value, self._remaining_bits = int.from_bytes(payload), 8 * len(payload)

    def read_bits(self, count: int) -> int:
        self._remaining_bits -= count
        bits = self._value >> self._remaining_bits
        self._value -= bits << self._remaining_bits
        return bits

    def read_unsigned(self) -> int:
        """Reads an Exp-Golomb code."""
        return self.read_bits(2 * (self._remaining_bits - self._value.bit_length()) + 1) - 1


class SliceHeaderParser:
    """Follows one stream's packets, in decoding order. A packet of any other codec is always a `FRAME`."""

    def __init__(self, codec: str, extradata: bytes | None) -> None:
        self._is_h264, self._is_hevc = codec == "h264", codec == "hevc"
        self._parameters: _SequenceParameters | None = None
        self._length_bytes = 0  # of the prefix of each NAL unit; 0 where start codes delimit them
        self._reference_number: int | None = None  # frame_num of the latest reference frame
        self._first_field: tuple[int, int] | None = None  # frame_num and parity, while it is unpaired
        if self._is_h264 and extradata:
            if extradata[0] == 1 and len(extradata) > 8:  # an AVCDecoderConfigurationRecord
                self.classify_packet(b"\0\0\1" + extradata[8:])
                self._length_bytes = (extradata[4] & 3) + 1
            else:
                self.classify_packet(extradata)
        elif self._is_hevc and extradata and extradata[0] == 1 and len(extradata) > 21:  # an HEVC configuration record
            self._length_bytes = (extradata[21] & 3) + 1

    @property
    def allows_fields(self) -> bool:
        return bool(self._parameters and self._parameters.allows_fields)

    def classify_packet(self, data: Buffer) -> PacketRole:
        if self._is_h264:
            try:
                for unit in self._iter_units(memoryview(data)):
                    if (unit_type := unit[0] & 31) == SEQUENCE_PARAMETERS:
                        self._parameters = _parse_sequence_parameters(_BitReader(unit[1:SEQUENCE_PARAMETER_BYTES]))
                    elif unit_type in (SLICE, IDR_SLICE) and self._parameters:
                        return self._classify_slice(unit, self._parameters)
            except (ValueError, IndexError):  # a damaged header: the next intact one reveals the loss
                pass
        return PacketRole.FRAME

    def is_idr_packet(self, data: Buffer) -> bool:
        """Returns whether the packet resets the decoder. After another keyframe, frames may refer to earlier ones."""
        for header in (unit[0] for unit in self._iter_units(memoryview(data)) if unit):
            if self._is_h264 and header & 31 in (SLICE, IDR_SLICE):
                return header & 31 == IDR_SLICE
            if self._is_hevc and header >> 1 in HEVC_SLICES:
                return header >> 1 in HEVC_IDR_SLICES
        return False

    def _iter_units(self, data: memoryview) -> Iterator[memoryview]:
        """Yields the data from the start of each NAL unit."""
        if not self._length_bytes:
            yield from (data[match.end() :] for match in START_CODE.finditer(data))
            return
        while length := int.from_bytes(data[: self._length_bytes]):
            yield data[self._length_bytes :]
            data = data[self._length_bytes + length :]

    def _classify_slice(self, unit: memoryview, parameters: _SequenceParameters) -> PacketRole:
        reader = _BitReader(unit[1:SLICE_HEADER_BYTES])
        for _ in range(3):  # first_mb_in_slice, slice_type, pic_parameter_set_id
            reader.read_unsigned()
        reader.read_bits(2 * parameters.has_color_planes)
        number = reader.read_bits(parameters.frame_number_bits)
        field = (number, reader.read_bits(1)) if parameters.allows_fields and reader.read_bits(1) else None
        if field and self._first_field == (number, 1 - field[1]):
            self._first_field = None
            return PacketRole.SECOND_FIELD
        previous_number, self._first_field = self._reference_number, field
        is_reference, modulus = unit[0] & 0x60, 1 << parameters.frame_number_bits
        self._reference_number = number if is_reference else (number - 1) % modulus
        if unit[0] & 31 == IDR_SLICE or previous_number is None or parameters.allows_gaps:
            return PacketRole.FRAME
        return PacketRole.FRAME if (number - previous_number) % modulus <= 1 else PacketRole.FRAME_AFTER_LOSS


def _parse_sequence_parameters(reader: _BitReader) -> _SequenceParameters:
    profile, has_color_planes = reader.read_bits(24) >> 16, False
    reader.read_unsigned()  # seq_parameter_set_id
    if profile in CHROMA_PROFILES:
        is_444 = reader.read_unsigned() == 3
        has_color_planes = is_444 and bool(reader.read_bits(1))
        for _ in range(2):  # the bit depths
            reader.read_unsigned()
        if reader.read_bits(2) & 1:  # seq_scaling_matrix_present_flag
            for index in range(12 if is_444 else 8):
                if reader.read_bits(1):
                    _skip_scaling_list(reader, 16 if index < 6 else 64)
    frame_number_bits = reader.read_unsigned() + 4
    if (order_count_type := reader.read_unsigned()) == 0:
        reader.read_unsigned()
    elif order_count_type == 1:
        reader.read_bits(1)
        for _ in range(2):
            reader.read_unsigned()
        for _ in range(reader.read_unsigned()):
            reader.read_unsigned()
    reader.read_unsigned()  # max_num_ref_frames
    allows_gaps = bool(reader.read_bits(1))
    for _ in range(2):  # the width and the height
        reader.read_unsigned()
    return _SequenceParameters(frame_number_bits, has_color_planes, allows_gaps, not reader.read_bits(1))


def _skip_scaling_list(reader: _BitReader, length: int) -> None:
    scale = 8
    for _ in range(length):
        code = reader.read_unsigned()
        if not (scale := (scale + ((code + 1) // 2 if code % 2 else -(code // 2))) % 256):
            return
