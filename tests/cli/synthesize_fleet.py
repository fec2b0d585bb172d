"""synthesize_fleet.py DIR HOST VERSION START: ten seconds of a host, from a wall time in seconds since 1970.

In each tenth of a second, `web` (pid 7, in the cgroup /web) has a sample in main;serve;parse, one in
main;serve;send and a page fault in main;serve;parse;alloc; `db` (pid 8, in /db) has one in
main;scan;scan;parse. In version 1.5, web has two more in parse. 5 samples were lost.
"""

import json
import sys
from pathlib import Path

from synthesize import IN_KERNEL, KERNEL, SECOND, Recording
from synthesize_stacks import CONTEXT_KERNEL

NAMES = ["main", "serve", "parse", "send", "alloc", "scan"]
CLOCK_NS = 1000 * SECOND + 250_000_000  # so that its seconds are not the wall's
CLOCK, FAULTS = 1, 2  # ids


def attr_of(out: Recording, config: int) -> str:
    attr = bytearray.fromhex(out.attr())
    attr[8] = config
    attr[24] |= 0x20  # PERF_SAMPLE_CALLCHAIN
    attr[26] |= 0x20  # PERF_SAMPLE_CGROUP
    return attr.hex()


def add_sample(out: Recording, time: int, event: int, pid: int, stack: str) -> None:
    chain = [KERNEL + 0x100 * NAMES.index(name) + 4 for name in reversed(stack.split(";"))]
    body = out.pack("QQiiQQ", event, chain[0], pid, pid, time, 10**6 if event == CLOCK else 3)
    body += out.pack(f"{len(chain) + 3}Q", len(chain) + 1, CONTEXT_KERNEL, *chain, 100 + pid)
    out.raw[0].append(out.record(9, IN_KERNEL, body))


def main() -> None:
    root, version, start_s = Path(sys.argv[1]), sys.argv[3], int(sys.argv[4])
    out = Recording(1, False)
    out.host, out.names = sys.argv[2], NAMES
    for pid, name in (7, "web"), (8, "db"):
        out.execute(0, 1, pid, name)
        out.sideband[0].append(out.side(19, 2, out.pack("Q", 100 + pid) + f"/{name}\0".encode()))
    for time in range(CLOCK_NS, CLOCK_NS + 10 * SECOND, SECOND // 10):
        for stack in ["main;serve;send"] + ["main;serve;parse"] * (3 if version == "1.5" else 1):
            add_sample(out, time, CLOCK, 7, stack)
        add_sample(out, time, FAULTS, 7, "main;serve;parse;alloc")
        add_sample(out, time, CLOCK, 8, "main;scan;scan;parse")
    out.write(root)
    (root / "ring_buffers/cpu0/ids").write_bytes(out.pack("4Q", CLOCK, 0, FAULTS, 1))
    features, summary = (json.loads((root / name).read_text()) for name in ("features", "summary"))
    features["clock"] = {"name": "monotonic", "time_ns": CLOCK_NS, "wall_ns": str(start_s * SECOND)}
    features["labels"] = {"version": version}
    summary |= {"start_ns": CLOCK_NS, "end_ns": CLOCK_NS + 10 * SECOND}
    summary["cpus"][0]["lost"] = 5
    events = [{"name": "cpu-clock", "attr": attr_of(out, 0)}, {"name": "page-faults", "attr": attr_of(out, 2)}]
    for name, value in {"features": features, "summary": summary, "evlist": {"events": events}}.items():
        (root / name).write_text(json.dumps(value))


if __name__ == "__main__":
    main()
