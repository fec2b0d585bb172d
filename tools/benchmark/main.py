"""Measures dotperf beside its peers. Run it as root, on a machine that is otherwise idle."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import binding
import capture
import fleet
import intervals
import live
import memory
import processors
import rotation
import symbols
import untidy
import unwinding
from measure import Command, compare, output_of
from phases import measure_phases
from scale import measure_scaling
from views import measure_views
from workloads import DOTPERF, ROOT, Pair, gather_on_one_cpu, our_shares, perfs, record

PATIENCE = 60  # seconds, after which perf's time is only a lower bound


@dataclass
class Settings:
    runs: int
    scale: float
    cpus: int


def samply_import(path: Path) -> dict[str, Command]:
    command: Command = ["samply", "import", "--save-only", "-o", "samply.json", path]
    return {"samply import": command} if shutil.which("samply") else {}


def compare_reports(pair: Pair, settings: Settings) -> None:
    commands: dict[str, Command] = {
        "dotperf": [DOTPERF, "report", "-i", pair.ours],
        **perfs("report", "--stdio", "-i", pair.theirs),
        "floor": [ROOT / "build/programs/floor", *pair.ours.glob("ring_buffers/*/raw.trace")],
    }
    compare("report", commands, settings.runs, pair.samples)


def compare_text(pair: Pair, settings: Settings) -> None:
    commands: dict[str, Command] = {
        "dotperf script": [DOTPERF, "script", "-i", pair.ours],
        **perfs("script", "-i", pair.theirs),
        "dotperf fold": [DOTPERF, "fold", "-i", pair.ours],
        **samply_import(pair.theirs),
    }
    compare("script and fold", commands, settings.runs, pair.samples)


def analysis_of(name: str) -> Callable[[Settings], None]:
    def run(settings: Settings) -> None:
        pair = record(name, settings.scale, settings.cpus)
        compare_reports(pair, settings)
        compare_text(pair, settings)

    return run


def whole_stacks(command: Command) -> int:
    """Counts the stacks that reach the start of their thread, in the output of a script command."""
    return len(re.findall(r"^\s+\w+ (?:_start|_*clone3?)$", output_of(command), re.M))


def whole_stacks_of_samply() -> int:
    """Its profile has no names yet. The load's own stacks all begin at the commonest root frames."""
    whole = 0
    for thread in json.loads(Path("samply.json").read_text())["threads"]:
        table, roots = thread["stackTable"], list[int]()
        for frame, prefix in zip(table["frame"], table["prefix"]):
            roots.append(frame if prefix is None else roots[prefix])
        whole += max(Counter(roots[s] for s in thread["samples"]["stack"] if s is not None).values(), default=0)
    return whole


def dwarf(settings: Settings) -> None:
    pair = record("dwarf", settings.scale, settings.cpus)
    commands: dict[str, Command] = {
        "dotperf": [DOTPERF, "report", "--no-inline", "-i", pair.ours],
        **perfs("report", "--stdio", "--no-inline", "-i", pair.theirs),
        **samply_import(pair.theirs),
    }
    compare("report --no-inline", commands, settings.runs, pair.samples)
    script: Command = ["script", "--no-inline", "-F", "ip,sym", "-i", pair.theirs]
    print("  whole stacks in perf's file: dotperf", whole_stacks([DOTPERF, *script]), end="")
    print(", perf", whole_stacks(["perf", *script]), end="")
    print(f", samply {whole_stacks_of_samply()}" if shutil.which("samply") else "")


def large(settings: Settings) -> None:
    pair = record("large", settings.scale, settings.cpus)
    ours: Command = [DOTPERF, "report", "-i", pair.ours]
    perf: Command = ["timeout", str(PATIENCE), "perf", "report", "--stdio", "-i", pair.theirs]
    for options in ["--inline"], ["-s", "srcline"]:
        commands: dict[str, Command] = {"dotperf": [*ours, *options], "dotperf --no-inline": [*ours, "--no-inline"]}
        compare(f"report {' '.join(options)}", commands, settings.runs)
        compare("and once beside perf", {"dotperf": [*ours, *options], "perf": [*perf, *options]}, 1, pair.samples)


def small(settings: Settings) -> None:
    compare_reports(record("small", settings.scale, settings.cpus), settings)


def perf_data(settings: Settings) -> None:
    for name in "flat", "stacks", "build":
        pair = record(name, settings.scale, settings.cpus)
        if our_shares(pair.theirs)[0] != pair.samples["perf"]:
            sys.exit(f"{pair.theirs}: the tools disagree on the number of samples")
        commands: dict[str, Command] = {
            "dotperf": [DOTPERF, "report", "-i", pair.theirs],
            **perfs("report", "--stdio", "-i", pair.theirs),
            **samply_import(pair.theirs),
        }
        compare("report, all reading the same perf.data", commands, settings.runs)


def archive(settings: Settings) -> None:
    script = next(Path("/usr").glob("lib*/perf-core/perf-archive"), None)
    if not script:
        print("\n== archive: perf-archive is not installed")
    for name in ("build", "dwarf", "large") if script else ():
        pair = record(name, settings.scale, settings.cpus)
        for line in output_of(["perf", "buildid-list", "-i", pair.theirs, "--with-hits"]).splitlines():
            subprocess.run(["perf", "buildid-cache", "-a", line.split(maxsplit=1)[-1]], capture_output=True)
        commands: dict[str, Command] = {
            "dotperf": [DOTPERF, "archive", "-i", pair.ours, "-o", "full.tar"],
            "perf": ["bash", str(script), pair.theirs],
            "--objects=symbols": [DOTPERF, "archive", "-i", pair.ours, "-o", "symbols.tar", "--objects=symbols"],
        }
        compare("archive", commands, settings.runs)
        theirs = sum(path.stat().st_size for path in (pair.theirs, Path(f"{pair.theirs}.tar.bz2")))
        for path in Path("full.tar"), Path("symbols.tar"):
            print(f"  {path} has {path.stat().st_size / theirs:.3f} of perf's {theirs / 2**20:.1f} MiB")
        output_of(["sh", "-c", "rm -rf full; tar xf full.tar"])
        commands = {
            "from the archive": [DOTPERF, "report", "-i", "full.tar"],
            "from the directory": [DOTPERF, "report", "-i", pair.ours],
            "zstd -d": ["zstd", "-dc", *Path("full").rglob("*.zst")],
        }
        compare("report", commands, settings.runs)


def one_cpu(settings: Settings) -> None:
    for name in "flat", "stacks":
        gather_on_one_cpu(record(name, settings.scale, settings.cpus).ours, Path("one.perf"))
        commands: dict[str, Command] = {f"-j{j}": [DOTPERF, "report", "-i", "one.perf", f"-j{j}"] for j in (2, 1)}
        compare("report, all samples in one CPU's file", commands, settings.runs)


PARTS: dict[str, Callable[[Settings], None]] = {
    "flat": analysis_of("flat"),
    "stacks": analysis_of("stacks"),
    "build": analysis_of("build"),
    "short-stacks": analysis_of("short-stacks"),
    "dwarf": dwarf,
    "large": large,
    "library": lambda settings: symbols.large_library(settings.runs, settings.scale),
    "jit-logs": lambda settings: symbols.large_jit_logs(settings.scale),
    "perf-data": perf_data,
    "archive": archive,
    "one-cpu": one_cpu,
    "small": small,
    "phases": lambda settings: measure_phases(settings.runs, settings.scale, settings.cpus),
    "views": lambda settings: measure_views(settings.runs, settings.scale, settings.cpus),
    "streams": lambda settings: measure_scaling(settings.runs, settings.scale),
    "threads": lambda settings: memory.many_threads(settings.scale, settings.cpus),
    "paths": lambda settings: memory.distinct_paths(settings.scale),
    "polars": lambda settings: binding.into_polars(settings.runs, settings.scale, settings.cpus),
    "loop": lambda settings: binding.loop_over_stacks(settings.runs, settings.scale, settings.cpus),
    "batches": lambda settings: binding.stream(settings.scale),
    "import": lambda settings: binding.importing(settings.runs),
    "fleet-add": lambda settings: fleet.adding(settings.runs, settings.scale),
    "fleet-ask": lambda settings: fleet.asking(settings.runs, settings.scale),
    "start-up": lambda settings: capture.start_up(settings.runs),
    "drain": lambda settings: capture.drain(settings.runs, settings.scale),
    "overload": lambda settings: capture.overload(settings.runs, settings.scale),
    "slowdown": lambda settings: capture.slowdown(settings.runs),
    "stop": lambda settings: capture.stopping(settings.runs, settings.scale),
    "rings": lambda settings: capture.many_rings(settings.runs),
    "unwind": lambda _: unwinding.whole_stacks(),
    "unwind-cost": lambda settings: unwinding.cost(settings.runs, settings.scale),
    "unwind-slowdown": lambda settings: unwinding.slowdown(settings.runs),
    "unwind-long": lambda settings: unwinding.long_build(settings.scale),
    "presets": lambda settings: intervals.presets(settings.runs, settings.scale),
    "path": lambda settings: intervals.critical_path(settings.runs, settings.scale),
    "ping-pong": lambda settings: intervals.ping_pong(settings.runs),
    "branches": lambda settings: processors.branches_and_memory(settings.runs, settings.scale),
    "top": lambda settings: live.beside_perf(settings.runs, settings.scale),
    "rotations": lambda settings: rotation.many_rotations(settings.scale),
    "always-on": lambda settings: rotation.always_on(settings.scale),
    "maps": lambda settings: untidy.many_maps(settings.scale),
    "level": lambda settings: untidy.staying_level(settings.scale),
    "libraries": lambda settings: untidy.many_libraries(settings.scale),
    "zoom": lambda settings: untidy.zooming(settings.scale),
    "storm": lambda settings: live.fork_storm(settings.scale),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--runs", type=int, default=3, help="runs of each command (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="size of the workloads (default: 1)")
    parser.add_argument("--keep", metavar="DIR", help="keep the recordings here, and use those that are there")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    settings = Settings(arguments.runs, arguments.scale, len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("RUSTUP_HOME", str(Path.home() / ".rustup"))
        os.environ["HOME"] = scratch  # no tool finds a cache or a configuration
        os.environ.pop("DEBUGINFOD_URLS", None)
        os.makedirs(arguments.keep or scratch, exist_ok=True)
        os.chdir(arguments.keep or scratch)
        print(output_of(["perf", "--version"]).strip(), f"on {settings.cpus} CPUs")
        for part in arguments.parts or PARTS:
            PARTS[part](settings)


if __name__ == "__main__":
    main()
