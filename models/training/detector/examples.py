"""Generates blocks of training examples. It runs in worker processes, so it does not import Keras."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ....schemas.detection import Box
from ....schemas.image import YuvImage
from ...detector.crops import Crop, flip_prediction
from ...detector.outputs import DENSE_STRIDE, FUSION_STRIDE
from ...runtime.engine import build_batch, get_onnx_engine
from ...simulation.sampling import Rng, sample_choice
from ..augmentation.geometric import Canvas
from .mining import propose_boxes
from .overview_sampler import sample_overview
from .sampler import Sampler
from .targets import encode_crop_target, encode_targets

Block = dict[str, np.ndarray]  # each array has one row for each example

FUSION_MAX_SIZE_PX = 76  # a larger object is found on a coarser pyramid level
TILES_PER_OVERVIEW = 3
MIN_CANDIDATE_SCORE = 0.04
MAX_CROPS_PER_CLASS = 3  # from one sample, so that a crowded one does not fill the block


@dataclass(frozen=True)
class TileExamples:
    """Samples with their target maps, for the fusion network."""

    sampler: Sampler

    def __call__(self, rng: Rng, count: int) -> Block:
        return _encode_maps("tile", [self.sampler.sample(rng) for _ in range(count)], FUSION_STRIDE, FUSION_MAX_SIZE_PX)


@dataclass(frozen=True)
class SceneExamples:
    """Each example is one overview and TILES_PER_OVERVIEW unrelated tiles, for the dense detector."""

    sampler: Sampler

    def __call__(self, rng: Rng, count: int) -> Block:
        canvases = [self.sampler.sample(rng) for _ in range(count * TILES_PER_OVERVIEW)]
        tiles = _encode_maps("tile", canvases, DENSE_STRIDE, math.inf)
        overviews = [sample_overview(rng, self.sampler) for _ in range(count)]
        grouped = {name: array.reshape(count, -1, *array.shape[1:]) for name, array in tiles.items()}
        return grouped | _encode_maps("overview", overviews, DENSE_STRIDE, math.inf)


def _encode_maps(name: str, canvases: Sequence[Canvas], stride: int, max_size_px: float) -> Block:
    targets = [encode_targets(canvas, stride, max_size_px) for canvas in canvases]
    return {name: np.stack([canvas.bgr for canvas in canvases]), f"{name}_target": np.array(targets, np.float16)}


@dataclass(frozen=True)
class CropExamples:
    """Crops of a fusion network's proposals, for the verifier: half positives and half negatives."""

    sampler: Sampler
    fusion_graph: bytes

    def __call__(self, rng: Rng, count: int) -> Block:
        negatives, positives = [], []
        while min(len(negatives), len(positives)) < count // 2:
            examples = list(self._sample_crops(rng, self.sampler.sample(rng)))
            negatives += [example for example in examples if not example[1][0]][:MAX_CROPS_PER_CLASS]
            positives += [example for example in examples if example[1][0]][:MAX_CROPS_PER_CLASS]
        crops, targets = zip(*negatives[: count // 2], *positives[: count // 2], strict=True)
        return {"crop": build_batch(crops), "target": np.stack(targets)}

    def _sample_crops(self, rng: Rng, canvas: Canvas) -> Iterator[tuple[Crop, np.ndarray]]:
        image = YuvImage.from_bgr(canvas.bgr)
        boxes = propose_boxes(image, get_onnx_engine(self.fusion_graph), MIN_CANDIDATE_SCORE)[:20]
        if not boxes:  # a barely trained fusion network proposes nothing, and the block would never get its negatives
            boxes.append(Box.from_center(*rng.uniform(0.2, 0.8, 2) * image.width, *[rng.uniform(8, 60)] * 2))
        if canvas.labels and rng.random() < 0.4:  # at inference, the second crop is of the refined box
            boxes.insert(0, sample_choice(rng, canvas.labels).box)
        for proposed in boxes:
            sides, shift, growth = np.array(proposed[2:]), rng.normal(0, 0.05, 2), np.exp(rng.normal(0, 0.12, 2))
            box, is_flipped = Box.from_center(*(proposed.center + shift * sides), *(sides * growth)), rng.random() < 0.5
            if (target := encode_crop_target(box, canvas)) is not None:
                yield Crop(image, box, is_flipped), flip_prediction(target) if is_flipped else target
