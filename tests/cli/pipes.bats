#!/usr/bin/env bats
# Recordings on their way out: our stream form, and perf.data for other tools.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr; inner shells expand their own words

load helpers

@test "record -o - touches no disk, and the workload's output goes to stderr" {
    need_events
    mkdir here
    (cd here && record -g -o - -- sh -c 'echo hello; exec "$0" 100' "$PROGRAMS/split") >stream 2>errors
    equal "$(ls -A here)$(cat errors)" hello
    report_has 'under(.symbol == "work") > 200 and [.warnings[].code] - ["unresolved"] == []' -i stream
    info_has '.format == "dotperf" and .complete' -i stream
}

@test "a stream carries kallsyms and identities, through a pipe" {
    need_root
    report_has 'n(.dso == "[kernel.kallsyms]" and .symbol != "[unknown]") > 20 and all(.events[0].rows[] | select(.dso == "dd"); .build_id)' \
        -i - < <(record -a --no-buildid-mmap -o - -- dd if=/dev/zero of=/dev/null bs=1 count=300000)
}

@test "a stream in format 1 still gives its report" {
    dotperf report -i "$ROOT/tests/data/format1/stream" --debug-dir "$ROOT/tests/data/format1/recording/objects" 2>&1 |
        diff - "$ROOT/tests/data/format1/stream.txt"
}

@test "a cut stream gives what arrived" {
    need_events
    record -e cpu-clock:u -o - -- "$PROGRAMS/split" 800 >stream
    head -c $(($(stat -c %s stream) * 2 / 3)) stream >part
    report_has 'warns("interrupted") and n(.symbol | test("hot")) > 500' -i part
    echo 'Connection to the switch closed.' >>stream
    report_has 'total > 2000 and warns("stream-damaged")' -i stream
    head -c 30 stream >part
    run -1 dotperf report -i part
}

@test "a terminal is refused, and a reader that goes away ends the capture" {
    need_events
    need script
    run -2 script -qec 'dotperf record -o - -- true' /dev/null </dev/null
    contains "$output" "is a terminal"
    run -125 bash -c 'set -o pipefail; dotperf record -e cpu-clock:u -o - -- "$0" 600 | head -c 100 >/dev/null' "$PROGRAMS/split"
    contains "$output" "Broken pipe"
}

@test "perf reads an export with the same counts and names, as a file and as a pipe" {
    need_perf
    record -g -e cpu-clock,page-faults -- "$PROGRAMS/tasks" fork >/dev/null
    dotperf export --format perf -o perf.data
    equal "$(stat -c %a perf.data)" 600
    fields=(-G -F 'comm,pid,tid,cpu,time,period,event' --ns --dsos 'libalpha.so,libbeta.so,tasks')
    dotperf script "${fields[@]}" >expected
    perf script "${fields[@]}" | diff - expected
    dotperf export --format perf -o - | perf script -i - "${fields[@]}" | diff - expected
    equal "$(perf script -G -F ip,sym | grep -cE ' (alpha|beta|named)$')" "$(dotperf script -S alpha,beta,named -F tid | wc -l)"
    contains "$(perf buildid-list)" "$PROGRAMS/libalpha.so"
    contains "$(perf report --header-only -I)" "CPU 0: Core ID"
    diff <(dotperf script -F +cpu -i .perf) <(dotperf script -i perf.data)
}

@test "an export keeps running tasks, kernel names, tracepoints and loss" {
    need_mounts
    need_perf
    start "$PROGRAMS/split" 60000
    traced dotperf record -q -a -e cpu-clock,syscalls:sys_enter_close -- dd if=/dev/zero of=/dev/null bs=1 count=300000
    dotperf export --format perf -o perf.data
    perf script -F comm,ip,sym >theirs
    grep -q 'split .* hot$' theirs
    grep -qE ' (do_syscall_64|vfs_read|vfs_write)$' theirs
    diff <(perf script | grep -o 'sys_enter_close.*') <(dotperf script | grep -o 'sys_enter_close.*')
    dotperf export --format perf -o - | perf script -i - | grep 'sys_enter_close: fd: 0x'
    traced dotperf record -q -m 2 -e syscalls:sys_enter_getuid -- "$PROGRAMS/counts" 10000 stall
    dotperf export --format perf -o perf.data
    info_has '.samples + .lost == 20000' -i perf.data
}

@test "samply reads an export" {
    need_events
    need samply
    record -g -e cpu-clock -- "$PROGRAMS/split" 100
    dotperf export --format perf -o perf.data
    samply import --save-only -o profile.json perf.data
    info_has ".samples == $(jq '[.threads[].samples.length] | add' profile.json)"
    holds 'any(.libs[]; .name == "split") and any(.threads[]; .name == "split")' profile.json
}

@test "export honours the filters, and never harms its input" {
    synthesize ties .perf
    dotperf export --format perf --cpu 2 -o perf.data
    report_has 'total == 10000 and n(.cpu == 2 and .core == 1) == total' -i perf.data -s cpu,core
    run -2 dotperf export --format perf -i perf.data -o ./perf.data
    run -2 dotperf export --format perf -o .perf/features
    run -2 dotperf export --format perf
    run -1 dotperf export --format perf -o /dev/full
    equal "$(ls -A)" $'.perf\nperf.data\nreport.err\nreport.json'
}
