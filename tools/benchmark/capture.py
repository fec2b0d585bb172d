"""What recording costs: the recorder's own time and memory, and the workload's."""

import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from measure import Command, compare, judge, output_of, run_once
from workloads import DOTPERF, LOAD, RATE, ROOT, TUNED_PERF

OURS, THEIRS = Path("recorded.perf"), Path("recorded.data")
RECORD: Command = [DOTPERF, "record", "-o", OURS]
DUMPS: Command = ["-a", "-e", "cpu-clock", "--call-graph", "dwarf"]
RINGS = 1024


def recorders(*options: str) -> dict[str, Command]:
    return {"tuned perf": [*TUNED_PERF, "-o", THEIRS, *options], "dotperf": [*RECORD, *options]}


def clean() -> None:
    output_of(["sh", "-c", "rm -rf recorded.*; sync"])


def summary() -> Any:
    return json.loads((OURS / "summary").read_text())


def recorded_bytes() -> int:
    return sum(f.stat().st_size for f in [*Path().glob(str(THEIRS)), *OURS.glob("*/*/*.trace")])


@contextmanager
def busy(depth: int = 110) -> Iterator[None]:
    """The load is not a recorder's child, so the CPU time of a recorder is its own."""
    load = subprocess.Popen([LOAD, "3600", str(depth)])
    try:
        yield
    finally:
        load.kill()
        load.wait()
        clean()


@contextmanager
def running(command: Command) -> Iterator["subprocess.Popen[bytes]"]:
    """Yields once the capture has begun."""
    clean()
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as recorder:
        try:
            while not OURS.exists() and recorder.poll() is None:
                time.sleep(0.001)
            yield recorder
        finally:
            recorder.terminate()


def print_medians(title: str, values: dict[str, list[float]], unit: str) -> list[float]:
    print(f"\n== {title}")
    for name, each in values.items():
        print(f"  {name:<24} {statistics.median(each):8.3f} {unit} ({min(each):.3f} to {max(each):.3f})", flush=True)
    return [statistics.median(each) for each in values.values()]


def start_up(runs: int) -> None:
    compare("== record -- true", recorders("--", "true"), runs)
    compare("the same, with rings of 512 KiB", recorders("-m", "512K", "--", "true"), runs)
    clean()


def bare_write_beside(recorder: "subprocess.Popen[bytes]") -> float:
    """CPU seconds per GB, in writes as large as the drain's, from a buffer as large as its ring.

    It keeps pace with the recorder, so that both are sampled alike and find memory in the same state.
    """
    ring, piece = memoryview(os.urandom(8 << 20)), 1 << 20
    written, seconds = 0, 0.0
    with open("recorded.bare", "wb", buffering=0) as file:
        while recorder.poll() is None:
            for _ in range((recorded_bytes() - written) // piece):
                start = time.thread_time()
                written += file.write(ring[written % len(ring) :][:piece])
                seconds += time.thread_time() - start
            time.sleep(0.005)
    return seconds / written * 1e9


def drain_seconds_per_gb() -> float:
    return int(summary()["drain_cpu_ns"]) / recorded_bytes()


def drain(runs: int, scale: float) -> None:
    whole: dict[str, list[float]] = {}
    threads: dict[str, list[float]] = {"drain threads": [], "bare write": []}
    with busy():
        for _ in range(runs):
            options = ["-a", "-g", "-e", "cpu-clock", "-F", str(RATE), "-m", "1M", "--", "sleep", str(10 * scale)]
            for name, command in recorders(*options).items():
                clean()
                whole.setdefault(name, []).append(run_once(command).cpu / recorded_bytes() * 1e9)
                if name == "dotperf":
                    whole.setdefault("its drain threads", []).append(drain_seconds_per_gb())
            with running([*RECORD, *DUMPS, "-F", "10000", "--duration", str(6 * scale)]) as recorder:
                threads["bare write"].append(bare_write_beside(recorder))
            threads["drain threads"].append(drain_seconds_per_gb())
    print_medians("the whole recorder's CPU time per GB of samples with -g", whole, "s")
    ours, bare = print_medians("CPU time per GB of stack dumps", threads, "s")
    judge("ratio", ours / bare, 1.2)


def overload(runs: int, scale: float) -> None:
    options: Command = [*DUMPS, "-F", "50000", "-m", "4M", "--duration", str(3 * scale)]
    lost: dict[str, list[float]] = {"dotperf": [], "perf --threads": []}
    with busy():
        for _ in range(runs):
            clean()
            output_of([*RECORD, *options])
            theirs: Command = [*TUNED_PERF, "--threads", "-o", THEIRS, *options[:-2], "--", "sleep", options[-1]]
            infos = [json.loads(output_of([DOTPERF, "info", "--json", "-i", OURS]))]
            clean()
            output_of(theirs)
            stats = output_of(["perf", "report", "--stats", "-i", THEIRS])
            infos.append(json.loads(output_of([DOTPERF, "info", "--json", "-i", THEIRS])))
            if str(infos[1]["samples"]) not in re.findall(r"SAMPLE events: +(\d+)", stats):
                raise SystemExit("the tools disagree on the samples in perf's file")
            for each, info in zip(lost.values(), infos):
                each.append(100 * (info["lost"] + info["skipped"]) / (info["samples"] + info["lost"] + info["skipped"]))
    print_medians("samples lost of 8 KiB dumps at 50 kHz, with rings of 4 MiB", lost, "%")


def slowdown(runs: int) -> None:
    """The workload times itself, so that a recorder's start and end do not count."""
    work: Command = [ROOT / "build/programs/fixed_work", str(len(os.sched_getaffinity(0)))]
    for options in ["-g", "-F", "20000"], ["--call-graph", "dwarf", "-F", "4000"]:
        prefixes: dict[str, Command] = {"alone": [], **recorders("-e", "cpu-clock", *options, "--")}
        times: dict[str, list[float]] = {name: [] for name in prefixes}
        for _ in range(3 * runs):
            for name, prefix in prefixes.items():
                clean()
                times[name].append(float(output_of([*prefix, *work])))
        _, theirs, ours = print_medians(f"a workload on every CPU, with {' '.join(options)}", times, "s")
        judge("ratio to tuned perf", ours / theirs, 1)


def stopping(runs: int, scale: float) -> None:
    times: dict[str, list[float]] = {}
    with busy():
        for _ in range(runs):
            for size, rate in (5e6, "1000"), (5e9 * scale, "20000"):
                with running([*RECORD, *DUMPS, "-F", rate]) as recorder:
                    while recorded_bytes() < size:
                        time.sleep(0.02)
                    start = time.perf_counter()
                    recorder.send_signal(signal.SIGINT)
                    recorder.wait()
                    times.setdefault(f"after {size / 1e6:g} MB", []).append(time.perf_counter() - start)
    small, large = print_medians("stopping", times, "s")
    judge("difference in seconds", large - small, 0.1)


def private_kib(pid: int) -> int:
    """Ring pages count as a file's or as shared, and so are left out."""
    return sum(map(int, re.findall(r"(?:RssAnon|VmPTE):\s+(\d+)", Path(f"/proc/{pid}/status").read_text())))


def write_topology() -> None:
    Path("topology").write_text("".join(f"{cpu % 256 // 2} {cpu // 256} {cpu // 128}\n" for cpu in range(RINGS)))


def many_rings(runs: int) -> None:
    write_topology()
    options: Command = ["-a", "-g", "-e", "cpu-clock", "-F", "19"]
    cases: dict[str, Command] = {
        "the real CPUs": [],
        f"{RINGS}": ["--topology", "topology"],
        f"{RINGS}, --threads=cpu": ["--topology", "topology", "--threads=cpu"],
        f"{RINGS}, --threads=node": ["--topology", "topology", "--threads=node"],
    }
    starts: dict[str, list[float]] = {}
    sizes: dict[str, list[float]] = {}
    idle: dict[str, list[float]] = {}
    for _ in range(runs):
        for name, more in cases.items():
            clean()
            start = time.perf_counter()
            with running([*RECORD, *options, *more]) as recorder:
                starts.setdefault(name, []).append(time.perf_counter() - start)
                time.sleep(3)
                sizes.setdefault(name, []).append(private_kib(recorder.pid))
            idle.setdefault(name, []).append(int(summary()["drain_cpu_ns"]) / 3e7)
    judge("seconds", print_medians("start, by the number of CPUs", starts, "s")[1], 1)
    few, many, *_ = print_medians("memory beyond the rings", sizes, "KiB")
    judge("KiB for each CPU", (many - few) / RINGS, 64)
    print_medians("drain threads, at 19 Hz", idle, "% of one CPU")
    shutil.rmtree(OURS)
