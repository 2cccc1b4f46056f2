import json
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega as mav

from seaspot.connectors.telemetry import csv_log, klv, load_flight_log, mavlink, subtitles
from seaspot.connectors.telemetry.validation import PoseValidator
from seaspot.geo.flight_log import compute_travel_m
from seaspot.schemas.errors import InputError
from seaspot.schemas.pose import Ambiguity, Pose, TelemetrySettings, parse_zone

from .logs import (
    ALL_TAGS,
    DEFAULT_SETTINGS,
    MATRICE_CUE,
    MAVIC_CUE,
    MODERN_CUE,
    PHANTOM_CUE,
    PLAIN_CSV,
    has_problem,
    make_airdata_csv,
    make_klv_packet,
    make_photo,
    make_srt,
    make_tlog,
    write_video,
)
from .vendor_logs import AUTEL_CUE, LITCHI_CSV, make_ass, make_flight_record_csv


def corrupt_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 6)):
        offset = rng.randrange(len(data) + 1)
        replacement = rng.choice(
            [b"", rng.randbytes(3), b"9" * 30, b"nan", b"-", b'"', b"\n", b",", b"1e999", data[:offset][-40:]]
        )
        data[offset : offset + rng.choice([0, 1, 8])] = replacement
    return bytes(data)


def assert_valid_log(log):
    assert log.poses or log.problems
    assert [pose.time_s for pose in log.poses] == sorted({pose.time_s for pose in log.poses})
    for pose in log.poses:
        interpolated = log.interpolate_pose(pose.time_s + 0.3) or pose
        assert abs(interpolated.latitude) <= 90
        assert abs(interpolated.longitude) <= 180
        json.dumps(vars(interpolated) | {"taken_at": None}, allow_nan=False)


@pytest.mark.parametrize(
    ("parse", "data"),
    [
        (subtitles.parse_srt, make_srt(MODERN_CUE, PHANTOM_CUE, MAVIC_CUE, MATRICE_CUE)),
        (subtitles.parse_ass, make_ass(*[AUTEL_CUE] * 3)),
        (csv_log.parse_csv_log, make_flight_record_csv(3)),
        (csv_log.parse_csv_log, LITCHI_CSV),
        (csv_log.parse_csv_log, PLAIN_CSV),
        (csv_log.parse_csv_log, make_airdata_csv()[:500]),
        (csv_log.parse_csv_log, "datetime,lat,lon\n14/06/2026 12:00:00,50.1,-4.2\n2026-06-14T12:00:01Z,50.1,-4.2\n"),
        (klv.parse_klv, make_klv_packet(0, **ALL_TAGS) + make_klv_packet(1) + make_klv_packet(2, **ALL_TAGS)),
        (mavlink.parse_tlog, make_tlog(mav.MAVLink_mount_orientation_message(0, 0, -45, 20, 115))),
    ],
    ids=["subtitles", "ass", "flight record", "litchi", "plain", "airdata", "dated", "klv", "mavlink"],
)
def test_parser_returns_valid_poses_from_corrupted_input(parse, data):
    rng, recovered_count = random.Random(5), 0
    assert parse(data, DEFAULT_SETTINGS).poses
    for _ in range(400):
        corrupted = (
            corrupt_bytes(data.encode(), rng).decode(errors="replace")
            if isinstance(data, str)
            else corrupt_bytes(data, rng)
        )
        try:
            log = parse(corrupted, DEFAULT_SETTINGS)
        except InputError:
            assert parse in (csv_log.parse_csv_log, klv.parse_klv)
        else:
            assert_valid_log(log)
            recovered_count += bool(log.poses)
    assert recovered_count >= 60  # a parser that rejects every corrupted input must fail


def test_parse_klv_validates_random_values():
    rng, pose_count = random.Random(5), 0
    for _ in range(300):
        packets = (
            make_klv_packet(t, **{tag: rng.randbytes(len(raw)) for tag, raw in ALL_TAGS.items()}) for t in range(2)
        )
        assert_valid_log(log := klv.parse_klv(b"".join(packets), DEFAULT_SETTINGS))
        pose_count += len(log.poses)
    assert pose_count == 300  # the second random position of each log is a jump


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_load_flight_log_returns_valid_poses_from_corrupted_media(tmp_path, load_log):
    write_video(tmp_path / "a.ts", packets=[make_klv_packet(t, **ALL_TAGS) for t in range(10)])
    rng = random.Random(5)
    for name, data in (("b.jpg", make_photo()), ("b.ts", (tmp_path / "a.ts").read_bytes())):
        logs = [load_log(name, corrupt_bytes(data, rng)) for _ in range(40)]
        for log in logs:
            assert_valid_log(log)
        assert sum(bool(log.poses) for log in logs) >= 5
    assert has_problem(load_flight_log(str(tmp_path / "missing.mp4"), DEFAULT_SETTINGS), "no such file")


def test_checksum_prevents_a_corrupted_position():
    rng = random.Random(6)
    for parse, data in (
        (klv.parse_klv, b"".join(make_klv_packet(t, **ALL_TAGS) for t in range(3))),
        (mavlink.parse_tlog, make_tlog()),
    ):
        logs = [parse(corrupt_bytes(data, rng) + klv.UNIVERSAL_KEY, DEFAULT_SETTINGS) for _ in range(300)]
        assert {(round(pose.latitude, 6), round(pose.longitude, 6)) for log in logs for pose in log.poses} == {
            (50.1, -4.2)
        }


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (subtitles.parse_srt, make_srt(*[MODERN_CUE, PHANTOM_CUE, MAVIC_CUE, MATRICE_CUE] * 3)),
        (
            csv_log.parse_csv_log,
            "time_s,lat,lon,height_m\n" + "".join(f"{t},50.100000,-4.200000,60.5\n" for t in range(12)),
        ),
    ],
    ids=["subtitles", "table"],
)
def test_parser_gives_no_unreachable_position_after_one_wrong_character(parse, text):
    rng = random.Random(6)
    for _ in range(400):
        offset = rng.randrange(40, len(text))
        corrupted = text[:offset] + rng.choice(["", *'0159-.,;"\n\0e']) + text[offset + 1 :]
        poses = parse(corrupted, DEFAULT_SETTINGS).poses
        assert len(poses) >= 9
        for pose in poses:
            if (pose.latitude, pose.longitude) != (50.1, -4.2):
                assert math.hypot(*compute_travel_m(Pose(0, 50.1, -4.2), pose)) < 200


DATES = st.lists(st.sampled_from([*"0123456789-+/.: TZ", "2026-06-14", "14/06/26", "12:00", "UTC", "PM", "99", "0001"]))


@settings(max_examples=300)
@given(st.lists(DATES.map("".join), min_size=1, max_size=3), st.booleans())
def test_parse_csv_log_parses_or_reports_any_date(dates, timed):
    text = f"datetime,lat,lon,{'time_s' if timed else 'n'}\n" + "".join(f"{date},50.1,-4.2,0\n" for date in dates)
    assert_valid_log(csv_log.parse_csv_log(text, TelemetrySettings(time_zone=parse_zone("UTC+2"))))


@given(st.lists(st.floats(width=32), min_size=4, max_size=4), st.integers(0, 255), st.integers(0, 2**64 - 1))
def test_parse_tlog_validates_random_values(values, flags, micros):
    clock = mav.MAVLink_system_time_message(micros, micros % 2**32)
    lens = mav.MAVLink_camera_fov_status_message(0, 0, 0, 0, 0, 0, 0, values, *values[:2])
    for gimbal in (
        mav.MAVLink_gimbal_device_attitude_status_message(0, 0, 0, flags, values, 0, 0, 0, 0),
        mav.MAVLink_mount_orientation_message(0, *values),
    ):
        assert_valid_log(log := mavlink.parse_tlog(make_tlog(clock, lens, gimbal, seconds=2), DEFAULT_SETTINGS))
        assert len(log.poses) == 2


def test_pose_with_a_non_finite_offset_is_rejected():
    assert (
        PoseValidator(DEFAULT_SETTINGS).validate_pose(Pose(0, 50, -4, ambiguity=Ambiguity(yaw_offset_deg=math.nan)))
        is None
    )
