"""Asking a store. Each answer must be what dotperf gives for the same archives."""

import json
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from dotperf.fleet.main import main
from fleet_support import MIDNIGHT_S, Fleet, archive, as_inputs, synthesize_host
from support import DOTPERF, Word, command_json, run

OLD_AND_NEW = "--old", "version = '1.4' AND host <> 'beta'", "--new", "version = '1.5'"
KEY, VALUE = "a\"b' ?; --\\", "x' OR '1'='1 \\' ${java.version} ?\x1b[2J"
FUNCTION = "=s;\"a'</text>\\"
FRAME = re.compile(r'<title>([^<]*)</title><rect x="([^"]*)"[^>]*width="([^"]*)"[^>]*fill="([^"]*)"')


def rows_by_event(answer: dict[str, Any]) -> dict[str, object]:
    """Objects of one name come in the order of the inputs, which a store does not keep."""
    return {
        event["name"]: {**event, "rows": sorted(json.dumps(row, sort_keys=True) for row in event["rows"])}
        for event in answer["events"]
    }


def check_report(fleet: Fleet, store: Path, inputs: list[Path], ours: list[str], both: list[str]) -> Any:
    found = json.loads(fleet("report", store, "--json", *ours, *both).out)
    assert rows_by_event(found) == rows_by_event(command_json("report", *as_inputs(inputs), *both))
    return found


def samples_in(fleet: Fleet, store: Word, *words: Word) -> int:
    lines = fleet("fold", store, "--weight=samples", "--event=cpu-clock", *words).out.splitlines()
    return sum(int(line.split()[-1]) for line in lines)


def test_report_equals_the_analyzers(fleet: Fleet, store: Path, archives: list[Path], engine: list[str]) -> None:
    found = check_report(fleet, store, archives, engine, [])
    infos = [command_json("info", "-i", path) for path in archives]
    for ours, theirs in ("samples", "samples"), ("lost", "lost"), ("unnamed", "unresolved"):
        assert found["inputs"][ours] == sum(info[theirs] for info in infos)
    assert "samples-lost" in [warning["code"] for warning in found["warnings"]]


@pytest.mark.parametrize(
    "options",
    ["-s symbol", "-s host,pid,dso", "-s host,dso,sym", "-g caller", "--focus parse --hide serve", "--no-inline"],
)
def test_report_with_options(fleet: Fleet, store: Path, archives: list[Path], options: str) -> None:
    check_report(fleet, store, archives, [], options.split())


def test_text_and_pictures_are_the_analyzers(fleet: Fleet, store: Path, hosts: list[Path]) -> None:
    chosen = "--host", "alpha,beta,gamma"
    for options in ["-n"], ["--no-children"], ["--csv"]:
        expected = run(DOTPERF, "report", *as_inputs(hosts), "-g", "none", *options)
        assert fleet("report", store, *chosen, *options).out.splitlines() == expected.splitlines()
    done = fleet("flame", store, *chosen, "-o", "-")
    expected = run(DOTPERF, "flame", *as_inputs(hosts), "-o", "-")
    assert FRAME.findall(done.out) == FRAME.findall(expected) != []
    assert "were lost" in done.out
    assert re.search(r"from 3 inputs of 3 hosts, with 1400 samples in all: 1\.1% lost, 0\.0% unnamed", done.err)


def test_stacks_equal_fold(fleet: Fleet, store: Path, archives: list[Path]) -> None:
    chosen = [path for path in archives if command_json("info", "-i", path)["events"][0]["name"] == "cpu-clock:u"]
    assert fleet("fold", store, "--where", "event = 'cpu-clock:u'", "-e", "cpu-clock:u").out == run(
        DOTPERF, "fold", *as_inputs(chosen)
    )


def test_diff_equals_the_analyzers(fleet: Fleet, store: Path, hosts: list[Path], engine: list[str]) -> None:
    found = json.loads(fleet("diff", store, *OLD_AND_NEW, "--json", "--children", *engine).out)
    assert found["events"] == command_json("diff", hosts[0], hosts[2], "--children")["events"]
    assert found["old_inputs"]["lost"] == found["new_inputs"]["lost"] == 5


def test_comparisons(fleet: Fleet, store: Path, hosts: list[Path]) -> None:
    assert fleet("diff", store, *OLD_AND_NEW).out == run(DOTPERF, "diff", hosts[0], hosts[2])
    assert "parse grew" in fleet("diff", store, *OLD_AND_NEW, "--fail-above=5", status=1).err
    assert "add --normalize" in fleet("diff", store, "--old", "version = '1.4'", "--new", "version = '1.5'").err
    expected = run(DOTPERF, "flame", "--diff", hosts[0], "-i", hosts[2], "-o", "-")
    assert FRAME.findall(fleet("flame", store, *OLD_AND_NEW, "-o", "-").out) == FRAME.findall(expected) != []
    assert "no input matches --new" in fleet("diff", store, "--old", "true", "--new", "version = '2'", status=1).err


def test_selections_work_together(fleet: Fleet, store: Path, engine: list[str]) -> None:
    times = "--since", f"@{MIDNIGHT_S - 2}", "--until", "2025-03-15T01:01:03+01:00"
    options = "--label=version=1.4", "--cgroup=/web", "--where", "version < '2' AND process = 'web' -- why", *times
    found = fleet("fold", store, "--weight=samples", "-s", "host,version,cgroup", *options, *engine).out
    assert found.splitlines() == [
        f"{host};1.4;/web;main;serve;{leaf} {count}"
        for host, count in (("alpha", 70), ("beta", 30))
        for leaf in ("parse", "send")
    ]


@pytest.mark.parametrize(
    ("options", "samples"),
    [
        (["--label=version=1.4", "--label=version=1.5"], 1100),
        (["--host=alpha", "--process=db"], 100),
        (["--host=alpha", "--comms=web,db"], 300),
        (["--host=alpha", "--pid=7"], 200),
        (["--cgroup=/"], 1100),
        (["--cgroup=db/", "--cgroup=/we"], 300),
        (["--where", "\"VERSION\" = '1.5' OR comm = 'db'"], 700),
        (["--where", f"time_s = {MIDNIGHT_S}"], 30),
    ],
)
def test_selection(fleet: Fleet, store: Path, options: list[str], samples: int) -> None:
    assert samples_in(fleet, store, *options) == samples


@pytest.fixture
def in_india(monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    monkeypatch.setenv("TZ", "IST-5:30")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.usefixtures("in_india")
def test_times_mean_what_they_do_to_dotperf(fleet: Fleet, hosts: list[Path], tmp_path: Path) -> None:
    fleet("add", tmp_path, hosts[0])
    for words in (
        ["--since", "05:30"],
        ["--since", "5:29:58", "--until", "05:30:01"],
        ["--since", "06:00", "--until", "05:30:02"],
        ["--until", "2025-03-15 05:30:03"],
        ["--since", "05:29:59", "--until", "2025-03-15T00:00:01Z"],
        ["--since", "2025-03-14", "--until", "-1h30m"],
        ["--since", "5000 weeks ago", "--until", "yesterday"],
    ):
        expected = command_json("report", "-i", hosts[0], *words)["events"][0]["samples"]
        assert samples_in(fleet, tmp_path, *words) == expected, words
    assert "nothing in" in fleet("report", tmp_path, "--since", "today", status=1).err
    assert "to the second" in fleet("report", tmp_path, "--since", "05:30:00.5", status=2).err
    assert "not a wall time" in fleet("report", tmp_path, "--since", "2025-02-30", status=2).err


@pytest.fixture(scope="module")
def hostile(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("hostile")
    path = synthesize_host(folder / "odd", "odd")
    features = json.loads((path / "features").read_text())
    (path / "features").write_text(json.dumps({**features, "host": VALUE, "labels": {KEY: VALUE, "select": "1"}}))
    kallsyms = path / "kernel/kallsyms"
    kallsyms.write_text(kallsyms.read_text().replace(" send", f" {FUNCTION}"))
    assert (
        main(["add", str(folder / "store"), str(archive(path)), str(synthesize_host(folder / "plain", "plain"))]) == 0
    )
    return folder


def test_hostile_names_stay_text(fleet: Fleet, hostile: Path, engine: list[str]) -> None:
    options = "--label", f"{KEY}={VALUE}", "--host", VALUE, "-s", f"{KEY},dso,symbol", "--no-children"
    done = fleet("report", hostile / "store", *options, "--json", *engine)
    rows = json.loads(done.out)["events"][0]["rows"]
    assert [(row["a_b________"], row["symbol"], row["samples"]) for row in rows[:2]] == [
        (VALUE, "parse", 200),
        (VALUE, FUNCTION, 100),
    ]


def test_sql(fleet: Fleet, store: Path, engine: list[str]) -> None:
    query = """SELECT host, version, sum(s.samples) AS n FROM samples s
        JOIN stacks USING (load_id, stack_number) JOIN inputs USING (load_id)
        GROUP BY host, version ORDER BY 1; -- the end"""
    done = fleet(
        "sql",
        store,
        query,
        "--json",
        "--where=process = 'db' AND version > '1'",
        "--since",
        f"@{MIDNIGHT_S}",
        "--label=version=1.4",
        *engine,
    )
    assert list(map(json.loads, done.out.splitlines())) == [
        {"host": "alpha", "version": "1.4", "n": 50},
        {"host": "beta", "version": "1.4", "n": 100},
    ]
    assert "1.2% lost" in done.err


def test_sql_prints_names_as_text(fleet: Fleet, hostile: Path) -> None:
    query = "WITH f AS (SELECT * FROM functions) SELECT DISTINCT symbol, host FROM f JOIN inputs USING (load_id)"
    for form in [], ["--csv"], ["--json"]:
        found = fleet("sql", hostile / "store", query, *form).out
        assert "java.version" in found
        assert "\x1b" not in found
    assert "\\x3ds;" in fleet("sql", hostile / "store", query, "--csv").out


def test_a_store_in_s3(fleet: Fleet, bucket: str, hosts: list[Path]) -> None:
    fleet("add", f"{bucket}/asked", *hosts)
    assert fleet("diff", f"{bucket}/asked", *OLD_AND_NEW).out == run(DOTPERF, "diff", hosts[0], hosts[2])
    assert samples_in(fleet, f"{bucket}/asked", "--host=alpha", "--since", f"@{MIDNIGHT_S}") == 150


def test_mistakes_are_named(fleet: Fleet, store: Path) -> None:
    misspelt = fleet("report", store, "--where", "verison = '1'", status=2).err
    assert "verison" in misspelt and "'version'" in misspelt
    assert "no value to bind" in fleet("report", store, "--where", "host = ?", status=2).err
    assert "unknown sort key 'cpu'" in fleet("report", store, "-s", "cpu", status=2).err
    assert "no input matches" in fleet("fold", store, "--host=delta", status=1).err
    assert "no samples" in fleet("fold", store, "--process=nothing").err
