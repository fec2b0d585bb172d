"""Reading a recording."""

from __future__ import annotations

import os
import sys

from . import _core
from ._options import options, variables, when

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from . import _Names, _Numbers, _Path, _When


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
    """Opens a directory, archive, stream or perf.data. The keywords are the command line's options."""
    filters = options(pid=pid, tid=tid, comms=comms, dsos=dsos, symbols=symbols, cpu=cpu, time=time, event=event)
    filters += options(focus=focus, ignore=ignore, hide=hide, show=show, since=when(since), until=when(until))
    paths = options(symfs=symfs, debug_dir=debug_dir, kallsyms=kallsyms)
    others = options(inline=inline, full_source_path=full_source_path, jobs=jobs)
    name = None if path is None else os.fsencode(path)
    return Recording(_core.open_recording(name, filters + paths + others, variables()))


def parse(text: str) -> dict[str, Any]:
    import json

    return dict(json.loads(text))


class Recording:
    """What open() gives."""

    __module__ = "dotperf"

    def __init__(self, _handle: _core.Recording) -> None:
        self._handle = _handle

    def info(self) -> dict[str, Any]:
        """What `dotperf info --json` prints."""
        return parse(self._handle.info())

    def report(
        self,
        sort: _Names | None = None,
        *,
        children: bool | None = None,
        call_graph: str | None = None,
        percent_limit: float | None = None,
    ) -> dict[str, Any]:
        """What `dotperf report --json` prints."""
        settings = options(sort=sort, children=children, call_graph=call_graph, percent_limit=percent_limit)
        return parse(self._handle.report(settings))

    def samples(self) -> Samples:
        """The samples in time order, to iterate over or to read as an Arrow table."""
        return Samples(self._handle)

    def stacks(self) -> Stacks:
        """The distinct stacks, to iterate over or to read as an Arrow table."""
        return Stacks(self._handle)

    @property
    def closed(self) -> bool:
        return self._handle.closed

    def close(self) -> None:
        """Iterators that have begun, their samples, and tables stay usable."""
        self._handle.close()

    def __enter__(self) -> Recording:
        self._handle.check()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Samples:
    """What Recording.samples() gives. Each use starts at the beginning."""

    __module__ = "dotperf"

    def __init__(self, _handle: _core.Recording) -> None:
        _handle.check()
        self._handle = _handle

    def __iter__(self) -> Iterator[_core.Sample]:
        return self._handle.cursor()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        # Polars would have to convert plain strings, and pyarrow, on which DuckDB leans, cannot filter views. Neither
        # requests a schema. The values are the same either way.
        caller = sys._getframe().f_back
        return self._handle.samples_table(bool(caller and caller.f_globals.get("__name__", "").startswith("polars.")))


class Stack:
    """One distinct stack, with its frames innermost first."""

    __module__ = "dotperf"

    def __init__(self, stack_id: int, frames: tuple[_core.Frame, ...]) -> None:
        self.stack_id = stack_id
        self.frames = frames

    @property
    def symbols(self) -> list[str]:
        return [frame.symbol for frame in self.frames]

    @property
    def dsos(self) -> list[str]:
        return [frame.dso for frame in self.frames]

    @property
    def files(self) -> list[str | None]:
        return [frame.file for frame in self.frames]

    @property
    def lines(self) -> list[int | None]:
        return [frame.line for frame in self.frames]

    def __repr__(self) -> str:
        return f"Stack(stack_id={self.stack_id}, symbols={self.symbols})"


class Stacks:
    """What Recording.stacks() gives. Each use starts at the beginning."""

    __module__ = "dotperf"

    def __init__(self, _handle: _core.Recording) -> None:
        _handle.check()
        self._handle = _handle

    def __iter__(self) -> Iterator[Stack]:
        cursor = self._handle.cursor()
        return (Stack(number, cursor.stack(number)) for number in range(cursor.stack_count))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._handle.stacks_table()
