"""Which of a store's samples a question is about. Only the files of the inputs that may have some are opened."""

from __future__ import annotations

import argparse
import datetime
import re
from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from typing import Any

from .. import Error, UsageError
from . import wall_time
from .engine import Engine
from .sql_text import Sql, all_of, joined, one_of, quoted, sql, words_in
from .store import UNDATED

Row = dict[str, Any]
NS = 10**9


class Level(IntEnum):
    """How closely a condition must look: at whole inputs, at their sums, or at single seconds and processes."""

    INPUT = 0
    SUM = 1
    SAMPLE = 2


INPUT_COLUMNS = ("host", "labels", "input_id", "start_ns", "end_ns", "complete")
SCOPE_COLUMNS = ("event", "cgroup", "process", "comm")
LEVELS = {
    **dict.fromkeys((*INPUT_COLUMNS, "load_id", "date"), Level.INPUT),
    **dict.fromkeys(SCOPE_COLUMNS, Level.SUM),
    **dict.fromkeys(("time_s", "pid"), Level.SAMPLE),
}
OWN_COLUMNS = {"samples", "period", "children_samples", "children_period", "stack_id", "stack_number"}
OWN_COLUMNS |= {"function_id", "function_ids"}
FACTS = "input_id, load_id, date, name, host, labels, start_ns, end_ns, events, samples, lost, lost_exact, unnamed"
SAMPLED_STACKS = """(SELECT s.load_id, s.date, s.stack_number, event, cgroup, process, comm, stack_id, function_ids,
    time_s, pid, t.samples, t.period
    FROM stacks s JOIN samples t ON s.load_id = t.load_id AND s.stack_number = t.stack_number)"""


def names(text: str) -> list[str]:
    return text.split(",")


def ids(text: str) -> list[int]:
    return [int(each) for each in names(text)]


def label(text: str) -> tuple[str, str]:
    key, sign, value = text.partition("=")
    if not key or not sign:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key, value


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser._negative_number_matcher = re.compile(r"-\.?\d")  # as since Python 3.14, so that -5m is no option
    add = parser.add_argument_group("selection").add_argument
    add("--since", type=wall_time.parse, metavar="WHEN", help="from this wall time on: 03:10, 2026-12-29, -5m")
    add("--until", type=wall_time.parse, metavar="WHEN", help="only before this wall time")
    add("--host", type=names, action="extend", metavar="LIST", help="only these hosts")
    add("--label", type=label, action="append", metavar="KEY=VALUE", help="only inputs with this label")
    add("--cgroup", action="append", metavar="PATH", help="only this cgroup, and those below it")
    add("--process", type=names, action="extend", metavar="LIST", help="only processes with these names")
    add("-c", "--comms", type=names, action="extend", metavar="LIST", help="only threads with these names")
    add("--pid", type=ids, action="extend", metavar="LIST", help="only processes with these ids")
    add("--where", action="append", default=[], metavar="SQL", help="only where this holds; labels are columns")


def as_stored(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def label_value(key: str) -> Sql:
    return Sql("labels[?]", [key])


def conditions_of(arguments: argparse.Namespace) -> Iterable[tuple[Level, Sql]]:
    for column, wanted in ("host", arguments.host), ("process", arguments.process), ("comm", arguments.comms):
        if wanted:
            yield LEVELS[column], one_of(column, list(map(as_stored, wanted)))
    labels = [(as_stored(key), as_stored(value)) for key, value in arguments.label or ()]
    for key in dict(labels):
        yield Level.INPUT, one_of(label_value(key), [value for each, value in labels if each == key])
    if arguments.cgroup:
        folders = [as_stored(f"/{path.strip('/')}".rstrip("/") + "/") for path in arguments.cgroup]
        tests = (Sql("cgroup <> '' AND substr(cgroup || '/', 1, ?) = ?", [len(each), each]) for each in folders)
        yield Level.SUM, joined(" OR ", tests)
    if arguments.pid:
        yield Level.SAMPLE, one_of("pid", arguments.pid)


def span_of(inputs: Sequence[Row]) -> tuple[float, float]:
    times = [each[edge] / NS for each in inputs for edge in ("start_ns", "end_ns") if each[edge]]
    return min(times, default=0), max(times, default=0)


class Catalog:
    """The inputs that the range of time reaches into."""

    def __init__(self, engine: Engine, arguments: argparse.Namespace) -> None:
        self.engine = engine
        since, until = arguments.since, arguments.until
        days = [
            UNDATED + datetime.timedelta(seconds=each.seconds) if each and not each.is_of_day else None
            for each in (since, until)
        ]
        engine.open(days[0], days[1], tables=())
        query = f"SELECT {FACTS}, complete, warning_codes, warnings FROM inputs ORDER BY start_ns NULLS LAST, name, 1"
        self.inputs: list[Row] = engine.query(query).to_pylist()
        for each in self.inputs:
            each["labels"] = dict(each["labels"])
        self.label_keys = {key for each in self.inputs for key in each["labels"]}
        self.range = wall_time.resolve(since, until, span_of(self.inputs)) if since or until else None
        self.untimed = sum(not each["start_ns"] for each in self.inputs) if self.range else 0
        if self.range:
            begin, end = (seconds * NS for seconds in self.range)
            self.inputs = [
                each for each in self.inputs if 0 < (each["start_ns"] or 0) < end and each["end_ns"] >= begin
            ]

    def label_columns(self, words: Iterable[str], taken: Collection[str]) -> list[Sql]:
        """A column for each word that is a label's key. Its name is the user's own word."""
        columns = []
        for word in sorted(set(words) - set(taken)):
            keys = sorted(key for key in self.label_keys if key.lower() == word)
            if len(keys) > 1:
                raise UsageError(f"the labels {' and '.join(keys)} are one name in SQL; write labels['{keys[0]}']")
            columns += [sql(label_value(key), "AS", quoted(word)) for key in keys]
        return columns


class Selection:
    def __init__(self, catalog: Catalog, arguments: argparse.Namespace, condition: str | None = None) -> None:
        self.engine, self.catalog = catalog.engine, catalog
        self.conditions = list(conditions_of(arguments))
        self.words: set[str] = set()
        self.needs_inputs = False  # a condition on rows also looks at their input
        texts = [as_stored(text) for text in (*arguments.where, *([] if condition is None else [condition]))]
        for text in texts:
            words = words_in(text)
            level = max((LEVELS.get(word, Level.INPUT) for word in words), default=Level.INPUT)
            self.words.update(words)
            self.needs_inputs |= level > Level.INPUT
            self.conditions.append((level, Sql(text)))
        self.inputs = catalog.inputs
        if self.at(Level.INPUT):
            self.keep(sql("SELECT load_id FROM", self.labelled(), "WHERE", all_of(self.at(Level.INPUT))))
        if catalog.range:
            begin, end = catalog.range
            if any(each["start_ns"] < begin * NS or each["end_ns"] >= end * NS for each in self.inputs):
                self.conditions.append((Level.SAMPLE, Sql("time_s >= ? AND time_s < ?", catalog.range)))
        if self.needs_inputs:
            self.open("stacks", *["samples"] * self.is_sampled)
            self.keep(sql("SELECT DISTINCT load_id FROM", self.rows("stacks", self.is_sampled)))

    def at(self, level: Level) -> list[Sql]:
        return [condition for own, condition in self.conditions if own == level]

    @property
    def is_sampled(self) -> bool:
        """Whether it cuts through the sums of `functions` and `stacks`."""
        return bool(self.at(Level.SAMPLE))

    def keep(self, query: Sql) -> None:
        try:
            loads = set(self.engine.query(*query)["load_id"].to_pylist())
        except UsageError as error:  # the engine's own hints know only the labels that were spelt right
            labels = ", ".join(map(repr, sorted(self.catalog.label_keys))) or "none"
            raise UsageError(f"{error}; a condition may use {', '.join(LEVELS)} and the labels ({labels})") from None
        self.inputs = [each for each in self.inputs if each["load_id"] in loads]

    def require_inputs(self, what: str) -> None:
        if self.inputs:
            return
        known, store = self.catalog.inputs, self.engine.store.name
        if known:
            query = "SELECT host, labels FROM inputs"
            raise Error(f"no input matches {what}; list them with: dotperf-fleet sql {store} '{query}'")
        if self.catalog.range:
            begin, end = self.catalog.range
            when = f" since {wall_time.spell(begin)}" * (begin > 0)
            when += f" until {wall_time.spell(end)}" * (end < wall_time.FOREVER)
            raise Error(f"nothing in {store} was recorded{when}; widen the range")
        raise Error(f"{store} has no inputs; add some with 'dotperf-fleet add'")

    def open(self, *tables: str, loads: Collection[int] | None = None) -> None:
        """Makes the tables' views hold the rows of its inputs, or of some of those."""
        inputs = [each for each in self.inputs if loads is None or each["load_id"] in loads]
        for table in tables:
            self.engine.view(table, [self.engine.store.data_file(table, e["date"], e["load_id"]) for e in inputs])

    def labelled(self, columns: str = "load_id, date") -> Sql:
        labels = self.catalog.label_columns(self.words, {*LEVELS, *OWN_COLUMNS})
        return sql("(SELECT", joined(", ", [columns, *INPUT_COLUMNS, *labels]), "FROM inputs) i")

    def rows(self, table: str, is_sampled: bool = False, with_inputs: bool = False) -> Sql:
        """What follows FROM, for the selected rows of `functions` or `stacks`. The second may be split by `samples`."""
        source: list[Sql | str] = [SAMPLED_STACKS if is_sampled else table, "r"]
        if with_inputs or self.needs_inputs:
            source += ["JOIN", self.labelled("load_id"), "USING (load_id)"]
        return sql(*source, "WHERE", all_of(self.at(Level.SUM) + self.at(Level.SAMPLE) * is_sampled))
