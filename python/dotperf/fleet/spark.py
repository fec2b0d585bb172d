"""The engine for a cluster. Spark's own configuration, in SPARK_CONF_DIR, holds for all that is not set here."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from py4j.protocol import Py4JError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from .. import Error, UsageError
from .engine import Engine
from .sql_text import with_named_markers
from .store import Store
from .tables import DATE, SCHEMAS, dataset

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_TASKS = 10000
SETTINGS = {
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.ansi.doubleQuotedIdentifiers": "true",  # as in DuckDB
    "spark.sql.legacy.parameterSubstitution.constantsOnly": "true",  # or Spark 4.1 pastes values into the text
    "spark.sql.variable.substitute": "false",  # or ${...} in a value would be replaced
    "spark.sql.session.timeZone": "UTC",
}
LOCAL_SETTINGS = {
    "spark.log.level": "OFF",  # on a cluster, only its warnings tell why a job waits
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
}


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except AnalysisException as error:
        raise UsageError(str(error).strip().splitlines()[0]) from None
    except (PySparkException, Py4JError) as error:
        lines = [line for line in str(error).splitlines() if line.strip() and not line[0].isspace()]
        causes = [line for line in lines if "Error: " in line or "Exception: " in line]
        raise Error(f"Spark failed: {(causes or lines or [repr(error)])[-1]}") from None


class Spark(Engine):
    def __init__(self, store: Store, master: str | None) -> None:
        super().__init__(store)
        # A session that the caller has started is the caller's to configure and to stop.
        self.is_borrowed = SparkSession.getActiveSession() is not None
        builder = SparkSession.builder
        if not self.is_borrowed:
            if not master or master.startswith("local"):
                os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
            builder = builder.appName("dotperf-fleet").master(master or "local[*]")
            builder = builder.config(map=SETTINGS if master else {**SETTINGS, **LOCAL_SETTINGS})
        with translated_errors():
            self.session = builder.getOrCreate()

    def view(self, table: str, files: list[str]) -> None:
        schema = from_arrow_schema(SCHEMAS[table].append(DATE))
        with translated_errors():
            if not files:
                rows = self.session.createDataFrame(self.session.sparkContext.emptyRDD(), schema)
            elif self.store.is_local:
                reader = self.session.read.schema(schema).option("basePath", f"file:{self.store.path}/{table}")
                rows = reader.parquet(*(f"file:{escape(file)}" for file in files))
            else:
                rows = self.read_with_arrow(table, files, schema)
            rows.createOrReplaceTempView(table)

    def read_with_arrow(self, table: str, files: list[str], schema: Any) -> Any:
        """Spark comes without a connector for S3."""
        store = self.store

        def read(batches: Iterator[Any]) -> Iterator[Any]:
            for batch in batches:
                yield from dataset(store, table, [files[index] for index in batch["id"].to_pylist()]).to_batches()

        tasks = min(len(files), self.session.sparkContext.defaultParallelism)
        return self.session.range(0, len(files), 1, tasks).mapInArrow(read, schema)

    def query(self, sql: str, values: Sequence[object] = ()) -> Any:
        # Spark 4.1 can give values to the wrong markers, unless those have names.
        named = {f"v{number}": value for number, value in enumerate(values)}
        with translated_errors():
            return self.session.sql(with_named_markers(sql, named), named or None).toArrow()

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Runs on the workers. If one is lost, its items are given to another."""
        with translated_errors():
            tasks = self.session.sparkContext.parallelize(items, min(len(items), MOST_TASKS))
            return list(tasks.map(function).collect())

    def close(self) -> None:
        if not self.is_borrowed:
            self.session.stop()


def escape(path: str) -> str:
    """Spark takes paths as patterns."""
    return "".join(f"\\{each}" if each in "\\*?[]{}" else each for each in path)
