"""Recognizes DETR-style exports: Hugging Face's, and those of the RT-DETR and D-FINE repositories."""

from pathlib import Path

import msgspec
import numpy as np

from ...schemas.errors import ModelError
from . import layouts
from .class_table import list_class_names
from .layouts import OnnxFormat
from .onnx_graph import SIZE_INPUT, OnnxGraph
from .preprocessing import IMAGENET_MEAN, IMAGENET_STD, Preprocessing, Resize

MODEL_CONFIG_FILE, PROCESSOR_CONFIG_FILE = "config.json", "preprocessor_config.json"
RT_DETR_SIDE_PX = 640


class _ModelConfig(msgspec.Struct):
    id2label: dict[int, str] = {}


class _ProcessorConfig(msgspec.Struct):
    """The fields of a Hugging Face image processor, with the defaults of DETR's."""

    size: int | dict[str, int | None] = 800
    max_size: int | None = None
    pad_size: dict[str, int | None] | None = None
    do_pad: bool = True
    do_rescale: bool = True
    rescale_factor: float = 1 / 255
    do_normalize: bool = True
    image_mean: tuple[float, float, float] = IMAGENET_MEAN
    image_std: tuple[float, float, float] = IMAGENET_STD


def identify_deployed_format(graph: OnnxGraph) -> OnnxFormat | None:
    """Returns the format of a graph that takes `orig_target_sizes`, and gives `boxes`, `scores` and `labels`."""
    indexes = tuple(index for name in ("boxes", "scores", "labels") if (index := graph.find_output(name)) is not None)
    if SIZE_INPUT not in graph.input_shapes or len(indexes) != 3 or not graph.image_shape:
        return None
    height, width = (side or RT_DETR_SIDE_PX for side in graph.image_shape[2:])
    return OnnxFormat(layouts.RT_DETR_DEPLOYED, Preprocessing(Resize.STRETCH, width, height), indexes, ())


def identify_transformers_format(graph: OnnxGraph) -> OnnxFormat | None:
    """Returns the format of a graph that gives `logits` and `pred_boxes`.

    Raises:
        ModelError: A configuration file is malformed, is another model's, or is needed and absent.
    """
    boxes_index, logits_index = graph.find_output("pred_boxes", "boxes"), graph.find_output("logits", "pred_logits")
    if boxes_index is None or logits_index is None:
        return None
    names = (_read_config(graph.path, MODEL_CONFIG_FILE, _ModelConfig) or _ModelConfig()).id2label
    processor = _read_config(graph.path, PROCESSOR_CONFIG_FILE, _ProcessorConfig)
    preprocessing = _get_preprocessing(graph, processor or _ProcessorConfig())
    blank = np.full((preprocessing.height, preprocessing.height, 3), 128, np.uint8)
    outputs = graph.run(preprocessing.prepare_image(blank).tensor)
    logits, boxes = outputs[logits_index][0], outputs[boxes_index][0]
    if logits.ndim != 2 or boxes.shape != (len(logits), 4) or not np.all(np.abs(boxes - 0.5) <= 1):
        return None
    logit_count = logits.shape[1]
    if names and logit_count - len(names) not in (0, 1):
        mismatch = f"{MODEL_CONFIG_FILE} names {len(names)} classes, but the graph has {logit_count} logits"
        raise ModelError(f"{graph.path}: {mismatch}; put this model's own {MODEL_CONFIG_FILE} beside it")
    # In a blank image, a softmax model chooses its last class, "no object". A sigmoid model's logits are all negative.
    chooses_last = (logits.argmax(axis=1) == logit_count - 1) & (logits[:, -1] > 0)
    is_softmax = logit_count > len(names) if names else chooses_last.mean() >= 0.5
    if not (is_softmax or processor):  # RT-DETR takes pixels from 0 to 1, and Deformable DETR normalized ones
        reason = "the graph does not show how its input is normalized"
        raise ModelError(f"{graph.path}: {reason}; put its {PROCESSOR_CONFIG_FILE} and {MODEL_CONFIG_FILE} beside it")
    layout, class_names = (
        layouts.DETR if is_softmax else layouts.RT_DETR,
        list_class_names(names, logit_count - is_softmax),
    )
    return OnnxFormat(layout, preprocessing, (boxes_index, logits_index), class_names)


def _get_preprocessing(graph: OnnxGraph, config: _ProcessorConfig) -> Preprocessing:
    sizes = config.size if isinstance(config.size, dict) else {"shortest_edge": config.size}
    padded = config.pad_size if config.do_pad and config.pad_size else {}
    if sizes.get("height"):
        resize, height, width = Resize.STRETCH, sizes["height"], sizes.get("width")
    elif sizes.get("max_height"):
        resize, height, width = Resize.PAD, padded.get("height", sizes["max_height"]), padded.get("width")
        width = width or sizes.get("max_width")
    else:
        resize, height = Resize.SHORTEST_EDGE, sizes.get("shortest_edge")
        width = sizes.get("longest_edge") or config.max_size or 1333
    assert graph.image_shape
    if all(graph.image_shape[2:]):
        resize, (height, width) = resize if resize is Resize.PAD else Resize.STRETCH, graph.image_shape[2:]
    if not (height and width):
        raise ModelError(f"{graph.path}: its {PROCESSOR_CONFIG_FILE} has an unknown size: {config.size}")
    mean, std = (config.image_mean, config.image_std) if config.do_normalize else ((0, 0, 0), (1, 1, 1))
    return Preprocessing(resize, width, height, None, config.rescale_factor if config.do_rescale else 1, mean, std)


def _read_config[Config](graph_path: Path, name: str, config_type: type[Config]) -> Config | None:
    """Reads the file beside the graph, or above it where that is in `onnx/`, as on the Hugging Face Hub."""
    directory = graph_path.absolute().parent
    candidates = [directory / name, *([directory.parent / name] if directory.name == "onnx" else [])]
    if not (path := next(filter(Path.is_file, candidates), None)):
        return None
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=config_type)
    except (OSError, ValueError) as error:
        raise ModelError(f"{path}: it cannot be read: {error}") from error
