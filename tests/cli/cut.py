"""cut.py [--few] RECORDING...: cuts each of its files, or the one file that it is, at several offsets.

With --few, each raw.trace and every third file of each other name is cut, at one offset.
A cut one must fail cleanly, give the whole answer, or give part of it along with a warning.
"""

import json
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Optional

CUTS = 4


def report(path: Path) -> Optional[tuple[dict[str, int], set[str]]]:
    done = subprocess.run(["dotperf", "report", "--json", "-s", "sym", "-i", path], capture_output=True, timeout=60)
    if done.returncode == 1 and done.stderr.count(b"\n") == 1:
        return None
    done.check_returncode()
    result = json.loads(done.stdout)
    rows = [row for event in result["events"] for row in event["rows"]]
    counts = Counter[str]()
    for row in rows:
        counts[row["symbol"]] += row["samples"]
    return +counts, {warning["message"] for warning in result["warnings"]}


def try_cuts(whole: Path, file: Path, answer: tuple[dict[str, int], set[str]], are_few: bool) -> list[str]:
    truth, usual_warnings = answer
    copy = Path("cut-" + str(file.relative_to(whole.parent)).replace("/", "-"))
    if whole.is_dir():
        shutil.copytree(whole, copy)
    contents, problems = file.read_bytes(), []
    cuts = CUTS * (1 if whole.is_dir() else 8)
    sizes = {1, len(contents) - 1, *(n * len(contents) // cuts + n % 2 for n in range(cuts))}
    for size in sorted(({len(contents) // 2 + 3} if are_few else sizes) & set(range(len(contents)))):
        (copy / file.relative_to(whole)).write_bytes(contents[:size])
        counts, warnings = report(copy) or answer
        has_warned = bool(warnings - usual_warnings)
        is_part = all(count <= truth.get(name, 0) for name, count in counts.items() if not name.startswith("["))
        # Without the recording's start or a fork, an interval may be found that is otherwise left out.
        is_within = sum(counts.values()) <= sum(truth.values()) + all(name.startswith("[") for name in truth) * 2
        if counts != truth and not (has_warned and is_part and is_within):
            problems.append(f"{file} cut to {size} bytes gives {counts}{'' if has_warned else ', with no warning'}")
    return problems


def main() -> None:
    are_few = sys.argv[1] == "--few"
    jobs = []
    seen = Counter[str]()
    with ThreadPoolExecutor(2) as pool:
        for whole in map(Path, sys.argv[1 + are_few :]):
            answer = report(whole) or sys.exit(f"{whole} cannot be read whole")
            for file in sorted(whole.rglob("*")) if whole.is_dir() else [whole]:
                if file.is_file() and file.stat().st_size:
                    if not are_few or file.name == "raw.trace" or seen[file.name] % 3 == 0:
                        jobs.append(pool.submit(try_cuts, whole, file, answer, are_few))
                    seen[file.name] += 1
    sys.exit("\n".join(problem for job in jobs for problem in job.result()) or None)


if __name__ == "__main__":
    main()
