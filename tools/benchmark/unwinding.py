"""--call-graph unwind: how whole its stacks are beside the peers', and what they cost."""

import json
import re
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Any

from capture import OURS, RECORD, RINGS, THEIRS, busy, clean, print_medians, running, summary, write_topology
from live import cpu_seconds, family_of, resident_mib
from measure import Command, judge, output_of, run_once
from programs import CPUS, build, programs
from workloads import DOTPERF, ROOT, TUNED_PERF

UNWIND: Command = [*RECORD, "-e", "cpu-clock", "--call-graph", "unwind"]
SAVE: Command = ["--save-only", "-o", "recorded.json"]
LIMITS: dict[str, Command] = {
    "with 8 MiB": ["prlimit", f"--memlock={8 << 20}", "setpriv", "--bounding-set=-ipc_lock"],
    "as root": [],
}

# A frame: its object, and its place in a page, on which all tools agree.
Frame = tuple[str, int]


def info() -> Any:
    return json.loads(output_of([DOTPERF, "info", "--json", "-i", OURS]))


def bytes_for_each_sample() -> float:
    return float(sum(file.stat().st_size for file in OURS.glob("*/*/raw.trace")) / info()["samples"])


def stacks_in_script(*command: Any) -> list[list[Frame]]:
    """The outermost frames of each. Those that are all in the kernel, as in a process that exits, are left out."""
    text = output_of([*command, "--no-inline", "-F", "ip,dso"])
    stacks = (re.findall(r"(\w+) \((.*)\)", "\n".join(each.splitlines()[-3:])) for each in text.split("\n\n"))
    return [
        [(Path(path).name, int(ip, 16) % 4096) for ip, path in stack]
        for stack in stacks
        if stack and "kernel.kallsyms" not in stack[-1][1]
    ]


def is_whole(stack: list[Frame]) -> bool:
    return stack[-1][0] != "[unknown]"


def roots_of_samply() -> Counter[Frame]:
    profile, found = json.loads(Path("recorded.json").read_text()), Counter[Frame]()
    for thread in profile["threads"]:
        stacks, frames, samples = thread["stackTable"], thread["frameTable"], thread["samples"]
        roots: list[Frame] = []
        for frame, prefix in zip(stacks["frame"], stacks["prefix"]):
            resource = thread["funcTable"]["resource"][frames["func"][frame]]
            name = profile["libs"][thread["resourceTable"]["lib"][resource]]["name"] if resource >= 0 else ""
            roots.append((name, frames["address"][frame] % 4096) if prefix is None else roots[prefix])
        found.update(roots[each] for each in samples["stack"] if each is not None and "kernel" not in roots[each][0])
    return found


def compare_unwinders(command: Command) -> None:
    """All three read the same dumps.

    Our stack is whole if the CFI says that it ends there. A peer's is if it ends in one of the last three frames of any
    such stack, since perf often leaves out what is above libc's call of main.
    """
    output_of([*TUNED_PERF, "-o", THEIRS, *"-e cpu-clock -F 499 --call-graph dwarf,65528 --".split(), *command])
    ours = stacks_in_script(DOTPERF, "script", "-i", THEIRS)
    tops = {(dso, at + near) for stack in ours if is_whole(stack) for dso, at in stack for near in (-1, 0, 1)}
    theirs = stacks_in_script("perf", "script", "--max-stack", "10000", "-i", THEIRS)
    counts = {"dotperf": sum(map(is_whole, ours)), "perf": sum(stack[-1] in tops for stack in theirs)}
    if shutil.which("samply"):
        output_of(["samply", "import", *SAVE, THEIRS])
        counts["samply import"] = sum(count for root, count in roots_of_samply().items() if root in tops)
    print(f"  whole, of {len(ours)} in perf's dwarf,65528:", ", ".join(f"{tool} {n}" for tool, n in counts.items()))
    judge("fewer than the best", max(counts.values()) - counts["dotperf"], 0)
    clean()


def whole_stacks() -> None:
    with busy():
        output_of([*RECORD, "-a", "-e", "cpu-clock", "--call-graph", "dwarf", "--duration", "0.3"])
        dump_bytes = bytes_for_each_sample()
    with programs() as commands:
        for name, command in commands.items():
            print(f"\n== {name}", flush=True)
            for who, prefix in LIMITS.items():
                output_of([*prefix, *UNWIND, "--", *command])
                facts = info()
                print(f"  {who}: {facts['samples']} samples, {facts['stack_dumps']} with a dump")
                judge("lost", facts["lost"], 0)
            print(f"  {bytes_for_each_sample():.0f} bytes for each sample")
            judge("times fewer than dwarf", dump_bytes / bytes_for_each_sample(), least=25)
            stacks = stacks_in_script(DOTPERF, "script", "-i", OURS)
            judge("percent of whole stacks", 100 * sum(map(is_whole, stacks)) / len(stacks), least=99.5)
            compare_unwinders(command)


def cost(runs: int, scale: float) -> None:
    """The load has frame pointers, so that -g finds stacks of the same depth."""
    options: Command = ["-a", "--duration", str(5 * scale)]
    write_topology()
    sizes: dict[str, list[float]] = {"unwind": [], "-g": []}
    costs: dict[str, list[float]] = {"fold, of dumps": [], "unwind": [], "-g": []}
    with busy(depth=31):
        for _ in range(runs):
            for name, command in ("unwind", UNWIND), ("-g", [*RECORD, "-e", "cpu-clock", "-g"]):
                output_of([*command, *options])
                sizes[name].append(bytes_for_each_sample())
                costs[name].append(int(summary()["drain_cpu_ns"]) / 1000 / info()["samples"])
            output_of([*RECORD, "-e", "cpu-clock", "--call-graph", "dwarf", *options])
            costs["fold, of dumps"].append(run_once([DOTPERF, "fold", "-i", OURS]).cpu * 1e6 / info()["samples"])
        rings: dict[str, list[float]] = {}
        hosts: dict[int, Command] = {CPUS: [], RINGS: ["--topology", "topology"]}
        for _ in range(runs):
            for count, more in hosts.items():
                output_of([*UNWIND, *options, *more, "-F", "19", "-m", "2M"])
                rings.setdefault(str(count), []).append(int(summary()["drain_cpu_ns"]) / 1000 / info()["samples"])
    ours, chains = print_medians("size of a sample", sizes, "bytes")
    judge("ratio", ours / chains, 1.3)
    fold, ours, _ = print_medians("CPU time for each sample", costs, "µs")
    judge("ratio to fold", ours / fold, 1.5)
    few, many = print_medians("the same at 19 Hz, by the number of rings", rings, "µs")
    judge("ratio", many / few, 1.5)
    judge(f"ratio to {CPUS} rings at 4 kHz", many / ours, 1.5)


def slowdown(runs: int) -> None:
    work: Command = ["--", ROOT / "build/programs/fixed_work", str(CPUS)]
    commands: dict[str, Command] = {
        "alone": work[1:],
        "dotperf": [*UNWIND, "-F", "4000", *work],
        "tuned perf": [*TUNED_PERF, "-o", THEIRS, *"-e cpu-clock -F 4000 --call-graph dwarf".split(), *work],
    }
    if shutil.which("samply") and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 1:
        commands["samply"] = ["samply", "record", *SAVE, "--rate", "4000", *work]
    else:
        print("\nsamply is left out: it must be installed, and records only with perf_event_paranoid at 1 or less")
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(3 * runs):
        for name, command in commands.items():
            clean()
            times[name].append(float(output_of(command)))
    _, ours, *theirs = print_medians("a workload on every CPU, unwound at 4 kHz", times, "s")
    judge("ratio to the better peer", ours / min(theirs), 1)


def long_build(scale: float) -> None:
    seconds, sizes = 600 * scale, []
    with running([*UNWIND, "-a", "-F", "99"]) as recorder:
        start = time.monotonic()
        while time.monotonic() - start < seconds:
            subprocess.run(build(), check=True)
            sizes.append(resident_mib(family_of(recorder.pid)))
        share = 100 * cpu_seconds(family_of(recorder.pid)) / (time.monotonic() - start) / CPUS
    print(f"\n== -a -F 99 over {seconds:g} s of builds\n  {info()['samples']} samples, {info()['lost']} lost")
    judge("percent of the CPUs", share, 0.3)
    judge("MiB at most", max(sizes), 100)
    judge("MiB at the end against those after a fifth", sizes[-1] / sizes[len(sizes) // 5], 1.1)
    clean()
