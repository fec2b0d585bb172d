"""synthesize.py SCENARIO[:ARGUMENT...] DIR [big]: writes recordings that no kernel would make on request.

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
IN_KERNEL, IN_USER, IN_GUEST = 1, 2, 4
SECOND = 10**9


class Recording:
    def __init__(self, cpus: int, big_endian: bool) -> None:
        self.cpus = cpus
        self.host = "here"
        self.names = [f"function{n}" for n in range(16)]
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
        host = {"host": self.host}
        documents: dict[str, object] = {
            "features": {"format": "dotperf", "format_version": 1, "byte_order": order, "cpus": places} | host,
            "evlist": {"events": [{"name": "cpu-clock", "attr": self.attr()}]},
            "summary": {"lost_exact": True, "cpus": sizes},
        }
        files.update({name: json.dumps(value).encode() for name, value in documents.items()})
        symbols = [f"{KERNEL + 0x100 * n:x} T {name}\n" for n, name in enumerate(self.names)]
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


def grid(out: Recording) -> None:
    """CPU n runs process 10 + n, in function n and then n + 4, with 500 (n + 1) samples in each.

    Each half takes one second, and a second lies between them. CPU 3 loses samples in that one.
    """
    for cpu in range(4):
        out.execute(cpu, 1, 10 + cpu, f"worker{cpu}")
        for half in 0, 1:
            if half and cpu == 3:
                out.raw[cpu].append(out.side(2, 3 * SECOND, out.pack("QQ", 1, 77)))
            for n in range(count := 500 * (cpu + 1)):
                time = (1 + 2 * half) * SECOND + n * SECOND // count
                out.sample(cpu, time, 10 + cpu, KERNEL + 0x100 * (cpu + 4 * half), period=250_000)


def hostile(out: Recording) -> None:
    """Names that would be markup, a formula or a separator."""
    out.host = "<b>host</b>"
    out.names[:5] = ["</script><script>alert(1)</script>", "a;b", "=1+1", "]]>&amp;\"'\uffff", "<!--<script>\x1b[2J"]
    out.execute(0, 1, 7, "<img src=x>\n")
    for n in range(500):
        out.sample(0, 10 + n, 7, KERNEL + n % 5 * 0x100)


def long_names(out: Recording) -> None:
    """Names that differ only at their ends, and wide characters."""
    scope = "v8::internal::compiler::turboshaft::GraphVisitor<v8::internal::Assembler>::"
    names = {f"{scope}{method}": 100 for method in ("VisitBlock", "VisitOp", "operator()")}
    costs(out, "here", names | {"\u8ba1\u7b97\u51fd\u6570" * 12: 100, "[blocked]": 50, "lock": 50})


def one_heavy(out: Recording) -> None:
    """Process 8 has one sample that outweighs its 200 others, among more than a page keeps."""
    for n in range(410_000):
        out.sample(n % 2, SECOND + n * 1000, 8 if n % 2050 == 0 else 7, KERNEL + n % 3 * 0x100, period=1000)
    out.sample(3, SECOND, 8, KERNEL + 0x500, period=10**8)


def costs(out: Recording, host: str, samples: dict[str, int]) -> None:
    out.host = host
    out.names[: len(samples)] = samples
    out.execute(0, 1, 7, "server")
    for function, count in enumerate(samples.values()):
        for n in range(count):
            out.sample(0, 10 + n, 7, KERNEL + function * 0x100, period=10**6)


def before(out: Recording) -> None:
    costs(out, "alpha", {"steady": 4000, "parse.isra.0": 1000, "jitter": 4500, "gone": 500})


def after(out: Recording) -> None:
    """Other addresses, one function three times as slow, and one that differs only by chance."""
    costs(out, "beta", {"added": 200, "jitter": 4600, "parse.constprop.3": 3000, "steady": 4000})


def program(out: Recording, path: str, offset: str) -> None:
    """One sample at an offset in a real file."""
    base = 0x400000
    out.execute(0, 1, 7, "program")
    mapping = out.pack("iiQQQIIQQII", 7, 7, base, 1 << 20, 0, 0, 0, 0, 0, 5, 2) + path.encode() + b"\0"
    out.sideband[0].append(out.side(10, 2, mapping, 7, IN_USER))
    out.sample(0, 3, 7, base + int(offset, 0), IN_USER)


def weights(out: Recording) -> None:
    """One heavy sample in a missing file, and 99 light ones in the kernel."""
    program(out, "/no/such/file", "0")
    out.raw[0].clear()
    out.sample(0, 3, 7, 0x400000, IN_USER, period=9901)
    for n in range(99):
        out.sample(0, 4 + n, 7, KERNEL)


def namespace(out: Recording) -> None:
    """All with the id 0: 30 samples in the idle loop, 20 in other kernel code and 10 in user space."""
    out.names[:2] = ["default_idle", "copy_page"]
    for n in range(60):
        out.sample(
            0, n, 0, KERNEL if n < 30 else KERNEL + 0x100 if n < 50 else 0x1000, IN_KERNEL if n < 50 else IN_USER
        )


def main() -> None:
    recording = Recording(4, sys.argv[3:] == ["big"])
    name, *arguments = sys.argv[1].split(":")
    globals()[name](recording, *arguments)
    recording.write(Path(sys.argv[2]))


if __name__ == "__main__":
    main()
