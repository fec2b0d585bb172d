#!/usr/bin/env bats
# Code that is generated, or moved, while the program runs.

load helpers

need_x86() {
    need_events
    [ "$(uname -m)" = x86_64 ] || skip "the generated code is x86-64"
}

# A record of an unknown kind makes the dump one that is indexed, and not kept in memory.
large_dump_says_the_same() {
    local dumps=(.perf/jit/jit-*.dump)
    dotperf fold >small.folded
    { printf 'c\0\0\0\0\0\0\1' && head -c $(((16 << 20) - 8)) /dev/zero; } >>"${dumps[0]}"
    dotperf fold | cmp - small.folded
}

@test "a perf map names generated code, and unwinding goes on through it" {
    need_x86
    rm "$(record -e cpu-clock:u --call-graph dwarf -- "$PROGRAMS/jit" map)"
    stacks_are 20 '^first;_start;.*;main;enter;first;called_back$' --no-inline
    stacks_are 5 '^first;_start;.*;main;enter;first$' --no-inline
    report_has 'n(.dso == "[jit]" and .symbol == "first") > 30 and [.warnings[].code] - ["unresolved"] == []'
    cp report.json expected.json
    sed -i 's/^/0x/; s/$/\r\n/' .perf/jit/perf-*.map
    dotperf report --json | cmp - expected.json
}

@test "a map that was not kept is read in place, but not one from an earlier process" {
    need_x86
    map=$(record -e cpu-clock:u --keep-objects=none -- "$PROGRAMS/jit" map)
    report_has 'n(.symbol == "first") > 30'
    touch -d '1 hour ago' "$map"
    report_has 'n(.symbol == "first") == 0 and warns("unresolved")'
    rm "$map"
}

@test "a map in a PID namespace with its own /tmp" {
    need_x86
    need_mounts
    # shellcheck disable=SC2016
    record -e cpu-clock:u -- unshare -mpf sh -c 'exec 4<"$0"; mount -t tmpfs none /tmp; exec /proc/self/fd/4 map' "$PROGRAMS/jit"
    report_has 'n(.dso == "[jit]" and .symbol == "first") > 30'
}

@test "a jitdump names replaced code by time, after 100,000 other entries" {
    need_x86
    rm "$(record -e cpu-clock:u -- "$PROGRAMS/jit" dump 100000)"
    report_has 'n(.dso == "[jit]" and .comm == "first") > 30 and n(.dso == "[jit]" and .comm == "second") > 30 and
        n(.dso == "[jit]" and .comm != .symbol) == 0'
    large_dump_says_the_same
}

# Each of these threads was sampled in the code of its name, and no thread in any other.
named_as_their_threads() {
    local name
    for name in "$@"; do
        report_has "n(.dso == \"[jit]\" and .comm == \"$name\") > 30 and n(.dso == \"[jit]\" and .comm != .symbol) == 0" ||
            return
    done
}

archive_says_the_same() {
    dotperf archive -o packed.tar.zst
    cmp <(dotperf fold) <(dotperf fold -i packed.tar.zst)
}

@test "each address is named by the log that has it, also after the dump was cut" {
    need_x86
    for method in dwarf unwind; do
        record -e cpu-clock:u --call-graph $method -- "$PROGRAMS/jit" both | xargs rm
        named_as_their_threads first second third
    done
    archive_says_the_same
}

@test "a forked process has the code that its ancestors generated before the fork" {
    need_x86
    for method in dwarf unwind; do
        record -e cpu-clock:u --call-graph $method -- "$PROGRAMS/jit" inherit | xargs rm
        named_as_their_threads first second
        report_has 'n(.comm == "nameless" and .dso == "[anon]") > 30'
    done
    archive_says_the_same
}

# record_reuse map|dump OPTIONS...
record_reuse() {
    unshare -pf --mount-proc dotperf record -q -e cpu-clock:u "${@:2}" -- "$PROGRAMS/jit" reuse "$1"
}

@test "two processes that get one PID each have their own log" {
    need_x86
    need_mounts
    unshare -pf --mount-proc sh -c 'echo 9 >/proc/sys/kernel/ns_last_pid' || skip "it may not choose a PID"
    KEPT_LOG=.perf/jit/perf-500.map record_reuse map --call-graph unwind | xargs rm -f
    named_as_their_threads first second
    KEPT_LOG=.perf/jit/jit-500.dump record_reuse dump --call-graph dwarf | xargs rm -f
    named_as_their_threads first second
    archive_says_the_same
    # Of logs that were not kept, only the last is left.
    record_reuse dump --keep-objects=none
    named_as_their_threads second
    report_has 'n(.comm == "first" and .dso == "[anon]") > 30'
}

@test "a perf map names code in a file that is no ELF, whether that is still there or not" {
    need_x86
    for path in "" code.dll; do
        for method in dwarf unwind; do
            rm "$(record -e cpu-clock:u --call-graph $method -- "$PROGRAMS/jit" file "$path")"
            stacks_are 90 '^first;_start;.*;main;enter;first(;called_back)?$' --no-inline
        done
    done
    rm code.dll
    named_as_their_threads first
    report_has '[.warnings[].code] - ["unresolved"] == []'
}

@test "code without a frame is unwound by the table in its jitdump" {
    need_x86
    for method in dwarf unwind; do
        record -e cpu-clock:u --call-graph $method -- "$PROGRAMS/jit" tables
        stacks_are 20 '^first;_start;.*;main;enter;first;called_back$' --no-inline
        stacks_are 90 '^first;_start;.*;main;enter;first(;called_back)?$' --no-inline
    done
    large_dump_says_the_same
}

@test "Python's trampoline is unwound without a table or a frame pointer" {
    need_x86
    cp "$PROGRAMS/jit" python3.12
    for method in dwarf "unwind --keep-dumps all"; do
        # shellcheck disable=SC2086
        rm "$(record -e cpu-clock:u --call-graph $method -- ./python3.12 trampoline)"
        stacks_are 90 ';_start;.*;main;py::first:a.py;called_back$' --no-inline
    done
    cmp <(dotperf script) <(dotperf script --from-dumps)
}

@test "node, by map and by jitdump" {
    need_events
    need node
    echo 'function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }
        for (const end = process.cpuUsage().user + 4e5; process.cpuUsage().user < end;) fib(20)
        console.log(process.pid)' >fib.js
    for flag in --perf-basic-prof --perf-prof; do
        pid=$(record -e cpu-clock:u --call-graph dwarf,16384 -- node $flag fib.js)
        rm -f "/tmp/perf-$pid.map" jit-*.dump
        stacks_are 30 '^node;_start;.*node::Start.*fib[^;]*fib.js[^;]*$'
    done
}

@test "Java" {
    need_events
    need java javac
    echo 'class Fib { static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
        public static void main(String[] a) { for (int i = 0; i < 100; i++) fib(32);
        System.out.println(ProcessHandle.current().pid()); } }' >Fib.java
    javac Fib.java
    options=(-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit)
    java "${options[@]}" -XX:-DumpPerfMapAtExit -version || skip "this Java writes no perf map"
    pid=$(record -e cpu-clock:u --call-graph dwarf -- java "${options[@]}" Fib)
    rm "/tmp/perf-$pid.map"
    stacks_are 50 'JavaCalls::call_helper.*Fib[.:]+fib[^;]*$'
}

moved_text_is_named() {
    report_has 'n(.comm == "program" and .dso == "moved" and .symbol == "relocated") > 300 and
        n(.comm == "library" and .dso == "[anon]") > 300 and n(.symbol == "alpha") == 0'
}

@test "the program's text keeps its names on anonymous pages, and a library's does not" {
    need_events
    export LIBRARY=$PROGRAMS/libalpha.so
    record -e cpu-clock:u -- "$PROGRAMS/moved"
    moved_text_is_named
    rm -r .perf
    mkfifo gate
    start "$PROGRAMS/moved" gate >held
    eventually grep -q ready held
    start_recorder -e cpu-clock:u -p "$LAST"
    release
    wait "$RECORDER"
    moved_text_is_named
}

@test "a log too large to keep in memory names the same code, in any order, in place and from an archive" {
    local kind
    for kind in dump map; do
        rm -rf .perf packed.tar.zst
        # So many scattered lines need more than one batch of the index.
        python3 -B "$BATS_TEST_DIRNAME/synthesize_code.py" jit .perf "$kind" 17000000 50 1000003 24
        report_has 'n(.dso == "[jit]") == 50 and n((.symbol | split("_")[1] | tonumber) == .period) == 50'
    done
    archive_says_the_same
    TMPDIR=/no/such/folder dotperf report --json | cmp - report.json
    mkdir -p root/tmp
    mv .perf/jit/perf-7.map root/tmp
    cmp <(dotperf fold --symfs root) <(dotperf fold -i packed.tar.zst)
}
