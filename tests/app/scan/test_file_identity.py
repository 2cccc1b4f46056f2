"""A scan identifies files by content, closes a gap only by searching it, and reports flags that it cannot apply."""

import os
import shutil

import pytest

from seaspot.connectors.media import decoder
from seaspot.mission.contacts.review import review_contact
from seaspot.mission.store.connection import open_store
from seaspot.mission.store.source_files import find_source_file
from seaspot.pipelines import scan as pipeline

from .generated_media import write_photo, write_video


def test_copies_are_scanned_once_and_substitute_for_the_original(scan, tmp_path, capsys):
    video, photo = write_video(tmp_path / "card" / "a.mp4", 0), write_photo(tmp_path / "card" / "b.png", 0)
    shutil.copy(photo, photo.with_name("c.png"))
    mission = scan(tmp_path / "card")
    assert not capsys.readouterr().err
    backup = shutil.copytree(tmp_path / "card", tmp_path / "backup", copy_function=shutil.copy)
    shutil.rmtree(tmp_path / "card")
    write_photo(backup / "a-new.png", 1)
    assert scan(backup, "--add", out=mission.directory).status == 0
    assert (mission.summary["searched_s"], mission.summary["searched_photos"]) == (1, 2)
    with open_store(mission.directory) as store:
        assert find_source_file(store, "a", str(video)) == str(backup / "a.mp4")


def test_different_content_with_the_same_path_size_and_time_is_scanned(scan, tmp_path):
    mission = scan(photo := write_photo(tmp_path / "a.bmp", 0))
    stat = photo.stat()
    os.utime(write_photo(photo, 1), ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert scan(photo, "--add", out=mission.directory).summary["searched_photos"] == 2


@pytest.mark.parametrize(("content", "flags"), [(b"", []), (b"not a video", ["--add"])])
def test_second_card_with_the_same_file_name_keeps_the_first_gap(scan, tmp_path, content, flags):
    (video := tmp_path / "DJI_0001.MP4").write_bytes(content)
    mission = scan(video)
    first_gaps = mission.summary["skipped"]
    assert scan(write_video(video, 0), *flags, out=mission.directory).status == 0
    assert mission.summary["skipped"] == first_gaps != []


def test_truncation_gap_closes_only_for_a_complete_copy_of_the_same_file(scan, tmp_path):
    content = write_video(video := tmp_path / "a.mp4", 0).read_bytes()
    video.write_bytes(content[: len(content) * 2 // 3])
    mission = scan(video)
    scan(write_video(video, 1), "--add", out=mission.directory)
    assert "truncated" in mission.gap_codes
    video.write_bytes(content)
    assert scan(video, "--add", out=mission.directory).status == 0
    assert "truncated" not in mission.gap_codes


def test_reinserted_card_closes_its_gap_and_keeps_its_contacts(scan, short_flight, tmp_path, monkeypatch):
    video, read_frames = short_flight[0], decoder._iter_sampled_frames
    # The SD card is reinserted before the scan ends, so the file seems to be damaged.
    with monkeypatch.context() as patch:
        patch.setattr(
            decoder, "_iter_sampled_frames", lambda *args: (item for item in read_frames(*args) if item[0] < 60)
        )
        mission = scan(video, "--fps", 4)
    assert (mission.status, mission.summary["searched_s"], len(mission.contacts)) == (3, 2, 2)
    with open_store(mission.directory) as store:
        review_contact(store, 1, "confirmed")
    kinds = [contact["kind"] for contact in mission.contacts]
    assert scan(shutil.copy(video, tmp_path), "--fps", 4, "--add", out=mission.directory).status == 0
    assert (mission.summary["searched_s"], mission.summary["unsearched_s"], mission.gap_codes) == (3, 0, [])
    assert [(contact["kind"], contact["status"]) for contact in mission.contacts] == [
        (kinds[0], "confirmed"),
        (kinds[1], "unreviewed"),
    ]
    assert all(contact["last_seen_s"] > 2.5 for contact in mission.contacts)


def test_photo_gap_closes_only_when_that_photo_is_read(scan, tmp_path, monkeypatch):
    sd_card, run_graph = tmp_path / "card", pipeline._run_locally
    first, second = write_photo(sd_card / "a.png", 0), write_photo(sd_card / "b.png", 1)
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "_run_locally", lambda *args: (shutil.rmtree(sd_card), run_graph(*args)))
        mission = scan(sd_card)
    write_photo(first, 2), write_photo(second, 1)
    assert scan(second, "--add", out=mission.directory).summary["searched_photos"] == 1
    assert [gap["source"] for gap in mission.summary["skipped"]] == [str(first)]
    assert scan(write_photo(first, 0), "--add", out=mission.directory).status == 0
    assert (mission.summary["searched_photos"], mission.summary["unsearched_photos"]) == (2, 0)


def test_interrupted_scan_accounts_for_all_its_inputs(scan, tmp_path, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    mission = scan(write_photo(tmp_path / "a.png", 0))
    monkeypatch.setattr(pipeline, "_run_locally", raise_interrupt)
    scan(write_video(tmp_path / "b.mp4", 0), write_photo(tmp_path / "c.png", 1), "--add", out=mission.directory)
    summary = mission.summary
    assert (summary["footage_s"], summary["unsearched_s_by_code"]) == (1, {"interrupted": 1})
    assert (summary["searched_photos"], summary["unsearched_photos_by_code"]) == (1, {"interrupted": 1})


def test_add_reports_a_changed_flag_that_it_cannot_apply(scan, tmp_path, capsys):
    mission = scan(write_photo(tmp_path / "a.png", 0), "--fps", 2)
    assert scan(tmp_path, "--add", "--sensitivity", "high", out=mission.directory).status == 2
    assert "--fps 2.0, no --sensitivity" in capsys.readouterr().err
    write_photo(tmp_path / "b.png", 1)
    assert scan(tmp_path, "--add", "--fps", 2, "--launch-height", 9, out=mission.directory).status == 0
    assert "no --launch-height" in capsys.readouterr().err
    assert mission.summary["searched_photos"] == 2


def test_add_applies_a_changed_min_score(scan, v1_directory):
    flags = "--fps", 4, "--time-zone", "UTC+2", "--launch-height", 2, "--min-score", 1, "--device", "cpu"
    mission = scan("card/first.mp4", "--add", *flags, out=v1_directory / "mission")
    assert (mission.status, {line["feed"] for line in mission.detections}) == (0, {"second"})


def test_identical_failed_recordings_are_each_a_gap(scan, tmp_path):
    names = ["a.mp4", "b.mp4", "c.jpg", "d.jpg"]
    for name in names:
        (tmp_path / name).write_bytes(bytes(9000 if name.endswith(".mp4") else 5000))
    mission = scan(tmp_path)
    for _ in range(2):
        assert sorted(gap["source"] for gap in mission.summary["skipped"]) == [str(tmp_path / name) for name in names]
        scan(tmp_path, out=mission.directory)


def test_of_two_copies_the_one_with_a_flight_log_is_scanned(scan, v1_directory):
    mission = scan(shutil.copy("card/first.mp4", "bare.mp4"), "card/first.mp4", "--fps", 2)
    assert {(contact["feed"], contact["position_kind"]) for contact in mission.contacts} == {("first", "sea")}
    assert "bare.mp4" in [note["source"] for note in mission.summary["notes"]]
