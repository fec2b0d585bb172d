#!/usr/bin/env bats
# Recordings from another architecture.

load helpers

@test "aarch64 stacks unwind through signed return addresses, leaves and variable frames" {
    kept=$ROOT/tests/data/aarch64
    dotperf fold --weight samples -i "$kept/recording" | diff - "$kept/fold.txt"
    info_has '.arch == "aarch64" and .complete and [.warnings[].code] == ["stacks-truncated"]' -i "$kept/recording"
}
