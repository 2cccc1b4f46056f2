"""Generates DJI metadata tracks, vendors' CSV exports and autopilots' onboard logs."""

import math
import struct
from fractions import Fraction

import av
import numpy as np

from seaspot.geo.rotation import to_quaternion

from .logs import NOON


def encode_varint(value):
    value, encoded = value % 2**64, b""
    while value >= 0x80:
        value, encoded = value >> 7, encoded + bytes([value & 0x7F | 0x80])
    return encoded + bytes([value])


def encode_protobuf(fields):
    """Encodes {field number: value}, omitting zeros as DJI does. A float is a double, and np.float32 a float."""
    encoded = b""
    for number, value in fields.items():
        if isinstance(value, dict | bytes):
            content = encode_protobuf(value) if isinstance(value, dict) else value
            encoded += encode_varint(number << 3 | 2) + encode_varint(len(content)) + content
        elif isinstance(value, np.float32):
            encoded += encode_varint(number << 3 | 5) + struct.pack("<f", value)
        elif isinstance(value, float):
            encoded += encode_varint(number << 3 | 1) + struct.pack("<d", value)
        elif value:
            encoded += encode_varint(number << 3) + encode_varint(value)
    return encoded


def make_djmd_sample(schema_name="dvtm_Air3s", is_first=True, latitude=50.1, pitch_deg=-50, yaw_deg=-65):
    to_unit = float if schema_name in ("dvtm_Mavic4", "dvtm_Mini5Pro") else math.radians
    location = {1: {2: to_unit(latitude), 3: to_unit(-4.2)}, 2: 62_500}
    aircraft = {3: {1: 15, 2: -40, 3: -640}, 4: location, 5: {1: np.float32(60_500)}}
    if schema_name in ("dvtm_AVATA2", "dvtm_dji_neo"):
        frame = {4: aircraft}
    elif schema_name.startswith(("dvtm_ac", "dvtm_oq")):
        frame = {4: {2: location}}
    else:
        frame = {2: {6: {1: np.float32(2)}}, 3: aircraft, 4: {3: {1: pitch_deg * 10, 2: 5, 3: yaw_deg * 10}}}
    return encode_protobuf(({1: {1: {1: f"{schema_name}.proto".encode()}}} if is_first else {}) | {3: frame})


def write_djmd_video(path, samples, padding_bytes=0):
    """Writes 30 frames a second, with one sample for each. `padding_bytes` enlarges each frame."""
    with av.open(str(path), "w", format="mp4") as container:
        video, data = container.add_stream("mpeg4", rate=30, width=32, height=16), container.add_data_stream("bin_data")
        data.metadata["handler_name"], data.time_base = "DJI meta", Fraction(1, 30)
        for index, sample in enumerate(samples):
            (frame,) = video.encode(av.VideoFrame.from_ndarray(np.zeros((16, 32, 3), np.uint8)))
            for stream, content in ((video, bytes(frame) + bytes(padding_bytes)), (data, sample)):
                packet = av.Packet(content)
                packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, 30), index, index
                packet.duration, packet.is_keyframe = 1, stream is data or frame.is_keyframe
                container.mux(packet)
    path.write_bytes(path.read_bytes().replace(b"gpmd", b"djmd"))  # FFmpeg can tag a data track only as GoPro's
    return str(path)


def make_flight_record_csv(row_count=60, day="6/14/2026", degrees_per_second=1e-5):
    """PhantomHelp's layout. It records video from 20 s to 30 s."""
    header = (
        "CUSTOM.date [local], CUSTOM.updateTime [local], OSD.flyTime, OSD.flyTime [s], OSD.latitude, OSD.longitude,"
        " OSD.height [ft], OSD.pitch, OSD.yaw, OSD.yaw [360], GIMBAL.pitch, GIMBAL.roll, GIMBAL.yaw, GIMBAL.yaw [360],"
        " CAMERA.isVideo, HOME.latitude, HOME.longitude"
    )
    return f"sep=,\n{header}\n" + "".join(
        f"{day},1:00:{t:02}.00 PM,0m {t}.0s,{t}.0,{50.1 + t * degrees_per_second:.6f},-4.200000,198.5,-3.0,-20.0,340.0,"
        f"-55.0,0.5,-19.0,341.0,{20 <= t <= 30},50.099000,-4.201000\n"
        for t in range(row_count)
    )


LITCHI_CSV = (
    "latitude,longitude,altitude(feet),ultrasonicHeight(feet),time(millisecond),datetime(utc),datetime(local),"
    "pitch(deg),roll(deg),yaw(deg),isTakingVideo,gimbalPitchRaw,gimbalRollRaw,gimbalYawRaw\n"
) + "".join(
    f"50.100000,-4.200000,164,0,{t * 1000},2026-06-14 12:00:0{t}.000,2026-06-14 13:00:0{t}.000,-4,1,35,0,-600,5,372\n"
    for t in range(5)
)

AUTEL_CUE = (
    "HOME(W: 4.201000, N: 50.601000) 2026-06-14 16:00:00\nGPS(W: 4.200000, N: 50.600000, 48.20m)\n"
    "ISO:100 SHUTTER:800 EV:0.0 F-NUM:2.8\nF.PRY (1.0°, 0.5°, 70.0°), G.PRY (-45.0°, 0.0°, 71.0°)"
)


def make_ass(*cues):
    header = "[Events]\nFormat: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
    return header + "".join(
        f"Dialogue: 0,0:00:{t:02}.00,0:00:{t + 1:02}.00,Default,,0,0,0,,{cue.replace('\n', r'\N')}\n"
        for t, cue in enumerate(cues)
    )


def make_ulog(gimbal_flags=32, fix_type=3, extra_formats=()):
    """Five seconds at 60.5 m above home, heading 90°, with the gimbal at a yaw of 20° and a pitch of -45°."""

    def encode_message(message_type, content):
        return struct.pack("<HB", len(content), ord(message_type)) + content

    def list_rows(t):
        unix_time_us = int((NOON.timestamp() + t) * 1e6)
        return (
            ("home_position", "float alt;", "f", [10]),
            ("vehicle_attitude", "float[4] q;", "4f", to_quaternion(90, 0, 0)),
            ("vehicle_gps_position", "uint64_t time_utc_usec;uint8_t fix_type;", "QB", [unix_time_us, fix_type]),
            (
                "gimbal_device_attitude_status",
                "float[4] q;uint32_t failure_flags;uint16_t device_flags;",
                "4fIH",
                [*to_quaternion(20, -45, 0), 0, gimbal_flags],
            ),
            ("vehicle_global_position", "double lat;double lon;float alt;", "ddf", [50.1, -4.2, 70.5]),
        )

    data = b"ULog\x01\x12\x35\x01" + bytes(8) + b"".join(encode_message("F", text) for text in extra_formats)
    for topic, fields, _, _ in list_rows(0):
        data += encode_message("F", f"{topic}:uint64_t timestamp;{fields}".encode())
    for message_id, (topic, *_) in enumerate(list_rows(0)):
        data += encode_message("A", struct.pack("<BH", 0, message_id) + topic.encode())
    for t in range(5):
        for message_id, (_, _, codes, values) in enumerate(list_rows(t)):
            data += encode_message("D", struct.pack(f"<HQ{codes}", message_id, (9 + t) * 10**6, *values))
    return data


def make_dataflash(earth_yaw_deg=math.nan, fix_type=3):
    """The flight of `make_ulog`."""

    def list_rows(t):
        gps_week, week_s = divmod(int(NOON.timestamp()) + t + 18 - 315_964_800, 604_800)
        return (
            ("ATT", "ccC", "Roll,Pitch,Yaw", "hhH", [0, 0, 9000]),
            ("GPS", "BBIHB", "I,Status,GMS,GWk,U", "BBIHB", [0, fix_type, week_s * 1000, gps_week, 1]),
            ("MNT", "Bffff", "I,Roll,Pitch,YawB,YawE", "Bffff", [0, 0, -45, 20, earth_yaw_deg]),
            ("POS", "LLff", "Lat,Lng,Alt,RelHomeAlt", "iiff", [501_000_000, -42_000_000, 70.5, 60.5]),
        )

    def encode_format(message_type, length, *labels):
        return b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", message_type, length, *map(str.encode, labels))

    data = encode_format(0x80, 89, "FMT", "BBnNZ", "Type,Length,Name,Format,Columns")
    for message_type, (name, field_types, names, codes, _) in enumerate(list_rows(0)):
        length = 3 + struct.calcsize(f"<Q{codes}")
        data += encode_format(message_type, length, name, f"Q{field_types}", f"TimeUS,{names}")
    for t in range(5):
        for message_type, (*_, codes, values) in enumerate(list_rows(t)):
            data += b"\xa3\x95" + struct.pack(f"<BQ{codes}", message_type, (9 + t) * 10**6, *values)
    return data
