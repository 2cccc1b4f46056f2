"""Installs and runs, on loopback, the real servers that live feeds are tested against.

    python scripts/live_parts.py test [PYTEST ARGUMENTS]   install, then run tests/live, which starts and stops each
    python scripts/live_parts.py run                       install, then run them all until Ctrl-C

It needs Java 25, Maven 3.10, micromamba (unless mediamtx and prometheus are on the PATH), mosquitto and the Cloud SDK's
Pub/Sub emulator. The servers are installed in TEST_PARTS_DIRECTORY, by default build/parts.
"""

import contextlib
import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

import requests
import trustme
from cryptography.hazmat.primitives import serialization
from filelock import FileLock

ROOT = Path(__file__).parents[1]
PARTS = Path(os.environ.get("TEST_PARTS_DIRECTORY", ROOT / "build" / "parts"))
HOST = "127.0.0.1"
LOGIN = "crew:s3cret"  # reads the paths under locked/
FAST_START_FLAGS = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
JAVA = ["java", "-Xmx256m", *FAST_START_FLAGS, "-Djava.net.preferIPv4Stack=true"]
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>seaspot</groupId><artifactId>parts</artifactId><version>1</version><dependencies>{}</dependencies></project>"""
DEPENDENCY = """<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version><exclusions>
<exclusion><groupId>io.confluent</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>"""
PLAIN_LOGIN_MODULE = "org.apache.kafka.common.security.plain.PlainLoginModule"
KAFKA = "org.apache.kafka:kafka_2.13:4.4.0"

# Below the ephemeral range, where any socket could take a port while its server is starting or restarting.
_candidate_ports = iter(range(20_000, 32_768, 4))


def install() -> None:
    install_conda_program("mediamtx", "mediamtx")
    install_conda_program("prometheus", "prometheus")
    install_jars("kafka", [KAFKA])
    _find_emulator_jar()


def install_conda_program(name: str, package: str) -> str:
    """Returns the path of a program, installing it from conda-forge unless it is on the PATH."""
    directory = PARTS / package
    if not (shutil.which(name) or shutil.which(name, path=directory / "bin")):
        subprocess.run(["micromamba", "create", "-qyp", directory, "-c", "conda-forge", package], check=True)
    return shutil.which(name) or str(directory / "bin" / name)


def install_jars(name: str, artifacts: Sequence[str]) -> None:
    """Installs `artifacts` and their dependencies under `name`, except Confluent's, which Maven Central lacks."""
    pom = PARTS / f"{name}.xml"
    expected_pom = POM.format("".join(DEPENDENCY.format(*artifact.split(":")) for artifact in artifacts))
    if not ((PARTS / name).is_dir() and pom.read_text() == expected_pom):
        shutil.rmtree(PARTS / name, ignore_errors=True)
        PARTS.mkdir(parents=True, exist_ok=True)
        pom.write_text(expected_pom)
        copy_command = [
            "mvn",
            "-q",
            "-B",
            "-f",
            pom,
            "dependency:copy-dependencies",
            f"-DoutputDirectory={name}.partial",
        ]
        subprocess.run(copy_command, check=True, env={"MAVEN_OPTS": " ".join(FAST_START_FLAGS), **os.environ})
        (PARTS / f"{name}.partial").rename(PARTS / name)


def find_free_port() -> int:
    """Returns an even port. It and the next, for RTCP, stay reserved until this process exits."""
    for port in _candidate_ports:
        with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as lock:
            lock.bind((HOST, port + 2))  # fails if another process has reserved `port`
            socket.create_server((HOST, port)).close()
            lock.detach()
            return port
    raise OSError("no candidate port is free")


class Server:
    """A server process, as a context manager. It keeps its port and data across `stop` and `start`."""

    def __init__(self) -> None:
        self.port, self.directory = find_free_port(), Path(tempfile.mkdtemp(prefix="seaspot-part-"))
        self.address = f"{HOST}:{self.port}"
        self.command: Sequence[str | Path] = ()
        self.environment: dict[str, str] = {}

    def start(self) -> None:
        log = self.directory / "log"
        with log.open("ab") as output:
            environment = os.environ | self.environment
            self.process = subprocess.Popen(
                self.command, cwd=self.directory, env=environment, stdout=output, stderr=output
            )
        deadline = time.monotonic() + 600
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), socket.create_connection((HOST, self.port), 1):
                return
            time.sleep(0.1)
        self.stop()
        raise RuntimeError(f"{type(self).__name__} did not start:\n{log.read_text()[-2000:]}")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.directory)


class MediaMtx(Server):
    """RTSP at `address`, and RTMP at `rtmp_address`. open/relay serves the MPEG-TS that is sent to `relay_url`.

    `transport` is RTSP's only one. With `certificate`, a PEM file that also holds its key, both protocols use TLS.
    """

    def __init__(self, transport: str = "tcp", certificate: Path | None = None) -> None:
        super().__init__()
        self.rtmp_address, (user, password) = f"{HOST}:{find_free_port()}", LOGIN.split(":")
        relay_address, rtp_port = f"{HOST}:{find_free_port()}", find_free_port()
        self.relay_url = f"udp://{relay_address}?pkt_size=1316"
        tls_settings = "".join(
            f"{protocol}Encryption: strict\n{protocol}ServerCert: {certificate}\n{protocol}ServerKey: {certificate}\n"
            for protocol in ("rtsp", "rtmp")
            if certificate
        )
        settings = f"""
            rtspAddress: {self.address}
            rtspsAddress: {self.address}
            rtspTransports: [{transport}]
            rtpAddress: {HOST}:{rtp_port}
            rtcpAddress: {HOST}:{rtp_port + 1}
            rtmpAddress: {self.rtmp_address}
            rtmpsAddress: {self.rtmp_address}
            writeQueueSize: 4096
            hls: no
            webrtc: no
            srt: no
            authInternalUsers:
            - {{user: any, permissions: [{{action: publish}}, {{action: read, path: "~^open/"}}]}}
            - {{user: {user}, pass: {password}, permissions: [{{action: read}}]}}
            paths: {{open/relay: {{source: "udp+mpegts://{relay_address}"}}, all_others: }}
            """
        (self.directory / "mediamtx.yml").write_text(textwrap.dedent(settings) + tls_settings)
        self.command = [install_conda_program("mediamtx", "mediamtx"), "mediamtx.yml"]


class Mosquitto(Server):
    """An MQTT broker that requires LOGIN. With `certificate`, a PEM file that also holds its key, it uses TLS."""

    def __init__(self, certificate: Path | None = None) -> None:
        super().__init__()
        (self.directory / "passwords").touch(0o600)
        subprocess.run(["mosquitto_passwd", "-b", "passwords", *LOGIN.split(":")], cwd=self.directory, check=True)
        settings = f"listener {self.port} {HOST}\npassword_file passwords\nuser {getpass.getuser()}\n"
        tls_settings = f"certfile {certificate}\nkeyfile {certificate}\n" if certificate else ""
        (self.directory / "mosquitto.conf").write_text(settings + tls_settings)
        self.command = [shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", "mosquitto.conf"]


class Kafka(Server):
    """Plain text at `address`, LOGIN over TLS at `sasl_address`, and TLS with a client certificate at `tls_address`.

    The private authority is in the file `ca_path`, and a client's certificate and key are in `client_path`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.sasl_address, self.tls_address = (f"{HOST}:{find_free_port()}" for _ in range(2))
        self.ca_path, self.client_path = self.directory / "ca.pem", self.directory / "client.pem"
        authority, (user, password) = trustme.CA(), LOGIN.split(":")
        authority.cert_pem.write_to_path(self.ca_path)
        _write_java_keystore(authority.issue_cert(user), self.client_path)
        self.java_client_query = f"ssl.keystore.type=PEM&ssl.keystore.location={self.client_path}"
        _write_java_keystore(authority.issue_cert(HOST), self.directory / "broker.pem")
        self.variables = {  # as deploy/seaspot.toml reads them
            "KAFKA_USER": user,
            "KAFKA_PASSWORD": password,
            "KAFKA_BROKER": self.sasl_address,
            "KAFKA_CA": str(self.ca_path),
        }
        secure_listeners = f"SASL_SSL://{self.sasl_address},SSL://{self.tls_address}"
        controller, java = f"{HOST}:{find_free_port()}", [*JAVA, "-cp", PARTS / "kafka" / "*"]
        (self.directory / "server.properties").write_text(
            f"""
            process.roles=broker,controller
            node.id=1
            controller.quorum.voters=1@{controller}
            controller.listener.names=CONTROLLER
            listeners=PLAINTEXT://{self.address},CONTROLLER://{controller},{secure_listeners}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL
            ssl.keystore.type=PEM
            ssl.keystore.location=broker.pem
            ssl.truststore.type=PEM
            ssl.truststore.location=ca.pem
            listener.name.ssl.ssl.client.auth=required
            sasl.enabled.mechanisms=PLAIN
            listener.name.sasl_ssl.plain.sasl.jaas.config={PLAIN_LOGIN_MODULE} required user_{user}="{password}";
            log.dirs=data
            num.partitions=2
            log.cleaner.enable=false
            offsets.topic.replication.factor=1
            offsets.topic.num.partitions=1
            group.initial.rebalance.delay.ms=0
            """
        )
        storage = ["kafka.tools.StorageTool", "format", "-t", "c2Vhc3BvdC1saXZlLXRlcw", "-c", "server.properties"]
        subprocess.run([*java, *storage], cwd=self.directory, check=True, capture_output=True)
        self.command = [*java, "kafka.Kafka", "server.properties"]

    def make_topic_url(self, name: str) -> str:
        """Returns the URL to publish to and to receive from."""
        return f"kafka://{self.address}/{name}"

    def create_topic(self, name: str) -> str:
        """Creates a topic, which Flink's reader needs before it starts, and returns its URL."""
        from confluent_kafka.admin import AdminClient, NewTopic

        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        admin.create_topics([NewTopic(name, 2)], request_timeout=240)[name].result()
        return self.make_topic_url(name)


def _write_java_keystore(certificate: trustme.LeafCert, path: Path) -> None:
    """Writes the key as PKCS #8, the only PEM form that Kafka reads."""
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    path.write_bytes(key.private_bytes(*form) + certificate.cert_chain_pems[0].bytes())


class Prometheus(Server):
    """Scrapes each HOST:PORT of `targets` every second, and evaluates the project's alerting rules."""

    def __init__(self, targets: Sequence[str]) -> None:
        super().__init__()
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(ROOT / "deploy" / "prometheus-rules.yml")],
            "scrape_configs": [{"job_name": "seaspot", "static_configs": [{"targets": list(targets)}]}],
        }
        (self.directory / "prometheus.yml").write_text(json.dumps(config))
        self.command = [install_conda_program("prometheus", "prometheus"), f"--web.listen-address={self.address}"]

    def query(self, expression: str) -> list[float]:
        """Returns the value of each series, and none while the server is starting."""
        response = requests.get(f"http://{self.address}/api/v1/query", {"query": expression}, timeout=60)
        return [float(series["value"][1]) for series in response.json()["data"]["result"]] if response.ok else []


class PubSub(Server):
    """Google's emulator. From now on, PUBSUB_EMULATOR_HOST points this process and its children at it."""

    def __init__(self) -> None:
        super().__init__()
        self.command = [*JAVA, "-jar", _find_emulator_jar(), f"--host={HOST}", f"--port={self.port}"]
        os.environ["PUBSUB_EMULATOR_HOST"] = self.address

    def make_topic_url(self, name: str) -> str:
        """Creates a topic and a subscription of the same name, and returns their URL."""
        from google.cloud import pubsub_v1

        topic = pubsub_v1.PublisherClient().create_topic(name=f"projects/test/topics/{name}").name
        request = {"name": f"projects/test/subscriptions/{name}", "topic": topic, "enable_message_ordering": True}
        pubsub_v1.SubscriberClient().create_subscription(request)
        return f"pubsub://test/{name}"


def _find_emulator_jar() -> Path:
    sdk = Path(shutil.which("gcloud") or "gcloud").resolve().parents[1]
    for jar in sdk.glob("platform/pubsub-emulator/lib/*.jar"):
        return jar
    raise SystemExit("install the Cloud SDK's Pub/Sub emulator: apt-get install google-cloud-cli-pubsub-emulator")


@contextlib.contextmanager
def servers() -> Iterator[None]:
    with MediaMtx() as video, Kafka() as kafka, PubSub() as pubsub:
        print(f"rtsp://{video.address}/open/NAME\nrtmp://{video.rtmp_address}/open/NAME\nkafka://{kafka.address}/TOPIC")
        print(f"PUBSUB_EMULATOR_HOST={pubsub.address}", flush=True)
        yield


def main(usage: str, install: Callable[[], None], tests: str, servers: Callable[[], AbstractContextManager]) -> int:
    action, *arguments = sys.argv[1:] or [""]
    if action not in ("test", "run"):
        raise SystemExit(usage)
    with FileLock(PARTS / "install.lock"):  # both scripts install Kafka, and share Maven's and micromamba's caches
        install()
    if action == "test":
        return subprocess.call([sys.executable, "-m", "pytest", "-m", "live", tests, *arguments], cwd=ROOT)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), servers():
        while True:
            time.sleep(3600)
    return 0


if __name__ == "__main__":
    sys.exit(main(__doc__, install, "tests/live", servers))
