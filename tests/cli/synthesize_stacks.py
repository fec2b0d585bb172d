"""synthesize_stacks.py SCENARIO DIR [pid=N] [rate=N] [flat=1] [base=NAME]: recordings with call stacks.

`rate` takes that many samples for each of the scenario's, at a shorter period. `flat` leaves the
callers out, and `base` puts a frame under every stack.
"""

import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from synthesize import IN_KERNEL, KERNEL, Recording

Stacks = Iterator[tuple[list[str], int]]
CONTEXT_KERNEL = 2**64 - 128


def plain() -> Stacks:
    yield ["main", "work", "parse"], 600
    yield ["main", "work", "send"], 400


def slower() -> Stacks:
    yield ["main", "work", "parse"], 1600
    yield ["main", "work", "send"], 400


def awkward() -> Stacks:
    """A tall tower, names that are long or look like expressions, and many frames too thin to draw."""
    yield ["main", *(f"level{n}" for n in range(120)), "malloc"], 3001
    for method in "Process", "Scavenge", "Finalize":
        yield ["main", f"v8::internal::Scavenger<v8::internal::Heap>::{method}", "Less::operator()"], 2500
    yield ["main", "解析配置文件并且检查每一个选项的取值是否正确", "operator_table"], 2000
    yield ["main", "读取网络数据并且写入缓冲区等待后续处理", "[blocked]"], 2000
    yield ["main", "a_" * 40, "page_fault"], 2000
    for n in range(3000):
        yield ["main", "spread", f"thin{n}", "do_page_fault" if n % 3 else "free"], 1


def unique(count: int = 10_000) -> Stacks:
    """Stacks of 100 frames, of which no two are alike."""
    chance = random.Random(1)
    names = [f"step{n}" for n in range(64)]
    for _ in range(count):
        yield ["main", *chance.choices(names, k=100)], 1


def too_many() -> Stacks:
    """More frames than an SVG keeps."""
    yield ["main", "step7"], 4000
    yield from unique(16_000)


class WithStacks(Recording):
    def attr(self) -> str:
        attr = bytearray.fromhex(super().attr())
        attr[24] |= 0x20  # PERF_SAMPLE_CALLCHAIN
        return attr.hex()


def main() -> None:
    options = dict(word.split("=") for word in sys.argv[3:])
    pid, rate = int(options.get("pid", 7)), int(options.get("rate", 1))
    out = (Recording if "flat" in options else WithStacks)(1, False)
    out.execute(0, 1, pid, "server")
    addresses: dict[str, int] = defaultdict(lambda: KERNEL + 0x10 * len(addresses))
    for frames, count in globals()[sys.argv[1]]():
        names = options.get("base", "").split() + frames
        chain = [addresses[name] + 4 for name in reversed(names)]
        body = out.pack("QQiiQQ", 1, chain[0], pid, pid, 10, 10**6 // rate)
        if "flat" not in options:
            body += out.pack(f"{len(chain) + 2}Q", len(chain) + 1, CONTEXT_KERNEL, *chain)
        out.raw[0] += [out.record(9, IN_KERNEL, body)] * count * rate
    root = Path(sys.argv[2])
    out.write(root)
    addresses["_etext"] = KERNEL + 0x10 * len(addresses)
    (root / "kernel/kallsyms").write_text("".join(f"{at:x} T {name}\n" for name, at in addresses.items()), "utf-8")


if __name__ == "__main__":
    main()
