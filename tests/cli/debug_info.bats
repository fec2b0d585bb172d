#!/usr/bin/env bats
# Inlined frames and source lines, from every form that debug information takes.

load helpers

line_of() {
    echo "inlined.c:$(grep -n "/\* $1 \*/" "$SOURCES/inlined.c" | cut -d: -f1)"
}

build() {
    "${COMPILER:-cc}" "${CFLAGS[@]}" -Wl,--build-id "$@" -o inlined "$SOURCES/inlined.c"
}

profile() {
    need_events
    record -g -e cpu-clock:u --keep-objects=none -- ./inlined
}

has_full_names() {
    stacks_are 90 ';main;outer;between;inner$' "$@"
    report_has "n(.srcline == \"$(line_of HOT)\") > total * 0.9 and [.warnings[].code] - [\"unresolved\"] == []" -s srcline "$@"
}

split_off_debug_file() {
    objcopy --only-keep-debug inlined "$1"
    strip inlined
}

@test "inlined functions are frames, at the lines that call them" {
    build
    profile
    has_full_names
    stacks_are 90 ';main;outer$' --no-inline
    report_has 'n(.symbol == "outer") > total * 0.9 and under(.symbol == "inner" and .inlined) > total * 0.9'
    run -0 dotperf script -F ip,sym,srcline
    [[ $output =~ inner\ \(inlined\)[[:space:]]+$(line_of HOT).*between\ \(inlined\)[[:space:]]+$(line_of 'CALLS INNER').*outer[[:space:]]+$(line_of 'CALLS BETWEEN') ]]
    report_has "n(.srcline == \"$SOURCES/$(line_of HOT)\") > total * 0.9" -s srcline --full-source-path
}

@test "DWARF 4 and 5, compressed, split, and clang's without .debug_aranges" {
    need clang
    for COMPILER in cc clang; do
        for form in -gdwarf-4 -gdwarf-5 -gz=zlib -gsplit-dwarf '-gsplit-dwarf -gdwarf-4'; do
            echo "$COMPILER $form"
            # shellcheck disable=SC2086
            "$COMPILER" "${CFLAGS[@]}" $form -c "$SOURCES/inlined.c" && "$COMPILER" $form -o inlined inlined.o
            profile
            has_full_names
        done
    done
    lacks "$(readelf -S inlined.o)" .debug_aranges
}

@test "a compressed debug file, as distributions make them, has lines and inlined frames" {
    build
    split_off_debug_file inlined.debug
    objcopy --compress-debug-sections=zlib inlined.debug
    readelf -SW inlined.debug 2>/dev/null | grep -qE '\.debug_info .* C '
    objcopy --add-gnu-debuglink=inlined.debug inlined
    profile
    has_full_names
}

@test "a debug file is found by debuglink, by build-id under --symfs, and under --debug-dir" {
    for id in sha1 none; do
        build -Wl,--build-id=$id
        mkdir -p .debug
        split_off_debug_file .debug/inlined.debug
        objcopy --add-gnu-debuglink=.debug/inlined.debug inlined
        profile
        has_full_names
        echo >>.debug/inlined.debug
    done
    stacks_are 90 '\[inlined\+0x[0-9a-f]+\]$' # its checksum is wrong now

    build
    split_off_debug_file kept
    profile
    id=$(readelf -n inlined | awk '/Build ID/ {print $3}')
    install -D kept "root/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"
    has_full_names --symfs root
    rm inlined
    has_full_names --debug-dir root
}

@test "dwz's shared file is found, and its absence is named" {
    need dwz
    build -DSECOND
    mv inlined twin
    build
    dwz -m "$PWD/shared.debug" inlined twin
    profile
    has_full_names
    mkdir elsewhere
    mv shared.debug elsewhere
    report_has '.warnings[0] | .code == "debug-info-unreadable" and (.message | test("shared.debug"))'
    has_full_names --debug-dir elsewhere
}

@test "MiniDebugInfo gives the functions" {
    need xz
    build
    split_off_debug_file mini
    objcopy -S -K outer -K main mini
    xz mini
    objcopy --add-section .gnu_debugdata=mini.xz inlined
    profile
    stacks_are 90 ';main;outer$'
}

@test "sections that are compressed with zstd are read" {
    build -fno-asynchronous-unwind-tables -fomit-frame-pointer
    objcopy --compress-debug-sections=zstd inlined || skip "objcopy has no zstd"
    need_events
    record --call-graph dwarf -e cpu-clock:u -- ./inlined
    has_full_names
}

@test "a DWARF package is read, unless elfutils is too old and a warning says so" {
    need dwp
    cc "${CFLAGS[@]}" -gsplit-dwarf -gdwarf-4 -c "$SOURCES/inlined.c" && cc -o inlined inlined.o
    dwp -o inlined.dwp inlined.dwo
    rm inlined.dwo
    need_events
    record -g -e cpu-clock:u --keep-objects=all -- ./inlined
    report_has '(under(.symbol == "inner") > 0) !=
        any(.warnings[]; .message | test("elfutils 0.1([0-8].|90) cannot read the package .*inlined.dwp"))'
}

@test "a stripped program has one row for each function, and no borrowed name" {
    need_events
    cc "${CFLAGS[@]}" -o split "$SOURCES/split.c" -Wl,--export-dynamic-symbol=hot
    warm=$(nm split | awk '$3 == "warm" {sub(/^0*/, ""); print $1}')
    strip split
    record -e cpu-clock:u -- ./split 300
    report_has "n(.symbol == \"hot\") < total * 0.7 and n(.symbol == \"[split+0x$warm]\") > total * 0.2 and
        ([.events[0].rows[] | select(.dso == \"split\" and .samples > 10)] | length == 3)"
}

@test "aliases and cold parts have one stable name" {
    need_events
    cat >alias.c <<END
#include "$SOURCES/spin.h"
SPINNER(__internal_work)
void work(int64_t) __attribute__((weak, alias("__internal_work")));
void unlikely(void) __attribute__((cold, noinline));
void unlikely(void) { __asm__ volatile(""); }
int main(int argc, char **argv) { work(60); if (argc == 1) { unlikely(); spin(60); unlikely(); } return !argv; }
END
    gcc "${CFLAGS[@]}" -O2 -o alias alias.c
    record -e cpu-clock:u -- ./alias
    report_has 'n(.symbol == "work") > total / 3 and n(.symbol | test("^main(.cold)?$")) > total / 3'
    report_has '[.events[0].rows[] | select(.symbol | test("internal"))] == []'
}

@test "debuginfod is asked only when it is set, and only for objects with samples" {
    need debuginfod
    mkdir served
    build
    cp inlined served/program
    strip inlined
    profile
    port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
    start debuginfod -v -d :memory: -p "$port" -F served >server.log 2>&1
    export DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
    eventually env DEBUGINFOD_URLS="http://127.0.0.1:$port" sh -c 'rm -rf cache; debuginfod-find debuginfo inlined'
    rm -rf cache
    stacks_are 90 '\[inlined\+0x[0-9a-f]+\]$'
    [ ! -e cache ]
    export DEBUGINFOD_URLS=http://127.0.0.1:$port
    has_full_names
    rm inlined
    has_full_names
    objects=$(dotperf script -F ip,dso | grep -o '(/.*)' | sort -u | wc -l)
    (($(find cache -mindepth 1 -maxdepth 1 -type d | wc -l) <= objects))
    kill "$LAST"
    wait "$LAST" || true
    rm -rf cache
    report_has 'warns("debuginfod-failed") and warns("object-missing")'
}

@test "asking for lines where there are none says how to get them" {
    need_events
    cc "${CFLAGS[@]}" -g0 -o split "$SOURCES/split.c"
    record -e cpu-clock:u -- ./split 100
    report_has 'any(.warnings[]; .code == "lines-missing" and (.message | test("split .*compile with -g")))' -s srcline
    contains "$(dotperf script -F +srcline 2>&1 >/dev/null)" "have no source line"
    report_has 'warns("lines-missing") | not'
    record -e cpu-clock:u -- "$PROGRAMS/split" 100
    report_has 'warns("lines-missing") | not' -s srcline
}

@test "threads that share a compressed file give the frames that one thread finds in the plain file" {
    local offset size
    objcopy --compress-debug-sections=zlib "$BIN/dotperf-record" compressed.elf
    cp "$BIN/dotperf-record" plain.elf
    read -r offset size < <(readelf -SW plain.elf | sed -n 's/.* \.text  *PROGBITS  *[^ ]* //p' | cut -d' ' -f1,2)
    seq $((0x$offset)) $((0x$size / 2500)) $((0x$offset + 0x$size - 1)) >offsets
    frames_in() {
        python3 -B "$BATS_TEST_DIRNAME/synthesize_code.py" library "$1.perf" "$PWD/$1" <offsets
        dotperf script -i "$1.perf" --symfs / --inline -F ip,sym,srcline "$2" | sed "s/$1/file/g"
    }
    frames_in plain.elf -j1 >expected
    grep -q '(inlined)' expected
    frames_in compressed.elf -j8 | cmp - expected
}
