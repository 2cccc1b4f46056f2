"""Runs one of the detector's networks, or a classifier, in Keras, on a GPU if there is one."""

import functools
import importlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import keras
import numpy as np
from keras import ops

from ...schemas.model_card import ModelCard, NetworkRole
from ..detector.config import DetectorConfig
from ..detector.networks.dense import build_dense_detector
from ..detector.networks.fusion import build_fusion_network
from ..detector.networks.verifier import build_verifier
from ..detector.outputs import CHANNEL_COUNT, SCORE
from ..ops.probability import logit
from ..paper.loader import load_classifier
from .dynamic_batching import DynamicBatchingEngine
from .engine import BatchOutputs
from .keras_weights import load_weights

MAX_COPIED_CELL_COUNT = 1024  # of one tile's object map; a 1080p frame has 32,640


class KerasEngine(DynamicBatchingEngine):
    """Computes in half precision. Some batches are built and copied while another runs.

    The fusion network's object map is thresholded on the device, and only its best cells are copied to the host. A cell
    that is not copied is below the model's lowest `min_score`, and gets a logit of minus infinity.
    """

    max_batch_size, max_batch_bytes = 16, 13_000_000  # four 1080p frames
    thread_count = 4

    def __init__(self, directory: Path, role: NetworkRole) -> None:
        super().__init__()
        policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy("mixed_float16")
        try:
            self._network = _load_network(directory, role)
        finally:
            keras.config.set_dtype_policy(policy)
        self._min_logit = _read_min_logit(directory) if role == NetworkRole.FUSION else None
        self._predict = _compile_function(self._compute_outputs)

    def _get_padded_size(self, input_count: int) -> int:
        return 4 ** math.ceil(math.log(input_count, 4))  # each new batch size takes seconds to compile

    def _run_batch(self, batch: np.ndarray) -> BatchOutputs:
        outputs, best_cells = self._predict(batch)
        if best_cells:
            is_complete, indexes, cells = map(_copy_to_host, best_cells)
            if is_complete:
                return _scatter_cells(indexes, cells, tuple(outputs.shape))
        return cast(BatchOutputs, keras.tree.map_structure(_copy_to_host, outputs))

    def _compute_outputs(self, batch: Any) -> tuple[Any, tuple]:
        outputs = self._network(batch, training=False)
        if len(tensors := keras.tree.flatten(outputs)) == 1:
            outputs = tensors[0]
        return outputs, () if self._min_logit is None else _select_best_cells(outputs, self._min_logit)


def _read_min_logit(directory: Path) -> float:
    config = DetectorConfig.from_card(ModelCard.load(directory))
    return float(logit(min(config.photo.min_score, config.video.min_score)))


def _select_best_cells(object_maps: Any, min_logit: float) -> tuple[Any, Any, Any]:
    """Returns whether each map's best cells include all that reach `min_logit`, and their indexes and channels."""
    cells: Any = ops.reshape(object_maps, (object_maps.shape[0], -1, CHANNEL_COUNT))
    logits, count = cells[..., SCORE], min(MAX_COPIED_CELL_COUNT, cells.shape[1])
    indexes = cast(tuple, ops.top_k(logits, count, sorted=False))[1]
    is_complete = ops.less_equal(ops.max(ops.count_nonzero(logits >= min_logit, axis=1)), count)
    return is_complete, indexes, ops.take_along_axis(cells, ops.expand_dims(indexes, 2), axis=1)


def _scatter_cells(indexes: np.ndarray, cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    object_maps = np.zeros(shape, cells.dtype).reshape(len(cells), -1, CHANNEL_COUNT)
    object_maps[..., SCORE] = -np.inf
    object_maps[np.arange(len(cells))[:, None], indexes] = cells
    return object_maps.reshape(shape)


def _copy_to_host(tensor: Any) -> np.ndarray:
    return np.asarray(ops.convert_to_numpy(tensor))


def _compile_function(function: Callable) -> Callable:
    """Returns a thread-safe `function` whose outputs stay on the device. `predict_on_batch` would copy them all."""
    backend = importlib.import_module(keras.config.backend())
    match keras.config.backend():
        case "tensorflow":
            uses_xla = bool(backend.config.list_logical_devices("GPU"))
            traced = backend.function(function, autograph=False, jit_compile=uses_xla)
            # Each shape is traced explicitly, as TensorFlow warns when calls cause it.
            get_graph = functools.cache(lambda shape: traced.get_concrete_function(backend.TensorSpec(shape, "uint8")))
            return lambda batch: get_graph(batch.shape)(batch)
        case "jax":
            return backend.jit(function)
        case _:
            return backend.inference_mode()(function)


def _load_network(directory: Path, role: NetworkRole) -> keras.Model:
    if role == NetworkRole.CLASSIFIER:
        return load_classifier(directory)
    if role == NetworkRole.FUSION:
        return load_weights(build_fusion_network(**ModelCard.load(directory).architecture), directory)
    return load_weights(build_verifier() if role == NetworkRole.VERIFIER else build_dense_detector(), directory)
