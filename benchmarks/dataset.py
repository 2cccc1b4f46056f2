"""Times `seaspot dataset` on generated photos, against a plain OpenCV loop that writes the same records.

    python benchmarks/dataset.py [PHOTOS]

Times are CPU time. It needs about 2 GB of disk, and Linux or macOS to read peak memory.
"""

import contextlib
import hashlib
import io
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import numpy as np

from seaspot.app.console.tensorflow_logging import load_tensorflow

CLASSES = ("negative", "positive")
REPRESENTATIONS = ("rgb", "grey", "edges")


def generate_photos(directory: Path, count: int) -> None:
    """Writes `count` 640×360 JPEGs of rippled water, half of them with a hull."""
    random = np.random.default_rng(0)
    ripples = cv2.GaussianBlur(random.normal(0, 60, (720, 1280)).astype(np.float32), (0, 0), 1.5)
    for index in range(count):
        swell = cv2.resize(random.uniform(40, 160, (3, 4, 3)).astype(np.float32), (640, 360))
        top, left = random.integers(360), random.integers(640)
        bgr = cv2.convertScaleAbs(swell + ripples[top : top + 360, left : left + 640, None])
        if index % 2:
            cv2.rectangle(bgr, (int(left) // 2, int(top) // 2, 240, 70), (235, 235, 235), cv2.FILLED)
        (directory / CLASSES[index % 2]).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(directory / CLASSES[index % 2] / f"{index:06}.jpg"), bgr)


def run_plain_loop(photo_directory: Path, output_directory: Path) -> dict[str, Any]:
    load_tensorflow()
    import tensorflow as tf

    start_s = time.process_time()
    darken = (255 * np.linspace(0, 1, 256) ** (1 / 0.6)).round().astype(np.uint8)
    for representation in REPRESENTATIONS:
        (output_directory / representation).mkdir(parents=True)
    writers = {
        representation: tf.io.TFRecordWriter(str(output_directory / representation / "all.tfrecord"))
        for representation in REPRESENTATIONS
    }
    for positive, source in enumerate(CLASSES):
        for index, path in enumerate(sorted((photo_directory / source).iterdir())):
            resized = cv2.resize(cv2.imread(str(path)), (256, 128), interpolation=cv2.INTER_AREA)
            for part, half in enumerate((resized[:, :128], resized[:, 128:])):
                blurred, darkened = cv2.GaussianBlur(half, (0, 0), 1.1), cv2.LUT(half, darken)
                for variant, bgr in (("plain", half), ("blurred", blurred), ("darkened", darkened)):
                    gray = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
                    example = tf.train.Example()
                    features = example.features.feature
                    for name, number in (("positive", positive), ("fold", index % 6), ("part", part)):
                        features[name].int64_list.value.append(number)
                    for name, text in (("source", source), ("photo", path.name), ("variant", variant)):
                        features[name].bytes_list.value.append(text.encode())
                    for representation, pixels in zip(
                        REPRESENTATIONS, (bgr, gray, cv2.Canny(gray, 250, 300)), strict=True
                    ):
                        features["png"].bytes_list.value[:] = [cv2.imencode(".png", pixels)[1].tobytes()]
                        writers[representation].write(example.SerializeToString(deterministic=True))
    for writer in writers.values():
        writer.close()
    return {"writing_s": time.process_time() - start_s} | _summarize_records(output_directory)


def run_dataset_command(photo_directory: Path, output_directory: Path) -> dict[str, Any]:
    from seaspot.app.cli import main

    load_tensorflow()
    from seaspot.pipelines import dataset

    measurements, write_images = {}, dataset.write_images

    def time_write_images(*arguments: Any) -> Any:
        start_s = time.process_time()
        result = write_images(*arguments)
        measurements["writing_s"] = time.process_time() - start_s
        return result

    with mock.patch.object(dataset, "write_images", time_write_images), contextlib.redirect_stdout(io.StringIO()):
        assert (
            main(["dataset", *(f"--{name}={photo_directory / name}" for name in CLASSES), f"--out={output_directory}"])
            == 0
        )
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (
        measurements
        | {"total_s": time.process_time(), "peak_gb": peak_bytes / 1e9}
        | _summarize_records(output_directory)
    )


def _summarize_records(output_directory: Path) -> dict[str, Any]:
    """Returns the record count of each representation, and an order-independent digest of all records."""
    from seaspot.connectors.storage.filesystem import read_records

    digests = {
        representation: [
            hashlib.sha1(record).digest()
            for path in (output_directory / representation).iterdir()
            for record in read_records(str(path))
        ]
        for representation in REPRESENTATIONS
    }
    combined_digest = hashlib.sha1(
        b"".join(digest for representation in REPRESENTATIONS for digest in sorted(digests[representation]))
    )
    return {
        "images": [len(digests[representation]) for representation in REPRESENTATIONS],
        "digest": combined_digest.hexdigest(),
    }


def _run_in_subprocess(job: Any, photo_directory: Path) -> dict[str, Any]:
    with (
        tempfile.TemporaryDirectory() as output_directory,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        measurements = pool.submit(job, photo_directory, Path(output_directory)).result()
    print(job.__name__, photo_directory.name, json.dumps(measurements), flush=True)
    return measurements


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 6172
    with tempfile.TemporaryDirectory() as temp_directory:
        small_directory, large_directory = Path(temp_directory, "tenth"), Path(temp_directory, "whole")
        generate_photos(small_directory, count // 10)
        generate_photos(large_directory, count)
        small, large = (
            _run_in_subprocess(run_dataset_command, small_directory),
            _run_in_subprocess(run_dataset_command, large_directory),
        )
        plain = _run_in_subprocess(run_plain_loop, large_directory)
    checks = {
        f"{6 * count:,} images in each representation": large["images"] == [6 * count] * 3,
        "the same records as the plain loop": large["digest"] == plain["digest"],
        f"writing takes {(ratio := large['writing_s'] / plain['writing_s']):.2f} times the plain loop": ratio <= 2,
        f"peak memory is {large['peak_gb']:.2f} GB": large["peak_gb"] < 3,
        f"ten times the photos take {(growth := large['total_s'] / small['total_s']):.1f} times as long": growth <= 10,
    }
    for check, passed in checks.items():
        print("ok  " if passed else "FAIL", check)
    sys.exit(not all(checks.values()))
