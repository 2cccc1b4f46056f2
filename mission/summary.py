"""Computes a mission's summary."""

from collections.abc import Callable

from ..schemas.events import Notice
from ..schemas.summary import SUMMARY_FORMAT_VERSION, Summary
from ..schemas.unsearched import UnsearchedReason
from .accounting import Gap, read_account
from .store.connection import Store
from .store.contacts import count_active_contacts
from .store.feeds import read_run_duration_s
from .store.notices import read_notices
from .store.silence import count_silent_tracks
from .store.windows import read_frame_totals


def read_summary(store: Store, is_listed: Callable[[Gap], bool] = lambda _: True) -> Summary:
    """Returns the summary. `is_listed` selects the gaps to list; the totals are always the whole mission's."""
    frames_read, frames_analysed, frames_dropped = read_frame_totals(store)
    account = read_account(store)
    gaps = [gap.skipped for gap in account.gaps if is_listed(gap)]
    notes = read_notices(store)
    # Most flights start over land, where nothing is lost, so it does not affect the exit status.
    notes += [Notice(gap.source, gap.reason, is_urgent=True) for gap in gaps if gap.code == UnsearchedReason.LAND]
    unsearched_s = sum(account.unsearched_s.values(), 0.0)
    ashore_count, ignored_count = count_silent_tracks(store)
    return Summary(
        format_version=SUMMARY_FORMAT_VERSION,
        frames_read=frames_read,
        frames_analysed=frames_analysed,
        frames_dropped=frames_dropped,
        contacts=count_active_contacts(store),
        seconds=round(read_run_duration_s(store), 2),
        footage_s=round(account.searched_s + unsearched_s, 3),
        skipped=[gap for gap in gaps if gap.code != UnsearchedReason.LAND],
        notes=notes,
        searched_s=round(account.searched_s, 3),
        unsearched_s=round(unsearched_s, 3),
        unsearched_s_by_code={code: round(seconds, 3) for code, seconds in account.unsearched_s.items() if seconds},
        searched_photos=account.searched_photos,
        unsearched_photos=account.unsearched_photos.total(),
        unsearched_photos_by_code=dict(account.unsearched_photos),
        ashore=ashore_count,
        ignored=ignored_count,
    )
