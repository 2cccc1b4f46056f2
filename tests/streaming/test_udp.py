import random
import socket

import av
import pytest
from live_parts import find_free_port
from live_rig import Camera, Receiver

from seaspot.streaming.sources.udp import UNKNOWN_FORMAT, RtpFormat, infer_rtp_format


def make_rtp_packet(payload, payload_type=96, first_byte=0x80):
    return bytes([first_byte, payload_type]) + bytes(6) + b"ssrc" + payload


@pytest.mark.parametrize(
    ("scheme", "encoder", "codec"),
    [("rtp", "libx264", "h264"), ("rtp", "libx265", "hevc"), ("rtp+mpegts", "libx264", "h264")],
)
def test_receive_stream_decodes_rtp_on_a_udp_address(write_test_video, scheme, encoder, codec):
    options = {"x265-params": "log-level=none:pools=none"} if codec == "hevc" else {}
    video = write_test_video("a.ts", 20, 100, 64, encoder, g="10", bf="0", preset="ultrafast", **options)
    endpoint = f"127.0.0.1:{find_free_port()}"
    with Receiver(f"udp://{endpoint}") as receiver, Camera(video, f"{scheme}://{endpoint}?localaddr=127.0.0.1"):
        receiver.wait_until(lambda: receiver.packet_count >= 40)
    assert not any(segment.gap for segment in receiver.segments)
    segments = [segment for segment in receiver.segments if segment.packets]
    assert {segment.format.codec for segment in segments} == {codec}
    first_index = next(index for index, segment in enumerate(segments) if segment.packets[0].is_keyframe)
    packets = [segment.packets[0] for segment in segments[first_index : first_index + 20]]
    decoder = av.CodecContext.create(codec, "r")
    frames = [frame for packet in [*(av.Packet(p.data) for p in packets), None] for frame in decoder.decode(packet)]
    with av.open(video) as source:
        sent_images = {frame.to_ndarray().tobytes() for frame in source.decode()}
    assert {frame.to_ndarray().tobytes() for frame in frames} == sent_images
    assert packets[-1].time_s - packets[1].time_s == pytest.approx(0.18, abs=0.005)


def test_receive_stream_reports_datagrams_of_an_unknown_format():
    port, rng = find_free_port(), random.Random(0)
    with Receiver(f"udp://127.0.0.1:{port}") as receiver, socket.socket(type=socket.SOCK_DGRAM) as sender:

        def send_vp8_packets():
            for _ in range(50):
                sender.sendto(make_rtp_packet(b"\x90\x80" + rng.randbytes(500)), ("127.0.0.1", port))
            return UNKNOWN_FORMAT in receiver.text

        receiver.wait_until(send_vp8_packets)
    assert not receiver.packet_count


@pytest.mark.parametrize(
    ("packet", "expected_format"),
    [
        (make_rtp_packet(b"\x7c\x05data"), RtpFormat(96, "H264")),
        (make_rtp_packet(b"\x62\x01\x13data", 97 | 0x80), RtpFormat(97, "H265")),
        (make_rtp_packet(b"csrc\xbe\xde\x00\x01ext.\x5c\x01data", first_byte=0x91), RtpFormat(96, "H264")),
        (make_rtp_packet(b"\x7c\x05data", 26), None),
    ],
    ids=["h264_fragment", "h265_fragment_with_marker", "csrc_and_extension", "jpeg"],
)
def test_infer_rtp_format_skips_other_streams_on_the_port(packet, expected_format):
    audio, sender_report = make_rtp_packet(b"\xfc\xff", 111), b"\x80\xc8\x00\x06" + bytes(24)
    assert infer_rtp_format([audio, sender_report, b"", packet] * 10) == expected_format


def test_infer_rtp_format_finds_nothing_in_random_datagrams():
    rng = random.Random(0)
    assert infer_rtp_format(rng.randbytes(rng.randrange(100)) for _ in range(5000)) is None
