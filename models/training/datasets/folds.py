"""Balanced folds that never split a group."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

DEFAULT_FOLD_COUNT = 6
REPORT_FOLD, THRESHOLD_FOLD = 2, 3  # held out of the detector's training
MAX_DUPLICATE_DIFFERENCE = 3  # gray levels that a thumbnail's pixel changes by when its photo is resized or re-encoded


def assign_folds(
    members: Iterable[tuple[str, str]], fold_count: int = DEFAULT_FOLD_COUNT
) -> dict[tuple[str, str], int]:
    """Returns the fold of each (source, group), given that pair for each photo. Each source is spread evenly."""
    sizes: dict[str, list[int]] = defaultdict(lambda: [0] * fold_count)
    assigned = {}
    for (source, group), count in sorted(Counter(members).items(), key=lambda item: (-item[1], item[0])):
        fold = assigned[source, group] = sizes[source].index(min(sizes[source]))
        sizes[source][fold] += count
    return assigned


def balance_classes(groups: Sequence[int], positive: Sequence[bool], fold_count: int = DEFAULT_FOLD_COUNT) -> list[int]:
    """Returns the fold of each photo, with each class spread evenly. A group may hold both classes."""
    counts: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(2, int))
    for group, is_positive in zip(groups, positive, strict=True):
        counts[group][int(is_positive)] += 1
    sizes = np.zeros((fold_count, 2), int)
    assigned = {}
    for group in sorted(counts, key=lambda group: -counts[group].sum()):
        fold = assigned[group] = int((sizes @ counts[group]).argmin())
        sizes[fold] += counts[group]
    return [assigned[group] for group in groups]


def find_duplicates(thumbnails: np.ndarray) -> list[int]:
    """Returns an id for each row of `thumbnails`, which is equal for near-duplicate photos."""
    distinct, index = np.unique(thumbnails, axis=0, return_inverse=True)
    pairs = KDTree(distinct).query_pairs(MAX_DUPLICATE_DIFFERENCE, p=np.inf, output_type="ndarray")
    return _label_components(pairs, len(distinct))[index].tolist()


def join_groups(*groupings: Sequence[object]) -> list[int]:
    """Returns each photo's connected component, where photos are linked if any grouping gives them equal keys."""
    pairs = []
    for grouping in groupings:
        first_indices: dict[object, int] = {}
        pairs += [(first_indices.setdefault(group, index), index) for index, group in enumerate(grouping)]
    return _label_components(np.array(pairs), len(groupings[0])).tolist()


def _label_components(pairs: np.ndarray, count: int) -> np.ndarray:
    return connected_components(coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count)), directed=False)[1]
