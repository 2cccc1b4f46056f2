from fractions import Fraction

import av
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from seaspot.connectors.telemetry import klv, load_flight_log

from .logs import (
    ALL_TAGS,
    DEFAULT_SETTINGS,
    NOON,
    encode_signed,
    encode_unsigned,
    has_problem,
    make_klv_packet,
    write_video,
)


def test_parse_klv_composes_sensor_and_platform_attitude():
    (pose,) = klv.parse_klv(make_klv_packet(0, **ALL_TAGS), DEFAULT_SETTINGS).poses
    platform, sensor = Rotation.from_euler("ZYX", [[100, 10, -25], [300, -50, 0]], degrees=True)
    expected = (platform * sensor).as_euler("ZYX", degrees=True)
    assert (pose.yaw_deg, pose.pitch_deg, pose.roll_deg) == pytest.approx(tuple(expected), abs=0.01)
    assert (pose.latitude, pose.longitude, pose.fov_deg) == pytest.approx((50.1, -4.2, 30), abs=0.002)
    assert pose.height_m == pytest.approx(60, abs=0.2)


def test_klv_decoder_retains_values_until_invalid_or_expired():
    decoder = klv.KlvDecoder(DEFAULT_SETTINGS)
    data = (
        make_klv_packet(0, **ALL_TAGS)
        + b"junk"
        + make_klv_packet(1)
        + make_klv_packet(2, t19=b"\x80\0\0\0")
        + make_klv_packet(40)
    )
    poses = [pose for byte in data for pose in decoder.feed(bytes([byte]))]
    assert [(pose.time_s, pose.pitch_deg is not None) for pose in poses] == [(0, True), (1, True), (2, False)]


def test_klv_recovers_after_a_damaged_packet():
    log = klv.parse_klv(make_klv_packet(0, **ALL_TAGS)[:40] + make_klv_packet(1, **ALL_TAGS), DEFAULT_SETTINGS)
    assert len(log.poses) == 1
    assert has_problem(log, "checksum")


def test_klv_in_a_transport_stream_follows_its_presentation_times(tmp_path):
    log = load_flight_log(
        write_video(tmp_path / "a.ts", packets=[make_klv_packet(t + 7, **ALL_TAGS) for t in range(10)]),
        DEFAULT_SETTINGS,
    )
    assert [pose.time_s for pose in log.poses] == pytest.approx(list(range(10)), abs=0.01)


def test_parse_klv_clears_values_after_a_corrupted_packet():
    moved = make_klv_packet(1, t13=encode_signed(50.101, 90, 4))
    log = klv.parse_klv(
        make_klv_packet(0, **ALL_TAGS) + moved[:-1] + bytes([moved[-1] ^ 1]) + make_klv_packet(2), DEFAULT_SETTINGS
    )
    assert [pose.time_s for pose in log.poses] == [0]


@pytest.mark.parametrize(("padding", "is_read"), [(65_000, True), (66_000, False)])
def test_parse_klv_skips_a_packet_over_64_kb(padding, is_read):
    log = klv.parse_klv(
        make_klv_packet(0, **ALL_TAGS)
        + make_klv_packet(1, **ALL_TAGS, t100=bytes(padding))
        + make_klv_packet(2, **ALL_TAGS),
        DEFAULT_SETTINGS,
    )
    assert [pose.time_s for pose in log.poses] == ([0, 1, 2] if is_read else [0, 2])
    assert log.is_damaged != is_read


def test_klv_that_starts_before_the_video_is_timed_from_the_first_frame(tmp_path):
    lead_s = 8  # longer than FFmpeg's probe of the streams
    with av.open(str(tmp_path / "a.ts"), "w") as container:
        video, data = container.add_stream("libx264", rate=10, width=32, height=16), container.add_data_stream("klv")
        for index in range(10 * (lead_s + 2)):
            item = av.Packet(make_klv_packet(index / 10 - lead_s, **ALL_TAGS))
            item.stream, item.time_base, item.pts, item.dts = data, Fraction(1, 10), index + 20, index + 20
            container.mux(item)
            if index >= 10 * lead_s:
                frame = av.VideoFrame.from_ndarray(np.zeros((16, 32, 3), np.uint8))
                frame.pts = index + 20
                container.mux(video.encode(frame))
        container.mux(video.encode())
    log = load_flight_log(tmp_path / "a.ts", DEFAULT_SETTINGS)
    assert (log.poses[0].time_s, log.poses[0].taken_at, log.problems) == (0, NOON, ())


@pytest.mark.parametrize(
    ("altitude_m", "center_elevation_m", "expected_height_m", "expected_offset_m"),
    [(100, 60, 100, -60), (100, 0, 100, 0), (500, 400, 100, None)],
    ids=["cliff or low lake", "sea", "high lake"],
)
def test_klv_height_counts_from_the_water(altitude_m, center_elevation_m, expected_height_m, expected_offset_m):
    tags = {
        "t15": encode_unsigned(altitude_m + 900, 19900, 2),
        "t25": encode_unsigned(center_elevation_m + 900, 19900, 2),
    }
    (pose,) = klv.parse_klv(make_klv_packet(0, **ALL_TAGS | tags), DEFAULT_SETTINGS).poses
    assert pose.height_m == pytest.approx(expected_height_m, abs=0.4)
    assert pose.ambiguity.height_offset_m == pytest.approx(expected_offset_m, abs=0.4)


def test_klv_ellipsoid_height_allows_for_the_geoid():
    heights = {"t15": b"", "t75": encode_unsigned(1050, 19900, 2), "t25": encode_unsigned(900, 19900, 2)}
    (pose,) = klv.parse_klv(make_klv_packet(0, **ALL_TAGS | heights), DEFAULT_SETTINGS).poses
    assert pose.height_m == pytest.approx(150, abs=0.5)
    assert 2 * pose.accuracy.height_m >= 85


def test_load_flight_log_names_eg_0104(tmp_path, load_log):
    packet = klv.EG_0104_KEY + b"\x00"
    video = write_video(tmp_path / "a.ts", packets=[packet] * 10)
    for log in (load_log("b.klv", packet), load_flight_log(video, DEFAULT_SETTINGS)):
        assert not log.poses
        assert has_problem(log, "MISB EG 0104")
