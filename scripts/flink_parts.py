"""Installs and runs, on loopback, a real Flink cluster with Beam's job server, an object store and Kafka.

    python scripts/flink_parts.py test [PYTEST ARGUMENTS]   install, then run tests/cluster, which starts and stops them
    python scripts/flink_parts.py run                       install, then run them until Ctrl-C, and print the options

It needs a Unix, JDK 25, Maven 3.10, and micromamba (unless SeaweedFS's `weed` is on the PATH).
"""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import boto3
import psutil
import requests
from live_parts import (
    HOST,
    JAVA,
    KAFKA,
    PARTS,
    ROOT,
    Kafka,
    Server,
    find_free_port,
    install_conda_program,
    install_jars,
    main,
)
from live_rig import wait_until

BEAM = "2.77.0"  # of the Java side. It speaks Beam's portable protocol, so it need not match Python's
JARS = [
    f"org.apache.beam:beam-runners-flink-2.1:{BEAM}",  # with Flink itself, and the job server
    f"org.apache.beam:beam-sdks-java-io-kafka:{BEAM}",
    "com.github.jbellis:jamm:0.4.0",  # for the Java worker that runs inside the task manager
    "org.apache.kafka:kafka-clients:3.9.2",  # Beam calls poll(long), which 4.0 removed
    "org.slf4j:slf4j-simple:2.0.20",
]
OPENED_JAVA_PACKAGES = [
    "java.lang",
    "java.net",
    "java.nio",
    "java.util",
    "java.util.concurrent",
    "java.util.concurrent.atomic",
]
PACKAGE = PARTS / "worker"  # seaspot as it is installed
BUCKET = "s3://sea"


def install() -> None:
    with ThreadPoolExecutor() as threads:
        futures = [threads.submit(install_conda_program, "weed", "seaweedfs"), threads.submit(_install_package)]
        install_jars("kafka", [KAFKA])
        install_jars("flink", JARS)
        subprocess.run(["javac", "-d", PARTS, ROOT / "scripts" / "Loopback.java"], check=True)
        subprocess.run(["jar", "cf", "flink/loopback.jar", "Loopback.class"], cwd=PARTS, check=True)
        for future in futures:
            future.result()


def copy_source_tree(directory: Path) -> Path:
    """Omits generated files, which a concurrent build or import may create and delete during the copy."""
    ignore = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "out")
    return shutil.copytree(ROOT, directory, dirs_exist_ok=True, ignore=ignore)


def _install_package() -> None:
    shutil.rmtree(PACKAGE, ignore_errors=True)
    with tempfile.TemporaryDirectory() as source_copy:  # a build leaves files behind, which the next would pick up
        copy_source_tree(Path(source_copy))
        pip = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", sys.executable, "--no-deps"]
        subprocess.run([*pip, "--target", PACKAGE, source_copy], check=True)
    shutil.copy(ROOT / "scripts" / "flink_worker.py", PACKAGE)


class ObjectStore(Server):
    """SeaweedFS, as S3. From now on, the AWS variables point this process and its children at it, and nowhere else."""

    def __init__(self) -> None:
        super().__init__()
        ports = [
            f"-{part}.port{kind}={find_free_port()}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")
        ]
        s3 = ["-s3", f"-s3.port={self.port}", f"-s3.port.grpc={find_free_port()}", "-s3.port.iceberg=0"]
        sockets = ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]
        sizes = ["-master.volumeSizeLimitMB=500", "-volume.max=40", "-volume.minFreeSpace=0"]
        weed = [install_conda_program("weed", "seaweedfs"), "server", "-dir=.", f"-ip={HOST}", "-master.peers=none"]
        self.command = [*weed, *ports, *s3, *sockets, *sizes]
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_ACCESS_KEY_ID": "crew",
            "AWS_SECRET_ACCESS_KEY": "s3cret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_GCE_CHECK": "true",
        }
        os.environ |= self.variables

    def start(self) -> None:
        super().start()
        self.client = boto3.client("s3")
        self.client.create_bucket(Bucket=BUCKET.removeprefix("s3://"))

    def put(self, local: Path, name: str) -> str:
        """Uploads a directory to the bucket, and returns its URL."""
        for file in filter(Path.is_file, local.rglob("*")):
            self.client.upload_file(file, BUCKET.removeprefix("s3://"), f"{name}/{file.relative_to(local).as_posix()}")
        return f"{BUCKET}/{name}"


class _ParentServer(Server):
    def stop(self) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            for worker in psutil.Process(self.process.pid).children(recursive=True):
                worker.kill()
        super().stop()


class _WorkerPool(_ParentServer):
    """Beam's worker pool, which `boot --worker_pool` runs in a container. It alone has the bucket's keys."""

    def __init__(self, store: ObjectStore) -> None:
        super().__init__()
        boot = self.directory / "boot"
        boot.write_text(_build_boot_script())
        boot.chmod(0o700)
        program = (  # the module's own main would listen on every interface
            "from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer as Pool\n"
            f"_, server = Pool.start(True, {self.port}, container_executable={str(boot)!r}, host={HOST!r})\n"
            "server.wait_for_termination()"
        )
        self.command = [sys.executable, "-c", program]
        self.environment = store.variables


class _JavaServer(Server):
    def run(self, main: str, *arguments: str | Path, heap_mb: int = 512) -> Self:
        opens = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED_JAVA_PACKAGES]
        classes = PARTS / "flink" / "*"
        logs = ["-Dorg.slf4j.simpleLogger.showDateTime=true", f"-Djava.io.tmpdir={self.directory}"]
        timeout = "-Dpekko.remote.classic.startup-timeout=120s"  # Flink's own setting does not reach it
        self.command = [*JAVA, f"-Xmx{heap_mb}m", timeout, *opens, *logs, "-cp", classes, "Loopback", main, *arguments]
        self.environment = {"NO_GCE_CHECK": "true", "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
        return self


class Flink:
    """A job manager, a task manager with two slots, and Beam's job server, expansion service and worker pool.

    The pool starts two Python processes for each job.
    """

    def __init__(self, store: ObjectStore) -> None:
        self.store = store
        self.manager, self.tasks, self.jobs, self.expansion = (_JavaServer() for _ in range(4))
        self.pool = _WorkerPool(store)
        self.parts = [self.manager, self.tasks, self.jobs, self.expansion, self.pool]
        (self.manager.directory / "config.yaml").write_text(json.dumps(self._build_config()))
        config = ["--configDir", self.manager.directory]
        self.manager.run("org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint", *config)
        self.tasks.run("org.apache.flink.runtime.taskexecutor.TaskManagerRunner", *config, heap_mb=1500)
        ports = [f"--job-port={self.jobs.port}", "--artifact-port=0", "--expansion-port=0", f"--job-host={HOST}"]
        master = f"--flink-master={self.manager.address}"
        self.jobs.run("org.apache.beam.runners.flink.FlinkJobServerDriver", master, *ports)
        reader = ["--defaultEnvironmentType=EMBEDDED", "--experiments=use_deprecated_read"]
        self.expansion.run("org.apache.beam.sdk.expansion.service.ExpansionService", str(self.expansion.port), *reader)

    def _build_config(self) -> dict[str, Any]:
        memory = {
            "task.heap": 1200,
            "task.off-heap": 256,
            "framework.heap": 128,
            "framework.off-heap": 128,
            "managed": 256,
        }
        hosts = ["jobmanager.rpc.address", "jobmanager.bind-host", "rest.address", "rest.bind-address"]
        return {
            **dict.fromkeys([*hosts, "taskmanager.host", "taskmanager.bind-host"], HOST),
            **{f"taskmanager.memory.{name}.size": f"{size}m" for name, size in memory.items()},
            **{f"taskmanager.memory.network.{name}": "128m" for name in ("min", "max")},
            **{f"taskmanager.memory.jvm-{name}": "256m" for name in ("metaspace.size", "overhead.min", "overhead.max")},
            "taskmanager.cpu.cores": 2,
            "taskmanager.numberOfTaskSlots": 2,
            "taskmanager.rpc.port": self.tasks.port,
            "jobmanager.rpc.port": find_free_port(),
            "rest.port": self.manager.port,
            "metrics.fetcher.update-interval": "1s",
            "heartbeat.timeout": "300s",  # so that load is not mistaken for a failure
            **{f"pekko.{name}": "120s" for name in ("ask.timeout", "lookup.timeout", "tcp.timeout")},
            "execution.checkpointing.dir": (self.manager.directory / "checkpoints").as_uri(),
        }

    @property
    def options(self) -> list[str]:
        """The Beam options that run a seaspot command on this cluster."""
        return [
            "--runner=PortableRunner",
            f"--job_endpoint={self.jobs.address}",
            f"--flink_master={self.manager.address}",
            f"--temp_location={BUCKET}/temp",
            f"--files_to_stage={PARTS / 'flink' / 'loopback.jar'}",  # Flink has the others already
            "--parallelism=2",
            "--sdk_worker_parallelism=2",
            "--environment_type=EXTERNAL",
            f"--environment_config={self.pool.address}",
            f"--beam_services={json.dumps({'sdks:java:io:expansion-service:shadowJar': self.expansion.address})}",
        ]

    def get_json(self, path: str) -> Any:
        """Returns the JSON at `path` of Flink's REST API."""
        return requests.get(f"http://{self.manager.address}/{path}", timeout=120).json()

    def find_running_job(self) -> str | None:
        return next((job["id"] for job in self.get_json("jobs")["jobs"] if job["status"] == "RUNNING"), None)

    def list_workers(self) -> list[psutil.Process]:
        workers = psutil.Process(self.pool.process.pid).children()
        return [worker for worker in workers if worker.status() != psutil.STATUS_ZOMBIE]

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack, ThreadPoolExecutor() as threads:
            list(threads.map(stack.enter_context, self.parts))
            wait_until(lambda: self.get_json("overview").get("slots-available"))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


def _build_boot_script() -> str:
    """Without `site`, a worker cannot find the source tree. Where Linux allows, it cannot see our /tmp either."""
    path = os.pathsep.join([str(PACKAGE), sysconfig.get_path("purelib")])
    worker = f'exec {shlex.quote(sys.executable)} -S -m flink_worker "$@"'
    if has_private_disks():
        mount = f"mount -t tmpfs worker {shlex.quote(tempfile.gettempdir())} && cd / && {worker}"
        worker = f'exec unshare -rm sh -c {shlex.quote(mount)} boot "$@"'
    return f"#!/bin/sh\nexport PYTHONPATH={shlex.quote(path)} OMP_NUM_THREADS=1\n{worker}\n"


def has_private_disks() -> bool:
    is_outside_temp = not any(Path(path).is_relative_to(tempfile.gettempdir()) for path in (PARTS, sys.prefix))
    return is_outside_temp and subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode == 0


@contextlib.contextmanager
def servers() -> Iterator[None]:
    with ObjectStore() as store, Kafka() as kafka, Flink(store) as flink:
        print("export", *(f"{name}={value}" for name, value in (store.variables | kafka.variables).items()))
        print(f"FLINK=({shlex.join(flink.options)})\nBUCKET={BUCKET} KAFKA={kafka.create_topic('clips')}")
        print(f"REST=http://{flink.manager.address}", flush=True)
        yield


if __name__ == "__main__":
    sys.exit(main(__doc__, install, "tests/cluster", servers))
