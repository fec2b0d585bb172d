#!/usr/bin/env bats
# Reading the folder of a rotating recorder, and choosing by wall time.

load helpers

export TZ=UTC

# Segment 1 begins at 23:58, so segment 3 begins at midnight. Each has 120 samples.
folder() {
    python3 -B "$ROOT/tests/cli/synthesize_folder.py" .perf "$@"
}

samples_are() {
    report_has "total == $1" "${@:2}"
}

@test "consecutive segments are one recording" {
    folder {1..4}:1
    report_has 'total == 480 and .warnings == [] and all(.events[0].rows[]; .samples == 120)' -s comm
    report_has 'n(.cgroup == "/host") == 240 and n(.cgroup == "/pod1") == 60 and n(.cgroup == "/pod4") == 60' -s cgroup
    equal "$(dotperf script --show-task-events | grep -c PERF_RECORD_COMM)" 6
    diff <(dotperf script) <(for segment in .perf/0*; do dotperf script -i "$segment"; done)
    info_has '.complete and .folder.segments == 4 and .folder.dropped_unshipped == 2 and .gaps == [] and
        .labels == {version: "1.4"} and .wall_ns == "1767311880000000000" and .clock_ns == .start_ns'
    contains "$(dotperf info)" "5 segments, 2 of them unshipped"
    python3 -B "$ROOT/tests/cli/second_reader.py" .perf | holds '[.rows[][2]] == [240, 240]'
    for command in fold "flame -o f.svg" "html -o p.html" verify "diff .perf .perf" "export --format "{perf,pprof,firefox}" -o out"; do
        # shellcheck disable=SC2086
        dotperf $command >/dev/null
    done
}

@test "a range is exact to the sample, in every spelling and across midnight" {
    folder {1..4}:1
    samples_are 120 --since 23:59:30 --until 00:00:30
    samples_are 1 --since 0:00:00.5 --until 00:00:00.500000001
    samples_are 240 --since 00:00
    samples_are 120 --until 23:59
    samples_are 480 --since 20:00 --until 19:00
    samples_are 240 --since 2026-01-02
    samples_are 360 --until '2026-01-02 00:01'
    samples_are 360 --since 2026-01-01T20:29:00-03:30
    samples_are 239 --since @1767312000.1
    samples_are 480 --until -5m
    samples_are 480 --until '1 hour 5 min ago'
    samples_are 60 --since 00:00 --until 00:01 --time 0%-50%
    TZ=EAST-9 samples_are 120 --since 09:00 --until 09:01
    samples_are 20 -i .perf/00000002-* --since 23:59:50
    samples_are 20 -i .perf/00000001-* -i .perf/00000002-* --since 23:59:50
    run -1 dotperf report --since 03:10 --until 03:15
    contains "$output" "it holds 2026-01-01T23:58:00.000 to 2026-01-02T00:01:59.999"
    for bad in 25:00 2026-02-30 5m soon; do
        run -2 dotperf report --since "$bad"
        contains "$output" "is not a wall time"
    done
    run -2 dotperf report --since @2 --until @1
    synthesize kernel clockless
    run -2 dotperf report -i clockless --since 03:10
    contains "$output" "no wall clock"
}

@test "only the segments that are needed are opened" {
    folder {1..5}:1
    rm -r .perf/0000000[14]-*/*
    report_has 'total == 120 and .warnings == []' --since 23:59:30 --until 00:00:30
    report_has 'total == 360 and warns("segment-damaged")'
    run -1 dotperf verify
    contains "$output" 00000004-
}

@test "gaps are reported, and names on both sides are right" {
    folder 2:1 4:1 6:6 7:6
    report_has 'total == 480 and warns("gap") and all(.events[0].rows[]; .samples == 120)' -s comm
    equal "$(dotperf script 2>/dev/null | wc -l)" 480
    info_has '[.gaps[].cause] == ["missing", "stopped"]'
    info_has '[.gaps[].cause] == ["dropped"]' --since 23:00 --until 23:59:30
    report_has '.warnings == []' --since 00:03
    rm .perf/00000004-*/summary
    truncate -s -3 .perf/00000004-*/ring_buffers/cpu1/raw.trace
    report_has 'total == 479 and warns("interrupted") and n(.comm == "program6") == 120' -s comm
}

@test "runs of different boots add up, or are refused with the way to choose" {
    folder 1:1 2:1 4:4:1
    report_has 'n(.symbol == "boot0") == 120 and n(.symbol == "boot1") == 60 and warns("gap")' -s sym
    info_has '.samples == 360 and [.parts[].samples] == [240, 120] and .wall_ns == null'
    contains "$(dotperf diff .perf .perf/00000001-* 2>/dev/null)" boot1
    dotperf verify
    run -1 dotperf script
    contains "$output" "--since 2026-01-01T23:58:00.000 --until 2026-01-02T00:00:00.000, or --since 2026-01-02T00:01:00.000"
    equal "$(dotperf script --since 2026-01-02T00:01:00.000 2>/dev/null | grep -c boot1)" 60
    run -1 dotperf export --format perf -o out
}

@test "a warning about one of several runs says which" {
    folder 1:1 2:1 4:4:1
    run -0 dotperf report --symbols boot1
    contains "$output" "warning: in the run from 2026-01-01T23:58:00.000: none of the 240 samples passes"
    contains "$output" "warning: there is a gap"
    run -0 dotperf report --symbols boot0 -i .perf/00000001-* -i .perf
    contains "$output" "warning: .perf: in the run from 2026-01-02T00:01:00.000: none of the 120 samples passes"
}

@test "an archive of a range gives that range, with its gaps" {
    folder 1:1 2:1 4:1 5:1
    dotperf archive -q --since 23:59:30 --until 00:01:10 -o part.tar
    dotperf verify -i part.tar
    diff <(dotperf script --since 23:59:30 --until 00:01:10 2>&1) <(dotperf script -i part.tar 2>&1)
    python3 -B "$ROOT/tests/cli/second_reader.py" part.tar | holds '[.rows[][2]] == [40, 40]'
    dotperf archive -q -o one.tar .perf/00000002-*
    report_has 'n(.comm == "program2") == 120' -i one.tar -s comm
}

@test "a cut file in a folder gives a part of the answer, with a warning" {
    folder 1:1 2:1
    python3 -B "$ROOT/tests/cli/cut.py" .perf
}

@test "many segments need few descriptors" {
    folder {1..80}:1
    ulimit -n 64
    samples_are 9600 -j 2
}

@test "a folder in format 1 still gives its stacks" {
    kept=$ROOT/tests/data/format1
    dotperf verify -i "$kept/folder"
    dotperf fold -i "$kept/folder" 2>&1 | diff - "$kept/folder.txt"
}

@test "a wait that spans segments is one interval" {
    need_events
    record --off-cpu --rotate 0.05 -o waits -- sleep 0.4
    dotperf script --json -e off-cpu -i waits | jq -s . | holds '[.[] | select(.period > 200000000)] | length >= 1'
}

@test "a reader outlives the segments that a running recorder deletes" {
    folder {1..9}:1
    # The reader has opened the folder by its first line, and then waits, as the pipe fills.
    flock .perf dotperf script -j 1 -D | { read -r _ && rm -r .perf/0* && cat; } >during
    folder {1..9}:1
    equal "$(wc -l <during)" "$(dotperf script -D | tail -n +2 | wc -l)"
}
