"""Records the photos that a model was trained on, so that evaluation excludes them from any dataset."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ....schemas.errors import ModelError
from ....schemas.labels import LabeledPhoto
from ....schemas.model_card import ModelCard
from ...model import ROLES, find_network_directory
from ..datasets.tfrecord import Dataset
from ..datasets.tiles import decode_image

TRAINING_HASHES_FILE = "seen.npy"  # in a model directory: 64-bit hashes, from which no photo can be recovered

PhotoHash = tuple[tuple[str, str], int]  # a photo's source and name, and a hash of it


def hash_images(dataset: Dataset, folds: Iterable[int]) -> Iterator[PhotoHash]:
    """Hashes whole photos if the dataset has them, and otherwise the plain halves, which no setting changes."""
    for fold in folds:
        if dataset.manifest.boxed:
            yield from map(hash_photo, dataset.read_photos([fold]))
        else:
            plain_tiles = (tile for tile in dataset.read_tiles([fold]) if tile.variant == "plain")
            yield from (
                ((tile.source, tile.photo), _hash_bytes(decode_image(tile.png).tobytes())) for tile in plain_tiles
            )


def hash_photo(photo: LabeledPhoto) -> PhotoHash:
    return (photo.source, photo.name), _hash_bytes(photo.encoded)


def save_training_hashes(photo_hashes: Iterable[PhotoHash], model_directory: Path, parent: Path | None) -> None:
    hashes = {value for _, value in photo_hashes} | (_load_training_hashes(parent) if parent else set())
    np.save(model_directory / TRAINING_HASHES_FILE, np.array(sorted(hashes), np.uint64))


def find_leaked_images(model_directories: Iterable[Path], dataset: Dataset) -> set[tuple[str, str]]:
    """Returns the (source, name) of each photo in `dataset` that any of the models was trained on."""
    hashes = set().union(*map(_load_training_hashes, model_directories))
    return {photo for photo, value in hash_images(dataset, dataset.folds) if value in hashes} if hashes else set()


def _load_training_hashes(model_directory: Path) -> set[int]:
    """Includes those of the bundled model, if the model in `model_directory` takes a network from it."""
    card = ModelCard.load(model_directory)
    directories = {find_network_directory(model_directory, card, role) for role in ROLES[card.kind]}
    return set().union(*map(_read_hashes_file, directories))


def _read_hashes_file(model_directory: Path) -> set[int]:
    try:
        return (
            set(np.load(model_directory / TRAINING_HASHES_FILE).tolist())
            if (model_directory / TRAINING_HASHES_FILE).exists()
            else set()
        )
    except (ValueError, EOFError) as error:
        raise ModelError(
            f"{model_directory / TRAINING_HASHES_FILE}: it is damaged; copy the whole model directory again"
        ) from error


def _hash_bytes(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8])
