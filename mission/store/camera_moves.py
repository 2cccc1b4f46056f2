"""The tables `camera_moves`, of windows in which the camera moved, and `image_drifts`, of the motion in the others."""

from .connection import Store

type CornerShifts = tuple[complex, complex]  # x + iy of the top left and bottom right corners, in frame widths


def save_camera_move(store: Store, feed: str, sequence: int) -> None:
    store.execute("INSERT OR IGNORE INTO camera_moves VALUES (?, ?)", (feed, sequence))


def read_last_camera_move(store: Store, feed: str, max_sequence: int = 2**62) -> int | None:
    """Returns the latest window up to `max_sequence` in which the camera moved."""
    query = "SELECT max(sequence) FROM camera_moves WHERE feed = ? AND sequence <= ?"
    return store.execute(query, (feed, max_sequence)).fetchone()[0]


def add_image_drift(store: Store, feed: str, sequence: int, shifts: CornerShifts) -> None:
    """Adds one window's `shifts` to the feed's prefix sums. Windows may arrive twice, and in any order."""
    previous_sums = _split_components(read_image_drift(store, feed, sequence))
    query = "INSERT OR IGNORE INTO image_drifts VALUES (?, ?, ?, ?, ?, ?)"
    if store.execute(query, (feed, sequence, *previous_sums)).rowcount:
        query = """UPDATE image_drifts
                   SET (left_x, top_y, right_x, bottom_y) = (left_x + ?, top_y + ?, right_x + ?, bottom_y + ?)
                   WHERE feed = ? AND sequence >= ?"""
        store.execute(query, (*_split_components(shifts), feed, sequence))


def read_image_drift(store: Store, feed: str, sequence: int) -> CornerShifts:
    """Returns the sum of the shifts of the feed's windows up to `sequence`."""
    query = """SELECT left_x, top_y, right_x, bottom_y FROM image_drifts WHERE feed = ? AND sequence <= ?
               ORDER BY sequence DESC LIMIT 1"""
    row = store.execute(query, (feed, sequence)).fetchone() or (0, 0, 0, 0)
    return complex(*row[:2]), complex(*row[2:])


def _split_components(shifts: CornerShifts) -> list[float]:
    return [component for shift in shifts for component in (shift.real, shift.imag)]
