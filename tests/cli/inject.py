"""inject.py PROGRAMS OPTION...: fails each of the recorder's system calls in turn, in this folder.

Whatever fails, the recorder must end by itself, the workload must run whole or not at all, the
earlier recording must survive, and the new one must have the right total or say that it has not.
"""

import errno
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

WRITES = 300
SHORT = 0
DISK, FILES, MEMORY = [errno.ENOSPC, errno.EIO], [errno.EMFILE, errno.ENOMEM], [errno.ENOMEM]
CALLS = {  # by their numbers on x86-64
    "read": (0, [errno.EIO]),
    "write": (1, [*DISK, SHORT]),
    "fstat": (262, MEMORY),
    "poll": (7, MEMORY),
    "ppoll": (271, MEMORY),
    "mmap": (9, MEMORY),
    "mprotect": (10, MEMORY),
    "ioctl": (16, MEMORY),
    "pread": (17, [errno.EIO]),
    "writev": (20, [*DISK, SHORT]),
    "socket": (41, FILES),
    "sendto": (44, MEMORY),
    "socketpair": (53, FILES),
    "clone": (56, MEMORY),
    "clone3": (435, MEMORY),
    "flock": (73, MEMORY),
    "ftruncate": (77, DISK),
    "rename": (82, DISK),
    "renameat": (264, DISK),
    "mkdir": (83, DISK),
    "mkdirat": (258, DISK),
    "unlinkat": (263, [errno.EIO]),
    "getdents": (217, [errno.EIO]),
    "openat": (257, [errno.EMFILE, errno.ENOSPC]),
    "openat2": (437, FILES),
    "signalfd": (289, FILES),
    "eventfd": (290, FILES),
    "pipe": (293, FILES),
    "perf_event_open": (298, FILES),
    "copy_file_range": (326, DISK),
}


def contents(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Trials:
    def __init__(self, programs: Path, options: list[str]) -> None:
        self.programs = programs
        address = next(line.split()[0] for line in os.popen(f"nm {programs}/counts") if line.endswith(" watched\n"))
        workload = f"echo >started; {programs}/counts {WRITES}; echo >finished"
        self.command = ["dotperf-record", "-q", "-e", f"mem:0x{address}/8:w:u", *options, "--", "sh", "-c", workload]
        Path("earlier").mkdir()
        for _ in range(2):
            subprocess.run(self.command, cwd="earlier", check=True)
        for marker in "started", "finished":
            Path("earlier", marker).unlink()
        self.earlier = contents(Path("earlier/.perf"))

    def judge(self, folder: Path, status: int) -> str:
        if status not in (0, 125, 126, 127):
            return f"its status is {status}"
        if (folder / "started").exists() != (folder / "finished").exists():
            return "the workload was left behind"
        if contents(folder / ".perf") == self.earlier:
            return "" if status else "it recorded nothing, and did not fail"
        if contents(folder / ".perf.old") != self.earlier:
            return "the earlier recording is lost"
        if not (folder / ".perf").exists():
            return "" if status else "it recorded nothing, and did not fail"
        report = subprocess.run(
            ["dotperf", "report", "--json", "-s", "sym"], cwd=folder, capture_output=True, text=True
        )
        if report.returncode:
            return f"it cannot be read: {report.stderr}"
        result = json.loads(report.stdout)
        counts = {row["symbol"]: row["samples"] for row in result["events"][0]["rows"] if row["samples"]}
        is_fair = (
            result["warnings"] and sum(counts.values()) <= WRITES and set(counts) <= {"main", "[main?]", "[unknown]"}
        )
        return "" if counts == {"main": WRITES} or is_fair else f"it has {counts}, and {result['warnings']}"

    def fail_each(self, name: str) -> tuple[int, list[str]]:
        """Takes the call's errors by turns, and after the first hundred calls, fewer and fewer."""
        number, errors = CALLS[name]
        folder, problems, nth, trials = Path(name), [], 1, 0
        while True:
            for error in errors if nth <= 8 else [errors[nth % len(errors)]]:
                shutil.rmtree(folder, ignore_errors=True)
                shutil.copytree("earlier", folder)
                injector = ["timeout", "-sKILL", "20", f"{self.programs}/faulty", str(number), str(nth), str(error)]
                with open(f"{name}.out", "w+") as out:  # not a pipe, which would wait for an orphan
                    status = subprocess.run([*injector, *self.command], cwd=folder, stdout=out, stderr=out).returncode
                said = Path(f"{name}.out").read_text()
                if problem := self.judge(folder, status):
                    problems.append(
                        f"{name} number {nth}, with {errno.errorcode.get(error, 'half')}: {problem}\n{said}"
                    )
                if "injected" not in said:
                    return trials, problems
                trials += 1
            nth += 1 + nth // 100 * nth // 4


def main() -> None:
    trials = Trials(Path(sys.argv[1]), sys.argv[2:])
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(trials.fail_each, CALLS))
    print(sum(count for count, _ in results))
    sys.exit("\n".join(problem for _, problems in results for problem in problems) or None)


if __name__ == "__main__":
    main()
