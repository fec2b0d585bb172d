"""synthesize_report.py DIR [BROKEN]: a recording with call stacks, whose every figure is known.

Each sample is a millisecond after the last. BROKEN more are in unmapped code, and have no callers.
"""

import sys
from pathlib import Path

from synthesize import IN_KERNEL, IN_USER, KERNEL, SECOND
from synthesize_stacks import CONTEXT_KERNEL, WithStacks

NAMES = ["main", "serve", "parse", "hash", "flush", "sys_write"]
# The thread, its stack from the outermost caller, how many samples, and the period of each.
STACKS = [
    (10, "main serve parse hash", 30, 10**6),
    (11, "main serve parse hash", 20, 10**6),
    (10, "main serve parse", 10, 10**6),
    (11, "main flush sys_write hash", 35, 200_000),
    (12, "main flush", 5, 6_600_000),
]
CONTEXT_USER = 2**64 - 512


class StackRecording(WithStacks):
    time = SECOND

    def stack(self, tid: int, mode: int, addresses: list[int], period: int) -> None:
        chain = [CONTEXT_KERNEL if mode == IN_KERNEL else CONTEXT_USER, *addresses]
        fields = self.pack("QQiiQQQ", 1, addresses[0], tid, tid, self.time, period, len(chain))
        self.raw[0].append(self.record(9, mode, fields + self.pack(f"{len(chain)}Q", *chain)))
        self.time += 10**6


def main() -> None:
    out = StackRecording(4, big_endian=False)
    out.names[: len(NAMES)] = NAMES
    for tid, name in (10, "alice"), (11, "bob"), (12, "carol"):
        out.execute(0, 1, tid, name)
    for tid, stack, count, period in STACKS:
        for _ in range(count):
            out.stack(tid, IN_KERNEL, [KERNEL + 0x100 * NAMES.index(f) + 8 for f in stack.split()[::-1]], period)
    for _ in range(int(sys.argv[2]) if sys.argv[2:] else 0):
        out.stack(12, IN_USER, [0x1000], 10**6)
    out.write(Path(sys.argv[1]))


if __name__ == "__main__":
    main()
