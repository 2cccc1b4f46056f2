import os
import random
import shutil
import zipfile
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from seaspot.connectors.media.discovery import find_files, group_into_feeds
from seaspot.connectors.media.filenames import allocate_feed_name, get_feed_file_stem, sanitize_file_name
from seaspot.schemas.feed import Feed
from seaspot.schemas.pose import TelemetrySettings
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.transforms.plan_clips import plan_feeds

NOISE = random.Random(0).randbytes(20_000)
EXIF_DATE_TIME = 0x0132


def write_video(path, container_format="mp4", frame_count=10, created="2026-06-14T12:00:00Z"):
    with av.open(path, "w", container_format) as container:
        container.metadata["creation_time"] = created
        stream = container.add_stream("libx264", 5)
        stream.cctx.width = stream.cctx.height = 32
        for index in range(frame_count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), index, np.uint8))))
        container.mux(stream.encode())


def write_photo(path, image_format="JPEG", taken_at="2026:06:14 12:00:00"):
    exif = Image.Exif()
    exif[EXIF_DATE_TIME] = taken_at
    Image.new("RGB", (32, 32), "navy").save(path, image_format, exif=exif)


def find_names(source):
    files, skipped = find_files([str(source)], source / "mission")
    return {file.name for file in files}, {Path(gap.source).name: gap.code for gap in skipped}


def test_find_files_recognizes_media_by_content(tmp_path):
    for name, container_format in {"a.OSV": "mp4", "b.m2t": "mpegts", "FILE0001.CHK": "mov", "c.dat": "avi"}.items():
        write_video(tmp_path / name, container_format)
    write_photo(tmp_path / "d.insp")
    write_photo(tmp_path / "no_suffix", "PNG")
    files, skipped = find_files([str(tmp_path)], tmp_path / "mission")
    assert (set(files), skipped) == (set(tmp_path.iterdir()), [])
    (photos,) = (feed.sources for feed in group_into_feeds(files, {}) if feed.is_photos)
    assert photos == (str(tmp_path / "d.insp"), str(tmp_path / "no_suffix"))


def test_find_files_lists_unrecognized_binary_files(tmp_path):
    (tmp_path / "clip.braw").write_bytes(NOISE)
    with zipfile.ZipFile(tmp_path / "flight.zip", "w") as archive:
        archive.writestr("a.mp4", NOISE)
    assert find_names(tmp_path) == (set(), dict.fromkeys(["clip.braw", "flight.zip"], UnsearchedReason.UNSUPPORTED))


def test_find_files_ignores_known_non_media(tmp_path):
    write_video(tmp_path / "a.mp4")
    write_photo(tmp_path / "a.THM")
    (tmp_path / "mission").mkdir()
    for name in ("a.tlog", "FLY001.DAT", "Thumbs.db", ".DS_Store", "plan.kmz", "._b.mp4", "mission/mission.other"):
        (tmp_path / name).write_bytes(NOISE)
    (tmp_path / "notes.unfamiliar").write_text("海 " * 5000, "utf-8")
    (tmp_path / "marker.unfamiliar").write_bytes(NOISE[:100])
    os.mkfifo(tmp_path / "pipe")
    assert find_names(tmp_path) == ({"a.mp4"}, {})


@pytest.mark.parametrize(
    ("write_original", "original_name", "is_raw_selected"),
    [
        (write_photo, "a.JPG", False),
        (lambda path: write_photo(path, taken_at="2026:06:15 09:00:00"), "a.JPG", True),
        (lambda path: path.write_bytes(b"2026:06:14 12:00:00"), "a.JPG", True),
        (write_video, "a.MP4", True),
    ],
    ids=["same_capture", "other_time", "damaged_photo", "video"],
)
def test_find_files_omits_raw_photo_only_for_same_capture(tmp_path, write_original, original_name, is_raw_selected):
    write_photo(tmp_path / "a.DNG", "TIFF")
    write_original(tmp_path / original_name)
    assert ("a.DNG" in find_names(tmp_path)[0]) == is_raw_selected


@pytest.mark.parametrize(
    ("write_original", "original_name", "is_proxy_selected"),
    [
        (write_video, "a.MP4", False),
        (lambda path: write_video(path, created="2026-06-15T09:00:00Z"), "a.MP4", True),
        (lambda path: write_video(path, frame_count=3), "a.MP4", True),
        (lambda path: path.write_bytes(NOISE), "a.MP4", True),
        (write_photo, "a.JPG", True),
    ],
    ids=["same_capture", "other_time", "shorter_video", "damaged_video", "photo"],
)
def test_find_files_omits_proxy_only_for_same_capture(tmp_path, write_original, original_name, is_proxy_selected):
    write_video(tmp_path / "a.LRF")
    write_original(tmp_path / original_name)
    assert ("a.LRF" in find_names(tmp_path)[0]) == is_proxy_selected


LONG_NAMES = st.builds(str.__mul__, st.text("a海🌊/\udce9", min_size=1, max_size=3), st.integers(1, 90))


@given(LONG_NAMES, LONG_NAMES)
def test_allocate_feed_name_fits_a_file_name(directory, stem):
    feed, taken = Feed(sanitize_file_name(stem), (f"/{directory}/video.mp4",)), set()
    names = [allocate_feed_name(feed, taken) for _ in range(3)]
    assert len(set(names)) == 3
    assert all(len(f"{name}.txt".encode()) <= 255 for name in names)


def test_get_feed_file_stem_keeps_long_names_distinct():
    stems = {get_feed_file_stem("海" * 120 + ending) for ending in "ab"}
    assert len(stems) == 2
    assert all(len(f"{stem}.txt".encode()) <= 255 for stem in stems)


def test_scan_accepts_file_names_that_are_not_utf8(scan, tmp_path):
    directory = tmp_path / os.fsdecode(b"kort\xe5")
    directory.mkdir()
    write_video(tmp_path / "first.mp4")
    write_video(tmp_path / "second.mp4", frame_count=5)
    for source, name in (("first.mp4", b"b\xe5t.mp4"), ("second.mp4", b"sj\xf8.mp4")):
        shutil.move(tmp_path / source, directory / os.fsdecode(name))
    mission = scan(directory, out=tmp_path / os.fsdecode(b"s\xf8k"))
    assert mission.summary["frames_read"] == 15
    assert (mission.directory / "report.html").exists()


def test_scan_reports_videos_whose_long_names_are_equal(scan, tmp_path):
    for directory, frame_count in (("北" * 60, 5), ("南" * 60, 10)):
        (tmp_path / directory).mkdir()
        write_video(tmp_path / directory / f"{'海' * 60}.mp4", frame_count=frame_count)
    mission = scan(tmp_path)
    assert (mission.directory / "report.html").exists()
    assert len(list((mission.directory / "tracks").iterdir())) == 2


def test_plan_feeds_lists_each_directory_once(tmp_path, monkeypatch):
    videos = [tmp_path / f"{index}.mp4" for index in range(3)]
    for video in videos:
        write_video(video)
    listed, iterdir = [], Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda directory: listed.append(directory) or iterdir(directory))
    assert len(plan_feeds(group_into_feeds(videos, {}), 1, TelemetrySettings(), False)) == 3
    assert listed == [tmp_path]
