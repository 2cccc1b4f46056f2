"""The fusion network: a Sobel stage and an encoder-decoder. It sees every pixel and proposes objects."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops
from scipy.signal import convolve2d

from ....schemas.model_card import NetworkRole
from ..outputs import FUSION_STRIDE, OBJECTS, PATCH_BYTES
from .layers import apply_conv_block, apply_object_head, upsample

LUMA_BYTES = FUSION_STRIDE**2


def build_fusion_network(sobel: bool = True) -> keras.Model:
    """Maps 8×8 patches of YUV 4:2:0 bytes to an object map with one cell for each patch.

    Each output position holds 2×2 cells, because upsampling once more would cost a quarter of the run time.
    """
    patches = keras.Input((None, None, PATCH_BYTES), dtype="uint8", name="patches")
    # The batch normalization replaces a pass to rescale the pixels.
    stem = SobelStem(64, sobel)(ops.cast(patches, "float32"))
    stride_8 = layers.ReLU()(layers.BatchNormalization(momentum=0.98)(stem))
    stride_16 = apply_conv_block(apply_conv_block(apply_conv_block(stride_8, 32, 1), 32, 4, stride=2), 32)
    stride_32 = apply_conv_block(apply_conv_block(stride_16, 64, stride=2), 64)
    decoded = apply_conv_block(upsample(apply_conv_block(stride_32, 32, 1)) + stride_16, 32)
    return keras.Model(
        patches, {OBJECTS: apply_object_head(apply_conv_block(decoded, 64, 1), 4)}, name=NetworkRole.FUSION.value
    )


class SobelStem(layers.Layer):
    """A 1×1 convolution over patches. With `sobel`, 16 of its filters are fixed Sobel filters."""

    def __init__(self, filters: int, sobel: bool) -> None:
        super().__init__()
        self._fixed = _build_sobel_filters()[:, : None if sobel else 0]
        self._learned = self.add_weight((PATCH_BYTES, filters - self._fixed.shape[1]), "glorot_uniform")
        # A patch's mean brightness and color vary far more than its texture, and undamped would dominate the gradient.
        plane = np.concatenate([np.zeros(LUMA_BYTES), np.tile([1, 2], LUMA_BYTES // 4)])
        same_plane = (plane[:, None] == plane).astype(np.float32)
        mean_filter = same_plane / same_plane.sum(0)
        self._damping = np.eye(len(plane), dtype=np.float32) - mean_filter * np.where(plane, 0.5, 0.85)

    def call(self, x: Any) -> Any:
        learned = ops.matmul(ops.cast(self._damping, x.dtype), self._learned)
        filters: Any = ops.concatenate([ops.cast(self._fixed, x.dtype), learned], 1)
        return ops.conv(x, filters[None, None])


def _build_sobel_filters() -> np.ndarray:
    """Horizontal and vertical luma gradients of both signs, at the center of each quadrant of a patch."""
    horizontal = convolve2d([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], np.ones((2, 2))) / 32
    kernels = horizontal, -horizontal, horizontal.T, -horizontal.T
    quadrants = np.eye(6)[:4].reshape(4, 3, 2)
    return np.array([np.kron(quadrant, kernel).ravel() for quadrant in quadrants for kernel in kernels]).T
