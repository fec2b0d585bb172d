"""What the tests share. They test the installed package, and compare it with the commands of DOTPERF_BUILD."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Union

import pytest

Word = Union[str, Path]

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DOTPERF_BUILD", ROOT / "build"))
DOTPERF = BUILD / "dotperf"
PROGRAMS = ROOT / "build/programs"
DATA = ROOT / "tests/data"
EXAMPLES = ROOT / "python/examples"
TRACED = ["unshare", "-m", "sh", "-c", 'mount -t tracefs nodev /sys/kernel/tracing 2>/dev/null; exec "$@"', "sh"]


def run(*command: Word, **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return str(done.stdout)


def command_json(*arguments: Word) -> Any:
    return json.loads(run(DOTPERF, *arguments, "--json"))


def script_json(*arguments: Word) -> list[Any]:
    return [json.loads(line) for line in run(DOTPERF, "script", "--json", *arguments).split("\n")[:-1]]


def synthesize(scenario: str, path: Path) -> Path:
    run(sys.executable, "-B", ROOT / "tests/cli/synthesize.py", scenario, path)
    return path


def need_events() -> None:
    if subprocess.run([PROGRAMS / "can", "sample"]).returncode == 77:
        pytest.skip("perf_event_open is forbidden here")


def need_tracepoints() -> None:
    need_events()
    if subprocess.run([*TRACED, "test", "-d", "/sys/kernel/tracing/events"]).returncode:
        pytest.skip("it may not mount tracefs")


def need_perf(path: Path) -> None:
    need_events()
    probe: list[Word] = ["perf", "record", "-q", "-B", "-N", "--no-bpf-event", "-e", "cpu-clock", "-o", path, "true"]
    if not shutil.which("perf") or subprocess.run(probe).returncode:
        pytest.skip("perf cannot record")
    path.unlink()


def record(path: Path, *arguments: Word) -> Path:
    need_events()
    run(DOTPERF, "record", "-q", "-o", path, *arguments)
    return path


def open_files() -> int:
    return len(os.listdir("/proc/self/fd"))
