"""The columns of a store's tables. docs/store.md says what they mean."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from .store import Store

TEXT, INT32, INT64, BOOL = pa.string(), pa.int32(), pa.int64(), pa.bool_()
SCOPE = {"load_id": INT64, "event": TEXT, "cgroup": TEXT, "process": TEXT, "comm": TEXT}
WEIGHT = {"samples": INT64, "period": INT64}

SCHEMAS = {
    "inputs": pa.schema(
        {
            "input_id": TEXT,
            "load_id": INT64,
            "name": TEXT,
            "host": TEXT,
            "labels": pa.map_(TEXT, TEXT),
            "start_ns": INT64,
            "end_ns": INT64,
            "events": pa.list_(TEXT),
            "samples": INT64,
            "lost": INT64,
            "lost_exact": BOOL,
            "unnamed": INT64,
            "truncated": INT64,
            "complete": BOOL,
            "warning_codes": pa.list_(TEXT),
            "warnings": pa.list_(TEXT),
            "info": TEXT,
        }
    ),
    "functions": pa.schema(
        {
            **SCOPE,
            "function_id": INT64,
            "symbol": TEXT,
            "object_id": INT64,
            "dso": TEXT,
            "dso_path": TEXT,
            "build_id": TEXT,
            "kind": TEXT,
            "kernel": BOOL,
            "inlined": BOOL,
            **WEIGHT,
            "children_samples": INT64,
            "children_period": INT64,
        }
    ),
    "stacks": pa.schema({**SCOPE, "stack_number": INT32, "stack_id": INT64, "function_ids": pa.list_(INT64), **WEIGHT}),
    "samples": pa.schema({"load_id": INT64, "stack_number": INT32, "time_s": INT64, "pid": INT32, **WEIGHT}),
}
DATA_TABLES = [name for name in SCHEMAS if name != "inputs"]
DATE = pa.field("date", pa.date32())  # in the names of folders, and not in the files


def dataset(store: Store, table: str, files: list[str]) -> Any:
    """Some files of a table, for an engine that cannot reach them itself."""
    import pyarrow.dataset

    return pyarrow.dataset.dataset(
        files,
        SCHEMAS[table].append(DATE),
        "parquet",
        store.files,
        pyarrow.dataset.partitioning(pa.schema([DATE]), flavor="hive"),
        f"{store.path}/{table}",
    )
