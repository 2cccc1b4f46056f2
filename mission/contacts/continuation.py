"""Matches tracks across the cut where a camera split a recording into files, so that one object is one contact."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...geo.sea_gate import FixComparison, compare_fixes
from ...schemas.contact import TrackKey, TrackSummary
from ...schemas.detection import Kind
from ...schemas.position import Fix
from ...schemas.unsearched import UnsearchedReason
from ...schemas.window import Window
from ..sighting_motion import extrapolate_position
from ..store.connection import Store
from ..store.feeds import read_continuations
from ..store.sightings import read_thumbnail_sightings
from ..store.windows import count_windows, read_windows

EDGE_WINDOW_COUNT = 2  # on each side of the cut: the last may hold a single frame
MAX_EXTRAPOLATION_S = 1.05  # from a detection to the cut. Further away, its position says nothing about the cut
MAX_SIZE_RATIO = 1.6
COMPETITOR_RADIUS_SIZES = 2  # with another object this near, the match is ambiguous


class _EdgeSighting(NamedTuple):
    """A track's sighting nearest to the cut."""

    position: complex  # in pixels, extrapolated to the cut
    size_px: float
    kind: Kind
    fix: Fix | None


def find_tracks_across_cut(store: Store, track: TrackSummary) -> Iterator[TrackKey]:
    """Yields the track that `track` continues in the previous file, and the one that continues it in the next."""
    for earlier, later in read_continuations(store, track.feed):
        for pair in _match_tracks(store, earlier, later):
            if track.key in pair:
                yield pair[pair[0] == track.key]


def _match_tracks(store: Store, earlier: str, later: str) -> Iterator[tuple[TrackKey, TrackKey]]:
    window_count = count_windows(store, earlier)
    if not (last_windows := list(read_windows(store, earlier, window_count - EDGE_WINDOW_COUNT))):
        return
    cut_s = last_windows[-1].end_s
    ends = dict(_read_edge_sightings(store, last_windows, cut_s))
    starts = dict(_read_edge_sightings(store, reversed(list(read_windows(store, later, 0, EDGE_WINDOW_COUNT))), 0))
    for track_id, end in ends.items():
        radius_px = COMPETITOR_RADIUS_SIZES * end.size_px
        candidates = [other for other, start in starts.items() if abs(start.position - end.position) < radius_px]
        if len(candidates) == 1:
            start = starts[candidates[0]]
            is_unique = sum(abs(other.position - start.position) < radius_px for other in ends.values()) == 1
            if is_unique and _is_same_object(end, start, cut_s):
                yield (earlier, track_id), (later, candidates[0])


def _is_same_object(end: _EdgeSighting, start: _EdgeSighting, cut_s: float) -> bool:
    if end.fix and start.fix and end.fix.kind == start.fix.kind == "sea":
        interval_s, is_vessel = cut_s - end.fix.time_s + start.fix.time_s, end.kind == start.kind == "boat"
        if compare_fixes(end.fix, start.fix, interval_s, is_vessel) is FixComparison.DIFFERENT:
            return False
    is_near = abs(start.position - end.position) < end.size_px
    return is_near and 1 / MAX_SIZE_RATIO < start.size_px / end.size_px < MAX_SIZE_RATIO


def _read_edge_sightings(store: Store, windows: Iterable[Window], cut_s: float) -> Iterator[tuple[int, _EdgeSighting]]:
    """Yields each sighting that has a thumbnail, with its track id. `windows` must end nearest to `cut_s`."""
    for window in windows:
        is_near_cut = any(abs(frame.time_s - cut_s) <= MAX_EXTRAPOLATION_S for frame in window.frames)
        if not is_near_cut or window.unsearched_reason is UnsearchedReason.FROZEN:
            continue
        for track_id, index, fix in read_thumbnail_sightings(store, window.feed, window.sequence):
            sighting = window.sightings[index]
            position = extrapolate_position(window, sighting, cut_s)
            yield track_id, _EdgeSighting(position, sighting.best.box.size, sighting.best.kind, fix)
