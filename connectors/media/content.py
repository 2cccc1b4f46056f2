"""Classifies a file by its content, where its suffix does not determine whether to scan it."""

import codecs
import contextlib
import re
from collections.abc import Callable
from datetime import datetime
from enum import Enum, auto
from typing import BinaryIO

import av
from av.error import FFmpegError
from PIL import Image

from ...schemas.errors import InputError
from .container import open_container, select_main_stream
from .photo import DECODE_ERRORS, open_image

MIN_MEDIA_BYTES = 4096
METADATA_BYTES = 2**19  # the leading part of a photo or a raw file, which holds its EXIF block
MAX_CAPTURE_TIME_DIFFERENCE_S = 2.0
MAX_DURATION_DIFFERENCE_S = 0.5
_EXIF_TIME = re.compile(rb"(\d{4}):(\d\d):(\d\d) (\d\d):(\d\d):(\d\d)")

Opener = Callable[[str], BinaryIO]


class Content(Enum):
    PHOTO = auto()
    VIDEO = auto()
    NOT_MEDIA = auto()  # text, or too small to hold an image
    UNKNOWN = auto()


def classify_content(file: BinaryIO) -> Content:
    """Classifies `file` from its headers alone. Raises OSError if it cannot be read."""
    header = file.read(MIN_MEDIA_BYTES)
    if _is_text(header):
        return Content.NOT_MEDIA
    if opens_as_photo(file):
        return Content.PHOTO
    with contextlib.suppress(FFmpegError, InputError, OSError), open_container(file) as container:
        if select_main_stream(container).cctx.width:
            return Content.VIDEO
    return Content.UNKNOWN if len(header) == MIN_MEDIA_BYTES else Content.NOT_MEDIA


def opens_as_photo(file: BinaryIO) -> bool:
    """Returns whether `file` has the header of a supported photo format."""
    try:
        open_image(file)
    except Image.DecompressionBombError:
        return True  # the scan reports its size
    except DECODE_ERRORS:
        return False
    return True


def is_raw_of_photo(raw: str, photo: str, open_file: Opener) -> bool:
    """Returns whether `photo` opens and has the capture time of `raw`, or neither states one.

    Raw formats differ in structure, but all store EXIF times as text near the start of the file.
    """
    try:
        with open_file(raw) as raw_file, open_file(photo) as photo_file:
            raw_times, photo_times = _read_exif_times(raw_file), _read_exif_times(photo_file)
            if not opens_as_photo(photo_file):
                return False
    except OSError:
        return False
    if not (raw_times and photo_times):
        return raw_times == photo_times
    return _is_same_time(min(raw_times), min(photo_times))  # an edit adds a later time


def is_proxy_of_video(proxy: str, video: str, open_file: Opener) -> bool:
    """Returns whether `video` opens, starts when `proxy` does and is at least as long."""
    try:
        proxy_duration_s, proxy_start = _read_video_header(proxy, open_file)
        video_duration_s, video_start = _read_video_header(video, open_file)
    except (FFmpegError, InputError, OSError, ValueError):
        return False
    if proxy_start and video_start and not _is_same_time(proxy_start, video_start):
        return False
    return video_duration_s >= proxy_duration_s - MAX_DURATION_DIFFERENCE_S


def _is_text(header: bytes) -> bool:
    try:
        return "\0" not in codecs.getincrementaldecoder("utf-8")().decode(header)
    except UnicodeDecodeError:
        return False


def _read_exif_times(file: BinaryIO) -> list[datetime]:
    times = []
    for match in _EXIF_TIME.finditer(file.read(METADATA_BYTES)):
        with contextlib.suppress(ValueError):  # a camera with no clock writes zeros
            year, month, day, hour, minute, second = map(int, match.groups())
            times.append(datetime(year, month, day, hour, minute, second))
    return times


def _read_video_header(source: str, open_file: Opener) -> tuple[float, datetime | None]:
    """Returns the duration in seconds and the creation time."""
    with open_file(source) as file, open_container(file) as container:
        select_main_stream(container)
        creation_tag = container.metadata.get("creation_time")
        start = datetime.fromisoformat(creation_tag).replace(tzinfo=None) if creation_tag else None
        return (container.duration or 0) / av.time_base, start


def _is_same_time(first: datetime, second: datetime) -> bool:
    return abs((first - second).total_seconds()) <= MAX_CAPTURE_TIME_DIFFERENCE_S
