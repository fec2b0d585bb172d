"""dotperf-fleet, on generated minutes of many hosts."""

import json
import os
import shutil
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from measure import Command, judge, output_of, run_once
from workloads import DOTPERF, ROOT

FLEET: Command = [sys.executable, "-m", "dotperf.fleet"]
HOST_MINUTES = 1000
HOSTS = 100
SAMPLES = 100_000  # in each
CPUS = 16
SERVICE = "app08"  # it has about a tenth of the samples


@dataclass
class Minutes:
    archives: list[Path]
    samples: int

    @property
    def inputs(self) -> Command:
        return [word for path in self.archives for word in ("-i", str(path))]


def host_minutes(count: int, samples: int = SAMPLES) -> Minutes:
    """Archives that differ in their host, their minute, their label `version` and their mix of processes."""
    folder = Path(f"minutes-of-{samples}")
    folder.mkdir(exist_ok=True)
    archives = [folder / f"{number}.tar" for number in range(count)]
    for number, archive in enumerate(archives):
        if archive.exists():
            continue
        path = archive.with_suffix("")
        options = [f"--samples={samples}", f"--cpus={CPUS}", f"--processes={200 + number % HOSTS}", "--duration=60"]
        output_of([ROOT / "build/dotperf-generate", "-o", path, "-g", *options])
        features = json.loads((path / "features").read_text())
        features["host"], features["labels"] = f"host{number % HOSTS}", {"version": f"1.{4 + number % 2}"}
        features["clock"]["wall_ns"] = str(int(features["clock"]["wall_ns"]) + number // HOSTS * 60 * 10**9)
        (path / "features").write_text(json.dumps(features))
        output_of([DOTPERF, "archive", "--objects=symbols", "-i", path, "-o", archive])
        shutil.rmtree(path)
    return Minutes(archives, count * samples)


def fill(store: Path, minutes: Minutes) -> float:
    """Makes a new store, and returns how long that took."""
    shutil.rmtree(store, ignore_errors=True)
    return run_once([*FLEET, "add", store, *minutes.archives]).wall


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def adding(runs: int, scale: float) -> None:
    store = Path("store")
    for samples in SAMPLES, CPUS * 19 * 60:
        minutes = host_minutes(max(1, round(HOST_MINUTES * scale)), samples)
        print(f"\n== add, {len(minutes.archives)} host-minutes of {samples:,} samples")
        rounds = [(run_once([DOTPERF, "fold", *minutes.inputs]).wall, fill(store, minutes)) for _ in range(runs)]
        fold, add = (float(statistics.median(each)) for each in zip(*rounds))
        print(f"  fold {fold:.2f} s, add {add:.2f} s")
        sizes = {table.name: size_of(table) / minutes.samples for table in sorted(store.glob("*/")) if table.is_dir()}
        print("  bytes for each sample:", ", ".join(f"{name} {size:.2f}" for name, size in sizes.items()))
        judge("times as long as fold", add / fold, 3)
        judge("bytes for each sample", sum(sizes.values()), 10)


def asking(runs: int, scale: float) -> None:
    os.environ["PATH"] = f"{DOTPERF.parent}:{os.environ['PATH']}"
    count = max(10, round(HOST_MINUTES * scale))
    whole, tenth = host_minutes(count), host_minutes(count // 10)
    print(f"\n== questions to a store of {count} host-minutes, {whole.samples:,} samples", flush=True)
    fill(Path("store"), whole)
    fill(Path("tenth"), tenth)
    flat = "--csv", "-g", "none"
    if output_of([*FLEET, "report", "tenth", *flat]) != output_of([DOTPERF, "report", *tenth.inputs, *flat]):
        sys.exit("the store and the archives disagree")
    report = run_once([DOTPERF, "report", "-g", "none", *whole.inputs])  # the same table as the store's
    print(f"  report of the archives: {report.wall:.2f} s, {report.cpu:.2f} s CPU, {report.rss_mb:.0f} MiB")
    questions = {"top functions": ["report"], "a service's flame graph": ["flame", "--process", SERVICE]}
    for name, (command, *options) in questions.items():
        costs = {
            store: [run_once([*FLEET, command, store, *options]) for _ in range(runs)] for store in ("store", "tenth")
        }
        large, small = (sorted(each, key=lambda cost: cost.wall)[runs // 2] for each in costs.values())
        print(
            f"  {name}: {large.wall:.2f} s, {large.cpu:.2f} s CPU, {large.rss_mb:.0f} MiB; a tenth, {small.wall:.2f} s"
        )
        judge("times as fast as report", report.wall / large.wall, least=30)
        judge("times as long as for a tenth", large.wall / small.wall, 10)
