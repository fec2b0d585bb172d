"""Counting, recording and reading the kernel's rings."""

from __future__ import annotations

import os
import time

from . import _core
from ._errors import UsageError
from ._options import options, variables, words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from . import _Names, _Numbers, _Path
else:
    from _collections_abc import Mapping  # which os has imported, unlike collections

# The kernel wakes a reader only when a ring has filled somewhat, and nothing wakes it when the list is closed.
LONGEST_WAIT_SECONDS = 0.05


def names_of(events: _Names) -> bytes:
    return b",".join(words("events", events))


class EventList:
    """Events that count and, with period, freq, tasks or maps, also give records to read()."""

    __module__ = "dotperf"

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
        from collections import deque

        watched = options(pid=pid, tid=tid, cpu=cpus, all_cpus=all_cpus, no_inherit=not inherit)
        read = options(count=period, freq=freq, tasks=tasks, maps=maps, filter=filter, mmap_pages=mmap_pages)
        self._waiting: deque[_core.Record] = deque()
        self._handle = _core.open_events(names_of(events), watched + read, variables())
        if enabled:
            self.enable()

    def enable(self) -> None:
        self._handle.enable(True)

    def disable(self) -> None:
        self._handle.enable(False)

    def counts(self) -> dict[str, int]:
        """Each event's total so far."""
        return {name: value for name, value, _, _ in self._handle.counts()}

    def fileno(self) -> int:
        """For select and asyncio: it is readable when there may be records."""
        descriptor = self._handle.fileno()
        if descriptor < 0:
            raise UsageError("these events only count; to read records, pass period=, freq=, tasks=True or maps=True")
        return descriptor

    def read(self, timeout: float | None = None) -> Iterator[_core.Record]:
        """Yields records as they arrive, for `timeout` seconds or until the list is closed."""
        return self._read(self.fileno(), time.monotonic() + (float("inf") if timeout is None else timeout))

    def _read(self, descriptor: int, deadline: float) -> Iterator[_core.Record]:
        import select

        poller = select.poll()
        poller.register(descriptor, select.POLLIN)
        while True:
            is_last = time.monotonic() >= deadline
            try:
                self._handle.read_into(self._waiting)
            except ValueError:
                if not self.closed:
                    raise
                is_last = True
            while True:
                try:  # Another thread may be taking from it too.
                    record = self._waiting.popleft()
                except IndexError:
                    break
                yield record
            if is_last:
                return
            poller.poll(1000 * max(0, min(deadline - time.monotonic(), LONGEST_WAIT_SECONDS)))

    @property
    def closed(self) -> bool:
        return self._handle.closed

    def close(self) -> None:
        self._handle.close()

    def __enter__(self) -> EventList:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Counts(Mapping[str, int]):
    """What count() gives: each event's total, by its name."""

    __module__ = "dotperf"

    def __init__(self, _names: bytes, _settings: tuple[bytes, ...]) -> None:
        self._names = _names
        self._settings = _settings
        self._handle: _core.Events | None = None
        self._final: list[tuple[str, int, int, int]] | None = None

    def __enter__(self) -> Counts:
        if self._handle:
            raise UsageError("it is counting already; call count() again for the inner block")
        self._handle = _core.open_events(self._names, self._settings, variables())
        self._handle.enable(True)
        return self

    def __exit__(self, *exception: object) -> None:
        handle = self._handle
        try:
            if handle and not handle.inherited:
                handle.enable(False)
                self._final = handle.counts()
        finally:
            self._handle = None
            if handle:
                handle.close()

    def _read(self) -> list[tuple[str, int, int, int]]:
        if handle := self._handle:
            return handle.counts()
        if self._final is None:
            raise UsageError("nothing has been counted; write 'with dotperf.count(...) as counts:'")
        return self._final

    def _totals(self) -> dict[str, int]:
        return {name: value for name, value, _, _ in self._read()}

    def __getitem__(self, event: str) -> int:
        return self._totals()[event]

    def __iter__(self) -> Iterator[str]:
        return iter(self._totals())

    def __len__(self) -> int:
        return len(self._totals())

    @property
    def running(self) -> dict[str, float]:
        """The share of the time for which each event had a counter. Below 1, its total is an estimate."""
        return {name: running / enabled if enabled else 1.0 for name, _, enabled, running in self._read()}

    def __repr__(self) -> str:
        return f"Counts({self._totals() if self._handle or self._final else ''})"


def count(
    events: _Names,
    *,
    pid: _Numbers | None = None,
    tid: _Numbers | None = None,
    cpus: _Numbers | None = None,
    all_cpus: bool = False,
    inherit: bool = True,
) -> Counts:
    """Counts events for the length of a `with` block, by default in this process."""
    return Counts(names_of(events), options(pid=pid, tid=tid, cpu=cpus, all_cpus=all_cpus, no_inherit=not inherit))


class Recorder:
    """What record() gives."""

    __module__ = "dotperf"

    def __init__(self, path: str, _settings: tuple[bytes, ...]) -> None:
        self.path = path
        self._settings = _settings
        self._handle: _core.Recorder | None = None

    def __enter__(self) -> Recorder:
        if self._handle:
            raise UsageError("it is recording already; call record() again, with another path, for the inner block")
        self._handle = _core.start_recorder(os.fsencode(self.path), self._settings, variables())
        return self

    def __exit__(self, *exception: object) -> None:
        handle, self._handle = self._handle, None
        if handle:
            handle.stop()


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
    """Records into the directory `path` for the length of a `with` block, by default this process."""
    sampled = options(event=events, call_graph=call_graph, freq=freq, count=period)
    watched = options(pid=pid, tid=tid, cpu=cpus, all_cpus=all_cpus, no_inherit=not inherit)
    return Recorder(os.fsdecode(path), sampled + watched + options(**others))
