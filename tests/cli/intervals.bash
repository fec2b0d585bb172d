# For the tests of intervals.

load ../cli/helpers

# latency_has FILTER [OPTIONS]: in it, `rows(CONDITION)` are the first event's rows that match,
# `n(CONDITION)` their count, `ms(CONDITION)` their total, and `warns(CODE)` is as for reports.
latency_has() {
    dotperf latency --json "${@:2}" >latency.json 2>latency.err || {
        cat latency.err >&2
        return 1
    }
    # shellcheck disable=SC2016
    holds 'def rows(f): [.events[0].rows[] | select(f)];
        def n(f): [rows(f)[].count] | add // 0;
        def ms(f): ([rows(f)[].total_ns] | add // 0) / 1e6;
        def near($wanted): . > $wanted * 0.85 and . < $wanted * 1.3;
        def warns($code): any(.warnings[]; .code == $code); '"$1" latency.json
}

need_sched() {
    need_mounts
    traced test -e /sys/kernel/tracing/events/sched/sched_waking || skip "this kernel has no tracepoint sched/sched_waking"
}

need_source() {
    need_sched
    traced test -e "/sys/kernel/tracing/events/$1" || skip "this kernel has no tracepoint $1"
}

# Some kernels hide a few tasks' switches, and a wait that ends in one of those is dropped.
# record_whole OPTIONS... records again until there is no such wait.
record_whole() {
    local try
    for try in 1 2 3 4 5 6; do
        record "$@"
        dotperf latency --json -e wall -s state 2>/dev/null |
            jq -e 'all(.events[0].rows[]; .state != "lost" or .total_ns < 1e7)' >/dev/null && return
    done
    echo "each of $try recordings has lost time" >&2
    return 1
}
