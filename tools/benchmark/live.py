"""What a live profile costs beside perf top, and whether it stays level under a storm of forks."""

import json
import os
import re
import shlex
import statistics
import subprocess
import time
from pathlib import Path

from capture import busy, print_medians
from measure import Command, judge
from workloads import DOTPERF, RATE


def family_of(pid: int) -> list[int]:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(each for child in children for each in family_of(int(child)))]


def cpu_seconds(pids: list[int]) -> float:
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def resident_mib(pids: list[int]) -> float:
    texts = (Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(int(kib) for text in texts for kib in re.findall(r"VmRSS:\s+(\d+)", text)) / 1024


class Screen:
    """A command in a terminal of its own."""

    def __init__(self, command: Command) -> None:
        self.tmux("new-session", "-d", "-x150", "-y50", "exec " + shlex.join(map(str, command)))
        time.sleep(3)
        self.pids = family_of(int(self.tmux("display", "-p", "#{pane_pid}")))

    def tmux(self, *words: str) -> str:
        return subprocess.check_output(["tmux", "-S", "screen", "-f", "/dev/null", *words], text=True)

    def __enter__(self) -> "Screen":
        return self

    def __exit__(self, *_: object) -> None:
        self.tmux("kill-server")
        time.sleep(1)


def beside_perf(runs: int, scale: float) -> None:
    options = ["top", "-g", "-e", "cpu-clock", "-F", str(RATE)]
    shares: dict[str, list[float]] = {"dotperf": [], "perf": []}
    with busy(depth=31):
        for _ in range(runs):
            for each, program in zip(shares.values(), (DOTPERF, Path("perf"))):
                with Screen([program, *options]) as screen:
                    before = cpu_seconds(screen.pids)
                    time.sleep(12 * scale)
                    each.append(100 * (cpu_seconds(screen.pids) - before) / (12 * scale))
                    print(f"  {Path(program).name}:", screen.tmux("capture-pane", "-p").splitlines()[0].strip())
    ours, theirs = print_medians(f"top -g at {RATE} Hz, with its recorder", shares, "% of one CPU")
    judge("ratio", ours / theirs, 0.2)


def fork_storm(scale: float) -> None:
    with subprocess.Popen(["sh", "-c", "while :; do /bin/true; done"]) as storm:
        try:
            with Screen([DOTPERF, "top", "-g"]) as screen:
                tenths = []
                for _ in range(10):
                    sizes = []
                    for _ in range(10):
                        time.sleep(6 * scale)
                        sizes.append(resident_mib(screen.pids))
                    tenths.append(round(statistics.median(sizes), 1))
        finally:
            storm.kill()
    print(f"\n== top -g for {600 * scale:g} s of forks\n  MiB in each tenth: {json.dumps(tenths)}")
    judge("the last against the second", tenths[-1] / tenths[1], 1.1)
