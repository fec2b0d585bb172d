"""Has the engine add up a selection, and writes the sums as folded stacks with notes (docs/folded.md).

The engine sums by hashes. Stacks and names are then looked up only in the first load that has each, as most repeat.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from .selection import Row, Selection
from .sql_text import Sql, joined, sql

CLOCKS = re.compile(r"(cpu|task)-clock\b")
INTERVALS = re.compile(r"(off-cpu|runnable|wall|critical-path|syscall|kernel-lock|block-io)(:\w+)?$|call:")
NAMES = ("function_id", "symbol", "object_id", "dso_path", "build_id", "kernel", "inlined")
CALLEES = {"frame": "*", "symbol": "[callees]", "elided": True}

Scope = tuple[Any, ...]  # the event, and a value for each key


class Key(NamedTuple):
    """What samples are kept apart by, besides their stacks."""

    name: str
    value: Sql
    is_of_input: bool = False


class Sums:
    def __init__(self, selection: Selection, keys: Sequence[Key]) -> None:
        self.selection, self.keys = selection, keys
        self.is_sampled = selection.is_sampled or any(key.name == "pid" for key in keys)
        self.has_stacks = False
        self.tokens: dict[int, str] = {}  # by function_id
        self.notes: list[Row] = []
        self.lines: dict[Scope, list[str]] = {}
        self.has_periods: set[str] = set()  # the events of which a sample may stand for more than one

    def sum_by(self, table: str, column: str, weights: Sequence[str]) -> Any:
        """Gives the column, the first load that has each row, the weights, and then the scope."""
        self.selection.open(table, *["samples"] * self.is_sampled)
        scope = ["event", *(f"key{number}" for number in range(len(self.keys)))]
        values = [sql(key.value, "AS", name) for key, name in zip(self.keys, scope[1:])]
        with_inputs = any(key.is_of_input for key in self.keys)
        totals = [f"CAST(sum({weight}) AS BIGINT) AS {weight}" for weight in weights]
        query = sql(
            f"SELECT {', '.join([column, 'min(load_id) AS load_id', *totals, *scope])} FROM (SELECT",
            joined(", ", [column, "load_id", *weights, "event", *values]),
            "FROM",
            self.selection.rows(table, self.is_sampled, with_inputs),
            f") chosen GROUP BY {', '.join([column, *scope])}",
        )
        return self.selection.engine.query(*query)

    def look_up(self, table: str, columns: Sequence[str], loads: set[int]) -> Any:
        """One row for each value of the first column."""
        self.selection.open(table, loads=loads)
        others = "".join(f", any_value({column}) AS {column}" for column in columns[1:])
        query = sql(f"SELECT {columns[0]}{others} FROM", self.selection.rows(table), f"GROUP BY {columns[0]}")
        return self.selection.engine.query(*query)

    def name_functions(self, loads: set[int]) -> dict[int, Row]:
        functions = {}
        for row in self.look_up("functions", NAMES, loads).to_pylist():
            number = row.pop("function_id")
            self.tokens[number] = str(len(self.notes))
            row.update(frame=self.tokens[number], dso=row.pop("dso_path"), object=str(row.pop("object_id")))
            self.notes.append(row)
            functions[number] = row
        return functions

    def add(self, scope: Scope, stack: str, samples: int, period: int) -> None:
        self.lines.setdefault(scope, []).append(f"{stack} {samples} {period}\n")
        if samples != period:
            self.has_periods.add(scope[0])

    def add_stacks(self) -> None:
        sums = self.sum_by("stacks", "stack_id", ("samples", "period"))
        loads = set(sums["load_id"].to_pylist())
        self.name_functions(loads)
        texts = {}
        for batch in self.look_up("stacks", ("stack_id", "function_ids"), loads).to_batches(1 << 16):
            for stack, functions in rows_of(batch):
                texts[stack] = ";".join(map(self.tokens.__getitem__, functions))
                self.has_stacks |= len(functions) > 1
        for stack, _, samples, period, *scope in rows_of(sums):
            self.add(tuple(scope), texts[stack], samples, period)

    def add_functions(self, with_children: bool) -> None:
        """Much less to read than stacks. What a function's callees took is a stack of its own."""
        sums = self.sum_by("functions", "function_id", ("samples", "period", "children_samples", "children_period"))
        functions = self.name_functions(set(sums["load_id"].to_pylist()))
        self.notes.append(CALLEES)
        callees: dict[tuple[Scope, str, str], tuple[Row, int, int]] = {}
        for number, _, samples, period, all_samples, all_period, *scope in rows_of(sums):
            function = functions[number]
            if samples:
                self.add(tuple(scope), function["frame"], samples, period)
            # A function that is both inlined and called shares its stacks between two rows.
            key = tuple(scope), function["object"], function["symbol"]
            twin, more_samples, more_period = callees.get(key, (function, 0, 0))
            callees[key] = (
                function if twin["inlined"] else twin,
                more_samples + all_samples - samples,
                more_period + all_period - period,
            )
        for (scope_of_key, _, _), (function, samples, period) in callees.items():
            self.has_stacks |= samples > 0
            if samples and with_children:
                self.add(scope_of_key, f"{function['frame']};{CALLEES['frame']}", samples, period)

    def note_on_event(self, event: str) -> Row:
        """A store does not keep how an event was sampled, but its name and its periods tell."""
        is_interval = bool(INTERVALS.match(event))
        is_time = is_interval or bool(CLOCKS.match(event))
        is_exhaustive = is_interval or not (is_time or event in self.has_periods)
        return {"event": event, "unit": "ns" if is_time else "count", "exhaustive": is_exhaustive}

    def note_on_scope(self, scope: Scope) -> Row:
        fields = {key.name: value for key, value in zip(self.keys, scope[1:])}
        tasks = {name: fields.pop(name) for name in ("comm", "pid") if name in fields}
        return {**self.note_on_event(scope[0]), **tasks, "fields": fields}

    def text(self, warnings: Iterable[str]) -> Iterator[str]:
        events = dict.fromkeys(event for each in self.selection.inputs for event in each["events"])
        blank = ["" if key.name == "comm" else 0 if key.name == "pid" else None for key in self.keys]
        yield "# dotperf folded 1\n"
        yield from (note({"warning": warning}) for warning in warnings)
        yield from (note(self.note_on_scope((event, *blank))) for event in events)
        yield from map(note, self.notes)
        for scope, lines in self.lines.items():
            yield note(self.note_on_scope(scope))
            yield from lines


def note(contents: Row) -> str:
    return f"#: {json.dumps(contents)}\n"


def rows_of(table: Any) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.to_pylist() for column in table.columns))
