"""Whether rotating stays level and exact, and what an always-on recorder costs."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from capture import busy
from live import cpu_seconds, family_of, resident_mib
from measure import Command, judge, output_of
from workloads import DOTPERF, ROOT, write_c_project

FOLDER = Path("rotating.perf")
WITH_TRACEFS: Command = ["unshare", "-m", "sh", "-c", 'mount -t tracefs nodev /sys/kernel/tracing; exec "$@"', "sh"]


def recorder_and_keeper(pid: int) -> list[int]:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(int(each) for each in children if Path(f"/proc/{each}/comm").read_text() == "dotperf-keeper\n")]


def segments() -> list[Path]:
    return sorted(FOLDER.glob("[0-9]*"))


def count_alone(segment: Path) -> tuple[int, int]:
    """The samples of one segment, and those of them that are in the right program and library."""
    command: Command = [DOTPERF, "report", "--json", "-s", "comm,dso", "-i", segment]
    event = json.loads(output_of(command))["events"][0]
    right = (row for row in event["rows"] if row["comm"] == "dynasty" and row["dso"].startswith("libc"))
    return event["samples"], sum(row["samples"] for row in right)


def many_rotations(scale: float) -> None:
    """Each process of the storm is started by the one before it, so a snapshot can hardly catch one."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    Path("stop").unlink(missing_ok=True)
    options: Command = ["-q", "-e", "syscalls:sys_enter_getppid", "--rotate", "0.02", "-o", FOLDER]
    storm: Command = [ROOT / "build/programs/dynasty", "chain"]
    sizes, descriptors = [], []
    with subprocess.Popen([*WITH_TRACEFS, DOTPERF, "record", *options, "--", *storm], stdout=subprocess.PIPE) as run:
        for tenth in range(1, 11):
            while len(segments()) < 100 * scale * tenth and run.poll() is None:
                time.sleep(0.1)
            pids = recorder_and_keeper(run.pid)
            sizes.append(round(resident_mib(pids), 1))
            looks = []
            for _ in range(20):  # two segments are open for a moment
                looks.append(sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids))
                time.sleep(0.003)
            descriptors.append(sorted(looks)[len(looks) // 4])
        Path("stop").touch()
        made = int(run.communicate()[0])
    counts = [count_alone(segment) for segment in segments()]
    found, named = (sum(column) for column in zip(*counts))
    print(f"\n== {len(counts)} segments under a storm of forks\n  MiB in each tenth: {sizes}")
    print(f"  descriptors: {descriptors}\n  {made} events were made, {found} found, and {named} named alone")
    judge("memory, the last against the second", sizes[-1] / sizes[1], 1.1)
    judge("descriptors, the later half against the earlier", min(descriptors[5:]) / min(descriptors[:5]), 1.1)
    judge("events missing or doubled", abs(made - found), 0)
    judge("events that their segment does not name", found - named, 0)


def cost_of_watching(work: str, minutes: int) -> None:
    """The start, in which kallsyms and the unwind tables are read, is told apart."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    options: Command = ["-q", "-a", "-F", "19", "--call-graph", "unwind", "--rotate", "60", "--keep", "2G"]
    with subprocess.Popen([DOTPERF, "record", *options, "-o", FOLDER]) as run:
        try:
            time.sleep(10)
            pids = family_of(run.pid)
            start = [cpu_seconds([pid]) for pid in pids]
            time.sleep(60 * minutes)
            used = [cpu_seconds([pid]) - before for pid, before in zip(pids, start)]
            statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
        finally:
            run.terminate()
    copied = sum(path.stat().st_size for path in FOLDER.glob("shared/objects/*/elf")) / 2**20
    print(f"\n== -a -F 19 --call-graph unwind --rotate 60, for {minutes} min of {work}")
    print(f"  {sum(start):.2f} s of CPU to start, then {used[0]:.2f} s, and {sum(used[1:]):.2f} s in the keeper")
    print(f"  it copied {copied:.0f} MiB of programs")
    judge("percent of the CPUs", 100 * sum(used) / (60 * minutes * len(os.sched_getaffinity(0))), 0.2)
    judge("peak MiB", sum(map(int, re.findall(r"VmHWM:\s+(\d+)", statuses))) / 1024, 64)


def always_on(scale: float) -> None:
    minutes = max(1, round(10 * scale))
    with busy(30):
        cost_of_watching("steady work", minutes)
    write_c_project(200)
    builds = f"while [ ! -e project/stop ]; do make -s -B -j{os.cpu_count()} -C project; done"
    with subprocess.Popen(["sh", "-c", builds]):
        try:
            cost_of_watching("builds", minutes)
        finally:
            Path("project/stop").touch()
