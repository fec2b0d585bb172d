#!/usr/bin/env bats
# Code that is generated, or moved, while the program runs.

load helpers

need_x86() {
    need_events
    [ "$(uname -m)" = x86_64 ] || skip "the generated code is x86-64"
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
