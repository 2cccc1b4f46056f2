import subprocess
import sys

import numpy as np

from seaspot.models.ops.k_means import compute_k_means_labels, refine_labels


def make_features(*values):
    return np.array(values, float)[:, None]


def test_refine_labels_moves_a_misassigned_row_and_leaves_other_clusters():
    labels = refine_labels(make_features(0, 1, 9, 10, 11, 50), np.array([0, 0, 0, 1, 1, 2]))
    assert labels.tolist() == [0, 0, 1, 1, 1, 2]


def test_refine_labels_does_not_reseed_an_empty_cluster():
    labels = refine_labels(make_features(0, 1, 2, 18, 19, 20), np.array([0, 0, 1, 1, 2, 2]))
    assert labels.tolist() == [0, 0, 0, 2, 2, 2]


def test_compute_k_means_labels_accepts_fewer_distinct_rows_than_k():
    assert compute_k_means_labels(make_features(3, 3, 7), 5).tolist() == [0, 0, 1]


def test_refine_labels_does_not_import_scikit_learn_for_stable_labels():
    script = """
import sys
import numpy as np
from seaspot.models.ops.k_means import refine_labels
refine_labels(np.array([[0.0], [1], [9], [10]]), np.array([0, 0, 1, 1]))
sys.exit("sklearn" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
