"""Runs a network. An engine takes inputs that may differ in shape, and returns their outputs in order."""

import functools
import itertools
import math
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import cv2
import numpy as np

CORES = min(cv2.getNumberOfCPUs(), 8)
STATIC_SHAPE_MIN_USE_COUNT = 100  # before that, compiling a shape would cost more than it has saved
MAX_STATIC_SHAPES = 16
CONVERTER = "openvino.tools.ovc"

_IMPORT_LOCK = threading.Lock()

Shape = tuple[int, ...]
BatchOutputs = np.ndarray | dict[str, np.ndarray]


class NetworkInput(Protocol):
    @property
    def shape(self) -> Shape: ...

    def write_to(self, buffer: np.ndarray) -> None:
        """Writes the input's bytes into its slice of a batch."""
        ...


def build_batch(inputs: Sequence[NetworkInput], padded_size: int = 0) -> np.ndarray:
    batch = np.empty((padded_size or len(inputs), *inputs[0].shape), np.uint8)
    batch[len(inputs) :] = 0
    for network_input, buffer in zip(inputs, batch, strict=False):
        network_input.write_to(buffer)
    return batch


Engine = Callable[[Sequence[NetworkInput]], list[Any]]


class BatchingEngine:
    """Runs batches of one shape in parallel, which is faster than splitting each layer between cores."""

    max_batch_size: int
    max_batch_bytes: int
    thread_count = CORES

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(self.thread_count)

    def _get_batch_size(self, shape: Shape) -> int:
        return min(max(self.max_batch_bytes // math.prod(shape), 1), self.max_batch_size)

    def __call__(self, inputs: Sequence[NetworkInput]) -> list[Any]:
        indexes_by_shape: dict[Shape, list[int]] = defaultdict(list)
        for index, network_input in enumerate(inputs):
            indexes_by_shape[network_input.shape].append(index)
        batches = []
        for shape, indexes in indexes_by_shape.items():
            size = self._get_batch_size(shape)
            batches += [indexes[first : first + size] for first in range(0, len(indexes), size)]
        results = self._threads.map(self._run_inputs, ([inputs[index] for index in batch] for batch in batches))
        outputs = dict(zip(itertools.chain(*batches), itertools.chain(*results), strict=True))
        return [outputs[index] for index in range(len(inputs))]

    def _run_inputs(self, inputs: Sequence[NetworkInput]) -> list[Any]:
        outputs = self._run_batch(build_batch(inputs, self._get_padded_size(len(inputs))))
        if isinstance(outputs, dict):
            return [{name: array[index] for name, array in outputs.items()} for index in range(len(inputs))]
        return list(outputs[: len(inputs)])

    def _get_padded_size(self, input_count: int) -> int:
        return input_count

    def _run_batch(self, batch: np.ndarray) -> BatchOutputs:
        raise NotImplementedError


class OnnxEngine(BatchingEngine):
    """Runs an ONNX graph on the CPU with OpenVINO, in batches that fit a core's cache.

    Each input gives a dictionary of `output_names`, or without them the graph's only output.
    """

    max_batch_bytes = 1_100_000

    def __init__(self, graph: bytes, output_names: tuple[str, ...] = ()) -> None:
        super().__init__()
        self._graph = _read_graph(graph)
        self._output_indexes = {name: self._graph.get_result_index(self._graph.output(name)) for name in output_names}
        self._dynamic = _CompiledGraph(self._graph)
        self._static: dict[Shape, _CompiledGraph] = {}
        self._use_counts: Counter[Shape] = Counter()
        self._compile_lock = threading.Lock()
        self._accepts_any_size = self._graph.inputs[0].partial_shape[1].is_dynamic
        self.max_batch_size = 1 if self._accepts_any_size else 5  # each batch size is one more shape to compile

    def _run_batch(self, batch: np.ndarray) -> BatchOutputs:
        results = (self._get_compiled(batch.shape) if self._accepts_any_size else self._dynamic)(batch)
        return {name: results[index] for name, index in self._output_indexes.items()} or results[0]

    def _get_compiled(self, shape: Shape) -> "_CompiledGraph":
        """Video repeats a few shapes, and a graph with a static shape is up to twice as fast."""
        with self._compile_lock:
            self._use_counts[shape] += 1
            if self._use_counts[shape] == STATIC_SHAPE_MIN_USE_COUNT:
                if len(self._static) == MAX_STATIC_SHAPES:
                    del self._use_counts[oldest := next(iter(self._static))], self._static[oldest]
                (graph := self._graph.clone()).reshape({0: shape})
                self._static[shape] = _CompiledGraph(graph)
            return self._static.get(shape, self._dynamic)


def _read_graph(graph: bytes) -> Any:
    if b"location" in graph:  # the key by which ONNX names another file as weights, which OpenVINO would read
        raise RuntimeError("the graph refers to external data files")
    return load_openvino().read_model(graph)


class _CompiledGraph:
    """A compiled graph that several threads may run at once."""

    def __init__(self, graph: Any) -> None:
        options = {"NUM_STREAMS": CORES, "INFERENCE_NUM_THREADS": CORES, "ENABLE_CPU_PINNING": False}
        self._model = load_openvino().compile_model(graph, "CPU", options)  # in bfloat16, on CPUs that have it
        self._local = threading.local()

    def __call__(self, batch: np.ndarray) -> Any:
        if not hasattr(self._local, "request"):
            self._local.request = self._model.create_infer_request()
        return self._local.request.infer([batch], share_inputs=True)


get_onnx_engine = functools.lru_cache(maxsize=4)(OnnxEngine)  # a scan asks again for each batch of files


@functools.cache
def load_openvino() -> Any:
    with _IMPORT_LOCK:
        # The model converter sends telemetry when it is imported. OpenVINO works without it if the import fails.
        converter = sys.modules.setdefault(CONVERTER, None)  # pyright: ignore[reportArgumentType]
        import openvino

        if converter is None:
            del sys.modules[CONVERTER]
        # Two threads that create their first tensors at the same time would deadlock.
        _ = openvino.Tensor(np.zeros(1, np.uint8), shared_memory=True).data
    return openvino.Core()
