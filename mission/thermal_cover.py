"""Decides whether a visible lens showed all the water that the thermal lens of the same recording did."""

from ..connectors.media.lens_names import Lens
from ..geo.lens_registration import measure_scale
from ..schemas.unsearched import UnsearchedReason
from ..schemas.window import Window
from .lens_groups import LensFile, LensGroups
from .lens_views import are_images_current, read_lens_views
from .store.windows import read_windows

WINDOW_MARGIN_S = 0.1  # two lenses' windows can be cut a frame or two apart
THERMAL_FOV_DEG = 45.0  # horizontal: a Mavic 3T and a Matrice 30T have a 40 mm equivalent lens
MIN_THERMAL_SCALE = 0.9  # its magnification relative to a view that spans it: 1, less the measurement's error
MAX_SCALE_WINDOW_OFFSET = 6  # a measured scale holds for 3 s each way


class ThermalCover:
    """Compares thermal files with their siblings. It caches scales, so it must not outlive a change to the windows."""

    def __init__(self, lens_groups: LensGroups) -> None:
        self._lens_groups = lens_groups
        self._scales: dict[tuple[LensFile, int], float | None] = {}

    def find_reason(
        self, feed: str, source: str, start_s: float, end_s: float, include_unfinished: bool = False
    ) -> UnsearchedReason | None:
        """Returns why a window of the thermal file `source` is unsearched, or None if a sibling searched its water.

        With `include_unfinished`, a sibling counts before its scan has finished.
        """
        margin_s = min(WINDOW_MARGIN_S, (end_s - start_s) / 2)
        for sibling in self._lens_groups.find_siblings(feed, source):
            windows = [sibling.read_window_at(time_s) for time_s in {start_s + margin_s, end_s - margin_s}]
            if (include_unfinished or sibling.row.is_finished) and all(
                window and self._spans_thermal_view(sibling, window) for window in windows
            ):
                codes = {window.unsearched_reason for window in windows if window}
                if codes <= {None, UnsearchedReason.LAND}:
                    return None if None in codes else UnsearchedReason.LAND
        return UnsearchedReason.THERMAL

    def _spans_thermal_view(self, sibling: LensFile, window: Window) -> bool:
        """Returns whether `window` of `sibling` was analyzed, and is known to be no more zoomed in than thermal."""
        if not window.frames:
            return False
        poses = [frame.pose for frame in window.frames if frame.pose and frame.pose.fov_deg]
        if any((pose.fov_deg or 0) < THERMAL_FOV_DEG for pose in poses):
            return False
        if poses and all(pose.has_nominal_lens for pose in poses):  # logged by this lens, unlike a --fov
            return True
        if sibling.name.lens is not Lens.VISIBLE:
            return sibling.name.lens is Lens.WIDE
        scales = [self._get_scale(sibling, window.sequence)]
        if not (scales[0] or window.is_photo):  # the zoom may change at any time, so both directions must agree
            scales = [self._find_nearest_scale(sibling, window.sequence, step) for step in (-1, 1)]
        return min(filter(None, scales), default=0) >= MIN_THERMAL_SCALE

    def _find_nearest_scale(self, sibling: LensFile, sequence: int, step: int) -> float | None:
        sequences = (sequence + step * offset for offset in range(1, MAX_SCALE_WINDOW_OFFSET + 1))
        return next(filter(None, (self._get_scale(sibling, other) for other in sequences)), None)

    def _get_scale(self, sibling: LensFile, sequence: int) -> float | None:
        if (sibling, sequence) not in self._scales:
            self._scales[sibling, sequence] = self._measure_scale(sibling, sequence)
        return self._scales[sibling, sequence]

    def _measure_scale(self, sibling: LensFile, sequence: int) -> float | None:
        """Returns the thermal image's magnification relative to window `sequence` of `sibling`, if they show it."""
        store = sibling.store
        window = next(read_windows(store, sibling.row.feed, sequence, 1), None)
        if not (window and window.sequence == sequence and window.frames):
            return None
        time_s = (window.frames[0].time_s + window.frames[-1].time_s) / 2
        files = self._lens_groups.find_siblings(sibling.row.feed, sibling.row.source)
        thermal_window = next((file.read_window_at(time_s) for file in files if file.name.lens is Lens.THERMAL), None)
        if not (thermal_window and are_images_current(window, thermal_window)):
            return None
        return measure_scale(*read_lens_views(store, window, thermal_window, time_s))
