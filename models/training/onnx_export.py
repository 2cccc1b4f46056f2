"""Writes a Keras network into a model directory, as Keras weights and as an ONNX graph for the CPU."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx

from ..runtime.keras_weights import load_weights, save_weights

MIN_COMPRESSED_SIZE = 30_000  # values; smaller tensors are not worth their rounding error
QUANTIZED_OPERATORS = ["Conv", "Add"]
# With a step of exactly 1, OpenVINO would not see that the first layers are in 8 bits.
PIXEL_RANGE = {"rmin": np.float32(0), "rmax": np.float32(255.1)}


def export_network(
    network: keras.Model, directory: Path, calibration_batches: Iterable[np.ndarray] | None = None
) -> None:
    """Writes both files. With `calibration_batches`, which set each layer's range, the graph computes in 8 bits."""
    directory.mkdir(parents=True, exist_ok=True)
    save_weights(network, directory)
    load_weights(network, directory)  # as rounded, so that both forms start from the same weights
    graph = to_onnx(network)
    stored = _convert_to_float16(graph) if calibration_batches is None else _quantize_int8(graph, calibration_batches)
    (directory / f"{network.name}.onnx").write_bytes(stored.SerializeToString())


def to_onnx(network: keras.Model) -> onnx.ModelProto:
    call = tf.function(lambda *batches: network(keras.tree.pack_sequence_as(network.input, batches), training=False))
    signature = [tf.TensorSpec(tensor.shape, tensor.dtype, tensor.name) for tensor in network.inputs]
    model, _ = tf2onnx.convert.from_function(call, signature, opset=17)
    _fix_resize_factors(model, network)
    return model


def _fix_resize_factors(model: onnx.ModelProto, network: keras.Model) -> None:
    """Keras computes each upsampled size at run time, and a constant factor is faster."""
    sizes = {tuple(layer.size) for layer in network.layers if isinstance(layer, keras.layers.UpSampling2D)}
    resizes = [node for node in model.graph.node if node.op_type == "Resize"]
    if sizes != {(2, 2)} or not resizes:
        return
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([1, 1, 2, 2], np.float32), "twice"))
    for node in resizes:
        node.input[:] = [node.input[0], "", "twice"]
    terminal_names = ([tensor.name for tensor in tensors] for tensors in (model.graph.input, model.graph.output))
    model.CopyFrom(
        onnx.utils.Extractor(model).extract_model(*terminal_names)
    )  # drops the nodes that are no longer read


def _quantize_int8(model: onnx.ModelProto, calibration_batches: Iterable[np.ndarray]) -> onnx.ModelProto:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import; it would otherwise send telemetry
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

    feeds = ({model.graph.input[0].name: batch} for batch in calibration_batches)
    cast = {node.output[0] for node in model.graph.node if node.op_type == "Cast"}
    pixels = [node.output[0] for node in model.graph.node if node.op_type == "Transpose" and node.input[0] in cast]

    class FeedReader(CalibrationDataReader):
        def get_next(self) -> Any:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as temp_directory:
        quantize_static(
            model,
            path := Path(temp_directory, "graph.onnx"),
            FeedReader(),
            op_types_to_quantize=QUANTIZED_OPERATORS,
            per_channel=True,
            reduce_range=True,  # CPUs without VNNI overflow on weights that use all 8 bits
            activation_type=QuantType.QUInt8,
            extra_options={
                "OpTypesToExcludeOutputQuantization": QUANTIZED_OPERATORS,
                "TensorQuantOverrides": {name: [PIXEL_RANGE] for name in pixels},
                "CalibMovingAverage": True,  # one outlier batch must not coarsen a whole range
            },
        )
        return onnx.load(path)


def _convert_to_float16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Halves the file's size. The casts are folded when it is loaded."""
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims) >= MIN_COMPRESSED_SIZE:
            name, values = tensor.name, onnx.numpy_helper.to_array(tensor)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}_half"))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    return model
