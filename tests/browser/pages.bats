#!/usr/bin/env bats
# The HTML page, in real browsers. page.mjs has the scenarios.

load drive
load ../cli/intervals

# Runs a command at the usual priority if it may, so that other tests do not stretch what it records.
promptly() (
    renice 0 -p "$BASHPID" >/dev/null 2>&1 || true
    "$@"
)

# go_on_if NEED: where the machine lacks it, the scenarios so far are run before the test is skipped.
go_on_if() {
    [ "$("$1" && echo met)" ] || drive page "${SCENARIOS[@]}"
    "$1"
}

# Selecting, zooming, searching, comparing and coarsening.
add_made_up_pages() {
    local name
    for name in grid hostile long_names one_heavy before after; do
        synthesize "$name" "$name"
        dotperf html -i "$name" -o "$name.html"
    done
    dotperf html -i grid --time '1.2,1.7 3.1,' --cpu 1-3 --comms "worker1,worker3,it's" -o filtered.html
    dotperf html -i hostile --pid 1 -o empty.html
    dotperf html -i after --diff before -o costs.html
    dotperf html -i after --diff before --normalize -o shares.html
    "$BIN/dotperf-generate" -o wide --samples 500000 -g --lose 3,70-79 >totals.json
    dotperf html -i wide -o wide.html
    (($(stat -c %s wide.html) < 10000000))
    SCENARIOS+=({dragging,zooming,keyboard}" grid.html" "filtered filtered.html" {searching,narrow}" long_names.html" \
        "names hostile.html" "empty empty.html" "heavy one_heavy.html" "coarse wide.html" \
        "comparison costs.html" "comparison shares.html --normalize")
}

# Callers, source, and a selection's part of a wait.
add_recorded_pages() {
    promptly record_whole --off-cpu -- "$PROGRAMS/waits"
    mv .perf naps
    dotperf html -i naps -o naps.html
    run -2 dotperf report -i naps --clip
    contains "$output" "give --time too"
    promptly record -o recurse -g -e cpu-clock:u -- "$PROGRAMS/recurse" 5
    dotperf html -i recurse --no-annotate -o bare.html
    contains "$(grep -o '"listings":..' bare.html)" '[]'
    dotperf html -i recurse -o recurse.html
    SCENARIOS+=("recursion recurse.html" "sleeping naps.html")
}

# Who woke a thread, and the critical path.
add_scheduler_pages() {
    promptly record_whole -g --sched -- "$PROGRAMS/relay"
    dotperf html
    dotperf html --focus 'blocked' --hide '^schedule' -o focused.html
    SCENARIOS+=("relay profile.html" "focused focused.html")
}

# It is one test so that each browser starts once. A failure names its scenario.
@test "the page's selections, searches, comparisons, source and tracks agree with the other commands" {
    SCENARIOS=()
    add_made_up_pages
    go_on_if need_events
    add_recorded_pages
    go_on_if need_sched
    add_scheduler_pages
    drive page "${SCENARIOS[@]}"
}
