#!/usr/bin/env bats
# The HTML page, in real browsers. page.mjs has the scenarios.

load drive
load ../cli/intervals

@test "the page selects, zooms, searches and compares as report and diff do, and says how it is coarsened" {
    local name
    for name in grid hostile long_names one_heavy before after; do
        synthesize "$name" "$name"
        dotperf html -i "$name" -o "$name.html"
    done
    dotperf html -i grid --time '1.2,1.7 3.1,' --cpu 1-3 --comms "worker1,worker3,it's" -o filtered.html
    dotperf html -i hostile --pid 1 -o empty.html
    dotperf html -i after --diff before -o costs.html
    dotperf html -i after --diff before --normalize -o shares.html
    "$BIN/dotperf-generate" -o wide --samples 1000000 -g --lose 3,70-79 >totals.json
    dotperf html -i wide -o wide.html
    (($(stat -c %s wide.html) < 10000000))
    drive page {dragging,zooming,keyboard}" grid.html" "filtered filtered.html" {searching,narrow}" long_names.html" \
        "names hostile.html" "empty empty.html" "heavy one_heavy.html" "coarse wide.html" \
        "comparison costs.html" "comparison shares.html --normalize"
}

@test "callers and source are those of fold and annotate, and a selection has its part of a wait" {
    need_events
    record -o naps --off-cpu -- "$PROGRAMS/waits"
    dotperf html -i naps -o naps.html
    run -2 dotperf report -i naps --clip
    contains "$output" "give --time too"
    record -g -e cpu-clock:u -- "$PROGRAMS/recurse" 5
    dotperf html
    drive page "recursion profile.html" "sleeping naps.html"
    dotperf html --no-annotate
    contains "$(grep -o '"listings":..' profile.html)" '[]'
}

@test "tracks show who woke a thread, and the overview splits the critical path" {
    need_sched
    record_whole -g --sched -- "$PROGRAMS/relay"
    dotperf html
    dotperf html --focus 'blocked' --hide '^schedule' -o focused.html
    drive page "relay profile.html" "focused focused.html"
}
