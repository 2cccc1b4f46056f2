"""Renders a classifier's saliency and feature maps for one tile."""

import cv2
import keras
import numpy as np
import tensorflow as tf

from ...paper.detection import compute_score
from ...regions import PUBLISHED_THRESHOLDS
from ..datasets.contact_sheet import render_sheet

MAPS_PER_LAYER = 8  # shown for each layer
LAYER_PREFIXES = ("edges", "code", "decoded", "pair_", *(f"conv_pw_{n}_relu" for n in (1, 3, 5, 11)))


def compute_saliency(network: keras.Model, gray: np.ndarray) -> np.ndarray:
    """Returns the absolute gradient of the logit with respect to each pixel."""
    normalized = network.get_layer("normalised").output
    # No gradient passes the cast from bytes, so it is taken just after.
    pixels = tf.convert_to_tensor(keras.Model(network.input, normalized)(gray[None, ..., None]))
    with tf.GradientTape() as tape:
        tape.watch(pixels)
        logit = keras.Model(normalized, network.output)(pixels)
    return np.abs(np.asarray(tape.gradient(logit, pixels)))[0, ..., 0]


def render_explanation(network: keras.Model, gray: np.ndarray) -> tuple[float, np.ndarray]:
    """Returns the tile's score, and a BGR contact sheet of its saliency and feature maps."""
    batch = gray[None, ..., None]
    score = compute_score(np.asarray(network(batch)))
    heatmap = cv2.applyColorMap(
        _normalize_to_uint8(cv2.GaussianBlur(compute_saliency(network, gray), (0, 0), 1.5)), cv2.COLORMAP_INFERNO
    )
    overlay = cv2.addWeighted(cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR), 0.5, heatmap, 0.7, 0)
    canny = cv2.Canny(gray, PUBLISHED_THRESHOLDS.canny_low, PUBLISHED_THRESHOLDS.canny_high)
    rows = [(f"score {score:.2f}: tile, Canny edges, saliency, both", [gray, canny, heatmap, overlay])]
    for name, maps in _compute_feature_maps(network, batch).items():
        top_indices = np.argsort(-maps.std(axis=(0, 1)))[:MAPS_PER_LAYER]
        height, width, count = maps.shape
        caption = f"{name}: {len(top_indices)} of {count} maps, {width} x {height}"
        rows.append((caption, [_normalize_to_uint8(maps[..., index]) for index in top_indices]))
    return score, render_sheet(rows)


def _compute_feature_maps(network: keras.Model, batch: np.ndarray) -> dict[str, np.ndarray]:
    # MobileNet is a model within the model.
    if backbone := next((layer for layer in network.layers if isinstance(layer, keras.Model)), None):
        return _compute_feature_maps(backbone, np.asarray(network.get_layer("normalised")(batch.astype(np.float32))))
    selected_layers = [layer for layer in network.layers if layer.name.startswith(LAYER_PREFIXES)]
    outputs = keras.Model(network.input, {layer.name: layer.output for layer in selected_layers})(batch)
    return {layer.name: np.asarray(outputs[layer.name])[0] for layer in selected_layers}


def _normalize_to_uint8(values: np.ndarray) -> np.ndarray:
    return (255 * (values - values.min()) / max(float(np.ptp(values)), 1e-12)).astype(np.uint8)
