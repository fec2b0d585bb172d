"""What DuckDB and Spark have in common: views of a store's tables, and SQL with bound values.

with open_engine(store, "duckdb") as engine:
    engine.open(first_date, last_date, "host = ?", ["web1"])
    table = engine.query("SELECT symbol, sum(period) FROM functions WHERE comm = ? GROUP BY 1", ["nginx"])
"""

from __future__ import annotations

import datetime
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from .store import Store
from .tables import DATA_TABLES


class Engine(ABC):
    """A failure of the engine is raised as a dotperf.Error, and SQL that it refuses as a UsageError."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def open(
        self,
        first: datetime.date | None = None,
        last: datetime.date | None = None,
        where: str = "true",
        values: Sequence[object] = (),
        tables: Sequence[str] = DATA_TABLES,
    ) -> None:
        """Makes a view of each table, with its columns and `date`. It may be called again.

        `inputs` has at least the inputs with samples on those days, in UTC. `tables` get the rows of those of them for
        which the SQL `where` holds, and no file of any other is opened.
        """
        self.view("inputs", self.store.input_files(first, last))
        if tables:
            self.narrow(where, values, tables)

    def narrow(self, where: str, values: Sequence[object] = (), tables: Sequence[str] = DATA_TABLES) -> None:
        """The second half of open()."""
        chosen = self.query(f"SELECT date, load_id FROM inputs WHERE {where}\nORDER BY 1, 2", values).to_pylist()
        for table in tables:
            self.view(table, [self.store.data_file(table, row["date"], row["load_id"]) for row in chosen])

    @abstractmethod
    def view(self, table: str, files: list[str]) -> None:
        """Makes or replaces the view of a table."""

    @abstractmethod
    def query(self, sql: str, values: Sequence[object] = ()) -> Any:
        """Gives a pyarrow.Table. Each ? in the text stands for the next value."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Engine:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open_engine(store_name: str, engine: str = "duckdb", master: str | None = None) -> Engine:
    store = Store(store_name)
    store.check()
    if engine == "spark":
        from .spark import Spark

        return Spark(store, master)
    from .duck import Duck

    return Duck(store)
