"""The bodies of the home page's requests. Validation errors use the labels of the form's fields."""

from pathlib import Path
from typing import Annotated, Any, Self

import msgspec

from ...connectors.media.filenames import sanitize_file_name
from ...schemas.errors import InputError, InvalidSettingError
from ...schemas.pose import TelemetrySettings
from ...streaming.address import STREAM_SCHEMES, Address, parse_sources

MAX_STREAMS = 8
TELEMETRY_LABELS = {
    "launch_height": "Take-off height",
    "time_zone": "Time zone",
    "fov": "Field of view",
    "camera_pitch": "Camera tilt",
}
TARGET_LABELS = {
    "person": "A person in the water",
    "head": "A person, with only the head showing",
    "person-lifejacket": "A person in a lifejacket",
    "surfboard": "A surfboard or paddleboard",
    "kayak": "A kayak",
    "life-raft": "A life raft",
    "skiff": "A small open boat",
    "fishing-vessel": "A fishing vessel",
    "debris": "Wreckage",
}


class FormError(InputError):
    """A field of a form is invalid: the input named `field_name` or, if that repeats, the one at `row_index`."""

    def __init__(self, field_name: str, message: str, row_index: int = 0) -> None:
        super().__init__(message)
        self.field_name, self.row_index = field_name, row_index


class Answers(msgspec.Struct, frozen=True):
    """The crew's answers as typed. An empty one means unknown, and None means not given."""

    target: str | None = None
    launch_height: str | None = None
    time_zone: str | None = None
    fov: str | None = None
    camera_pitch: str | None = None

    def parse_telemetry(self) -> dict[str, Any]:
        """Returns the given fields of `TelemetrySettings`, with None for unknown. Raises FormError."""
        values = {}
        for name, label in TELEMETRY_LABELS.items():
            if (text := getattr(self, name)) is None:
                continue
            try:
                values[name] = getattr(TelemetrySettings(**{name: text.strip() or None}), name)
            except InvalidSettingError as error:
                raise FormError(name, f"{label} {str(error).rpartition(': ')[2]}.") from error
        return values


class Stream(msgspec.Struct, frozen=True):
    name: str
    address: str
    poses: str = ""
    is_redacted: bool = False  # a login, a stream key or options were removed

    @property
    def feed_name(self) -> str:
        return sanitize_file_name(self.name.replace("=", "_").strip() or "drone")

    def redact(self) -> Self:
        """Returns the stream without its login and options, either of which may hold a password."""
        typed = self.address.strip(), self.poses.strip()
        address, poses = (text and str(Address.parse(text)) for text in typed)
        return type(self)(self.name, address, poses, is_redacted=(address, poses) != typed)

    def build_arguments(self, index: int) -> tuple[list[str], list[str]]:
        """Returns the `sources` and `poses` of a watch. Raises FormError for the form's row `index`."""
        sources = [f"{self.feed_name}={self.address.strip()}"]
        poses = [f"{self.feed_name}={self.poses.strip()}"] if self.poses.strip() else []
        if not (Address.parse(self.address).scheme and _is_valid_source(sources, [])):  # a file has no scheme
            message = "Enter the video address as the controller shows it, such as rtsp://192.168.1.20:8554/main."
            raise FormError("address", f"{message} It can also be rtmp://, or srt:// or udp:// with a port.", index)
        if not _is_valid_source(sources, poses):
            message = "The position link must be like mavlink+udp://0.0.0.0:14550, or mqtt://HOST/SERIAL for a DJI."
            raise FormError("poses", message, index)
        return sources, poses


def _is_valid_source(sources: list[str], poses: list[str]) -> bool:
    try:
        parse_sources(sources, poses, None, STREAM_SCHEMES)
    except InputError:  # its message is about flags
        return False
    return True


class SearchForm(msgspec.Struct, frozen=True):
    """Footage to search: `streams`, or else `path`."""

    answers: Answers = Answers()
    name: str = ""  # of a new mission
    path: str = ""
    streams: Annotated[tuple[Stream, ...], msgspec.Meta(max_length=MAX_STREAMS)] = ()


class CorrectionForm(msgspec.Struct, frozen=True):
    answers: Answers  # only those that were changed
    feeds: list[str] | None = None  # None selects all


class PathForm(msgspec.Struct, frozen=True):
    path: str = ""


def parse_footage_path(text: str) -> Path:
    """Returns the absolute path of an existing file or directory. Raises FormError."""
    if not text:
        raise FormError("path", "Choose a card, a folder or a file first.")
    if not ((path := Path(text)).is_absolute() and (path.is_dir() or path.is_file())):
        raise FormError("path", f"{text} is not there. If it is on a card, put the card back in.")
    return path
