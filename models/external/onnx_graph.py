"""Runs any ONNX graph that takes an image, on the CPU."""

import threading
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...schemas.errors import ModelError
from ..runtime.engine import load_openvino

MASK_INPUT, SIZE_INPUT = "pixel_mask", "orig_target_sizes"

Shape = tuple[int | None, ...]  # None for a dynamic dimension


class OnnxGraph:
    """A graph whose weights are in its file, or in files of the same directory. Several threads may run it."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        if not path.is_file():
            raise ModelError(f"{path}: no such file")
        try:
            self._graph = load_openvino().read_model(path)
        except RuntimeError as error:
            raise ModelError(f"{path}: it cannot be read as ONNX: {summarize_error(error)}") from error
        self.input_shapes = {port.any_name: _get_shape(port) for port in self._graph.inputs}
        self.output_names: list[set[str]] = [port.names for port in self._graph.outputs]

    @cached_property
    def metadata(self) -> dict[str, str]:
        """The file's `metadata_props`."""
        if not self._graph.has_rt_info("framework"):
            return {}
        return {key: str(value) for key, value in self._graph.get_rt_info("framework").value.items()}

    @property
    def image_shape(self) -> Shape | None:
        """The shape of the input that takes float RGB planes. None unless every other input is a known one."""
        ports = [port for port in self._graph.inputs if port.any_name not in (MASK_INPUT, SIZE_INPUT)]
        if len(ports) != 1 or not ports[0].element_type.is_real():
            return None
        shape = _get_shape(ports[0])
        return shape if len(shape) == 4 and shape[1] in (3, None) else None

    def find_output(self, *names: str) -> int | None:
        """Returns the index of the first output that has any of `names`."""
        return next((index for index, known in enumerate(self.output_names) if known.intersection(names)), None)

    def describe_shapes(self) -> str:
        inputs, outputs = (
            ", ".join(f"{port.any_name} {port.partial_shape} {port.element_type.get_type_name()}" for port in ports)
            for ports in (self._graph.inputs, self._graph.outputs)
        )
        return f"inputs {inputs}; outputs {outputs}"

    def run(self, tensor: np.ndarray) -> list[np.ndarray]:
        """Returns the outputs for `tensor`, of shape (1, 3, height, width). It is repeated to fill a fixed batch."""
        height, width = tensor.shape[2:]
        inputs = []
        for port in self._graph.inputs:
            value, sizes = {
                MASK_INPUT: (1, (1, height, width)),
                SIZE_INPUT: ((width, height), (1, 2)),
            }.get(port.any_name, (tensor, tensor.shape))
            shape = [fixed or size for fixed, size in zip(_get_shape(port), sizes, strict=False)]
            inputs.append(np.ascontiguousarray(np.broadcast_to(value, shape), port.element_type.to_dtype()))
        with self._lock:
            return list(self._request.infer(inputs, share_inputs=True).to_tuple())

    @cached_property
    def _request(self) -> Any:
        # OpenVINO would choose bfloat16 where the CPU has it, in which a coordinate over 512 has steps of 4 px.
        options = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        return load_openvino().compile_model(self._graph, "CPU", options).create_infer_request()


def summarize_error(error: RuntimeError) -> str:
    """Returns the cause in an OpenVINO error, without the source locations that precede it."""
    lines = (line.strip() for line in str(error).splitlines())
    return " ".join(line for line in lines if line and not line.startswith(("Exception from", "Check '")))[:300]


def _get_shape(port: Any) -> Shape:
    shape = port.partial_shape
    return () if shape.rank.is_dynamic else tuple(size.get_length() if size.is_static else None for size in shape)
