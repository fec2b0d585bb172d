"""Adding to a store, and reading its tables as the specification says."""

import datetime
import fcntl
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Union

import dotperf
import pyarrow.dataset
import pytest
import servers
from dotperf.fleet.engine import open_engine
from dotperf.fleet.store import Store
from dotperf.fleet.tables import SCHEMAS
from fleet_support import MIDNIGHT_S, Fleet, archive, as_inputs, synthesize_host
from support import DATA, DOTPERF, ROOT, command_json, run, synthesize

COMMAND = [sys.executable, "-B", "-m", "dotperf.fleet"]
WEIGHTS = ("samples", "period", "children_samples", "children_period")
KEYS = ("comm", "dso_path", "build_id", "symbol")


def rows_of(store: Path, table: str) -> list[dict[str, Any]]:
    """A reader that knows only the specification."""
    rows = pyarrow.dataset.dataset(store / table, partitioning="hive").to_table().to_pylist()
    if table == "inputs":
        return list(rows)
    loads = [row["load_id"] for row in rows_of(store, "inputs")]
    return [row for row in rows for load in loads if row["load_id"] == load]


def totals(store: Path) -> set[int]:
    return {sum(row["samples"] for row in rows_of(store, table)) for table in SCHEMAS}


def check_equals_report(store: Union[Path, str], engine: list[str], inputs: list[Path]) -> None:
    report = command_json("report", *as_inputs(inputs))
    expected = Counter(
        (event["name"], *(row[key] or "" for key in KEYS), *(row[key] for key in WEIGHTS))
        for event in report["events"]
        for row in event["rows"]
    )
    keys, sums = ", ".join(["event", *KEYS]), ", ".join(f"CAST(sum({key}) AS BIGINT) AS {key}" for key in WEIGHTS)
    with open_engine(str(store), *engine[1::2]) as opened:
        opened.open(tables=["functions"])
        found = opened.query(f"SELECT {keys}, {sums} FROM functions GROUP BY {keys}, object_id")
    assert Counter(tuple(row.values()) for row in found.to_pylist()) == expected


def test_functions_equal_the_report(store: Path, archives: list[Path], engine: list[str]) -> None:
    check_equals_report(store, engine, archives)


def test_stacks_equal_fold(store: Path, archives: list[Path]) -> None:
    names = {row["function_id"]: row["symbol"] for row in rows_of(store, "functions")}
    for event in "cpu-clock", "cpu-clock:u", "page-faults":
        found: Counter[str] = Counter()
        for row in rows_of(store, "stacks"):
            if row["event"] == event:
                found[";".join([row["comm"], *(names[each] for each in row["function_ids"])])] += row["period"]
        chosen = [Path(row["name"]) for row in rows_of(store, "inputs") if event in row["events"]]
        lines = run(DOTPERF, "fold", "--event", event, *as_inputs(chosen)).splitlines()
        assert sorted(f"{stack} {period}" for stack, period in found.items()) == sorted(lines)
    assert totals(store) == {sum(command_json("info", "-i", path)["samples"] for path in archives)}


def test_seconds_processes_cgroups_labels_and_loss(store: Path, engine: list[str]) -> None:
    with open_engine(str(store), *engine[1::2]) as opened:
        day = datetime.date(2025, 3, 15)
        opened.open(day, day, "labels['version'] = ? AND host <> ?", ["1.4", "beta"])
        found = opened.query(
            """SELECT host, lost, time_s, pid, cgroup, process, CAST(sum(s.samples) AS BIGINT) AS n
            FROM samples s JOIN stacks USING (load_id, stack_number) JOIN inputs USING (load_id)
            WHERE event = ? GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY 3, 4""",
            ["cpu-clock"],
        )
    assert [tuple(row.values()) for row in found.to_pylist()] == [
        ("alpha", 5, MIDNIGHT_S + at, pid, f"/{name}", name, count)
        for at in range(-5, 5)
        for pid, name, count in ((7, "web", 20), (8, "db", 10))
    ]


def test_values_are_bound_and_no_input_is_no_error(store: Path, engine: list[str]) -> None:
    value = "'); -- \\' \\n ${java.version} ? \"\\"
    with open_engine(str(store), *engine[1::2]) as opened:
        opened.open(where="host = ?", values=[value], tables=["stacks"])
        assert opened.query("SELECT ? AS v, count(*) AS n FROM stacks", [value]).to_pylist() == [{"v": value, "n": 0}]
        with pytest.raises(dotperf.UsageError, match="nonesuch"):
            opened.query("SELECT nonesuch FROM inputs")


def test_s3(fleet: Fleet, bucket: str, hosts: list[Path], engine: list[str]) -> None:
    store = f"{bucket}/profiles{len(engine)}"
    uploaded = Store(f"{bucket}/incoming/alpha.tar")
    uploaded.put(uploaded.path, hosts[0].read_bytes())
    assert "added 3 inputs" in fleet("add", store, uploaded.name, *hosts[1:], *engine).err
    assert "3 already there" in fleet("add", store, *hosts).err
    check_equals_report(store, engine, hosts)


def test_a_worker_dies_during_add(fleet: Fleet, cluster: servers.Cluster, archives: list[Path], tmp_path: Path) -> None:
    """One input is a pipe, which holds its task until the worker that has it is dead."""
    pipe = tmp_path / "slow.tar"
    os.mkfifo(pipe)

    def kill_its_reader() -> None:
        with open(pipe, "r+b", buffering=0):
            try:
                readers = servers.eventually("a task", lambda: [w for w in cluster.workers if w.has_open(pipe)])
            finally:
                shutil.copy(archives[1], tmp_path / "copy")
                os.replace(tmp_path / "copy", pipe)
            readers[0].kill()

    engine = ["--engine", "spark", "--master", cluster.url]
    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_its_reader)
        fleet("add", tmp_path / "store", archives[0], pipe, *archives[2:], *engine)
        killing.result()
    assert len(rows_of(tmp_path / "store", "inputs")) == len(archives)
    check_equals_report(tmp_path / "store", [], archives)


def test_spark_without_a_cluster(cluster: servers.Cluster) -> None:
    """The fixture ran the command, before its driver joined the cluster."""
    assert totals(cluster.folder / "local") == {400}


def test_an_input_counts_once_in_any_form(fleet: Fleet, hosts: list[Path], tmp_path: Path) -> None:
    shutil.copy(hosts[0], tmp_path / "renamed")
    assert "added 1 input with 400 samples" in fleet("add", tmp_path / "store", hosts[0], hosts[0]).err
    assert "2 already there" in fleet("add", tmp_path / "store", tmp_path / "renamed", hosts[0].with_suffix("")).err
    assert totals(tmp_path / "store") == {400}


def test_processes_add_at_once(hosts: list[Path], tmp_path: Path) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: run(*COMMAND, "add", tmp_path / "store", *hosts), range(3)))
    assert totals(tmp_path / "store") == {1400}


def test_a_writer_that_is_overtaken_by_one_with_other_names(
    fleet: Fleet, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    path = synthesize_host(tmp_path / "host", "alpha")
    fleet("add", tmp_path / "store", path)
    (path / "kernel/kallsyms").write_text((path / "kernel/kallsyms").read_text().replace("send", "post"))
    has = Store.has
    monkeypatch.setattr(Store, "has", lambda store, path: "/inputs/" not in path and has(store, path))
    fleet("add", tmp_path / "store", path)
    assert len(list(tmp_path.glob("store/stacks/*/*"))) == 2
    assert totals(tmp_path / "store") == {400}
    check_equals_report(tmp_path / "store", [], [path])


@pytest.mark.parametrize("whole_files", range(4))
def test_a_crash_in_the_middle(fleet: Fleet, hosts: list[Path], tmp_path: Path, whole_files: int) -> None:
    script = f"""if True:
        import os, sys
        from dotperf.fleet.main import main
        steps = [os.replace] * {whole_files} + [lambda *paths: os.kill(os.getpid(), 9)]
        os.replace = lambda *paths: steps.pop(0)(*paths)
        main(sys.argv[1:])
    """
    store = tmp_path / "store"
    fleet("add", store, hosts[0])
    assert subprocess.run([sys.executable, "-B", "-c", script, "add", store, hosts[1]]).returncode == -9
    assert totals(store) == {400}
    check_equals_report(store, [], hosts[:1])
    fleet("add", store, hosts[1])
    assert totals(store) == {800}


def test_bad_inputs_are_named_and_the_rest_go_on(fleet: Fleet, hosts: list[Path], tmp_path: Path) -> None:
    (tmp_path / "text").write_text("no recording\n" * 100)
    (tmp_path / "cut.tar").write_bytes(hosts[1].read_bytes().rstrip(b"\0")[:-100])
    bad = [tmp_path / "text", tmp_path / "absent", tmp_path / "cut.tar"]
    err = fleet("add", tmp_path / "store", *bad, hosts[0], status=1).err
    assert all(f"skipped {path}: " in err for path in bad) and "3 skipped" in err
    assert totals(tmp_path / "store") == {400}


def test_odd_recordings(fleet: Fleet, tmp_path: Path) -> None:
    paths = [synthesize(scenario, tmp_path / scenario) for scenario in ("hostile", "kernel", "weights", "namespace")]
    empty = synthesize("ties", tmp_path / "empty")
    for file in empty.glob("ring_buffers/*/raw.*"):
        file.write_bytes(b"")
    (empty / "summary").unlink()
    err = fleet("add", tmp_path / "store", *paths, empty, DATA / "format1/waits").err
    assert "added 6 inputs" in err and "cannot be selected by time" in err
    (weights,) = (row for row in rows_of(tmp_path / "store", "inputs") if row["name"] == str(paths[2]))
    assert (weights["unnamed"], weights["start_ns"], weights["date"]) == (1, None, "1970-01-01")
    assert "object-missing" in weights["warning_codes"]
    assert len(totals(tmp_path / "store")) == 1


def test_a_rotating_folder(fleet: Fleet, tmp_path: Path) -> None:
    folder, store = tmp_path / "folder", tmp_path / "store"
    segments = [
        synthesize_host(folder / f"0000000{n + 1}-20250315T0000{n}0.000000000Z-1", "alpha", "1.4", MIDNIGHT_S + 10 * n)
        for n in range(3)
    ]
    (folder / "features").write_text(json.dumps({"format": "dotperf", "format_version": 1, "requires": ["segments"]}))
    (segments[2] / "summary").unlink()
    recorder = os.open(folder, os.O_RDONLY)
    fcntl.flock(recorder, fcntl.LOCK_EX)
    assert "added 2 inputs" in fleet("add", store, folder).err
    assert "still being recorded" in fleet("add", store, segments[2], status=1).err
    os.close(recorder)
    assert "3 already there" in fleet("add", store, folder, archive(segments[0])).err
    assert totals(store) == {1200}


def test_what_is_no_store_of_ours_is_refused(fleet: Fleet, hosts: list[Path], tmp_path: Path) -> None:
    for path in hosts[0], hosts[0].parent:
        assert "neither a store nor empty" in fleet("add", path, hosts[1], status=2).err
    with pytest.raises(dotperf.NotFoundError, match="there is no store at"):
        open_engine(str(tmp_path))
    (tmp_path / "store.json").write_text('{"format": "dotperf-fleet", "version": 2}')
    assert f"{tmp_path} is a store of version 2" in fleet("add", tmp_path, hosts[0], status=1).err
    with pytest.raises(dotperf.UnsupportedError, match="version 2"):
        open_engine(str(tmp_path))
    assert os.listdir(tmp_path) == ["store.json"]


def test_a_store_of_version_1(fleet: Fleet, tmp_path: Path) -> None:
    shutil.copytree(DATA / "store1", tmp_path / "store")
    check_equals_report(tmp_path / "store", [], [DATA / "format1/archive.tar"])
    assert "1 already there" in fleet("add", tmp_path / "store", DATA / "format1/recording").err


def test_the_manual_has_every_column() -> None:
    manual = (ROOT / "docs/store.md").read_text()
    assert [name for schema in SCHEMAS.values() for name in schema.names if f"`{name}`" not in manual] == []
