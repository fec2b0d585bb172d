"""The share of a run that only one thread can do, by phase, from dotperf's profile of itself."""

import json
from collections import Counter
from pathlib import Path

from measure import Command, judge, output_of
from workloads import DOTPERF, record

# The outermost of these in a stack names its phase.
PHASES = {
    "recording_open": "opening",
    "session_load_model": "the model",
    "sideband_load": "the model",
    "profile_scan": "joining the scan",
    "naming_run": "joining the names",
    "function_stacks_build": "rows",
    "function_stacks_take": "rows",
    "tally_stacks": "the tally",
    "judge_trust": "the tally",
    "rows_build_from": "rows",
    "folding_build": "sorting stacks",
    "report_print_text": "printing",
    "folded_print": "printing",
    "script_print": "printing",
    "reading_deinit": "freeing",
    "rows_deinit": "freeing",
}
IN_A_JOB = "run_jobs_of_worker"


def serial_shares(command: Command, runs: int) -> None:
    """With one thread, no time goes into waiting; what is inside a job could be on any other."""
    serial, total = Counter[str](), 0
    for _ in range(runs):
        recorder: Command = [
            DOTPERF,
            "record",
            "-o",
            "self.perf",
            "--call-graph",
            "dwarf,32768",
            "-F",
            "2000",
            "-m",
            "64M",
        ]
        output_of([*recorder, "--", "sh", "-c", 'exec "$@" -j1 >/dev/null', "sh", DOTPERF, *command])
        for line in output_of([DOTPERF, "fold", "-i", "self.perf", "--comms", "dotperf"]).splitlines():
            stack, _, weight = line.rpartition(" ")
            frames = stack.split(";")
            total += int(weight)
            if IN_A_JOB not in frames:
                serial[next((PHASES[frame] for frame in frames if frame in PHASES), "start and end")] += int(weight)
    shares = {phase: round(100 * weight / total, 1) for phase, weight in serial.most_common()}
    print(f"\n{command[0]} of {Path(command[-1]).stem}: {total / runs / 1e9:.2f} s, {json.dumps(shares)}")
    judge("percent serial", 100 * sum(serial.values()) / total, 10 if command[0] == "script" else 2)


def measure_phases(runs: int, scale: float, cpus: int) -> None:
    for name, verbs in (
        ("flat", "report fold script"),
        ("stacks", "report fold script"),
        ("build", "report fold script"),
    ):
        path = record(name, scale, cpus).ours
        for verb in verbs.split():
            serial_shares([verb, "-i", path], runs)
