"""sql.py RECORDING: asks DuckDB which calls lead to the most samples."""

import sys

import dotperf
import duckdb

with dotperf.open(sys.argv[1]) as recording:
    samples, stacks = recording.samples(), recording.stacks()  # DuckDB finds tables by these names
    duckdb.sql("""
        SELECT symbols[2] AS caller, symbols[1] AS callee, count(*) AS samples
        FROM samples JOIN stacks USING (stack_id)
        GROUP BY ALL ORDER BY samples DESC LIMIT 10
    """).show()
