"""Checks real files against their own text and against klvdata."""

import re

import av
import klvdata
import pytest
from pyproj import Geod

from seaspot.connectors.telemetry import load_flight_log
from seaspot.geo.projection import locate_box
from seaspot.schemas.detection import Box
from seaspot.schemas.pose import TelemetrySettings
from seaspot.schemas.window import Window

SUBTITLES = {  # poses, then the first one's latitude, longitude and height
    "Avata360_clip.SRT": (5, 53.36508, 6.460739, 5.4),
    "MAVIC3.srt": (300, 3.41531, -3.3744, -2.4),
    "Mini5PRO_clip.SRT": (5, 53.365108, 6.460719, 6),
    "air3S_clip.SRT": (5, 34.270373, -84.17616, 0),
    "air3_clip.SRT": (2, 59.1111, 18.2222, 5),
    "avata2_clip.SRT": (2, 39.906217, 116.391305, 91.2),
    "broken_incomplete.SRT": (19, -34.7383, -58.4563, 20.1),
    "broken_incomplete2.SRT": (4, -34.86995, -57.823395, None),
    "matrice_300.srt": (381, 36.6146, -6.112, 0.3),
    "mavic_2_style.SRT": (463, -20.2533, 149.0251, None),  # five of its 468 cues repeat a time
    "mavic_2pro_new.SRT": (300, -35.080155, -60.286702, None),
    "mavic_air2.srt": (25, 41.420684, 2.162162, None),
    "mavic_pro.SRT": (468, -20.2533, 149.0251, 1.9),
    "mini4pro_clip.SRT": (2, 59, 18, 1),
    "neo2_clip.SRT": (5, 45.607181, 13.75386, 0),
    "neo2_clip_nogps.SRT": (3, 32.848932, -84.861966, 0.4),
    "old_format.SRT": (468, -20.2533, 149.0251, 1.9),
    "p4_rtk.SRT": (55, -34.237922, -58.851745, 85.8),
    "p4p_sample.SRT": (5, 47.4692, 8.209, 45.6),
}


@pytest.fixture
def load_sample(real_data_directory):
    return lambda name: load_flight_log(str(real_data_directory / "telemetry" / name), TelemetrySettings())


@pytest.mark.parametrize("name", SUBTITLES)
def test_subtitles_give_the_values_in_their_text(load_sample, real_data_directory, name):
    poses = load_sample(f"srt/{name}").poses
    assert (len(poses), poses[0].latitude, poses[0].longitude, poses[0].height_m) == SUBTITLES[name]
    cues = iter((real_data_directory / "telemetry/srt" / name).read_text("utf-8").split("\n\n"))
    numbers = ({float(number) for number in re.findall(r"-?\d+\.\d+", cue)} for cue in cues)
    for pose in poses:
        values = {pose.latitude, pose.longitude, pose.height_m, pose.yaw_deg, pose.pitch_deg} - {None}
        assert any(values <= actual for actual in numbers)


@pytest.mark.parametrize("name", SUBTITLES)
def test_parse_srt_ignores_editor_changes(load_sample, real_data_directory, tmp_path, name):
    text = (real_data_directory / "telemetry/srt" / name).read_text("utf-8-sig")
    (tmp_path / name).write_text("Flight 3\n" + text.replace("\n", "\n\n"), "utf-8-sig", newline="\r\n")
    assert load_flight_log(str(tmp_path / name), TelemetrySettings()) == load_sample(f"srt/{name}")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("srt/broken_empty.SRT", "empty"),
        ("srt/broken_empty2.SRT", "cut short"),
        ("srt/broken_incomplete.SRT", "cut short"),
        ("srt/mavic_air.SRT", "no position"),
        ("srt/neo2_clip_nogps.SRT", "no GPS fix"),
        ("klv/DynamicConstantMISMMSPacketData.bin", "checksum"),  # it says AA43, and sums to 3E1E
    ],
)
def test_load_flight_log_reports_the_cause_for_a_broken_sample(load_sample, name, cause):
    assert cause in load_sample(name).problems[0]


def test_parse_srt_orders_gimbal_angles(load_sample):
    pose = load_sample("srt/p4_rtk.SRT").poses[0]
    assert (pose.yaw_deg, pose.pitch_deg, pose.roll_deg, pose.heading_deg) == (110.4, -24.4, 0, 110.1)


def test_parse_klv_matches_klvdata(load_sample, real_data_directory):
    name = "klv/DynamicOnlyMISMMSPacketData.bin"
    (pose,), (packet,) = (
        load_sample(name).poses,
        klvdata.StreamParser((real_data_directory / "telemetry" / name).read_bytes()),
    )
    expected = {tag: fields[3] for tag, fields in packet.MetadataList().items()}
    actual = pose.latitude, pose.longitude, pose.altitude_m, pose.heading_deg, pose.fov_deg
    assert actual == pytest.approx([float(expected[tag]) for tag in (13, 14, 15, 5, 16)], abs=1e-8)
    assert str(pose.taken_at) == expected[2]


def test_embedded_klv_matches_klvdata(load_sample, real_data_directory, monkeypatch):
    monkeypatch.delitem(klvdata.misb0601.UASLocalMetadataSet.parsers, bytes([74]))  # its reader of this tag is broken
    with av.open(real_data_directory / "telemetry/klv/generated_flight.ts") as video:
        data = b"".join(map(bytes, video.demux(video.streams.data[0])))
    packets = [packet.MetadataList() for packet in klvdata.StreamParser(data)]
    for pose, expected in zip(load_sample("klv/generated_flight.ts").poses, packets, strict=True):
        actual = pose.latitude, pose.longitude, pose.altitude_m, pose.heading_deg
        assert actual == pytest.approx([float(expected[tag][3]) for tag in (13, 14, 15, 5)], abs=1e-8)


def test_klv_in_video_is_on_the_media_clock(load_sample):
    log = load_sample("klv/generated_flight.ts")
    assert [pose.time_s for pose in log.poses] == pytest.approx([n / 15 for n in range(1350)], abs=0.001)
    fix = locate_box(Window("", "", 0, 0, 0, 640, 480), log.interpolate_pose(0), Box.from_center(320, 240, 8, 8))
    bearing, _, meters = Geod(ellps="WGS84").inv(149.08939, -35.35355, fix.longitude, fix.latitude)
    assert (bearing, meters) == pytest.approx((10 + 330 - 360, log.interpolate_pose(0).altitude_m * 0.36397), abs=0.1)


def test_read_photo_telemetry_reads_exif_and_xmp(load_sample):
    (pose,) = load_sample("photos/DJI_0020.JPG").poses
    position = (46 + 50 / 60 + 33.9993 / 3600, -(91 + 59 / 60 + 39.4778 / 3600))
    assert (pose.latitude, pose.longitude) == pytest.approx(position, abs=1e-9)
    assert (pose.height_m, pose.yaw_deg, pose.pitch_deg) == (40.1, 44.2, -89.9)
    assert pose.fov_deg == pytest.approx(81, abs=1)  # a 3.61 mm lens on a sensor 6.17 mm wide
