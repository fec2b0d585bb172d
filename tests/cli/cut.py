"""cut.py RECORDING: cuts each of its files, or the one file that it is, at many offsets.

A cut one must fail cleanly, give the whole answer, or give part of it along with a warning.
"""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Optional

CUTS = 12


def report(path: Path) -> Optional[tuple[dict[str, int], bool]]:
    done = subprocess.run(["dotperf", "report", "--json", "-s", "sym", "-i", path], capture_output=True, timeout=60)
    if done.returncode == 1 and done.stderr.count(b"\n") == 1:
        return None
    done.check_returncode()
    result = json.loads(done.stdout)
    rows = [row for event in result["events"] for row in event["rows"]]
    return {row["symbol"]: row["samples"] for row in rows if row["samples"]}, bool(result["warnings"])


def try_cuts(whole: Path, file: Path, truth: dict[str, int]) -> list[str]:
    copy = Path("cut-" + str(file.relative_to(whole.parent)).replace("/", "-"))
    if whole.is_dir():
        shutil.copytree(whole, copy)
    contents, problems = file.read_bytes(), []
    cuts = CUTS * (1 if whole.is_dir() else 8)
    for size in sorted({1, len(contents) - 1, *(n * len(contents) // cuts + n % 2 for n in range(cuts))} - {-1}):
        (copy / file.relative_to(whole)).write_bytes(contents[:size])
        counts, has_warned = report(copy) or (truth, False)
        is_part = all(count <= truth.get(name, 0) for name, count in counts.items() if not name.startswith("["))
        if counts != truth and not (has_warned and is_part and sum(counts.values()) <= sum(truth.values())):
            problems.append(f"{file} cut to {size} bytes gives {counts}{'' if has_warned else ', with no warning'}")
    return problems


def main() -> None:
    whole = Path(sys.argv[1])
    truth, _ = report(whole) or sys.exit("it cannot be read whole")
    files = [path for path in whole.rglob("*") if path.is_file()] if whole.is_dir() else [whole]
    with ThreadPoolExecutor(2) as pool:
        sys.exit("\n".join(sum(pool.map(lambda file: try_cuts(whole, file, truth), files), [])) or None)


if __name__ == "__main__":
    main()
