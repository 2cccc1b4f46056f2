import json
import re

import pytest

from seaspot.app.cli import main
from seaspot.connectors.telemetry import load_flight_log

from .logs import (
    DEFAULT_SETTINGS,
    MATRICE_CUE,
    MAVIC_CUE,
    MODERN_CUE,
    PHANTOM_CUE,
    PLAIN_CSV,
    has_problem,
    make_airdata_csv,
    make_srt,
    write_video,
)


def use_decimal_commas(text):
    return re.sub(r"(?<![\d.])(\d+)\.(\d+)(?![\d.])", r"\1,\2", text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.srt", make_srt(MODERN_CUE, PHANTOM_CUE, MAVIC_CUE, MATRICE_CUE)),
        ("a.csv", PLAIN_CSV),
        ("a.csv", make_airdata_csv()),
    ],
)
@pytest.mark.parametrize(
    "make_variant",
    [
        lambda text: use_decimal_commas(re.sub(r",(?!000\b)", ";", text)),
        lambda text: "Flight 3, north bay\n\n" + text,
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n\n"),
        str.upper,
        lambda text: text.replace(", ", ",\N{NO-BREAK SPACE}"),
    ],
    ids=["semicolons", "title", "bom", "crlf", "blank lines", "capitals", "no-break spaces"],
)
def test_load_flight_log_ignores_formatting_variants(load_log, name, text, make_variant):
    clean = load_log(name, text)
    assert len(clean.poses) >= 4
    assert load_log(name, make_variant(text)) == clean


def test_load_flight_log_finds_a_sidecar_case_insensitively(tmp_path, write_file):
    write_file("dji_[1].Srt", make_srt(*[MODERN_CUE] * 10))
    log = load_flight_log(write_video(tmp_path / "DJI_[1].MP4"), DEFAULT_SETTINGS)
    assert (len(log.poses), log.problems) == (10, ())


def test_load_flight_log_ignores_an_unrelated_table(tmp_path, write_file):
    write_file("a.csv", "frame,x,y\n1,2,3\n")
    (problem,) = load_flight_log(write_video(tmp_path / "a.mp4"), DEFAULT_SETTINGS).problems
    assert problem.startswith("no telemetry")


@pytest.mark.parametrize(
    ("text", "status", "lines"), [(PLAIN_CSV, 0, 4), (PLAIN_CSV + "4,0,0,,,,\n", 3, 4), ("", 2, 0)]
)
def test_telemetry_command_prints_poses_and_sets_the_exit_status(write_file, capsys, text, status, lines):
    assert main(["telemetry", write_file("a.csv", text), "--launch-height", "2"]) == status
    out, err = capsys.readouterr()
    assert [json.loads(line)["height_m"] for line in out.splitlines()] == [62.5] * lines
    assert bool(err) == bool(status)


def test_load_flight_log_explains_an_encrypted_dji_record(load_log):
    assert has_problem(load_log("DJIFlightRecord_2026-06-14_[14-00-00].txt", bytes(range(256))), "export it as CSV")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_load_flight_log_reports_a_sidecar_that_is_not_utf_8(tmp_path, write_file, encoding):
    write_file("a.csv", PLAIN_CSV.encode(encoding))
    assert has_problem(load_flight_log(write_video(tmp_path / "a.mp4"), DEFAULT_SETTINGS), "not UTF-8")
