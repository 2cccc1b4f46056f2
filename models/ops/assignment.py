"""Linear assignment (the Hungarian problem) in which any row or column may stay unmatched."""

import numpy as np

from .import_lock import IMPORT_LOCK

MAX_PERSON_SIZE_RATIO = 2.2  # a non-person that is this much larger than a person is another object
MAX_SIZE_RATIO = 6.0  # between any two boxes, whatever their kinds, as a small swimmer can be classified as a boat


def solve_assignment(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows and columns of the matching with the greatest total weight, less pairs that weigh 0 or less."""
    with IMPORT_LOCK:
        from scipy.optimize import linear_sum_assignment  # slow to import, and photos never need it

    rows, columns = linear_sum_assignment(np.maximum(weights, 0), maximize=True)
    is_matched = weights[rows, columns] > 0
    return rows[is_matched], columns[is_matched]


def match_greedily(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows and columns of a one-to-one matching that takes the heaviest pairs first. It needs no SciPy."""
    rows, columns = np.nonzero(weights > 0)
    order, row_by_column, matched_rows = np.argsort(-weights[rows, columns], kind="stable"), {}, set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in matched_rows and column not in row_by_column:
            matched_rows.add(row_by_column.setdefault(column, row))
    return np.array(list(row_by_column.values()), int), np.array(list(row_by_column), int)


def estimate_common_shift(weights: np.ndarray, offsets: np.ndarray, tolerance_px: np.ndarray) -> complex | None:
    """Returns the offset, as x + iy, that two or more matched pairs share within `tolerance_px`, or None.

    An error in camera motion shifts all objects equally. `weights` and `offsets` have an element for each pair.
    """
    rows, columns = solve_assignment(weights)
    if len(rows) < 2:
        return None
    matched_offsets = offsets[rows, columns]
    # The mean is robust to swapped neighbors, and the median to a false pair.
    median = complex(np.median(np.real(matched_offsets)), np.median(np.imag(matched_offsets)))
    shifts = [median, complex(matched_offsets.mean())]
    inlier_counts = [
        np.count_nonzero(((np.abs(offsets - shift) < tolerance_px) & (weights > 0)).any(axis=1)) for shift in shifts
    ]
    return shifts[np.argmax(inlier_counts)] if max(inlier_counts) >= max(2, len(rows) / 2) else None


def compute_incompatibility_mask(
    size: np.ndarray, is_person: np.ndarray, other_size: np.ndarray, other_is_person: np.ndarray
) -> np.ndarray:
    """Returns whether size and kind rule out each pair being one object.

    A swimmer who is matched to a boat would raise no alert, or their track would leave with the boat.
    """
    ratio = np.where(is_person, other_size / size, size / other_size)
    return ((is_person != other_is_person) & (ratio > MAX_PERSON_SIZE_RATIO)) | (
        np.maximum(ratio, 1 / ratio) > MAX_SIZE_RATIO
    )
