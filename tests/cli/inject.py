"""inject.py PROGRAMS record|rotate OPTION... or PROGRAMS read COMMAND...: fails each kind of system call, many times.

Whatever fails, the recorder must end by itself, the workload must run whole or not at all, the
earlier recording must survive, and the new one must have the right total or say that it has not.
A command that reads must give its answer, or say that it has not. It all happens in this folder.
"""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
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
    "linkat": (265, DISK),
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


def report(folder: Path, name: str) -> tuple[dict[str, int], set[str]]:
    """The samples of each function, and the codes of the warnings."""
    done = subprocess.run(["dotperf", "report", "--json", "-s", "sym", "-i", name], cwd=folder, capture_output=True)
    if done.returncode:
        return {f"no report: {done.stderr!r}": 0}, set()
    result = json.loads(done.stdout)
    counts = {row["symbol"]: row["samples"] for row in result["events"][0]["rows"] if row["samples"]}
    return counts, {warning["code"] for warning in result["warnings"]}


def misjudged(counts: dict[str, int], wanted: int, warnings: set[str]) -> str:
    is_fair = warnings and sum(counts.values()) <= wanted and set(counts) <= {"main", "[main?]", "[unknown]"}
    return "" if counts == {"main": wanted} or is_fair else f"it has {counts}, and the warnings {warnings}"


class Trials(ABC):
    """Each trial runs `command` in a copy of the folder `earlier`."""

    NAMES, THOROUGH = list(CALLS), 12
    programs: Path
    command: list[str]

    @abstractmethod
    def judge(self, folder: Path, status: int, said: str) -> str:
        """What is wrong, if anything."""

    def fail_each(self, name: str) -> tuple[int, list[str]]:
        """Takes the call's errors by turns, and after the first `THOROUGH` calls, fewer and fewer."""
        number, errors = CALLS[name]
        folder, problems, nth, trials = Path(name), [], 1, 0
        while True:
            for error in errors if nth <= self.THOROUGH // 12 else [errors[nth % len(errors)]]:
                shutil.rmtree(folder, ignore_errors=True)
                shutil.copytree("earlier", folder)
                injector = ["timeout", "-sKILL", "60", f"{self.programs}/faulty", str(number), str(nth), str(error)]
                with open(f"{name}.out", "w+") as out:  # not a pipe, which would wait for an orphan
                    status = subprocess.run([*injector, *self.command], cwd=folder, stdout=out, stderr=out).returncode
                said = Path(f"{name}.out").read_text()
                if problem := self.judge(folder, status, said):
                    problems.append(
                        f"{name} number {nth}, with {errno.errorcode.get(error, 'half')}: {problem}\n{said}"
                    )
                if "injected" not in said:
                    return trials, problems
                trials += 1
            nth += 1 + min(nth // self.THOROUGH, 1) * nth // 2


class Recording(Trials):
    WORK = f"$0 {WRITES}"

    def __init__(self, programs: Path, options: list[str]) -> None:
        self.programs = programs
        address = next(line.split()[0] for line in os.popen(f"nm {programs}/counts") if line.endswith(" watched\n"))
        workload = f"echo >started; {self.WORK}; echo >finished", f"{programs}/counts"
        self.command = ["dotperf-record", "-q", "-e", f"mem:0x{address}/8:w:u", *options, "--", "sh", "-c", *workload]
        Path("earlier").mkdir()
        for _ in range(2):
            subprocess.run(self.command, cwd="earlier", check=True)
        for marker in "started", "finished":
            Path("earlier", marker).unlink()
        self.earlier = contents(Path("earlier/.perf"))

    def judge(self, folder: Path, status: int, said: str) -> str:
        if status not in (0, 125, 126, 127):
            return f"its status is {status}"
        if (folder / "started").exists() != (folder / "finished").exists():
            return "the workload was left behind"
        return self.judge_files(folder, status)

    def judge_files(self, folder: Path, status: int) -> str:
        if contents(folder / ".perf") == self.earlier:
            return "" if status else "it recorded nothing, and did not fail"
        if contents(folder / ".perf.old") != self.earlier:
            return "the earlier recording is lost"
        if not (folder / ".perf").exists():
            return "" if status else "it recorded nothing, and did not fail"
        counts, warnings = report(folder, ".perf")
        return misjudged(counts, WRITES, warnings)


class Rotating(Recording):
    """The recorder adds to a folder that has two runs, and is told to rotate halfway."""

    NAMES, THOROUGH = ["write", "writev", "openat", "renameat", "mkdirat", "linkat", "unlinkat", "getdents", "flock"], 2
    WORK = f"$0 {WRITES // 2}; grep -q dotperf /proc/$PPID/comm && kill -USR2 $PPID; sleep 0.02; $0 {WRITES // 2}"

    def __init__(self, programs: Path, options: list[str]) -> None:
        super().__init__(programs, ["--switch-output", "-o", "kept", *options])
        self.segments = {name: data for name, data in contents(Path("earlier/kept")).items() if str(name)[0] == "0"}
        self.usual_warnings = report(Path("earlier"), "kept")[1]

    def judge_files(self, folder: Path, status: int) -> str:
        if not self.segments.items() <= contents(folder / "kept").items():
            return "an earlier segment is lost"
        if len(list(folder.glob("kept/0*"))) == len(list(Path("earlier").glob("kept/0*"))):
            return "" if status else "it recorded nothing, and did not fail"
        counts, warnings = report(folder, "kept")
        return misjudged(counts, WRITES * (2 + (folder / "started").exists()), warnings - self.usual_warnings)


class Reading(Trials):
    NAMES, THOROUGH = ["read", "pread", "openat", "openat2", "fstat", "getdents", "write"], 4

    def __init__(self, programs: Path, command: list[str]) -> None:
        self.programs = programs
        self.command = command
        Path("earlier").mkdir(exist_ok=True)
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True)
        self.answer = done.stdout.splitlines()
        self.result = [
            line for line in self.answer if not line.startswith("dotperf:")
        ]  # if a warning cannot be written

    def judge(self, folder: Path, status: int, said: str) -> str:
        lines = said.replace("injected\n", "").splitlines()
        # By a message, or by showing code without a name.
        has_told = any(
            re.search(r"^[a-z-]+( \d)?: |\[unknown\]|\+0x", line) for line in lines if line not in self.answer
        )
        if status not in (0, 1):
            return f"its status is {status}"
        return (
            ""
            if has_told or (lines in (self.answer, self.result) and not status)
            else "it is wrong, and does not say so"
        )


def main() -> None:
    kinds: dict[str, Callable[[Path, list[str]], Trials]] = {"record": Recording, "rotate": Rotating, "read": Reading}
    trials = kinds[sys.argv[2]](Path(sys.argv[1]), sys.argv[3:])
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(trials.fail_each, trials.NAMES))
    print(sum(count for count, _ in results))
    sys.exit("\n".join(problem for _, problems in results for problem in problems) or None)


if __name__ == "__main__":
    main()
