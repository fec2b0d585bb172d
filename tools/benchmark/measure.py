"""Timing commands in turn, and printing the results."""

import math
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Union

Command = list[Union[str, Path]]

# perf can take tens of gigabytes on stacks that seldom repeat.
MEMORY_LIMIT = 16 << 30
MOST_IN_A_TURN, TURN_SECONDS = 7, 2


@dataclass
class Cost:
    wall: float
    cpu: float
    rss_mb: float


def output_of(command: Command) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def run_once(command: Command) -> Cost:
    # A child of ours would start with our own peak RSS, so time(1) stands in between.
    wrapped: Command = ["prlimit", f"--as={MEMORY_LIMIT}", "time", "-f", "%M", "-o", "rss", *command]
    start = time.perf_counter()
    child = subprocess.Popen(wrapped, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    wall = time.perf_counter() - start
    child.returncode = status
    if command[0] == "timeout" and os.waitstatus_to_exitcode(status) == 124:
        print(f"  {command[2]} was stopped after {command[1]} s")
    elif status:
        sys.exit(f"{' '.join(map(str, command))} failed")
    return Cost(wall, usage.ru_utime + usage.ru_stime, int(Path("rss").read_text().split()[-1]) / 1024)


def take_turn(command: Command) -> list[Cost]:
    """A short command is repeated, as a moment's disturbance weighs more in it."""
    costs = [run_once(command)]
    while len(costs) < MOST_IN_A_TURN and sum(cost.wall for cost in costs) < TURN_SECONDS:
        costs.append(run_once(command))
    return costs


def compare(title: str, commands: dict[str, Command], runs: int, work: Optional[dict[str, int]] = None) -> None:
    """Prints medians, and each command's ratio to the first: per sample, if `work` differs."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            costs[name] += take_turn(command)
    print(f"\n{title}")
    first: Optional[Cost] = None
    for name, each in costs.items():
        cost = Cost(*(statistics.median(getattr(c, field) for c in each) for field in ("wall", "cpu", "rss_mb")))
        line = f"  {name:<24} {cost.wall:8.3f} s wall {cost.cpu:8.3f} s CPU {cost.rss_mb:8.1f} MiB"
        samples = (work or {}).get(name.split()[0], 1)
        cost.wall /= samples
        if first:
            line += f" {cost.wall / first.wall:8.2f}x time {cost.rss_mb / first.rss_mb:7.2f}x memory"
        first = first or cost
        print(line, flush=True)


def judge(what: str, value: float, most: float = math.inf, least: float = 0) -> None:
    bound = f"at least {least:g}" if least else f"at most {most:g}"
    print(f"  {what}: {value:.2f}, against {bound}: {'holds' if least <= value <= most else 'MISSED'}", flush=True)
