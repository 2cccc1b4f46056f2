"""The frame counts of feeds that have no heartbeat, such as recordings."""

from .connection import Store


def read_recorded_frame_totals(store: Store) -> dict[str, tuple[int, int, int]]:
    """Returns the numbers of frames read, analyzed and dropped, by feed name."""
    query = """SELECT feed, sum(frames_read), sum(frames_analysed), sum(frames_dropped) FROM windows
               WHERE feed IN (SELECT name FROM feeds EXCEPT SELECT feed FROM health) GROUP BY feed"""
    return {feed: (read, analyzed, dropped) for feed, read, analyzed, dropped in store.execute(query)}
