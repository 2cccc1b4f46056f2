"""pubsub://PROJECT/TOPIC to publish, and pubsub://PROJECT/SUBSCRIPTION to receive."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from typing import Any

from google.api_core.exceptions import DeadlineExceeded, GoogleAPIError, NotFound
from google.auth.exceptions import GoogleAuthError
from google.cloud.pubsub_v1 import PublisherClient, SubscriberClient
from google.pubsub_v1 import PubsubMessage, ReceivedMessage
from google.pubsub_v1.services.publisher import PublisherClient as UnbatchedPublisherClient

from ...schemas.errors import InputError
from ..address import Address, InvalidAddressError
from ..retry import TransientConnectionError

PUBLISH_TIMEOUT_S = 60
PULL_TIMEOUT_S = 120
RESPONSE_TIMEOUT_S = 5  # for a request that the service answers at once
MAX_PULL_MESSAGES = 4  # a pull too large for its timeout, or for the emulator's 4 MB, would fail on every retry


class PubSubPublisher:
    def __init__(self, address: Address) -> None:
        self._topic, self._client = get_resource_path(address, "topics"), _create_client(address, PublisherClient)

    def publish(self, key: str, messages: Sequence[bytes]) -> None:
        request = {
            "topic": self._topic,
            "messages": [PubsubMessage(data=message, ordering_key=key) for message in messages],
        }
        # The outbox already batches and retries, so the client's layer for that is bypassed.
        with _translate_to_transient_errors():
            UnbatchedPublisherClient.publish(self._client, request, retry=None, timeout=PUBLISH_TIMEOUT_S)


class PubSubSubscriber:
    """A pull that has not returned may be idle, slow or cut off, and cancelling it would discard its messages.

    So it runs on in the background, while pulls that must return at once show whether the link works.
    """

    def __init__(self, address: Address) -> None:
        self._subscription = get_resource_path(address, "subscriptions")
        self._client = _create_client(address, SubscriberClient)
        self._pending_pull: Future[Sequence[ReceivedMessage]] | None = None

    def poll(self, handler: Callable[[list[bytes]], None]) -> None:
        with _translate_to_transient_errors():
            if received := self._receive_messages():
                handler([message.message.data for message in received])
                ack_ids = [message.ack_id for message in received]
                self._client.acknowledge(
                    subscription=self._subscription, ack_ids=ack_ids, retry=None, timeout=RESPONSE_TIMEOUT_S
                )

    def close(self) -> None:
        self._client.close()

    def _receive_messages(self) -> Sequence[ReceivedMessage]:
        pull = self._pending_pull = self._pending_pull or self._start_pull()
        if not wait([pull], RESPONSE_TIMEOUT_S).done:
            return self._pull_messages(RESPONSE_TIMEOUT_S, max_messages=1, return_immediately=True)
        self._pending_pull = None
        with contextlib.suppress(DeadlineExceeded):  # an idle pull may end this way
            return pull.result()
        return []

    def _start_pull(self) -> Future[Sequence[ReceivedMessage]]:
        pull: Future[Sequence[ReceivedMessage]] = Future()

        def run_pull() -> None:
            try:
                pull.set_result(self._pull_messages(PULL_TIMEOUT_S, max_messages=MAX_PULL_MESSAGES))
            except Exception as error:
                pull.set_exception(error)

        threading.Thread(target=run_pull, name="pull", daemon=True).start()  # an executor's thread would delay the exit
        return pull

    def _pull_messages(self, timeout_s: float, **fields: Any) -> Sequence[ReceivedMessage]:
        request = {"subscription": self._subscription, **fields}
        return self._client.pull(request, retry=None, timeout=timeout_s).received_messages


def get_resource_path(address: Address, collection: str) -> str:
    match address.location.split("/"):
        case [project, name] | ["projects", project, "topics" | "subscriptions", name] if project and name:
            return f"projects/{project}/{collection}/{name}"
    raise InvalidAddressError(f"{address}: write it as pubsub://PROJECT/{collection[:-1].upper()}")


def _create_client(address: Address, client_type: Any) -> Any:
    try:
        return client_type()
    except GoogleAuthError as error:
        raise InputError(f"{address}: no Google credentials: set GOOGLE_APPLICATION_CREDENTIALS") from error


@contextlib.contextmanager
def _translate_to_transient_errors() -> Iterator[None]:
    try:
        yield
    except NotFound as error:
        raise TransientConnectionError("it does not exist") from error
    except DeadlineExceeded as error:
        raise TransientConnectionError("it does not answer in time: the link is down, or too slow") from error
    except (GoogleAPIError, GoogleAuthError) as error:
        raise TransientConnectionError(str(error).splitlines()[0][:200]) from error
