"""Completes surface masks with a linear probe on DINOv2 features. Only one training set has masks of its own."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import keras
import numpy as np
from keras import layers, ops

from ...detector.networks.dense import BGR_MEAN, BGR_STD
from ...detector.outputs import SurfaceClass
from ..augmentation.geometric import Photo, decode_bgr
from .pretrained import download_weights

TEACHER = "facebook/dinov2-small"
WIDTH, HEAD_COUNT, BLOCK_COUNT, PATCH_PX = 384, 6, 12, 14
GRID = 22, 16  # columns and rows of patches
MASK_SIZE = 160, 120
PATCHES_PER_CLASS = 24  # from each photo
MIN_PROBABILITY = 0.75
FEATURE_SCALE = np.float32(0.045)  # small features strengthen the L2 penalty of the probe
BATCH_SIZE = 16

Weights = Mapping[str, np.ndarray]


def complete_masks(photos: Sequence[Photo], is_training: Sequence[bool]) -> list[np.ndarray]:
    """Returns each photo's mask with UNKNOWN cells filled in where the probe is confident.

    The probe is fitted to the known cells of the photos for which `is_training` is true.
    """
    from sklearn.linear_model import LogisticRegression

    features, rng = _extract_features(photos), np.random.default_rng(0)
    inputs, classes = [], []
    for index in np.flatnonzero(is_training).tolist():
        for value in (SurfaceClass.WATER, SurfaceClass.LAND, SurfaceClass.SKY, SurfaceClass.VESSEL):
            fraction = cv2.resize(
                (photos[index].surface == value).astype(np.float32), GRID, interpolation=cv2.INTER_AREA
            )
            chosen = rng.permutation(np.flatnonzero(fraction > 0.9))[:PATCHES_PER_CLASS]
            inputs.append(features[index][chosen])
            classes += [int(value)] * len(chosen)
    probe = LogisticRegression(class_weight="balanced", max_iter=200)
    probe.fit(np.concatenate(inputs) * FEATURE_SCALE, classes)

    def complete_mask(photo: Photo, patches: np.ndarray) -> np.ndarray:
        probabilities = probe.predict_proba(patches * FEATURE_SCALE).reshape(*GRID[::-1], -1)
        probabilities = cv2.resize(probabilities, MASK_SIZE)
        is_confident = probabilities.max(-1) >= MIN_PROBABILITY
        mask = np.where(
            is_confident, np.asarray(probe.classes_)[probabilities.argmax(-1)], SurfaceClass.UNKNOWN
        ).astype(np.uint8)
        mask = cv2.resize(mask, photo.surface.shape[::-1], interpolation=cv2.INTER_NEAREST)
        return np.where(photo.surface == SurfaceClass.UNKNOWN, mask, photo.surface)

    return list(map(complete_mask, photos, features))


def _extract_features(photos: Sequence[Photo]) -> list[np.ndarray]:
    def resize_photo(photo: Photo) -> np.ndarray:
        size = GRID[0] * PATCH_PX, GRID[1] * PATCH_PX
        return cv2.resize(decode_bgr(photo.labelled.encoded), size, interpolation=cv2.INTER_AREA)

    teacher, features = _build_teacher(download_weights(TEACHER)), []
    with ThreadPoolExecutor() as threads:
        images = list(threads.map(resize_photo, photos))
    for first in range(0, len(images), BATCH_SIZE):
        batch = images[first : first + BATCH_SIZE]
        padded = np.stack(batch + batch[-1:] * (BATCH_SIZE - len(batch)))  # one shape is compiled once
        features.extend(teacher.predict_on_batch(padded)[: len(batch)])
    return features


def _build_teacher(published: Weights) -> keras.Model:
    """Maps a BGR image to the features of its patches. The weights are rounded to half precision."""
    weights = {name: array.astype(np.float16).astype(np.float32) for name, array in published.items()}
    image = keras.Input((GRID[1] * PATCH_PX, GRID[0] * PATCH_PX, 3), dtype="uint8")
    embed = layers.Conv2D(WIDTH, PATCH_PX, PATCH_PX)
    pixels: Any = ops.cast(image, "float32")
    x = embed((pixels - BGR_MEAN.astype(np.float32)) / BGR_STD.astype(np.float32))
    kernel, bias = (weights[f"embeddings.patch_embeddings.projection.{part}"] for part in ("weight", "bias"))
    embed.set_weights([kernel[:, ::-1].transpose(2, 3, 1, 0), bias])
    x = ops.pad(ops.reshape(x, (-1, GRID[0] * GRID[1], WIDTH)), [(0, 0), (1, 0), (0, 0)]) + _resize_positions(weights)
    for index in range(BLOCK_COUNT):
        x = _apply_block(x, weights, f"encoder.layer.{index}")
    return keras.Model(image, ops.cast(_apply_norm(x, weights, "layernorm")[:, 1:], "float16"))


def _apply_block(x: Any, weights: Weights, prefix: str) -> Any:
    def apply_dense(name: str, x: Any, gain: Any = 1) -> Any:
        kernel, bias = weights[f"{prefix}.{name}.weight"].T * gain, weights[f"{prefix}.{name}.bias"] * gain
        output = (layer := layers.Dense(len(bias)))(x)
        layer.set_weights([kernel, bias])
        return output

    def project_heads(name: str, x: Any, gain: float = 1) -> Any:
        shape = -1, x.shape[1], HEAD_COUNT, WIDTH // HEAD_COUNT
        return ops.transpose(ops.reshape(apply_dense(f"attention.attention.{name}", x, gain), shape), (0, 2, 1, 3))

    y = _apply_norm(x, weights, f"{prefix}.norm1")
    query, key = project_heads("query", y, (HEAD_COUNT / WIDTH) ** 0.5), project_heads("key", y)
    attention = ops.softmax(ops.matmul(query, ops.transpose(key, (0, 1, 3, 2))))
    y = ops.reshape(ops.transpose(ops.matmul(attention, project_heads("value", y)), (0, 2, 1, 3)), (-1, *x.shape[1:]))
    x += apply_dense("attention.output.dense", y, weights[f"{prefix}.layer_scale1.lambda1"])
    y = ops.gelu(apply_dense("mlp.fc1", _apply_norm(x, weights, f"{prefix}.norm2")), approximate=False)
    return x + apply_dense("mlp.fc2", y, weights[f"{prefix}.layer_scale2.lambda1"])


def _apply_norm(x: Any, weights: Weights, name: str) -> Any:
    output = (layer := layers.LayerNormalization(epsilon=1e-6))(x)
    layer.set_weights([weights[f"{name}.weight"], weights[f"{name}.bias"]])
    return output


def _resize_positions(weights: Weights) -> np.ndarray:
    """Interpolates the position embeddings from the 37×37 patches of pretraining, and adds the class token."""
    first, rest = np.split(weights["embeddings.position_embeddings"][0], [1])
    maps = [cv2.resize(channel, GRID, interpolation=cv2.INTER_CUBIC) for channel in rest.T.reshape(WIDTH, 37, 37)]
    return np.vstack([first + weights["embeddings.cls_token"][0], np.reshape(maps, (WIDTH, -1)).T])
