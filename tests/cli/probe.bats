#!/usr/bin/env bats
# Probes on functions and lines, whose hits are known by construction; and list.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

# hits PROGRAM EVENT...: their counts, on one line.
hits() {
    local events
    events=$(IFS=, && echo "${*:2}")
    traced dotperf stat -x ';' -o counts -e "$events" -- "$1"
    cut -d';' -f1 counts | paste -sd' '
}

line_of() {
    grep -n "/\* $1" "$SOURCES/probed.c" | cut -d: -f1
}

probes_left() {
    traced grep -c "dotperf_$1/" /sys/kernel/tracing/uprobe_events || true
}

@test "700 calls count 700, inlined or not, at any optimization, and the target still forks" {
    need_uprobes
    local options
    for options in -O0 -O2 "-O2 -no-pie" "-O2 -gsplit-dwarf"; do
        # shellcheck disable=SC2086
        cc -D_GNU_SOURCE -g $options -o probed "$SOURCES/probed.c"
        equal "$options $(hits ./probed uprobe:./probed:called uretprobe:probed:called uprobe:./probed:folded \
            "uprobe:./probed:probed.c:$(line_of 'A QUARTER')")" "$options 700 700 700 175"
    done
    cc -D_GNU_SOURCE -g -O0 -o probed "$SOURCES/probed.c"
    equal "$(hits ./probed "uprobe:./probed:programs/probed.c:$(line_of 'IN FOLDED')")" 700
}

@test "unrolled copies count where the compiler marks them, and are warned of where it does not" {
    need_uprobes
    need gcc clang
    local event
    for event in uprobe:./probed:folded "uprobe:./probed:probed.c:$(line_of 'IN FOLDED')"; do
        gcc -D_GNU_SOURCE -g -O2 -o probed "$SOURCES/probed.c"
        equal "$(hits ./probed "$event" 2>&1)" 700
        clang -D_GNU_SOURCE -g -O2 -o probed "$SOURCES/probed.c"
        [[ $(hits ./probed "$event" 2>&1) =~ ^700$|warning:.*unroll ]]
        clang -D_GNU_SOURCE -g -O0 -o probed "$SOURCES/probed.c"
        equal "$(hits ./probed "$event" 2>&1)" 700
    done
}

@test "C++ names, with scopes and templates, in a path with a space" {
    need_uprobes
    need c++
    mkdir "my build"
    c++ -x c++ -g -O2 -o "my build/probed" "$SOURCES/probed.c"
    local at="uprobe:my build/probed"
    equal "$(hits "my build/probed" "$at:shop::called" "$at:shop::folded" "$at:shop::Cart<int, char>::add" "{$at:shop::Cart::add,cs}" | cut -d' ' -f1-4)" "700 700 700 700"
    equal "$(dotperf probe -x "my build/probed" --funcs 'shop::*')" $'shop::Cart<int, char>::add\nshop::called\nshop::folded'
}

@test "record and top take probes, under the name that was typed" {
    need_uprobes
    cc "${CFLAGS[@]}" -o probed "$SOURCES/probed.c"
    traced dotperf record -q -ge uprobe:./probed:folded -- ./probed
    report_has '.events[0].name == "uprobe:./probed:folded" and total == 700 and under(.symbol == "main") == 700'
    start sh -c 'while ./probed; do sleep 0.1; done'
    run traced dotperf top --stdio --iterations 1 -d 1 --event=uprobe:./probed:called
    [[ $output =~ 100.00%\ +probed\ +\[\.\]\ called ]]
}

@test "a probe carries its owner's PID, and goes at exit, or after kill -9 with the next run" {
    need_uprobes
    # shellcheck disable=SC2016
    traced dotperf stat -o counts -e uprobe:libc:getpid -- sh -c 'grep "dotperf_$PPID/" /sys/kernel/tracing/uprobe_events; echo $PPID >owner'
    equal "$(probes_left "$(cat owner)")" 0
    # shellcheck disable=SC2016
    run traced dotperf record -q -e uprobe:libc:getpid -- sh -c 'echo $PPID >owner; kill -9 $PPID'
    equal "$(probes_left "$(cat owner)")" 1
    swept() {
        traced dotperf stat -o counts -e cs true && [ "$(probes_left "$(cat owner)")" = 0 ]
    }
    eventually swept
}

@test "probe lists functions, and shows which lines can be probed" {
    cc "${CFLAGS[@]}" -o probed "$SOURCES/probed.c"
    equal "$(dotperf probe -x ./probed --funcs '[cfh]*[de]d')" $'called\nfolded\nhundred'
    local line
    line=$(line_of 'A QUARTER')
    run dotperf probe -x ./probed -L called
    equal "${lines[0]}" "<called@$SOURCES/probed.c:$((line - 4))>"
    [[ ${lines[5]} =~ ^\ +$line\ +sink\ =\ -n && ${lines[6]} =~ ^\ +$ ]]
    equal "$(dotperf probe -x ./probed -L called:4-4 | tail -n +2)" "${lines[5]}"
    equal "$(dotperf probe -x ./probed -L "called:$line-$line" | tail -n +2)" "${lines[5]}"
    contains "$(dotperf probe -x ./probed -L folded)" "$(line_of 'IN FOLDED')      sink = n + 2;"
    contains "$(dotperf probe --funcs 'vfs_rea?')" vfs_read
}

@test "a probe that cannot be placed says why" {
    cc "${CFLAGS[@]}" -o probed "$SOURCES/probed.c"
    refused() {
        run -125 dotperf stat -e "$1" -- touch ran
        contains "$output" "$2"
    }
    refused uprobe:./probed:caled "did you mean called"
    refused "uprobe:./probed:probed.c:$(($(line_of 'A QUARTER') + 1))" "the next line that has is"
    refused uprobe:./probed:other.c:3 "no code from a file other.c"
    refused uretprobe:./probed:folded "inlined everywhere"
    refused uprobe:./absent:main "no program or library"
    refused uprobe:libc:strlen "chooses among versions"
    strip -g probed
    refused uprobe:./probed:probed.c:3 "compile it with -g"
    [ ! -e ran ]
}

@test "the workload's own arguments are left alone, and the recording has them as typed" {
    need_events
    cc "${CFLAGS[@]}" -o probed "$SOURCES/probed.c"
    local words=(printf '%s ' -e uprobe:./probed:main)
    equal "$(dotperf record --quiet "${words[@]}")" "-e uprobe:./probed:main "
    equal "$(tr '\0' ' ' <.perf/cmdline)" "$(realpath "$BIN")/dotperf-record --quiet ${words[*]} "
    equal "$(dotperf stat --no-inherit "${words[@]}" 2>/dev/null)" "-e uprobe:./probed:main "
}

@test "a library's name means the one that the workload loads, or else the system's" {
    need_uprobes
    need musl-gcc
    cat >calls.c <<<'#include <unistd.h>
        int main(int argc, char **argv) {
            for (int i = 0; i < 700; i++) getppid();
            for (; argc > 1; usleep(1000)) getppid();
        }'
    cc -o with-glibc calls.c
    musl-gcc -o with-musl calls.c
    equal "$(hits ./with-glibc uprobe:libc:getppid)" 700
    equal "$(hits ./with-musl uprobe:libc:getppid)" 700
    printf '#!/bin/sh\nexec ./with-glibc\n' >script
    chmod +x script
    [ "$(hits ./script uprobe:libc:getppid)" -ge 700 ]
    start ./with-musl forever
    eventually grep -q 'ld-musl\|musl/libc' "/proc/$LAST/maps"
    traced dotperf stat -x, -o counts -e uprobe:libc:getppid -p "$LAST" --duration 0.5
    [ "$(cut -d, -f1 counts)" -gt 0 ]
}

@test "a library is found by its program's own path, and after it was deleted" {
    need_uprobes
    mkdir private
    cc -shared -fPIC -o private/libown.so -x c - <<<'void tick(void) {}'
    # shellcheck disable=SC2016
    cc -o ticks -x c - -Lprivate -lown -Wl,-rpath,'$ORIGIN/private' <<<'#include <unistd.h>
        void tick(void);
        int main(int argc, char **argv) { for (tick(); argc > 1; usleep(1000)) tick(); }'
    equal "$(hits ./ticks uprobe:libown:tick)" 1
    start ./ticks forever
    eventually grep -q 'r-xp.*libown' "/proc/$LAST/maps"
    rm private/libown.so
    traced dotperf stat -x, -o counts -e uprobe:libown:tick -p "$LAST" --duration 0.5
    [ "$(cut -d, -f1 counts)" -gt 0 ]
}

@test "a return probe is refused for Go, whose entry probes work" {
    need_uprobes
    need go
    printf 'package main\n//go:noinline\nfunc deep(n int) int { if n == 0 { return 0 }; return deep(n-1) + 1 }\nfunc main() { deep(3) }\n' >deep.go
    GOCACHE=$WORK/cache go build -o deep deep.go
    run -125 traced dotperf stat -e uretprobe:./deep:main.deep -- ./deep
    contains "$output" "written in Go"
    run -125 traced dotperf record -e uretprobe:./deep:0x1000 -- ./deep
    contains "$output" "written in Go"
    [ "$(hits ./deep uprobe:./deep:main.deep)" -ge 4 ]
}

@test "a return probe is warned of where an exception may pass, and not in C" {
    need_uprobes
    need c++
    c++ -g -o throws -x c++ - <<<'void risky(int n) { if (n > 1) throw n; }
        int main(int argc, char **) { try { risky(argc); } catch (int) {} }'
    run -0 hits ./throws uretprobe:./throws:risky
    contains "$output" "an exception that passes through risky will abort"
    equal "$(hits ./throws uprobe:./throws:risky 2>&1)" 1
    cc "${CFLAGS[@]}" -o probed "$SOURCES/probed.c"
    equal "$(hits ./probed uretprobe:./probed:called 2>&1)" 700
}

@test "list has only what opens, and takes patterns and kinds" {
    need_mounts
    local name
    for name in $(dotperf list --json hw sw cache | jq -r '.events[].name'); do
        lacks "$(dotperf stat -x, -e "$name" true 2>&1)" "not supported"
    done
    dotperf list --json sw | holds 'all(.events[]; .kind == "software") and any(.events[]; .name == "page-faults")'
    equal "$(traced dotperf list 'sched:sched_s?itch' | tr -s ' ')" "sched:sched_switch [tracepoint]"
    equal "$(dotperf list --json tool | jq -c '[.events[].name]')" '["duration_time","user_time","system_time"]'
    contains "$(traced dotperf list FAULTS)" "minor-faults"
    need_nobody
    lacks "$(traced setpriv --reuid=65534 ./dotperf list 2>/dev/null)" "sched:"
}

@test "without tracefs or the right to mount it, every command that needs it says how to mount it" {
    need_mounts
    local command
    for command in list "list sched:" "stat -e sched:sched_switch true" "record -e uprobe:libc:getpid true" \
        "top -e sched:sched_switch" "stat -e kprobe:vfs_read true" "probe --funcs vfs_read"; do
        # shellcheck disable=SC2016
        run unshare -m sh -c 'umount -a -t tracefs,debugfs; exec setpriv --bounding-set=-sys_admin dotperf $0' "$command"
        contains "$output" "mount -t tracefs nodev /sys/kernel/tracing"
    done
}
