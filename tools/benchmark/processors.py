"""Branches and accesses to memory, in generated files of a million samples."""

import sys
from pathlib import Path

from measure import Command, compare, output_of
from workloads import DOTPERF, ROOT


def branches_and_memory(runs: int, scale: float) -> None:
    output_of(["cc", "-D_GNU_SOURCE", "-O2", "-pthread", "-no-pie", "-o", "load", ROOT / "tools/benchmark/load.c"])
    views = {
        "many-branches": ["report", "-b", "-s", "comm,dso_from,symbol_from,symbol_to"],
        "many-loads": ["mem", "report", "-s", "mem,symbol,dso,symbol_daddr,dso_daddr,snoop,tlb"],
    }
    for kind, view in views.items():
        path, samples = Path(f"{kind}.data"), int(1_000_000 * scale)
        writer: Command = [sys.executable, ROOT / "tests/cli/synthesize_processor.py"]
        output_of([*writer, kind, path, "load", str(samples)])
        commands: dict[str, Command] = {
            "dotperf": [DOTPERF, *view, "-i", path],
            "perf": ["perf", *view, "--stdio", "-i", path],
        }
        compare(f"{' '.join(view[:2])}, on {samples:,} samples", commands, runs)
