"""Builds tiny ONNX detectors. Each finds the bounding box of the pure red pixels, and writes it in one layout."""

import json

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")

SIDE_PX, CELL_COUNT = 128, 16**2 + 8**2 + 4**2
IMAGENET_RED = (np.array([1, 0, 0]) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
# The pixels must have the value `red`, so a wrong channel order, scale or normalization finds nothing.
FIND_RED = """
    pixels = Cast<to=1>({image}) error = Sub(pixels, red) distance = Abs(error)
    largest = ReduceMax<axes=[0, 1], keepdims=0>(distance) is_red = Less(largest, tolerance) mask = Cast<to=1>(is_red)
    columns = ReduceMax<axes=[0], keepdims=0>(mask) rows = ReduceMax<axes=[1], keepdims=0>(mask)
    found = ReduceMax(rows) left = ArgMax(columns) top = ArgMax(rows)
    corner = Concat<axis=0>(left, top) start = Cast<to=1>(corner) width = ReduceSum(columns) height = ReduceSum(rows)
    size = Concat<axis=0>(width, height) stop = Add(start, size) xyxy = Concat<axis=0>(start, stop)
    center = Mean(start, stop) xywh = Concat<axis=0>(center, size)
    shape = Shape<start=2>(pixels) sides = Gather(shape, xyxy_axes) extent = Cast<to=1>(sides)
    normalized = Div(xywh, extent)
"""


def format_table(name, box, row_count, is_transposed=False):
    """Returns the nodes of a table whose first row is `box` and `values` if red was found. Others are `background`."""
    return f"""
        {name}_row = Concat<axis=0>({box}, values) {name}_change = Sub({name}_row, background)
        {name}_weight = Mul(first_of_{row_count}, found) {name}_delta = Mul({name}_weight, {name}_change)
        {name}_rows = Add(background, {name}_delta)
        {name} = Transpose<perm=[0, {"2, 1" if is_transposed else "1, 2"}]>({name}_rows)
    """


def save_graph(path, signature, nodes, constants, metadata=None):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> detector {signature} {{ {nodes} }}')
    for name, value in constants.items():
        array = np.asarray(value)
        array = array if name.endswith(("_axes", "_sizes")) else array.astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.helper.set_model_props(model, {key: str(value) for key, value in (metadata or {}).items()})
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path)
    return path


def get_constants(row_count, values, background, red=(1, 0, 0)):
    return {
        "red": np.reshape(red, (1, 3, 1, 1)),
        "tolerance": 0.4 * np.ptp(red),
        "xyxy_axes": [1, 0, 1, 0],
        f"first_of_{row_count}": np.eye(row_count, 1)[None],
        "values": values,
        "background": background,
    }


# Each layout's box format, row count, values after the box (class 1 at 0.9), background row and transposition.
YOLO_LAYOUTS = {
    "v5": ("xywh", 3 * CELL_COUNT, [0.95, 0.1, 0.9 / 0.95], [4, 4, 9, 9, 0.001, 0.5, 0.5], False),
    "v5-one-class": ("xywh", 3 * CELL_COUNT, [0.9, 1], [4, 4, 9, 9, 0.001, 1], False),
    "v8": ("xywh", CELL_COUNT, [0.1, 0.9], [4, 4, 9, 9, 0.001, 0.001], True),
    "v8-pose": ("xywh", CELL_COUNT, [0.1, 0.9, 50, 60], [4, 4, 9, 9, 0.001, 0.001, 50, 60], True),
    "end-to-end": ("xyxy", 300, [0.9, 1], [4, 4, 9, 9, 0.001, 0], False),
    "nms": ("xyxy", 300, [0.9, 1], [0, 0, 0, 0, 0, 0], False),
    "rt-detr": ("normalized", 300, [0.9, 1], [0.5, 0.5, 0.1, 0.1, 0.001, 0], False),
    "rt-detr-scores": ("normalized", 300, [0.1, 0.9], [0.5, 0.5, 0.1, 0.1, 0.001, 0.001], False),
}


@pytest.fixture
def write_yolo(tmp_path):
    def write(layout="v8", names=("swimmer", "boat"), shape=(1, 3, SIDE_PX, SIDE_PX), dtype="float", **metadata):
        box, row_count, values, background, is_transposed = YOLO_LAYOUTS[layout]
        nodes = FIND_RED.format(image="images") + format_table("table", box, row_count, is_transposed)
        nodes += f"output0 = Cast<to={10 if dtype == 'float16' else 1}>(table)"
        signature = f"({dtype}[{', '.join(map(str, shape))}] images) => ({dtype}[?, ?, ?] output0)"
        metadata |= {"names": dict(enumerate(names))} if names else {}
        return save_graph(
            tmp_path / "best.onnx", signature, nodes, get_constants(row_count, values, background), metadata
        )

    return write


@pytest.fixture
def write_detr(tmp_path):
    def write(layout, configs=None, extra_input=""):
        inputs, red = f"float[batch, 3, height, width] pixel_values {extra_input}", (1, 0, 0)
        outputs, split = "float[1, 100, ?] logits, float[1, 100, 4] pred_boxes", "pred_boxes, logits"
        nodes, box = FIND_RED.format(image="pixel_values"), "normalized"
        if layout == "softmax":
            values, background, red = np.log([0.05, 0.9, 0.05]), [-9, -9, 5], IMAGENET_RED
        elif layout == "sigmoid":
            values, background = [-3, np.log(9)], [-7, -7]
        else:
            values, background, box, split = [0.9, 1], [0.001, 0], "scaled", "boxes, score_column, label_column"
            inputs = "float[1, 3, 96, 128] pixel_values, int64[1, 2] orig_target_sizes"
            outputs = "int64[1, 100] labels, float[1, 100, 4] boxes, float[1, 100] scores"
            nodes += """target = Cast<to=1>(orig_target_sizes) pair = Squeeze(target)
                scale = Concat<axis=0>(pair, pair) fractions = Div(xyxy, extent) scaled = Mul(fractions, scale)"""
        nodes += format_table("table", box, 100) + f"{split} = Split<axis=2>(table, split_sizes)"
        if layout == "deployed":
            nodes += """ scores = Squeeze(score_column, last_axes) label_values = Squeeze(label_column, last_axes)
                labels = Cast<to=7>(label_values)"""
        constants = get_constants(100, values, [0.5, 0.5, 0.6, 0.6, *background], red)
        constants |= {"split_sizes": [4, 1, 1] if layout == "deployed" else [4, len(values)], "last_axes": [2]}
        for name, config in (configs or {}).items():
            (tmp_path / name).write_text(json.dumps(config))
        return save_graph(tmp_path / "onnx" / "model.onnx", f"({inputs}) => ({outputs})", nodes, constants)

    return write


@pytest.fixture
def write_graph(tmp_path):
    return lambda signature, nodes: save_graph(tmp_path / "other.onnx", signature, nodes, {})


@pytest.fixture(scope="session")
def draw_sea():
    def draw(width, height, *boxes):
        """Returns textured water with a pure red rectangle at each of `boxes`, which are x1, y1, x2, y2."""
        image = np.random.default_rng(0).integers(-25, 25, (height, width, 1)) + np.array([130, 100, 60])
        for left, top, right, bottom in boxes:
            image[top:bottom, left:right] = 0, 0, 255
        return image.astype(np.uint8)

    return draw
