"""Branches and accesses to memory, in generated files of a million samples."""

import sys
from pathlib import Path

from measure import Command, compare, output_of
from workloads import DOTPERF, ROOT


def branches_and_memory(runs: int, scale: float) -> None:
    output_of(["cc", "-D_GNU_SOURCE", "-O2", "-pthread", "-no-pie", "-o", "load", ROOT / "tools/benchmark/load.c"])
    # These are perf's default keys. With others, perf 6.1 may crash.
    views = {
        "many-branches": (["report", "-b"], "comm,dso_from,symbol_from,symbol_to,cycles"),
        "many-loads": (["mem", "report"], "local_weight,mem,symbol,dso,symbol_daddr,dso_daddr,snoop,tlb,locked"),
    }
    for kind, (view, keys) in views.items():
        path, samples = Path(f"{kind}.data"), int(1_000_000 * scale)
        writer: Command = [sys.executable, ROOT / "tests/cli/synthesize_processor.py"]
        output_of([*writer, kind, path, "load", str(samples)])
        commands: dict[str, Command] = {
            "dotperf": [DOTPERF, *view, "-s", keys, "-i", path],
            "perf": ["perf", *view, "--stdio", "-i", path],
        }
        compare(f"{' '.join(view)}, on {samples:,} samples", commands, runs)
