#!/usr/bin/env bats
# What is said to those who come from perf, or whose event will not open; and the examples of --help.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

KEPT=$ROOT/tests/data/format1/recording
CALLS=syscalls:sys_enter_getppid

need_tracepoint() {
    need_mounts
    traced test -e "/sys/kernel/tracing/events/$1" || skip "this kernel has no $1"
}

@test "an option that is given one of perf's values says what it means here" {
    says() {
        run --separate-stderr dotperf "${@:3}"
        equal "$status" "$1"
        contains "$stderr" "$2"
    }
    says 2 "not perf's --comms" diff "$KEPT" "$KEPT" -C nginx
    says 2 "not perf's --debug-mode" script -i "$KEPT" -d
    says 0 "not perf's --debug-mode" script -i "$KEPT" -d -G
    says 0 "not a file of names" report -i "$KEPT" --dsos file://list
    says 0 "perf's limit" report -i "$KEPT" -g graph,0.5,10
    says 2 "perf's AUX area" record -m 64,128 true
    says 2 "perf's masks" record --threads=0/0:1/1 true
    says 2 "perf's depth" top --call-graph fp,32
    says 125 "one for each as in perf" stat -G a,b true
    run dotperf diff "$KEPT" "$KEPT" -c ratio
    contains "$output" "warning: -c ratio: here -c is --comms"
    run dotperf diff "$KEPT" "$KEPT" --comms ratio
    lacks "$output" "here -c"
}

@test "every reading command says when perf.data is newer than the .perf that it read" {
    cp -r "$KEPT" .perf
    cp -r "$KEPT" .perf.old
    dotperf export --format perf -o perf.data
    touch -d '1 hour ago' .perf
    local command
    for command in report script fold flame html diff annotate info verify "archive -o out.tar" "export --format pprof -o out"; do
        # shellcheck disable=SC2086
        run --separate-stderr dotperf $command
        contains "$command: $(tr -s '\n ' ' ' <<<"$output $stderr")" "perf.data is newer"
    done
    run -0 dotperf verify
    report_has 'warns("perf-data-newer")'
    report_has 'warns("perf-data-newer") | not' -i .perf
    report_has 'warns("perf-data-newer") | not' -i perf.data
    touch -d '2 hours ago' perf.data
    report_has 'warns("perf-data-newer") | not'
}

@test "CAP_PERFMON is advised only where the kernel looks at it" {
    need_mounts
    need_nobody
    run -125 as_nobody ./dotperf stat -a true
    contains "$output" CAP_PERFMON
    echo 4 >paranoid
    run -125 unshare -m sh -c 'mount --bind paranoid /proc/sys/kernel/perf_event_paranoid &&
        setpriv --reuid=65534 ./dotperf stat -a true'
    contains "$output" "root, CAP_SYS_ADMIN or"
    lacks "$output" CAP_PERFMON
    run -125 as_nobody ./dotperf stat -p $$ true
    contains "$output" "another user's process"
}

@test "a glob skips the tracepoint that cannot be sampled, and says so" {
    need_tracepoint irq_vectors/irq_work_exit
    local said="warning: skipped irq_vectors:irq_work_exit,"
    run -0 traced dotperf record -q -e "irq_vectors:irq_work_e*,{cpu-clock,$CALLS}" -- "$PROGRAMS/counts" 700
    contains "$output" "$said"
    equal "$(jq -r '.events[].name' .perf/evlist | paste -sd' ')" "irq_vectors:irq_work_entry cpu-clock $CALLS"
    report_has 'total == 700' -e $CALLS
    run -0 traced dotperf top -e 'irq_vectors:irq_work_e*' --iterations 2 -d 0.1
    equal "$(grep -c "$said" <<<"$output")" 1
    run -125 traced dotperf record -e irq_vectors:irq_work_exit true
    contains "$output" "'dotperf stat' can count it"
    run -0 traced dotperf stat -x, -e irq_vectors:irq_work_exit true
    [[ $output =~ ^[0-9]+,, ]]
}

@test "stat's counts stay with their names when a glob has skipped one" {
    need_tracepoint ftrace/function
    run -0 traced dotperf stat -x, -o counts -e "ftrace:*,$CALLS" -- "$PROGRAMS/counts" 700
    [[ $output == *"skipped ftrace:function"* ]] || grep -q '^[0-9]*,,ftrace:function' counts
    grep -q "^700,,$CALLS" counts
}

@test "a buffer in a payload is printed in hex, and a format beyond the library by its fields" {
    need_tracepoint syscalls/sys_enter_write
    traced dotperf record -q -e syscalls:sys_enter_write -- sh -c 'printf hi >/dev/null'
    local format
    format=$(find .perf -path '*sys_enter_write*' -type f)
    if grep -q __print_dynamic_array "$format"; then
        contains "$(dotperf script -F trace)" "(68 69), count: 0x00000002"
    fi
    contains "$(dotperf script -F trace)" "fd: 0x00000001, buf: "
    sed -i 's/^print fmt: .*/print fmt: "%s", __unheard_of(REC->fd)/' "$format"
    rm .perf/summary # which has the file's size
    run dotperf script -F trace
    [[ $output =~ fd=(0x0*)?1\ buf= ]]
    lacks "$output" FAILED
}

# Everything that the examples speak of, in the folder `scene`.
set_scene() (
    mkdir scene bin
    printf '#!/bin/sh\nexec cat\n' >bin/less
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nexec sh -c "$2"\n' >bin/ssh
    printf '#!/bin/sh\nexec ./server\n' >bin/make
    chmod +x bin/*
    cd scene || exit
    cat >parse.cc <<<'struct Parser { void next_token(); };
        void Parser::next_token() { for (volatile int i = 0; i < 20000000; i = i + 1); }'
    cat >server.cc <<<'#include <sys/sdt.h>
        #include <unistd.h>
        struct Parser { void next_token(); };
        extern "C" void parse_header() { Parser().next_token(); }
        int main() { DTRACE_PROBE(server, start); parse_header(); return usleep(1000); }'
    c++ -g -shared -fPIC -o libparse.so parse.cc
    c++ -g -o server server.cc -L. -lparse -Wl,-rpath,"$PWD"
    cp server nginx
    cp server python3
    record -g --sched --syscalls --locks -- sh -c './python3; echo $$ >pid; exec ./nginx'
    dotperf archive -q -o run.tar
    python3 -B "$ROOT/tests/cli/synthesize_processor.py" memory loads.data "$PROGRAMS/split-nopie"
    local name
    for name in .perf.old run1 main.perf branch.perf; do cp -a .perf $name; done
    for name in before after web1 web2; do cp run.tar $name.tar; done
)

@test "every example of every --help works" {
    need_perf
    need_tracepoint syscalls/sys_enter_write
    need_tracepoint lock/contention_begin
    need c++
    set_scene
    start sh -c 'while sleep 0.05; do echo >&2; done' 2>/dev/null
    local command example count=0
    for command in "" $(dotperf --help | awk '/^Commands/, /^$/ { if (/^  /) print $1 }'); do
        while read -r example; do
            example=${example/1234/$LAST}
            example=${example/4242/$(cat scene/pid)}
            case $example in
            *" -- "*) ;;
            "dotperf record "* | "dotperf stat "*) example+=" --duration 0.3" ;;
            "dotperf top "*) example+=" --iterations 1 -d 0.3" ;;
            esac
            [[ $example != "dotperf record "* ]] || example+=" && dotperf script"
            rm -rf play && cp -a scene play
            echo "$example"
            PATH=$WORK/bin:$PATH run -0 traced bash -o pipefail -c "cd play && $example" </dev/null
            lacks "$output" FAILED
            count=$((count + 1))
        done < <(dotperf ${command:+"$command"} --help | sed '1,/^Examples:/d')
    done
    [ $count -ge 35 ]
}

@test "a recording that is given without -i is told of it" {
    local command
    for command in report info verify; do
        run -2 dotperf "$command" run.tar
        contains "$output" "a recording is given with -i"
    done
}
