#!/usr/bin/env bats
# perf's sched, trace and lock commands: on our own recordings, and beside perf on its.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr

load intervals

perf_records() {
    need_perf
    traced perf "$1" record -q -B -N --no-bpf-event -m 4096 -o perf.data -- "${@:2}" >/dev/null
}

@test "sched record takes the whole machine, unless it is given a target" {
    need_sched
    dotperf sched record -q -- "$PROGRAMS/traffic" pingpong 500
    contains "$(cat .perf/features)" cpus
    run -0 --separate-stderr dotperf sched lat -s switch -c traffic
    (($(awk -F'|' '/traffic:\(2\)/ { print $3 + 0 }' <<<"$output") > 900))
    equal "$(dotperf sched -i .perf latency -p | grep -c ' traffic:[0-9]')" 2
    (($(dotperf sched timehist --state | grep -c 'traffic\[.* S$') > 400))
    equal "$(dotperf sched timehist -s | grep -c '^traffic')" 2
    start sleep 100
    dotperf sched record -q -p "$LAST" --duration 0.1
    lacks "$(dotperf sched latency)" dotperf
    run -2 dotperf sched frobnicate
    contains "$output" "after 'sched' comes record, latency or timehist"
}

@test "sched timehist and sched latency agree with perf on its recording" {
    need_sched
    perf_records sched "$PROGRAMS/traffic" pingpong 500
    # perf 6.1 gives a preempted task no delay. After a hidden task, it counts that one's time too.
    turns() { traced "$1" sched timehist 2>/dev/null | awk '$3 ~ /^traffic/ { print $1, $2, $3, $4, $6 }'; }
    (($(turns dotperf | wc -l) > 900))
    # perf cannot name the last turn of a task that was reaped before that turn ended.
    local unnamed
    turns dotperf | cut -d' ' -f1-3 >ours
    turns perf | cut -d' ' -f1-3 >theirs
    awk '{ last[$3] = $0 } END { for (task in last) print last[task] }' ours | grep -vxFf theirs >reaped || true
    equal "$(grep -vxFf reaped ours)" "$(<theirs)"
    (($(diff <(turns dotperf) <(turns perf) | grep -c '^<') < 50))
    delays() { traced "$1" sched timehist 2>/dev/null | awk '$3 ~ /^traffic/ && $5 != $4 && $5 > 0 { print $1, $5 }' | sort; }
    (($(comm -12 <(delays dotperf) <(delays perf) | wc -l) * 10 >= $(delays perf | wc -l) * 9))
    ran() { traced "$1" sched timehist -s 2>/dev/null | awk -v at="$2" '/traffic\[/ { sum += $at } END { print sum }'; }
    dotperf sched latency | awk -F'|' -v sum="$(ran dotperf 3)" '/traffic:/ { ratio = $2 / sum } END { exit !(ratio > 0.99 && ratio < 1.01) }'
    unnamed=$(($(ran dotperf 2) - $(ran perf 3)))
    ((unnamed >= 0 && unnamed <= $(wc -l <reaped)))
}

@test "trace -s agrees with perf on its recording" {
    need_source raw_syscalls/sys_enter
    perf_records trace sh -c '"$0" calls 300; cat absent 2>/dev/null; true' "$PROGRAMS/traffic"
    calls() { traced "$1" trace -s -i perf.data 2>&1 | awk '$1 ~ /^(getppid|openat|mmap|wait4)$/ { print $1, $2, $3, $4, $5, $7 }' | sort; }
    contains "$(calls dotperf)" "getppid 300 0"
    equal "$(calls dotperf)" "$(calls perf)"
}

@test "trace -s runs a command, passes its status on, and leaves no file" {
    need_source raw_syscalls/sys_enter
    mkdir scratch
    TMPDIR=$WORK/scratch run -7 --separate-stderr dotperf trace -s sh -c '"$0" calls 300; exit 7' "$PROGRAMS/traffic"
    equal "$(awk '$1 == "getppid" && $2 > 1 { print $2, $3 }' <<<"$output")" "300 0"
    equal "$(find . -name '*perf*')" ""
    run -127 dotperf trace -s ./absent
    run -2 dotperf trace true
    contains "$output" "give -s"
    dotperf trace record -q -- "$PROGRAMS/traffic" calls 5
    contains "$(dotperf trace -s)" " traffic ("
}

@test "lock contention agrees with perf on its recording, and finds a file's lock in ours" {
    need_source lock/contention_begin
    need_two_cpus
    perf_records lock "$PROGRAMS/contend" 2000
    waits() { traced "$1" lock contention -t 2>&1 | awk '$1 ~ /^[0-9]+$/ { print $8, $1 }' | sort; }
    [ -n "$(waits dotperf)" ]
    equal "$(waits dotperf)" "$(waits perf)"
    dotperf lock record -q -- "$PROGRAMS/contend" 500000 seek
    run -0 --separate-stderr dotperf lock contention -k contended -E 1
    equal "${#lines[@]}" 2
    [[ ${lines[1]} =~ (mutex|spinlock) ]]
    latency_has 'n(.type == "mutex" and (.kernel_caller | test("pos|seek"))) > 0'
    latency_has 'n(.lock | startswith("0xffff")) > 0' -s lock
}

@test "perf reads the scheduler's events in an export" {
    need_sched
    need_perf
    dotperf sched record -q -g -- "$PROGRAMS/traffic" pingpong 100
    dotperf export --format perf -o out.data
    (($(traced perf script -i out.data -G -F comm,event | grep -c 'traffic.*sched_switch') > 150))
    equal "$(dotperf sched latency -c traffic -i out.data)" "$(dotperf sched latency -c traffic)"
    equal "$(dotperf fold -e off-cpu -i out.data -c traffic | awk '{ n += $NF } END { print n }')" \
        "$(dotperf fold -e off-cpu -c traffic | awk '{ n += $NF } END { print n }')"
}
