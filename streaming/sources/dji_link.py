"""mqtt[s]://[USER:PASSWORD@]HOST[:PORT]/SERIAL: subscribes to a DJI aircraft's reports on an MQTT 5 broker."""

import ssl
import threading
from collections import deque
from collections.abc import Iterator

import tenacity
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from ...schemas.pose import TelemetrySettings
from ..address import Address, parse_mqtt_address
from ..retry import iter_connection_attempts
from ..tls import create_client_context, describe_certificate_error, reject_tls_options
from .dji_messages import MAX_MESSAGE_BYTES, DjiPoseDecoder, create_topology_reply

KEEPALIVE_S = 5
POLL_INTERVAL_S = 0.2
RECONNECT_DELAY_S = 1.0
# These are named by the serial number of the controller or dock, which the user need not know.
_STATE_TOPICS, _STATUS_TOPICS = "thing/product/+/state", "sys/product/+/status"


class DjiLink:
    """Receives an aircraft's reports for `decoder`. It publishes only the acknowledgement of that aircraft."""

    def __init__(self, address: Address, settings: TelemetrySettings) -> None:
        """Raises InputError if the address is malformed, or a certificate cannot be loaded."""
        self._host, self._port, self._serial_number = parse_mqtt_address(address)
        self.decoder = DjiPoseDecoder(self._serial_number, settings)
        self._address, self._report_topic = address, f"thing/product/{self._serial_number}/osd"
        self._tls = create_client_context(address) if address.scheme == "mqtts" else None
        if not self._tls:
            reject_tls_options(address, "mqtts")
        self.notices: list[str] = []
        self._reports: deque[bytes] = deque()
        self._advice = f"check that an MQTT 5 broker runs at {address}"

    def get_advice(self) -> str:
        """Returns what to do, given that no pose arrives."""
        return self._advice

    def iter_chunks(self, stop: threading.Event) -> Iterator[bytes]:
        for _ in iter_connection_attempts(tenacity.wait_fixed(RECONNECT_DELAY_S), stop):
            try:
                yield from self._run_connection(stop)
            except ssl.SSLCertVerificationError as error:
                self._advice = f"{describe_certificate_error(error)}. Add ?ca=FILE for a private authority"
            except Exception:  # whatever a peer that is no broker does to the client, the next connection may work
                self._advice = f"check that an MQTT 5 broker runs at {self._address}"

    def _run_connection(self, stop: threading.Event) -> Iterator[bytes]:
        client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5, reconnect_on_failure=False)
        client.on_connect, client.on_message = self._subscribe, self._handle_message
        if self._address.login:
            client.username_pw_set(*self._address.login)
        if self._tls:
            client.tls_set_context(self._tls)
        properties = Properties(PacketTypes.CONNECT)
        properties.MaximumPacketSize = MAX_MESSAGE_BYTES  # the broker discards a larger message
        client.connect(self._host, self._port, KEEPALIVE_S, properties=properties)
        try:
            while not stop.is_set() and client.loop(POLL_INTERVAL_S) == MQTTErrorCode.MQTT_ERR_SUCCESS:
                while self._reports:
                    yield self._reports.popleft()
        finally:
            client.disconnect()

    def _subscribe(self, client: Client, _: object, __: object, reason: ReasonCode, ___: object) -> None:
        if reason.is_failure:
            self._advice = f"the MQTT broker refused the connection ({reason}). Check the user name and password"
            return
        self._advice = (
            f"connect DJI Pilot 2's Cloud Service to the broker, and check that {self._serial_number} is the "
            "aircraft's serial number and that it has a GPS fix"
        )
        client.subscribe([(topic, 0) for topic in (self._report_topic, _STATE_TOPICS, _STATUS_TOPICS)])

    def _handle_message(self, client: Client, _: object, message: MQTTMessage) -> None:
        if message.topic == self._report_topic:
            if not message.retain:  # a retained report may be from an earlier flight
                self._reports.append(bytes(message.payload))
        elif message.topic.endswith("/state"):
            self.decoder.apply_state(bytes(message.payload))
        elif reply := create_topology_reply(bytes(message.payload), self._serial_number):
            client.publish(f"{message.topic}_reply", reply)
