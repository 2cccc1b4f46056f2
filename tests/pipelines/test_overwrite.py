import socket

import cv2
import numpy as np

from seaspot.app.cli import main
from seaspot.mission.exports.formats import EXPORT_FILE_NAMES
from seaspot.mission.ownership import GENERATED_FILES, is_user_file
from seaspot.mission.store.connection import open_store
from seaspot.mission.summary import read_summary


def test_overwrite_keeps_backup_until_a_run_searches_something(scan, tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("WAKEPY_FAKE_SUCCESS", "1")
    photo, broken = tmp_path / "sea.png", tmp_path / "broken.mp4"
    cv2.imwrite(str(photo), np.random.default_rng(0).integers(60, 120, (64, 64, 3), np.uint8))
    broken.write_bytes(b"not a video")
    output_directory = scan(photo).directory
    backup_directory = output_directory / "mission.overwritten"

    with socket.create_server(("127.0.0.1", 0)) as occupied_socket:
        serve_flags = "--serve", "--port", occupied_socket.getsockname()[1]
        assert scan(broken, "--overwrite", *serve_flags, command="watch", out=output_directory).status == 2
    assert str(backup_directory) in capfd.readouterr().err
    assert scan(broken, "--overwrite", out=output_directory).status == 2
    with open_store(backup_directory) as store:
        assert read_summary(store).frames_analysed == 1

    assert scan(photo, "--overwrite", out=output_directory).summary["frames_analysed"] == 1
    assert not backup_directory.exists()


def test_overwrite_deletes_only_generated_files(scan, v1_directory):
    directory = v1_directory / "mission"
    assert main(["export", "mission", "--format", "kmz", "csv", "coco"]) == 0
    user_files = {
        "tracks/lifeboat.gpx": "<gpx/>",
        "tracks/truth.txt": (directory / "tracks" / "first.txt").read_text(),
        "tracks/dusk.txt": "crew notes",
        "contacts.gpx": '<?xml version="1.0"?><gpx creator="plotter"/>',
        "report.html": "<!doctype html><title>Incident 12</title>",
        "mission.overwritten/notes.txt": "more notes",
    }
    (directory / "mission.overwritten").mkdir()
    for name, text in user_files.items():
        (directory / name).write_text(text)
    assert scan("card/dusk.mp4", "--overwrite", out=directory).summary["frames_read"] == 10

    renamed = {"report.html": "report.user-1.html", "tracks/dusk.txt": "tracks/dusk.user-1.txt"}
    for name, text in user_files.items():
        assert (directory / renamed.get(name, name)).read_text() == text
    paths = [path for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock"]
    generated = {"mission.sqlite", "summary.json", "detections.jsonl", "contacts.geojson", "coverage.geojson"}
    assert {path.relative_to(directory).as_posix() for path in paths} == {*generated, *user_files, *renamed.values()}


def test_is_user_file_rejects_every_generated_file(scan, v1_directory):
    directory = v1_directory / "mission"
    scan("card/dusk.mp4", "--add", "--fps", 4, "--time-zone", "UTC+2", "--launch-height", 2, out=directory)
    assert main(["export", "mission", "--format", *EXPORT_FILE_NAMES]) == 0
    assert all((directory / name).exists() for name in GENERATED_FILES)
    assert not list(filter(is_user_file, directory.rglob("*")))
