"""What each view costs beside fold, and how the page does in a browser."""

import json
import os
import shutil
import statistics
from pathlib import Path

from measure import Command, compare, judge, output_of
from workloads import DOTPERF, ROOT, record


def compare_views(path: Path, runs: int) -> None:
    views: dict[str, Command] = {
        "fold": ["fold"],
        "flame": ["flame", "-o", "view.svg"],
        "html": ["html", "-o", "view.html"],
        "annotate": ["annotate"],
        "export to pprof": ["export", "--format", "pprof", "-o", "view.pb.gz"],
        "diff, of it twice": ["diff", "-i", path],
    }
    compare("views", {name: [DOTPERF, *view, "-i", path] for name, view in views.items()}, runs)


def measure_views(runs: int, scale: float, cpus: int) -> None:
    for name in "flat", "stacks", "build", "dwarf":
        compare_views(record(name, scale, cpus).ours, runs)
    path = Path("wide.perf")
    shutil.rmtree(path, ignore_errors=True)
    output_of([ROOT / "build/dotperf-generate", "-o", path, "-g", f"--samples={int(1e7 * scale)}", "--lose=3,70-79"])
    print(f"\n== {int(1e7 * scale):,} generated samples of 1,024 CPUs and 100,000 processes")
    compare_views(path, 1)
    shutil.rmtree(path)
    judge("the page's MB", Path("view.html").stat().st_size / 1e6, 10)
    os.environ["CHROMIUM"] = shutil.which("chromium") or ""
    visits = [json.loads(output_of(["node", ROOT / "tools/benchmark/page.mjs", "view.html"])) for _ in range(runs)]
    judge("seconds to open it", statistics.median(visit["open"] for visit in visits) / 1000, 1)
    judge("ms to redraw", statistics.median(each for visit in visits for each in visit["redraws"]), 100)
    judge("ms for the slowest redraw", statistics.median(max(visit["redraws"]) for visit in visits), 100)
