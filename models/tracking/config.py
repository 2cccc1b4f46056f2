"""The tracker's parameters, with the trade-off of each.

Units: `_sizes` is multiples of the target's size (the side of a square of its box's area), the only scale that is known
without telemetry. `_widths` is multiples of the frame's width. A strength is a score's odds over the threshold's odds.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class ScoreConfig:
    """Track confirmation. Faster confirmation alerts sooner, and turns more whitecaps into contacts."""

    prior_log_odds: float = -2.5  # a track starts here and is confirmed at 0
    min_strength: float = 1 / 3  # at or below it, a sighting neither starts a track nor adds to its score
    max_strength: float = 4.7  # the cap, so that no score confirms a track in much under half a second
    whitecap_duration_s: float = 3.0  # a track is young until seen for this long. Longer delays faint objects
    young_gain_per_s: float = 5.35  # a young track's gain at `max_strength`. It falls to 0 at the sea's threshold
    calm_sea_threshold: float = 0.75  # the strength that transients often reach on a calm sea
    rough_sea_threshold: float = 2.5  # and on a rough one
    mature_gain_per_s: float = 3.0  # a mature track's gain for each unit of strength over `mature_min_strength`
    mature_min_strength: float = 0.5  # lower finds fainter objects, and more weed, rocks and cloud, which also persist
    miss_loss_per_s: float = 0.4  # higher rejects more flicker, and more swimmers in a swell
    max_persistence_log_odds: float = 2.0  # the most that duration alone adds to a track's mean log strength
    contour_odds_factor: float = 1.5  # for a sighting that the region detector also saw, on a calm sea
    min_contour_score: float = 0.5  # for a contour alone. It has its own scale, so `threshold` cannot lower it
    final_min_strength: float = 2.5  # confirms a track that ends after a brief detection
    final_min_duration_s: float = 2.0  # after this long, a strength of 1 is enough for that
    max_frame_interval_s: float = 1.0  # the most evidence, in seconds, that one frame gives
    transient_memory_s: float = 30.0  # the time constant of the sea's roughness. Longer reacts more slowly both ways
    rough_sea_transient_count: float = 5.0  # the decayed count of transient tracks at which roughness is 1


@dataclass(frozen=True)
class KalmanConfig:
    """Standard deviations. More noise follows erratic targets, and widens the gate to clutter and neighbors."""

    box_noise_sizes: float = 0.2  # of a box's center
    box_noise_px: float = 1.5  # added to it
    initial_speed_sizes_per_s: float = 2.0
    acceleration_noise_sizes: float = 0.4  # the change of velocity in a second
    acceleration_noise_fraction: float = 0.2  # added to it, as a fraction of the speed
    position_noise_sizes: float = 0.3  # the random walk in a second, from waves
    velocity_decay_s: float = 8.0  # the time constant of the velocity. Longer extrapolates further while occluded
    camera_error_fraction: float = 0.05  # of a reliable camera motion, since perspective is not a similarity
    swell_noise_widths: float = 0.004  # its error in a second, since the waves that it is measured on move
    unknown_pan_widths_per_s: float = 0.1  # the speed of a camera whose motion is unknown
    size_gain: float = 0.4  # the weight of each measurement's size. Higher follows a zoom, and jitters more


@dataclass(frozen=True)
class AssociationConfig:
    """Assignment. Looser values give fewer repeated contacts and more identity switches."""

    inverse_clutter_density: float = 800.0  # the area with one clutter sighting, in squared target sizes, over 2π
    confirmed_bonus: float = 2.0  # added to a confirmed track's log-likelihood ratio, so that it beats a tentative one
    containment_bonus: float = 4.0  # added again for a measurement inside its box
    gate: float = 9.0  # the squared Mahalanobis distance that holds 99% of true pairs
    even_odds_log_ratio: float = 4.0  # at this log-likelihood ratio, half of the weak pairs are wrong
    switch_probability_factor: float = 20.0  # higher keeps whitecaps from adding up, and delays erratic targets
    max_size_cost: float = 3.0  # bounded, since a ship's box can jump from its bridge to its whole hull
    lost_after_s: float = 0.6  # a track that is undetected for longer is lost, and the next three limits apply
    reacquisition_size_ratio: float = 2.0
    reacquisition_radius_sizes: float = 3.0  # from the predicted position
    reacquisition_radius_widths: float = 0.08  # added to it, except for a person on a track of another kind
    weak_radius_sizes: float = 1.5  # the gate for a sighting at or below `ScoreConfig.min_strength`


@dataclass(frozen=True)
class IdentityConfig:
    """When an assigned pair counts as one object. Stricter values repeat more contacts, and hide fewer people."""

    certain_radius_sizes: float = 1.2  # a certain match is within this of the predicted position
    certain_radius_px: float = 4.0  # added to it
    certain_max_interval_s: float = 3.0  # and at most this long after the track's last detection
    probable_radius_sizes_per_s: float = 1.3  # widens the radius for a probable match, over up to that interval
    min_drift_s: float = 0.5  # the widening starts after this long, and only while the camera's motion is known
    max_unknown_motion_s: float = 2.5  # a track ends after this much unknown camera motion without a detection
    max_frame_gap_s: float = 5.0  # all tracks end after this long without a frame, whatever the motion estimate says
    max_regular_step_s: float = 1.5  # frames that are further apart have a dropout between them
    min_jump_s: float = 0.4  # after stale frames for longer, a sighting that spans the image's jump is discarded
    competitor_radius_widths_per_s: float = 0.2  # how far a turn moves a target in a second of unknown motion


@dataclass(frozen=True)
class DeletionConfig:
    """How long a track may go undetected. Longer bridges more waves, but may match another object."""

    occlusion_timeout_s: float = 10.0  # a confirmed track, while predicted inside the frame
    out_of_view_timeout_s: float = 20.0  # a confirmed track, in all
    tentative_occlusion_timeout_s: float = 4.0
    tentative_out_of_view_timeout_s: float = 6.0


@dataclass(frozen=True)
class TrackerConfig:
    threshold: float = 0.5  # the score at which a single photo raises a contact
    single_target: bool = False  # the paper's mode: one filter that fuses both detectors' centers
    max_tracks: int = 1000  # in one feed. More keeps more faint objects in heavy clutter, and is slower
    score: ScoreConfig = ScoreConfig()
    kalman: KalmanConfig = KalmanConfig()
    association: AssociationConfig = AssociationConfig()
    identity: IdentityConfig = IdentityConfig()
    deletion: DeletionConfig = DeletionConfig()
