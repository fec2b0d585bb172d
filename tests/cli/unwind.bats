#!/usr/bin/env bats
# --call-graph unwind: stacks that are unwound while they are recorded.
# shellcheck disable=SC2016,SC2154 # sh expands its own words, and bats sets $stderr

load helpers

DESCENT=$(printf 'descend;%.0s' {1..40})bottom

setup_file() {
    cc "${CFLAGS[@]}" -fomit-frame-pointer -o "$BATS_FILE_TMPDIR/recurse" "$SOURCES/recurse.c"
}

bare() {
    need_events
    cp "$BATS_FILE_TMPDIR/recurse" .
}

unwind() {
    record --call-graph unwind -F 1000 "$@"
}

is_whole() {
    stacks_are 85 "^[^;]+;_start;.*;main;$DESCENT" --no-inline "$@"
}

# A full dump gives up its end to make room for the chain, so its stack may be cut a little sooner.
equals_its_dumps() {
    info_has '.stack_dumps > .samples * 0.5'
    dotperf script >chains 2>chains.warnings
    dotperf script --from-dumps >dumps 2>dumps.warnings
    ! cmp -s chains dumps || diff chains.warnings dumps.warnings
    python3 - chains dumps <<'END'
import sys

chains, dumps = (open(path).read().split("\n\n") for path in sys.argv[1:])
assert len(chains) == len(dumps) > 1
for chain, dump in zip(chains, dumps):
    start, _, last = dump.rpartition("\n")
    assert chain == dump or ("[truncated]" in last and chain.startswith(start)), f"{chain}\n\n{dump}"
END
}

@test "a stack without frame pointers is whole, and takes the room of its addresses" {
    bare
    unwind -e cpu-clock:u -- ./recurse 40 300
    is_whole
    info_has '.complete and .stacks.complete > .samples * 0.98 and .stack_dumps < .samples / 20'
    unwind -e cpu-clock:u --keep-dumps none -- ./recurse 40 300
    info_has ".stack_dumps == 0 and $(cat .perf/*/*/raw.trace | wc -c) < .samples * (45 * 8 + 100)"
    holds '.requires == ["unwound-stacks"]' .perf/features
    contains "$(dotperf info)" dumps
}

@test "a stack is not bound to the kernel's limit, and one past the dump is marked" {
    bare
    unwind -e cpu-clock:u -- ./recurse 1000 200
    stacks_are 85 ";main$(printf ';descend%.0s' {1..1000});bottom$" --no-inline
    report_has 'warns("stacks-truncated") | not'
    record --call-graph unwind,4096 -e cpu-clock:u -- ./recurse 1000 200
    stacks_are 85 '^recurse;\[truncated\];descend;' --no-inline
    report_has 'any(.warnings[]; .code == "stacks-truncated" and (.message | test("unwind,65528")))'
}

@test "every stack equals the one that the analyzer finds from its dump" {
    need_events
    unwind -F 4000 --keep-dumps all -- sh -c 'for each in signal thread plt vdso big; do "$0" $each; done
        cc -O2 -D_GNU_SOURCE -c "$1"' "$PROGRAMS/frames" "$SOURCES/tasks.c"
    equals_its_dumps
    stacks_are 2 '^frames;_start;.*;main;interrupted;[^;]+;handler;leaf' --no-inline
    stacks_are 2 '^frames;_start;.*;main;under_big_frame;leaf' --no-inline
    stacks_are 2 '^cc1;_start;' --no-inline
}

@test "also in a storm of execs and dlopens, with other code at the same addresses" {
    need_events
    for each in alpha:200 beta:3000; do
        flags=("${CFLAGS[@]}" -fomit-frame-pointer -pthread "-DNAME=${each%:*}" "-DROOM=${each#*:}" "$SOURCES/storm.c")
        cc "${flags[@]}" -no-pie -o "${each%:*}" -ldl
        cc "${flags[@]}" -shared -fPIC -o "lib${each%:*}.so" -ldl
    done
    unwind -F 4000 --keep-dumps all -- ./alpha 300
    equals_its_dumps
    dotperf fold --no-inline --weight samples | grep -E ';(alpha|beta) [0-9]+$' >leaves
    for name in alpha beta; do
        grep -qE "^$name;_start;.*;main;$name " leaves
        grep -qE "^$name;.*;reload;$name " leaves
    done
    equal "$(grep -vE '^(alpha|beta);(_start;.*;main|[^;]+;[^;]+;reload);\1 ' leaves)" ""
}

@test "whole CPUs, a running process, compression and a stream" {
    bare
    start ./recurse 40 100000
    unwind -p "$LAST" --duration 0.3
    is_whole
    unwind -z -p "$LAST" --duration 0.3
    is_whole
    holds '.requires | sort == ["unwound-stacks", "zstd"]' .perf/features
    unwind -p "$LAST" --duration 0.3 -o - | cat >stream
    is_whole -i stream
    need_root
    unwind -a --duration 0.3
    is_whole --pid "$LAST"
    printf '0 0 0\n%.0s' $(seq $(($(getconf _NPROCESSORS_ONLN) + 6))) >topology
    unwind -a --topology topology -F 200 --duration 0.3
    is_whole --pid "$LAST"
}

@test "a cgroup, and time off the CPU" {
    bare
    need_root
    cc "${CFLAGS[@]}" -fomit-frame-pointer -pthread -o waits "$SOURCES/waits.c"
    unwind --off-cpu -- ./waits
    dotperf fold -e off-cpu >waited
    grep '^waits;_start;.*;main;nap;.*nanosleep.*;\[blocked\] ' waited
    grep '^listener;.*;listen_once;await;.*;\[blocked\] ' waited
    root=$(awk '$3 == "cgroup2" && !r {r = $2} $3 == "cgroup" && $4 ~ /perf_event/ {r = $2} END {print r}' /proc/mounts)
    mkdir "$root/dotperf-test-$$" || skip "it may not make a cgroup"
    run unwind -G "dotperf-test-$$" -- sh -c 'echo 0 >$0/cgroup.procs; exec ./recurse 40 300' "$root/dotperf-test-$$"
    rmdir "$root/dotperf-test-$$"
    equal "$status $output" '0 '
    is_whole
}

@test "top shows whole stacks" {
    bare
    start ./recurse 40 100000
    run -0 dotperf top --stdio --call-graph unwind --children -p "$LAST" -d 0.4 --iterations 2
    [[ $output =~ (9[0-9]|100)\.[0-9]+%\ +0\.00%[^$'\n']*\ main ]]
}

@test "a deleted program, a container's and generated code unwind too" {
    bare
    cp recurse gone
    exec 7<gone
    rm gone
    unwind -e cpu-clock:u --keep-dumps none -- /proc/self/fd/7 40 300
    is_whole
    if [ "$(uname -m)" = x86_64 ]; then
        rm "$(unwind -e cpu-clock:u --keep-dumps none -- "$PROGRAMS/jit" map)"
        stacks_are 20 '^first;_start;.*;main;enter;first;called_back$' --no-inline
    fi
    need_mounts
    unwind --keep-dumps none -- unshare -m sh -c 'mount --bind recurse /usr/bin/env; exec /usr/bin/env 40 300'
    rm recurse
    is_whole --comm env
}

@test "it survives kill -9, an archive and an export" {
    bare
    start ./recurse 40 100000
    start_recorder --call-graph unwind -F 1000 -e cpu-clock:u -p "$LAST"
    eventually info_has '.samples > 2000' # the names in the last quarter second may be uncertain
    kill -KILL "$RECORDER" "${STARTED[0]}"
    wait "$RECORDER" || true
    is_whole
    info_has '.complete | not'
    dotperf export --format perf -o run.data
    is_whole -i run.data
    dotperf archive -q --objects symbols -o run.tar
    rm -r recurse .perf
    is_whole -i run.tar
}

@test "perf shows each exported stack once, with or without its dump" {
    bare
    need_perf
    for keep in auto all; do
        unwind -e cpu-clock:u --keep-dumps $keep -- ./recurse 40 100
        dotperf export --format perf -o run.data
        equal "$(dotperf fold -i run.data)" "$(dotperf fold)"
        equal "$(perf script -i run.data --no-inline -F ip,sym | grep -cw 'descend')" \
            "$(dotperf script --no-inline -F ip,sym | grep -cw 'descend')"
    done
}

@test "a file that cannot be read in time leaves the dump to the analyzer, unless that is forbidden" {
    bare
    need_nobody
    echo 'int run(int, char **); int main(int count, char **words) { return run(count, words); }' >main.c
    cc "${CFLAGS[@]}" -fomit-frame-pointer -Dmain=run -shared -fPIC -o librun.so "$SOURCES/recurse.c"
    cc -o recurse main.c -L. -lrun -Wl,-rpath,"$PWD"
    start setpriv --reuid=65534 --regid=65534 --clear-groups ./recurse 40 100000
    eventually grep -q librun "/proc/$LAST/maps"
    chmod 700 librun.so
    run -0 as_nobody ./dotperf record --call-graph unwind -F 1000 -p "$LAST" --duration 0.3
    contains "$output" "samples kept their stack dumps"
    DESCENT="run;$DESCENT" is_whole
    as_nobody ./dotperf record -q --call-graph unwind --keep-dumps none -F 1000 -p "$LAST" --duration 0.3
    info_has '.stack_dumps == 0 and .stacks.complete < .samples / 10 and any(.warnings[]; .code == "stacks-broken")'
}

@test "with little locked memory the rate gives way before the size, and it says so" {
    bare
    need_nobody
    limited() {
        prlimit --memlock=$(($1 * 1024 * $(getconf _NPROCESSORS_ONLN))) setpriv --reuid=65534 --regid=65534 --clear-groups \
            ./dotperf record --call-graph unwind "${@:2}" -- ./recurse 40 300
    }
    run -0 limited 2048
    contains "$output" "the rate is 500 Hz"
    lacks "$output" "each is of"
    is_whole
    run -0 limited 2048 -F 4000
    contains "$output" "each is of 16 KiB"
    is_whole
}

@test "what cannot go with it is refused, with the way out" {
    run -2 dotperf-record --call-graph unwind -- true
    contains "$output" "dotperf record"
    run -2 record --call-graph unwind --overwrite -- true
    contains "$output" --overwrite
    run -2 record --keep-dumps none --call-graph dwarf -- true
    contains "$output" "--call-graph unwind"
    equal "$(ls -A)" ""
}
