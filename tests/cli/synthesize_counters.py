"""synthesize_counters.py FILE < STORY: writes a perf.data of hardware events, in a made-up kernel.

A story has these lines, and FILE.kallsyms gets the symbols function0 to function3:
    event NAME CONFIG [member] [user] [precise] [dump]    a member joins the group before it
    sample EVENT FUNCTION COUNT...    a period; or, from a group's leader, what each counter reads
"""

import struct
import sys
from pathlib import Path

KERNEL = 0xFFFFFFFF81000000
IP, TID, TIME, READ, PERIOD, REGS_USER, STACK_USER, IDENTIFIER = 1, 2, 4, 16, 256, 1 << 12, 1 << 13, 1 << 16
EXCLUDE_KERNEL, PRECISE, SAMPLE_ID_ALL = 1 << 5, 2 << 15, 1 << 18
FORMAT_ID_AND_GROUP = 4 | 8
FEATURE_NAMES, FEATURE_GROUPS = 12, 17
HEADER_BYTES, ATTR_BYTES = 104, 96

story = [line.split() for line in sys.stdin]
events = [words[1:] for words in story if words[0] == "event"]
leaders: list[int] = []
for index, event in enumerate(events):
    leaders.append(leaders[-1] if "member" in event else index)


def u64(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def u32(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def text(value: str) -> bytes:
    return value.encode() + bytes(8 - len(value) % 8)


def sized(value: str) -> bytes:
    return u32(len(text(value))) + text(value)


def record(number: int, misc: int, body: bytes) -> bytes:
    return struct.pack("<IHH", number, misc, 8 + len(body)) + body


def is_grouped(event: int) -> bool:
    return leaders.count(leaders[event]) > 1


def attr(event: int) -> bytes:
    words = events[event]
    fields = IDENTIFIER | IP | TID | TIME | PERIOD | READ * is_grouped(event)
    fields |= (REGS_USER | STACK_USER) * ("dump" in words)
    flags = SAMPLE_ID_ALL | EXCLUDE_KERNEL * ("user" in words) | PRECISE * ("precise" in words)
    return (u32(0, ATTR_BYTES) + u64(int(words[1]), 1000, fields, FORMAT_ID_AND_GROUP, flags)).ljust(ATTR_BYTES, b"\0")


def sample(time: int, event: int, function: int, *counts: int) -> bytes:
    body = u64(event + 1, KERNEL + 0x110 + 0x100 * function) + u32(7, 7) + u64(time, counts[0])
    if is_grouped(event):
        body += u64(len(counts)) + b"".join(u64(count, event + 1 + nth) for nth, count in enumerate(counts))
    if "dump" in events[event]:
        body += u64(2, 8, 0, 8)
    return record(9, 1, body)


def records() -> bytes:
    trailer = u32(7, 7) + u64(0, 1)
    kernel = u32(2**32 - 1, 0) + u64(KERNEL, 0x1000, KERNEL) + text("[kernel.kallsyms]_text")
    samples = [sample(time * 10**6, *map(int, words[1:])) for time, words in enumerate(story) if words[0] == "sample"]
    return b"".join([record(1, 1, kernel + trailer), record(3, 0, u32(7, 7) + text("demo") + trailer), *samples])


def main() -> None:
    numbers = range(len(events))
    names = u32(len(events), ATTR_BYTES)
    names += b"".join(attr(n) + u32(1) + sized(events[n][0]) + u64(n + 1) for n in numbers)
    listed = [sized("{anon_group}") + u32(n, leaders.count(n)) for n in numbers if leaders.count(n) > 1]
    groups = u32(len(listed)) + b"".join(listed)
    ids = u64(*(n + 1 for n in numbers))
    attrs = b"".join(attr(n) + u64(HEADER_BYTES + 8 * n, 8) for n in numbers)
    data, attrs_at = records(), HEADER_BYTES + len(ids)
    data_at = attrs_at + len(attrs)
    names_at = data_at + len(data) + 32
    header = b"PERFILE2" + u64(HEADER_BYTES, ATTR_BYTES + 16, attrs_at, len(attrs), data_at, len(data), 0, 0)
    header += u64(1 << FEATURE_NAMES | 1 << FEATURE_GROUPS, 0, 0, 0)
    sections = u64(names_at, len(names), names_at + len(names), len(groups))
    Path(sys.argv[1]).write_bytes(header + ids + attrs + data + sections + names + groups)
    symbols = [(0, "_text"), *((0x100 * (n + 1), f"function{n}") for n in range(4)), (0x1000, "_etext")]
    Path(f"{sys.argv[1]}.kallsyms").write_text("".join(f"{KERNEL + at:x} T {name}\n" for at, name in symbols))


main()
