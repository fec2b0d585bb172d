"""The package gives what the command line gives, for each kind of recording."""

import os
import re
import subprocess
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

import dotperf
import polars
import pyarrow
import pytest
from support import (
    DATA,
    DOTPERF,
    PROGRAMS,
    ROOT,
    command_json,
    need_perf,
    need_tracepoints,
    record,
    run,
    script_json,
    synthesize,
)

SCALARS = ["time_ns", "pid", "tid", "cpu", "comm", "event", "period", "symbol", "dso"]
LISTS = ["symbols", "dsos", "files", "lines"]
CORPUS = os.environ.get("DOTPERF_CORPUS")


def corpus_files() -> list[str]:
    return [line.split("\t")[0] for line in Path(CORPUS, "index.tsv").read_text().splitlines()[1:]] if CORPUS else [""]


def check_samples(samples: list[dotperf.Sample], lines: list[Any]) -> None:
    assert len(samples) == len(lines)
    for sample, line in zip(samples, lines):
        assert {name: getattr(sample, name) for name in SCALARS} == {name: line[name] for name in SCALARS}
        assert {k: v.hex() if isinstance(v, bytes) else v for k, v in sample.fields.items()} == line["fields"]
        assert [(f.symbol, f.dso, f.file, f.line, f.inlined) for f in sample.stack] == [
            (f["symbol"], f["dso"], f.get("file"), f.get("line"), f.get("inlined", False)) for f in line["stack"]
        ]


def check_tables(recording: dotperf.Recording, samples: list[dotperf.Sample]) -> None:
    stacks = list(recording.stacks())
    assert all(stacks[sample.stack_id].frames == sample.stack for sample in samples)
    for source, items, names in (recording.samples(), samples, SCALARS), (recording.stacks(), stacks, LISTS):
        table = pyarrow.table(source)
        table.validate(full=True)
        wanted = {name: [getattr(item, name) for item in items] for name in [*names, "stack_id"]}
        assert table.to_pydict() == wanted
        assert polars.DataFrame(source).to_dict(as_series=False) == wanted


def check_totals(report: Any, samples: list[dotperf.Sample]) -> None:
    counts, periods = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
    for event in report["events"]:
        for row in event["rows"]:
            counts[event["name"], row["comm"], row["dso"]] += row["samples"]
            periods[event["name"], row["comm"], row["dso"]] += int(row["period"])
    for sample in samples:
        counts[sample.event, sample.comm, sample.dso] -= 1
        periods[sample.event, sample.comm, sample.dso] -= sample.period
    assert not any(counts.values()) and not any(periods.values())


def check_agreement(path: Path, *options: str, **keywords: Any) -> list[dotperf.Sample]:
    with dotperf.open(path, **keywords) as recording:
        samples = list(recording.samples())
        check_samples(samples, script_json("-F", "+srcline", "-i", path, *options))
        check_tables(recording, samples)
        assert recording.report() == command_json("report", "-i", path, *options)
        check_totals(recording.report(sort=["comm", "dso"], children=False), samples)
        if not options:
            assert recording.info() == command_json("info", "-i", path)
    return samples


def check_folded(path: Path, samples: list[dotperf.Sample]) -> None:
    folded = Counter[str]()
    for line in run(DOTPERF, "fold", "-i", path, "--weight", "samples").splitlines():
        stack, _, count = line.rpartition(" ")
        folded[re.sub(r"_\[[ikj]\]", "", stack)] += int(count)
    assert folded == Counter(";".join([s.comm, *(frame.symbol for frame in reversed(s.stack))]) for s in samples)


@pytest.mark.parametrize("options", [[], ["-g"], ["--call-graph", "dwarf"], ["-g", "-z"]], ids=str)
def test_recordings(tmp_path: Path, options: list[str]) -> None:
    path = record(tmp_path / "perf", "-e", "cpu-clock", *options, "--", PROGRAMS / "split", "100")
    samples = check_agreement(path)
    assert Counter(sample.symbol for sample in samples).most_common(1)[0][0] == "hot"
    check_folded(path, samples)


def test_filters_on_frames(split: Path) -> None:
    options = ["--focus=^work$", "--ignore=^warm$", "--show=^(work|spin){1,2}$", "--show=^main$", "--hide=^main$"]
    shown = ["^(work|spin){1,2}$", "^main$"]
    samples = check_agreement(split, *options, focus="^work$", ignore="^warm$", show=shown, hide="^main$")
    assert {frame.symbol for sample in samples for frame in sample.stack} == {"work", "spin"}
    assert {sample.symbol for sample in check_agreement(split, "--show=^cold$", show="^cold$")} == {"cold", "[hidden]"}
    with pytest.raises(dotperf.UsageError, match="not a regular expression"):
        dotperf.open(split, focus="(")


def test_archive(split: Path, tmp_path: Path) -> None:
    run(DOTPERF, "archive", "-i", split, "-o", tmp_path / "archive.tar")
    check_folded(split, check_agreement(tmp_path / "archive.tar"))


def test_off_cpu() -> None:
    assert "off-cpu" in {sample.event for sample in check_agreement(DATA / "format1/waits")}


@pytest.mark.parametrize("name", ["format1/recording", "format1/archive.tar", "format1/stream", "aarch64/recording"])
def test_released_recordings(name: str) -> None:
    assert check_agreement(DATA / name)


@pytest.mark.parametrize("scenario", ["ties", "kernel", "wide", "hostile", "namespace"])
def test_synthesized_recordings(tmp_path: Path, scenario: str) -> None:
    assert check_agreement(synthesize(scenario, tmp_path / "perf"))


def test_perf_data(tmp_path: Path) -> None:
    path = tmp_path / "perf.data"
    need_perf(path)
    run("perf", "record", "-B", "-N", "--no-bpf-event", "-g", "-e", "cpu-clock", "-o", path, PROGRAMS / "split", "100")
    check_folded(path, check_agreement(path))


@pytest.mark.parametrize("name", corpus_files())
def test_corpus(name: str) -> None:
    if not CORPUS:
        pytest.skip("DOTPERF_CORPUS is not set")
    check_agreement(Path(CORPUS, name))


def test_tracepoint_fields(closes: Path) -> None:
    samples = check_agreement(closes)
    descriptors = Counter(s.fields["fd"] for s in samples if s.event == "syscalls:sys_enter_close")
    assert descriptors[700] == descriptors[701] == 50
    assert sum(s.event == "syscalls:sys_exit_close" and s.fields["ret"] == -9 for s in samples) == 100
    assert sum(s.event == "raw_syscalls:sys_enter" and s.fields["args"][0] == 700 for s in samples) == 50
    assert [s.fields["filename"] for s in samples if "exec" in s.event] == [str(PROGRAMS / "counts")]


def test_inlined_frames_and_lines(tmp_path: Path) -> None:
    source = ROOT / "tests/programs/inlined.c"
    run("cc", "-D_GNU_SOURCE", "-O2", "-g", "-fno-omit-frame-pointer", "-o", tmp_path / "inlined", source)
    path = record(tmp_path / "perf", "-g", "-e", "cpu-clock:u", "--", tmp_path / "inlined")
    samples = check_agreement(path, "--full-source-path", full_source_path=True)
    check_folded(path, samples)
    assert any(frame.inlined and frame.file == str(source) and frame.line for s in samples for frame in s.stack)
    assert not any(frame.inlined for s in check_agreement(path, "--no-inline", inline=False) for frame in s.stack)


@pytest.mark.parametrize(
    ("option", "keywords", "count"),
    [
        ("--pid=10,12", {"pid": [10, 12]}, 4000),
        ("--tid=11", {"tid": 11}, 2000),
        ("--cpu=0-1", {"cpu": range(2)}, 3000),
        ("--comms=worker3", {"comms": "worker3"}, 4000),
        ("--symbols=function0,function5", {"symbols": {"function0", "function5"}}, 1500),
        ("--dsos=nothing", {"dsos": ["nothing"]}, 0),
        ("--time=2.5,", {"time": "2.5,"}, 5000),
    ],
)
def test_filters(tmp_path: Path, option: str, keywords: Any, count: int) -> None:
    assert len(check_agreement(synthesize("grid", tmp_path / "perf"), option, **keywords)) == count


def test_options_of_report(split: Path) -> None:
    report = dotperf.open(split).report(["symbol", "srcline"], call_graph="callee", percent_limit=2.5)
    assert report == command_json("report", "-i", split, "-s", "symbol,srcline", "-g", "callee", "--percent-limit=2.5")


def test_names_that_are_not_utf8(tmp_path: Path) -> None:
    path = synthesize("grid", tmp_path / "perf")
    symbols = tmp_path / "symbols"
    name = b"caf\xc3\xa9_\xff\xed\xa0\x80\xe2\x82_long"
    symbols.write_bytes((path / "kernel/kallsyms").read_bytes().replace(b"function0", name))
    samples = check_agreement(path, f"--kallsyms={symbols}", kallsyms=symbols)
    assert samples[0].symbol == r"café_\xff\xed\xa0\x80\xe2\x82_long"


@pytest.mark.parametrize(
    ("path", "option", "keywords", "kind", "base"),
    [
        ("/no/such/file", [], {}, dotperf.NotFoundError, FileNotFoundError),
        (ROOT / "README.md", [], {}, dotperf.BadInputError, ValueError),
        (DATA / "format1/recording", ["--time=soon"], {"time": "soon"}, dotperf.UsageError, ValueError),
        (DATA / "format1/recording", ["--event=none"], {"event": "none"}, dotperf.NotFoundError, OSError),
    ],
)
def test_errors_have_the_commands_words(
    path: Path, option: list[str], keywords: Any, kind: type[dotperf.Error], base: type
) -> None:
    with pytest.raises(kind) as caught:
        dotperf.open(path, **keywords).report()
    said = subprocess.run([DOTPERF, "report", "-i", path, *option], capture_output=True, text=True).stderr
    assert isinstance(caught.value, base) and len(str(caught.value)) > 20 and str(caught.value) in said


def test_warnings(tmp_path: Path) -> None:
    path = synthesize("weights", tmp_path / "perf")
    wanted = next(w for w in command_json("report", "-i", path)["warnings"] if "/no/such/file" in w["message"])
    for use in list, polars.DataFrame:
        with pytest.warns(dotperf.RecordingWarning) as caught:
            use(dotperf.open(path).samples())
        assert wanted in [{"code": vars(w.message)["code"], "message": str(w.message)} for w in caught]
        assert not any(w.filename.startswith(dotperf.__path__[0]) for w in caught)


def test_intervals(tmp_path: Path) -> None:
    need_tracepoints()
    path = record(tmp_path / "perf", "-g", "--sched", "--syscalls", "--", PROGRAMS / "traffic", "calls", "50")
    samples = check_agreement(path)
    assert sum(s.event == "syscall" and s.fields["syscall"] == "getppid" for s in samples) == 50
    assert {s.event for s in check_agreement(path, "-e", "critical-path", event="critical-path")} == {"critical-path"}


def test_a_folder_and_its_wall_times() -> None:
    folder = DATA / "format1/folder"
    samples = check_agreement(folder)
    info = command_json("info", "-i", folder)
    middle_ns = samples[len(samples) // 2].time_ns
    seconds, rest_ns = divmod(middle_ns - int(info["clock_ns"]) + int(info["wall_ns"]), 10**9)
    moment = f"@{seconds}.{rest_ns:09}"
    with dotperf.open(folder, until=moment) as before, dotperf.open(folder, since=moment) as after:
        early, late = ([sample.time_ns for sample in part.samples()] for part in (before, after))
        assert after.report()["events"] == command_json("report", "-i", folder, "--since", moment)["events"]
    assert early and late and early + late == [sample.time_ns for sample in samples]
    with dotperf.open(folder, since=datetime.fromtimestamp(seconds - 3600)) as whole:
        assert len(list(whole.samples())) == len(samples)


def test_folded_stacks() -> None:
    path = DATA / "folded/plain.folded"
    with dotperf.open(path) as recording:
        assert recording.report() == command_json("report", "-i", path)
