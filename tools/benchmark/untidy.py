"""Programs that make ever more maps, names, libraries or threads, each at two sizes."""

import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from live import Screen, family_of
from measure import Command, judge, output_of, run_once
from workloads import DOTPERF, RATE, ROOT

UNTIDY = ROOT / "build/programs/untidy"
ENDLESS = 1 << 40


@contextmanager
def running(command: Command, folder: str = ".") -> Iterator[int]:
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def peak_mib(pids: list[int]) -> float:
    texts = (Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(int(kib) for text in texts for kib in re.findall(r"VmHWM:\s+(\d+)", text)) / 1024


def sizes(largest: int, scale: float) -> tuple[int, int]:
    return max(1, int(largest * scale / 10)), max(1, int(largest * scale))


def many_maps(scale: float) -> None:
    print("\n== report of a process that maps ever new addresses")
    costs = []
    for count in sizes(2_000_000, scale):
        output_of([DOTPERF, "record", "-o", "untidy.perf", "-m", "16M", "--", UNTIDY, "maps", str(count)])
        costs.append(run_once([DOTPERF, "report", "-i", "untidy.perf"]))
        print(f"  {count:>9,} maps {costs[-1].cpu:8.3f} s CPU {costs[-1].rss_mb:8.1f} MiB")
    judge("MB", costs[1].rss_mb * 1.048576, 500)
    judge("time for ten times the maps", costs[1].cpu / costs[0].cpu, 15)


def staying_level(scale: float) -> None:
    """The first seconds fill the model, which holds what happened during the last few."""
    followers: dict[str, Command] = {
        "top": [DOTPERF, "top", "--stdio", "-d", "0.3"],
        "record --call-graph unwind": [DOTPERF, "record", "-o", "untidy.perf", "--call-graph", "unwind"],
    }
    for name, mode in ("top", "names"), ("top", "maps"), ("record --call-graph unwind", "maps"):
        with running([UNTIDY, mode, str(ENDLESS)]) as pid, running([*followers[name], "-p", str(pid)]) as follower:
            peaks = []
            for seconds in 6, 54:
                time.sleep(seconds * scale)
                peaks.append(peak_mib(family_of(follower)))
        print(f"\n== {name}, of ever new {mode}\n  {peaks[0]:.1f} MiB, and {peaks[1]:.1f} after ten times as long")
        judge("ratio", peaks[1] / peaks[0], 2)


def many_libraries(scale: float) -> None:
    print("\n== top with 1,024 descriptors")
    for count in sizes(10_000, scale):
        Path("libraries").mkdir(exist_ok=True)
        for n in range(count):
            shutil.copy(ROOT / "build/programs/libalpha.so", f"libraries/{n}.so")
        with running([UNTIDY, "libraries", str(count)], "libraries") as pid:
            top: Command = [DOTPERF, "top", "-p", str(pid), "-E", "100000", "--iterations", str(2 + count // 800)]
            rows = set(re.findall(r"(\d+)\.so +\[\.\] (\S+)", output_of(["prlimit", "--nofile=1024", *top])))
        print(f"  {count:,} libraries, of which {len({library for library, _ in rows}):,} were sampled")
        judge("rows without a name", sum(name == "[unknown]" for _, name in rows), 0)
        shutil.rmtree("libraries")


def wait_for(screen: Screen, pattern: str) -> str:
    deadline = time.monotonic() + 120
    while not (found := re.search(pattern, screen.tmux("capture-pane", "-p"))):
        if time.monotonic() > deadline:
            raise SystemExit(f"the browser never showed {pattern}")
        time.sleep(0.01)
    return found[1]


def zooming(scale: float) -> None:
    for count in sizes(10_000, scale):
        output_of([DOTPERF, "record", "-o", "untidy.perf", "-g", "-F", str(RATE), "--", UNTIDY, "threads", str(count)])
        report: Command = [DOTPERF, "report", "-i", "untidy.perf"]
        with Screen([*report, "--tui"]) as screen:
            wait_for(screen, "(Symbol)")
            start = time.perf_counter()
            screen.tmux("send-keys", "t")
            tid = wait_for(screen, r"thread \S+ \((\d+)\)")
            seconds, mib = time.perf_counter() - start, peak_mib(screen.pids)
        plain = run_once([*report, "--tid", tid])
        print(f"\n== report --tui of {count:,} threads, and then t: {seconds:.3f} s, {mib:.1f} MiB")
        judge("time against report --tid", seconds / plain.wall, 2)
        judge("memory against report --tid", mib / plain.rss_mb, 2)
