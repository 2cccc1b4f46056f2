"""The page's requests. msgspec validates each against its dataclass."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from ...schemas.contact import Status, TrackKey
from ...schemas.detection import Kind
from ...schemas.position import Notation

SafeInteger = Annotated[int, Meta(ge=-(2**53), le=2**53)]  # exact in both JavaScript and SQLite
Fraction = Annotated[float, Meta(ge=0, le=1)]
Identifier = Annotated[str, Meta(min_length=1, max_length=64)]
MAX_NAME_LENGTH = 40


@dataclass(frozen=True)
class UpdatesRequest:
    run: str = ""  # from the previous response
    since: SafeInteger = 0  # the revision of the previous response
    operator_id: str = ""


@dataclass(frozen=True)
class ListRequest:
    list: str = ""  # the name of the list that the page shows


@dataclass(frozen=True)
class CardRequest:
    """Identifies a contact by `id`, or a tentative track by `feed` and `track`."""

    id: SafeInteger = 0
    feed: str = ""
    track: SafeInteger = 0
    notation: Notation = "ddm"
    minutes: float = 0  # from now to the time of the forecast
    target: str | None = None
    boat: str | None = None  # the position from which range and bearing are given


@dataclass(frozen=True)
class ConditionsRequest:
    wind: str | None = None
    current: str | None = None
    since: str | None = None


@dataclass(frozen=True)
class DeleteConditionsRequest:
    id: SafeInteger


@dataclass(frozen=True)
class ImageRequest:
    feed: str
    sequence: SafeInteger
    sighting: SafeInteger | None = None
    frame: SafeInteger | None = None


@dataclass(frozen=True)
class OperatorRequest:
    operator_id: Identifier
    operator_name: Annotated[str, Meta(max_length=MAX_NAME_LENGTH)]  # if empty, the device's address is used
    request_id: Identifier  # a retry repeats it


@dataclass(frozen=True)
class TrackRequest(OperatorRequest):
    """Names the track that the operator saw, not its contact: a split may have moved it since."""

    feed: str
    track: SafeInteger

    @property
    def track_key(self) -> TrackKey:
        return self.feed, self.track


@dataclass(frozen=True)
class StatusRequest(TrackRequest):
    status: Status
    overrules_id: SafeInteger | None = None  # from the 409 response to the first attempt
    is_fixed: bool = False


@dataclass(frozen=True)
class BulkStatusRequest(OperatorRequest):
    tracks: list[tuple[str, SafeInteger]]
    status: Status
    is_fixed: bool = False


@dataclass(frozen=True)
class KindRequest(TrackRequest):
    kind: Kind


@dataclass(frozen=True)
class JoinRequest(TrackRequest):
    other: tuple[str, SafeInteger]  # a track of the other contact


@dataclass(frozen=True)
class ZoneRequest(OperatorRequest):
    ring: list[tuple[float, float]]  # latitude and longitude or, with `window`, fractions of the frame
    window: tuple[str, SafeInteger] | None = None  # feed and sequence


@dataclass(frozen=True)
class ZoneRemovalRequest(OperatorRequest):
    id: SafeInteger


@dataclass(frozen=True)
class NoteRequest(TrackRequest):
    note: str
    base_note: str  # the text that the operator edited


@dataclass(frozen=True)
class FrameRequest:
    """Identifies an image by `index` in the FrameBrowser, or by `sequence` and `frame`."""

    feed: str
    index: SafeInteger = 0
    sequence: SafeInteger = 0
    frame: SafeInteger = 1
    is_playing: bool = False  # asks for the next analyzed frame's metadata, or for a sequentially decoded image


@dataclass(frozen=True)
class ManualContactRequest(OperatorRequest):
    feed: str
    index: SafeInteger
    frame_key: tuple[SafeInteger, SafeInteger]  # the sequence and frame number that `index` resolved to on the page
    x: Fraction
    y: Fraction
    kind: Kind
