"""How the analyzer's cost grows with CPUs, processes and samples, on generated recordings."""

import json
import shutil
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from measure import Command, Cost, judge, output_of, run_once
from workloads import DOTPERF, ROOT

CPUS = 1024
PROCESSES = 100_000
GIB = 1 << 30


@dataclass
class Generated:
    path: Path
    samples: int


@contextmanager
def generated(
    name: str, size: float, cpus: int = CPUS, processes: int = PROCESSES, streams: int = 0
) -> Iterator[Generated]:
    """They are large and quick to make, so none is kept."""
    path = Path(f"generated-{name}.perf")
    shutil.rmtree(path, ignore_errors=True)
    options = [f"--size={int(size)}B", f"--cpus={cpus}", f"--processes={processes}", f"--streams={streams or cpus}"]
    try:
        totals = json.loads(output_of([ROOT / "build/dotperf-generate", "-o", path, *options]))
        output_of(["sync", "-f", path])  # or writing it back would compete with what is measured
        yield Generated(path, totals["samples"])
    finally:
        shutil.rmtree(path, ignore_errors=True)


def costs_of(verb: str, recordings: list[Generated], runs: int) -> list[Cost]:
    """Runs the command on each in turn, and prints and returns the medians."""
    commands: list[Command] = [[DOTPERF, verb, "-i", recording.path] for recording in recordings]
    rounds = [[run_once(command) for command in commands] for _ in range(runs)]
    medians = []
    for recording, each in zip(recordings, zip(*rounds)):
        cost = Cost(*(statistics.median(getattr(c, field) for c in each) for field in ("wall", "cpu", "rss_mb")))
        label = f"{verb} {recording.path.stem.removeprefix('generated-')}"
        print(f"  {label:<24} {cost.wall:8.3f} s wall {cost.cpu:8.3f} s CPU {cost.rss_mb:8.1f} MiB", flush=True)
        medians.append(cost)
    return medians


def print_slope(unit: str, less: Cost, more: Cost, count: int) -> None:
    seconds, size = (more.cpu - less.cpu) / count, (more.rss_mb - less.rss_mb) * (1 << 20) / count
    print(f"  each {unit} costs report {seconds * 1e6:.3f} us of CPU time and {size:.2f} bytes", flush=True)


def many_streams(runs: int, scale: float) -> None:
    print(f"\n== the same samples in 2 streams and in {CPUS}")
    with generated("2-streams", scale * GIB, streams=2) as few, generated(f"{CPUS}-streams", scale * GIB) as many:
        for verb, most in ("report", 1.3), ("script", 2):
            base, cost = costs_of(verb, [few, many], runs)
            judge("ratio of wall times", cost.wall / base.wall, most)
            judge("ratio of CPU times", cost.cpu / base.cpu, most)


def many_samples(runs: int, scale: float) -> None:
    print(f"\n== {scale:g} GiB and {10 * scale:g} GiB, of {CPUS} CPUs and {PROCESSES} processes")
    with generated("small", scale * GIB) as small, generated("large", 10 * scale * GIB) as large:
        base, cost = costs_of("report", [small, large], runs)
    judge("MiB resident", cost.rss_mb, 256)
    judge("ratio of CPU times", cost.cpu / base.cpu, 10)
    print_slope("sample", base, cost, large.samples - small.samples)


def fixed_costs(runs: int) -> None:
    """With so few samples, what is left is opening the files and building the model."""
    print("\n== CPUs and processes, with few samples")
    size = 1 << 20
    with (
        generated("base", size, cpus=2, processes=100) as base,
        generated("cpus", size, processes=100) as cpus,
        generated("processes", size, cpus=2) as processes,
    ):
        least, with_cpus, with_processes = costs_of("report", [base, cpus, processes], 3 * runs)
    print_slope("CPU", least, with_cpus, CPUS - 2)
    print_slope("process", least, with_processes, PROCESSES - 100)


def measure_scaling(runs: int, scale: float) -> None:
    many_streams(runs, scale)
    many_samples(runs, scale)
    fixed_costs(runs)
