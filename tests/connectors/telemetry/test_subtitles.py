import pytest

from seaspot.connectors.telemetry import subtitles
from seaspot.schemas.pose import parse_zone

from .logs import DEFAULT_SETTINGS, MATRICE_CUE, MAVIC_CUE, MODERN_CUE, NOON, PHANTOM_CUE, has_problem, make_srt
from .vendor_logs import AUTEL_CUE, make_ass


def test_parse_srt_gives_one_position_for_mixed_dialects(load_log):
    log = load_log("a.srt", make_srt(MODERN_CUE, PHANTOM_CUE, MAVIC_CUE, MATRICE_CUE))
    assert [(p.time_s, p.latitude, p.longitude, p.height_m) for p in log.poses] == [
        (t, 50.1, -4.2, 60.5) for t in range(4)
    ]
    assert [(p.yaw_deg, p.pitch_deg) for p in log.poses] == [(30, -45), (30, -45), (None, None), (None, None)]


def test_parse_srt_needs_a_flag_for_an_ambiguous_coordinate_order(load_log):
    text = make_srt("GPS(50.1,-4.2,12)")
    assert not load_log("a.srt", text).poses
    assert has_problem(load_log("a.srt", text), "--coordinate-order")
    assert load_log("a.srt", text, coordinate_order="lon-lat").poses[0].latitude == -4.2
    assert load_log("a.srt", make_srt("GPS(150.1,-4.2,12)")).poses[0].longitude == 150.1


def test_parse_srt_applies_digital_zoom_once(load_log):
    fields = ("240] [dzoom_ratio: 20000, delta:0", "48.00] [dzoom_ratio: 2.00", "24.00] [dzoom: 2.00", "48.00")
    fields += ("24.00] [dzoom: 2.00] [dzoom_ratio: 20000, delta:0",)
    log = load_log("a.srt", make_srt(*(MODERN_CUE.replace("24.00", field) for field in fields)))
    assert [pose.fov_deg for pose in log.poses] == pytest.approx([39.64] * 5, abs=0.01)


def test_parse_srt_gives_no_truncated_number():
    for cue in (MODERN_CUE, PHANTOM_CUE, MAVIC_CUE, MATRICE_CUE):
        text = make_srt(cue)
        for end in range(len(text)):
            for pose in subtitles.parse_srt(text[:end], DEFAULT_SETTINGS).poses:
                assert (pose.latitude, pose.longitude) == (50.1, -4.2)
                assert pose.height_m in (None, 60.5)
                assert pose.pitch_deg in (None, -45)


def test_settings_fill_only_missing_fields(load_log):
    flags = {"fov": 50, "camera_pitch": -70, "launch_height": 10, "time_zone": parse_zone("Europe/Paris")}
    full, bare = load_log("a.srt", make_srt(MODERN_CUE, MAVIC_CUE), **flags).poses
    assert (full.pitch_deg, round(full.fov_deg), full.height_m) == (-45, 72, 70.5)
    assert (bare.pitch_deg, bare.fov_deg, bare.yaw_deg, bare.taken_at) == (-70, pytest.approx(50), None, NOON)


@pytest.mark.parametrize("outlier_index", [0, 2, 4])
def test_validator_removes_a_jump_at_any_index(load_log, outlier_index):
    log = load_log(
        "a.srt", make_srt(*(MODERN_CUE.replace("50.1", "50.2") if n == outlier_index else MODERN_CUE for n in range(5)))
    )
    assert [pose.latitude for pose in log.poses] == [50.1] * 4
    assert has_problem(log, "impossible jump")


@pytest.mark.parametrize(("name", "make_file"), [("a.srt", make_srt), ("a.ASS", make_ass)])
def test_load_flight_log_reads_autel_subtitles(load_log, name, make_file):
    pose = load_log(name, make_file(AUTEL_CUE, AUTEL_CUE)).poses[1]
    assert (pose.time_s, pose.latitude, pose.longitude, pose.yaw_deg, pose.pitch_deg) == (1, 50.6, -4.2, 71, -45)
    assert (pose.height_m, pose.altitude_m, pose.heading_deg) == (None, 48.2, 70)


@pytest.mark.parametrize(
    ("cue", "expected"),
    [
        ("GPS(E: 151.2000, S: 33.5000, 5m) ReH:40 \nISO:100", [(-33.5, 151.2, 40)]),
        ("GPS(W: -117.-9605, N: 33.6323, -37) ReH:12\nISO:100", [(33.6323, -117.9605, 12)]),
        ("GPS(W: -117.-605, N: 33.6323, -37)", []),  # a leading zero may be missing
        ("GPS(E: -4.2000, N: 50.6000, 5m)", []),
    ],
)
def test_parse_ass_applies_hemispheres(load_log, cue, expected):
    poses = load_log("a.ass", make_ass(cue)).poses
    assert [(pose.latitude, pose.longitude, pose.height_m) for pose in poses] == expected


def test_parse_srt_reads_the_aircraft_yaw_as_its_heading(load_log):
    cue = "[latitude: 50.5] [longtitude: -4.2] [Drone: Yaw:118.5, Pitch:1.0, Roll:-0.5]"
    (pose,) = load_log("a.srt", make_srt(cue)).poses
    assert (pose.heading_deg, pose.yaw_deg, pose.pitch_deg) == (118.5, None, None)
