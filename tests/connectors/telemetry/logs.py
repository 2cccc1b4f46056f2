"""Generates small logs, photos and videos in each telemetry format."""

import io
import struct
from datetime import UTC, datetime
from fractions import Fraction

import av
import numpy as np
from PIL import Image
from pymavlink.dialects.v20 import ardupilotmega as mav

from seaspot.connectors.telemetry import klv
from seaspot.schemas.pose import TelemetrySettings

DEFAULT_SETTINGS = TelemetrySettings()
SYDNEY_GPS = {1: "S", 2: (33.0, 30.0, 0.0), 3: "E", 4: (151.0, 15.0, 36.0)}


NOON = datetime(2026, 6, 14, 12, tzinfo=UTC)


MODERN_CUE = (
    "2026-06-14 14:00:00.250\n[focal_len: 24.00] [latitude: 50.100000] [longitude: -4.200000] "
    "[rel_alt: 60.500 abs_alt: 12.000] [gb_yaw: 30.0 gb_pitch: -45.0 gb_roll: 0.0]"
)


PHANTOM_CUE = (
    "F/5.6, SS 400, GPS (-4.200000, 50.100000, 15), D 9.70m, H 60.50m, H.S 0.00m/s, G.PRY (-45.0°, 0.0°, 30.0°)"
)


MAVIC_CUE = "HOME(-4.2001,50.1001) 2026.06.14 14:00:00\nGPS(-4.2000,50.1000,16) BAROMETER:60.5"


MATRICE_CUE = "GPS(50.1000,-4.2000,0.0M) BAROMETER:60.5M"


PLAIN_CSV = "time_s,latitude,longitude,height_m,yaw_deg,pitch_deg,fov_deg\n" + "".join(
    f"{t}.0,50.10000{t},-4.200000,60.5,30.0,-45.0,70.0\n" for t in range(4)
)


def make_srt(*cues):
    return "".join(f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{cue}\n\n" for n, cue in enumerate(cues))


def make_airdata_csv(recording_seconds=range(0)):
    header = "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(feet), compass_heading(degrees),"
    return f"{header} pitch(degrees),isVideo,gimbal_heading(degrees),gimbal_pitch(degrees)\n" + "".join(
        f"{t * 1000},2026-06-14 12:00:{t:02},{50 + t * 1e-5:.6f},-4.2,200,10,5,{int(t in recording_seconds)},30,-45\n"
        for t in range(60)
    )


def make_klv_packet(second, **tags):
    items = {2: int((NOON.timestamp() + second) * 1e6).to_bytes(8)} | {int(tag[1:]): raw for tag, raw in tags.items()}
    body = b"".join(bytes([tag]) + _encode_ber_length(len(raw)) + raw for tag, raw in items.items()) + b"\x01\x02"
    data = klv.UNIVERSAL_KEY + _encode_ber_length(len(body) + 2) + body
    return data + (sum(byte << 8 * (1 - offset % 2) for offset, byte in enumerate(data)) % 65536).to_bytes(2)


def _encode_ber_length(length):
    size = (length.bit_length() + 7) // 8
    return bytes([length]) if length < 0x80 else bytes([0x80 | size]) + length.to_bytes(size)


def encode_signed(value, limit, size):
    return round(value / limit * (256**size // 2 - 1)).to_bytes(size, signed=True)


def encode_unsigned(value, span, size):
    return round(value / span * (256**size - 1)).to_bytes(size)


ALL_TAGS = {
    "t5": encode_unsigned(100, 360, 2),
    "t6": encode_signed(10, 20, 2),
    "t7": encode_signed(-25, 50, 2),
    "t13": encode_signed(50.1, 90, 4),
    "t14": encode_signed(-4.2, 180, 4),
    "t15": encode_unsigned(960, 19900, 2),
    "t16": encode_unsigned(30, 180, 2),
    "t18": encode_unsigned(300, 360, 4),
    "t19": encode_signed(-50, 180, 4),
}


def make_tlog(*extra, seconds=5, force_v1=False):
    link, data = mav.MAVLink(None, srcSystem=1), b""
    for t in range(seconds):
        position = mav.MAVLink_global_position_int_message(
            9000 + t * 1000, 501000000, -42000000, 0, 60500, 0, 0, 0, 9000
        )
        for message in (mav.MAVLink_heartbeat_message(2, 3, 0, 0, 4, 3), *(extra if t == 0 else ()), position):
            data += struct.pack(">Q", int((NOON.timestamp() + t) * 1e6)) + message.pack(link, force_mavlink1=force_v1)
    return data


def make_photo(pitch=-80.0, yaw=30.0, orientation=1, gps=SYDNEY_GPS, xmp=None, date="2026:06:14 14:00:20"):
    exif = Image.Exif()
    exif[0x112] = orientation
    if gps:
        exif[0x8825] = gps
    exif[0x8769] = {36867: date, 41989: 24}
    angles = f'drone-dji:GimbalYawDegree="{yaw}" drone-dji:GimbalPitchDegree="{pitch}"'
    file = io.BytesIO()
    Image.new("RGB", (48, 32)).save(
        file, "JPEG", exif=exif, xmp=(xmp or f'drone-dji:RelativeAltitude="+40.1" {angles}').encode()
    )
    return file.getvalue()


def write_video(path, created=None, packets=(), size=(32, 16)):
    """Writes ten seconds of video, with one of `packets` each second."""
    with av.open(str(path), "w") as container:
        if created:
            container.metadata["creation_time"] = created.isoformat()
        video = container.add_stream("mpeg4", rate=5, width=size[0], height=size[1])
        data = container.add_data_stream("klv") if packets else None
        for n in range(50):
            frame = av.VideoFrame.from_ndarray(np.zeros((*size[::-1], 3), np.uint8))
            frame.pts = n + (500 if packets else 0)
            container.mux(video.encode(frame))
            if n % 5 == 0 and n // 5 < len(packets):
                item = av.Packet(packets[n // 5])
                item.stream, item.time_base, item.pts, item.dts = data, Fraction(1, 5), frame.pts, frame.pts
                container.mux(item)
        container.mux(video.encode())
    return str(path)


def has_problem(log, words):
    return any(words in problem for problem in log.problems)
