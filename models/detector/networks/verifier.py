"""The verifier: the first five blocks of ResNet-18, and a head that classifies the object at the center of a crop."""

from typing import Any

import keras
from keras import layers, ops

from ....schemas.model_card import NetworkRole
from ..crops import VERIFIER_SIDE_PX
from ..outputs import CHANNEL_COUNT
from .layers import apply_conv_block, freeze_backbone_layers, get_backbone_names

BACKBONE = "timm/resnet18.a1_in1k"
# They detect edges and colors, which a few hundred sea photos could only make worse.
FROZEN_LAYERS = "conv1", "bn1", "layer1"
BLOCKS = ("layer1.0", 64), ("layer1.1", 64), ("layer2.0", 128), ("layer2.1", 128), ("layer3.0", 256)
OUTPUT_COUNT = CHANNEL_COUNT + 1  # stored verifiers have one more output than is read


def build_verifier() -> keras.Model:
    """Maps a BGR crop to a score, box deltas and a kind."""
    crop = keras.Input((VERIFIER_SIDE_PX, VERIFIER_SIDE_PX, 3), dtype="uint8", name="crop")
    x = layers.Rescaling(1 / 57.6, -114 / 57.6)(ops.cast(crop, "float32"))
    x = apply_conv_block(x, 64, 7, 2, names=get_backbone_names("conv1", "bn1"))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    for name, filters in BLOCKS:
        x = _apply_residual_block(x, filters, name)
    # Flattening keeps the spatial layout, which tells the central object from its neighbor.
    x = layers.Dense(96, "relu")(layers.Dropout(0.2)(layers.Flatten()(apply_conv_block(x, 64, 1))))
    prediction = layers.Dense(OUTPUT_COUNT, dtype="float32", kernel_initializer="zeros")(x)
    return freeze_backbone_layers(keras.Model(crop, prediction, name=NetworkRole.VERIFIER.value), FROZEN_LAYERS)


def _apply_residual_block(x: Any, filters: int, name: str) -> Any:
    def get_names(convolution: str, normalization: str) -> tuple[str, str]:
        return get_backbone_names(f"{name}.{convolution}", f"{name}.{normalization}")

    stride = filters // x.shape[-1]
    y = apply_conv_block(x, filters, stride=stride, names=get_names("conv1", "bn1"))
    y = apply_conv_block(y, filters, relu=False, names=get_names("conv2", "bn2"))
    if stride > 1:
        x = apply_conv_block(x, filters, 1, stride, relu=False, names=get_names("downsample.0", "downsample.1"))
    return layers.ReLU()(x + y)
