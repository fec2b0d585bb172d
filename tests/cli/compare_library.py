"""compare_library.py DUMP RECORDING [OPTION...]: the library's info, rows, totals and stacks are the
command line's. Prints the number of samples."""

import json
import subprocess
import sys
from collections import Counter
from typing import Any

DUMP, PATH, *OPTIONS = sys.argv[1:]
NUMBERS = "samples", "period", "children_samples", "children_period"


def run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="backslashreplace", check=False)
    assert done.returncode == 0, (command, done.returncode, done.stderr)
    return done.stdout


def command(name: str, *options: str) -> str:
    return run("dotperf", name, "-i", PATH, *(f"--{option}" for option in (*OPTIONS, *options)))


def library(mode: str, *options: str) -> str:
    return run(DUMP, mode, PATH, *OPTIONS, "--", *options)


def table(text: str) -> list[list[str]]:
    return [line.split("\t") for line in text.split("\n")[:-1]]


def same(what: str, ours: Counter[Any], theirs: Counter[Any]) -> None:
    assert +ours == +theirs, (what, (ours - theirs).most_common(3), (theirs - ours).most_common(3))


def compare_rows(keys: list[str], *options: str) -> Any:
    options = f"sort={','.join(keys)}", *options
    report = json.loads(command("report", "json", *options))
    assert json.loads(library("json", *options)) == report, options
    theirs = [(event["name"], row) for event in report["events"] for row in event["rows"]]
    ours = table(library("rows", *options))
    assert len(ours) == len(theirs), (options, len(ours), len(theirs))
    for mine, (event, row) in zip(ours, theirs):
        numbers = [str(row[name]) for name in NUMBERS if name in row]
        assert mine[: 1 + len(numbers)] == [event, *numbers], (mine, row)
        assert mine[5:] == [row[key] for key in keys], (mine, row)
    return report


def compare_stacks(event: str, samples: list[list[str]]) -> None:
    for weight in "samples", "period":
        ours: Counter[str] = Counter()
        theirs: Counter[str] = Counter()
        for _, _, period, _, comm, _, _, *stack in samples:
            ours[";".join([comm, *stack])] += int(period) if weight == "period" else 1
        for line in command("fold", f"event={event}", f"weight={weight}").split("\n")[:-1]:
            folded, _, amount = line.rpartition(" ")
            theirs[folded] += int(amount)
        same(f"{weight} of the stacks of {event}", ours, theirs)


def main() -> None:
    if not OPTIONS:
        assert json.loads(library("info")) == json.loads(command("info", "json"))
    compare_rows(["symbol", "srcline"], "children")
    report = compare_rows(["comm", "dso", "symbol"], "no-children")
    samples = table(library("samples"))
    times = [int(sample[1]) for sample in samples]
    assert times == sorted(times)
    rows = [(event["name"], row) for event in report["events"] for row in event["rows"]]
    ours: Counter[tuple[str, ...]] = Counter()
    theirs: Counter[tuple[str, ...]] = Counter()
    for event, _, period, _, comm, dso, symbol, *_ in samples:
        ours.update({("samples", event, comm, dso, symbol): 1, ("period", event, comm, dso, symbol): int(period)})
    for event, row in rows:
        theirs.update({(name, event, row["comm"], row["dso"], row["symbol"]): int(row[name]) for name in NUMBERS[:2]})
    same("totals", ours, theirs)
    for event in {sample[0] for sample in samples}:
        compare_stacks(event, [sample for sample in samples if sample[0] == event])
    print(len(samples))


if __name__ == "__main__":
    main()
