"""Field-coded H.264, which no bundled encoder writes: the bitstream is built here, from uncompressed macroblocks."""

import re
from fractions import Fraction

import av
import numpy as np
import pytest
from generated_video import list_gaps, scan_windows, watch_windows

from seaspot.connectors.media.frame_reader import read_frame

FRAME_COUNT = 10
MACROBLOCKS_PER_FIELD = 2  # 32×32 frames


def encode_unsigned(*values):
    """Returns Exp-Golomb codes as a string of bits."""
    return "".join(f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1) for value in values)


def encode_unit(header, bits):
    bits += "1"
    bits += "0" * (-len(bits) % 8)
    payload = int(bits, 2).to_bytes(len(bits) // 8)
    return b"\0\0\0\1" + bytes([header]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", payload)


def encode_field(frame_index, is_bottom, rng):
    is_idr = frame_index == 0 and not is_bottom
    bits = encode_unsigned(0, 7, 0) + f"{frame_index:04b}1{is_bottom:b}" + ("1" + "00" if is_idr else "0") + "1"
    for _ in range(MACROBLOCKS_PER_FIELD):
        bits += encode_unsigned(25)  # I_PCM
        bits += "0" * (-len(bits) % 8) + "".join(f"{level:08b}" for level in rng.integers(40, 200, 384))
    sequence_parameters = (
        f"{77:08b}{0:08b}{30:08b}" + encode_unsigned(0, 0, 2, 2) + "0" + encode_unsigned(1, 0) + "00100"
    )
    picture_parameters = "1100111000111000"
    parameter_sets = encode_unit(0x67, sequence_parameters) + encode_unit(0x68, picture_parameters)
    return (parameter_sets if is_idr else b"") + encode_unit(0x65 if is_idr else 0x61, bits)


@pytest.fixture(params=["a.ts", "a.mp4", "a.h264"])
def field_coded_path(tmp_path, request):
    rng, path = np.random.default_rng(0), tmp_path / request.param
    bare_path = tmp_path / "a.h264"
    bare_path.write_bytes(b"".join(encode_field(*divmod(index, 2), rng) for index in range(2 * FRAME_COUNT)))
    if path != bare_path:
        with av.open(bare_path) as source, av.open(path, "w") as container:
            stream = container.add_stream_from_template(source.streams.video[0])
            packets = [packet for packet in source.demux() if packet.size]
            assert len(packets) == 2 * FRAME_COUNT
            for index, packet in enumerate(packets):
                packet.stream, packet.time_base = stream, Fraction(1, 50)
                packet.pts, packet.dts, packet.duration = index, index, 1
                container.mux(packet)
    return path


@pytest.mark.parametrize("read_windows", [scan_windows, watch_windows])
def test_two_fields_are_one_intact_frame(field_coded_path, read_windows):
    windows = read_windows(field_coded_path, fps=float("inf"))
    assert list_gaps(windows) == []
    assert [frame.number for window in windows for frame in window.frames] == list(range(1, FRAME_COUNT + 1))
    assert sum(window.frames_read for window in windows) == FRAME_COUNT


def test_read_frame_decodes_both_fields(field_coded_path):
    with av.open(field_coded_path) as container:
        expected = list(container.decode(video=0))[4].to_ndarray()[:32]
    assert np.array_equal(read_frame(str(field_coded_path), 5).y[::2], expected[::2])
