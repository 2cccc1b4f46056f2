"""Slow and stalled pulls, against a gRPC stand-in that delays its responses."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest
from google.pubsub_v1 import PullRequest, PullResponse

from seaspot.streaming.address import Address
from seaspot.streaming.brokers import pubsub
from seaspot.streaming.retry import TransientConnectionError

pytestmark = pytest.mark.live


@pytest.fixture
def service(monkeypatch):
    """Holds each waiting pull until `has_message` is set, and every request while `is_responsive` is clear."""
    state = SimpleNamespace(has_message=threading.Event(), is_responsive=threading.Event(), waiting_pull_count=0)

    def pull(request, _):
        state.waiting_pull_count += not request.return_immediately
        state.is_responsive.wait()
        if request.return_immediately:
            return PullResponse()
        state.has_message.wait()
        return PullResponse(received_messages=[{"ack_id": "1", "message": {"data": b"clip"}}])

    handlers = {
        "Pull": grpc.unary_unary_rpc_method_handler(pull, PullRequest.deserialize, PullResponse.serialize),
        "Acknowledge": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
    }
    server = grpc.server(
        ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("google.pubsub.v1.Subscriber", handlers)]
    )
    monkeypatch.setenv("PUBSUB_EMULATOR_HOST", f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
    monkeypatch.setattr(pubsub, "RESPONSE_TIMEOUT_S", 1)
    server.start()
    state.subscriber = pubsub.PubSubSubscriber(Address.parse("pubsub://test/clips"))
    yield state
    state.subscriber.close()
    state.is_responsive.set()
    state.has_message.set()
    server.stop(0)


def test_poll_reports_a_slow_pull_and_still_receives_its_messages(service):
    received = []
    service.has_message.set()
    with pytest.raises(TransientConnectionError):
        service.subscriber.poll(received.extend)
    service.is_responsive.set()
    service.subscriber.poll(received.extend)
    assert (received, service.waiting_pull_count) == ([b"clip"], 1)


def test_poll_reports_nothing_while_the_subscription_is_idle(service, monkeypatch):
    monkeypatch.setattr(pubsub, "PULL_TIMEOUT_S", 1.5)
    received = []
    service.is_responsive.set()
    for _ in range(3):
        service.subscriber.poll(received.extend)
    assert not received and service.waiting_pull_count > 1
