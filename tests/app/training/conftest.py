"""Tiny photo sets that a network learns in a few steps: rippled water, with or without a bright hull."""

import gc
import json
import shutil

import cv2
import numpy as np
import pytest

from seaspot.app.cli import main
from seaspot.models.training.datasets.coco import read_coco

SMALL_MODEL_FLAGS = ["--factor", "1", "--pairs", "3", "--batch-images", "8", "--peak-rate", "0.004"]


def draw_photo(seed, box=None, size=(320, 200)):
    random = np.random.default_rng(seed)
    swell = cv2.resize(random.uniform(50, 110, (3, 4, 3)), size)
    bgr = (swell + random.normal(0, 2, (*size[::-1], 1))).astype(np.uint8)
    if box:
        cv2.rectangle(bgr, box, (245, 245, 245), cv2.FILLED)
    return bgr


def write_classes(directory, count):
    for offset, name in ((0, "ships"), (500, "sea")):
        (directory / name).mkdir()
        for n in range(count):
            box = (40 + 4 * n, 30 + 7 * n, 190, 50) if name == "ships" else None
            cv2.imwrite(str(directory / name / f"{n:02}.jpg"), draw_photo(offset + n, box))
    return ["--positive", directory / "ships", "--negative", directory / "sea"]


def write_coco(directory, groups=4, each=2, seed=0):
    (directory / "images").mkdir(parents=True)
    coco = {"images": [], "annotations": [], "categories": [{"id": 7, "name": "Ship"}]}
    for n in range(groups * each):
        box, name = (16 + 8 * n, 20 + 4 * n, 64, 32), f"flight{n // each}_{n}.png"
        cv2.imwrite(str(directory / "images" / name), draw_photo(seed + n, box, (384, 256)))
        coco["images"].append({"id": n, "file_name": name, "width": 384, "height": 256, "group": f"flight{n // each}"})
        coco["annotations"].append({"id": n, "image_id": n, "category_id": 7, "bbox": box})
    (directory / "labels.json").write_text(json.dumps(coco))
    return coco


def write_yolo(coco, directory):
    shutil.copytree(coco / "images", directory / "images")
    (directory / "labels").mkdir()
    (directory / "data.yaml").write_text("names: [swimmer, boat]")
    for photo in read_coco(coco):
        box = photo.labels[0].box
        fractions = np.divide([*box.center, box.width, box.height], [384, 256] * 2)
        (directory / "labels" / photo.name).with_suffix(".txt").write_text(f"1 {' '.join(map(str, fractions))}\n")


@pytest.fixture(scope="session", autouse=True)
def freeze_garbage_collector():
    """Keras collects garbage before each network, and would walk all of TensorFlow's and Beam's modules each time."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def factory():
    """The functions above, for tests that need input of their own."""
    return type(
        "Make", (), {"photo": draw_photo, "classes": write_classes, "coco": write_coco, "small": SMALL_MODEL_FLAGS}
    )


@pytest.fixture(scope="session")
def run_cli():
    return lambda *args: main([str(arg) for arg in args])


@pytest.fixture
def run_rejected(run_cli, capsys):
    """Runs a command that must end with status 2, and returns its one line of error."""

    def run(*args):
        capsys.readouterr()
        assert run_cli(*args) == 2
        last = capsys.readouterr().err.splitlines()[-1]
        assert last.startswith("seaspot: ")
        return last

    return run


@pytest.fixture(scope="session")
def class_dataset(tmp_path_factory, run_cli):
    """A dataset of twelve photos of each class, in three folds."""
    directory = tmp_path_factory.mktemp("halves")
    assert run_cli("dataset", *write_classes(directory, 12), "--folds", 3, "--out", directory / "dataset") == 0
    return directory / "dataset"


@pytest.fixture(scope="session")
def annotated_dataset(tmp_path_factory, run_cli):
    """A dataset of a COCO set and a YOLO set, in four folds."""
    directory = tmp_path_factory.mktemp("boxed")
    write_coco(directory / "lake")
    write_coco(directory / "bay", groups=2, each=1, seed=100)
    write_yolo(directory / "bay", directory / "yolo" / "bay")
    sets = [directory / "lake", directory / "yolo" / "bay", "--group", "flight[0-9]+"]
    assert run_cli("dataset", "--boxed", *sets, "--folds", 4, "--tiles", 2, "--out", directory / "dataset") == 0
    return directory / "dataset"


@pytest.fixture(scope="session")
def fusion_model(class_dataset, run_cli):
    """A fusion classifier, validated on two folds."""
    output_directory = class_dataset.parent / "fusion & co"
    assert (
        run_cli(
            "train", class_dataset, "--out", output_directory, "--validate", "0,1", "--epochs", 5, *SMALL_MODEL_FLAGS
        )
        == 0
    )
    return output_directory
