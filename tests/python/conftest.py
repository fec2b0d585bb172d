import os
import signal
from pathlib import Path

import pytest
from support import BUILD, DOTPERF, PROGRAMS, TRACED, need_tracepoints, record, run

os.environ.pop("DEBUGINFOD_URLS", None)
os.environ["XDG_CONFIG_HOME"] = os.devnull
# A shell starts its background jobs with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def split(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Most of its samples are in hot(), under work() and main()."""
    return record(tmp_path_factory.mktemp("split") / "perf", "-g", "-e", "cpu-clock:u", "--", PROGRAMS / "split", "200")


@pytest.fixture(scope="session")
def closes(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Among its calls of close() are 50 for descriptor 700, and 50 for 701."""
    need_tracepoints()
    path = tmp_path_factory.mktemp("closes") / "perf"
    events = "syscalls:sys_enter_close,syscalls:sys_exit_close,raw_syscalls:sys_enter,sched:sched_process_exec"
    run(*TRACED, DOTPERF, "record", "-q", "-o", path, "-e", events, "--", PROGRAMS / "counts", "50")
    return path


@pytest.fixture(scope="session")
def large(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """It has several batches of samples."""
    path = tmp_path_factory.mktemp("large") / "perf"
    run(BUILD / "dotperf-generate", "-o", path, "--size=64M", "--cpus=8", "--processes=50")
    return path
