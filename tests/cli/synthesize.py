"""synthesize.py SCENARIO DIR [big]: writes recordings that no kernel would make on request.

It follows SPEC.md and shares no code with dotperf. Code lives in the made-up kernel, whose
symbols are text, so that no ELF file is needed.
"""

import json
import random
import struct
import sys
from collections import defaultdict
from pathlib import Path

KERNEL, MODULE, BPF = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000, 0xFFFFFFFFA0000000
IN_KERNEL, IN_GUEST = 1, 4
SECOND = 10**9


class Recording:
    def __init__(self, cpus: int, big_endian: bool) -> None:
        self.cpus = cpus
        self.order = ">" if big_endian else "<"
        self.raw: dict[int, list[bytes]] = defaultdict(list)
        self.sideband: dict[int, list[bytes]] = defaultdict(list)

    def pack(self, layout: str, *values: int) -> bytes:
        return struct.pack(self.order + layout, *values)

    def record(self, kind: int, misc: int, body: bytes) -> bytes:
        body += bytes(-len(body) % 8)
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def side(self, kind: int, time: int, body: bytes, pid: int = 0, misc: int = 0) -> bytes:
        return self.record(kind, misc, body + bytes(-len(body) % 8) + self.pack("iiQQ", pid, pid, time, 0))

    def sample(self, cpu: int, time: int, pid: int, ip: int, mode: int = IN_KERNEL, period: int = 1) -> None:
        self.raw[cpu].append(self.record(9, mode, self.pack("QQiiQQ", 1, ip, pid, pid, time, period)))

    def execute(self, cpu: int, time: int, pid: int, name: str) -> None:
        body = self.pack("ii", pid, pid) + name.encode() + b"\0"
        self.sideband[cpu].append(self.side(3, time, body, pid, 1 << 13))

    def attr(self) -> str:
        flags = bytes([0, 0x20, 0x20] if self.order == ">" else [0, 0x04, 0x04])  # freq, sample_id_all
        return (self.pack("IIQQQQ", 1, 64, 0, 4000, 0x10107, 0) + flags).ljust(64, b"\0").hex()

    def write(self, root: Path) -> None:
        cpus = range(self.cpus)
        files: dict[str, bytes] = {"tasks.trace": b""}
        for cpu in cpus:
            marks, offset = [], 0
            for number, record in enumerate(self.raw[cpu]):
                offset += len(record)
                if number % 1000 == 999:
                    marks.append(self.pack("QQQ", offset, 0, 0))
            files[f"ring_buffers/cpu{cpu}/raw.trace"] = b"".join(self.raw[cpu])
            files[f"ring_buffers/cpu{cpu}/raw.index"] = b"".join(marks)
            files[f"ring_buffers/cpu{cpu}/sideband.trace"] = b"".join(self.sideband[cpu])
        sizes = [
            {
                "cpu": cpu,
                "raw_bytes": len(files[f"ring_buffers/cpu{cpu}/raw.trace"]),
                "sideband_bytes": len(files[f"ring_buffers/cpu{cpu}/sideband.trace"]),
            }
            for cpu in cpus
        ]
        places = [{"cpu": c, "core": c // 2 % 2, "socket": c // 4, "node": c // 4, "sampled": True} for c in cpus]
        order = "big" if self.order == ">" else "little"
        documents: dict[str, object] = {
            "features": {"format": "dotperf", "format_version": 1, "byte_order": order, "cpus": places},
            "evlist": {"events": [{"name": "cpu-clock", "attr": self.attr()}]},
            "summary": {"lost_exact": True, "cpus": sizes},
        }
        files.update({name: json.dumps(value).encode() for name, value in documents.items()})
        symbols = [f"{KERNEL + 0x100 * n:x} T function{n}\n" for n in range(16)]
        symbols += [f"{KERNEL + 0x1000:x} T _etext\n", f"{MODULE + 0x10:x} t probe\t[driver]\n"]
        symbols += [f"{BPF:x} t bpf_prog_old\t[bpf]\n"]
        files["kernel/kallsyms"] = "".join(symbols).encode()
        files["kernel/modules"] = f"driver 4096 0 - Live {MODULE:#x}\n".encode()
        for name, contents in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(contents)


def disorder(out: Recording) -> None:
    """120,000 samples over 12 s; some are late by seconds. Each second has its own name."""
    chance = random.Random(1)
    for second in range(12):
        out.execute(3 - second % 4, second * SECOND, 7, f"second{second}")
    for n in range(120_000):
        time = n * 100_000
        if chance.random() < 0.01:
            time = chance.randrange(120_000) * 100_000
        out.sample(chance.choice([0, 0, 0, 1, 2]), time, 7, KERNEL + time // SECOND * 0x100)


def ties(out: Recording) -> None:
    """All at one time. The period counts up in the order of CPU and position."""
    for n in range(40_000):
        out.sample(n // 10_000, SECOND, 7, KERNEL, period=n + 1)


def kernel(out: Recording) -> None:
    """One sample in each kind of kernel map, one that is huge, and 3 ms of throttling."""
    announce = out.pack("QIHH", BPF, 64, 1, 0) + b"bpf_prog_new\0"
    out.sideband[1].append(out.side(17, 50, announce))
    out.raw[0].append(out.record(999, 0, b"a type from the future"))
    for time, ip in enumerate([KERNEL + 0x100, KERNEL + 0x2000, MODULE, MODULE + 0x20, BPF]):
        out.sample(0, time, 0, ip)
    out.sample(0, 60, 0, BPF)
    out.sample(0, 61, 0, KERNEL + 0x100, mode=IN_GUEST)
    out.sample(0, 62, 0, KERNEL + 0x200, period=2**60)
    for kind, time in (5, 1_000_000), (6, 4_000_000):
        out.raw[0].append(out.side(kind, time, out.pack("QQQ", time, 1, 1)))


def wide(out: Recording) -> None:
    """1,024 CPUs, with 1 to 8 samples each."""
    out.cpus = 1024
    for cpu in range(out.cpus):
        for n in range(cpu % 8 + 1):
            out.sample(cpu, n * 2000 - cpu + 1024, 0, KERNEL)


def main() -> None:
    recording = Recording(4, sys.argv[3:] == ["big"])
    {"disorder": disorder, "ties": ties, "kernel": kernel, "wide": wide}[sys.argv[1]](recording)
    recording.write(Path(sys.argv[2]))


if __name__ == "__main__":
    main()
