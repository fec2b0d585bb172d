#!/usr/bin/env bats
# The SVG flame graph, in real browsers. flame.mjs has the scenarios.

load drive

@test "the SVG zooms" {
    synthesize grid .perf
    dotperf flame
    drive flame "zooming flame.svg"
}
