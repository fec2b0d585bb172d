#!/usr/bin/env bats
# record --off-cpu: waits of known lengths, in every view.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

# waited PATTERN [OPTIONS]: the milliseconds in the folded stacks that match.
waited() {
    dotperf fold -e off-cpu "${@:2}" 2>/dev/null | PATTERN=$1 awk '$0 ~ ENVIRON["PATTERN"] { ns += $NF } END { print int(ns / 1e6) }'
}

near() {
    (($1 * 100 >= $2 * 95 && $1 * 100 <= $2 * 105)) || equal "$1" "$2, within 5%"
}

@test "a compressed recording of waits in format 1 still gives its times" {
    kept=$ROOT/tests/data/format1/waits
    dotperf verify -i "$kept"
    equal "$(dotperf fold -e off-cpu -i "$kept")" $'listener;[blocked] 300156231\nwaits;[blocked] 600170662'
    contains "$(dotperf script -e off-cpu -F period,event -G -i "$kept")" " 600170662     off-cpu: "
    info_has '.complete and .samples == 2' -e cpu-clock -i "$kept"
}

@test "a sleep of 600 ms is blocked time under the function that slept" {
    need_root
    for options in "" "-a" "--call-graph dwarf -z"; do
        # shellcheck disable=SC2086
        record --off-cpu $options -- "$PROGRAMS/waits"
        near "$(waited '^waits;.*;main;nap;.*nanosleep.*;\[blocked\] ')" 600
        near "$(waited '^listener;.*;listen_once;await;.*;\[blocked\] ')" 300
        equal "$(waited '^swapper')" 0
    done
}

@test "a thread that shares its CPU is preempted, not blocked" {
    need_root
    record --off-cpu -- taskset -c 0 sh -c "'$PROGRAMS/split' 300 & '$PROGRAMS/split' 300; wait"
    (($(waited '^split;.*\[preempted\] ') > 450))
    (($(waited '^split;.*\[blocked\] ') < 100))
}

@test "waits are in every view, in an archive and in an export, whatever -j is" {
    need_root
    record --off-cpu -- "$PROGRAMS/waits"
    report_has '.events[0].name == "off-cpu" and (.events[0].period / 9e8 - 1 | fabs < 0.06) and (warns("stacks-broken") | not)' -e off-cpu
    info_has '.samples == ([.events[].samples] | add) and [.events[].name][1:] == ["off-cpu"]'
    equal "$(dotperf script -e off-cpu -F event -G | wc -l)" "$(jq '.events[1].samples' info.json)"
    contains "$(dotperf flame -e off-cpu -o -)" '<g class="waiting"><title>[blocked] ('
    equal "$(dotperf fold -e off-cpu -j1)" "$(dotperf fold -e off-cpu -j5)"
    dotperf archive -q -o run.tar
    dotperf verify -i run.tar
    equal "$(dotperf fold -e off-cpu -i run.tar)" "$(dotperf fold -e off-cpu)"
    dotperf export --format perf -o run.data
    near "$(waited ';nap;.*\[blocked\] ' -i run.data)" 600
}

@test "a wait that began before the recording, or outlasts it, counts for the part inside" {
    need_root
    mkfifo gate
    start sh -c 'read -r _ <gate; exec sleep 100'
    local target=$LAST
    start_recorder --off-cpu -p "$target" --duration 1
    sleep 0.3
    release
    wait "$RECORDER"
    (($(waited '\[already waiting\] ') >= 290 && $(waited '^sleep;.*\[blocked\] ') > 0))
    near "$(waited .)" 1000
}

@test "without privileges there are times for each thread, and the reason for no stacks" {
    need_nobody
    cp "$PROGRAMS/waits" .
    as_nobody ./dotperf-record -q --off-cpu -- ./waits
    near "$(waited '^waits;\[blocked\] ')" 600
    near "$(waited '^listener;\[blocked\] ')" 300
    report_has 'warns("off-cpu-no-stacks")'
}

@test "--off-cpu refuses what would give wrong times" {
    run -2 dotperf record --off-cpu -C 0 -- true
    contains "$output" "leave out -C"
    run -2 dotperf record --off-cpu --overwrite -- true
}
