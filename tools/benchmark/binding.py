"""The Python package: tables, a loop over stacks, streaming, and importing."""

import statistics
import sys
import time
from pathlib import Path

from measure import Command, judge, output_of, run_once
from scale import GIB, generated
from workloads import DOTPERF, record

# It times itself, to leave out importing polars. Opening the recording is inside.
INTO_POLARS = """
import sys, time, dotperf, polars
start = time.perf_counter()
frame = polars.DataFrame(dotperf.open(sys.argv[1]).samples())
print(time.perf_counter() - start, len(frame))
"""
# What a handler does with each sample: ours, and the same in perf's terms.
HANDLERS = {
    "counts each stack by its depth": ("counts[len(sample.stack)] += 1", 'counts[len(sample["callchain"])] += 1'),
    "counts each frame by its name": (
        "for frame in sample.stack: counts[frame.symbol] += 1",
        'for frame in sample["callchain"]: counts[frame["sym"]["name"] if "sym" in frame else "[unknown]"] += 1',
    ),
}
HANDLER = """
import collections
counts = collections.defaultdict(int)
def trace_end():
    print(sum(counts.values()))
def process_event(sample):
    {}
"""
OUR_LOOP = """
import sys, dotperf
for sample in dotperf.open(sys.argv[1], inline=False).samples():
    process_event(sample)
trace_end()
"""
STREAM = """
import sys, dotperf, pyarrow
batches = pyarrow.RecordBatchReader.from_stream(dotperf.open(sys.argv[1]).samples())
assert sum(len(batch) for batch in batches) == int(sys.argv[2])
"""


def timed(command: Command) -> tuple[float, str]:
    start = time.perf_counter()
    output = output_of(command)
    return time.perf_counter() - start, output


def print_medians(seconds: dict[str, list[float]]) -> list[float]:
    for name, each in seconds.items():
        print(f"  {name:<24} {statistics.median(each):8.4f} s wall")
    return [statistics.median(each) for each in seconds.values()]


def into_polars(runs: int, scale: float, cpus: int) -> None:
    for name in "flat", "stacks":
        pair = record(name, scale, cpus)
        seconds: dict[str, list[float]] = {"dotperf script": [], "into polars": [], "with Python's start": []}
        for _ in range(3 * runs):
            seconds["dotperf script"].append(run_once([DOTPERF, "script", "-i", pair.ours]).wall)
            whole, output = timed([sys.executable, "-c", INTO_POLARS, pair.ours])
            if int(output.split()[1]) != pair.samples["dotperf"]:
                sys.exit(f"{name}: the table and the report disagree on the number of samples")
            seconds["into polars"].append(float(output.split()[0]))
            seconds["with Python's start"].append(whole)
        script, table, _ = print_medians(seconds)
        judge("times as fast as script", script / table, least=1.5)


def loop_over_stacks(runs: int, scale: float, cpus: int) -> None:
    """Both read perf's file, with no inlined frames, as perf gives its handler none."""
    pair = record("stacks", scale, cpus)
    for title, (our_body, their_body) in HANDLERS.items():
        print(f"  a handler that {title}")
        Path("handler.py").write_text(HANDLER.format(their_body))
        seconds: dict[str, list[float]] = {"perf script -s": [], "a loop in Python": []}
        for _ in range(runs):
            theirs, their_count = timed(["perf", "script", "-i", pair.theirs, "-s", "handler.py"])
            ours, our_count = timed([sys.executable, "-c", HANDLER.format(our_body) + OUR_LOOP, pair.theirs])
            if abs(int(our_count) / int(their_count) - 1) > 0.01:
                sys.exit(f"the handlers disagree: {int(our_count)} and {int(their_count)}")
            seconds["perf script -s"].append(theirs)
            seconds["a loop in Python"].append(ours)
        theirs, ours = print_medians(seconds)
        judge("times as fast as perf", theirs / ours, least=30)


def stream(scale: float) -> None:
    print(f"\n== the batches of {10 * scale:g} GiB, through pyarrow")
    with generated("large", 10 * scale * GIB) as large:
        cost = run_once([sys.executable, "-c", STREAM, large.path, str(large.samples)])
    print(f"  {large.samples:,} samples in {cost.wall:.1f} s")
    judge("MiB resident", cost.rss_mb, 512)


def importing(runs: int) -> None:
    print("\n== starting Python")
    seconds: dict[str, list[float]] = {"pass": [], "import dotperf": []}
    for _ in range(20 * runs):
        for code, each in seconds.items():
            each.append(timed([sys.executable, "-c", code])[0])
    bare, ours = print_medians(seconds)
    judge("ratio of wall times", ours / bare, 2)
