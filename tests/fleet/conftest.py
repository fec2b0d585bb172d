import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
import servers
from dotperf.fleet.main import main
from dotperf.fleet.store import Store
from fleet_support import MIDNIGHT_S, Done, Fleet, archive, synthesize_host
from support import BUILD, DATA, PROGRAMS, ROOT, Word, record, run

os.environ.pop("DEBUGINFOD_URLS", None)
os.environ["XDG_CONFIG_HOME"] = os.devnull
os.environ["PATH"] = f"{BUILD}:{os.environ['PATH']}"
servers.keep_s3_on_loopback()


def pytest_configure(config: pytest.Config) -> None:
    # Spark leaves its sockets and its JVM to the garbage collector.
    for rule in "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning", "ignore:::pyspark":
        config.addinivalue_line("filterwarnings", rule)


@pytest.fixture
def fleet(capfd: pytest.CaptureFixture[str]) -> Fleet:
    def command(*words: Word, status: int = 0) -> Done:
        capfd.readouterr()
        try:
            found = main(list(map(str, words)))
        except SystemExit as end:
            found = int(end.code or 0)
        done = Done(found, *capfd.readouterr())
        assert done.status == status, done.err
        return done

    return command


@pytest.fixture(scope="session")
def hosts(tmp_path_factory: pytest.TempPathFactory) -> list[Path]:
    """Archives of alpha and beta in version 1.4, and of gamma in 1.5. Alpha's goes from before midnight to after."""
    folder = tmp_path_factory.mktemp("hosts")
    plans = ("alpha", "1.4", -5), ("beta", "1.4", 60), ("gamma", "1.5", 3 * 86400)
    return [archive(synthesize_host(folder / host, host, version, MIDNIGHT_S + at)) for host, version, at in plans]


@pytest.fixture(scope="session")
def archives(hosts: list[Path], tmp_path_factory: pytest.TempPathFactory) -> list[Path]:
    """Those, and hosts with many objects, without stacks, and if the machine can record, with inlined functions."""
    folder = tmp_path_factory.mktemp("archives")
    for name, option in ("generated", "--call-graph"), ("flat", "--lose=1"):
        run(BUILD / "dotperf-generate", "-o", folder / name, "--samples=1500", "--cpus=2", "--processes=9", option)
    made = [archive(folder / "generated"), DATA / "format1/archive.tar"]
    if subprocess.run([PROGRAMS / "can", "sample"]).returncode != 77:
        source = ROOT / "tests/programs/inlined.c"
        run("cc", "-D_GNU_SOURCE", "-O2", "-g", "-fno-omit-frame-pointer", "-o", folder / "program", source)
        made.append(archive(record(folder / "inlined", "-g", "-e", "cpu-clock:u", "--", folder / "program")))
    return [*hosts, *made, archive(folder / "flat")]


@pytest.fixture(scope="session")
def store(archives: list[Path], tmp_path_factory: pytest.TempPathFactory) -> Path:
    """It has all the archives. No test changes it."""
    path = tmp_path_factory.mktemp("store") / "host=other" / "a store's [name]"
    assert main(["add", str(path), *map(str, archives)]) == 0
    return path


@pytest.fixture(scope="session")
def bucket(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """The URL of an empty bucket."""
    from pyarrow import fs

    def create() -> bool:
        try:
            files.create_dir("bucket")
        except OSError:
            return False
        return True

    with servers.minio(tmp_path_factory.mktemp("minio")):
        endpoint, region = os.environ["AWS_ENDPOINT_URL"], os.environ["AWS_REGION"]
        files = fs.S3FileSystem(endpoint_override=endpoint, region=region, allow_bucket_creation=True)
        servers.eventually("MinIO", create)
        yield "s3://bucket"


@pytest.fixture(scope="session")
def cluster(hosts: list[Path], tmp_path_factory: pytest.TempPathFactory) -> Iterator[servers.Cluster]:
    """A master, two workers and a driver, which every command with --engine spark then uses."""
    cluster = servers.Cluster(tmp_path_factory.mktemp("spark"))
    from dotperf.fleet.spark import Spark

    try:
        cluster.start()
        # This is the only time at which the driver's JVM is free to work without the cluster.
        main(["add", "--engine=spark", str(cluster.folder / "local"), str(hosts[0])])
        spark = Spark(Store("unused"), cluster.url)
        with spark:
            assert spark.session.sparkContext.master == cluster.url
            for worker in cluster.workers:
                worker.wait_for("Launch command")
            yield cluster
    finally:
        cluster.stop()


@pytest.fixture(params=["duckdb", "spark"])
def engine(request: pytest.FixtureRequest) -> list[str]:
    """The options that choose each engine."""
    if request.param == "duckdb":
        return []
    return ["--engine", "spark", "--master", request.getfixturevalue("cluster").url]
