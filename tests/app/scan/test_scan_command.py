"""`seaspot scan` and `seaspot demo`, from input media to the mission's files."""

import os
import re
import shutil
import subprocess
import sys
import textwrap

import av
import filelock
import numpy as np
import pytest

from seaspot.app.commands.demo import get_demo_config, plan_demo_flight
from seaspot.connectors.media import clip_schedule
from seaspot.connectors.media.decoder import decode_clip
from seaspot.models.simulation import compute_ground_truth
from seaspot.transforms import decode

from .generated_media import write_photo


def test_demo_reports_every_simulated_object_once(scan, capsys):
    mission, truth = scan(command="demo"), compute_ground_truth(get_demo_config(plan_demo_flight()))
    assert mission.status == 0
    assert sorted(mission.match_contacts("demo-flight", truth).values()) == [target.id for target in truth.objects]
    assert len(mission.contacts) == len(truth.objects)
    output = capsys.readouterr().out
    for name in ("plan/briefing.html", "report.html", "next-plan/briefing.html"):
        assert str(mission.directory / name) in output and (mission.directory / name).exists()
    assert "PREDICTED for" in mission.read_report()


def test_scan_writes_mission_files(short_flight, short_flight_scan):
    (video, truth), mission = short_flight, short_flight_scan
    assert mission.status == 0
    assert sorted(mission.match_contacts("flight", truth).values()) == [1, 2]
    expected_counts = {
        "format_version": 1,
        "frames_read": 90,
        "frames_analysed": 18,
        "frames_dropped": 0,
        "contacts": 2,
    }
    assert mission.summary.items() >= (expected_counts | {"skipped": []}).items()
    assert {(line["feed"], line["source"]) for line in mission.detections} == {("flight", str(video))}
    assert {line["frame"] for line in mission.detections} == set(range(1, 90, 5))
    assert all(line["time_s"] == pytest.approx((line["frame"] - 1) / 30, abs=1e-3) for line in mission.detections)
    assert {contact["kind"] for contact in mission.contacts} == {"person", "boat"}
    assert mission.read_report().count("data:image/jpeg") >= 2


def test_min_score_filters_detections_but_not_contacts(scan, short_flight, short_flight_scan):
    default_scan, strict_scan = short_flight_scan, scan(short_flight[0], "--min-score", "1")
    assert default_scan.detections
    assert not strict_scan.detections
    assert strict_scan.contacts == default_scan.contacts


def test_scan_uses_no_network_and_no_unneeded_library(short_flight, tmp_path):
    program = """
        import sys
        from seaspot.app.cli import main

        def block_network(event, details):
            if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
                attempts.append((event, details))
                raise OSError("there is no network")

        attempts = []
        sys.addaudithook(block_network)
        status = main(sys.argv[1:])
        assert not attempts, attempts
        assert not {"tensorflow", "keras", "openvino_telemetry"} & set(sys.modules)
        # The only module that imports shapely, which a scan without positions does not need.
        assert "seaspot.geo.coverage_polygons" not in sys.modules
        sys.exit(status)
    """
    arguments = ["scan", short_flight[0], "--out", tmp_path / "mission", "--runner", "DirectRunner"]
    (home := tmp_path / "home").mkdir()
    command = [sys.executable, "-c", textwrap.dedent(program), *arguments]
    if strace := shutil.which("strace"):  # also traces compiled libraries
        calls = "trace=connect,listen,sendto,sendmsg,sendmmsg,exit_group"
        command = [strace, "-fqq", "--seccomp-bpf", "-e", calls, "-o", tmp_path / "calls", *command]
    process = subprocess.run(command, capture_output=True, text=True, env={"HOME": str(home), "PATH": os.defpath})
    assert not list(home.iterdir())  # a library's telemetry, even in compiled code, would leave its queue here
    assert (process.returncode, process.stderr) == (0, "")
    assert process.stdout.startswith("2 contacts")
    assert "no position, as no flight log covers them: 2" in process.stdout
    if strace:
        # Beam's uuid1 asks for the machine's own uuidd, over a Unix socket.
        assert set(re.findall(r"(?m)^\d+ +(\w+)\((?!.*uuidd)", (tmp_path / "calls").read_text())) == {"exit_group"}


def test_scan_rejects_unknown_flag(scan, short_flight, capsys):
    mission = scan(short_flight[0], "--runer", "DirectRunner")
    assert mission.status == 2
    assert "--runer" in capsys.readouterr().err
    assert not list(mission.directory.iterdir())


def test_scan_reports_unreadable_files_and_scans_the_rest(scan, short_flight, tmp_path, capsys):
    video = short_flight[0]
    contents = {
        "empty.mp4": (b"", "empty"),
        "text.mov": (b"plain text\n" * 50, "not a video"),
        "unfinished.mp4": (b"\0\0\0\x14ftypisom\0\0\0\0isom\0\0\0\0mdat" + bytes(5000), "cut off"),
        "playlist.mp4": (f"ffconcat version 1.0\nfile '{video}'\n".encode(), "not a video"),
        "empty.jpg": (b"", "empty"),
        "text.png": (b"plain text", "not a photo"),
    }
    for name, (content, _) in contents.items():
        (tmp_path / name).write_bytes(content)
    expected_causes = {str(tmp_path / name): cause for name, (_, cause) in contents.items()}
    expected_codes = dict.fromkeys(expected_causes, "unreadable") | {"missing.mp4": "not_found"}
    expected_codes[str(tmp_path / "unfinished.mp4")] = "truncated"

    mission = scan(*expected_codes, video)
    assert (mission.status, len(mission.contacts)) == (3, 2)
    reasons = {gap["source"]: gap["reason"] for gap in mission.summary["skipped"]}
    error_lines, report = (
        capsys.readouterr().err.splitlines(),
        mission.read_report(),
    )
    assert len(error_lines) == len(reasons) == len(expected_codes)
    assert mission.gap_codes_by_source == expected_codes
    assert all(cause in reasons[source] for source, cause in expected_causes.items()), reasons
    for source in expected_codes:
        assert f"seaspot: {source}: {reasons[source]}" in error_lines
        assert source in report


def test_scan_without_readable_input_exits_2_and_leaves_directory_reusable(scan, tmp_path, capsys):
    failed = scan("missing.mp4")
    assert failed.status == 2
    assert "0 contacts" not in capsys.readouterr().out
    assert scan(write_photo(tmp_path / "a.png"), out=failed.directory).status == 0


def test_scan_reports_dark_video_as_unsearched(scan, tmp_path):
    with av.open(tmp_path / "night.mp4", "w") as container:
        stream = container.add_stream("libx264", 10)
        stream.cctx.width, stream.cctx.height = 320, 240
        for _ in range(20):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((240, 320, 3), np.uint8))))
        container.mux(stream.encode())
    mission = scan(tmp_path / "night.mp4")
    assert mission.status == 3
    (gap,) = mission.summary["skipped"]
    assert (gap["code"], gap["start_s"], gap["end_s"]) == ("too_dark", 0, 2)


def test_scan_changes_existing_mission_only_with_add_or_overwrite(
    scan, short_flight, short_flight_scan, copy_as_new_recording, tmp_path, capsys
):
    video, second_video = short_flight[0], copy_as_new_recording(short_flight[0], tmp_path / "flight.mp4")
    mission = short_flight_scan.copy_to(tmp_path / "mission")
    original_contacts = mission.contacts
    assert scan(second_video, out=mission.directory).status == 2
    assert "--overwrite" in capsys.readouterr().err
    assert mission.contacts == original_contacts

    assert scan(video, second_video, "--add", out=mission.directory).status == 0
    assert mission.contacts[:2] == original_contacts
    assert len({contact["feed"] for contact in mission.contacts}) == 2
    assert mission.summary["frames_read"] == 180

    assert scan(second_video, "--overwrite", "--fps", 1, out=mission.directory).status == 0
    assert mission.summary["frames_read"] == 90
    assert [path.name for path in (mission.directory / "tracks").iterdir()] == ["flight.txt"]


def test_scan_preserves_users_file(scan, short_flight, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert scan(short_flight[0], out=tmp_path).status == 2
    assert (tmp_path / "report.html").read_text() == "mine"


def test_scan_rejects_locked_mission(scan, short_flight, tmp_path, capsys):
    with filelock.FileLock(tmp_path / "mission.lock"):
        assert scan(short_flight[0], out=tmp_path).status == 2
    assert "another seaspot" in capsys.readouterr().err


def test_interrupted_scan_resumes_to_same_result(scan, short_flight, short_flight_scan, tmp_path, monkeypatch):
    video, decoded_sequences = short_flight[0], []
    monkeypatch.setattr(clip_schedule, "CLIP_S", 0.5)

    def fail_once_on_the_third_clip(clip, open_file):
        decoded_sequences.append(clip.sequence)
        if len(decoded_sequences) == 3:
            raise RuntimeError("simulated crash")
        return decode_clip(clip, open_file)

    monkeypatch.setattr(decode, "decode_clip", fail_once_on_the_third_clip)
    with pytest.raises(RuntimeError, match="simulated crash"):
        scan(video, out=tmp_path)
    assert scan(video, "--fps", "2", out=tmp_path).status == 2
    resumed = scan(video, out=tmp_path)
    assert resumed.status == 0
    assert min(decoded_sequences[3:]) == decoded_sequences[2]  # the first two clips were not decoded again
    assert (resumed.contacts, resumed.detections) == (short_flight_scan.contacts, short_flight_scan.detections)
