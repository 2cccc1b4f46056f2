"""The detector networks' losses. Each returns one value for each sample."""

from typing import Any

import keras

from ...detector.outputs import BOX_DELTAS, KIND, LOG_SIZE, OFFSET, SCORE, SIZE_UNIT_PX
from .targets import BOX_WEIGHT, KIND_INDEX, SCORE_WEIGHT

ops: Any = keras.ops  # its functions have no return types, and the inferred ones include None


def compute_object_loss(target: Any, objects: Any, stride: int) -> Any:
    """Focal loss for objectness, L1 for the box, and cross-entropy for the kind."""
    label, logit = target[..., SCORE], objects[..., SCORE]
    focal = ops.binary_crossentropy(label, logit, from_logits=True) * ops.square(label - ops.sigmoid(logit))
    size_cells = ops.exp(target[..., LOG_SIZE]) * (SIZE_UNIT_PX / stride)
    offset_error = ops.abs(target[..., OFFSET] - objects[..., OFFSET]) / ops.maximum(size_cells / 3, 1)
    box_error = ops.sum(offset_error + ops.abs(target[..., LOG_SIZE] - objects[..., LOG_SIZE]), axis=-1)
    kind_error = _compute_cross_entropy(target[..., KIND_INDEX], objects[..., KIND])
    per_cell = focal * target[..., SCORE_WEIGHT] + (0.5 * box_error + 0.35 * kind_error) * target[..., BOX_WEIGHT]
    return ops.sum(per_cell, axis=(1, 2))


def compute_verifier_loss(target: Any, prediction: Any) -> Any:
    score_error = ops.binary_crossentropy(target[:, SCORE], prediction[:, SCORE], from_logits=True)
    box_error = ops.sum(ops.abs(target[:, BOX_DELTAS] - prediction[:, BOX_DELTAS]), axis=-1)
    kind_error = _compute_cross_entropy(target[:, KIND_INDEX], prediction[:, KIND])
    return score_error + (0.6 * box_error + 0.3 * kind_error) * target[:, BOX_WEIGHT]


def compute_surface_loss(mask: Any, logits: Any) -> Any:
    return ops.mean(_compute_cross_entropy(ops.cast(mask, "float32"), logits), axis=(1, 2))


def _compute_cross_entropy(index: Any, logits: Any) -> Any:
    """An `index` that names no class gives no loss."""
    is_class = ops.equal(index[..., None], ops.arange(logits.shape[-1], dtype="float32"))
    return -ops.sum(ops.cast(is_class, "float32") * ops.log_softmax(logits, axis=-1), axis=-1)
