"""compare.py FILE KEYS: dotperf's samples per event and KEYS must be perf's. Prints what differs."""

import json
import re
import subprocess
import sys
from collections import Counter

Counts = Counter[tuple[str, ...]]


def run(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True, errors="replace").stdout


def plain(name: str) -> str:
    """The few things that the two tools spell differently on purpose."""
    name = re.sub(r"^\[[.k]\] ", "", name.strip())
    if re.match(r"0x[0-9a-f]+$|0+$|\[.*\+0x[0-9a-f]+\]$", name):
        return "[unknown]"
    if re.match(r"\[JIT\]|perf-\d+\.map|anon$|zero|anon_hugepage", name):
        return "[anon]"
    return "[bpf]" if name.startswith("bpf_prog_") else name


def ours(path: str, keys: list[str]) -> Counts:
    counts: Counts = Counter()
    events = json.loads(run("dotperf", "report", "-i", path, "--json", "-s", ",".join(keys)))["events"]
    for index, event in enumerate(event for event in events if event["samples"]):
        for row in event["rows"]:
            counts[(str(index), *(plain(row[key]) for key in keys))] += row["samples"]
    return +counts


def theirs(path: str, keys: list[str]) -> Counts:
    counts: Counts = Counter()
    options = "--stdio -f -n --no-group --no-children --no-inline --no-branch-stack -g none -t \t".split(" ")
    text = run("perf", "report", "-i", path, *options, "--itrace=e", "-w", ",".join(["200"] * 6), "-s", ",".join(keys))
    sections = [re.findall(r"^ *[\d.]+% *\t *(\d+) *\t(.*)$", part, re.M) for part in text.split("# Samples: ")]
    for index, rows in enumerate(rows for rows in sections if rows):
        for count, values in rows:
            counts[(str(index), *map(plain, values.split("\t")[: len(keys)]))] += int(count)
    return counts


def main() -> None:
    path, keys = sys.argv[1], sys.argv[2].split(",")
    mine, perfs = ours(path, keys), theirs(path, keys)
    for key in sorted(mine | perfs):
        if mine[key] != perfs[key]:
            print(f"{' '.join(key)}: dotperf {mine[key]}, perf {perfs[key]}")
    sys.exit(mine != perfs or not mine)


if __name__ == "__main__":
    main()
