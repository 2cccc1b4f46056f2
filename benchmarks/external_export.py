"""Exports other libraries' detectors to ONNX, with the boxes that each library finds in a photo.

    python benchmarks/external_export.py PHOTO DIR NAME...

Run it in an environment of its own, with torch, torchvision, transformers, timm, onnx and onnxscript, and for the YOLO
names with ultralytics, which is AGPL. It does not import seaspot: external_models.py reads what it writes to DIR/NAME.
`detr` is facebook/detr-resnet-50. The others have seeded random weights, which test a layout just as well.
"""

import argparse
import json
import os
import shutil
from pathlib import Path

import torch
from PIL import Image

BOX_COUNT = 5  # the best are kept
TRANSFORMERS_NAMES = "detr", "rt-detr", "d-fine"
ULTRALYTICS_EXPORTS = {
    "yolo11": ("yolo11n.yaml", {}),
    "yolov8-dynamic": ("yolov8n.yaml", {"dynamic": True}),
    "yolo11-half": ("yolo11n.yaml", {"quantize": 16}),
    "yolo11-nms": ("yolo11n.yaml", {"nms": True, "conf": 0.01, "batch": 2}),
    "yolo11-segment": ("yolo11n-seg.yaml", {}),
    "yolov10": ("yolov10n.yaml", {"nms": False}),
}


def export_transformers(name: str, photo: Path, directory: Path) -> tuple[list, list]:
    import transformers

    image = Image.open(photo).convert("RGB")
    if name == "detr":
        processor = transformers.AutoImageProcessor.from_pretrained("facebook/detr-resnet-50")
        model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    else:
        processor = transformers.RTDetrImageProcessor(size={"height": 320, "width": 320})
        config_type = transformers.RTDetrConfig if name == "rt-detr" else transformers.DFineConfig
        config = config_type(id2label={0: "swimmer", 1: "boat"}, decoder_layers=2)
        model = transformers.AutoModelForObjectDetection.from_config(config)
        randomize_weights(model, processor(image, return_tensors="pt").pixel_values)
    pixels = processor(image, return_tensors="pt").pixel_values
    with torch.no_grad():
        outputs = model.eval()(pixels)
    result = processor.post_process_object_detection(outputs, 0.0, [(image.height, image.width)])[0]
    processor.save_pretrained(directory)
    model.config.save_pretrained(directory)
    axes = {"pixel_values": {0: "batch_size", 2: "height", 3: "width"}} if name == "detr" else None
    names = {"input_names": ["pixel_values"], "output_names": ["logits", "pred_boxes"]}
    torch.onnx.export(model, (pixels,), directory / "model.onnx", dynamo=False, dynamic_axes=axes, **names)
    return result["boxes"].tolist(), result["scores"].tolist()


def export_ultralytics(name: str, photo: Path, directory: Path) -> tuple[list, list]:
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(directory))  # no telemetry
    import ultralytics
    from torchvision.transforms.functional import to_tensor

    config, options = ULTRALYTICS_EXPORTS[name]
    model = ultralytics.YOLO(config)
    randomize_weights(model.model, to_tensor(Image.open(photo).convert("RGB").resize((320, 320)))[None])
    model.model.pt_path = str(directory / "model.pt")
    shutil.move(model.export(format="onnx", imgsz=320, simplify=False, **options), path := directory / "model.onnx")
    result = ultralytics.YOLO(str(path))(
        [str(photo)] * options.get("batch", 1), conf=0.01, imgsz=320, iou=0.5, agnostic_nms=True
    )[0]
    return result.boxes.xyxy.tolist(), result.boxes.conf.tolist()


def randomize_weights(model: torch.nn.Module, pixels: torch.Tensor) -> None:
    """Makes the outputs depend on the image: a new network's activations vanish, and its heads start at zero."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.constant_(module.weight, 0.3)  # at 1, rounding errors grow with each layer
        elif isinstance(module, torch.nn.Conv2d) and module.bias is not None:
            torch.nn.init.normal_(module.weight, std=0.3)
            torch.nn.init.constant_(module.bias, -4.0)
    model.eval()
    for module in model.modules():
        module.training = isinstance(module, torch.nn.BatchNorm2d)
    with torch.no_grad():
        model(pixels)
    model.eval()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("names", nargs="+", choices=[*TRANSFORMERS_NAMES, *ULTRALYTICS_EXPORTS])
    args = parser.parse_args()
    for name in args.names:
        torch.manual_seed(0)
        (directory := args.directory / name).mkdir(parents=True, exist_ok=True)
        export = export_transformers if name in TRANSFORMERS_NAMES else export_ultralytics
        boxes, scores = export(name, args.photo, directory)
        best = sorted(zip(scores, boxes, strict=True), reverse=True)[:BOX_COUNT]
        (directory / "expected.json").write_text(json.dumps({"photo": str(args.photo.resolve()), "boxes": best}))
