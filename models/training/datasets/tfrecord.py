"""Reads and encodes a dataset's TFRecord files of `tf.train.Example`, in one directory per representation."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import tensorflow as tf
from tensorflow.core.example.example_pb2 import Example

from ....schemas.dataset import FORMAT_VERSION, MANIFEST_FILE, PHOTOS_DIRECTORY, Manifest, Representation, TileRecord
from ....schemas.detection import Box
from ....schemas.errors import UnsupportedVersionError
from ....schemas.labels import Label, LabeledPhoto
from .errors import InsufficientDataError, InvalidDatasetError


def encode_tile(tile: TileRecord) -> bytes:
    return _encode_example(
        {
            "png": tile.png,
            "positive": tile.positive,
            "fold": tile.fold,
            "source": tile.source,
            "photo": tile.photo,
            "part": tile.part,
            "variant": tile.variant,
        }
    )


def decode_tile(record: bytes) -> TileRecord:
    fields = _decode_example(record)
    source, photo, variant = (fields[name].decode() for name in ("source", "photo", "variant"))
    return TileRecord(fields["png"], bool(fields["positive"]), fields["fold"], source, photo, fields["part"], variant)


def encode_photo(photo: LabeledPhoto) -> bytes:
    labels = [[label.box, label.kind, label.ignore] for label in photo.labels]
    return _encode_example(
        {
            "name": photo.name,
            "source": photo.source,
            "group": photo.group,
            "encoded": photo.encoded,
            "labels": json.dumps(labels),
        }
    )


def decode_photo(record: bytes) -> LabeledPhoto:
    fields = _decode_example(record)
    name, source, group = (fields[name].decode() for name in ("name", "source", "group"))
    labels = tuple(Label(Box(*box), kind, ignore) for box, kind, ignore in json.loads(fields["labels"]))
    return LabeledPhoto(name, source, group, fields["encoded"], labels)


@dataclass(frozen=True)
class Dataset:
    """A finished dataset, on a local disk or in Google Cloud Storage."""

    directory: str
    manifest: Manifest

    @classmethod
    def open(cls, directory: str) -> "Dataset":
        try:
            with tf.io.gfile.GFile(f"{directory}/{MANIFEST_FILE}", "rb") as file:
                fields = json.loads(file.read())
            if fields["format_version"] > FORMAT_VERSION:
                raise UnsupportedVersionError(
                    f"{directory}: this dataset was made by a newer seaspot; upgrade to use it"
                )
            return cls(directory, msgspec.convert(fields, Manifest))
        except (tf.errors.OpError, msgspec.ValidationError, ValueError, TypeError, KeyError) as error:
            raise InvalidDatasetError(
                f"{directory}: not a finished dataset: no readable {MANIFEST_FILE}; `seaspot dataset` makes one"
            ) from error

    @property
    def folds(self) -> range:
        return range(self.manifest.settings.folds)

    def read_tiles(self, folds: Iterable[int], representation: Representation = "grey") -> Iterator[TileRecord]:
        return map(decode_tile, self._read_records(representation, set(folds)))

    def read_photos(self, folds: Iterable[int]) -> list[LabeledPhoto]:
        if not self.manifest.boxed:
            raise InsufficientDataError(
                f"{self.directory}: a detector needs boxes; make a dataset with `seaspot dataset --boxed`"
            )
        return list(map(decode_photo, self._read_records(PHOTOS_DIRECTORY, set(folds))))

    def _read_records(self, representation: str, folds: set[int]) -> Iterator[bytes]:
        for path in (
            f"{self.directory}/{representation}/{shard.name}" for shard in self.manifest.shards if shard.fold in folds
        ):
            try:
                yield from tf.data.TFRecordDataset(path).as_numpy_iterator()  # pyright: ignore[reportReturnType]
            except tf.errors.OpError as error:
                raise InvalidDatasetError(f"{path}: missing or damaged; make the dataset again") from error


def _encode_example(fields: dict[str, Any]) -> bytes:
    example = Example()
    for name, value in fields.items():
        feature = example.features.feature[name]
        if isinstance(value, int):
            feature.int64_list.value.append(int(value))
        else:
            feature.bytes_list.value.append(value.encode(errors="replace") if isinstance(value, str) else value)
    return example.SerializeToString(deterministic=True)


def _decode_example(record: bytes) -> dict[str, Any]:
    features = Example.FromString(record).features.feature
    return {name: (feature.bytes_list.value or feature.int64_list.value)[0] for name, feature in features.items()}
