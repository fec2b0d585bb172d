"""Adding one recording to a store. It may run twice, at once, or be killed at any point."""

from __future__ import annotations

import datetime
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet

import dotperf

from .. import _core
from .._options import variables
from .recordings import is_being_recorded
from .store import DAY, UNDATED, Place, Store
from .tables import DATA_TABLES, SCHEMAS

NS_PER_SECOND = 10**9
# What a recording has in common with its copies and archives, on whichever machine they are read.
IDENTITY = ("host", "kernel", "cpus", "command_line", "duration_ns")
# A whole copy may follow one with these warnings, and their common samples would then count twice.
PARTIAL_COPY = ("archive-damaged", "archive-incomplete", "stream-missing", "stream-short")
# Each other column has few values, and gets a dictionary.
ENCODINGS = {"stack_number": "DELTA_BINARY_PACKED", "stack_id": "PLAIN", "function_ids.list.element": "PLAIN"}


class Outcome(NamedTuple):
    name: str
    input_id: str = ""
    is_new: bool = False
    samples: int = 0
    warnings: tuple[str, ...] = ()
    failure: str | None = None  # why it was skipped


class Table:
    """One of the library's tables of sums, for pyarrow to read."""

    def __init__(self, recording: _core.Recording, name: str) -> None:
        self.recording, self.name = recording, name

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.recording.sums_table(self.name)

    def read(self) -> Any:
        return pa.RecordBatchReader.from_stream(self).read_next_batch()


@contextmanager
def on_this_machine(source: Place) -> Iterator[str]:
    if source.is_local:
        yield source.path
        return
    with tempfile.TemporaryDirectory(prefix="dotperf-fleet-") as folder:
        path = f"{folder}/{os.path.basename(source.path)}"
        pyarrow.fs.copy_files(source.path, path, source.files, pyarrow.fs.LocalFileSystem())
        yield path


def describe(name: str, summary: dict[str, Any]) -> dict[str, Any]:
    """Its row of `inputs`, but for the load."""
    info = json.loads(summary["info"])
    for warning in info["warnings"]:
        if warning["code"] in PARTIAL_COPY:
            raise dotperf.BadInputError(f"only a part of it is there, so add a whole copy: {warning['message']}")
    start_ns, labels = summary["start_ns"] or None, sorted(info["labels"].items())
    identity = json.dumps([start_ns, labels, summary["fingerprint"], *(info[key] for key in IDENTITY)])
    return {
        "input_id": hashlib.sha256(identity.encode()).hexdigest()[:32],
        "name": os.fsencode(name).decode(errors="backslashreplace"),
        "host": info["host"] or "",
        "labels": labels,
        "start_ns": start_ns,
        "end_ns": start_ns and start_ns + int(info["duration_ns"]),
        "events": [event["name"] for event in info["events"]],
        "samples": int(info["samples"]),
        "lost": int(info["lost"]),
        "lost_exact": info["lost_exact"],
        "unnamed": int(info["unresolved"]),
        "truncated": int(info["stacks"]["truncated"]),
        "complete": info["complete"],
        "warning_codes": [warning["code"] for warning in info["warnings"]],
        "warnings": [warning["message"] for warning in info["warnings"]],
        "info": json.dumps(info, separators=(",", ":")),
    }


def date_of(row: dict[str, Any]) -> datetime.date:
    if not row["start_ns"] or row["end_ns"] - row["start_ns"] > DAY.total_seconds() * NS_PER_SECOND:
        return UNDATED
    return UNDATED + datetime.timedelta(seconds=row["start_ns"] // NS_PER_SECOND)


def load_id_of(input_id: str, tables: dict[str, Any]) -> int:
    """Writers that would write the same rows share their files, and those that name the stacks otherwise do not."""
    digest = hashlib.sha256(f"{input_id} {dotperf.__version__}".encode())
    for table, column in ("stacks", "stack_id"), ("stacks", "period"), ("samples", "stack_number"):
        digest.update(tables[table][column].buffers()[1] or b"")
    return int.from_bytes(digest.digest()[:8], "big") >> 1


def encode(name: str, columns: dict[str, Any]) -> bytes:
    table = pa.table(columns, SCHEMAS[name])
    encodings = {path: way for path, way in ENCODINGS.items() if path.split(".")[0] in columns}
    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(
        table,
        sink,
        compression="zstd",
        compression_level=3,
        use_dictionary=[column for column in columns if column not in encodings],
        column_encoding=encodings,
        write_statistics=["load_id", "event", "cgroup", "process", "comm", "time_s", "host", "start_ns", "end_ns"],
        store_schema=False,
    )
    return bytes(sink.getvalue())


def files_of(store: Store, row: dict[str, Any], tables: dict[str, Any]) -> list[tuple[str, bytes]]:
    """In the order of writing. The last makes the others count."""
    date, load_id = date_of(row), load_id_of(row["input_id"], tables)
    files = []
    for name, batch in tables.items():
        columns = dict(zip(batch.schema.names, batch.columns), load_id=pa.repeat(load_id, len(batch)))
        if name == "samples" and not row["start_ns"]:
            columns["time_s"] = pa.nulls(len(batch), pa.int64())
        files.append((store.data_file(name, date, load_id), encode(name, columns)))
    columns = {key: [value] for key, value in {**row, "load_id": load_id}.items()}
    return [*files, (store.input_file(date, row["input_id"]), encode("inputs", columns))]


def load(store: Store, settings: tuple[bytes, ...], source: Place) -> Outcome:
    """What is wrong with the input is an outcome, and what is wrong with the store an exception."""
    try:
        with on_this_machine(source) as path:
            if is_being_recorded(path):
                return Outcome(source.name, failure="it is still being recorded; add it when that has ended")
            with closing(_core.open_recording(os.fsencode(path), settings, variables())) as recording:
                row = describe(source.name, Table(recording, "summary").read().to_pylist()[0])
                tables = {name: Table(recording, name).read() for name in DATA_TABLES}
    except (dotperf.Error, OSError, OverflowError) as error:
        return Outcome(source.name, failure=str(error))
    if store.has(store.input_file(date_of(row), row["input_id"])):
        return Outcome(source.name, row["input_id"])
    for path, data in files_of(store, row, tables):
        store.put(path, data)
    warnings = row["warnings"] + ["it has no wall times, so it cannot be selected by time"] * (not row["start_ns"])
    return Outcome(source.name, row["input_id"], True, row["samples"], tuple(warnings))
