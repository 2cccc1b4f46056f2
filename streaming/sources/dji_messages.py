"""Decodes the JSON messages of DJI's Cloud API, which DJI Pilot 2 and docks publish over MQTT."""

import re
from collections import deque
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...connectors.telemetry.validation import NO_FIX, PoseValidator
from ...schemas.pose import Accuracy, Pose, TelemetrySettings

MAX_MESSAGE_BYTES = 1 << 16  # an aircraft's report takes a few kilobytes
MIN_SATELLITE_COUNT = 4
MAX_DELAY_S = 2.0  # beyond the link's usual latency; a later report does not belong to the current frame
LATENCY_HISTORY_LENGTH = 30

_NOT_CONNECTED = 14  # a `mode_code`: the controller has lost the aircraft
_PAYLOAD_INDEX = re.compile(r"\d+-\d+-\d+")  # type, subtype and gimbal position
_MAIN_LENSES = ("normal", "wide")  # the values of `video_type` to which --fov applies
# Reports are 2 s apart and are timed by their arrival. The aircraft and the gimbal may turn in between.
_ACCURACY = Accuracy(yaw_deg=6.0, tilt_deg=2.0, clock_s=0.5)


class _Message[DataT](Struct):
    data: DataT
    timestamp: Annotated[int, Meta(ge=0, le=2**53)]  # milliseconds, on the controller's clock
    tid: str = ""
    bid: str = ""
    method: str = ""


class _PositionState(Struct):
    gps_number: int | None = None
    rtk_number: int = 0


class _AircraftReport(Struct):
    """`height` is not read: it counts from the ellipsoid, which is up to 100 m from sea level."""

    latitude: float | None = None
    longitude: float | None = None
    elevation: float | None = None  # meters above the take-off point
    attitude_head: float | None = None  # degrees clockwise from true north
    mode_code: int | None = None
    position_state: _PositionState | None = None


class _Gimbal(Struct):
    gimbal_yaw: float | None = None
    gimbal_pitch: float | None = None
    gimbal_roll: float | None = None


class _LiveStream(Struct):
    video_id: str  # SERIAL/PAYLOAD_INDEX/VIDEO_INDEX
    video_type: str = "normal"
    status: int = 1  # 0 if it is not being sent


class _GatewayState(Struct):
    live_status: list[_LiveStream] | None = None


class _Device(Struct):
    sn: str


class _Topology(Struct):
    sub_devices: list[_Device] = []


class DjiPoseDecoder:
    """Decodes the poses of the aircraft with `serial_number`, one message at a time."""

    def __init__(self, serial_number: str, settings: TelemetrySettings) -> None:
        self.validator = PoseValidator(settings)
        self._serial_number = serial_number
        self._live_streams: list[_LiveStream] = []
        self._latencies_s: deque[float] = deque(maxlen=LATENCY_HISTORY_LENGTH)  # each includes the clocks' offset

    def feed(self, data: bytes, time_s: float) -> list[Pose]:
        """Returns the pose, if any, in a message of thing/product/SERIAL/osd that arrived at `time_s`."""
        pose = self._decode_pose(data, time_s)
        return [pose] if pose else []

    def apply_state(self, data: bytes) -> None:
        """Records which camera and lens are streamed, from a message of thing/product/GATEWAY/state."""
        message = _decode_message(data, _Message[_GatewayState])
        streams = (message and message.data.live_status) or []
        if own_streams := [stream for stream in streams if stream.video_id.startswith(f"{self._serial_number}/")]:
            self._live_streams = [stream for stream in own_streams if stream.status]

    def _decode_pose(self, data: bytes, time_s: float) -> Pose | None:
        message = _decode_message(data, _Message[_AircraftReport])
        if not message:
            limit = f"{MAX_MESSAGE_BYTES // 1024} kB"
            return self.validator.record_rejection(f"damaged JSON, or more than {limit} of it: check what publishes it")
        report, state = message.data, message.data.position_state
        if report.latitude is None or report.longitude is None:
            return None  # a device may spread its properties over several messages
        if report.elevation is None or report.attitude_head is None:
            return self.validator.record_rejection(
                "no height or heading, as a controller's or a dock's does: give the aircraft's serial number"
            )
        if report.mode_code == _NOT_CONNECTED:
            return self.validator.record_rejection("the aircraft disconnected from its controller")
        if state and state.gps_number is not None and max(state.gps_number, state.rtk_number) < MIN_SATELLITE_COUNT:
            return self.validator.record_rejection(NO_FIX)
        if self._measure_delay_s(time_s - message.timestamp / 1000) > MAX_DELAY_S:
            return self.validator.record_rejection("a delay of several seconds: check the controller's network")
        gimbal = self._select_gimbal(data)
        is_zoomed = any(stream.video_type not in _MAIN_LENSES for stream in self._live_streams)
        if is_zoomed:
            self.validator.warnings["the zoom or thermal lens: stream the wide lens to get sea positions"] += 1
        pose = Pose(
            time_s,
            report.latitude,
            report.longitude,
            report.elevation,
            gimbal.gimbal_yaw,
            gimbal.gimbal_pitch,
            gimbal.gimbal_roll,
            heading_deg=report.attitude_head,
            accuracy=_ACCURACY,
        )
        return self.validator.validate_relative_pose(pose, is_zoomed=is_zoomed)

    def _measure_delay_s(self, latency_s: float) -> float:
        """Returns the excess over the second-lowest recent latency, which one wrong timestamp cannot lower."""
        self._latencies_s.append(latency_s)
        return latency_s - sorted(self._latencies_s)[:2][-1]

    def _select_gimbal(self, data: bytes) -> _Gimbal:
        """Returns the streamed camera's gimbal or else the only one. Each is a property named by its payload index."""
        message = _decode_message(data, _Message[dict[str, msgspec.Raw]])
        gimbals = {
            index: gimbal
            for index, raw in (message.data if message else {}).items()
            if _PAYLOAD_INDEX.fullmatch(index)
            and (gimbal := _decode_message(bytes(raw), _Gimbal))
            and gimbal.gimbal_pitch is not None
        }
        indexes = {stream.video_id.split("/")[1] for stream in self._live_streams} or set(gimbals)
        if len(indexes) > 1:
            self.validator.warnings["several cameras: stream one, and restart it so that DJI reports which"] += 1
        return gimbals.get(indexes.pop(), _Gimbal()) if len(indexes) == 1 else _Gimbal()


def create_topology_reply(data: bytes, serial_number: str) -> bytes | None:
    """Returns the acknowledgement for a message of sys/product/GATEWAY/status, if it announces `serial_number`."""
    message = _decode_message(data, _Message[_Topology])
    if not message or message.method != "update_topo" or _Device(serial_number) not in message.data.sub_devices:
        return None
    return msgspec.json.encode(msgspec.structs.replace(message, data={"result": 0}))


def _decode_message[MessageT](data: bytes, message_type: type[MessageT]) -> MessageT | None:
    if len(data) > MAX_MESSAGE_BYTES:
        return None
    try:
        return msgspec.json.decode(data, type=message_type)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
