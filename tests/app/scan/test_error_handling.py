"""How a scan handles unusual files, invalid arguments, a full disk and concurrent writers."""

import errno
import os
import shutil
import sqlite3
import sys
import threading

import pytest

from seaspot.app.cli import main
from seaspot.app.report import write_report
from seaspot.app.server.frame_browser import FrameBrowser
from seaspot.app.server.routes import open_app
from seaspot.mission.exports import refresh
from seaspot.mission.store.connection import open_store
from seaspot.mission.store.windows import read_flight_paths
from seaspot.pipelines import scan as pipeline
from seaspot.schemas.errors import InputError
from seaspot.schemas.model_card import BUNDLED_MODELS_DIRECTORY
from seaspot.transforms import mission_io, plan_clips

from .generated_media import write_photo, write_video


@pytest.fixture
def mission(scan, tmp_path):
    return scan(write_photo(tmp_path / "first" / "a.png"))


def test_scan_reports_tiny_footage_as_unsearched(scan, tmp_path, capsys):
    (write_photo(tmp_path / "photos" / "dot.png", side_px=1).parent / "bad.jpg").write_text("not a photo")
    mission = scan(write_video(tmp_path / "tiny.mp4", side_px=8), tmp_path / "photos")
    assert mission.status == 2
    assert sorted(mission.gap_codes) == ["too_small", "too_small", "unreadable"]
    assert "nothing was searched" in capsys.readouterr().err
    assert "Nothing was searched" in mission.read_report()


def test_scan_tolerates_malformed_duration_tag(scan, tmp_path):
    path = write_video(tmp_path / "a.mkv")
    path.write_bytes(path.read_bytes().replace(b"00:00:01", b"1 second"))
    assert b"1 second" in path.read_bytes()
    assert scan(path).summary["frames_read"] == 10


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows arbitrary bytes in a file name")
def test_scan_reads_non_utf8_names_and_reports_broken_symlink(scan, tmp_path):
    non_utf8_name = os.fsdecode(b"b\xe5t")
    sd_card = write_photo(tmp_path / non_utf8_name / f"{non_utf8_name}.png").parent
    write_video(tmp_path / "a.mp4").rename(sd_card / f"{non_utf8_name}.mp4")
    (sd_card / f"{non_utf8_name}.srt").write_text("damaged")
    (sd_card / f"{non_utf8_name}.mov").touch()
    (sd_card / "gone.mp4").symlink_to(tmp_path / "nowhere")
    mission = scan(sd_card, f"~{non_utf8_name}.avi", out=tmp_path / f"{non_utf8_name}-mission")
    assert (mission.status, mission.summary["frames_read"], len(mission.gap_codes_by_source)) == (3, 11, 3)
    with open_app(mission.directory) as app:
        assert {app.test_client().get(path).status_code for path in ("/", "/search-summary", "/export/report")} == {200}


def test_scan_reports_footage_in_output_directory(scan, tmp_path):
    write_photo(tmp_path / "day1" / "a.png")
    gaps = {gap["source"]: gap for gap in scan(tmp_path, out=tmp_path / "day1").summary["skipped"]}
    gap = gaps[str(tmp_path / "day1")]
    assert (gap["code"], "--out" in gap["reason"]) == ("not_found", True)
    mission = scan(tmp_path, tmp_path / "day1", out=tmp_path / "day1")
    assert (mission.status, mission.summary["frames_read"]) == (0, 1)


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (sqlite3.OperationalError("database or disk is full"), "the mission cannot be read or written: database or"),
        (OSError(errno.ENOSPC, "No space left on device"), "No space left on device"),
    ],
)
def test_scan_reports_full_disk_in_one_line(scan, tmp_path, monkeypatch, capsys, caplog, error, message):
    def raise_error(*_):
        raise error

    monkeypatch.setattr(mission_io, "apply_events", raise_error)
    assert scan(write_photo(tmp_path / "a.png")).status == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"seaspot: {message}")
    assert "while running" not in line
    assert not [record for record in caplog.records if record.exc_info]


def test_demo_reports_unwritable_directory(scan, tmp_path, capsys):
    assert scan(command="demo", out=write_photo(tmp_path / "a.png") / "demo").status == 2
    assert "a.png" in capsys.readouterr().err


def test_overwrite_with_invalid_arguments_preserves_mission(scan, mission, tmp_path, capsys):
    model, second = (
        shutil.copytree(BUNDLED_MODELS_DIRECTORY / "default", tmp_path / "model"),
        write_photo(tmp_path / "b.png"),
    )

    def scan_and_get_error(*args):
        assert scan(*args, "--overwrite", out=mission.directory).status == 2
        (line,) = capsys.readouterr().err.splitlines()
        return line

    (model / "dense.onnx").write_bytes(b"")
    assert "dense.onnx" in scan_and_get_error(second, "--model", model)
    (model / "checker.onnx").write_bytes(b"not a network")
    assert "checker.onnx" in scan_and_get_error(second, "--model", model)
    (model / "finder.onnx").unlink()
    assert "finder.onnx" in scan_and_get_error(second, "--model", model)
    assert "nothing was overwritten" in scan_and_get_error("mistyped.mp4")
    with open_store(mission.directory) as store:
        assert store.execute("SELECT name, finished FROM feeds").fetchall() == [("first", 1)]


def test_add_exits_on_its_own_gaps_and_resolves_missing_input(scan, tmp_path, capsys):
    (broken := tmp_path / "broken.mp4").touch()
    mission = scan(write_photo(tmp_path / "a.png"), broken, "mistyped.mp4")
    assert mission.status == 3
    assert scan(write_video(tmp_path / "b.mp4"), "--add", out=mission.directory).status == 0
    assert "earlier runs" in capsys.readouterr().err
    assert list(mission.gap_codes_by_source) == [str(broken)]
    assert "mistyped.mp4: in an earlier scan" in mission.read_report()


def test_add_retries_video_that_failed_to_open(scan, mission, tmp_path, monkeypatch):
    def raise_permission_error(path):
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(plan_clips, "open_file", raise_permission_error)
        assert scan(write_video(tmp_path / "b.mp4"), "--add", out=mission.directory).status == 3
    assert scan(tmp_path / "b.mp4", "--add", out=mission.directory).status == 0
    assert (mission.summary["frames_read"], mission.gap_codes_by_source) == (11, {})


def test_add_retries_disconnected_file(scan, tmp_path, monkeypatch):
    path, run_graph = write_video(tmp_path / "a.mp4"), pipeline._run_locally
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "_run_locally", lambda *args: (path.rename(tmp_path / "away"), run_graph(*args)))
        mission = scan(write_photo(tmp_path / "a.png"), path)
    assert (mission.status, mission.summary["frames_analysed"]) == (3, 1)
    assert mission.gap_codes_by_source[str(path)] == "disconnected"
    scan((tmp_path / "away").rename(path), "--add", out=mission.directory)
    assert mission.summary["frames_analysed"] == 1 + 6


def test_add_scans_only_new_photos_of_directory(scan, mission, tmp_path, capsys):
    directory = write_photo(tmp_path / "first" / "b.png").parent
    assert scan(directory, out=mission.directory).status == 2
    for _ in range(2):
        assert scan(directory, "--add", out=mission.directory).status == 0
        assert mission.summary["frames_read"] == 2
    assert "not scanned again: 2" in capsys.readouterr().err


def test_raw_photo_is_gap_unless_it_has_jpeg(scan, tmp_path):
    for name in ("a.NEF", "b.arw"):
        write_photo(tmp_path / "raw.tif").rename(tmp_path / name)
    write_photo(tmp_path / "A.jpg")
    assert scan(tmp_path).gap_codes_by_source == {str(tmp_path / "b.arw"): "unsupported"}


def test_relative_source_path_resolves_from_any_directory(scan, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    directory = scan(write_video(tmp_path / "a.mp4").name).directory
    monkeypatch.chdir(directory)
    with open_store(directory) as store:
        browser = FrameBrowser.from_feed(store, "a")
        assert (browser.is_original, browser.describe_frame(store, 2)["count"]) == (True, 10)
        assert browser.read_jpeg(store, 2)
    assert main(["export", ".", "--format", "video", "--out", "drawn.mp4"]) == 0


def test_flight_log_applies_only_to_matching_video(scan, tmp_path, capsys):
    (log := tmp_path / "A.csv").write_text("time_s,latitude,longitude\n0,50.123456,-4.2\n1,50.123456,-4.2\n")
    mission = scan(write_video(tmp_path / "a.mp4"), write_video(tmp_path / "b.mp4"), "--telemetry", log)
    assert "b.mp4: A.csv was not used" in capsys.readouterr().err
    with open_store(mission.directory) as store:
        assert list(read_flight_paths(store)) == ["a"]


def raise_interrupt(*_):
    raise KeyboardInterrupt


def test_interrupted_add_is_reported_and_can_restart(scan, mission, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "_run_locally", raise_interrupt)
        assert scan(write_video(tmp_path / "b.mp4"), "--add", out=mission.directory).status == 130
    assert mission.gap_codes_by_source == {"b": "interrupted"}
    assert "its scan has not finished" in mission.read_report()
    assert scan(tmp_path / "b.mp4", "--add", "--fps", "2", out=mission.directory).status == 0


def test_unfinished_scan_counts_no_frames_as_searched(scan, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "mark_feeds_finished", raise_interrupt)
    directory = scan(write_video(tmp_path / "b.mp4")).directory
    with open_app(directory) as app:
        search_summary = app.test_client().get("/search-summary").json
    assert (search_summary["analyzed_feeds"], search_summary["frames_searched"]) == (["b"], 0)
    assert search_summary["gaps"] == ["b: its scan has not finished"]
    write_report(directory)
    assert "No contacts" not in (directory / "report.html").read_text(encoding="utf-8")


def test_scan_succeeds_when_export_cannot_be_replaced(scan, mission, tmp_path, capsys):
    (mission.directory / "contacts.csv").mkdir()  # as Windows treats one that is open in a spreadsheet
    assert scan(write_video(tmp_path / "b.mp4"), "--add", out=mission.directory).status == 0
    assert "contacts.csv" in capsys.readouterr().err
    assert (mission.summary["frames_read"], mission.gap_codes_by_source) == (11, {})
    assert "has not finished" not in mission.read_report()


def test_add_updates_running_server(scan, short_flight, copy_as_new_recording, tmp_path):
    mission = scan(short_flight[0], "--fps", "2")
    with open_app(mission.directory) as app:
        client = app.test_client()
        before = client.get("/updates").json
        track = {name: before["contacts"][0][name] for name in ("feed", "track")}
        operator = {"operator_id": "a", "operator_name": "", "request_id": "1"}
        client.post("/status", json={**track, **operator, "status": "dismissed"})
        second = copy_as_new_recording(short_flight[0], tmp_path / "second.mp4")
        assert scan(second, "--fps", "2", "--add", out=mission.directory).status == 0
        after = client.get("/updates", query_string={"run": before["run"], "since": before["revision"]}).json
    contact_count = len(before["contacts"])
    assert not after["is_snapshot"]
    assert [row["status"] for row in after["contacts"]] == ["dismissed", *["unreviewed"] * contact_count]
    assert [contact["status"] for contact in mission.contacts] == [
        "dismissed",
        *["unreviewed"] * (2 * contact_count - 1),
    ]


def test_write_report_waits_for_export_lock(mission):
    (mission.directory / "report.html").unlink()
    with refresh.lock_exports(mission.directory):
        (writer_thread := threading.Thread(target=write_report, args=[mission.directory])).start()
        writer_thread.join(1)
        assert not (mission.directory / "report.html").exists()
    writer_thread.join()
    assert (mission.directory / "report.html").exists()


def test_write_atomically_replaces_whole_file_and_cleans_up_on_error(tmp_path):
    with refresh.write_generated_file(tmp_path / "a") as first, refresh.write_generated_file(tmp_path / "a") as second:
        first.write("first")
        second.write("second")
    with pytest.raises(InputError, match="No space"), refresh.write_generated_file(tmp_path / "a"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "first")]
