"""The embedded engine."""

from __future__ import annotations

import glob
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb

from .. import Error, UsageError
from .engine import Engine
from .store import Store
from .tables import DATE, SCHEMAS, dataset

# DuckDB's own way would also let a folder such as host=x, above the store, replace a column.
DATE_OF_FILE = "CAST(regexp_extract(filename, 'date=([^/]*)/[^/]*$', 1) AS DATE) AS date"


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        is_of_sql = isinstance(error, (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException))
        raise (UsageError if is_of_sql else Error)(" ".join(str(error).split("\n\n")[0].split())) from None


@contextmanager
def without_pandas() -> Iterator[None]:
    """To bind a value, DuckDB imports pandas if it can, which takes longer than most queries."""
    modules: dict[str, Any] = sys.modules
    is_hidden = modules.setdefault("pandas", None) is None
    try:
        yield
    finally:
        if is_hidden:
            modules.pop("pandas", None)


class Duck(Engine):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.spill = tempfile.TemporaryDirectory(prefix="dotperf-fleet-")
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": self.spill.name,
            }
        )
        # Filling and freeing a cache of many small files takes longer than reading a few of them again.
        self.connection.execute("SET enable_progress_bar = false; SET enable_external_file_cache = false")

    def view(self, table: str, files: list[str]) -> None:
        with translated_errors():
            self.connection.execute(f"DROP VIEW IF EXISTS {table}")
            if not files:
                self.connection.register(table, SCHEMAS[table].append(DATE).empty_table())
            elif self.store.is_local:
                columns = ", ".join(f'"{name}"' for name in SCHEMAS[table].names)
                rows = self.connection.read_parquet(
                    list(map(glob.escape, files)), filename=True, hive_partitioning=False
                )
                rows.project(f"{columns}, {DATE_OF_FILE}").create_view(table)
            else:  # DuckDB's own reader for S3 is an extension that it would have to download
                self.connection.register(table, dataset(self.store, table, files))

    def query(self, sql: str, values: Sequence[object] = ()) -> Any:
        with translated_errors(), without_pandas():
            result = self.connection.execute(sql, list(values)).arrow()
            return result.read_all() if hasattr(result, "read_all") else result  # a reader since DuckDB 1.4

    def close(self) -> None:
        self.connection.close()
        self.spill.cleanup()
