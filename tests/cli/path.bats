#!/usr/bin/env bats
# The critical path and the wall time of programs whose answers are known.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr

load intervals

is_the_relay() {
    latency_has '(ms(.symbol == "begin") | near(150)) and (ms(.symbol == "carry") | near(150)) and
        (ms(.symbol == "finish") | near(150)) and ms(.symbol == "decoy") < 15 and
        (ms(.comm == "rester" and .symbol == "[blocked]") | near(150)) and
        ms(.comm != "rester" and .symbol == "[blocked]") < 30' -e critical-path -s comm,symbol "$@"
}

@test "the path leads through a futex, a pipe and a child's exit, and past the hottest function" {
    need_sched
    record_whole -g --sched -- "$PROGRAMS/relay"
    report_has '.events[0].rows[0].symbol == "decoy"' -s symbol --no-children
    is_the_relay
    latency_has '(warns("path-guessed") | not) and (ms(.caller == "rest" and .syscall == "clock_nanosleep" and
        .state == "blocked") | near(150))' -e critical-path -s caller,syscall,state
    local elapsed_ms
    elapsed_ms=$(dotperf info --json | jq '.duration_ns / 1e6')
    latency_has "ms(true) | . <= $elapsed_ms and . > $elapsed_ms - 60" -e critical-path
    contains "$(dotperf flame -e critical-path -o -)" '<title>carry ('
    equal "$(dotperf fold -e critical-path -j1)" "$(dotperf fold -e critical-path -j5)"
    dotperf archive -q -o run.tar
    is_the_relay -i run.tar
}

@test "in a recording that was cut, the path still ends in the main thread" {
    need_sched
    record --sched -- "$PROGRAMS/relay"
    for file in .perf/ring_buffers/*/raw.trace; do
        truncate -s $(($(stat -c %s "$file") / 2)) "$file"
    done
    latency_has 'warns("stream-short") and ms(.comm == "decoy") == 0 and ms(.comm == "relay") > 0' -e critical-path -s comm
}

@test "the timeline has the stages in their order" {
    need_sched
    record_whole -g --sched -- "$PROGRAMS/relay"
    # Each stage takes 150 ms or more, however long the whole does.
    run -0 --separate-stderr dotperf critical-path --percent-limit "$(dotperf info --json | jq '1.2e10 / .duration_ns')"
    equal "$(grep -v 'short step' <<<"$output" | sed 's/; [^;]* lost//' | awk '!/^#/ { print $7, $NF }' | paste -sd,)" \
        "relay begin,rester clock_nanosleep,carrier carry,relay finish"
    run -0 --separate-stderr dotperf critical-path --percent-limit 0
    lacks "$output" "short step"
    equal "$((${#lines[@]} - 2))" "$(sed -nE '1s/.* in ([0-9]+) steps.*/\1/p' <<<"$output")"
    run -2 dotperf critical-path -c relay
    contains "$output" "only --tid and --time apply"
}

@test "--tid and --time choose the path's end" {
    need_sched
    record_whole --sched -- "$PROGRAMS/relay"
    local carrier
    carrier=$(dotperf report --json -s comm,tid 2>/dev/null | jq '.events[0].rows[] | select(.comm == "carrier").tid')
    latency_has '(ms(.symbol == "begin") | near(150)) and (ms(.symbol == "carry") | near(150)) and
        ms(.symbol == "finish") == 0' -e critical-path -s symbol --tid "$carrier"
    latency_has 'ms(.symbol == "begin") > 10 and ms(.symbol == "carry" or .symbol == "finish") == 0' \
        -e critical-path -s symbol --time 0%-10%
    run -1 dotperf critical-path --tid 1
    contains "$output" "--tid names no thread of the recording's target"
}

@test "a wake-up through a socket on this machine is followed, and called a guess" {
    need_source net/netif_rx
    record_whole --sched -- "$PROGRAMS/relay" tcp
    is_the_relay
    latency_has 'warns("path-guessed") and (ms(.guessed == 1 and .state == "blocked") | near(150))' -e critical-path -s guessed,state
    contains "$(dotperf critical-path 2>/dev/null | grep rester)" "a guess"
}

@test "the path and the wakers hold in a PID namespace" {
    need_sched
    unshare -pf --mount-proc true || skip "it may not make namespaces"
    record() { unshare -pf --mount-proc dotperf record -q "$@"; }
    record_whole --sched --syscalls -- "$PROGRAMS/relay"
    is_the_relay
    latency_has 'rows(.comm == "carrier" and .syscall == "read" and .state == "blocked") |
        length == 1 and .[0].waker == "rester" and .[0].waker_tid < 50' -e off-cpu -s comm,state,syscall,waker,waker_tid
}

@test "the serial steps of make -j are on the path, and a parallel one that ends early is not" {
    need_sched
    need make
    for name in first short long last; do cp "$(command -v sleep)" "$name"; done
    printf '%s\n' 'z: b c; @./last 0.2' 'b: a; @./short 0.1' 'c: a; @./long 0.3' 'a:; @./first 0.2' >Makefile
    MAKEFLAGS='' record_whole --sched -- make -j4
    latency_has '(ms(.comm == "first") | near(200)) and (ms(.comm == "long") | near(300)) and
        (ms(.comm == "last") | near(200)) and ms(.comm == "short") == 0' -e critical-path -s comm
}

@test "wall adds up to each thread's life, from the tracepoints or from switch records" {
    need_sched
    for option in --sched --off-cpu; do
        record_whole -g $option -- "$PROGRAMS/relay"
        local elapsed_ms
        elapsed_ms=$(dotperf info --json | jq '.duration_ns / 1e6')
        latency_has "[.events[0].rows[].total_ns / 1e6] | length == 4 and .[0] <= $elapsed_ms and .[1] > $elapsed_ms - 80" -e wall -s tid
        latency_has '(ms(.symbol == "carry") | near(150)) and ms(.state == "blocked") > 250' -e wall -s symbol,state -c carrier
        info_has 'all(.events[]; .name != "wall" and .name != "critical-path")'
    done
    run -1 dotperf critical-path
    contains "$output" "record with --sched"
}
