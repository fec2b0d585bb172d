"""The reference manual of dotperf's Python package. docs/python.md is the introduction.

Keywords are the command line's long options, with underscores for dashes. One that takes a list takes any iterable,
one item, or the text that the command line takes, such as "0,2-3".

Names from a recording are str, in which each byte that is not UTF-8 is written as \\xNN. They may hold control
characters.

Any object may be used from several threads at once. Using one that is closed raises ValueError. After a fork, using
one that the parent opened raises RuntimeError in the child, and closing it there does nothing.
"""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from os import PathLike
from typing import Any, Literal, Union, final

from typing_extensions import TypeAlias

from . import _core

__all__ = [
    "BadInputError",
    "Counts",
    "Error",
    "EventList",
    "ForbiddenError",
    "Frame",
    "NotFoundError",
    "Record",
    "Recorder",
    "Recording",
    "RecordingWarning",
    "Sample",
    "Samples",
    "Stack",
    "Stacks",
    "UnsupportedError",
    "UsageError",
    "__version__",
    "count",
    "open",
    "record",
]

_Path: TypeAlias = Union[str, bytes, PathLike[str], PathLike[bytes]]
_When: TypeAlias = Union[str, float, datetime]
_Names: TypeAlias = Union[str, Iterable[str]]
_Numbers: TypeAlias = Union[int, str, Iterable[int]]

__version__: str

# Recordings

def open(
    path: _Path | None = None,
    *,
    pid: _Numbers | None = None,
    tid: _Numbers | None = None,
    comms: _Names | None = None,
    dsos: _Names | None = None,
    symbols: _Names | None = None,
    focus: _Names | None = None,
    ignore: _Names | None = None,
    hide: _Names | None = None,
    show: _Names | None = None,
    cpu: _Numbers | None = None,
    time: str | None = None,
    since: _When | None = None,
    until: _When | None = None,
    event: _Names | None = None,
    symfs: _Path | None = None,
    debug_dir: _Path | Iterable[_Path] | None = None,
    kallsyms: _Path | None = None,
    inline: bool | None = None,
    full_source_path: bool = False,
    jobs: int | None = None,
) -> Recording:
    """Opens a directory, archive, stream or perf.data. The default is .perf, or else perf.data.

    The keywords hold for all that is read from it. It reads os.environ as the command line reads its environment.

    pid, tid, comms, cpu, event: only samples of these processes, threads, thread names, CPUs and events.
    dsos, symbols: only samples in these objects and functions.
    focus, ignore: only samples with, or without, a function in their stack that matches a regular expression.
    hide, show: take the matching functions, or all others, out of stacks. A sample with none left is in "[hidden]".
    time: only "START,STOP" in seconds, or a share such as "0%-10%".
    since, until: only from, and before, a wall time: a datetime, seconds since 1970, or text such as "03:10" or "-5m".
    symfs: look for the recorded paths under this root.
    debug_dir: look for objects and debug files here, by build-id.
    kallsyms: kernel symbols, in place of the recorded ones.
    inline: False leaves inlined functions out of stacks.
    full_source_path: give whole paths of source files.
    jobs: how many threads to use. The default is one for each CPU.
    """

class Recording:
    """What open() gives. It is closed by close(), by the end of its `with` block, or when nothing refers to it."""

    def __init__(self, _handle: _core.Recording) -> None: ...
    def info(self) -> dict[str, Any]:
        """What `dotperf info --json` prints."""

    def report(
        self,
        sort: _Names | None = None,
        *,
        children: bool | None = None,
        call_graph: str | None = None,
        percent_limit: float | None = None,
    ) -> dict[str, Any]:
        """What `dotperf report --json` prints with these options."""

    def samples(self) -> Samples:
        """The samples that pass the filters, in time order."""

    def stacks(self) -> Stacks:
        """The distinct stacks of those samples, by stack_id."""

    @property
    def closed(self) -> bool: ...
    def close(self) -> None:
        """Iterators that have begun, their samples, and tables stay usable. The last of them frees the memory."""

    def __enter__(self) -> Recording: ...
    def __exit__(self, *exception: object) -> None: ...

class Samples:
    """An iterable that is also an Arrow table. Each use starts at the beginning."""

    def __init__(self, _handle: _core.Recording) -> None: ...
    def __iter__(self) -> Iterator[Sample]: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The columns time_ns, pid, tid, cpu, comm, event, period, symbol, dso and stack_id, in batches."""

class Stacks:
    """An iterable that is also an Arrow table. Each use starts at the beginning."""

    def __init__(self, _handle: _core.Recording) -> None: ...
    def __iter__(self) -> Iterator[Stack]: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The column stack_id, and the lists symbols, dsos, files and lines, in batches."""

@final
class Sample:
    """One sample, as in `dotperf script --json`. An id that was not recorded is -1."""

    @property
    def time_ns(self) -> int: ...
    @property
    def pid(self) -> int: ...
    @property
    def tid(self) -> int: ...
    @property
    def cpu(self) -> int: ...
    @property
    def comm(self) -> str:
        """The thread's name at that time."""

    @property
    def event(self) -> str: ...
    @property
    def period(self) -> int:
        """How much of the event it stands for. For a clock or for off-cpu, that is in nanoseconds."""

    @property
    def symbol(self) -> str:
        """The function that it fell in, as the symbol table has it. What was inlined there is in `stack`."""

    @property
    def dso(self) -> str:
        """The file of that function."""

    @property
    def stack(self) -> tuple[Frame, ...]:
        """Innermost first. The first use reads the debug information. Samples with one stack share one tuple."""

    @property
    def stack_id(self) -> int:
        """The stack's number in Recording.stacks() and in both tables."""

    @property
    def fields(self) -> dict[str, Any]:
        """A tracepoint's fields, each an int, a str, bytes or a list of int. Each use makes a new dict."""

    @property
    def ip(self) -> int:
        """The address of the instruction, in the process."""

    @property
    def address(self) -> int:
        """The address of the data if it was recorded, or else 0."""

@final
class Frame:
    """One function of a stack. Frames can be compared, hashed and pickled."""

    @property
    def symbol(self) -> str: ...
    @property
    def dso(self) -> str: ...
    @property
    def file(self) -> str | None:
        """None without debug information."""

    @property
    def line(self) -> int | None: ...
    @property
    def inlined(self) -> bool:
        """Whether it was inlined into the next frame."""

    @property
    def kernel(self) -> bool: ...

class Stack:
    """One distinct stack. The lists are the columns of its row in the table, and all are innermost first."""

    stack_id: int
    frames: tuple[Frame, ...]
    def __init__(self, stack_id: int, frames: tuple[Frame, ...]) -> None: ...
    @property
    def symbols(self) -> list[str]: ...
    @property
    def dsos(self) -> list[str]: ...
    @property
    def files(self) -> list[str | None]: ...
    @property
    def lines(self) -> list[int | None]: ...

# Live events. They are named as for `dotperf record -e`, and watch all threads of this process unless one of pid, tid,
# cpus and all_cpus is given. With inherit=False, they leave out new threads and child processes.

def count(
    events: _Names,
    *,
    pid: _Numbers | None = None,
    tid: _Numbers | None = None,
    cpus: _Numbers | None = None,
    all_cpus: bool = False,
    inherit: bool = True,
) -> Counts:
    """Counts events for the length of a `with` block."""

class Counts(Mapping[str, int]):
    """Each event's total by its name: so far inside the block, and for the whole block after it."""

    def __init__(self, _names: bytes, _settings: tuple[bytes, ...]) -> None: ...
    def __getitem__(self, event: str) -> int: ...
    def __iter__(self) -> Iterator[str]: ...
    def __len__(self) -> int: ...
    @property
    def running(self) -> dict[str, float]:
        """The share of the time for which each event had a counter. Below 1, its total is scaled up, as an estimate."""

    def __enter__(self) -> Counts: ...
    def __exit__(self, *exception: object) -> None: ...

def record(
    path: _Path = ".perf",
    events: _Names | None = None,
    *,
    call_graph: str | None = None,
    freq: int | str | None = None,
    period: int | None = None,
    pid: _Numbers | None = None,
    tid: _Numbers | None = None,
    cpus: _Numbers | None = None,
    all_cpus: bool = False,
    inherit: bool = True,
    **others: object,
) -> Recorder:
    """Records into the directory `path` for the length of a `with` block, as `dotperf record` does.

    call_graph: "fp", "unwind" or "dwarf", to record stacks.
    freq, period: samples in a second, or events for each sample.
    others: any other option of `dotperf record` that needs no command, such as off_cpu=True,
        sched=True, syscalls=True, locks=True, block_io=True or all_cgroups=True.
    """

class Recorder:
    """It records from the start of its `with` block. At the end the recording is complete, also after an exception."""

    path: str
    def __init__(self, path: str, _settings: tuple[bytes, ...]) -> None: ...
    def __enter__(self) -> Recorder: ...
    def __exit__(self, *exception: object) -> None: ...

class EventList:
    """Events that count and, with period, freq, tasks or maps, also give records to read()."""

    def __init__(
        self,
        events: _Names,
        *,
        pid: _Numbers | None = None,
        tid: _Numbers | None = None,
        cpus: _Numbers | None = None,
        all_cpus: bool = False,
        inherit: bool = True,
        period: int | None = None,
        freq: int | None = None,
        tasks: bool = False,
        maps: bool = False,
        filter: str | None = None,
        mmap_pages: int | str | None = None,
        enabled: bool = True,
    ) -> None:
        """Opens the events.

        period, freq: give a "sample" for so many events, or so many times in a second.
        tasks: give "fork", "comm" and "exit" records.
        maps: give "mmap" records.
        filter: a kernel filter for tracepoints, such as "fd == 2".
        mmap_pages: the size of each CPU's ring, such as 256 or "4M". When one is full, a "lost" record says so.
        enabled: False waits for enable().
        """

    def enable(self) -> None: ...
    def disable(self) -> None: ...
    def counts(self) -> dict[str, int]:
        """Each event's total so far."""

    def read(self, timeout: float | None = None) -> Iterator[Record]:
        """Yields records as they arrive, until `timeout` seconds have passed or the list is closed.

        With 0, it yields only those that are waiting. Leaving the loop early loses none: the next read() has them.
        """

    def fileno(self) -> int:
        """For select and asyncio: it is readable when there may be records."""

    @property
    def closed(self) -> bool: ...
    def close(self) -> None: ...
    def __enter__(self) -> EventList: ...
    def __exit__(self, *exception: object) -> None: ...

@final
class Record:
    """What an EventList reads. What does not apply to its type is 0, None or empty."""

    @property
    def type(self) -> Literal["sample", "fork", "comm", "exit", "mmap", "lost"]: ...
    @property
    def time_ns(self) -> int:
        """On the clock of time.monotonic_ns()."""

    @property
    def pid(self) -> int:
        """Of a "fork", this and `tid` are the new thread's."""

    @property
    def tid(self) -> int: ...
    @property
    def cpu(self) -> int: ...
    @property
    def comm(self) -> str | None:
        """Of a "comm": the thread's new name."""

    @property
    def event(self) -> str | None:
        """Of a "sample", as are `period`, `ip` and `fields`, which mean what they do in a Sample."""

    @property
    def period(self) -> int: ...
    @property
    def ip(self) -> int: ...
    @property
    def fields(self) -> dict[str, Any]: ...
    @property
    def parent_pid(self) -> int:
        """Of a "fork" or an "exit", as is `parent_tid`."""

    @property
    def parent_tid(self) -> int: ...
    @property
    def address(self) -> int:
        """Of an "mmap": where `length` bytes of `path` were mapped, from `file_offset` on."""

    @property
    def length(self) -> int: ...
    @property
    def file_offset(self) -> int: ...
    @property
    def path(self) -> str | None: ...
    @property
    def lost(self) -> int:
        """Of a "lost": how many records did not fit in a ring."""

# Errors and warnings

class Error(Exception):
    """Any failure of dotperf. The message is the command line's: it names the cause and then the fix."""

class UsageError(Error, ValueError):
    """An option or an event's name is wrong."""

class NotFoundError(Error, FileNotFoundError):
    """There is no such file or process, or no such event in a recording."""

class ForbiddenError(Error, PermissionError):
    """This user may not."""

class BadInputError(Error, ValueError):
    """A file is no recording, or too damaged to read."""

class UnsupportedError(Error, OSError):
    """This machine cannot."""

class RecordingWarning(UserWarning):
    """A reason to trust a result less, such as lost samples. It is issued through the module `warnings`."""

    code: str
    """Its stable name, as in the "warnings" of a report."""
