#!/usr/bin/env bats
# Stacks that CFI alone does not explain: assembly, musl, Go, coroutines and 32-bit programs.

load helpers

# build COMPILER...: as ./odd
build() {
    need_events
    [ "$(uname -m)" = x86_64 ] || skip "it needs x86-64"
    "$@" "${CFLAGS[@]}" -fno-builtin -pthread -o odd "$SOURCES/odd_stacks.c"
}

# unwinds_to PATTERN COMMAND...: in the recorder and in the analyzer alike.
unwinds_to() {
    record -e cpu-clock:u -F 2000 --call-graph unwind,16384 --keep-dumps all -- "${@:2}"
    cmp <(dotperf script 2>/dev/null) <(dotperf script --from-dumps 2>/dev/null)
    stacks_are "${PERCENT:-90}" "$1" --no-inline
}

# The same, and they count as whole.
is_whole() {
    unwinds_to "$@"
    info_has '.stacks.complete > .samples * 0.97 and all(.warnings[]; .code | test("stacks|callers") | not)'
}

build_go() {
    need_events
    need go
    [ "$(uname -m)" = x86_64 ] || skip "it needs x86-64"
    GOCACHE=$BATS_FILE_TMPDIR/go go build "$@" -o odd "$SOURCES/goroutines.go"
}

# What `record` says on a terminal.
said() {
    script -qec "dotperf record -e cpu-clock:u $*" /dev/null </dev/null
}

@test "assembly with no CFI has its true callers" {
    build cc
    is_whole '^odd;_start;.*;main;repeat;frameless$' ./odd frameless
    is_whole '^odd;_start;.*;main;repeat;pushing(;frameless)?$' ./odd pushing
    stacks_are 10 ';pushing;frameless$'
    is_whole '^odd;_start;.*;main;repeat;threading$' ./odd threading
    record -e cpu-clock:u --call-graph dwarf -- ./odd frameless
    stacks_are 90 '^odd;_start;.*;main;repeat;frameless$' --no-inline
}

@test "a stack that stops in hand-written code is not complete" {
    build cc
    for scenario in dispatching misdescribed; do
        unwinds_to "^odd;\[unknown\];$scenario$" ./odd $scenario
        info_has '.stacks.complete < .samples * 0.1 and any(.warnings[]; .code == "stacks-broken")'
    done
}

@test "a coroutine's stack and a signal handler's own are whole" {
    build cc
    is_whole '^odd;[^;]+;body;leaf$' ./odd coroutine
    is_whole '^odd;[^;]+;handler;body;leaf$' ./odd altstack
}

@test "stacks are whole through musl, linked either way" {
    need musl-gcc
    for linking in -pie -static; do
        build musl-gcc $linking
        is_whole '^odd;[^;]+;main;repeat;measure;strlen$' ./odd measure
        is_whole '^odd;[^;]+;main;repeat;sort;qsort.*;compare$' ./odd sort
        is_whole '^odd;[^;]+;thread_body;body;leaf$' ./odd thread
        is_whole '^odd;[^;]+;main;interrupted;[^;]+;handler;body;leaf$' ./odd signal
    done
}

@test "the stacks of goroutines and of Go's collector are whole, stripped or not" {
    build_go
    is_whole '^odd;runtime.goexit[^;]*;main.main.func1;main.middle;main.leaf$' ./odd
    PERCENT=5 is_whole ';runtime.gcDrain' ./odd garbage
    build_go -ldflags='-s -w'
    is_whole '^odd;[^;]+;[^;]+;[^;]+;[^;]+$' ./odd
    PERCENT=5 is_whole '^odd;[^;]+;[^;]+;[^;]+;[^;]+$' ./odd garbage
}

@test "a 32-bit program unwinds through libc, the vdso and signal frames" {
    [ -e /usr/lib32/crt1.o ] || skip "libc6-dev-i386 is not installed"
    build cc -m32 -idirafter /usr/include/x86_64-linux-gnu
    ./odd || skip "the kernel does not run 32-bit programs"
    is_whole '^odd;_start;.*;main;repeat;sort;qsort.*;compare$' ./odd sort
    is_whole '^odd;_start;.*;main;interrupted;__kernel_(rt_)?sigreturn;handler;body;leaf$' ./odd signal
    is_whole '^odd;[^;]+;body;leaf$' ./odd coroutine
    PERCENT=5 is_whole '^odd;_start;.*;main;repeat;call_kernel;_*getppid;__kernel_vsyscall$' ./odd call_kernel
    dotperf archive -o kept.tar
    stacks_are 5 ';call_kernel;_*getppid;__kernel_vsyscall$' -i kept.tar
}

@test "-g says when the callers of leaves are missing" {
    build cc
    record -g -e cpu-clock:u -- ./odd frameless
    report_has 'warns("callers-skipped")'
    record -g -e cpu-clock:u -- ./odd thread
    report_has 'warns("callers-skipped") | not'
    build_go
    record -g -e cpu-clock:u -- ./odd
    report_has 'warns("callers-skipped")'
}

@test "record -g says at once, on a terminal, that a program has no frame pointers" {
    need script
    local advice="frames was built without frame pointers"
    build cc
    contains "$(said -g "$PROGRAMS/frames")" "$advice"
    printf '#!/usr/bin/env frames\n' >wrapped
    chmod +x wrapped
    contains "$(PATH=$PROGRAMS:$PATH said -g ./wrapped)" "$advice"
    lacks "$(said --call-graph unwind "$PROGRAMS/frames")" "$advice"
    lacks "$(dotperf record -g -e cpu-clock:u "$PROGRAMS/frames" 2>&1)" "$advice"
    lacks "$(said -g ./odd)" "frame pointers"
    build cc -static
    lacks "$(said -g ./odd)" "frame pointers"
    strip odd
    lacks "$(said -g ./odd)" "frame pointers"
    build_go
    lacks "$(said -g ./odd)" "frame pointers"
}
