"""synthesize_processor.py KIND FILE PROGRAM [SAMPLES]: writes perf.data that needs a real processor.

PROGRAM is not position-independent. Its functions main, work, hot and warm are used.

branches: each sample has main -> work, predicted in 5 cycles, and 3 of work -> hot in 10, of which one is mispredicted
calls:    each is in hot, with the calls main -> work -> hot kept by the processor
memory:   of each ten, hot on CPU 0 takes a line twice, once from another node, warm on CPU 1 stores to it thrice,
          and work hits L1 elsewhere five times
many-branches, many-loads: varied ones, all over the program, for measuring
"""

import platform
import random
import struct
import subprocess
import sys
from pathlib import Path

IP, TID, TIME, ADDR, CALLCHAIN, CPU, PERIOD, BRANCHES, WEIGHT, SOURCE = (
    1 << n for n in (0, 1, 2, 3, 5, 7, 8, 11, 14, 15)
)
LOAD, STORE, L1_HIT, L3_HIT, REMOTE_HIT = 2, 4, 0x0A << 5, 0x42 << 5, 0x402 << 5
NO_SNOOP, MODIFIED, TLB_HIT, WRONG, RIGHT = 2 << 19, 16 << 19, 0x0A << 26, 1, 2
LINE = 0x7F0000001000

kind, path, program = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]).resolve()
count = int(sys.argv[4]) if len(sys.argv) > 4 else 100
symbols = [line.split() for line in subprocess.check_output(["nm", "--defined-only", program], text=True).splitlines()]
code = {name: int(address, 16) + 4 for address, letter, name in symbols if letter in "Tt"}
chance = random.Random(1)


def record(number: int, body: bytes) -> bytes:
    return struct.pack("IHH", number, 2 | (number == 10) << 14, 8 + len(body)) + body


def side(number: int, fields: bytes, name: str) -> bytes:
    padded = name.encode() + bytes(8 - len(name.encode()) % 8)
    return record(number, struct.pack("ii", 7, 7) + fields + padded + struct.pack("iiQQ", 7, 7, 0, 0))


def code_segment() -> bytes:
    lines = subprocess.check_output(["readelf", "-lnW", program], text=True).splitlines()
    offset, start, _, size = (int(word, 16) for word in next(line for line in lines if " R E " in line).split()[1:5])
    build_id = bytes.fromhex(next(line for line in lines if "Build ID:" in line).split()[-1])
    return struct.pack("3QI20sII", start, size + -size % 4096, offset, len(build_id), build_id, 5, 2)


def taken(*branches: tuple[int, int, int]) -> bytes:
    return struct.pack("Q", len(branches)) + b"".join(struct.pack("3Q", *branch) for branch in branches)


def access(function: int, cpu: int, address: int, latency: int, source: int) -> tuple[int, bytes]:
    return function, struct.pack("5Q", address, cpu, 1000, latency, source | TLB_HIT)


def patterns() -> list[tuple[int, bytes]]:
    """Each is an address, and what follows the time."""
    head, places = struct.pack("QQ", 0, 1000), list(code.values())
    if kind == "many-branches":
        known = [(chance.choice(places), chance.choice(places)) for _ in range(2000)]
        flags = [RIGHT | 16 * cycles for cycles in range(1, 10)] + [WRONG | 16 * 30]
        stacks = ([(*chance.choice(known), chance.choice(flags)) for _ in range(16)] for _ in range(10000))
        return [(stack[0][1], head + taken(*stack)) for stack in stacks]
    if kind == "many-loads":
        sources = [LOAD | L1_HIT | NO_SNOOP, LOAD | L3_HIT | NO_SNOOP, LOAD | L3_HIT | MODIFIED]
        return [
            access(chance.choice(places), n % 2, LINE + 8 * chance.randrange(4096), 30 + n % 50, chance.choice(sources))
            for n in range(10000)
        ]
    main, work, hot, warm = (code[name] for name in ("main", "work", "hot", "warm"))
    if kind == "branches":
        inner = [(work, hot, flag | 160) for flag in (RIGHT, WRONG, RIGHT)]
        return [(hot, head + taken(*inner, (main, work, RIGHT | 80), (0, 0, 0)))]
    if kind == "calls":
        return [(hot, head + struct.pack("Q", 0) + taken((work, hot, 0), (main, work, 0)))]
    return [
        access(hot, 0, LINE, 100, LOAD | L3_HIT | MODIFIED),
        access(hot, 0, LINE, 300, LOAD | REMOTE_HIT | MODIFIED),
        *[access(warm, 1, LINE + 8, 0, STORE | L1_HIT)] * 3,
        *[access(work, 0, LINE + 4096, 4, LOAD | L1_HIT | NO_SNOOP)] * 5,
    ]


def main() -> None:
    fields = {"calls": CALLCHAIN | BRANCHES, "branches": BRANCHES, "many-branches": BRANCHES}
    sample_type = IP | TID | TIME | CPU | PERIOD | fields.get(kind, ADDR | WEIGHT | SOURCE)
    branch_type = (0x801 if kind == "calls" else 8) if sample_type & BRANCHES else 0
    attr = struct.pack("IIQQQQQ24xQ", 0, 80, 0, 1000, sample_type, 0, 1 << 18, branch_type)
    parts = [side(3, b"", "demo"), side(10, code_segment(), str(program))]
    each = patterns()
    for n in range(count):
        address, rest = each[n % len(each)]
        parts.append(record(9, struct.pack("QiiQ", address, 7, 7, 1000 + n) + rest))
        if n % 10000 == 9999:
            parts.append(record(68, b""))
    data = b"".join(parts)
    header = b"PERFILE2" + struct.pack("8Q", 104, 96, 104, 96, 200, len(data), 0, 0) + struct.pack("Q24x", 1 << 6)
    architecture = struct.pack("QQI64s", 200 + len(data) + 16, 68, 64, platform.machine().encode())
    path.write_bytes(header + attr + bytes(16) + data + architecture)


main()
