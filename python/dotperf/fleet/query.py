"""dotperf-fleet sql."""

from __future__ import annotations

import argparse
import csv
import decimal
import json
import re
import sys
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from .engine import open_engine
from .selection import Catalog, Selection, add_selection, as_stored
from .sql_text import TOKEN, Sql, joined, sql, words_in
from .sums import rows_of
from .tables import DATA_TABLES, DATE, SCHEMAS
from .terminal import inert
from .trust import Doubt, Trust


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", metavar="QUERY", help="a SELECT from inputs, functions, stacks and samples")
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--csv", action="store_true", help="print CSV")
    forms.add_argument("--json", action="store_true", help="print a JSON object for each row, one on each line")
    add_selection(parser)


def selected_tables(selection: Selection, words: list[str]) -> Iterator[Sql]:
    """Each hides the view of its name. Those that others are made from come last."""
    tables = {table for table in DATA_TABLES if table in words}
    selection.open(*tables | ({"stacks"} if "samples" in tables else set()))
    for table in ("samples", "stacks", "functions"):
        if table in tables:
            columns = ", ".join([*SCHEMAS[table].names, DATE.name])
            rows = selection.rows("stacks", True) if table == "samples" else selection.rows(table)
            yield sql(f"{table} AS (SELECT {columns} FROM", rows, ")")
    taken = {DATE.name, *SCHEMAS, *(column for schema in SCHEMAS.values() for column in schema.names)}
    selection.engine.view(
        "inputs", [selection.engine.store.input_file(e["date"], e["input_id"]) for e in selection.inputs]
    )
    yield sql("inputs AS (SELECT", joined(", ", ["*", *selection.catalog.label_columns(words, taken)]), "FROM inputs)")


def whole_query(selection: Selection, text: str) -> Sql:
    signs = [match for match in TOKEN.finditer(text) if match[1]]
    if signs and signs[-1][1] == ";":
        text = text[: signs[-1].start()]
    words = words_in(text)
    query = text if words[:1] == ["select"] else f"SELECT * FROM ({text}\n) answer"
    return sql("WITH", joined(", ", selected_tables(selection, words)), query)


def plain(value: object, kind: Any) -> object:
    """The same from either engine."""
    if pa.types.is_map(kind) and isinstance(value, list):
        return dict(value)
    if isinstance(value, decimal.Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value


def cell(value: object) -> str:
    is_nested = isinstance(value, (bool, list, dict))
    return "" if value is None else inert(json.dumps(value, default=str) if is_nested else str(value))


def csv_cell(value: object) -> str:
    """A spreadsheet would take some names for formulas."""
    text = cell(value)
    return re.sub(r"^( *)([=+@-])", lambda at: f"{at[1]}\\x{ord(at[2]):02x}", text) if isinstance(value, str) else text


def print_columns(headings: list[str], rows: list[list[object]]) -> None:
    lines = [list(map(cell, row)) for row in (list[object](headings), *rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    is_number = [any(type(row[n]) in (int, float) for row in rows) for n in range(len(headings))]
    for line in lines:
        cells = (text.rjust(n) if right else text.ljust(n) for text, n, right in zip(line, widths, is_number))
        print("  ".join(cells).rstrip())


def run(arguments: argparse.Namespace) -> int:
    text = as_stored(arguments.query)
    with open_engine(arguments.store, arguments.engine, arguments.master) as engine:
        selection = Selection(Catalog(engine, arguments), arguments)
        table = engine.query(*whole_query(selection, text))
    trust = Trust(selection)
    if selection.is_sampled and {"functions", "stacks"} & set(words_in(text)):
        message = "the selection by time or pid cuts only the table samples, so take the sums from that"
        trust.doubts.append(Doubt("sums-not-cut", message))
    trust.tell()
    headings: list[str] = table.column_names
    kinds = table.schema.types
    rows = (list(map(plain, row, kinds)) for batch in table.to_batches(1 << 16) for row in rows_of(batch))
    if arguments.json:
        sys.stdout.writelines(json.dumps(dict(zip(headings, row)), default=str) + "\n" for row in rows)
    elif arguments.csv:
        writer = csv.writer(sys.stdout)
        writer.writerow(map(csv_cell, headings))
        writer.writerows(map(csv_cell, row) for row in rows)
    else:
        print_columns(headings, list(rows))
    return 0
