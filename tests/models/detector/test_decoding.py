import numpy as np

from seaspot.models.detector.decoding import MAX_DETECTIONS, apply_nms, decode_object_map
from seaspot.models.detector.outputs import CHANNEL_COUNT, LOG_SIZE, SCORE


def test_decode_object_map_locates_cells_within_blocks():
    objects = np.zeros((3, 4, 2, 2, CHANNEL_COUNT), np.float32)
    objects[..., SCORE] = -9
    objects[2, 1, 0, 1, SCORE] = 3
    assert decode_object_map(objects, 8, 0.5).centers.tolist() == [[3.5 * 8, 4.5 * 8]]


def test_apply_nms_keeps_best_boxes_of_crowded_frame():
    objects = np.zeros((64, 64, CHANNEL_COUNT), np.float32)
    objects[..., SCORE], objects[..., LOG_SIZE] = np.random.default_rng(0).uniform(0, 5, (64, 64)), -2
    kept = apply_nms(decode_object_map(objects, 8, 0.2), 0.4)
    assert np.allclose(kept.logits, np.sort(objects[..., SCORE], axis=None)[::-1][:MAX_DETECTIONS])
