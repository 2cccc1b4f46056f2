"""Reads a broker with the cluster's own connector, which checkpoints its topic offsets with the job's state."""

import re
import ssl
from typing import Any

import apache_beam as beam
import grpc
from apache_beam.io.gcp.pubsub import ReadFromPubSub
from apache_beam.io.kafka import ReadFromKafka, default_io_expansion_service
from apache_beam.options.pipeline_options import CrossLanguageOptions
from apache_beam.utils.subprocess_server import JavaJarServer, is_service_endpoint

from ...schemas.errors import ClusterError, InputError
from ...streaming.address import Address, parse_kafka_address
from ...streaming.tls import create_verifying_context, get_option_path
from ..runner import CONNECT_TIMEOUT_S, require_java
from .job import is_dataflow

EXPANSION_SERVICE = "sdks:java:io:expansion-service:shadowJar"
# A native Flink source, embedded in the task manager. A splittable DoFn there accumulates state without bound.
FLINK_EXPANSION_ARGS = ["--experiments=use_deprecated_read", "--defaultEnvironmentType=EMBEDDED"]


def read_messages(pipeline: beam.Pipeline, broker: Address, group: str) -> Any:
    """Returns the messages as bytes, timestamped on arrival, so that a sender's clock cannot make them late."""
    return _read_kafka(pipeline, broker, group) if broker.scheme == "kafka" else _read_pubsub(pipeline, broker)


def _read_pubsub(pipeline: beam.Pipeline, broker: Address) -> Any:
    if not is_dataflow(pipeline.options):
        raise InputError(f"{broker}: of the clusters, only Dataflow reads Pub/Sub")
    from ...streaming.brokers.pubsub import get_resource_path

    return pipeline | ReadFromPubSub(subscription=get_resource_path(broker, "subscriptions"))


def _read_kafka(pipeline: beam.Pipeline, broker: Address, group: str) -> Any:
    servers, topic = parse_kafka_address(broker)
    if broker.login or any(re.search("password|jaas", name) for name in broker.settings):
        raise InputError(f"{broker}: its password would be stored in the job: give the cluster a JAAS file instead")
    settings = _translate_tls_options(broker)
    services = pipeline.options.view_as(CrossLanguageOptions).beam_services
    is_running = is_service_endpoint(service := services.get(EXPANSION_SERVICE, ""))
    if not is_running:
        require_java("Beam's Kafka reader")
    try:
        if is_running:  # Beam itself has no timeout
            grpc.channel_ready_future(grpc.insecure_channel(service)).result(CONNECT_TIMEOUT_S)
        with JavaJarServer.beam_services(services):
            read = ReadFromKafka(
                {"group.id": group, "auto.offset.reset": "earliest", **settings, "bootstrap.servers": servers},
                [topic],
                commit_offset_in_finalize=True,
                expansion_service=default_io_expansion_service(
                    None if is_dataflow(pipeline.options) else FLINK_EXPANSION_ARGS
                ),
            )
            return pipeline | "ReadKafka" >> read | beam.Map(_get_value)
    except grpc.FutureTimeoutError as error:
        raise ClusterError(f"--beam_services: no expansion service answers at {service}") from error
    except (grpc.RpcError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ClusterError(f"Beam's expansion service could not make a Kafka reader: {cause}") from error


def _translate_tls_options(broker: Address) -> dict[str, str]:
    """Returns the Java client's settings. The `ca` file's certificates, which are public, are stored in the job."""
    if broker.settings.keys() & {"cert", "key"}:
        raise InputError(f"{broker}: its key would be stored in the job: give the cluster an ssl.keystore.location")
    if not (ca_path := get_option_path(broker, "ca")):
        return broker.settings
    certificates = create_verifying_context(broker).get_ca_certs(binary_form=True)
    if not certificates:
        raise InputError(f"{broker}: ca={ca_path} holds no authority's certificate")
    return {
        "security.protocol": "SSL",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.certificates": "".join(map(ssl.DER_cert_to_PEM_cert, certificates)),
        **broker.without_options(["ca"]).settings,
    }


def _get_value(record: Any) -> bytes:
    return record[1] or b""
