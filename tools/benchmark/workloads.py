"""The recordings that are analyzed: each workload once by dotperf, and once by perf."""

import json
import os
import re
import shutil
import struct
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Union

from measure import Command, output_of

ROOT = Path(__file__).resolve().parents[2]
DOTPERF = ROOT / "build/dotperf"
LOAD = ROOT / "build/programs/load"
TUNED_PERF: Command = ["perf", "record", "-B", "-N", "--no-bpf-event"]
RATE = 40_000
LARGE_UNITS = 12
NEWER_PERF = ROOT / "build/perf-6.12"


@dataclass
class Pair:
    ours: Path
    theirs: Path
    samples: dict[str, int]  # by the tool that reads them


def perfs(*arguments: Union[str, Path]) -> dict[str, Command]:
    """One command line, for each version of perf."""
    newer: dict[str, Command] = {"perf 6.12": [NEWER_PERF, *arguments]} if NEWER_PERF.exists() else {}
    return {"perf": ["perf", *arguments], **newer}


def write_c_project(files: int) -> None:
    """Each file costs three processes: the driver, the compiler and the assembler."""
    shutil.rmtree("project", ignore_errors=True)
    Path("project").mkdir()
    for n in range(files):
        body = f"int f{n}(int *p, int n) {{ int s = 0; while (n--) s += p[n] * {n}; return s; }}\n"
        Path(f"project/f{n}.c").write_text("#include <string.h>\n" + body)
    Path("project/Makefile").write_text("CFLAGS = -O2\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n")


def build_large_program() -> Path:
    """Template-heavy C++ at -O2, with full debug information."""
    program = Path("large").resolve()
    if not program.exists():
        objects = " ".join(f"large{n}.o" for n in range(LARGE_UNITS))
        source = ROOT / "tools/benchmark/large.cc"
        Path("large.mk").write_text(
            f"large: {objects}\n\tc++ -o $@ $^\nlarge%.o:\n\tc++ -O2 -g -DUNIT=$* -c -o $@ {source}\n"
        )
        output_of(["make", "-s", "-f", "large.mk", f"-j{os.cpu_count()}"])
    return program


def options_for(name: str, scale: float, cpus: int) -> Command:
    def load(samples: int, rate: int = RATE) -> Command:
        return ["-F", str(rate), "--", LOAD, str(samples * scale / rate / min(cpus, 4))]

    if name == "build":
        write_c_project(int(1400 * scale))
        return ["-a", "-g", "-F", "20000", "--", "make", "-s", "-B", f"-j{cpus}", "-C", "project"]
    if name == "large":
        return ["-F", "1000", "--call-graph", "dwarf,16384", "--", build_large_program(), str(4 * scale)]
    if name == "small":
        return ["-F", "4000", "--", LOAD, str(0.25 / min(cpus, 4))]
    if name == "dwarf":
        return ["--call-graph", "dwarf", *load(31_000, 4000)]
    # A virtual machine delivers fewer samples than are asked for, the fewer the more each costs.
    if name == "flat":
        return load(6_500_000)
    return ["-g", *load({"stacks": 1_000_000, "short-stacks": 300_000}[name], RATE // 2)]


def our_shares(path: Path) -> tuple[int, dict[str, float]]:
    event = json.loads(output_of([DOTPERF, "report", "-i", path, "--json", "-s", "dso"]))["events"][0]
    return event["samples"], {row["dso"]: row["samples"] / event["samples"] for row in event["rows"]}


def perf_shares(path: Path) -> tuple[int, dict[str, float]]:
    text = output_of(["perf", "report", "-i", path, "--stdio", *"-n --no-children --no-inline -g none -s dso".split()])
    counts = Counter[str]()
    for count, dso in re.findall(r"^ +[\d.]+% +(\d+) +(.*\S)", text, re.M):
        counts[dso] += int(count)
    total = sum(counts.values())
    return total, {dso: count / total for dso, count in counts.items()}


def record(name: str, scale: float, cpus: int) -> Pair:
    """Records, and checks that the two tools tell the same story, unless that has been done."""
    ours, theirs = Path(f"{name}.perf"), Path(f"{name}.data")
    totals = Path(f"{name}.json")
    if not totals.exists():
        options: Command = ["-e", "cpu-clock", "-m", "8M", *options_for(name, scale, cpus)]
        output_of([DOTPERF, "record", "-o", ours, *options])
        output_of(["perf", "record", "-N", "--no-bpf-event", "-o", theirs, *options])
        (our_total, mine), (their_total, its) = our_shares(ours), perf_shares(theirs)
        busiest = max(mine, key=lambda dso: mine[dso])
        if abs(mine[busiest] - its.get(busiest, 0)) > 0.1:
            sys.exit(f"{name}: the tools disagree on {busiest}: {mine[busiest]:.0%} and {its.get(busiest, 0):.0%}")
        totals.write_text(json.dumps([our_total, their_total]))
    our_total, their_total = json.loads(totals.read_text())
    print(f"\n== {name}: {our_total:,} samples by dotperf, {their_total:,} by perf", flush=True)
    return Pair(ours, theirs, {"dotperf": our_total, "floor": our_total, "perf": their_total, "samply": their_total})


def gather_on_one_cpu(source: Path, target: Path) -> None:
    """Copies a recording, with every sample moved into the first CPU's file."""
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target)
    summary = json.loads((target / "summary").read_text())
    first, *others = summary["cpus"]
    home = target / f"ring_buffers/cpu{first['cpu']}"
    with open(home / "raw.trace", "ab") as raw, open(home / "raw.index", "ab") as index:
        for cpu in others:
            folder = target / f"ring_buffers/cpu{cpu['cpu']}"
            for offset, _, _ in struct.iter_unpack("QQQ", (folder / "raw.index").read_bytes()):
                index.write(struct.pack("QQQ", first["raw_bytes"] + offset, 0, 0))
            raw.write((folder / "raw.trace").read_bytes())
            (folder / "raw.trace").write_bytes(b"")
            first["raw_bytes"], cpu["raw_bytes"] = first["raw_bytes"] + cpu["raw_bytes"], 0
    (target / "summary").write_text(json.dumps(summary))
