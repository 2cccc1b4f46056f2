"""Checks external models against their own libraries, and on real video.

    python benchmarks/external_models.py DIR [--clip DJI_0915_0013_40m.mp4 [--seconds N]]

DIR holds the output of external_export.py. Each export must give its library's best boxes in the photo. With --clip,
`seaspot scan --model` must also find the boat with DIR/detr; the clip's boxes are in the CSV file beside it.
"""

import argparse
import csv
import json
import sys
import tempfile
from pathlib import Path

import av
import cv2
import numpy as np

import seaspot
from seaspot.app.cli import main
from seaspot.models.external.onnx_detector import OnnxDetector, identify_format
from seaspot.models.ops.boxes import compute_iou
from seaspot.schemas.detection import Box

MIN_IOU, MAX_SCORE_ERROR = 0.95, 0.03


def compare_boxes(expected: list, xyxy: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """Returns the lowest IoU of an expected box with its match, and the largest difference in score."""
    boxes, expected_boxes = (
        [Box(left, top, right - left, bottom - top) for left, top, right, bottom in corners]
        for corners in (xyxy, [box for _, box in expected])
    )
    iou, errors = compute_iou(expected_boxes, boxes), np.abs(np.subtract.outer([row[0] for row in expected], scores))
    matches = np.arange(len(expected)), (iou - errors).argmax(axis=1)
    return iou[matches].min(), errors[matches].max()


def check_export(directory: Path) -> bool:
    reference, path = json.loads((directory / "expected.json").read_text()), directory / "model.onnx"
    image, onnx_format = cv2.imread(reference["photo"]), identify_format(path)
    limits = np.tile(image.shape[1::-1], 2)
    expected = [(score, np.clip(box, 0, limits)) for score, box in reference["boxes"]]
    expected = [(score, box) for score, box in expected if min(box[2:] - box[:2]) > 0]
    xyxy, scores, _ = OnnxDetector(path, onnx_format).predict(image)
    iou, error = compare_boxes(expected, xyxy.clip(0, limits), scores)
    print(f"{directory.name}: {onnx_format.layout.name}, {len(expected)} boxes, IoU >= {iou:.3f}, scores ± {error:.3f}")
    if directory.name == "detr":  # its weights are trained, so its boxes must also survive YUV 4:2:0 and tiling
        detections, confident = seaspot.Detector(path).detect(reference["photo"]), [r for r in expected if r[0] > 0.5]
        detector_iou, detector_error = compare_boxes(confident, detections.xyxy, detections.scores)
        print(f"  through Detector: {len(confident)} boxes, IoU >= {detector_iou:.3f}, scores ± {detector_error:.3f}")
        iou = min(iou, detector_iou)
    return iou >= MIN_IOU and error <= MAX_SCORE_ERROR


def check_clip(clip: Path, seconds: float, model: Path) -> bool:
    with clip.with_suffix(".csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == "boat"]
    boats = {int(row["frame"]): Box(*(float(row[name]) for name in Box._fields)) for row in rows}
    with tempfile.TemporaryDirectory() as directory:
        copy_start(clip, short_clip := Path(directory, "clip.mp4"), seconds)
        mission = Path(directory, "mission")
        main(["scan", str(short_clip), "--model", str(model), "--fps", "2", "--out", str(mission)])
        kinds = {contact.id: contact.kind for contact in seaspot.open_mission(mission).read_contacts()}
        tracks = np.loadtxt(mission / "tracks" / "clip.txt", delimiter=",", ndmin=2)
    for contact_id, kind in kinds.items():
        rows = [row for row in tracks if row[1] == contact_id and row[0] in boats]
        iou = np.mean([compute_iou([Box(*row[2:6])], [boats[row[0]]]).item() for row in rows] or [0])
        print(f"contact {contact_id}: {kind}, mean IoU {iou:.2f} with the labelled boat in {len(rows)} frames")
        if iou >= 0.5:
            return True
    return False


def copy_start(source: Path, target: Path, seconds: float) -> None:
    with av.open(source) as reader, av.open(target, "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in reader.demux(video=0):
            if packet.dts is not None and packet.dts * packet.time_base < seconds:
                packet.stream = stream
                writer.mux(packet)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--clip", type=Path)
    parser.add_argument("--seconds", type=float, default=2)
    args = parser.parse_args()
    results = [check_export(path.parent) for path in sorted(args.directory.glob("*/expected.json"))]
    if args.clip:
        results.append(check_clip(args.clip, args.seconds, args.directory / "detr" / "model.onnx"))
    sys.exit(0 if results and all(results) else "FAILED")
