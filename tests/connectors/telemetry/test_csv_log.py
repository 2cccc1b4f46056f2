import re
from datetime import timedelta

import pytest

from seaspot.schemas.pose import parse_zone

from .logs import NOON, PLAIN_CSV, has_problem, make_airdata_csv
from .vendor_logs import LITCHI_CSV, make_flight_record_csv


def test_camera_pitch_setting_uses_the_heading_as_yaw(load_log):
    (pose,) = load_log("a.csv", "time_s,lat,lon,heading\n0,50.1,-4.2,80\n", camera_pitch=-60).poses
    assert (pose.yaw_deg, pose.pitch_deg) == (80, -60)


@pytest.mark.parametrize(
    ("text", "cause", "poses"),
    [
        (PLAIN_CSV + "4,0,0,60,1,-45,70\n", "no GPS fix", 4),
        (PLAIN_CSV + "4,95,0,60,1,-45,70\n", "out of range", 4),
        (PLAIN_CSV + "4,50,1,-4,2,60,1,-45,70\n", "cells", 4),
        (PLAIN_CSV + "4,50.1,-4", "cells", 4),
        (PLAIN_CSV + "4,50.1,-4.2,60,,-45,70\n", "no heading", 5),
        (PLAIN_CSV + "4,50.1,-4.2,60,0,0,70\n", "all-zero gimbal", 5),
        (PLAIN_CSV + "4,50.1,-4.2,60,0,80,70\n", "negative downwards", 5),
        (PLAIN_CSV + "40,50.1,-4.2,60,0,-45,70\n", "from 3.0 to 40.0 s", 5),
        (PLAIN_CSV.replace("height_m", "height"), "no unit", 4),
        (PLAIN_CSV.replace("time_s", "frame"), "no time column", 0),
        ("datetime,lat,lon\n01/02/2026 12:00:00,50.1,-4.2\n", "ambiguous", 0),
        ("a,b\n1,2\n", "no header row", 0),
    ],
)
def test_parse_csv_log_reports_the_cause_of_a_problem(load_log, text, cause, poses):
    log = load_log("a.csv", text)
    assert has_problem(log, cause)
    assert len(log.poses) == poses


def test_parse_csv_log_reads_airdata_feet_and_gimbal_pitch(load_log):
    pose = load_log("a.csv", make_airdata_csv()).poses[3]
    assert (pose.time_s, pose.height_m, pose.yaw_deg, pose.pitch_deg) == (3, pytest.approx(60.96), 30, -45)
    assert pose.taken_at == NOON + timedelta(seconds=3)
    assert load_log("a.csv", make_airdata_csv().replace("gimbal_pitch", "other")).poses[0].pitch_deg is None


def test_parse_csv_log_assigns_plain_angles_to_the_aircraft_if_a_gimbal_column_exists(load_log):
    text = "latitude,longitude,time(millisecond),pitch(deg),yaw(deg),gimbalMode\n50.1,-4.2,0,-12,80,1\n"
    (pose,) = load_log("a.csv", text).poses
    assert (pose.pitch_deg, pose.yaw_deg, pose.heading_deg) == (None, None, 80)


def test_parse_csv_log_applies_hemisphere_columns(load_log):
    log = load_log("a.csv", "time_s,lat,N/S,lon,E/W\n0,33.5,S,70.2,W\n1,-33.5,South,-70.2,w\n2,33.5,,70.2,\n")
    assert [(pose.latitude, pose.longitude) for pose in log.poses] == [(-33.5, -70.2)] * 2
    assert has_problem(log, "such as '33.5 70.2'")


def test_parse_csv_log_keeps_rows_after_an_unbalanced_quote(load_log):
    rows = [f'{t},50.1,-4.2,"Low battery' if t == 1 else f"{t},50.1,-4.2," for t in range(5)]
    assert len(load_log("a.csv", "\n".join(["time_s,lat,lon,message", *rows, ""])).poses) == 5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "date",
    [
        "14/06/2026 14:00:00 GMT+2",
        "2026-06-14 09:00:00 UTC-03:00",
        "2026-06-14 12:00:00 GMT",
        "2026-06-14 13:00:00 BST",
        "6/14/2026 1:00:00 PM",
        "1781438400",
        "1781438400000",
    ],
)
def test_parse_csv_log_accepts_date_formats(load_log, date):
    (pose,) = load_log("a.csv", f"datetime,lat,lon\n{date},50.1,-4.2\n", time_zone=parse_zone("Europe/London")).poses
    assert pose.taken_at == NOON


def test_parse_csv_log_uses_dates_without_seconds_only_if_exact(load_log):
    rows = [f"14/06/2026 12:{t // 60:02},{50 + t * 1e-5:.5f},-4.2\n" for t in range(90)]
    log = load_log("a.csv", "datetime,lat,lon\n" + "".join(rows))
    assert [(pose.time_s, pose.latitude) for pose in log.poses] == [(0, 50), (60, 50.0006)]
    log = load_log("a.csv", re.sub(r"12:00:\d\d", "12:00", make_airdata_csv()))
    assert log.poses[0].taken_at is None and has_problem(log, "ambiguous")


def test_parse_csv_log_reads_a_dji_flight_record(load_log):
    log = load_log("a.csv", make_flight_record_csv())
    pose = log.poses[2]
    assert (pose.time_s, pose.latitude, pose.longitude, pose.height_m) == pytest.approx((2, 50.10002, -4.2, 60.5028))
    assert (pose.yaw_deg, pose.pitch_deg, pose.roll_deg, pose.heading_deg) == (341, -55, 0.5, 340)
    assert (pose.taken_at.isoformat(), log.recordings) == ("2026-06-14T13:00:02", ((20, 30),))


@pytest.mark.parametrize(
    ("header", "cells", "expected_date"),
    [
        ("CUSTOM.date [local];CUSTOM.updateTime [local]", "14.06.2026;1:00:00,5 pm", "2026-06-14T13:00:00.500000"),
        (
            "CUSTOM.date [local];CUSTOM.updateTime [local];CUSTOM.updateTime [UTC]",
            "14.06.2026;01:00:00;23:00:00",
            "2026-06-14T01:00:00",
        ),
        ("CUSTOM.updateTime [UTC]", "2026-06-14 12:00:00", "2026-06-14T12:00:00+00:00"),
    ],
)
def test_parse_csv_log_joins_the_day_and_time_of_a_flight_record(load_log, header, cells, expected_date):
    (pose,) = load_log("a.csv", f"{header};OSD.latitude;OSD.longitude\n{cells};50,1;-4,2\n").poses
    assert pose.taken_at.isoformat() == expected_date


def test_parse_csv_log_reads_litchi(load_log):
    pose = load_log("a.csv", LITCHI_CSV).poses[0]
    assert (pose.height_m, pose.yaw_deg, pose.pitch_deg, pose.roll_deg) == pytest.approx((49.9872, 37.2, -60, 0.5))
    assert (pose.heading_deg, pose.altitude_m, pose.taken_at) == (35, None, NOON)


def test_parse_csv_log_reads_full_width_characters(load_log):
    text = LITCHI_CSV.replace("(", "（").replace(")", "）").replace("50.1", "５０．１")
    assert load_log("a.csv", text) == load_log("b.csv", LITCHI_CSV)
