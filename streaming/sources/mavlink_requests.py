"""Asks an autopilot for the messages that a pose needs. ArduPilot Copter sends none of them by default."""

from collections import Counter

from pymavlink.dialects.v20 import ardupilotmega as dialect

from ...connectors.telemetry.mavlink_payload import GIMBAL_MESSAGES

CHECK_INTERVAL_S = 2.0  # a message that does not arrive for this long is requested
MAX_REQUEST_COUNT = 3  # for a message other than the position: the aircraft may have no gimbal or camera
SOURCE_SYSTEM_ID = 252  # not 255, which autopilots take for the pilot's ground station
POSITION_MESSAGE = "GLOBAL_POSITION_INT"
RATES_HZ = {  # under 1 kB a second in all, which a 57,600-baud radio carries
    POSITION_MESSAGE: 5,
    "ATTITUDE": 5,
    "GIMBAL_DEVICE_ATTITUDE_STATUS": 5,
    "GPS_RAW_INT": 1,
    "SYSTEM_TIME": 1,
    "CAMERA_FOV_STATUS": 1,
    "CAMERA_SETTINGS": 1,
}


class MessageRequester:
    """Answers an autopilot's heartbeat with MAV_CMD_SET_MESSAGE_INTERVAL for each needed message that is absent.

    A message that already arrives is never requested, so the rates that a ground station has set remain.
    The aircraft is `system_id`, or else the first system to report a position, as for `MavlinkDecoder`.
    """

    def __init__(self, system_id: int | None) -> None:
        self._system_id = system_id
        self._first_autopilot_id: int | None = None  # the aircraft, until a position arrives
        self._protocol = dialect.MAVLink(None, SOURCE_SYSTEM_ID, dialect.MAV_COMP_ID_USER1)
        self._protocol.robust_parsing = True
        self._received_types: set[str] = set()  # since the last check
        self._request_counts: Counter[str] = Counter()
        self._checked_at_s: float | None = None
        self._had_position = False

    def create_requests(self, data: bytes, time_s: float) -> list[bytes]:
        """Reads the link's next bytes, received at monotonic `time_s`, and returns the packets for their sender."""
        requests = []
        for message in self._protocol.parse_buffer(data) or ():
            name, system_id = message.get_type(), message.get_srcSystem()
            is_autopilot = isinstance(message, dialect.MAVLink_heartbeat_message) and _is_aircraft_autopilot(message)
            if name == POSITION_MESSAGE:
                self._system_id = self._system_id or system_id
            elif is_autopilot:
                self._first_autopilot_id = self._first_autopilot_id or system_id
            if system_id == (self._system_id or self._first_autopilot_id):
                self._received_types.update(GIMBAL_MESSAGES if name in GIMBAL_MESSAGES else RATES_HZ.keys() & {name})
                if is_autopilot:
                    requests += [self._encode_request(absent, message) for absent in self._select_absent_types(time_s)]
        return requests

    def _select_absent_types(self, time_s: float) -> list[str]:
        if self._checked_at_s is None:
            self._checked_at_s = time_s
        if time_s - self._checked_at_s < CHECK_INTERVAL_S:
            return []
        has_position = POSITION_MESSAGE in self._received_types
        if has_position != self._had_position:  # a reboot resets every rate
            self._request_counts.clear()
        absent_types = [
            name
            for name in RATES_HZ
            if name not in self._received_types
            and (name == POSITION_MESSAGE or self._request_counts[name] < MAX_REQUEST_COUNT)
        ]
        self._request_counts.update(absent_types)
        self._received_types, self._checked_at_s, self._had_position = set(), time_s, has_position
        return absent_types

    def _encode_request(self, name: str, heartbeat: dialect.MAVLink_message) -> bytes:
        target = heartbeat.get_srcSystem(), heartbeat.get_srcComponent()
        parameters = getattr(dialect, f"MAVLINK_MSG_ID_{name}"), 1e6 / RATES_HZ[name], 0, 0, 0, 0, 0
        command = self._protocol.command_long_encode(*target, dialect.MAV_CMD_SET_MESSAGE_INTERVAL, 0, *parameters)
        packet = command.pack(self._protocol, force_mavlink1=heartbeat.get_msgbuf()[0] == dialect.PROTOCOL_MARKER_V1)
        self._protocol.seq = (self._protocol.seq + 1) % 256
        return packet


def _is_aircraft_autopilot(heartbeat: dialect.MAVLink_heartbeat_message) -> bool:
    is_on_ground = heartbeat.type in (dialect.MAV_TYPE_GCS, dialect.MAV_TYPE_ANTENNA_TRACKER)
    return heartbeat.autopilot != dialect.MAV_AUTOPILOT_INVALID and not is_on_ground
