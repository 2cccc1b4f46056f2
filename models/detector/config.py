"""The values that are tuned to a detector model. A model card's `config` overrides any of them."""

from typing import Annotated

import msgspec

from ...schemas.model_card import ModelCard
from ..clustering import ClusteringConfig
from ..overlay_filter import DEFAULT_MIN_SCORE
from ..regions import RegionConfig

Probability = Annotated[float, msgspec.Meta(gt=0, lt=1)]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Count = Annotated[int, msgspec.Meta(ge=0)]
Side = Annotated[int, msgspec.Meta(ge=32, le=2048, multiple_of=32)]


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class MediumConfig(_Section, frozen=True):
    """What differs between photos and video. A larger budget finds fainter objects, and costs time."""

    min_score: Probability  # of a proposal
    pyramid_skips_half: bool  # the fusion network spans two octaves, so it can skip the half-size level
    overview_sides_px: Annotated[tuple[Side, ...], msgspec.Meta(min_length=1)]  # the first gives the surface mask
    max_crops: Count  # that the verifier sees
    max_flipped_crops: Count  # that it sees a second time
    max_tiles: Count  # that the dense detector sees
    duplicate_decay: Fraction  # of a duplicate's score. It may be a second swimmer, whom only video shows again


class DetectorConfig(_Section, frozen=True):
    """A photo is seen once, so it gets a larger budget than a window of video."""

    photo: MediumConfig = MediumConfig(0.1, False, (640, 256), 40, 12, 12, 0.4)
    video: MediumConfig = MediumConfig(0.2, True, (384,), 24, 4, 4, 0)
    regions: RegionConfig = RegionConfig()
    clustering: ClusteringConfig = ClusteringConfig()
    min_overlay_score: Fraction = DEFAULT_MIN_SCORE  # lower: fainter sightings are checked for being overlays too
    nms_iou: Probability = 0.45  # higher: keeps adjacent swimmers apart, and more duplicates
    nms_ios: Fraction = 0.7  # intersection over the smaller box; higher: more parts of vessels become detections
    min_correlation: float = 0.7  # from which two frames show the same shape; lower: more glint passes
    max_odds_boost: Positive = 3  # of a stable sighting amid glint; higher: specks become contacts
    proposal_weight: Fraction = 0.35  # the proposal score's exponent in the geometric mean with the verifier's
    tile_side_px: Side = 128  # larger: more context and more sightings in a tile, at a quadratic cost
    min_object_px: float = 14  # a smaller sighting gets an enlarged tile; larger: more tiles, each with less context
    max_object_px: float = 56  # a longer sighting gets a reduced tile; larger: more detail and less context
    min_tile_score: Fraction = 0.15  # of a verified sighting; below it a tile would rarely lift it to the threshold
    min_dense_score: Probability = 0.08  # of the dense detector's boxes, and its score for a sighting that has none
    min_unmatched_score: Probability = 0.2  # of a box that only a tile shows, and the verifier's for it
    logit_weights: tuple[float, float, float] = (0.85, 0.5, 0.2)  # of the verifier's, the dense detector's, and a bias
    min_output_score: Probability = 0.03  # a sighting below it is dropped; lower: more faint ones reach the tracker
    min_kind_probability: Fraction = 0.5  # below it the kind is "object"
    min_water_probability: Fraction = 0.2  # higher: silences more on land, and more swimmers at the water's edge

    @classmethod
    def from_card(cls, card: ModelCard) -> "DetectorConfig":
        """Raises ValueError if `card.config` has an unknown field or a value out of range."""
        return msgspec.convert(card.config, cls)

    def get_medium(self, is_photo: bool) -> MediumConfig:
        return self.photo if is_photo else self.video
