#!/usr/bin/env bats
# Processes and names that cannot be seen as usual: the result is right, or it says why not.
# shellcheck disable=SC2016

load helpers

need_pid_namespace() {
    need_root
    unshare -pf --mount-proc true || skip "it may not make a PID namespace"
}

need_jit() {
    need_root
    [ "$(uname -m)" = x86_64 ] || skip "the generated code is x86-64"
    unset SUDO_UID
}

need_setuid() {
    need_nobody
    cp "$(command -v id)" id
    chmod u+s id
    [ "$(as_nobody ./id -u)" = 0 ] || skip "setuid has no effect here"
}

# says CODE TEXT [OPTIONS]
says() {
    report_has "any(.warnings[]; .code == \"$1\" and (.message | contains(\"$2\")))" "${@:3}"
}

@test "what needs /proc is refused where that is another namespace's, and the advice works" {
    need_pid_namespace
    for command in "record -p 1" "record -t 1" "record -a" "record --overwrite" "stat -p 1"; do
        # shellcheck disable=SC2086
        run ! unshare -pf dotperf $command -e cpu-clock -- true
        contains "$output" "another PID namespace"
        contains "$output" "unshare --mount-proc"
    done
    [ ! -e .perf ]
    unshare -pf dotperf stat -a -e cpu-clock -- true
    unshare -pf sh -c 'yes >/dev/null & until [ "$(unshare --mount-proc cat /proc/$!/comm)" = yes ]; do :; done
        unshare --mount-proc dotperf record -q -e cpu-clock -p $! --duration 0.3'
    report_has 'total > 0 and n(.comm == "yes") == total'
}

@test "a command is named right where /proc is another namespace's" {
    need_pid_namespace
    cp "$PROGRAMS/split" gone
    unshare -pf dotperf record -q -e cpu-clock:u -- ./gone
    rm gone
    report_has 'total > 30 and n(.comm == "gone") == total and .warnings == []'
    [ ! -s .perf/tasks.trace ]
}

@test "a program that the kernel stops recording is named, as the command or as a descendant" {
    need_setuid
    install -m 4755 split setuid
    install -m 2755 split setgid
    install -m 711 split unreadable
    run -0 as_nobody ./dotperf record -q -e cpu-clock -- ./setuid
    contains "$output" "warning: 1 process (setuid)"
    says tasks-detached "1 process (setuid)"
    info_has '.complete == false and any(.warnings[]; .code == "tasks-detached")'
    dotperf verify
    run -0 as_nobody ./dotperf record -q -e cpu-clock -- sh -c './setgid; sh -c "./unreadable; :"; ./split'
    contains "$output" "2 processes ("
    says tasks-detached "2 processes (setgid, unreadable)"
}

@test "so is one with capabilities" {
    need_setuid
    python3 -c 'import os, struct
os.setxattr("split", "security.capability", struct.pack("<5I", 0x2000001, 1 << 13, 0, 0, 0))' ||
        skip "this file system has no capabilities"
    as_nobody ./dotperf record -q -e cpu-clock -- sh -c './split; :'
    says tasks-detached "1 process (split)"
}

@test "whole CPUs include a setuid program, and one that gains nothing is recorded as usual" {
    need_setuid
    chmod u+s split
    run -0 record -e cpu-clock -a -- setpriv --reuid=65534 ./split
    lacks "$output" warning
    report_has 'n(.dso == "split") > 30 and (warns("tasks-detached") | not)'
    run -0 record -e cpu-clock -- sh -c './split; for i in $(seq 100); do /bin/true; done'
    lacks "$output" warning
    info_has '.complete'
}

@test "each flight snapshot has the JIT map of a running process, as far as it has grown" {
    need_jit
    mkfifo gate
    start_recorder -e cpu-clock:u --overwrite -- python3 -c 'import mmap, os
code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 7)
with open(f"/tmp/perf-{os.getpid()}.map", "w", 1) as log, open("gate") as gate:
    for name in gate:
        log.write("1000 10 " + name)
        os.symlink(log.name, name.strip())
    os.unlink(log.name)'
    exec 5>gate
    for n in 1 2; do
        echo "name$n" >&5
        eventually test -L "name$n"
        kill -USR2 "$RECORDER"
        eventually test -s ".perf.$n/summary"
    done
    exec 5>&-
    wait "$RECORDER"
    equal "$(cat .perf.1/jit/*.map)" "1000 10 name1"
    equal "$(cat .perf.2/jit/*.map)" $'1000 10 name1\n1000 10 name2'
    cmp .perf/jit/*.map .perf.2/jit/*.map
    dotperf verify -i .perf.1
}

@test "neither the keeper nor a report takes another user's map" {
    need_jit
    map=$(record -e cpu-clock:u -- sh -c 'map=/tmp/perf-$$.map; rm -f $map
        setpriv --reuid=65534 mv "$(setpriv --reuid=65534 mktemp)" $map; exec "$0" map' "$PROGRAMS/jit" 2>/dev/null) ||
        [ "$(cat /proc/sys/fs/protected_regular)" = 0 ] || skip "fs.protected_regular stops the program itself"
    [ ! -e .perf/jit ]
    info_has 'any(.not_kept[]; .reason | contains("another user"))'
    says jit-log-unused "$map is not used, as it belongs to another user"
    report_has 'n(.symbol == "first") == 0'
    report_has 'n(.symbol == "first") > 30 and (warns("jit-log-unused") | not)' --symfs /
    run -0 dotperf archive -o run.tar
    contains "$output" "belongs to another user"
    rm "$map"
    says jit-log-unused "was not kept, as it belongs to another user"
}

@test "a map that is a link, stale or oversized is called so" {
    need_jit
    map=$(record -e cpu-clock:u --keep-objects=none -- "$PROGRAMS/jit" map)
    mkdir -p root/tmp
    mv "$map" "root$map"
    ln -s "$PWD/root$map" "$map"
    says jit-log-unused "it is a link"
    rm "$map"
    touch -d '1 hour ago' "$map"
    says jit-log-unused "older than its process"
    truncate -s 3G "$map"
    says jit-log-unused "larger than the limit of 2 GiB"
    mkdir .perf/jit
    mv "$map" .perf/jit
    says jit-log-unused "larger than the limit of 2 GiB"
    report_has 'n(.symbol == "first") > 30 and (warns("jit-log-unused") | not)' --symfs root
}

@test "an oversized kallsyms is called so" {
    need_root
    grep -q '^0*[1-9a-f]' /proc/kallsyms || skip "the kernel hides its symbols"
    record -e cpu-clock -- dd if=/dev/zero of=/dev/null bs=1M count=2000 status=none
    grep -i ' [tw] ' .perf/kernel/kallsyms >code
    truncate -s 300M .perf/kernel/kallsyms
    jq 'del(.files)' .perf/summary >summary
    mv summary .perf/summary
    says kallsyms-oversized "larger than the limit of 256 MiB"
    report_has 'warns("kallsyms-missing") | not'
    run ! dotperf report --kallsyms .perf/kernel/kallsyms
    contains "$output" "larger than the limit of 256 MiB; give --kallsyms a copy"
    report_has '(warns("kallsyms-oversized") or warns("kallsyms-missing")) | not' --kallsyms code
}

@test "a script whose interpreter is missing is not blamed on PATH" {
    need_events
    printf '#!/bin/sh\r\n' >script
    chmod +x script
    run -127 record -e cpu-clock:u -- ./script
    contains "$output" "check its #! line"
}

@test "advice on a failed write follows its cause" {
    need_events
    record -e cpu-clock:u -- "$PROGRAMS/split" >/dev/null
    run ! dotperf archive -o /dev/full
    contains "$output" "free some space"
    run ! bash -c 'trap "" XFSZ; ulimit -f 1; exec dotperf archive -o run.tar'
    contains "$output" "ulimit -f"
    run ! env TMPDIR=absent dotperf archive -o -
    contains "$output" "a directory that you can write to"
}
