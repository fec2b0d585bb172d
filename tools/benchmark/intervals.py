"""The scheduler, system calls and locks: reading them beside perf, and what recording them costs."""

import json
import re
import shutil
import statistics
import struct
import sys
from pathlib import Path

from measure import Command, compare, judge, output_of
from workloads import DOTPERF, ROOT

TRAFFIC, CONTEND = ROOT / "build/programs/traffic", ROOT / "build/programs/contend"
EVENTS = 5_000_000
# perf would otherwise mount it for everyone.
WITH_TRACEFS: Command = ["unshare", "-m", "sh", "-c", 'mount -t tracefs nodev /sys/kernel/tracing; exec "$@"', "sh"]
QUIETLY: Command = ["-B", "-N", "--no-bpf-event", "-m", "256M"]


def count_events(path: Path) -> int:
    return int(json.loads(output_of([DOTPERF, "info", "--json", "-i", path]))["samples"])


def perf_recording(tool: str, program: Command, events: float) -> Path:
    """`program` has "N" for its rounds. A first, short run tells how many it takes."""
    path, rounds = Path(f"{tool}-{events:.0f}.data"), 50_000.0
    for _ in range(0 if path.exists() else 2):
        path.unlink(missing_ok=True)
        workload = [f"{rounds:.0f}" if word == "N" else word for word in program]
        output_of([*WITH_TRACEFS, "perf", tool, "record", *QUIETLY, "-o", path, "--", *workload])
        rounds *= events / count_events(path)
    return path


def presets(runs: int, scale: float) -> None:
    works: list[tuple[str, Command, list[str]]] = [
        ("sched", [TRAFFIC, "pingpong", "N"], ["latency", "timehist"]),
        ("trace", [TRAFFIC, "calls", "N"], ["-s"]),
        ("lock", [CONTEND, "N", "seek"], ["contention"]),
    ]
    for tool, program, views in works:
        path, tenth = (perf_recording(tool, program, EVENTS * scale / share) for share in (1, 10))
        for view in views:
            commands: dict[str, Command] = {
                "dotperf": [DOTPERF, tool, view, "-i", path],
                "perf": [*WITH_TRACEFS, "perf", tool, view, "-i", path],
                "dotperf, on a tenth": [DOTPERF, tool, view, "-i", tenth],
            }
            compare(f"{tool} {view}, on {count_events(path):,} events", commands, runs)


def write_host(path: Path, cpus: int, events: int) -> None:
    """Each CPU has two threads that take turns, and each wakes one on the next CPU before it sleeps."""
    names = "sched:sched_switch,sched:sched_waking"
    output_of([*WITH_TRACEFS, "perf", "record", "-a", "--sample-identifier", "-e", names, "-o", "model.data", "true"])
    model = Path("model.data").read_bytes()
    entry_bytes, attrs_at, _, data_at, data_bytes = struct.unpack_from("5Q", model, 16)
    ids_at = (struct.unpack_from("Q", model, attrs_at + n * entry_bytes - 16)[0] for n in (1, 2))
    switch_id, waking_id = (struct.unpack_from("Q", model, at)[0] for at in ids_at)

    def sampler(name: bytes, fields: list[bytes]) -> tuple[struct.Struct, int]:
        text = model[model.index(b"name: " + name + b"\n") :]
        layout, end = "=IHHQQiiQIIQIH", 2  # a header; id, ip, pid, tid, time, cpu and period; the payload
        for field in fields:
            offset = int(re.findall(rb" %s;\toffset:(\d+)" % field, text)[0])
            layout, end = f"{layout}{offset - end}xi", offset + 4
        return struct.Struct(f"{layout}{68 - end}x"), int(re.findall(rb"ID: (\d+)", text)[0])

    switch, switch_format = sampler(b"sched_switch", [b"common_pid", b"prev_pid", b"prev_state", b"next_pid"])
    waking, waking_format = sampler(b"sched_waking", [b"common_pid", b"pid"])
    with path.open("wb") as out:
        out.write(model[:data_at])
        # A task with no map would be the kernel's, where the path does not go.
        program, trailer = (1000, 1000, 4096, 4096, 0, b"/program"), (1000, 1000, 0, 0, switch_id)
        out.write(struct.pack("=IHHiiQQQ16siiQQQ", 1, 2, 88, *program, *trailer))
        for turn in range(events // (2 * cpus)):
            for cpu in range(cpus):
                own, other = (1000 + 2 * cpu + (turn + n) % 2 for n in (0, 1))
                woken, time = 1000 + 2 * ((cpu + 1) % cpus) + (turn + 1) % 2, 10**9 + turn * 10_000
                head = (0, 1000, own, time, cpu, 0, 1, 68)
                out.write(waking.pack(9, 1, waking.size, waking_id, *head, waking_format, own, woken))
                head = (0, 1000, own, time + 5000, cpu, 0, 1, 68)
                out.write(switch.pack(9, 1, switch.size, switch_id, *head, switch_format, own, own, 1, other))
        growth = out.tell() - data_at - data_bytes
        tail = bytearray(model[data_at + data_bytes :])
        for section in range(bin(int.from_bytes(model[72:104], "little")).count("1")):
            struct.pack_into("Q", tail, 16 * section, struct.unpack_from("Q", tail, 16 * section)[0] + growth)
        out.write(tail)
        out.seek(48)
        out.write(struct.pack("Q", data_bytes + growth))


def critical_path(runs: int, scale: float) -> None:
    events = int(EVENTS * scale)
    path = perf_recording("sched", [TRAFFIC, "pingpong", "N"], events)
    commands: dict[str, Command] = {
        "script": [DOTPERF, "script", "-i", path],
        "critical-path": [DOTPERF, "critical-path", "-i", path],
        "flame -e critical-path": [DOTPERF, "flame", "-e", "critical-path", "-o", "path.svg", "-i", path],
    }
    compare(f"a ping-pong, all of which is on the path: {count_events(path):,} events", commands, runs)
    commands, work = {}, {}
    for name, cpus, size in ("2-CPUs", 2, events), ("1024-CPUs", 1024, events), ("tenfold", 1024, 10 * events):
        path = Path(f"host-{cpus}-{size}.data")
        if not path.exists():
            write_host(path, cpus, size)
        if size == events and " in 1 step," in output_of([DOTPERF, "critical-path", "--tid", "1000", "-i", path]):
            sys.exit(f"{path}: the path does not leave its thread")
        commands[name], work[name] = [DOTPERF, "critical-path", "--tid", "1000", "-i", path], size
    compare("critical-path of generated hosts, for each event", commands, runs, work)


def ping_pong(runs: int) -> None:
    pinnings: dict[str, Command] = {"one CPU": ["taskset", "-c", "0"], "any CPUs": []}
    for title, pinning in pinnings.items():
        game: Command = [*pinning, TRAFFIC, "pingpong", "50000"]
        commands: dict[str, Command] = {
            "bare": game,
            "dotperf": [DOTPERF, "record", "--sched", "-o", "game.perf", "--", *game],
            "sched record": [DOTPERF, "sched", "record", "-o", "whole.perf", "--", *game],
            "perf": [*WITH_TRACEFS, "perf", "sched", "record", "-o", "game.data", "--", *game],
        }
        rounds: dict[str, list[int]] = {name: [] for name in commands}
        lost = 0
        for _ in range(3 * runs):
            for name, command in commands.items():
                rounds[name].append(int(output_of(command)))
            lost += json.loads(output_of([DOTPERF, "info", "--json", "-i", "game.perf"]))["lost"]
            shutil.rmtree("game.perf")
            shutil.rmtree("whole.perf")
        median = {name: statistics.median(each) for name, each in rounds.items()}
        print(f"\na round of a pipe ping-pong on {title}:", ", ".join(f"{name} {ns} ns" for name, ns in median.items()))
        judge("against perf sched record", median["dotperf"] / median["perf"], most=1)
        judge("samples lost", lost, most=0)
