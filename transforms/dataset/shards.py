"""Reads photos and writes a dataset's records. Pixels stay on the worker that reads them."""

import hashlib
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
from apache_beam.io.filesystems import FileSystems
from apache_beam.metrics.metric import Metrics
from apache_beam.pvalue import PCollection

from ...connectors.storage.filesystem import read_bytes, write_records
from ...models.training.datasets.splits import ImageMetadata, read_image_metadata
from ...models.training.datasets.tfrecord import encode_photo, encode_tile
from ...models.training.datasets.tiles import (
    LabeledTile,
    build_representations,
    cut_tiles,
    decode_image,
    encode_png,
    generate_variants,
    split_into_halves,
)
from ...schemas.dataset import PHOTOS_DIRECTORY, REPRESENTATIONS, Shard, TileRecord
from ...schemas.events import InputSkipped
from ...schemas.labels import LabeledPhoto, PhotoFile
from ...schemas.settings.dataset import DatasetSettings
from ...schemas.settings.fields import encode_canonical_json


class ShardPlan(NamedTuple):
    name: str
    fold: int
    photos: list[PhotoFile]


class ReadImageMetadata(beam.PTransform):
    """PhotoFile → ImageMetadata, or InputSkipped for one that cannot be read."""

    def expand(self, input_or_inputs: PCollection) -> Any:
        return input_or_inputs | beam.Map(_read_metadata)


@dataclass
class WriteShards(beam.PTransform):
    """ShardPlan → Shard. One element writes all representations of a shard, so a retry writes the same bytes."""

    directory: str
    settings: DatasetSettings

    def expand(self, input_or_inputs: PCollection) -> Any:
        return input_or_inputs | beam.Map(write_shard, self.directory, self.settings)


def write_shard(plan: ShardPlan, directory: str, settings: DatasetSettings) -> Shard:
    records: dict[str, list[bytes]] = defaultdict(list, {representation: [] for representation in REPRESENTATIONS})
    image_counts: Counter[bool] = Counter()
    digest = hashlib.sha256()
    for photo in plan.photos:
        encoded = read_bytes(photo.path)
        labels = [[list(map(float, label.box)), label.kind, label.ignore] for label in photo.labels]
        digest.update(encoded + encode_canonical_json([photo.positive, labels]).encode())
        if photo.positive is None:
            labeled_photo = LabeledPhoto(photo.name, photo.source, photo.group, encoded, photo.labels)
            records[PHOTOS_DIRECTORY].append(encode_photo(labeled_photo))
        for part, positive, variant, bgr in _generate_images(photo, encoded, settings):
            image_counts[positive] += 1
            for representation, pixels in build_representations(bgr).items():
                tile = TileRecord(encode_png(pixels), positive, plan.fold, photo.source, photo.name, part, variant)
                records[representation].append(encode_tile(tile))
    for representation, encoded_records in records.items():
        write_records(FileSystems.join(directory, representation, plan.name), encoded_records)
    Metrics.counter("seaspot", "images_written").inc(image_counts.total())
    return Shard(plan.name, plan.fold, len(plan.photos), image_counts[True], image_counts[False], digest.hexdigest())


def _read_metadata(photo: PhotoFile) -> ImageMetadata | InputSkipped:
    try:
        return read_image_metadata(photo, read_bytes(photo.path))
    except (OSError, ValueError) as error:
        Metrics.counter("seaspot", "photos_unreadable").inc()
        return InputSkipped(photo.path, getattr(error, "strerror", None) or str(error))


def _generate_images(
    photo: PhotoFile, encoded: bytes, settings: DatasetSettings
) -> Iterator[tuple[int, bool, str, np.ndarray]]:
    for part, (bgr, positive) in enumerate(_split_photo(photo, encoded, settings)):
        for variant, pixels in generate_variants(bgr, settings):
            yield part, positive, variant, pixels


def _split_photo(photo: PhotoFile, encoded: bytes, settings: DatasetSettings) -> list[LabeledTile]:
    if photo.positive is not None:
        return split_into_halves(decode_image(encoded), photo.positive)
    rng = np.random.default_rng([settings.seed, zlib.crc32(encoded)])
    return cut_tiles(decode_image(encoded), photo.labels, settings.tiles, rng)
