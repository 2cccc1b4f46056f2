import json
import shutil
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from apache_beam.io.aws import s3io
from apache_beam.io.aws.clients.s3.fake_client import FakeS3Client

from seaspot.connectors.storage.filesystem import list_files_recursively, read_bytes, write_bytes
from seaspot.models.training.datasets.coco import read_coco
from seaspot.models.training.datasets.errors import InsufficientDataError, InvalidDatasetError
from seaspot.models.training.datasets.folds import assign_folds
from seaspot.models.training.datasets.splits import ImageMetadata, plan_folds
from seaspot.models.training.datasets.tfrecord import Dataset
from seaspot.models.training.datasets.tiles import decode_image
from seaspot.schemas.detection import Box
from seaspot.schemas.labels import Label, PhotoFile


def read_tiles(directory, representation="grey"):
    dataset = Dataset.open(str(directory))
    return list(dataset.read_tiles(dataset.folds, representation))


def round_boxes(photo):
    return replace(photo, labels=tuple(replace(label, box=tuple(np.round(label.box, 6))) for label in photo.labels))


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("representation", ["rgb", "grey", "edges"])
def test_dataset_writes_six_images_per_photo_in_balanced_folds(class_dataset, representation):
    images = read_tiles(class_dataset, representation)
    assert len(images) == json.loads((class_dataset / "manifest.json").read_text())["images"] == 144
    assert set(Counter((tile.source, tile.photo, tile.fold) for tile in images).values()) == {6}
    assert set(Counter((tile.fold, tile.positive) for tile in images).values()) == {24}


def test_dataset_stores_plain_blurred_and_darkened_halves(class_dataset):
    images = {
        (tile.part, tile.variant): decode_image(tile.png)
        for tile in read_tiles(class_dataset, "rgb")
        if (tile.source, tile.photo) == ("positive", "00.jpg")
    }
    whole = cv2.resize(cv2.imread(str(class_dataset.parent / "ships/00.jpg")), (256, 128), interpolation=cv2.INTER_AREA)
    assert np.array_equal(np.hstack([images[0, "plain"], images[1, "plain"]]), whole)
    assert images[0, "darkened"].mean() < images[0, "plain"].mean() - 20
    assert (
        cv2.Laplacian(images[0, "blurred"], cv2.CV_32F).std() < cv2.Laplacian(images[0, "plain"], cv2.CV_32F).std() / 2
    )
    assert cv2.imread(str(class_dataset / "contact-sheet.png")).shape[0] > 6 * 128


def test_manifest_statistics_match_records(class_dataset):
    manifest, images = Dataset.open(str(class_dataset)).manifest, read_tiles(class_dataset)
    gray = np.array([decode_image(tile.png, cv2.IMREAD_GRAYSCALE) for tile in images])
    assert (manifest.grey_mean, manifest.grey_deviation) == pytest.approx((gray.mean(), gray.std()), abs=0.02)
    cell = next(cell for cell in manifest.sweep if (cell.fold, cell.positive, cell.canny_low) == (1, True, 250))
    plain = gray[[(tile.fold, tile.positive, tile.variant) == (1, True, "plain") for tile in images]]
    assert cell.mean == pytest.approx(np.mean([cv2.Canny(image, 250, 300) for image in plain]), abs=1e-3)
    assert cell.mean > 1


def test_dataset_is_deterministic_from_glob_and_on_overwrite(
    class_dataset, annotated_dataset, run_cli, tmp_path, capsys
):
    output_directory = shutil.copytree(annotated_dataset, tmp_path / "again [2]")
    ships, sea = class_dataset.parent / "ships/*.jpg", class_dataset.parent / "sea"
    assert run_cli("dataset", "--positive", ships, "--negative", sea, "--folds", 3, "--out", output_directory) == 0
    assert read_files(output_directory) == read_files(class_dataset)
    assert capsys.readouterr().out.count("picked") == 1


def test_dataset_groups_duplicates_and_lists_unreadable_files(factory, run_cli, tmp_path):
    classes = factory.classes(tmp_path, 4)
    first = tmp_path / "ships/00.jpg"
    shutil.copy(first, tmp_path / "ships/00 copy.JPG")
    cv2.imwrite(
        str(tmp_path / "ships/00 small.png"), cv2.resize(cv2.imread(str(first)), (160, 100), None, 0, 0, cv2.INTER_AREA)
    )
    shutil.copy(first, tmp_path / "sea/mislabelled.jpg")
    (tmp_path / "sea/cut.jpg").write_bytes(first.read_bytes()[:3000])
    (tmp_path / "sea/empty.png").touch()
    (tmp_path / "sea/._00.jpg").write_bytes(b"a Mac's sidecar")
    (output_directory := tmp_path / "sea/out").mkdir()
    shutil.copy(first, output_directory / "contact-sheet.png")
    assert run_cli("dataset", *classes, "--folds", 3, "--out", output_directory) == 3
    folds = {(tile.source[0], tile.photo): tile.fold for tile in read_tiles(output_directory)}
    assert len(folds) == 11
    assert (
        folds["p", "00.jpg"] == folds["p", "00 copy.JPG"] == folds["p", "00 small.png"] == folds["n", "mislabelled.jpg"]
    )
    skipped_paths = [
        json.loads(line)["source"] for line in (output_directory / "skipped.jsonl").read_text().splitlines()
    ]
    assert skipped_paths == [str(tmp_path / "sea/cut.jpg"), str(tmp_path / "sea/empty.png")]


def test_dataset_assigns_coco_and_yolo_folds_by_group(annotated_dataset):
    dataset, given = (
        Dataset.open(str(annotated_dataset)),
        read_coco(annotated_dataset.parent / "lake") + read_coco(annotated_dataset.parent / "bay"),
    )
    expected = assign_folds([(photo.source, photo.group) for photo in given], 4)
    for fold in dataset.folds:
        expected_photos = [photo for photo in given if expected[photo.source, photo.group] == fold]
        assert set(map(round_boxes, dataset.read_photos([fold]))) == set(map(round_boxes, expected_photos))
    assert given[0].labels[0].kind == "boat"
    counts = defaultdict(Counter)
    for tile in read_tiles(annotated_dataset):
        assert tile.fold == expected[tile.source, tile.photo.split("_")[0]]
        assert tile.variant != "plain" or (decode_image(tile.png).max() > 200) == tile.positive
        counts[tile.source, tile.photo][tile.positive] += 1
    assert list(counts.values()) == [{True: 6, False: 6}] * 10


def test_plan_folds_groups_duplicates_and_rejects_set_without_boxes():
    box = (Label(Box(0, 0, 8, 8), "boat"),)
    gray_levels = {"a": 10, "b": 50, "c": 90, "copy of a": 11}
    metadata_items = [
        ImageMetadata(PhotoFile(n, n, "set", n, None, box), 9, 9, bytes([shade] * 256))
        for n, shade in gray_levels.items()
    ]
    folds, skipped = plan_folds(metadata_items, 3)
    assert ([[photo.name for photo in fold] for fold in folds], skipped) == ([["a", "copy of a"], ["b"], ["c"]], [])
    with pytest.raises(InsufficientDataError):
        plan_folds([metadata._replace(photo=replace(metadata.photo, labels=())) for metadata in metadata_items], 3)


def test_interrupted_dataset_has_no_manifest(class_dataset, run_cli, tmp_path, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("seaspot.pipelines.dataset.compute_statistics", raise_interrupt)
    output_directory = shutil.copytree(class_dataset, tmp_path / "out")
    assert (
        run_cli(
            "dataset",
            "--positive",
            class_dataset.parent / "ships",
            "--negative",
            class_dataset.parent / "sea",
            "--out",
            output_directory,
        )
        == 130
    )
    with pytest.raises(InvalidDatasetError):
        Dataset.open(str(output_directory))


def test_dataset_rejects_invalid_input_and_preserves_previous_output(class_dataset, factory, run_rejected, tmp_path):
    classes, output_directory = factory.classes(tmp_path, 2), shutil.copytree(class_dataset, tmp_path / "out")
    assert "too few groups for 6 folds" in run_rejected("dataset", *classes, "--out", output_directory)
    assert "no part of a dataset" in run_rejected("dataset", *classes, "--out", tmp_path)
    assert "unknown option: --fold" in run_rejected("dataset", *classes, "--out", output_directory, "--fold", 2)
    assert "matches no photo" in run_rejected("dataset", *classes, "--out", output_directory, "--group", "DJI")
    assert "under both" in run_rejected(
        "dataset", "--positive", tmp_path / "ships", tmp_path / "sea", *classes[2:], "--out", output_directory
    )
    assert "give both" in run_rejected("dataset", *classes[:2], "--out", output_directory)
    assert "nowhere: no photos here" in run_rejected(
        "dataset", *classes[:3], tmp_path / "nowhere", "--out", output_directory
    )
    for photo in (tmp_path / "sea").iterdir():
        photo.write_text("not a photo")
    assert "none of the negative photos can be read" in run_rejected("dataset", *classes, "--out", output_directory)
    assert read_files(output_directory) == read_files(class_dataset)


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("annotations", {"bbox": [370, 10, 64, 32]}, "flight0_0.png: the box [370, 10, 64, 32] is empty or outside"),
        ("annotations", {"bbox": [10, 10, float("nan"), 32]}, "empty or outside"),
        ("annotations", {"category_id": 3}, "category 3 is missing"),
        ("annotations", {"image_id": 99}, "image 99"),
        ("images", {"width": 256, "height": 384}, "boxes were drawn on 256×384"),
        ("images", {}, "too few groups"),
    ],
)
def test_dataset_rejects_invalid_labels(factory, run_rejected, tmp_path, part, change, message):
    coco = factory.coco(tmp_path / "set", groups=2, each=1)
    coco[part][0] |= change
    (tmp_path / "set/labels.json").write_text(json.dumps(coco))
    assert message in run_rejected("dataset", "--boxed", tmp_path / "set", "--out", tmp_path / "out")


def test_dataset_on_object_store_matches_local_disk(class_dataset, run_cli, monkeypatch):
    store = FakeS3Client()
    monkeypatch.setattr(s3io.S3IO, "__init__", lambda self, **_: setattr(self, "client", store))
    for photo in class_dataset.parent.glob("s*/*.jpg"):
        write_bytes(f"s3://agency/{photo.parent.name}/{photo.name}", photo.read_bytes())
    location_flags = [
        "--positive",
        "s3://agency/ships/*.jpg",
        "--negative",
        "s3://agency/sea/",
        "--out",
        "s3://agency/out",
    ]
    assert run_cli("dataset", *location_flags, "--folds", 3) == 0
    stored = {Path(path.split("/out/")[1]): read_bytes(path) for path in list_files_recursively("s3://agency/out")}
    assert stored == read_files(class_dataset)
