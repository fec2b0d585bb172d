#!/usr/bin/env bats
# The C library: what it links to, and that its answers are the command line's.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

KEPT=$ROOT/tests/data/format1
DUMP=$BIN/library/dump

# agrees RECORDING [OPTION...]: and there is something to agree on.
agrees() {
    local samples
    samples=$(python3 -B "$ROOT/tests/cli/compare_library.py" "$DUMP" "$@")
    ((samples > 0))
}

names() {
    nm --format=posix "$@" | awk 'NF > 1 && $2 != "A" { sub(/@.*/, "", $1); print $1 }' | sort
}

@test "both libraries have the names of the version script and of the header, and no other" {
    local listed
    listed=$(grep -oE 'dotperf_\w+' "$ROOT/analyzer/library/dotperf.map" | sort)
    equal "$(names -D --defined-only "$BIN/libdotperf.so.1")" "$listed"
    equal "$(names -g --defined-only "$BIN/libdotperf.a")" "$listed"
    equal "$(cc -E -P "$BIN/include/dotperf.h" | grep -v ^typedef | grep -oP '\bdotperf_\w+(?=\()' | sort)" "$listed"
}

@test "the library cannot print, exit, read variables or take signals, and needs no library of the commands" {
    local banned='v?printf|puts|putchar|perror|stdin|stdout|stderr|(secure_)?getenv|setenv|putenv|environ|exit|atexit'
    banned+='|signal|sigaction|setlocale|setrlimit(64)?|chdir|json_set_alloc_funcs'
    run names -D --undefined-only "$BIN/libdotperf.so.1"
    contains "$output" dwarf_begin_elf
    equal "$(grep -xE "(__)?($banned)(_chk)?" <<<"$output")" ""
    equal "$(readelf -d "$BIN/libdotperf.so.1" | grep -E 'NEEDED.*(curses|tinfo|inih|traceevent|capstone|Zydis|protobuf)')" ""
}

@test "the header stands alone in C99 and C++11" {
    need c++
    local strict=(-pedantic -Wall -Wextra -Werror -fsyntax-only -I"$BIN/include" -)
    cc -std=c99 -xc "${strict[@]}" <<<'#include <dotperf.h>'
    c++ -std=c++11 -xc++ "${strict[@]}" <<<'#include <dotperf.h>'
}

@test "released recordings give the command line's answers" {
    local input
    for input in "$KEPT"/{recording,archive.tar,stream} "$ROOT/tests/data/aarch64/recording"; do
        agrees "$input"
    done
}

@test "so do a directory, compressed or not, a stream, an archive and a perf.data" {
    need_events
    cc "${CFLAGS[@]}" -o inlined "$SOURCES/inlined.c"
    record -g -e cpu-clock,page-faults -- ./inlined
    record -g -z -o compressed -- "$PROGRAMS/split" 100
    record -g -o - -- "$PROGRAMS/split" 100 >stream
    dotperf archive -o archive.tar
    dotperf export --format perf -o perf.data
    local input
    for input in .perf compressed stream archive.tar perf.data; do
        agrees "$input"
    done
}

@test "so do filters, one thread, and many processes on many CPUs" {
    dotperf-generate -o made -g --cpus=8 --processes=20 --samples=20000
    agrees made
    agrees made jobs=1 no-inline
    agrees made cpu=1,3 time=20%-70%
    agrees made "symbols=$(dotperf report -i made --json --no-children -s symbol | jq -r '.events[0].rows[0].symbol')"
}

@test "so do unwound stacks and waits" {
    need_events
    record --call-graph dwarf -e cpu-clock:u -- "$PROGRAMS/frames" plain
    agrees .perf
    need_root
    record -g --off-cpu -- sh -c 'sleep 0.02; sleep 0.01'
    agrees .perf
    contains "$("$DUMP" samples .perf)" off-cpu
}

@test "so do tracepoints, also with a format that would crash libtraceevent" {
    need_mounts
    traced dotperf record -q -g -e syscalls:sys_enter_close,sched:sched_process_exec -- sh -c 'ls; ls' >/dev/null
    agrees .perf
    sed -i 's|^print fmt.*|print fmt: "%d", REC->fd / (REC->fd - REC->fd)|; s/offset:16/offset:65000/' \
        .perf/kernel/tracing/events/*/*/format
    agrees .perf
}

@test "so does every file of the corpus" {
    [ -n "${DOTPERF_CORPUS:-}" ] || skip "DOTPERF_CORPUS is not set"
    while read -r file samples _; do
        equal "$file $(python3 -B "$ROOT/tests/cli/compare_library.py" "$DUMP" "$DOTPERF_CORPUS/$file")" "$file $samples"
    done < <(tail -n +2 "$DOTPERF_CORPUS/index.tsv")
}

# shrinking CFLAGS...: records a program with inlined calls, and keeps what the library says of it.
shrinking() {
    need_events
    ! is_sanitized || skip "a sanitizer must be the first library"
    cc "${CFLAGS[@]}" -shared -fPIC -o shrink.so "$SOURCES/shrink.c" -ldl
    cc "${CFLAGS[@]}" "$@" -static -o inlined "$SOURCES/inlined.c" # so that no library is read before it
    record -g -e cpu-clock:u --keep-objects none -- ./inlined
    WHOLE=$("$DUMP" samples .perf jobs=1)
    contains "$WHOLE" $'between\tinner'
}

@test "a binary that is emptied while its DWARF is walked still gives its inlined calls" {
    shrinking
    run -0 --separate-stderr env LD_PRELOAD=./shrink.so SHRINK_AT_WALK=inlined "$DUMP" samples .perf jobs=1
    [ ! -s inlined ]
    contains "$stderr" "inlined changed or vanished"
    equal "$(grep -c 'between.inner$' <<<"$output")" "$(grep -c 'between.inner$' <<<"$WHOLE")"
}

@test "so does a split DWARF file" {
    shrinking -gsplit-dwarf
    local part=(*.dwo)
    run -0 --separate-stderr env LD_PRELOAD=./shrink.so SHRINK_AT_WALK="${part[0]}" "$DUMP" samples .perf jobs=1
    [ ! -s "${part[0]}" ]
    equal "$output" "$WHOLE"
}

@test "a binary that is emptied while it is copied gives a warning" {
    shrinking
    run -0 --separate-stderr env LD_PRELOAD=./shrink.so SHRINK_AT_COPY=inlined "$DUMP" samples .perf jobs=1
    contains "$stderr" "inlined changed while it was being read"
    equal "${#lines[@]}" "$(wc -l <<<"$WHOLE")"
}

@test "and so does one that is emptied while its symbols are read" {
    shrinking
    run -0 --separate-stderr env LD_PRELOAD=./shrink.so SHRINK_AT_SYMBOLS=inlined "$DUMP" samples .perf jobs=1
    contains "$stderr" object-mismatch
    equal "${#lines[@]}" "$(wc -l <<<"$WHOLE")"
}

@test "the commands, which map debug files, end with a message" {
    shrinking
    run -1 env LD_PRELOAD=./shrink.so SHRINK_AT_WALK=inlined dotperf fold -j 1
    contains "$output" "shrank while it was being read"
}
