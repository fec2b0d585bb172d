#!/usr/bin/env bats
# Waits, system calls and requests to disks, in known numbers and of known lengths.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr

load intervals

@test "a wait has its system call, its function, its lock and its waker" {
    need_source raw_syscalls/sys_enter
    record_whole -g --sched --syscalls -- "$PROGRAMS/relay"
    latency_has '[.events[].name] == ["off-cpu", "runnable", "syscall"] and
        (ms(.state == "blocked" and .syscall == "clock_nanosleep" and .caller == "rest" and .waker == "[interrupt]") | near(150)) and
        ms(.syscall == "wait4" and .caller == "main" and .waker == "carrier") > 280 and
        ms(.syscall == "futex" and .caller == "run_rester" and .waker == "relay") > 100'
    latency_has 'ms(.lock == "baton") > 100' -e off-cpu -s lock
    run -0 --separate-stderr dotperf latency -e off-cpu -c rester --hist --slowest 2
    contains "$output" " rest (relay)"
    contains "$output" "134 ms ..   268 ms"
    contains "$(dotperf script -e off-cpu -G)" "syscall=wait4 waker=carrier"
    dotperf script -e syscall --json >/dev/null
    dotperf export --format pprof -e off-cpu -o waits.pb.gz
    dotperf html -e wall -o wall.html
}

@test "a wait keeps its lock when its stack is unwound while recording" {
    need_sched
    # A recorder that stalls leaves dumps for the report to unwind.
    for _ in 1 2 3 4; do
        record_whole --call-graph unwind --sched -- "$PROGRAMS/relay"
        if info_has '.stack_dumps < 5'; then break; fi
    done
    latency_has 'ms(.lock == "baton" and .caller == "run_rester") > 0' -e off-cpu -s lock,caller
    info_has '.stack_dumps < 5'
}

@test "system calls are counted exactly, with their errors, and percentiles are within 1%" {
    need_source raw_syscalls/sys_enter
    record -g --syscalls -- sh -c '"$0" calls 5000; cat absent 2>/dev/null; true' "$PROGRAMS/traffic"
    latency_has 'n(.syscall == "getppid" and .caller == "ask") == 5000' -s syscall,caller
    latency_has 'rows(.syscall == "openat" and .errno == "ENOENT")[0] | .count > 0 and .errors == .count' -s syscall,errno -c cat
    dotperf script -e syscall -G -c traffic -F period,trace | awk '/=getppid/ { print $1 }' | sort -n >sorted
    latency_has "rows(.syscall == \"getppid\")[0] | (.p50_ns / $(sed -n 2500p sorted) - 1 | fabs) <= 0.01 and
        (.p99_ns / $(sed -n 4950p sorted) - 1 | fabs) <= 0.01 and .max_ns == $(tail -n 1 sorted) and
        .total_ns == $(awk '{ sum += $1 } END { print sum }' sorted)" -c traffic
}

@test "a 32-bit program's calls have their own names" {
    need_source raw_syscalls/sys_enter
    cc -m32 -idirafter /usr/include/x86_64-linux-gnu "${CFLAGS[@]}" -o narrow "$SOURCES/traffic.c" 2>/dev/null && ./narrow calls 1 || skip "it cannot build or run 32-bit programs"
    record --syscalls -- sh -c 'exec ./narrow calls 100'
    latency_has 'n(.syscall == "getppid") == 100 and n(.syscall == "mmap2") > 0 and n(.syscall == "semget") == 0' -c narrow
    latency_has 'rows(.syscall == "execve")[0].count == 1'
}

@test "a sleep that is stopped and goes on keeps its name" {
    need_source raw_syscalls/sys_enter
    record --syscalls -- sh -c 'sleep 0.6 & sleep 0.3; kill -STOP $!; sleep 0.05; kill -CONT $!; wait'
    latency_has 'n(.syscall == "clock_nanosleep") == 4 and n(.syscall == "restart_syscall") == 0 and
        n(.errno == "ERESTART_RESTARTBLOCK") == 1' -s syscall,errno
}

@test "a call that began earlier or outlasts the recording is cut, and a waker outside the target is named" {
    need_source raw_syscalls/sys_enter
    mkfifo gate
    cp "$(command -v tee)" outsider
    start sh -c 'read -r _ <gate; exec sleep 100'
    local target=$LAST
    eventually grep -q ') S ' "/proc/$target/stat"
    start_recorder --sched --syscalls -p "$target"
    sleep 0.3
    (sleep 0.1 && echo) | ./outsider gate >/dev/null
    eventually grep -q '(sleep) S ' "/proc/$target/stat"
    sleep 0.2
    kill -INT "$RECORDER" && wait "$RECORDER"
    latency_has 'ms(.syscall == "openat" and .cut == "start") > 200 and ms(.syscall == "clock_nanosleep" and .cut == "end") > 150' \
        -e syscall -s syscall,cut
    latency_has "n(.waker == \"outsider\") >= 1 and n(.pid != $target) == 0" -e off-cpu -s pid,waker
}

@test "after lost records an interval is dropped and counted, and none is joined to a later end" {
    need_source raw_syscalls/sys_enter
    mkfifo gate
    start_recorder -m 4 --syscalls -- sh -c 'read -r _ <gate; "$0" calls 20000; touch flooded; sleep 0.5; "$0" calls 10' "$PROGRAMS/traffic"
    kill -STOP "$RECORDER"
    release
    eventually test -e flooded
    sleep 0.2
    kill -CONT "$RECORDER" && wait "$RECORDER"
    latency_has 'warns("intervals-dropped") and n(.syscall == "getppid") < 20000 and
        all(rows(.syscall == "getppid")[]; .max_ns < 1e8)'
    run -0 --separate-stderr dotperf trace -s
    contains "$stderr" "some intervals are left out"
}

@test "deadlocked threads have their waits, stacks and locks, and are not stopped" {
    need_root
    local program options
    for program in hung hung-bare; do
        start "$PROGRAMS/$program" >ready
        eventually test -s ready
        sleep 0.2
        local switches
        switches=$(cat "/proc/$LAST"/task/*/status | grep ctxt_switches)
        record --off-cpu -p "$LAST" --duration 0.3
        equal "$(cat "/proc/$LAST"/task/*/status | grep ctxt_switches)" "$switches"
        latency_has '(warns("no-samples") | not) and n(true) == 5 and
            ms(.comm == "left" and .caller == "take_second" and .lock == "second_lock" and .syscall == "futex") > 250 and
            ms(.comm == "right" and .caller == "take_first" and .lock == "first_lock") > 250 and
            ms(.comm == "reader" and .caller == "read_nothing" and .syscall == "read") > 250' -s comm,caller,lock,syscall
        rm ready
    done
    options=(-e off-cpu -c left)
    stacks_are 100 'run_left;take_second;.*futex.*;\[already waiting\]$' "${options[@]}"
}

@test "without root, --sched gives the waits, and says what is missing" {
    need_nobody
    cp "$PROGRAMS/waits" .
    run -0 --separate-stderr as_nobody ./dotperf record --sched --syscalls -- ./waits
    contains "$stderr" "no wakers or critical path, and nothing for --syscalls"
    latency_has 'ms(.comm == "waits" and .state == "blocked") | near(600)' -s comm,state
    run -125 as_nobody ./dotperf record --syscalls -- true
    contains "$output" "run as root"
}

@test "a missing tracefs is mounted where only the recorder sees it" {
    need_sched
    unshare -m sh -ec 'umount -q /sys/kernel/tracing /sys/kernel/debug/tracing /sys/kernel/debug || true
        dotperf record -q --sched -- grep -c tracefs /proc/self/mounts >inside || true
        grep -c tracefs /proc/self/mounts >after || true'
    equal "$(cat inside after)" $'0\n0'
    latency_has 'n(true) > 0' -e wall
}

@test "requests to a disk have their device, operation and size" {
    need_source block/block_rq_issue
    [ "$(stat -c %Hd .)" != 0 ] || skip "the temporary folder is on no disk"
    record -a -g --block-io -- "$PROGRAMS/traffic" sync 20
    latency_has 'n(.operation == "write" and (.device | test("^[0-9]+:[0-9]+$"))) >= 20'
    report_has '.events[0].period >= 20 * 4096' -e block-io -s operation --weight bytes
}

@test "latency says what to record where there are no intervals" {
    need_events
    record -- true
    run -1 dotperf latency
    contains "$output" "record with --off-cpu, --sched"
    run -1 dotperf report -e syscall
    contains "$output" "record with --syscalls"
}
