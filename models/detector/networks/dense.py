"""The dense detector: MobileNetV4-Conv-Small, a feature pyramid, and heads for objects and surfaces."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from ....schemas.model_card import NetworkRole
from ..outputs import OBJECTS, SURFACES
from .layers import apply_conv_block, apply_object_head, freeze_backbone_layers, get_backbone_names, upsample

BACKBONE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
FROZEN_LAYERS = "conv_stem", "bn1", "blocks.0."  # they detect edges and colors, and are the costliest to train
BGR_MEAN, BGR_STD = np.array([103.53, 116.28, 123.675]), np.array([57.375, 57.12, 58.395])

# Universal inverted bottlenecks: first depthwise kernel, middle depthwise kernel (0 for none), expanded channels.
STRIDE_16_BLOCKS = (5, 5, 192), (0, 3, 192), (0, 3, 192), (0, 3, 192), (0, 3, 192), (3, 0, 384)
STRIDE_32_BLOCKS = (3, 3, 576), (5, 5, 512), (0, 5, 512), (0, 5, 384), (0, 3, 512), (0, 3, 512)


def build_dense_detector() -> keras.Model:
    """Maps a BGR image to an object map at stride 4, and a map of water, land, sky and vessel logits at stride 8."""
    image = keras.Input((None, None, 3), dtype="uint8", name="image")
    normalize = layers.Rescaling((1 / BGR_STD).tolist(), (-BGR_MEAN / BGR_STD).tolist(), dtype="float32")
    stride_4, stride_8, stride_16, stride_32 = _apply_backbone(normalize(ops.cast(image, "float32")))
    x = apply_conv_block(stride_32, 96, 1)
    x = apply_conv_block(upsample(x) + apply_conv_block(stride_16, 96, 1), 96)
    x = apply_conv_block(upsample(apply_conv_block(x, 64, 1)) + apply_conv_block(stride_8, 64, 1), 64)
    # At stride 4, batch normalization would cost a tenth of a training step on a CPU.
    x = upsample(apply_conv_block(x, 32)) + layers.Conv2D(32, 1)(stride_4)
    x = layers.Conv2D(48, 3, padding="same", activation="relu")(x)
    surfaces = _build_surface_head()([stride_8, stride_16, stride_32])
    outputs = {OBJECTS: apply_object_head(x), SURFACES: surfaces}
    network = keras.Model(image, outputs, name=NetworkRole.DENSE.value)
    return freeze_backbone_layers(network, FROZEN_LAYERS)


def _build_surface_head() -> keras.Model:
    """Maps the backbone's features to surface logits, with the context of the whole image."""
    stride_8, stride_16, stride_32 = features = [keras.Input((None, None, count)) for count in (64, 96, 128)]
    x = apply_conv_block(apply_conv_block(stride_32, 96, 1), 48)
    x += layers.Conv2D(48, 1)(layers.GlobalAveragePooling2D(keepdims=True)(x))
    x = apply_conv_block(upsample(x) + apply_conv_block(stride_16, 48, 1), 48)
    x = apply_conv_block(upsample(apply_conv_block(x, 24)) + apply_conv_block(stride_8, 24, 1), 24, 1)
    return keras.Model(features, layers.Conv2D(4, 1, dtype="float32")(x), name=SURFACES)


def _apply_backbone(x: Any) -> list[Any]:
    x = apply_conv_block(x, 32, 3, 2, names=get_backbone_names("conv_stem", "bn1"))
    levels = []
    for stage, widths in enumerate(((32, 32), (96, 64))):
        for index, (filters, kernel, stride) in enumerate(zip(widths, (3, 1), (2, 1), strict=True)):
            prefix = f"blocks.{stage}.{index}"
            x = apply_conv_block(
                x, filters, kernel, stride, names=get_backbone_names(f"{prefix}.conv", f"{prefix}.bn1")
            )
        levels.append(x)
    for stage, filters, blocks in ((2, 96, STRIDE_16_BLOCKS), (3, 128, STRIDE_32_BLOCKS)):
        for index, block in enumerate(blocks):
            x = _apply_bottleneck(x, f"blocks.{stage}.{index}", filters, 1 if index else 2, block)
        levels.append(x)
    return levels


def _apply_bottleneck(x: Any, prefix: str, filters: int, stride: int, block: tuple[int, int, int]) -> Any:
    def get_names(part: str) -> tuple[str, str]:
        return get_backbone_names(f"{prefix}.{part}.conv", f"{prefix}.{part}.bn")

    first_kernel, middle_kernel, expanded = block
    y = apply_conv_block(x, None, first_kernel, relu=False, names=get_names("dw_start")) if first_kernel else x
    y = apply_conv_block(y, expanded, 1, names=get_names("pw_exp"))
    y = apply_conv_block(y, None, middle_kernel, stride, names=get_names("dw_mid")) if middle_kernel else y
    y = apply_conv_block(y, filters, 1, relu=False, names=get_names("pw_proj"))
    return x + y if stride == 1 else y
