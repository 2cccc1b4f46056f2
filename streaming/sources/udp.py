"""udp://ADDRESS:PORT, which carries MPEG-TS or RTP. RTP has no description of its own, so one is inferred."""

import contextlib
import errno
import io
import ipaddress
import itertools
import socket
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import av
from av.container import InputContainer
from av.error import ArgumentError, FFmpegError, InvalidDataError

from ...schemas.errors import InputError
from ..address import Address
from .sender_filter import RECEIVE_BUFFER_BYTES

MIN_MATCHING_PACKETS = 6  # of one RTP stream, before its codec is inferred
MAX_PROBED_DATAGRAMS = 100
UNKNOWN_FORMAT = "what arrives is not MPEG-TS, nor H.264 or H.265 over RTP: set the sender to one of those"

_MPEGTS_OPTIONS = {"overrun_nonfatal": "1", "format_whitelist": "mpegts", "formatprobesize": "8192"}
_MIN_MPEGTS_PROBE_SCORE = 50  # ten consecutive packets; inside RTP, headers interrupt them after seven
_RTP_HEADER_BYTES = 12
_MPEGTS_PAYLOAD_TYPE, _MIN_DYNAMIC_PAYLOAD_TYPE = 33, 96
_H264_NAL_TYPES = {1, 5, 6, 7, 8, 9, 12, 24, 28}  # RFC 6184: single units, STAP-A and FU-A
_H265_NAL_TYPES = {*range(10), *range(16, 22), *range(32, 41), 48, 49}  # RFC 7798: single units, AP and FU


class UnknownDatagramFormatError(InputError):
    """Datagrams arrive, but in no supported format."""


class RtpFormat(NamedTuple):
    payload_type: int
    encoding: str  # as SDP names it


def open_udp(address: Address, options: dict[str, str], timeouts_s: tuple[float, float]) -> InputContainer:
    """Opens what arrives at `address`. Raises UnknownDatagramFormatError, or FFmpeg's error.

    MPEG-TS is tried first, as FFmpeg's probe keeps its input. Identifying RTP consumes the first datagrams.
    """
    url, (host, port) = address.to_url(), address.endpoint
    ip_address = ipaddress.ip_address(socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0][4][0])
    # Without `localaddr`, FFmpeg listens on every interface, whatever the URL's host.
    if local_address := address.settings.get("localaddr", "" if ip_address.is_multicast else str(ip_address)):
        options = options | {"localaddr": local_address}
    with contextlib.suppress(InvalidDataError, ArgumentError):  # no format, or one that is not on the whitelist
        container = av.open(url, "r", container_options=options | _MPEGTS_OPTIONS, timeout=timeouts_s)
        if container.probe_score >= _MIN_MPEGTS_PROBE_SCORE:
            return container
        container.close()
    raw_options = options | {"raw_packet_size": "65536", "overrun_nonfatal": "1"}
    with av.open(url, "r", "data", container_options=raw_options, timeout=timeouts_s) as datagrams:
        rtp_format = infer_rtp_format(map(bytes, itertools.islice(datagrams.demux(), MAX_PROBED_DATAGRAMS)))
    if not rtp_format:
        raise UnknownDatagramFormatError(UNKNOWN_FORMAT)
    return _open_rtp(ip_address, port, rtp_format, options, timeouts_s)


def infer_rtp_format(datagrams: Iterable[bytes]) -> RtpFormat | None:
    """Returns the format of the first RTP video stream in `datagrams`, or None if they hold none."""
    payloads_by_stream: defaultdict[tuple[int, bytes], list[bytes]] = defaultdict(list)
    for datagram in datagrams:
        if len(payload := _get_rtp_payload(datagram)) < 2:
            continue
        payload_type, ssrc = datagram[1] & 0x7F, datagram[8:12]
        (payloads := payloads_by_stream[payload_type, ssrc]).append(payload)
        if len(payloads) >= MIN_MATCHING_PACKETS and (encoding := _infer_encoding(payload_type, payloads)):
            return RtpFormat(payload_type, encoding)
    return None


def _get_rtp_payload(datagram: bytes) -> bytes:
    """Returns what follows the header of RFC 3550, section 5.1, or nothing if `datagram` is not RTP."""
    if not datagram or datagram[0] >> 6 != 2:
        return b""
    offset = _RTP_HEADER_BYTES + 4 * (datagram[0] & 0x0F)
    if datagram[0] & 0x10:  # a header extension
        offset += 4 + 4 * int.from_bytes(datagram[offset + 2 : offset + 4])
    return datagram[offset:]


def _infer_encoding(payload_type: int, payloads: list[bytes]) -> str | None:
    if payload_type < _MIN_DYNAMIC_PAYLOAD_TYPE:
        return "MP2T" if payload_type == _MPEGTS_PAYLOAD_TYPE else None
    # H.265 comes first, as its two-byte header is the stricter test: layer 0, and a temporal id from 1 to 7.
    if all(not data[0] & 1 and data[0] >> 1 in _H265_NAL_TYPES and 1 <= data[1] <= 7 for data in payloads):
        return "H265"
    return "H264" if all(data[0] & 0x9F in _H264_NAL_TYPES for data in payloads) else None


def _open_rtp(
    ip_address: ipaddress.IPv4Address | ipaddress.IPv6Address,
    port: int,
    rtp_format: RtpFormat,
    options: dict[str, str],
    timeouts_s: tuple[float, float],
) -> InputContainer:
    description = (
        f"v=0\nc=IN IP{ip_address.version} {ip_address}\nm=video {port} RTP/AVP {rtp_format.payload_type}\n"
        f"a=rtpmap:{rtp_format.payload_type} {rtp_format.encoding}/90000\n"
    )
    # With a reorder queue, FFmpeg discards a restarted sender's packets as late, until the connection times out.
    options = options | {"buffer_size": str(RECEIVE_BUFFER_BYTES), "reorder_queue_size": "0"}
    try:
        return av.open(io.BytesIO(description.encode()), "r", "sdp", container_options=options, timeout=timeouts_s)
    except FFmpegError as error:
        if isinstance(error, InvalidDataError) or error.errno == errno.EADDRINUSE:
            raise InputError(f"RTP also needs port {port + 1}, which is in use: send to a port two apart") from error
        raise
