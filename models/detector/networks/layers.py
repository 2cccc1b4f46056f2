"""Building blocks that the networks share."""

from typing import Any

import keras
from keras import layers

from ..outputs import CHANNEL_COUNT

BACKBONE_PREFIX = "backbone."  # of a pretrained layer's name, before its name in the published weights
PRIOR_LOGIT = -5.0  # initial objectness: nearly every cell is background


def apply_conv_block(
    x: Any,
    filters: int | None,
    kernel: int = 3,
    stride: int = 1,
    relu: bool = True,
    names: tuple[str | None, str | None] = (None, None),
) -> Any:
    """Applies a convolution, batch normalization and ReLU. `filters=None` makes the convolution depthwise."""
    if stride > 1 and kernel > 2:
        x = layers.ZeroPadding2D((kernel - 1) // 2)(x)  # "same" would pad one side only
    options: dict[str, Any] = {"padding": "valid" if stride > 1 else "same", "use_bias": False, "name": names[0]}
    if filters is None:
        x = layers.DepthwiseConv2D(kernel, stride, **options)(x)
    else:
        x = layers.Conv2D(filters, kernel, stride, **options)(x)
    x = layers.BatchNormalization(momentum=0.98, epsilon=1e-5, name=names[1])(x)
    return layers.ReLU()(x) if relu else x


def upsample(x: Any) -> Any:
    return layers.UpSampling2D(interpolation="bilinear")(x)


def apply_object_head(x: Any, cell_count: int = 1) -> Any:
    """Predicts `cell_count` cells of an object map at each position of `x`."""
    bias: Any = keras.initializers.Constant(([PRIOR_LOGIT] + [0.0] * (CHANNEL_COUNT - 1)) * cell_count)  # pyright: ignore[reportArgumentType]
    kernel: Any = keras.initializers.RandomNormal(stddev=0.02)
    head = layers.Conv2D(
        cell_count * CHANNEL_COUNT, 1, kernel_initializer=kernel, bias_initializer=bias, dtype="float32"
    )
    return head(x)


def get_backbone_names(convolution: str, normalization: str) -> tuple[str, str]:
    """Returns the layer names of a block that has these names in the published weights."""
    return BACKBONE_PREFIX + convolution, BACKBONE_PREFIX + normalization


def freeze_backbone_layers(network: keras.Model, published_prefixes: tuple[str, ...]) -> keras.Model:
    for layer in network.layers:
        layer.trainable = not layer.name.startswith(tuple(BACKBONE_PREFIX + name for name in published_prefixes))
    return network
