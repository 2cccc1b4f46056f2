"""A live feed's clock. It starts at the first frame and is continuous across jumps in the sender's timestamps."""

import math
import time

_MONOTONIC_EPOCH = time.time() - time.monotonic()
MAX_REORDER_S = 2.0  # frames between keyframes may be sent this far out of order
MAX_LEAD_S = 3.0  # a timestamp further ahead of the wall clock starts a new time base
MIN_PAUSE_S, FLUSH_DURATION_S = 2.0, 1.0  # a demuxer holds the last frames before a pause until more data comes


class StreamClock:
    def __init__(self) -> None:
        self.last_s: float | None = None  # of the latest frame
        self._last_received_at = 0.0
        self._last_pause = (0.0, -math.inf)  # feed time and wall time at the end of the last pause
        self._offset_s: float | None = None
        self._last_pts_s: float | None = None
        self._first_received_at = 0.0
        self._link_lost_s: float | None = None  # until the next connection's first packet

    def get_time_s(self) -> float:
        if self.last_s is None:
            return 0.0
        time_s, (paused_s, resumed_at) = self.last_s + get_monotonic_time() - self._last_received_at, self._last_pause
        return (
            max(time_s, paused_s + get_monotonic_time() - resumed_at)
            if get_monotonic_time() - resumed_at < FLUSH_DURATION_S
            else time_s
        )

    def to_feed_time(self, pts_s: float | None) -> float:
        """Converts the timestamp of a non-video packet, such as KLV, to feed time."""
        if pts_s is None or self._offset_s is None or abs(pts_s + self._offset_s - self.get_time_s()) > MAX_LEAD_S:
            return self.get_time_s()
        return pts_s + self._offset_s

    def has_jumped(self, pts_s: float | None, is_keyframe: bool) -> bool:
        if pts_s is None or self._offset_s is None or self.last_s is None:
            return False
        return (
            not self.last_s - (0 if is_keyframe else MAX_REORDER_S)
            <= pts_s + self._offset_s
            <= self.get_time_s() + MAX_LEAD_S
        )

    def register_packet(self, pts_s: float | None, is_keyframe: bool, period_s: float) -> float:
        """Advances the clock to a video packet, and returns its feed time."""
        if self.last_s is None:
            self._first_received_at = get_monotonic_time()
        elif self._link_lost_s is not None:
            self._rewind_by_probe_duration(self._link_lost_s)
        self._link_lost_s = None
        if self.last_s is not None and get_monotonic_time() - self._last_received_at > MIN_PAUSE_S:
            self._last_pause = self.get_time_s(), get_monotonic_time()
        next_frame_s = 0.0 if self.last_s is None else self.last_s + period_s
        if pts_s is None or pts_s == self._last_pts_s:  # with a stuck timestamp, no frame would be sampled
            time_s = next_frame_s if self._offset_s is not None else max(next_frame_s, self.get_time_s())
        else:
            if self._offset_s is None or self.has_jumped(pts_s, is_keyframe):
                self._offset_s = max(next_frame_s, self.get_time_s()) - pts_s
            time_s = pts_s + self._offset_s
        self.last_s, self._last_received_at, self._last_pts_s = (
            max(time_s, self.last_s or 0),
            get_monotonic_time(),
            pts_s,
        )
        return time_s

    def mark_link_lost(self) -> float:
        """Discards the lost connection's time base, and returns the feed time."""
        self._offset_s = self._last_pts_s = None
        time_s, (paused_s, resumed_at) = self.get_time_s(), self._last_pause
        if self._last_received_at - resumed_at < FLUSH_DURATION_S:  # only held frames came: the pause never ended
            time_s = max(time_s, paused_s + get_monotonic_time() - resumed_at)
        self._last_received_at = get_monotonic_time() - (time_s - (self.last_s or 0))
        self._link_lost_s = time_s
        return time_s

    def _rewind_by_probe_duration(self, min_time_s: float) -> None:
        """Moves the clock back to when a new connection's first packet arrived, before the demuxer probed it.

        Otherwise each reconnection would add that time to the feed. The estimate is the clock's lead over the time
        since the feed's first packet, which was held in the same way.
        """
        time_s = self.get_time_s()
        lead_s = time_s - (get_monotonic_time() - self._first_received_at)
        self._last_received_at += max(min(lead_s, MAX_LEAD_S, time_s - min_time_s), 0)


def get_monotonic_time() -> float:
    """Returns Unix time that is unaffected by changes to the system clock."""
    return _MONOTONIC_EPOCH + time.monotonic()
