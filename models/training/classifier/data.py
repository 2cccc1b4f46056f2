"""A dataset's gray images in memory."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import cv2
import numpy as np

from ....schemas.dataset import TILE_PX
from ..datasets.tfrecord import Dataset
from ..datasets.tiles import decode_image


class TileSet(NamedTuple):
    gray: np.ndarray  # images × 128 × 128 × 1
    positive: np.ndarray

    @classmethod
    def concatenate(cls, load_samples: Iterable["TileSet"]) -> "TileSet":
        return cls(*map(np.concatenate, zip(*load_samples, strict=True)))

    def head(self, count: int) -> "TileSet":
        return TileSet(self.gray[:count], self.positive[:count])


def load_tile_set(
    dataset: Dataset,
    folds: Iterable[int],
    max_image_count: int | None = None,
    seed: int = 0,
    excluded_photos: Collection[tuple[str, str]] = (),
) -> TileSet:
    """Loads the images of `folds` in random order: all of them, or a class-balanced sample of `max_image_count`.

    Photos whose (source, name) is in `excluded_photos` are removed after sampling.
    """
    folds = set(folds)
    shards = [shard for shard in dataset.manifest.shards if shard.fold in folds]
    totals = {True: sum(shard.positive_count for shard in shards), False: sum(shard.negative_count for shard in shards)}
    sample_counts = dict.fromkeys(totals, min(max_image_count // 2, *totals.values())) if max_image_count else totals
    rng = np.random.default_rng(seed)
    selection_masks = {
        positive: iter(rng.permutation(total) < sample_counts[positive]) for positive, total in totals.items()
    }
    tiles = [
        tile
        for tile in dataset.read_tiles(folds)
        if next(selection_masks[tile.positive]) and (tile.source, tile.photo) not in excluded_photos
    ]
    tiles = [tiles[index] for index in rng.permutation(len(tiles))]
    gray = np.array([decode_image(tile.png, cv2.IMREAD_GRAYSCALE) for tile in tiles], np.uint8)
    return TileSet(gray.reshape(-1, TILE_PX, TILE_PX, 1), np.array([tile.positive for tile in tiles], bool))
