"""The command dotperf-fleet: many recordings as Parquet tables. docs/fleet.md is its manual."""
