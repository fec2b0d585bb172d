#!/usr/bin/env bats
# The HTML page and the SVG flame graph, in a real browser.

load ../cli/helpers

drive() {
    need node chromium
    [ -d "$ROOT/build/node/node_modules/playwright-core" ] || skip "playwright-core is not installed"
    CHROMIUM=$(command -v chromium) node "$BATS_TEST_DIRNAME/drive.mjs" "$@"
}

@test "dragging and picking select exactly their samples, and loss is marked where it was" {
    synthesize grid .perf
    dotperf html
    drive dragging profile.html
}

@test "the page works from the keyboard, with search, sorting and themes" {
    synthesize grid .perf
    dotperf html
    drive keyboard profile.html
}

@test "the table agrees with report, and recursion counts once among callers and callees" {
    need_events
    record -g -e cpu-clock:u -- "$PROGRAMS/recurse" 5
    dotperf report --json -s symbol >report.json
    dotperf html
    drive report profile.html report.json
}

@test "hostile names are text, and a page of nothing says why" {
    synthesize hostile .perf
    dotperf html
    drive names profile.html
    dotperf html --pid 1
    drive empty profile.html
}

@test "a page of 1,024 CPUs is small, says how it is coarsened, and keeps exact totals" {
    "$BIN/dotperf-generate" -o .perf --samples 2000000 -g --lose 3,70-79 >totals.json
    dotperf html
    (($(stat -c %s profile.html) < 10000000))
    drive coarse profile.html totals.json
}

@test "the SVG zooms and searches" {
    synthesize grid .perf
    dotperf flame
    drive svg flame.svg
}
