#!/usr/bin/env bats
# What the recorder can sample, with counts that are known by construction.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

@test "several tracepoints in one ring each get their exact count" {
    need_mounts
    traced dotperf record -q -m 4M -e syscalls:sys_enter_getppid,syscalls:sys_enter_getuid -e 'syscalls:sys_exit_getpp*' \
        -- "$PROGRAMS/counts" 5000
    info_has '.lost == 0 and [.events[] | [.name, .samples]] == [["syscalls:sys_enter_getppid", 5000],
        ["syscalls:sys_enter_getuid", 10000], ["syscalls:sys_exit_getppid", 5000]]'
    equal "$(dotperf script | grep -c sys_enter_getuid:)" 10000
    report_has '(.events | length) == 1 and total == 10000' --event syscalls:sys_enter_getuid
    grep -q 'name: sys_enter_getuid' .perf/kernel/tracing/events/syscalls/sys_enter_getuid/format
    run --separate-stderr dotperf fold
    contains "$stderr" "showing only syscalls:sys_enter_getppid"
}

@test "--filter is applied in the kernel, and -c thins a tracepoint" {
    need_mounts
    traced dotperf record -q -e syscalls:sys_enter_close --filter 'fd >= 700' --filter 'fd != 701' -- "$PROGRAMS/counts" 700
    info_has '.samples == 700'
    traced taskset -c 0 dotperf record -q -c 10 -e syscalls:sys_enter_getppid -- "$PROGRAMS/counts" 700
    report_has 'total == 70 and .events[0].period == 700'
    run -125 traced dotperf record -e syscalls:sys_enter_close --filter 'nonsense == 1' -- true
    contains "$output" "refuses the filter"
}

@test "under overload, samples plus lost is exactly what was made" {
    need_mounts
    run traced dotperf record -q -m 2 -e syscalls:sys_enter_getuid -- "$PROGRAMS/counts" 100000 stall
    contains "$output" "lost "
    info_has '.samples + .lost == 200000 and .lost > 100000 and .lost_exact and .lost_sideband == 0'
    run --separate-stderr dotperf report
    equal "$(grep -c 'were lost.*larger -m' <<<"$stderr")" 1
    lacks "$output" "lost"
}

@test "a breakpoint counts each write" {
    need_breakpoints writes
    address=$(nm "$PROGRAMS/counts" | awk '$3 == "watched" {print $1}')
    record -d -e "mem:0x$address/8:w:u" -- "$PROGRAMS/counts" 321
    report_has 'n(.symbol == "main" and .symbol_daddr == "watched") == 321 and total == 321' -s symbol,symbol_daddr
}

@test "groups, PMU terms and modifiers" {
    need_root
    record -e '{cpu-clock,task-clock}:u,software/config=0,period=1000000,name=slow/k' -- dd if=/dev/zero of=/dev/null bs=1 count=400000
    report_has '[.events[].name] == ["cpu-clock", "task-clock", "slow"] and all(.events[]; .samples > 0) and
        all(.events[0, 1].rows[]; .dso != "[kernel.kallsyms]") and all(.events[2].rows[]; .dso == "[kernel.kallsyms]") and
        .events[2].period == .events[2].samples * 1000000'
    holds '[.events[].group] == [0, 0, 2]' .perf/evlist
}

@test "-d names data addresses" {
    need_events
    [ "$(getconf PAGESIZE)" = 4096 ] || skip "it assumes pages of 4 KiB"
    record -d -c 1 -e page-faults:u -- "$PROGRAMS/data"
    report_has 'n(.symbol_daddr == "initialized" and .dso_daddr == "data") == 64 and
        n(.symbol_daddr == "zeroed" and .dso_daddr == "data") == 128 and n(.dso_daddr == "[anon]") == 256' \
        -s dso_daddr,symbol_daddr -S touch
    equal "$(dotperf script -F addr,sym | grep -c ' zeroed touch')" 128
    record -- true
    run -1 dotperf report -s symbol_daddr
    contains "$output" "record with -d"
}

@test "-F and -c set the rate" {
    need_events
    record -e cpu-clock -F 500 -- "$PROGRAMS/split" 200
    report_has '.events[0].period == total * 2000000 and total > 70'
    record -e cpu-clock -c 500000 -- "$PROGRAMS/split" 200
    report_has '.events[0].period == total * 500000 and total > 280'
    run -0 dotperf record -F 999999999 -- true
    contains "$output" perf_event_max_sample_rate
}

@test "-k chooses the clock" {
    need_events
    record -k CLOCK_REALTIME -- "$PROGRAMS/split" 20
    seconds=$(dotperf script -F time | awk -F. 'END {print $1}')
    ((seconds > $(date +%s) - 60))
    record -k none -- "$PROGRAMS/split" 100
    rm .perf/summary
    report_has 'n(.symbol == "hot") > 100'
    jq -e '.clock.name == "perf"' .perf/features
}

@test "--no-inherit leaves children out" {
    need_events
    record --no-inherit -- sh -c "$PROGRAMS/split 50; true"
    report_has 'n(.comm == "split") == 0'
    record -- sh -c "$PROGRAMS/split 50; true"
    report_has 'n(.comm == "split") > 100'
}

@test "--switch-events and the other records show in script" {
    need_events
    record --switch-events -- sh -c 'sleep 0.02; true'
    run dotperf script --show-switch-events --show-task-events --show-mmap-events
    for line in 'PERF_RECORD_SWITCH OUT' 'PERF_RECORD_SWITCH IN' 'PERF_RECORD_COMM exec: sleep:' 'PERF_RECORD_FORK(' \
        'PERF_RECORD_EXIT(' ']: r-xp '; do
        contains "$output" "$line"
    done
    lacks "$(dotperf script)" PERF_RECORD
}

@test "a misspelt event gets the nearest names" {
    run -2 dotperf record -e cpu-clok -- true
    contains "$output" "did you mean cpu-clock"
    need_mounts
    run -2 traced dotperf record -e sched:sched_swich -- true
    contains "$output" "did you mean sched:sched_switch"
    run -125 unshare -m sh -c 'umount -a -t tracefs,debugfs; setpriv --bounding-set=-sys_admin dotperf record -e sched:sched_switch -- true'
    contains "$output" "mount -t tracefs"
}

@test "perf's own flags are accepted" {
    need_events
    record -B -N --no-bpf-event --sample-cpu --call-graph fp -- "$PROGRAMS/split" 50
    report_has 'under(.symbol == "main") > 100'
    equal "$(dotperf record --help | grep -cE -- '--(no-buildid|no-buildid-cache|no-bpf-event|sample-cpu) +no-op')" 4
}
