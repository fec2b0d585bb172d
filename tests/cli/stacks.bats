#!/usr/bin/env bats
# Stacks of programs that have no frame pointers.

load helpers

TOP='^frames;_start;.*;main;'

unwind() {
    need_events
    record -e cpu-clock:u --call-graph "dwarf${SIZE:+,$SIZE}" -- "$@"
}

@test "stacks are whole through realigned frames, threads and calls that never return" {
    unwind "$PROGRAMS/frames" plain
    stacks_are 90 "${TOP}middle;realigned;leaf;spin$"
    info_has '.stacks.complete > .samples * 0.98 and [.warnings[].code] - ["unresolved"] == []'
    unwind "$PROGRAMS/frames" thread
    stacks_are 90 ';thread_body;middle;realigned;leaf$' --no-inline
    info_has '.stacks.complete > .samples * 0.98'
    unwind "$PROGRAMS/frames" noreturn
    stacks_are 90 "${TOP}ends_in_call;never_returns;leaf$" --no-inline
}

@test "stacks go through a signal frame" {
    SIZE=32768 unwind "$PROGRAMS/frames" signal
    stacks_are 85 "${TOP}interrupted;[^;]+;handler;leaf$" --no-inline
}

@test "stacks go through PLT stubs, IFUNCs and the vdso, from every linker" {
    for linker in bfd lld mold; do
        need ld.$linker
        cc "${CFLAGS[@]}" -O2 -fomit-frame-pointer -fno-builtin -fuse-ld=$linker -pthread -o frames "$SOURCES/frames.c"
        unwind ./frames plt
        stacks_are 90 "${TOP}through_stub" --no-inline
        equal "$(grep '@plt' folded | grep -cvE '^frames;(_start|_dl_start_user|\[truncated\]|\[ld-)')" 0
    done
    unwind "$PROGRAMS/frames" vdso
    stacks_are 90 "${TOP}in_vdso" --no-inline
    report_has 'n(.dso == "[vdso]") > total / 5 and n(.dso == "[vdso]" and .symbol == "[unknown]") == 0'
}

# A stub is one jump, on which a timer may never stop.
@test "a sample inside a PLT stub has the stub's name and a whole stack, from every linker" {
    need_breakpoints code
    for linker in bfd lld mold; do
        need ld.$linker
        cc "${CFLAGS[@]}" -O2 -fomit-frame-pointer -fno-builtin -no-pie -fuse-ld=$linker -pthread -o frames "$SOURCES/frames.c"
        stub=$(objdump --disassemble=through_stub frames | awk '/<abs.plt>/ {print $(NF - 1); exit}')
        [ -n "$stub" ]
        record -e "mem:0x$stub:x:u" -c 1000 --call-graph dwarf,2048 -- ./frames plt
        stacks_are 100 "${TOP}through_stub;abs@plt$" --no-inline
    done
}

@test ".debug_frame serves where there is no .eh_frame" {
    cc "${CFLAGS[@]}" -O2 -fomit-frame-pointer -fno-asynchronous-unwind-tables -pthread -o frames "$SOURCES/frames.c"
    unwind ./frames plain
    stacks_are 90 "${TOP}middle;realigned;leaf$" --no-inline
}

@test "a stack that is deeper than the dump is marked and counted, with the option that helps" {
    unwind "$PROGRAMS/frames" big
    stacks_are 90 '^frames;\[truncated\];under_big_frame;leaf$' --no-inline
    info_has '.stacks.truncated > .samples * 0.9 and (.warnings[] | select(.code == "stacks-truncated") | .message | test("unwind,65528"))'
    SIZE=32768 unwind "$PROGRAMS/frames" big
    stacks_are 90 "${TOP}under_big_frame;leaf$" --no-inline
}

@test "recursion is unwound to its depth, and counts once in children" {
    unwind "$PROGRAMS/recurse" 40
    stacks_are 90 ";main$(printf ';descend%.0s' {1..40});bottom$" --no-inline
    report_has 'under(.symbol == "descend") | . > 300'
    report_has 'under(.symbol == "descend") <= total'
}

@test "-g on a program without frame pointers gets one hint" {
    need_events
    record -g -e cpu-clock:u -- "$PROGRAMS/frames" plt
    report_has '[.warnings[] | select(.code == "stacks-broken") | .message | test("--call-graph unwind")] == [true]'
    record -g -e cpu-clock:u -- "$PROGRAMS/split" 100
    report_has 'warns("stacks-broken") | not'
}

@test "kernel frames sit on top of the unwound ones, for any number of threads" {
    need_root
    record --call-graph dwarf -- dd if=/dev/zero of=/dev/null bs=1 count=200000
    stacks_are 5 '__libc_start_main.*;(read|write);.*sys_(read|write)'
    for command in report script fold; do
        cmp <(dotperf $command -j1 2>&1) <(dotperf $command -j5 2>&1)
    done
}

@test "on a compiler, every frame that perf finds is ours too" {
    need_perf
    perf record -q -N --no-bpf-event -e cpu-clock:u -F 500 --call-graph dwarf,16384 -- \
        cc -O2 -D_GNU_SOURCE -I"$ROOT" -c "$ROOT/analyzer/cli/views/script.c" -o script.o
    read -r agreeing ours theirs < <(python3 -B "$ROOT/tests/cli/compare_stacks.py" perf.data)
    echo "$agreeing% agree; $ours and $theirs are whole"
    ((agreeing >= 97 && ours >= theirs && ours > 50))
}

@test "a file that cannot be read for unwinding, but can for its names, is told of" {
    need_events
    need strace
    cc "${CFLAGS[@]}" -fomit-frame-pointer -o recurse "$SOURCES/recurse.c"
    record --call-graph dwarf -e cpu-clock:u --keep-objects none -- ./recurse 10 100
    report_has 'warns("stacks-incomplete") | not'
    ASAN_OPTIONS=detect_leaks=0 strace -o calls -P "$PWD/recurse" -e trace=openat -e inject=openat:error=EIO:when=1 \
        dotperf report -j1 --json >report.json
    holds 'any(.warnings[]; .code == "stacks-incomplete" and (.message | test("/recurse could not")))' report.json
}
