import random

import pytest

from seaspot.connectors.telemetry import xmp

from .logs import NOON, make_photo
from .test_damage import corrupt_bytes

PARROT = (
    "<drone-parrot:CameraRollDegree>0.5</drone-parrot:CameraRollDegree>"
    "<drone-parrot:CameraPitchDegree>-62.0</drone-parrot:CameraPitchDegree>"
    "<drone-parrot:CameraYawDegree>141.0</drone-parrot:CameraYawDegree>"
    "<Camera:Yaw>10</Camera:Yaw><Camera:Pitch>10</Camera:Pitch>"
    "<Camera:AboveGroundAltitude>45000/1000</Camera:AboveGroundAltitude>"
)
SKYDIO_VEHICLE = '<drone-skydio:VehicleOrientationNED drone-skydio:Pitch="3" drone-skydio:Yaw="210"/>'
SKYDIO_ELEMENTS = (
    '<drone-skydio:CameraOrientationNED rdf:parseType="Resource"><drone-skydio:Pitch>-48</drone-skydio:Pitch>'
    "<drone-skydio:Yaw>212</drone-skydio:Yaw></drone-skydio:CameraOrientationNED>"
)
SKYDIO_ATTRIBUTES = '<drone-skydio:CameraOrientationNED\n drone-skydio:Yaw="212"/>'


@pytest.mark.parametrize(
    ("packet", "expected"),
    [
        (PARROT, (141, -62, 0.5, 45, None)),
        (SKYDIO_VEHICLE + SKYDIO_ELEMENTS, (212, -48, None, None, 210)),
        (SKYDIO_ATTRIBUTES + SKYDIO_VEHICLE, (212, None, None, None, 210)),
        ('drone:GimbalYawDegree="+5" drone:GimbalPitchDegree="-9" drone:RelativeAltitude="7"', (5, -9, None, 7, None)),
        ('Camera:Yaw="70" Camera:Pitch="30" Camera:Roll="0"', (70, -60, 0, None, None)),
        # With the right wing down, a camera under the aircraft looks to the left.
        ('Camera:Yaw="0" Camera:Pitch="0" Camera:Roll="20"', (270, -70, 90, None, None)),
        ('Camera:Yaw="70" Camera:Pitch="-45" Camera:Roll="0"', (None,) * 5),
        ('Camera:Yaw="0" Camera:Pitch="0" Camera:Roll="0" Camera:AboveGroundAltitude="1/0"', (None,) * 5),
        ('GCamera:Yaw="70" GCamera:Pitch="30"', (None,) * 5),
    ],
)
def test_read_photo_telemetry_applies_each_vendors_convention(load_log, packet, expected):
    (pose,) = load_log("a.jpg", make_photo(xmp=packet)).poses
    assert (pose.yaw_deg, pose.pitch_deg, pose.roll_deg, pose.height_m, pose.heading_deg) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("exif_date", "xmp_date", "expected"),
    [
        ("", "2026-06-14T12:00:00Z", NOON),
        ("", "2026-06-14", None),
        ("2026-06-14 12:00:00", "2020-01-01T00:00:00Z", NOON.replace(tzinfo=None)),
    ],
)
def test_read_photo_telemetry_reads_the_date(load_log, exif_date, xmp_date, expected):
    (pose,) = load_log("a.jpg", make_photo(xmp=f'xmp:CreateDate="{xmp_date}"', date=exif_date)).poses
    assert pose.taken_at == expected


def test_xmp_readers_never_mix_structures_in_corrupted_input():
    rng, recovered_count = random.Random(5), 0
    for _ in range(400):
        packet = corrupt_bytes(f'{SKYDIO_VEHICLE}{SKYDIO_ELEMENTS} xmp:CreateDate="{NOON.isoformat()}"'.encode(), rng)
        text = packet.decode(errors="replace")
        _, pitch_deg, _ = xmp.read_camera_angles(text)
        assert pitch_deg != 3
        recovered_count += (pitch_deg, xmp.read_creation_time(text)) == (-48, NOON)
    assert recovered_count >= 40
