"""The alarm threshold and a model's figures, both from photos that it was not trained on."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ....schemas.detection import Detection
from ....schemas.image import YuvImage
from ....schemas.labels import Label
from ..augmentation.geometric import Photo, decode_bgr
from ..evaluation.detection_metrics import match_detections

Detect = Callable[[YuvImage], list[Detection]]
Result = tuple[Sequence[Label], list[Detection]]  # of one photo

# The false-alarm budget.
MAX_EMPTY_ALARM_FRACTION = 0.01
MAX_FALSE_PER_PHOTO = 0.5
MAX_SOURCE_FALSE_PER_PHOTO = 0.75  # in any one source, whose few photos give a noisy rate
MIN_SOURCE_PHOTOS = 8  # for a source to be held to the budget alone; one missing label must not raise the threshold
MIN_THRESHOLD = 0.3
MIN_EMPTY_PHOTOS = round(1 / MAX_EMPTY_ALARM_FRACTION)  # fewer cannot show that the budget on empty photos is met


def choose_threshold(results: Mapping[str, Sequence[Result]], initial_threshold: float | None = None) -> float:
    """Returns the lowest threshold within the budget: on empty photos, and on the others both pooled and by source.

    Pooled, many small, calm photos can hide a flood in a few large ones. `initial_threshold` is that of the model
    that was fine-tuned. It is lowered only with MIN_EMPTY_PHOTOS, and raised only by a budget with MIN_SOURCE_PHOTOS.
    """
    empty = [result for result in itertools.chain(*results.values()) if not result[0]]
    sources = [[result for result in source if result[0]] for source in results.values()]
    budgets = [
        (match_detections(empty), "photos_with_false", MAX_EMPTY_ALARM_FRACTION),
        (match_detections(itertools.chain(*sources)), "false_per_photo", MAX_FALSE_PER_PHOTO),
        *(
            (match_detections(source), "false_per_photo", MAX_SOURCE_FALSE_PER_PHOTO)
            for source in sources
            if len(source) >= MIN_SOURCE_PHOTOS
        ),
    ]
    min_photo_count = 1 if initial_threshold is None else MIN_SOURCE_PHOTOS
    budgets = [budget for budget in budgets if budget[0].photo_count >= min_photo_count]
    candidates = np.arange(MIN_THRESHOLD, 0.905, 0.01).round(2).tolist()
    if initial_threshold is not None and len(empty) < MIN_EMPTY_PHOTOS:
        candidates = [initial_threshold, *(threshold for threshold in candidates if threshold > initial_threshold)]

    def is_within_budget(threshold: float) -> bool:
        return all(scores.compute_rates(threshold)[figure] <= limit for scores, figure, limit in budgets)

    return next(filter(is_within_budget, candidates), candidates[-1])


def measure_by_source(detect: Detect, photos: Sequence[Photo], threshold: float) -> dict[str, dict[str, float]]:
    table = {}
    for source, results in sorted(detect_by_source(detect, photos).items()):
        scores = match_detections(results)
        row = {
            "photos": scores.photo_count,
            "objects": scores.object_count,
            "find_ap": scores.center_hit_ap,
        } | scores.compute_rates(threshold)
        table[source] = {name: round(value, 3) for name, value in row.items()}
    return table


def detect_by_source(detect: Detect, photos: Sequence[Photo]) -> dict[str, list[Result]]:
    results = defaultdict(list)
    for labelled in (photo.labelled for photo in photos):
        results[labelled.source].append((labelled.labels, detect(YuvImage.from_bgr(decode_bgr(labelled.encoded)))))
    return results
