"""k-means, by scikit-learn. Its import costs over half a second, so it runs only where it can change the labels."""

import functools
import threading
import warnings
from typing import TYPE_CHECKING

import numpy as np

from .import_lock import IMPORT_LOCK

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

MAX_ITERATION_COUNT = 4  # centroid updates; a window's few points converge in one or two
_FIT_LOCK = threading.Lock()  # a fit replaces the warning filters and thread limits of the whole process


def compute_k_means_labels(features: np.ndarray, k: int) -> np.ndarray:
    """Returns a label for each row of `features`, in at most `k` clusters, from a seeded k-means++ initialization."""
    if k == 1:
        return np.zeros(len(features), int)
    distinct_rows, row_labels = np.unique(features, axis=0, return_inverse=True)
    return row_labels if len(distinct_rows) <= k else _fit_k_means(features, k, "k-means++")


def refine_labels(features: np.ndarray, initial_labels: np.ndarray) -> np.ndarray:
    """Returns the labels of k-means from the centroids of `initial_labels`, which count from 0 with no holes.

    Only the clusters that would gain or lose a row of `features` take part, and often there are none.
    """
    with IMPORT_LOCK:
        from scipy.spatial import KDTree  # slow to import, and photos never need it

    sums = np.column_stack([np.bincount(initial_labels, column) for column in features.T])
    centroids = sums / np.bincount(initial_labels)[:, None]
    nearest_labels = np.asarray(KDTree(centroids).query(features)[1])
    is_misassigned = nearest_labels != initial_labels
    unstable_labels = np.union1d(initial_labels[is_misassigned], nearest_labels[is_misassigned])
    labels = initial_labels.copy()
    if not len(unstable_labels) or len(np.unique(centroids[unstable_labels], axis=0)) < len(unstable_labels):
        return labels
    is_unstable = np.isin(initial_labels, unstable_labels)
    # A centroid with no row is dropped: scikit-learn would move it onto an outlier, which splits an object in two.
    seed_labels = np.unique(nearest_labels[is_unstable])
    labels[is_unstable] = seed_labels[_fit_k_means(features[is_unstable], len(seed_labels), centroids[seed_labels])]
    return labels


def _fit_k_means(features: np.ndarray, k: int, initialization: np.ndarray | str) -> np.ndarray:
    with IMPORT_LOCK:
        import sklearn
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

    k_means = KMeans(k, init=initialization, n_init=1, max_iter=MAX_ITERATION_COUNT, tol=0, random_state=0)  # pyright: ignore[reportArgumentType]
    with (
        _FIT_LOCK,
        sklearn.config_context(
            assume_finite=True, skip_parameter_validation=True
        ),  # validation costs more than the fit
        _get_openmp_pools().limit(limits=1),  # idle OpenMP threads spin, on the cores that inference needs
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),  # a cluster may end with no row
    ):
        return np.asarray(k_means.fit(features).labels_)


@functools.cache
def _get_openmp_pools() -> "ThreadpoolController":
    """Returns the loaded OpenMP runtimes. Finding them takes milliseconds, and must follow scikit-learn's import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")
