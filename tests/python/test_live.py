"""Counting, recording and reading rings, on the real kernel."""

import mmap
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dotperf
import pytest
from support import TRACED, need_events, need_tracepoints, open_files, run


@pytest.fixture(autouse=True)
def events() -> None:
    need_events()


def fault(pages: int) -> None:
    with mmap.mmap(-1, pages * mmap.PAGESIZE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for page in range(pages):
            memory[page * mmap.PAGESIZE] = 1


def spin(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(10_000))


def test_count_covers_the_block_and_all_threads() -> None:
    with ThreadPoolExecutor(1) as old, ThreadPoolExecutor(1) as new:
        old.submit(fault, 1).result()
        with dotperf.count(["task-clock", "page-faults"]) as counts:
            fault(1000)
            assert 1000 <= counts["page-faults"] < 1500
            for pool in old, new:
                pool.submit(fault, 1000).result()
    fault(1000)
    assert list(counts) == ["task-clock", "page-faults"]
    assert 3000 <= counts["page-faults"] < 3500 and counts["task-clock"] > 100_000
    assert counts.running == {"task-clock": 1, "page-faults": 1}


def test_count_one_thread() -> None:
    with dotperf.count("page-faults", tid=threading.get_native_id(), inherit=False) as counts:
        fault(1000)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(fault, 1000).result()
    assert 1000 <= counts["page-faults"] < 1500


def test_misuse() -> None:
    with pytest.raises(dotperf.UsageError, match="page-faults"), dotperf.count(["page-fualts"]):
        pass
    with pytest.raises(dotperf.UsageError, match="with dotperf.count"):
        dotperf.count(["page-faults"])["page-faults"]
    with pytest.raises(dotperf.NotFoundError):
        dotperf.EventList(["page-faults"], pid=4194303)
    with dotperf.EventList(["page-faults"]) as events, pytest.raises(dotperf.UsageError, match="only count"):
        events.read(0)
    for use in events.counts, events.enable, events.fileno, events.read:
        with pytest.raises(ValueError, match="closed"):
            use()


def test_enable_and_disable() -> None:
    with dotperf.EventList("page-faults", enabled=False) as events:
        fault(1000)
        events.enable()
        fault(1000)
        events.disable()
        fault(1000)
        assert 1000 <= events.counts()["page-faults"] < 1500


def test_records_of_another_process() -> None:
    script = "import os; print(flush=True); input(); pid = os.fork() or os.execlp('true', 'true'); print(os.wait()[0])"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline()
        with dotperf.EventList(["page-faults"], pid=process.pid, period=1, tasks=True, maps=True) as events:
            start = time.monotonic_ns()
            child = int(process.communicate(b"\n")[0])
            assert select.select([events], [], [], 30)[0]
            records = [next(events.read(0)), *events.read(0)]
            total = events.counts()["page-faults"]
    story = [(r.type, r.tid) for r in records if r.type in ("fork", "comm", "exit")]
    assert story == [("fork", child), ("comm", child), ("exit", child), ("exit", process.pid)]
    assert [r.comm for r in records if r.type == "comm"] == ["true"]
    assert [r.parent_pid for r in records if r.type == "fork"] == [process.pid]
    assert any(r.path and r.path.endswith("/true") and r.length for r in records if r.type == "mmap")
    assert sum(r.period for r in records if r.event == "page-faults") == total > 0
    assert start < records[-1].time_ns < time.monotonic_ns()


def test_loss_is_told() -> None:
    with dotperf.EventList("page-faults", tid=threading.get_native_id(), period=1, mmap_pages=1) as events:
        lost = 0
        for _ in range(2 + (os.cpu_count() or 1)):  # a ring tells of it when it is next written to
            fault(2000)
            lost += sum(record.lost for record in events.read(0))
    assert lost > 1000


def test_tracepoint_fields_and_filter() -> None:
    need_tracepoints()
    script = """if True:
        import os, dotperf
        with dotperf.EventList("syscalls:sys_enter_write", period=1, filter="count > 2") as events:
            for size in range(6):
                os.write(2, b"." * size)
            print([record.fields["count"] for record in events.read(0)])
    """
    assert run(*TRACED, sys.executable, "-c", script) == "[3, 4, 5]\n"


def test_read_ends_by_timeout_close_or_ctrl_c() -> None:
    with dotperf.EventList("dummy", tid=threading.get_native_id(), inherit=False, maps=True) as events:
        start = time.monotonic()
        list(events.read(timeout=0.1))
        assert time.monotonic() - start >= 0.1
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
            list(events.read())
        reading = events.read()
        threading.Timer(0.05, events.close).start()
        list(reading)
        assert events.closed


def test_read_does_not_spin_after_its_target_has_gone() -> None:
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        events = dotperf.EventList("dummy", pid=process.pid, tasks=True)
    start = time.thread_time()
    assert [record.type for record in events.read(0.3)][-1] == "exit"
    assert time.thread_time() - start < 0.1


def test_record(tmp_path: Path) -> None:
    with pytest.raises(ZeroDivisionError), dotperf.record(tmp_path / "perf", "cpu-clock", call_graph="fp", freq=2000):
        spin(0.2)
        raise ZeroDivisionError
    spin(0.2)
    with dotperf.open(tmp_path / "perf") as recording:
        assert recording.info()["complete"]
        samples = list(recording.samples())
    assert {sample.pid for sample in samples} == {os.getpid()}
    assert 200 < Counter(sample.tid for sample in samples)[threading.get_native_id()] < 700
    assert any(len(sample.stack) > 1 for sample in samples)
    assert any("python" in sample.dso for sample in samples)


def test_record_refuses_what_the_command_does(tmp_path: Path) -> None:
    with pytest.raises(dotperf.UsageError, match="call-graph"), dotperf.record(tmp_path / "perf", call_graph="x"):
        pass
    with pytest.raises(dotperf.UsageError, match="nonsense"), dotperf.record(tmp_path / "perf", nonsense=1):
        pass
    assert not list(tmp_path.iterdir())


def test_a_child_that_leaves_the_block_stops_nothing(tmp_path: Path) -> None:
    script = """if True:
        import os, sys, mmap, dotperf
        with dotperf.record(sys.argv[1], "page-faults", period=1), dotperf.count("page-faults") as counts:
            with dotperf.EventList("page-faults", period=1):
                if os.fork() == 0:
                    sys.exit()
                assert os.wait()[1] == 0
            memory = mmap.mmap(-1, 5000 * mmap.PAGESIZE)
            memory.madvise(mmap.MADV_NOHUGEPAGE)
            memory[::mmap.PAGESIZE] = bytes(5000)
        print(counts["page-faults"])
    """
    assert int(run(sys.executable, "-c", script, tmp_path / "perf")) >= 5000
    info = dotperf.open(tmp_path / "perf").info()
    assert info["complete"] and info["samples"] >= 5000


def test_what_is_dropped_is_closed(tmp_path: Path) -> None:
    files = open_files()
    dotperf.EventList("page-faults", period=1).read()
    dotperf.count("page-faults").__enter__()
    dotperf.record(tmp_path / "perf").__enter__()
    assert open_files() == files and dotperf.open(tmp_path / "perf").info()["complete"]
