"""Finds the H.264 or H.265 NAL units among the audio and metadata of an MP4 that has no index.

Each unit has a 4-byte length prefix and no other delimiter, so every candidate is validated.
"""

import bisect
import io
import itertools
import re
from array import array
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

START_CODE = b"\0\0\0\1"
HEADER_BYTES = 7  # the length prefix, and enough of the unit to identify it
BLOCK_BYTES = 1 << 16
FORBIDDEN = re.compile(rb"\0\0[\0-\2]")  # an encoder escapes these
MAX_NESTED_FRACTION = 0.75
PCM_PROBE_BYTES = 48


class NalSyntax(NamedTuple):
    unit: re.Pattern[bytes]
    frame_start: re.Pattern[bytes]  # a unit that can start a frame; fewer byte strings match this by chance
    parameter_sets: re.Pattern[bytes]  # a parameter set, without its length
    prefix_unit: re.Pattern[bytes]  # likewise, any unit that must be followed by another


def _compile_syntax(unit: bytes, frame_start: bytes, *others: bytes) -> NalSyntax:
    length = rb"\0(?!\0\0[\0\1])..."
    return NalSyntax(*(re.compile(pattern, re.DOTALL) for pattern in (length + unit, length + frame_start, *others)))


SYNTAX = {
    "h264": _compile_syntax(
        rb"[\x01\x21\x41\x61\x25\x45\x65\x06\x09\x0c\x27\x47\x67\x28\x48\x68]",
        # A first slice, by its type and parameter set; or else a small unit that precedes one.
        rb"(?:[\x01\x21\x41\x61][\x88\x99-\x9b\x9d-\x9f\xa4-\xaf\xb4-\xbf\xd0-\xff]|[\x25\x45\x65][\x88\xb4-\xbf]"
        rb"|(?<=\0\0..)[\x06\x27\x47\x67]|(?<=\0\0\0\x02)\x09)",
        rb"[\x27\x47\x67\x28\x48\x68]",
        rb"[\x27\x47\x67\x28\x48\x68\x06\x09]",
    ),
    "hevc": _compile_syntax(
        rb"[\x00\x02\x04\x06\x08\x0a\x0c\x0e\x10\x12\x20\x22\x24\x26\x28\x2a\x40\x42\x44\x46\x4c\x4e\x50\x7c][\1-\7]",
        rb"(?:[\x00\x02\x04\x06\x08\x0a\x0c\x0e\x10\x12\x20\x22\x24\x26\x28\x2a][\1-\7][\x80-\xff]"
        rb"|(?<=\0\0..)[\x40\x46\x4e]\x01)",
        rb"[\x40\x42\x44]",
        rb"[\x40\x42\x44\x46\x4e]",
    ),
}


def find_nal_units(file: BinaryIO, codec: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Yields the position and size, including the length prefix, of each unit that starts in [`start`, `stop`)."""
    syntax, position, is_synchronized = SYNTAX[codec], start, False
    while position < stop:
        file.seek(position)
        block = file.read(HEADER_BYTES if is_synchronized else BLOCK_BYTES)
        if len(block) < HEADER_BYTES:
            return
        match = syntax.unit.match(block) if is_synchronized else block.strip(b"\0") and syntax.frame_start.search(block)
        if not match:
            position, is_synchronized = position if is_synchronized else position + len(block) - HEADER_BYTES + 1, False
        elif size := _read_unit_size(file, syntax, position := position + match.start()):
            yield position, size
            position, is_synchronized = position + size, True
        else:
            position, is_synchronized = position + 1, False


def _read_unit_size(file: BinaryIO, syntax: NalSyntax, position: int) -> int:
    """Returns the size of the unit at `position` with its length prefix, or 0 if no complete unit is there."""
    file.seek(position)
    length, body = int.from_bytes(file.read(4)), b""
    if _is_pcm_audio(file.read(PCM_PROBE_BYTES)):
        return 0
    file.seek(position + 4)
    while len(body) < length:  # in steps, as most false lengths are large and fail early
        chunk = file.read(min(length - len(body), max(len(body), BLOCK_BYTES)))
        if not chunk or FORBIDDEN.search(body := body + chunk):
            return 0
    is_followed = syntax.unit.match(file.read(HEADER_BYTES))
    is_valid = is_followed or not (syntax.prefix_unit.match(body) or _contains_frames(body, syntax))
    return 4 + length if body[-1] and is_valid else 0


def _is_pcm_audio(start: bytes) -> bool:
    """Detects PCM audio, which often resembles length prefixes, by the small high byte of each sample."""
    is_small = [(byte + 40) % 256 < 80 for byte in start]
    strides = (is_small[first::step] for step in (2, 3) for first in range(step))
    return len(is_small) == PCM_PROBE_BYTES and not all(is_small) and any(map(all, strides))


def _contains_frames(body: bytes, syntax: NalSyntax) -> bool:
    """Returns whether `body` contains whole frames, as when audio bytes are mistaken for a length prefix."""
    sizes, previous_end = [], 0
    for match in syntax.frame_start.finditer(body):
        end = match.start() + 4 + int.from_bytes(match[0][:4])
        if match.start() >= previous_end and end <= len(body):
            sizes.append(end - match.start())
            previous_end = end
    return len(sizes) > 4 or (len(sizes) > 1 and sum(sizes) > MAX_NESTED_FRACTION * len(body))


def extract_parameter_sets(stream: bytes, codec: str) -> bytes:
    """Returns the distinct parameter sets of an Annex B stream."""
    units = (unit.rstrip(b"\0") for unit in stream.split(START_CODE[1:]) if SYNTAX[codec].parameter_sets.match(unit))
    return b"".join(START_CODE + unit for unit in dict.fromkeys(units))


class NalUnitIndex:
    """The positions of a file's NAL units, their offsets in the Annex B stream, and the parameter sets before them."""

    def __init__(self, parameter_sets: bytes, units: Iterator[tuple[int, int]]) -> None:
        flat = array("q", itertools.chain.from_iterable(units))
        self.parameter_sets, self.positions = parameter_sets, flat[::2]
        self.offsets = array("q", itertools.accumulate(flat[1::2], initial=len(parameter_sets)))


class AnnexBStream(io.RawIOBase):
    """Presents indexed units as an Annex B stream. It writes no copy, so the SD card may be full or read-only."""

    def __init__(self, file: BinaryIO, units: NalUnitIndex, start: int = 0) -> None:
        """Omits the units before `start`, an offset in the whole stream."""
        self._file, self._units, self._position = file, units, 0
        self._skipped_bytes = max(start - len(units.parameter_sets), 0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._units.offsets[-1] - self._skipped_bytes)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        units, position = self._units, self._position + self._skipped_bytes
        index = bisect.bisect_right(units.offsets, position) - 1
        if self._position < len(units.parameter_sets):
            data = units.parameter_sets[self._position :]
        elif index < len(units.positions):
            unit_offset = position - units.offsets[index]
            self._file.seek(units.positions[index] + unit_offset)
            code = START_CODE[unit_offset:]
            data = code + self._file.read(min(units.offsets[index + 1] - position, len(buffer)))[len(code) :]
        else:
            data = b""
        count = min(len(data), len(buffer))
        buffer[:count] = data[:count]
        self._position += count
        return count
