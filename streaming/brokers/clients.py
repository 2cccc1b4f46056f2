"""The publisher and subscriber interfaces that Kafka and Pub/Sub implement, and their factories."""

import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from ...connectors.storage.atomic import write_atomically
from ..address import BROKER_SCHEMES, Address

CONSUMER_GROUP_FILE_NAME = "mission.group"
MessageHandler = Callable[[list[bytes]], None]


class Publisher(Protocol):
    def publish(self, key: str, messages: Sequence[bytes]) -> None:
        """Returns once the broker has all `messages`, which stay in order within a `key`.

        Raises TransientConnectionError, or its subclass MessageTooLargeError.
        """
        ...


class Subscriber(Protocol):
    def poll(self, handler: MessageHandler) -> None:
        """Waits briefly for messages, and acknowledges them once `handler` returns. Raises TransientConnectionError."""
        ...

    def close(self) -> None: ...


def create_publisher(address: Address) -> Publisher:
    if address.require_scheme(BROKER_SCHEMES, "a broker").scheme == "kafka":
        from .kafka import KafkaPublisher

        return KafkaPublisher(address)
    from .pubsub import PubSubPublisher

    return PubSubPublisher(address)


def create_subscriber(address: Address, group: str) -> Subscriber:
    if address.require_scheme(BROKER_SCHEMES, "a broker").scheme == "kafka":
        from .kafka import KafkaSubscriber

        return KafkaSubscriber(address, group)
    from .pubsub import PubSubSubscriber

    return PubSubSubscriber(address)


def get_consumer_group(mission_directory: Path) -> str:
    """Returns the mission's saved consumer group, or a new one for `save_consumer_group`.

    Kafka divides a topic among a group's members, so each mission needs its own group.
    """
    file = mission_directory / CONSUMER_GROUP_FILE_NAME
    return file.read_text("utf-8").strip() if file.is_file() else f"seaspot-{uuid.uuid4().hex}"


def save_consumer_group(mission_directory: Path, group: str) -> None:
    with write_atomically(mission_directory / CONSUMER_GROUP_FILE_NAME) as file:
        file.write(group)
