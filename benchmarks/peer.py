"""Times the baseline: YOLO26n's network alone, with random weights, at 1088×1920 in ONNX Runtime at full precision."""

import os
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np

INPUT_SHAPE = 1088, 1920
EXPORT_PROGRAM = f"""from ultralytics import YOLO
YOLO("yolo26n.yaml").export(format="onnx", imgsz={INPUT_SHAPE}, simplify=False)"""

GPU_PROGRAM = f"""import time, torch
from ultralytics import YOLO
network = YOLO("yolo26n.yaml").model.fuse(verbose=False).eval().half().cuda()
images = torch.rand(16, 3, *{INPUT_SHAPE}).half().cuda()
with torch.inference_mode():
    for run_count in (10, 50):  # the first pass warms it up
        start_s = time.perf_counter()
        for _ in range(run_count):
            network(images)
        torch.cuda.synchronize()
print(run_count * len(images) / (time.perf_counter() - start_s))"""


def export_peer_graph(work_directory: Path, python: Path | None) -> Path:
    """Returns the path of the cached ONNX graph. Ultralytics is AGPL, so it runs in a separate environment."""
    if not (path := work_directory / "yolo26n.onnx").exists():
        if not python and not (python := work_directory / "peer" / "bin" / "python").exists():
            subprocess.run([sys.executable, "-m", "venv", work_directory / "peer"], check=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", "ultralytics", "onnx"], check=True)
        _run_program(EXPORT_PROGRAM, work_directory, python)
    return path


def measure_peer_gpu_fps(work_directory: Path, python: Path) -> float:
    """Returns the rate in half precision, in PyTorch, of 1080p frames that are on the GPU already."""
    return float(_run_program(GPU_PROGRAM, work_directory, python).split()[-1])


def _run_program(program: str, work_directory: Path, python: Path) -> bytes:
    settings = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(work_directory)}
    return subprocess.check_output([python.absolute(), "-c", program], cwd=work_directory, env=os.environ | settings)


def measure_peer_fps(graph: Path, run_count: int = 30) -> float:
    """Returns the best rate of 1080p frames, with one thread for each core that this process may use.

    The first runs can be three times as slow, and a median would flatter every ratio to it.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cv2.getNumberOfCPUs()
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    images, durations_s = np.random.default_rng(0).random((1, 3, *INPUT_SHAPE), np.float32), []
    for _ in range(run_count):
        start_s = time.perf_counter()
        session.run(None, {"images": images})
        durations_s.append(time.perf_counter() - start_s)
    return 1 / min(durations_s)
