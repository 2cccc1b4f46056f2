"""The records and manifest of a dataset."""

import hashlib
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from .settings.dataset import DatasetSettings
from .settings.fields import encode_canonical_json, encode_settings

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
CONTACT_SHEET_FILE = "contact-sheet.png"
SKIPPED_FILE = "skipped.jsonl"
TEMP_DIRECTORY = "unfinished"
TILE_PX = 128

Representation = Literal["rgb", "grey", "edges"]
REPRESENTATIONS: tuple[Representation, ...] = ("rgb", "grey", "edges")
PHOTOS_DIRECTORY = "photos"  # only in a box-annotated dataset: whole photos with their boxes
VARIANTS = ("plain", "blurred", "darkened")


class TileRecord(NamedTuple):
    """One 128×128 image in one representation."""

    png: bytes
    positive: bool
    fold: int
    source: str
    photo: str
    part: int  # which half of the photo, or which tile from it
    variant: str


class Shard(msgspec.Struct, frozen=True, order=True):
    """One TFRecord file, of the same name in each representation's directory. Counts are per representation."""

    name: str
    fold: int
    photo_count: int = msgspec.field(name="photos")
    positive_count: int = msgspec.field(name="positive")
    negative_count: int = msgspec.field(name="negative")
    sha256: str  # of its photos and labels

    @property
    def image_count(self) -> int:
        return self.positive_count + self.negative_count


def compute_fingerprint(settings: DatasetSettings, shards: Sequence[Shard]) -> str:
    """Hashes canonical JSON, which no class name and no added setting affects."""
    content = encode_canonical_json([encode_settings(settings), [msgspec.structs.astuple(shard) for shard in shards]])
    return hashlib.sha256(content.encode()).hexdigest()[:16]


class EdgeMean(msgspec.Struct, frozen=True, order=True):
    """One cell of the Canny sweep."""

    fold: int
    positive: bool
    canny_low: int
    mean: float  # of the edge images, from 0 to 255
    image_count: int = msgspec.field(name="images")


class Manifest(msgspec.Struct, frozen=True):
    """Describes a dataset. It is written last, so a directory without one is incomplete."""

    fingerprint: str  # equal for datasets of the same photos, labels and settings
    image_count: int = msgspec.field(name="images")  # per representation
    photo_count: int = msgspec.field(name="photos")
    skipped_count: int = msgspec.field(name="skipped")
    boxed: bool
    sources: dict[str, int]  # photo count by source
    grey_mean: float
    grey_deviation: float
    settings: DatasetSettings
    shards: list[Shard]
    sweep: list[EdgeMean]
    format_version: int = FORMAT_VERSION
