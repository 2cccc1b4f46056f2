"""The Keras model that is optimized: augmentation on the device, a network, and its loss."""

from typing import Any, cast

import keras
import numpy as np
from keras import ops

from ...detector.outputs import CHANNEL_COUNT, DENSE_STRIDE, FUSION_STRIDE, OBJECTS, OFFSET, SURFACE_STRIDE, SURFACES
from .losses import compute_object_loss, compute_surface_loss, compute_verifier_loss
from .targets import SURFACE_INDEX, TARGET_CHANNEL_COUNT

BGR_TO_YUV = np.array([[0.098, 0.504, 0.257], [0.439, -0.291, -0.148], [-0.071, -0.368, 0.439]], np.float32)  # BT.601
YUV_OFFSET = np.array([16, 128, 128], np.float32)
# Of the object loss and the surface loss. A tile has too little context to tell sand from turbid water.
TILE_WEIGHTS, OVERVIEW_WEIGHTS = (1.0, 0.6), (0.55, 3.0)


class Objective(keras.Model):
    """Maps a batch of examples to one loss for each."""

    def __init__(self, network: keras.Model, seed: int, name: str | None = None) -> None:
        super().__init__(name=name or network.name, dtype="float32", autocast=False)
        self.network = network
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.built = True

    def augment(self, image: Any, target: Any) -> tuple[Any, Any, Any]:
        """Returns luma, chroma and the target.

        A sample is replayed several times, at a random index of the batch, so it is seen in both orientations.
        """
        bgr = self._jitter_colors(ops.cast(_flip_first_half(image), "float32"))
        return *_to_yuv420(bgr), _flip_target(target)

    def _jitter_colors(self, bgr: Any) -> Any:
        def sample_normal(channel_count: int, deviation: float) -> Any:
            shape = (ops.shape(bgr)[0], 1, 1, channel_count)
            return keras.random.normal(shape, stddev=deviation, seed=self.seed_generator)

        gray = ops.mean(bgr, -1, keepdims=True)
        bgr = gray + (bgr - gray) * ops.exp(sample_normal(1, 0.15))
        bgr = 128 + (bgr - 128) * ops.exp(sample_normal(1, 0.1))
        return ops.clip(bgr * ops.exp(sample_normal(3, 0.03) + sample_normal(1, 0.08)), 0, 255)


class FusionObjective(Objective):
    def call(self, batch: dict[str, Any], training: bool = False) -> Any:
        luma, chroma, target = self.augment(batch["tile"], batch["tile_target"])
        patches = [_split_patches(luma, FUSION_STRIDE), _split_patches(chroma, FUSION_STRIDE // 2)]
        objects = self.network(_to_bytes(ops.concatenate(patches, -1)), training=training)[OBJECTS]
        return compute_object_loss(target, _unpack_cells(objects), FUSION_STRIDE)


class VerifierObjective(Objective):
    def call(self, batch: dict[str, Any], training: bool = False) -> Any:
        crops = _to_bytes(self._jitter_colors(ops.cast(_flip_first_half(batch["crop"]), "float32")))
        return compute_verifier_loss(_flip_target(batch["target"]), self.network(crops, training=training))


class DenseObjective(Objective):
    """The dense detector's loss on overviews and tiles.

    The two have different statistics, so the last phase freezes batch normalization, to match inference.
    """

    def __init__(self, network: keras.Model, seed: int, updates_statistics: bool) -> None:
        super().__init__(network, seed, network.name if updates_statistics else f"{network.name}_frozen")
        self.updates_statistics = updates_statistics

    def call(self, batch: dict[str, Any], training: bool = False) -> Any:
        tiles, targets = (ops.reshape(batch[name], (-1, *batch[name].shape[2:])) for name in ("tile", "tile_target"))
        tile_loss = ops.mean(self._evaluate_images(tiles, targets, TILE_WEIGHTS))
        return self._evaluate_images(batch["overview"], batch["overview_target"], OVERVIEW_WEIGHTS) + tile_loss

    def _evaluate_images(self, image: Any, target: Any, weights: tuple[float, float]) -> Any:
        luma, chroma, target = self.augment(image, target)
        outputs = self.network(_to_bgr(luma, chroma), training=self.updates_statistics)
        step = SURFACE_STRIDE // DENSE_STRIDE
        object_loss = compute_object_loss(target, outputs[OBJECTS], DENSE_STRIDE)
        surface_loss = compute_surface_loss(target[:, 1::step, 1::step, SURFACE_INDEX], outputs[SURFACES])
        return weights[0] * object_loss + weights[1] * surface_loss


def _flip_first_half(batch: Any, signs: Any = None) -> Any:
    """Mirrors images or maps, and multiplies channels by `signs`. A crop's target has channels only."""
    first, second = cast(list, ops.split(batch, 2))
    first = ops.flip(first, 2) if len(batch.shape) > 2 else first
    return ops.concatenate([first if signs is None else first * signs, second])


def _flip_target(target: Any) -> Any:
    signs = np.where(np.arange(TARGET_CHANNEL_COUNT) == OFFSET.start, -1, 1).astype(np.float32)
    return _flip_first_half(ops.cast(target, "float32"), signs)


def _mix_channels(image: Any, matrix: np.ndarray) -> Any:
    """Elementwise, because a GPU's matrix product has too few bits for pixel values."""
    return sum(image[..., index : index + 1] * matrix[:, index] for index in range(3))


def _to_yuv420(bgr: Any) -> tuple[Any, Any]:
    """At inference every image is YUV 4:2:0, so training subsamples the chroma too."""
    yuv = _mix_channels(bgr, BGR_TO_YUV) + YUV_OFFSET
    half = yuv.shape[1] // 2
    return ops.round(yuv[..., :1]), ops.round(ops.mean(ops.reshape(yuv[..., 1:], (-1, half, 2, half, 2, 2)), (2, 4)))


def _to_bgr(luma: Any, chroma: Any) -> Any:
    yuv: Any = ops.concatenate([luma, ops.repeat(ops.repeat(chroma, 2, 1), 2, 2)], -1)
    return _to_bytes(_mix_channels(yuv - YUV_OFFSET, np.linalg.inv(BGR_TO_YUV)))


def _to_bytes(values: Any) -> Any:
    return ops.cast(ops.clip(ops.round(values), 0, 255), "uint8")


def _split_patches(plane: Any, side: int) -> Any:
    count, depth = plane.shape[1] // side, side * plane.shape[3]
    patches = ops.transpose(ops.reshape(plane, (-1, count, side, count, depth)), (0, 1, 3, 2, 4))
    return ops.reshape(patches, (-1, count, count, side * depth))


def _unpack_cells(objects: Any) -> Any:
    count = objects.shape[1]
    cells = ops.transpose(ops.reshape(objects, (-1, count, count, 2, 2 * CHANNEL_COUNT)), (0, 1, 3, 2, 4))
    return ops.reshape(cells, (-1, 2 * count, 2 * count, CHANNEL_COUNT))
