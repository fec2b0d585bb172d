"""Peak memory with many threads, and with call paths that never repeat: at a tenth, and in full."""

import shutil
from pathlib import Path

from measure import judge, output_of, run_once
from scale import GIB, generated
from workloads import DOTPERF, ROOT, our_shares, record

SIZES = {"1x": 0.1, "10x": 1.0}
THREADS = 64
PATHS = 1_000_000


def peak_mib(verb: str, path: Path, *options: str) -> float:
    return run_once([DOTPERF, verb, "-i", path, *options]).rss_mb


def judge_threads(path: Path) -> None:
    for verb in "report", "fold", "script":
        alone, together = peak_mib(verb, path, "-j1"), peak_mib(verb, path, f"-j{THREADS}")
        most = 1.5 * alone + 3 * THREADS
        if verb == "script":
            most = min(most, 256e6 / 2**20)
        judge(f"MiB for {verb} -j{THREADS} ({alone:.0f} with -j1)", together, round(most))


def many_threads(scale: float, cpus: int) -> None:
    for label, size in SIZES.items():
        print(f"\n== {label}: {size * scale:g} GiB from a generated host", flush=True)
        with generated("threads", size * scale * GIB) as host:
            judge_threads(host.path)
    judge_threads(record("build", scale, cpus).ours)


def distinct_paths(scale: float) -> None:
    path = Path("paths.perf")
    for label, size in SIZES.items():
        options = ["-e", "page-faults", "-c", "1", "-g", "-m", "128M"]
        count = str(int(PATHS * size * scale))
        try:
            output_of([DOTPERF, "record", "-o", path, *options, "--", ROOT / "build/programs/paths", count, "100"])
            print(f"\n== {label}: {our_shares(path)[0]:,} call paths, 100 deep", flush=True)
            for verb in "report", "fold":
                judge(f"MiB for {verb}", peak_mib(verb, path), round(1e9 / 2**20))
        finally:
            shutil.rmtree(path, ignore_errors=True)
