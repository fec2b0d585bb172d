#!/usr/bin/env bats
# The HTML page, in real browsers. page.mjs has the scenarios.

load drive

@test "the page selects exactly, works from the keyboard, keeps names as text and says how it is coarsened" {
    synthesize grid .perf
    dotperf html -o grid.html
    synthesize hostile hostile
    dotperf html -i hostile -o hostile.html
    dotperf html -i hostile --pid 1 -o empty.html
    "$BIN/dotperf-generate" -o wide --samples 2000000 -g --lose 3,70-79 >totals.json
    dotperf html -i wide -o wide.html
    (($(stat -c %s wide.html) < 10000000))
    drive page "dragging grid.html" "keyboard grid.html" "names hostile.html" "empty empty.html" \
        "coarse wide.html totals.json"
}

@test "the table agrees with report, and recursion counts once among callers and callees" {
    need_events
    record -g -e cpu-clock:u -- "$PROGRAMS/recurse" 5
    dotperf report --json -s symbol >report.json
    dotperf html
    drive page "report profile.html report.json"
}
