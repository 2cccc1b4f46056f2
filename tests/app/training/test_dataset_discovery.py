"""Boxed sets as labelling tools export them. Listing reads no pixels, so the photos here are empty files."""

import json

import pytest

from seaspot.models.training.datasets.discovery import (
    assign_groups,
    check_listed_once,
    list_annotated_photos,
    list_class_photos,
)
from seaspot.models.training.datasets.errors import AnnotationError

BOX = "1 .5 .5 .2 .2"
NAMES = "boats\nswimmer"


def make_coco_json(*names, **box):
    images = [{"id": number, "file_name": name} for number, name in enumerate(names)]
    boxes = [{"image_id": image["id"], "category_id": 1, "bbox": [4, 4, 8, 8], **box} for image in images]
    return json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "person_in_water"}]})


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


LAYOUTS = {
    "splits apart": (
        {
            "annotations/instances_train.json": make_coco_json("1.jpg"),
            "annotations/instances_val.json": make_coco_json("1.jpg"),
        },
        ["images/train/1.jpg", "images/val/1.jpg"],
    ),
    "COCO's own": ({"annotations/instances_val2017.json": make_coco_json("1.jpg")}, ["val2017/1.jpg"]),
    "a file in each split": (
        {
            "train/_annotations.coco.json": make_coco_json("1.jpg"),
            "valid/_annotations.coco.json": make_coco_json("1.jpg"),
        },
        ["train/1.jpg", "valid/1.jpg"],
    ),
    "another machine's paths": ({"result.json": make_coco_json(r"D:\labelling\upload\1.JPG")}, ["images/1.jpg"]),
    "ids as text": ({"labels.json": make_coco_json("1.jpg", image_id="0", category_id="1")}, ["images/1.jpg"]),
    "YOLO with notes": ({"notes.json": '{"info": 1}', "classes.txt": NAMES, "labels/1.txt": BOX}, ["images/1.jpg"]),
    "YOLO in splits": ({"sea.yaml": "names: [no, swimmer]", "labels/val/1.txt": BOX}, ["images/val/1.jpg"]),
    "Darknet": ({"obj.names": NAMES, "train.txt": "data/1.jpg", "data/1.txt": BOX}, ["data/1.jpg"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_list_annotated_photos_reads_each_layout(tmp_path, layout):
    labels, photos = LAYOUTS[layout]
    directory = write_files(tmp_path / "lake [1]", labels | dict.fromkeys(photos, ""))
    listed = list_annotated_photos(str(directory))
    assert [photo.path for photo in listed] == [str(directory / name) for name in photos]
    assert {(photo.source, *(label.kind for label in photo.labels)) for photo in listed} == {("lake [1]", "person")}


@pytest.mark.parametrize("layout", ["splits apart", "YOLO in splits"])
def test_list_annotated_photos_accepts_annotation_file_path(tmp_path, layout):
    labels, photos = LAYOUTS[layout]
    directory = write_files(tmp_path / "lake", labels | dict.fromkeys(photos, ""))
    assert list_annotated_photos(str(directory / next(iter(labels)))) == list_annotated_photos(str(directory))[:1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"labels/1.txt": BOX, "labels/2.jpg.txt": BOX}, "labels/2.jpg.txt has no photo, and images/2.jpg has no"),
        ({"labels/1.txt": BOX, "images/test/3.jpg": ""}, "neither images/test/3.jpg nor any photo beside it"),
        ({"labels/1.txt": "2 .5 .5 .2 .2", "classes.txt": NAMES}, "line 1: 2 is not the number of a class"),
        ({"labels/1.txt": ".5 .5 .2 .2 1"}, "line 1: 0.5 is not the number of a class"),
        ({"labels.json": make_coco_json("1.jpg", bbox=[0.1, 0.1, 0.2, 0.2])}, "fractions of the photo"),
        ({"labels.json": make_coco_json("1.jpg", bbox=[])}, r"annotations\[0\].bbox"),
        (
            {"labels.json": make_coco_json("1.jpg", "2.jpg").replace('"id": 1, "f', '"id": 0, "f')},
            "two images have the id 0",
        ),
        ({"labels.json": make_coco_json("3.jpg"), "a/3.jpg": "", "b/3.jpg": ""}, "may be a/3.jpg or b/3.jpg"),
        ({"new.json": make_coco_json("1.jpg"), "old.json": make_coco_json("1.jpg")}, "1.jpg: the labels list it twice"),
        ({"cut.json": make_coco_json("1.jpg")[:40], "labels/1.txt": BOX}, "cut.json: not COCO labels"),
    ],
)
def test_list_annotated_photos_rejects_inconsistent_labels(tmp_path, files, message):
    write_files(tmp_path, files | {"images/1.jpg": "", "images/2.jpg": ""})
    with pytest.raises(AnnotationError, match=message):
        check_listed_once(list_annotated_photos(str(tmp_path)))


def test_list_annotated_photos_excludes_output_directory(tmp_path):
    files = {"labels/1.txt": BOX, "images/1.jpg": "", "out/contact-sheet.png": "", "out/manifest.json": '{"images": 6}'}
    assert [
        photo.name for photo in list_annotated_photos(str(write_files(tmp_path, files)), str(tmp_path / "out"))
    ] == ["1.jpg"]


def test_discovery_follows_symlinks_once_and_matches_nested_groups(tmp_path):
    write_files(tmp_path, {"ships/a.jpg": "", "disk/DJI_7_001.jpg": ""})
    (tmp_path / "ships/more").symlink_to(tmp_path / "disk")
    (tmp_path / "ships/round").symlink_to(tmp_path / "ships")
    photos = assign_groups(list_class_photos([str(tmp_path / "ships")], True, "out"), "^DJI_[0-9]+")
    assert [photo.name for photo in photos] == ["a.jpg", "more/DJI_7_001.jpg"]
    assert photos[1].group == "DJI_7"
