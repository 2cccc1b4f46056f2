"""Weighted random sampling of items that come from photos."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from .geometric import Photo


class WeightedPool[Item]:
    """Weights sources, then groups, by the square root of their size: a long flight repeats one scene."""

    def __init__(self, members: Sequence[tuple[Photo, Item]]) -> None:
        self.members = members
        sources = np.array([photo.labelled.source for photo, _ in members])
        sizes = Counter((photo.labelled.source, photo.labelled.group) for photo, _ in members)
        weights = np.array([sizes[photo.labelled.source, photo.labelled.group] ** -0.5 for photo, _ in members])
        for source, count in Counter(sources).items():
            weights[sources == source] *= count**0.5 / weights[sources == source].sum()
        self._cumulative = np.cumsum(weights)

    def __len__(self) -> int:
        return len(self.members)

    def sample(self, rng: np.random.Generator) -> tuple[Photo, Item]:
        return self.members[np.searchsorted(self._cumulative, rng.uniform(0, self._cumulative[-1]))]
