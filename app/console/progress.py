"""A progress bar for a scan, which polls the mission's store."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from ...mission.store.connection import open_store
from ...mission.store.view_queries import count_contact_rows, count_frames_after, read_last_window_rowid
from ..views.formatting import format_count

POLL_INTERVAL_S = 0.25


@contextlib.contextmanager
def show_progress(directory: Path, total_frame_count: int) -> Iterator[None]:
    """Shows how many of `total_frame_count` frames the mission in `directory` has gained, if stderr is a terminal."""
    finished = threading.Event()
    with (
        open_store(directory) as store,
        tqdm(total=total_frame_count, desc="Scanning", unit=" frames", disable=None) as bar,
    ):

        def poll_store(last_rowid: int) -> None:
            while not finished.wait(POLL_INTERVAL_S):
                frame_count, last_rowid = count_frames_after(store, last_rowid)
                contact_count = count_contact_rows(store)
                postfix = f"{format_count(contact_count, 'contact')} so far" if contact_count else ""
                bar.set_postfix_str(postfix, refresh=False)
                bar.update(frame_count)

        thread = threading.Thread(target=poll_store, args=(read_last_window_rowid(store),))
        thread.start()
        try:
            yield
            bar.update(total_frame_count - bar.n)
        finally:
            finished.set()
            thread.join()
