"""Track deletion."""

from collections.abc import Sequence

from .config import DeletionConfig
from .track import Track


def has_timed_out(track: Track, time_s: float, config: DeletionConfig) -> bool:
    score, undetected_s = track.score, time_s - track.last_detection.time_s
    if score.is_confirmed:
        total_timeout_s = max(config.out_of_view_timeout_s, config.occlusion_timeout_s)
        return score.occluded_s > config.occlusion_timeout_s or undetected_s > total_timeout_s
    # A track over the threshold may be a swimmer in a swell. A weaker one's timeout grows with its duration.
    timeout_s = config.tentative_occlusion_timeout_s
    if score.mean_log_strength < 0:
        timeout_s = min(0.75 + 2 * score.detected_s, timeout_s)
    return score.occluded_s > timeout_s or undetected_s > config.tentative_out_of_view_timeout_s


def select_excess_tracks(tracks: Sequence[Track], max_tracks: int) -> set[Track]:
    """The tracks over `max_tracks`: the weakest tentative ones first, then the confirmed ones undetected longest."""

    def get_priority(track: Track) -> tuple[bool, float]:
        is_confirmed = track.score.is_confirmed
        return is_confirmed, track.last_detection.time_s if is_confirmed else track.score.log_odds

    return set(sorted(tracks, key=get_priority, reverse=True)[max_tracks:]) if len(tracks) > max_tracks else set()
