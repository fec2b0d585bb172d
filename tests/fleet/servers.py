"""A real MinIO, and a Spark master with two workers, on loopback."""

import atexit
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import pytest

Value = TypeVar("Value")

LOOPBACK = "127.0.0.1"
PATIENCE_S = 240
FAST_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Djava.net.preferIPv4Stack=true"
SPARK_DEFAULTS = f"""
spark.driver.host {LOOPBACK}
spark.driver.memory 600m
spark.driver.extraJavaOptions {FAST_JVM}
spark.executor.memory 512m
spark.executor.extraJavaOptions {FAST_JVM}
spark.network.timeout {PATIENCE_S}s
spark.worker.timeout {PATIENCE_S}
spark.python.authenticate.socketTimeout {PATIENCE_S}s
spark.master.rest.enabled false
spark.log.level OFF
spark.ui.enabled false
spark.locality.wait 0
spark.sql.shuffle.partitions 2
spark.sql.codegen.wholeStage false
"""


def free_port() -> int:
    """It stays bound, so that the kernel gives it to nobody else, but a server that asks for it may listen on it."""
    probe = socket.socket()
    atexit.register(probe.close)
    probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    probe.bind((LOOPBACK, 0))
    return int(probe.getsockname()[1])


def eventually(what: str, find: Callable[[], Value]) -> Value:
    deadline = time.monotonic() + PATIENCE_S
    while not (found := find()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)
    return found


class Server:
    """It has a session of its own, which tells the processes that it starts from all others."""

    def __init__(self, log: Path, *command: str) -> None:
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=log.parent, start_new_session=True
            )

    def wait_for(self, text: str) -> None:
        eventually(text, lambda: text in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def members(self) -> list[int]:
        found = []
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(OSError):
                found += [pid] * (os.getsid(pid) == self.process.pid)
        return found

    def has_open(self, path: Path) -> bool:
        for pid in self.members():
            with contextlib.suppress(OSError):
                if any(os.readlink(link) == str(path) for link in Path(f"/proc/{pid}/fd").iterdir()):
                    return True
        return False

    def kill(self) -> None:
        """Stopping them first lets none start another, or report the death of one."""
        if self.process.returncode is not None:
            return
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in self.members():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
        self.process.wait()


def keep_s3_on_loopback() -> None:
    """Without these, Amazon's library would ask its own servers for a region and for credentials."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_ACCESS_KEY_ID="tester",
        AWS_SECRET_ACCESS_KEY="not-a-secret",
        AWS_REGION="us-east-1",
        AWS_ENDPOINT_URL=f"http://{LOOPBACK}:{free_port()}",
    )


@contextlib.contextmanager
def minio(folder: Path) -> Iterator[None]:
    program = Path(sys.executable).with_name("minio")
    if not program.exists():
        pytest.skip("MinIO is not installed")
    os.environ.update(
        MINIO_ROOT_USER=os.environ["AWS_ACCESS_KEY_ID"],
        MINIO_ROOT_PASSWORD=os.environ["AWS_SECRET_ACCESS_KEY"],
        MINIO_UPDATE="off",
        MINIO_BROWSER="off",
    )
    address = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
    server = Server(folder / "log", str(program), "server", "--address", address, "--certs-dir", "certs", "data")
    try:
        server.wait_for("API: ")
        yield
    finally:
        server.kill()


def configure_spark(folder: Path) -> Path:
    """Returns Spark's home."""
    home = Path(pytest.importorskip("pyspark", reason="Spark is not installed").__path__[0])
    if not shutil.which("java"):
        pytest.skip("Java is not installed")
    (folder / "spark-defaults.conf").write_text(f"{SPARK_DEFAULTS}spark.sql.warehouse.dir {folder}/warehouse\n")
    os.environ.update(
        SPARK_HOME=str(home),
        SPARK_CONF_DIR=str(folder),
        SPARK_LOCAL_IP=LOOPBACK,
        SPARK_LOCAL_HOSTNAME=LOOPBACK,
        SPARK_LOCAL_DIRS=str(folder),
        SPARK_DAEMON_MEMORY="200m",
        SPARK_DAEMON_JAVA_OPTS=FAST_JVM,
        PYSPARK_PYTHON=sys.executable,
    )
    return home


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder, self.home = folder, configure_spark(folder)
        self.servers: list[Server] = []
        self.workers: list[Server] = []
        self.port = free_port()
        self.url = f"spark://{LOOPBACK}:{self.port}"

    def launch(self, name: str, role: str, *options: str) -> Server:
        command = [f"{self.home}/bin/spark-class", f"org.apache.spark.deploy.{role}", "--host", LOOPBACK]
        self.servers.append(Server(self.folder / f"{name}.log", *command, "--webui-port", "0", *options))
        return self.servers[-1]

    def start(self) -> None:
        self.launch("master", "master.Master", "--port", str(self.port)).wait_for("I have been elected leader")
        for name in "one", "two":
            options = ["--cores", "1", "--memory", "1g", "--work-dir", name, self.url]
            self.workers.append(self.launch(name, "worker.Worker", *options))

    def stop(self) -> None:
        for server in self.servers:
            server.kill()
