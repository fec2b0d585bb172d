#!/usr/bin/env bats
# Grouping and weighing by what each sample holds: fields, payloads, time and cgroups.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr

load intervals

record_writes() {
    need_source syscalls/sys_enter_write
    record -e syscalls:sys_enter_write -- sh -c 'dd if=/dev/zero of=/dev/null bs=100 count=30 status=none
        sleep 0.3; dd if=/dev/zero of=/dev/null bs=5000 count=2 status=none'
}

@test "a field is a key, with or without its prefix, and a weight" {
    record_writes
    for key in count field:count; do
        report_has '[.events[0].rows[] | [.count, .samples]] == [[100, 30], [5000, 2]]' -s $key
    done
    report_has '[.events[0].rows[] | [.count, .period]] == [[5000, 10000], [100, 3000]]' -s count --weight count
    report_has '.events[0].rows | length == 2 and (.[0].trace | test("count: 0x0*64"))' -s trace
    run -2 dotperf report -s cuont
    contains "$output" "did you mean count"
    run -2 dotperf report -s field:absent
    contains "$output" "fd, buf, count"
}

@test "a tracepoint's report shows its payload on a terminal, and keeps its columns in a pipe" {
    record_writes
    need script
    contains "$(script -qec 'stty cols 200; dotperf report --stdio --no-pager' /dev/null)" "fd: 0x00000001"
    contains "$(dotperf report)" "Shared Object"
}

@test "time is a key, in steps of --time-quantum" {
    record_writes
    report_has '.events[0].rows | length >= 2 and all(.time * 10 | . - round | fabs < 1e-3)' -s time
    report_has '.events[0].rows | length == 1 and .[0].time == 0' -s time --time-quantum 100000000s
    run -2 dotperf report --time-quantum 1s
}

@test "cgroup is a key" {
    need_root
    local own
    own=$(sed -n 's/^[0-9]*:[^:]*perf_event[^:]*://p' /proc/self/cgroup)
    record --all-cgroups -- "$PROGRAMS/split" 50
    report_has "n(.cgroup == \"${own:-$(sed -n 's/^0:://p' /proc/self/cgroup)}\") == total and total > 0" -s cgroup
    record -- true
    run -1 dotperf report -s cgroup
    contains "$output" "record with --all-cgroups"
}
