"""kafka://[USER:PASSWORD@]HOST:PORT[,HOST:PORT]/TOPIC[?SETTING=VALUE&...], with librdkafka's settings.

A login, `ca` or `cert` selects TLS.
"""

import contextlib
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

from ..address import Address, InvalidAddressError, parse_kafka_address
from ..retry import MessageTooLargeError, TransientConnectionError
from ..tls import create_client_context, get_option_path, is_tls_server

PUBLISH_TIMEOUT_S = 60  # a batch that a slow link cannot carry in this time would be retried indefinitely
PROBE_TIMEOUT_S = 10
_PRODUCER_CONFIG = {
    "enable.idempotence": True,
    "message.timeout.ms": 1000 * PUBLISH_TIMEOUT_S,
    "message.max.bytes": 10_000_000,
    "batch.num.messages": 1,  # a broker's limit is on the batch, and librdkafka never splits one
}
_CONSUMER_CONFIG = {
    "auto.offset.reset": "earliest",
    "enable.auto.offset.store": False,  # an offset is stored once its message is on disk, and committed later
    "auto.commit.interval.ms": 1000,
    "session.timeout.ms": 10_000,  # how long a killed watch keeps its partitions from the next
    "allow.auto.create.topics": True,
    "topic.metadata.refresh.interval.ms": 10_000,
    "queued.max.messages.kbytes": 16_000,
    "fetch.wait.max.ms": 100,
}
_TLS_PATH_SETTINGS = {"ca": "ssl.ca.location", "cert": "ssl.certificate.location", "key": "ssl.key.location"}
_TLS_OPTIONS = (*_TLS_PATH_SETTINGS, "password")


class _KafkaClient:
    def __init__(self, address: Address, client_type: Any, settings: dict[str, Any]) -> None:
        servers, self._topic = parse_kafka_address(address)
        self._outage_cause: str | None = None
        common_config = {"bootstrap.servers": servers, "log_level": 0, "reconnect.backoff.max.ms": 2000}
        config = (
            common_config | _build_security_config(address) | settings | address.without_options(_TLS_OPTIONS).settings
        )
        uses_tls = "SSL" in str(config.get("security.protocol")).upper()
        self._plain_broker = None if uses_tls else Address("kafka", servers.partition(",")[0])
        self._create_client = functools.partial(client_type, config | {"error_cb": self._on_error})
        try:
            self._client = self._create_client()
        except (KafkaException, TypeError, ValueError) as error:
            # librdkafka quotes the invalid text, which may be part of a password. Only a setting's name is retained.
            cause = error.args[0].str() if isinstance(error, KafkaException) else "a setting is not valid"
            cause = re.sub(r' ?"(?![a-z]+(\.[a-z]+)+")[^"]*"(?=\s|$)', "", cause)
            raise InvalidAddressError(f"{address}: {cause}") from None

    def _on_error(self, error: KafkaError) -> None:
        if error.code() == KafkaError._AUTHENTICATION:
            self._outage_cause = "the user name or password was refused"
        elif tls_fault := _describe_tls_fault(error):
            self._outage_cause = tls_fault
        elif error.code() == KafkaError._ALL_BROKERS_DOWN:
            self._outage_cause = self._outage_cause or self._describe_silence()

    def _describe_silence(self) -> str:
        with contextlib.suppress(InvalidAddressError):  # librdkafka has a default port
            if self._plain_broker and is_tls_server(self._plain_broker.endpoint, PROBE_TIMEOUT_S):
                return "this port expects TLS: add ?ca=FILE, a login or security.protocol=SSL"
        return "no broker answers"


def _build_security_config(address: Address) -> dict[str, str]:
    """Raises TlsSettingError if a certificate cannot be loaded."""
    config = {
        setting: str(path) for name, setting in _TLS_PATH_SETTINGS.items() if (path := get_option_path(address, name))
    }
    if config:
        create_client_context(address)  # librdkafka's own errors name no file
        config["security.protocol"] = "SSL"
    if "cert" in address.settings:
        config.setdefault("ssl.key.location", config["ssl.certificate.location"])
    if "password" in address.settings:
        config["ssl.key.password"] = address.settings["password"]
    if address.login:
        config |= {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN"}
        config |= dict(zip(("sasl.username", "sasl.password"), address.login, strict=True))
    return config


def _describe_tls_fault(error: KafkaError) -> str | None:
    """librdkafka passes OpenSSL's reason only as text, and reports some TLS faults as transport errors."""
    text = error.str()
    if "certificate verify failed" in text:
        return "the broker's certificate is not trusted, has expired, or is for another name. See ca"
    if alert := re.search(r"alert ([a-z ]+)", text):
        return f"the broker refused TLS: {alert[1].strip()}. See cert"
    if error.code() == KafkaError._SSL or "SSL handshake failed" in text:
        return "the TLS handshake failed: check that the port is the broker's TLS listener"
    return None


class KafkaPublisher(_KafkaClient):
    def __init__(self, address: Address) -> None:
        super().__init__(address, Producer, _PRODUCER_CONFIG)

    def publish(self, key: str, messages: Sequence[bytes]) -> None:
        delivery_errors: list[KafkaError | None] = []
        try:
            if self._outage_cause:  # fails sooner than the messages would time out
                self._client.list_topics(self._topic, timeout=2)
                self._client.poll(0)
                self._outage_cause = None
            for message in messages:
                self._client.produce(
                    self._topic, message, key, on_delivery=lambda error, _: delivery_errors.append(error)
                )
            while self._client.flush(0.2):
                if self._outage_cause:
                    self._client.purge()
        except KafkaException as error:
            self._client.poll(0)
            delivery_errors.append(error.args[0])
        if failure := next((error for error in delivery_errors if error is not None), None):
            if failure.code() == KafkaError.MSG_SIZE_TOO_LARGE:
                raise MessageTooLargeError(failure.str())
            if failure.fatal() or failure.code() == KafkaError._FATAL:  # this producer would never work again
                self._client = self._create_client()
            raise TransientConnectionError(self._outage_cause or failure.str())


class KafkaSubscriber(_KafkaClient):
    def __init__(self, address: Address, group: str) -> None:
        super().__init__(address, Consumer, _CONSUMER_CONFIG | {"group.id": group})
        self._client.subscribe([self._topic])

    def poll(self, handler: Callable[[list[bytes]], None]) -> None:
        polled = self._client.consume(1, 0.2)  # a larger count would block until it is reached
        polled += self._client.consume(49, 0)
        messages = [message for message in polled if message.error() is None]
        try:
            if messages:
                handler([message.value() or b"" for message in messages])
                for message in messages:
                    self._client.store_offsets(message)
            elif polled:
                raise TransientConnectionError(polled[0].error().str())
            elif self._outage_cause:
                self._client.list_topics(self._topic, timeout=2)
            self._outage_cause = None
        except KafkaException as error:
            if not messages:  # otherwise the partition has moved, and its messages will come again
                raise TransientConnectionError(self._outage_cause or error.args[0].str()) from error

    def close(self) -> None:
        self._client.close()
