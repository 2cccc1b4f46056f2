"""The fusion classifier and its baselines. Each takes gray tiles as uint8 and returns a logit."""

from typing import Any

import keras
import numpy as np
from keras import layers

from ...schemas.dataset import TILE_PX
from ...schemas.settings.classifier import Architecture

NETWORK_NAME = "classifier"
SOBEL_KERNEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], np.float32)
AUTOENCODER_FILTER_COUNT = 8


def build_classifier(architecture: Architecture, mean: float, deviation: float) -> keras.Model:
    """Builds a classifier. The dataset's `mean` and `deviation` become a layer, so inference normalizes identically."""
    gray = keras.Input((TILE_PX, TILE_PX, 1), dtype="uint8", name="grey")
    x = keras.ops.cast(gray, "float32")
    x = layers.Rescaling(1 / deviation, -mean / deviation, dtype="float32", name="normalised")(x)
    if architecture.network in ("fusion", "sobel"):
        x = _apply_sobel(x)
    if architecture.network == "fusion":
        x = _apply_autoencoder(x, architecture.compression)
    x = (
        _apply_mobilenet(x, architecture.mobilenet_width)
        if architecture.network == "mobilenet"
        else _apply_conv_pool_pairs(x, architecture)
    )
    return keras.Model(gray, layers.Dense(1, dtype="float32", kernel_initializer="zeros")(x), name=NETWORK_NAME)


def _apply_sobel(x: Any) -> Any:
    """Applies the gradient magnitude |dx| + |dy|. Padding comes after it, or the tile's border would be an edge."""
    gradient = layers.Conv2D(2, 3, use_bias=False, trainable=False, dtype="float32")
    gradients = gradient(x)
    gradient.set_weights([np.stack([SOBEL_KERNEL, SOBEL_KERNEL.T], axis=-1)[:, :, None] / 2])
    return layers.ZeroPadding2D(1, name="edges")(keras.ops.sum(keras.ops.abs(gradients), axis=-1, keepdims=True))


def _apply_autoencoder(x: Any, compression: int) -> Any:
    """Applies the encoder-decoder. Two strides of 2 leave 1/16 of the pixels, so code depth sets the compression."""
    downsampling: dict[str, Any] = {
        "kernel_size": 3,
        "strides": 2,
        "padding": "same",
        "kernel_initializer": "he_normal",
    }
    x = layers.Conv2D(AUTOENCODER_FILTER_COUNT, activation="relu", **downsampling)(x)
    x = layers.Conv2D(16 // compression, name="code", **downsampling)(x)
    x = layers.Conv2DTranspose(AUTOENCODER_FILTER_COUNT, 2, 2, activation="relu", kernel_initializer="he_normal")(x)
    return layers.Conv2DTranspose(1, 2, 2, name="decoded")(x)


def _apply_conv_pool_pairs(x: Any, architecture: Architecture) -> Any:
    for index in range(architecture.pairs):
        filters = architecture.factor * 2**index * 8
        x = layers.Conv2D(filters, 3, padding="same", activation=architecture.activation)(x)
        x = layers.MaxPooling2D(name=f"pair_{index}")(x)
    return layers.Flatten()(x)


def _apply_mobilenet(x: Any, width: float) -> Any:
    backbone = keras.applications.MobileNet(x.shape[1:], width, include_top=False, weights=None, pooling="avg")  # pyright: ignore[reportArgumentType]
    for layer in backbone.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.9  # Keras's 0.99 needs thousands of steps before the network works outside training
    return backbone(x)
