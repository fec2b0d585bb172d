"""What the tests of dotperf-fleet share, beside their fixtures."""

import sys
from pathlib import Path
from typing import NamedTuple, Protocol

from support import DOTPERF, ROOT, Word, run

MIDNIGHT_S = 1741996800  # 2025-03-15T00:00:00Z


class Done(NamedTuple):
    status: int
    out: str
    err: str


class Fleet(Protocol):
    """Runs dotperf-fleet in this process, so that all tests share one Spark driver, and checks its status."""

    def __call__(self, *words: Word, status: int = 0) -> Done: ...


def synthesize_host(path: Path, host: str, version: str = "1.4", start_s: int = MIDNIGHT_S) -> Path:
    """The script says what is in it."""
    run(sys.executable, "-B", ROOT / "tests/cli/synthesize_fleet.py", path, host, version, str(start_s))
    return path


def archive(path: Path) -> Path:
    run(DOTPERF, "archive", "-i", path, "-o", f"{path}.tar")
    return Path(f"{path}.tar")


def as_inputs(paths: list[Path]) -> list[Word]:
    return [word for path in paths for word in ("-i", str(path))]
