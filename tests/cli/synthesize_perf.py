"""synthesize_perf.py KIND FILE: writes perf.data that this machine's perf and kernel cannot.

Every kind has the same story: process 7, "demo", has three samples in function1 of a made-up
kernel, called from user space. FILE.kallsyms gets the kernel's symbols, as of another boot.
"""

import struct
import sys
from pathlib import Path

KERNEL, SLIDE = 0xFFFFFFFF81000000, 0x2000000
IN_KERNEL, IN_USER, DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
IP, TID, TIME, CALLCHAIN, PERIOD = 1, 2, 4, 32, 256

kind, path = sys.argv[1], Path(sys.argv[2])
order = ">" if kind.startswith("big") else "<"


def pack(layout: str, *values: int) -> bytes:
    return struct.pack(order + layout, *values)


def record(number: int, misc: int, body: bytes) -> bytes:
    return pack("IHH", number, misc, 8 + len(body)) + body


def text(value: str, alignment: int = 8) -> bytes:
    return value.encode() + bytes(alignment - len(value) % alignment)


def side(number: int, misc: int, body: bytes, time: int = 0) -> bytes:
    return record(number, misc, body + pack("iiQ", 7, 7, time))


def sample(time: int) -> bytes:
    user = [DEFERRED, 1000 + time] if kind == "deferred" else [IN_USER, 0x1010, 0x1021]
    chain = [IN_KERNEL, KERNEL + SLIDE + 0x110, *user]
    return record(9, 1, pack(f"QiiQQQ{len(chain)}Q", chain[1], 7, 7, time, 5, len(chain), *chain))


def records() -> bytes:
    start = KERNEL + SLIDE
    parts = [
        side(1, 1, pack("iiQQQ", -1, 0, start, 0x1000, start) + text("[kernel.kallsyms]_text")),
        side(3, 0, pack("ii", 7, 7) + text("demo")),
        side(1, 2, pack("iiQQQ", 7, 7, 0x1000, 0x1000, 0) + text("/no/such/demo")),
    ]
    for time in 10, 20, 30:
        parts.append(sample(time))
        if kind == "odd":  # AUX data that looks like samples, and a record of an odd size
            parts += [record(71, 0, pack("Q", len(sample(1)) * 3) + bytes(32)), sample(1) * 3, record(99, 0, b"odd")]
    if kind == "inside":  # tracing data as simpleperf writes it
        parts.insert(0, record(66, 0, pack("I", 100) + bytes(100)))
    if kind in ("injected", "leaked"):  # the build-id flag, on a build-id and on a device and inode
        identity = bytes([8, 0, 0, 0]) + (b"\xab" * 8 + bytes(12) if kind == "injected" else pack("IQQ", 1, 99, 0))
        body = pack("iiQQQ", 7, 7, 0x1000, 0x1000, 0) + identity + pack("II", 5, 2) + text("/no/such/demo")
        parts[2] = side(10, 2 | 1 << 14, body)
    if kind == "deferred":
        parts += [side(22, 2, pack("QQQQ", 1000 + time, 2, 0x1010, 0x1021), 40) for time in (30, 10, 20)]
    return b"".join(parts)


def main() -> None:
    sample_id_all = bytes([0, 0, 0x20 if order == ">" else 0x04])
    attr = (pack("IIQQQQ", 1, 72, 0, 1, IP | TID | TIME | CALLCHAIN | PERIOD, 0) + sample_id_all).ljust(72, b"\0")
    data, host = records(), pack("I", 64) + text("elsewhere", 64)
    bitmap = pack("II", 8, 0) if kind == "big32" else pack("Q", 8)
    magic = b"PERFFILE" if kind.endswith("first") else pack("Q", 0x32454C4946524550)
    header = magic + pack("8Q", 104, 88, 104, 88, 192, len(data), 0, 0) + bitmap + bytes(24)
    tail = pack("QQ", 192 + len(data) + 16, len(host)) + host
    path.write_bytes(header + attr + pack("QQ", 0, 0) + data + tail)
    symbols = [(0, "_text"), (0x100, "function1"), (0x200, "function2"), (0x1000, "_etext")]
    Path(f"{path}.kallsyms").write_text("".join(f"{KERNEL + at:x} T {name}\n" for at, name in symbols))


main()
