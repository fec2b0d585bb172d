"""Closing, forks, threads, signals and abandoned iterators."""

import ctypes
import gc
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Callable

import dotperf
import polars
import pyarrow
import pytest
from support import DATA, open_files, run, synthesize

SMALL = DATA / "format1/recording"


def test_use_after_close() -> None:
    with dotperf.open(SMALL) as recording:
        samples, stacks = recording.samples(), recording.stacks()
        iterator = iter(samples)
        first = next(iterator)
    recording.close()
    uses: list[Callable[[], object]] = [recording.info, recording.report, recording.samples, recording.stacks]
    for use in *uses, samples.__iter__, stacks.__iter__, samples.__arrow_c_stream__, stacks.__arrow_c_stream__:
        with pytest.raises(ValueError, match="closed"):
            use()
    wanted = list(dotperf.open(SMALL).samples())
    assert [(s.time_ns, s.stack) for s in [first, *iterator]] == [(s.time_ns, s.stack) for s in wanted]
    assert list(iterator) == []


def test_wrong_arguments() -> None:
    with pytest.raises(ValueError, match="null"):
        dotperf.open("a\0b")
    with pytest.raises(ValueError, match="null"):
        dotperf.open(SMALL, comms="a\0b")
    with pytest.raises(dotperf.UsageError, match="'pid' is empty"):
        dotperf.open(SMALL, pid=[])
    with pytest.raises(dotperf.UsageError, match="symbol"):
        dotperf.open(SMALL).report(sort=["symbl"])
    for kind in dotperf.Sample, dotperf.Frame:
        with pytest.raises(TypeError):
            kind()


def test_frames_and_errors_can_be_pickled() -> None:
    stack = next(iter(dotperf.open(SMALL).samples())).stack
    assert {pickle.loads(pickle.dumps(stack)): 1} == {stack: 1}
    assert repr(pickle.loads(pickle.dumps(dotperf.NotFoundError("why")))) == "NotFoundError('why')"


def test_the_environment_is_pythons(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    with subprocess.Popen(["cat", DATA / "format1/stream"], stdout=subprocess.PIPE) as writer:
        assert writer.stdout
        with pytest.raises(dotperf.Error, match="absent"):
            dotperf.open(f"/dev/fd/{writer.stdout.fileno()}")


def test_a_recording_that_shrinks_raises(large: Path, tmp_path: Path) -> None:
    path = shutil.copytree(large, tmp_path / "perf")
    samples = dotperf.open(path).samples()
    iterator, reader = iter(samples), pyarrow.RecordBatchReader.from_stream(samples)
    for trace in path.glob("ring_buffers/*/raw.trace"):
        os.truncate(trace, 4096)
    for _ in range(2):
        with pytest.raises(dotperf.Error):
            list(iterator)
    with pytest.raises(OSError, match="raw.trace"):
        reader.read_all()


def test_after_a_fork() -> None:
    """In a process of its own, since the libraries that read tables do not take forks well."""
    script = """if True:
        import os, sys, dotperf
        recording = dotperf.open(sys.argv[1])
        iterator, capsule = iter(recording.samples()), recording.samples().__arrow_c_stream__()
        first = next(iterator)
        if os.fork() == 0:
            for use in recording.info, recording.samples, iterator.__next__, lambda: first.stack:
                try:
                    use()
                except RuntimeError as error:
                    print("refused" if "forked" in str(error) else error)
            recording.close()
            del iterator, capsule
            print(len(list(dotperf.open(sys.argv[1]).samples())))
            sys.exit()
        assert os.wait()[1] == 0
        print(1 + len(list(iterator)))
    """
    total = str(dotperf.open(SMALL).info()["samples"])
    assert run(sys.executable, "-c", script, SMALL).split() == [*["refused"] * 4, total, total]


def test_threads_share_one_iterator(large: Path) -> None:
    recording = dotperf.open(large)
    iterator = iter(recording.samples())
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda _: sum(bool(sample.stack) for sample in iterator), range(4))
    assert sum(counts) == recording.info()["samples"]


def test_closing_while_other_threads_read(split: Path) -> None:
    wanted = dotperf.open(split).report()
    files = open_files()

    def read(recording: dotperf.Recording, has_read: threading.Event) -> None:
        with pytest.raises(ValueError, match="closed"):
            while True:
                assert recording.report() == wanted
                assert len(pyarrow.table(recording.samples())) == wanted["events"][0]["samples"]
                has_read.set()

    for _ in range(5):
        with ThreadPoolExecutor(3) as pool, dotperf.open(split) as recording:
            has_read = threading.Event()
            readers = [pool.submit(read, recording, has_read) for _ in range(3)]
            assert has_read.wait(60)
        for reader in readers:
            reader.result()
    gc.collect()
    assert open_files() == files


def test_other_threads_run_meanwhile(large: Path) -> None:
    """With so long a switch interval, the other thread gets the GIL only where it is given up."""
    recording, ticks = dotperf.open(large), list[None]()

    def tick() -> None:
        while not recording.closed:
            ticks.append(None)
            time.sleep(0.0001)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    thread = threading.Thread(target=tick)
    thread.start()
    try:
        iterator = iter(recording.samples())
        for work in lambda: iter(dotperf.open(large).samples()), lambda: all(iterator):
            ticks.clear()
            work()
            assert ticks
    finally:
        sys.setswitchinterval(interval)
        recording.close()
        thread.join()


@contextmanager
def ctrl_c_after(seconds: float, handler: Any = signal.default_int_handler) -> Iterator[None]:
    """The seconds are of CPU time, so that a busy machine changes nothing."""
    before = signal.signal(signal.SIGPROF, handler)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def test_ctrl_c_stops_a_loop_in_c_and_loses_nothing(large: Path) -> None:
    recording = dotperf.open(large)
    total, iterator, samples = recording.info()["samples"], iter(recording.samples()), list[dotperf.Sample]()
    with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.002):
        samples.extend(iterator)
    assert len(samples) < total
    samples.extend(iterator)
    assert len(samples) == total


def test_a_recording_can_be_read_after_ctrl_c(large: Path) -> None:
    recording = dotperf.open(large, jobs=1)
    with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.002):
        recording.report()
    assert recording.report() == dotperf.open(large).report()


def test_a_handler_that_reads_is_refused(large: Path) -> None:
    recording = dotperf.open(large, jobs=1)
    with pytest.raises(RuntimeError, match="handler"), ctrl_c_after(0.002, lambda *_: recording.info()):
        for _ in range(100):
            recording.report()


def test_ctrl_c_never_gives_part_of_a_table(large: Path) -> None:
    reader = pyarrow.RecordBatchReader.from_stream(dotperf.open(large).samples())
    tables = []
    with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.001):
        with suppress(OSError):
            tables.append(reader.read_all())
        time.sleep(0)
    assert not tables


class MallocInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "arena a b c mapped d e used f g".split()]


def allocated() -> tuple[int, int]:
    """Bytes from malloc(), and Python's objects."""
    gc.collect()
    sys._clear_internal_caches()
    function = ctypes.CDLL(None).mallinfo2
    function.restype = MallocInfo
    info = function()
    return info.used + info.mapped, sys.getallocatedblocks()


def test_nothing_leaks(tmp_path: Path) -> None:
    """In a process without malloc's cache for each thread, which would count as being in use."""
    script = "import test_robustness as tests; tests.check_nothing_leaks(tests.Path(sys.argv[1]))"
    variables = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    run(sys.executable, "-Bc", f"import sys; sys.path[:0] = {sys.path}; {script}", tmp_path, env=variables)


def check_nothing_leaks(tmp_path: Path) -> None:
    doubtful = synthesize("weights", tmp_path / "perf")

    def abandon() -> None:
        recording = dotperf.open(SMALL, jobs=1)
        recording.info(), recording.report()
        sample = next(iter(recording.samples()))
        repr(sample), sample.stack, next(iter(recording.stacks()))
        sources: list[Any] = [recording.samples(), recording.stacks()]
        for source in sources:
            source.__arrow_c_stream__()
            pyarrow.RecordBatchReader.from_stream(source).read_next_batch()
            polars.DataFrame(source)
        with pytest.raises(dotperf.NotFoundError):
            dotperf.open(tmp_path / "absent")
        with warnings.catch_warnings(), pytest.raises(dotperf.RecordingWarning):
            warnings.simplefilter("error")
            iter(dotperf.open(doubtful, jobs=1).samples())

    def growth(rounds: int) -> tuple[int, int]:
        before = allocated()
        for _ in range(rounds):
            abandon()
        after = allocated()
        return after[0] - before[0], after[1] - before[1]

    growth(10)
    files = open_files()
    size, objects = map(min, zip(*(growth(30) for _ in range(3))))
    assert size < 30 * 32 and objects < 30 and open_files() == files, (size, objects)
