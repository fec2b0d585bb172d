#!/usr/bin/env bats
# diff, and several recordings as one.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

# diff_has FILTER [OPTIONS]: in it, `row(NAME)` is that function's row.
diff_has() {
    # shellcheck disable=SC2016
    dotperf diff --json "${@:2}" | holds 'def row($name): first(.events[0].rows[] | select(.symbol == $name)); '"$1"
}

pair() {
    synthesize before .perf.old
    synthesize after .perf
}

@test "diff compares costs by name, the biggest change first, and marks noise" {
    pair
    diff_has '[.events[0].rows[] | [.symbol, .change_percent, .within_noise]] ==
        [["parse", 20, false], ["gone", -5, false], ["added", 2, false], ["jitter", 1, true], ["steady", 0, true]] and
        .events[0].change_percent == 18 and row("parse").old_period == 1e9 and row("gone").new_samples == 0'
    run --separate-stderr dotperf diff .perf.old .perf --percent-limit 1
    [[ ${lines[4]} =~ ^\ +\+20.00%\ +\+2000.00\ ms\ +1000.00\ ms\ +3000.00\ ms\ +\[kernel.kallsyms\]\ +parse$ ]]
    [[ ${lines[7]} =~ \+1.00%\ ~.*jitter$ ]]
    equal "${#lines[@]} $stderr" "8 "
}

@test "--normalize compares shares, which move when the total does" {
    pair
    diff_has 'row("steady") | (.change_percent - (4000 / 118 - 40) | fabs) < 0.001 and (.within_noise | not)' --normalize
}

@test "--fail-above fails for growth beyond it and beyond noise" {
    pair
    run -1 --separate-stderr dotperf diff --fail-above 19 --json
    contains "$stderr" "parse grew by 20.00%"
    holds '.events | length == 1' <<<"$output"
    dotperf diff --fail-above 21 >/dev/null
    dotperf diff --fail-above 0 -S jitter,steady >/dev/null
    dotperf diff .perf .perf --fail-above 0 >/dev/null
    run -2 dotperf diff --fail-above lots
    run -2 dotperf diff a b c
}

@test "a rebuilt and renamed program is matched with the old one, from an archive and a perf.data" {
    need_events
    cc "${CFLAGS[@]}" -o first "$SOURCES/split.c"
    cc "${CFLAGS[@]}" -O2 -o second "$SOURCES/split.c"
    record -g -e cpu-clock:u -- ./first 200
    dotperf archive -q -o old.tar
    rm first
    record -g -e cpu-clock:u -- ./second 600
    dotperf export --format perf -o new.data
    diff_has '.events[0].rows[0] | .symbol == "hot" and .dso == "second" and .old_samples > 300 and
        .change_percent > 90 and .change_percent < 150' old.tar new.data
    diff_has 'row("work").change_percent > 140 and row("work").old_samples > 500' old.tar new.data --children
    dotperf flame --diff old.tar -o change.svg
    grep -A2 '<title>hot ' change.svg | grep -qE '^\+(9|1[0-4])[0-9]\.[0-9]+% of the old total, from [0-9]{3} samples</title>.*fill="#ff'
}

@test "diff says when there is nothing to compare" {
    need_events
    record -e cpu-clock:u -o a -- "$PROGRAMS/split" 20
    record -e task-clock:u -o b -- "$PROGRAMS/split" 20
    run -1 dotperf diff a b
    contains "$output" "only the old has samples of cpu-clock:u"
    run -1 dotperf diff a nowhere
    contains "$output" nowhere
}

@test "several -i add up, and keep each host's own names" {
    synthesize before a
    synthesize after b
    dotperf archive -q -i b -o b.tar
    report_has 'total == 21800 and n(.symbol == "steady") == 8000 and n(.symbol == "added") == 200' -i a -i b.tar
    report_has '[.events[0].rows[] | [.host, .samples]] == [["alpha", 20000], ["beta", 11800]]' -i a -i b.tar -i a -s host
    report_has 'total == 700' -i a -i b -S gone,added
    equal "$(dotperf fold -i a -i b.tar -s host,comm --weight samples -S steady)" $'alpha;server;steady 4000\nbeta;server;steady 4000'
    contains "$(dotperf flame -i a -i b.tar -s host -o -)" "<title>beta (11800 samples, 54.13%)"
    run -2 dotperf script -i a -i b
    run -2 dotperf fold -i a -s symbol
}

@test "each of several inputs has its own time shares and its own warnings" {
    synthesize grid a
    synthesize before b
    rm b/summary
    local both=0 input
    for input in a b; do
        both=$((both + $(dotperf info --json -i $input --time 0%-40% 2>/dev/null | jq .samples)))
    done
    report_has "total == $both and [.warnings[] | .code + \" \" + .message[:2]] == [\"samples-lost a:\", \"interrupted b:\"][-(.warnings | length):]" -i a -i b --time 0%-40%
}
