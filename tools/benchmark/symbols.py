"""Naming code at scale: the debug information of a large library, and the largest logs of a JIT."""

import json
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from measure import Command, compare, judge, output_of, run_once
from workloads import DOTPERF, ROOT

ADDRESSES = 9500
JIT_LIMIT = 2 << 30


def synthesize(scenario: str, path: Path, *arguments: object, given: str = "") -> None:
    shutil.rmtree(path, ignore_errors=True)
    command: Command = [sys.executable, "-B", ROOT / "tests/cli/synthesize_code.py", scenario, path]
    subprocess.run([*command, *map(str, arguments)], input=given, text=True, check=True)


def functions_of(library: Path) -> list[tuple[int, int, str]]:
    """The address, size and name of each. In this library, an address of code is its offset too."""
    (build_id,) = re.findall(r"Build ID: (\w+)", output_of(["readelf", "-n", library]))
    symbols = output_of(["nm", "-S", f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"])
    return [
        (int(at, 16), int(size, 16), name) for at, size, name in re.findall(r"^(\w+) (\w+) [tTW] (.*)", symbols, re.M)
    ]


def check_agreement(reading: Command, peer: Command) -> None:
    """Compares the lines of each address's frames. The tools spell names differently."""
    text = output_of([DOTPERF, "script", *reading, "--inline", "-F", "period,ip,sym,srcline"])
    ours = [re.findall(r"^  (\S+:[1-9]\d*)$", sample, re.M) for sample in text.strip().split("\n\n")]
    theirs = [
        re.findall(r"^(?:\S*/)?([^/\s]+:[1-9]\d*):\d+$", answer, re.M)
        for answer in output_of(peer).strip().split("\n\n")
    ]
    if len(ours) != len(theirs):
        sys.exit(f"dotperf answered for {len(ours)} addresses, and llvm-symbolizer for {len(theirs)}")
    alike = sum(a == b for a, b in zip(ours, theirs)) / len(ours)
    print(f"  {100 * alike:.2f}% of the addresses have the same frames and lines in both tools")
    # Where several units describe one copy of a template, the tools may believe different ones.
    if alike < 0.97:
        sys.exit("the tools disagree")


def large_library(runs: int, scale: float) -> None:
    library = next(Path("/usr/lib").glob("*/ceph/libceph-common.so.2"))
    functions, path = functions_of(library), Path("library.perf")
    chance = random.Random(1)
    chosen = chance.choices(functions, [size for _, size, _ in functions], k=int(ADDRESSES * scale))
    addresses = [hex(at + chance.randrange(size)) for at, size, _ in chosen]
    print(f"\n== {len(addresses)} addresses all over {library.name}")
    synthesize("library", path, library, given=" ".join(addresses))
    reading: Command = ["-i", path, "--symfs", "/"]
    report: Command = [DOTPERF, "report", *reading, "--inline"]
    peer: Command = ["llvm-symbolizer", "-e", library, *addresses]
    check_agreement(reading, peer)
    compare("report --inline", {"dotperf": report, "llvm-symbolizer": peer}, runs)
    compare("by threads", {f"-j{j}": [*report, f"-j{j}"] for j in (2, 1)}, runs)
    alone = run_once([*report, "-j1"]).rss_mb
    for threads in 8, 64:
        judge(f"MiB at -j{threads}", run_once([*report, f"-j{threads}"]).rss_mb, 1.5 * alone + 3 * threads)

    ((name, copies),) = Counter(name for _, _, name in functions if name.startswith("_Z")).most_common(1)
    synthesize("library", path, library, given=" ".join(hex(at) for at, _, own in functions if own == name))
    compare(f"a name with {copies} copies", {"report": report, "annotate": [DOTPERF, "annotate", *reading]}, runs)


def large_jit_logs(scale: float) -> None:
    path = Path("jit.perf")
    for kind in "map", "dump":
        print(f"\n== 2000 functions sampled, of a JIT's {kind}")
        for size in int(scale * JIT_LIMIT / 10), int(scale * JIT_LIMIT):
            synthesize("jit", path, kind, size, 2000)
            cost = run_once(["sh", "-c", '"$0" report --json -i "$1" >jit.json', DOTPERF, path])
            rows = json.loads(Path("jit.json").read_text())["events"][0]["rows"]
            if len(rows) != 2000 or any(not row["symbol"].startswith(f"function_{row['period']}_") for row in rows):
                sys.exit("some samples have the wrong name")
            label = f"report, {size >> 20} MiB"
            print(f"  {label:<24} {cost.wall:8.3f} s wall {cost.cpu:8.3f} s CPU {cost.rss_mb:8.1f} MiB", flush=True)
            shutil.rmtree(path)
