"""synthesize_code.py SCENARIO DIR ARGUMENT...: recordings of one process that has a great deal of code."""

import random
import sys
from pathlib import Path

from synthesize import IN_USER, Recording

PID, BASE = 7, 0x7F0000000000
CODE_BYTES = 0x40


def start(path: str) -> Recording:
    out = Recording(1, False)
    out.execute(0, 1, PID, "program")
    mapping = out.pack("iiQQQIIQQII", PID, PID, BASE, 1 << 36, 0, 0, 0, 0, 0, 5, 2) + path.encode() + b"\0"
    out.sideband[0].append(out.side(10, 2, mapping, PID, IN_USER))
    return out


def library(root: Path, path: str) -> None:
    """One sample at each offset in a real file that standard input has. The period counts them from 1."""
    out = start(path)
    for n, offset in enumerate(sys.stdin.read().split()):
        out.sample(0, 10 + n, PID, BASE + int(offset, 0), IN_USER, period=n + 1)
    out.write(root)


def jit(root: Path, kind: str, size: str, samples: str, stride: str = "1", name_bytes: str = "80") -> None:
    """A "map" or a "dump" of at most that size. Each sample's period is the number in its function's name.

    Each function is `stride` places after the one before, and the last replaces the first.
    """
    out = start("//anon")

    def entry(place: int, number: int) -> bytes:
        address, name = BASE + place * CODE_BYTES, (b"function_%d_" % number).ljust(int(name_bytes), b"x")
        if kind == "map":
            return b"%x %x %s\n" % (address, CODE_BYTES, name)
        head = out.pack("IIQIIQQQQ", 0, 57 + len(name) + CODE_BYTES, 3, PID, PID, address, address, CODE_BYTES, number)
        return head + name + bytes(1 + CODE_BYTES)

    header = out.pack("IIIIIIQQ", 0x4A695444, 1, 40, 62, 0, PID, 0, 0) if kind == "dump" else b""
    count = int(size) // len(entry(0, 0)) - 3
    move = out.pack("IIQIIQQQQQ", 1, 64, 4, PID, PID, BASE, BASE + count * CODE_BYTES, BASE, CODE_BYTES, count)
    for n in [0, *random.Random(1).sample(range(1, count), int(samples) - 1)]:
        out.sample(0, 10, PID, BASE + n * int(stride) % count * CODE_BYTES + 4, IN_USER, period=n or count)
    out.write(root)
    (root / "jit").mkdir()
    with (root / (f"jit/perf-{PID}.map" if kind == "map" else f"jit/jit-{PID}.dump")).open("wb") as log:
        log.write(header)
        step = int(stride)
        log.writelines(entry(n * step % count, n) for n in range(count))
        # In a dump, it gets there by a move.
        log.write(entry(count if header else 0, count) + (move if header else b""))


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
