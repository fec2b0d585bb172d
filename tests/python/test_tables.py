"""The tables in the libraries that read them."""

from pathlib import Path

import dotperf
import duckdb
import pandas
import polars
import pyarrow
import pyarrow.compute
import pyarrow.parquet
from support import command_json


def test_each_library_finds_the_reports_counts(split: Path) -> None:
    rows = command_json("report", "-i", split, "-s", "symbol", "--no-children")["events"][0]["rows"]
    wanted = {row["symbol"]: row["samples"] for row in rows}
    samples = dotperf.open(split).samples()
    assert dict(polars.DataFrame(samples).group_by("symbol").len().rows()) == wanted
    assert dict(duckdb.sql("SELECT symbol, count(*) FROM samples GROUP BY symbol").fetchall()) == wanted
    assert pandas.DataFrame.from_arrow(samples).value_counts("symbol").to_dict() == wanted
    counted = pyarrow.table(samples)["symbol"].value_counts().to_pylist()
    assert {row["values"]: row["counts"] for row in counted} == wanted


def test_each_library_joins_stacks(split: Path) -> None:
    recording = dotperf.open(split)
    samples, stacks = recording.samples(), recording.stacks()
    wanted = sum(any(frame.symbol == "work" for frame in sample.stack) for sample in samples)
    assert wanted > 100
    joined = polars.DataFrame(samples).join(polars.DataFrame(stacks), on="stack_id")
    assert joined["symbols"].list.contains("work").sum() == wanted
    query = "SELECT count(*) FROM samples JOIN stacks USING (stack_id) WHERE 'work' IN symbols"
    assert duckdb.sql(query).fetchall() == [(wanted,)]
    merged = pandas.DataFrame.from_arrow(samples).merge(pandas.DataFrame.from_arrow(stacks))
    assert sum("work" in symbols for symbols in merged["symbols"]) == wanted


def test_each_library_filters_and_groups(split: Path) -> None:
    samples = dotperf.open(split).samples()
    wanted = [("hot", sum(sample.symbol == "hot" for sample in samples))]
    query = "SELECT symbol, count(*) FROM samples WHERE pid > 0 AND symbol = 'hot' GROUP BY symbol"
    assert duckdb.sql(query).fetchall() == wanted
    table = pyarrow.table(samples).filter(pyarrow.compute.field("symbol") == "hot").sort_by("dso")
    assert [tuple(row.values()) for row in table.group_by("symbol").aggregate([("pid", "count")]).to_pylist()] == wanted


def test_parquet(split: Path, tmp_path: Path) -> None:
    recording = dotperf.open(split)
    for source in recording.samples(), recording.stacks():
        pyarrow.parquet.write_table(pyarrow.table(source), tmp_path / "table")
        assert polars.read_parquet(tmp_path / "table").equals(polars.DataFrame(source))


def test_batches_are_bounded_in_order_and_outlive_everything(large: Path) -> None:
    with dotperf.open(large) as recording:
        total = recording.info()["samples"]
        reader = pyarrow.RecordBatchReader.from_stream(recording.samples())
    batches = list(reader)
    reader.close()
    assert len(batches) > 1 and max(map(len, batches)) <= 1 << 18
    table = pyarrow.Table.from_batches(batches)
    table.validate(full=True)
    frame = polars.DataFrame(table)
    assert len(frame) == total and frame["time_ns"].is_sorted()
    rows = frame.select("time_ns", "tid", "comm", "symbol", "stack_id").iter_rows()
    assert all(
        (s.time_ns, s.tid, s.comm, s.symbol, s.stack_id) == r for s, r in zip(dotperf.open(large).samples(), rows)
    )


def test_stack_numbers_do_not_depend_on_threads(large: Path) -> None:
    one, many = (dotperf.open(large, jobs=jobs) for jobs in (1, 7))
    assert polars.DataFrame(one.samples()).equals(polars.DataFrame(many.samples()))
    assert polars.DataFrame(one.stacks()).equals(polars.DataFrame(many.stacks()))
