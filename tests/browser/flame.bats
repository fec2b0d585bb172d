#!/usr/bin/env bats
# The SVG flame graph, in real browsers. flame.mjs has the scenarios.

load drive

# draw SCENARIO: makes its recording, its SVG and its folded stacks.
draw() {
    python3 -B "$ROOT/tests/cli/synthesize_stacks.py" "$1" "$1"
    rm "$1/summary" # for a warning
    dotperf flame -i "$1" -o "$1.svg"
    dotperf fold -i "$1" >"$1.folded"
}

@test "the SVG gives fold's figures, and can be used in a small window and from the keyboard" {
    local scenario
    for scenario in awkward unique too_many; do
        draw $scenario
        (($(stat -c %s $scenario.svg) < 3000000))
    done
    synthesize before old
    synthesize after new
    dotperf flame -i new --diff old -o change.svg
    synthesize hostile hostile
    dotperf flame -i hostile -o hostile.svg
    dotperf flame -i hostile --pid 1 -o empty.svg
    drive flame "searching awkward.svg awkward.folded" "using awkward.svg" "huge unique.svg unique.folded" \
        "thinned too_many.svg too_many.folded" "still awkward.svg awkward.svg change.svg hostile.svg empty.svg"
}
