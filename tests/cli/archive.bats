#!/usr/bin/env bats
# One file gives the same answer on any machine.

load helpers

build_split() {
    cc "${CFLAGS[@]}" "$@" -o split "$SOURCES/split.c"
}

answers() {
    local command
    for command in report 'report --json -s srcline,dso' script fold; do
        # shellcheck disable=SC2086
        "$@" $command -i "$INPUT" 2>&1
    done
}

# Runs dotperf in a root that has only it, its libraries and run.tar.
in_bare_root() {
    chroot bare /dotperf "$@"
}

make_bare_root() {
    rm -rf bare
    ldd "$BIN/dotperf" | grep -o '/[^ ]*' | xargs -I{} install -D {} bare{}
    cp "$BIN/dotperf" run.tar bare
}

# travels FILES...: packs the recording, deletes the files, and compares every answer.
travels() {
    local recording=${INPUT:-.perf}
    INPUT=$recording answers dotperf >expected
    dotperf archive -i "$recording" -o run.tar
    rm -r "$recording" "$@"
    dotperf verify -i run.tar
    INPUT=run.tar answers dotperf | diff - expected
    make_bare_root
    # Sanitizers need /proc.
    if [ "$(id -u)" = 0 ] && ! grep -qa __sanitizer "$BIN/dotperf"; then
        INPUT=run.tar answers in_bare_root | diff - expected
    fi
}

small_archive() {
    need_events
    build_split
    record -g -- ./split 100
    dotperf archive -q -o run.tar
    dotperf report >expected 2>&1
}

@test "an archive of format 1 still gives its report" {
    kept=$ROOT/tests/data/format1
    dotperf verify -i "$kept/archive.tar"
    dotperf report -i "$kept/archive.tar" 2>&1 | diff - "$kept/report.txt"
}

@test "flat, frame-pointer and DWARF recordings travel" {
    need_events
    for options in '' -g '--call-graph dwarf' '-d -e page-faults -c 1 --no-buildid-mmap'; do
        build_split
        # shellcheck disable=SC2086
        record $options --keep-objects=none -- ./split 60
        travels split
    done
}

@test "debug files travel: linked, shared by dwz, and split" {
    need_events
    need dwz
    cc "${CFLAGS[@]}" -o linked "$SOURCES/inlined.c"
    cc "${CFLAGS[@]}" -Wl,--build-id=md5 -o twin "$SOURCES/inlined.c"
    dwz -m "$PWD/shared.debug" linked twin
    objcopy --only-keep-debug linked linked.debug
    objcopy -S --add-gnu-debuglink=linked.debug linked
    cc "${CFLAGS[@]}" -gsplit-dwarf -c "$SOURCES/inlined.c"
    cc -Wl,--build-id=none -o apart inlined.o
    record -g -- sh -c './linked; ./apart'
    travels linked linked.debug shared.debug apart inlined.dwo
    stacks_are 90 '^(linked|apart);.*main;outer;between;inner' -i run.tar
}

@test "generated code travels, and this machine's map is never taken for it" {
    need_events
    [ "$(uname -m)" = x86_64 ] || skip "the generated code is x86-64"
    map=$(record --keep-objects=none --call-graph dwarf -- "$PROGRAMS/jit" map)
    mv "$map" saved
    dotperf archive -q -o without.tar
    cp saved "$map"
    report_has 'n(.symbol == "first") == 0' -i without.tar
    travels "$map"
    report_has 'n(.symbol == "first") > 30' -i run.tar
}

@test "containers, whole machines and tracepoints travel" {
    need_mounts
    mkdir -p root/usr/bin
    build_split -static -DHOT=contained
    mv split root/usr/bin/env
    traced dotperf record -q -a -g -e cpu-clock,sched:sched_process_exec -- chroot root /usr/bin/env 200
    travels root
    report_has 'n(.symbol == "contained") > 200 and n(.dso == "[kernel.kallsyms]" and .symbol != "[unknown]") > 0' -i run.tar
}

@test "streams, interrupted recordings and changed programs travel" {
    need_events
    build_split
    record -g -o - -- ./split 60 >stream
    INPUT=stream travels
    record -g --keep-objects=none -- ./split 60
    rm .perf/summary
    truncate -s -13 "$(find .perf -name raw.trace -size +0 | head -n 1)"
    build_split -DHOT=impostor
    INPUT=.perf answers dotperf >expected
    run -0 dotperf archive -o run.tar
    contains "$output" "/split: it has changed"
    INPUT=run.tar answers dotperf | diff - expected
    run -1 dotperf verify -i run.tar
}

@test "perf's files travel" {
    need_perf
    for options in -g '-z -N' --threads; do
        build_split
        # shellcheck disable=SC2086
        perf record -q --no-bpf-event $options -- ./split 60
        INPUT=perf.data travels split
        rm -rf .debug
    done
}

@test "symbols is enough to name and unwind, and none takes the binaries from --debug-dir" {
    need_events
    mkdir home
    cp "$PROGRAMS/frames" .
    record --call-graph dwarf -- ./frames plt
    dotperf fold --no-inline >expected
    for mode in full symbols none; do
        dotperf archive --objects=$mode -o $mode.tar
    done
    mv frames home
    dotperf fold -i symbols.tar | diff - expected
    dotperf fold -i none.tar --no-inline --debug-dir home | diff - expected
    report_has 'warns("object-missing")' -i none.tar
    lacks "$(tar tf none.tar)" /elf
    (($(stat -c %s symbols.tar) * 2 < $(stat -c %s full.tar)))
}

@test "an object that the archive lacks is not taken from this machine" {
    small_archive
    tar xf run.tar
    rm -r run/objects/*/
    report_has 'warns("archive-incomplete") and n(.symbol == "hot") == 0 and n(.dso == "libc.so.6" and .symbol != "[unknown]") == 0' -i run
}

@test "--sources packs the sources, under names that lead nowhere else" {
    need_events
    mkdir -p build 'my src'
    cp "$SOURCES"/{split.c,spin.h} 'my src'
    (cd build && cc "${CFLAGS[@]}" -o ../split '../my src/split.c')
    record -g -- ./split 60
    dotperf archive --sources -o run.tar
    tar xOf run.tar "run/sources$PWD/my%20src/split.c.zst" | zstd -d | cmp - "$SOURCES/split.c"
    lacks "$(tar tf run.tar)" ..
}

@test "tar xf gives a recording, before and after zstd -d" {
    small_archive
    equal "$(stat -c %a run.tar) $(tar tf run.tar | sed -n 2p)" '600 run/manifest'
    tar xf run.tar
    rm split
    dotperf report -i run 2>&1 | diff - expected
    find run -name '*.zst' -exec zstd -q -d --rm {} +
    dotperf report -i run 2>&1 | diff - expected
    dotperf verify -i run
    find run -name raw.trace -exec sh -c 'zstd -q <"$0" >"$0.zst" && rm "$0"' {} \;
    rm run/manifest
    dotperf report -i run 2>&1 | diff - expected
}

@test "archives made by hand, and on stdin" {
    small_archive
    need zip xz
    mkdir -p deep/er
    cp -r .perf deep/er/copy
    cp -r .perf .perf.old
    tar czf dot.tgz .perf .perf.old
    tar cJf flat.tar.xz -C .perf .
    tar --zstd -cf deep.tar.zst ./deep
    tar cPf absolute.tar "$PWD/.perf"
    tar cSf sparse.tar --format=pax deep
    zip -qr zip.zip deep
    gzip -k run.tar
    dotperf archive -q -o own.tar.xz
    xz -t own.tar.xz
    for file in ./*.{tgz,xz,zst,tar,zip,gz}; do
        dotperf report -i "$file" 2>&1 | diff - expected
        dotperf report -i - < <(cat "$file") 2>&1 | diff - expected
    done
    dotperf archive -q -i run.tar -o - | dotperf report -i - 2>&1 | diff - expected
    tar cf two.tar deep/er/copy --transform s/deep/other/ && tar rf two.tar deep/er/copy
    run -1 dotperf report -i two.tar
    contains "$output" "several recordings"
}

@test "no path in an archive is created, and a bomb is refused quickly" {
    small_archive
    mkdir inside
    tar cPf escape.tar --transform 's|^split|../escaped|' .perf split
    (cd inside && dotperf report -i ../escape.tar 2>&1 | diff - ../expected)
    [ ! -e escaped ]
    truncate -s 100G .perf/kernel/huge
    tar cSzf bomb.tgz .perf
    run -1 timeout 10 dotperf report -i bomb.tgz
    contains "$output" "inflates past the limit"
}

@test "verify names the file that is cut, missing or altered" {
    small_archive
    run -0 dotperf verify
    raw=$(find .perf -name raw.trace -size +0 | head -n 1)
    printf '\0\0\0\0\0\0\0\0' | dd of="$raw" conv=notrunc status=none
    run -1 dotperf verify
    contains "$output" "raw.trace is damaged"
    # One byte of each member in turn.
    while read -r block name; do
        cp run.tar altered.tar
        printf '\125' | dd of=altered.tar bs=1 seek=$((block * 512 + 512 + 11)) conv=notrunc status=none
        run -1 dotperf verify -i altered.tar
        contains "$output" "$(basename "$name" .zst)"
    done < <(tar tRf run.tar | sed -n 's/^block \([0-9]*\): \(.*[^/]\)$/\1 \2/p' | grep -vE 'End of|NULs|manifest')
}

@test "a cut-off download reports what arrived" {
    need_events
    build_split
    record -F 20000 --call-graph dwarf -- ./split 200
    dotperf archive -q -o run.tar
    total=$(dotperf info --json | jq .samples)
    size=$(stat -c %s run.tar)
    head -c $((size - 20000)) run.tar >cut.tar
    info_has ".samples > 0 and .samples < $total and (.complete | not)" -i cut.tar
    report_has 'n(.symbol == "hot") > 0' -i cut.tar
    for bytes in 600 3000 $((size / 10)) $((size / 2)) $((size - 100)); do
        head -c "$bytes" run.tar >cut.tar
        run -1 dotperf verify -i cut.tar
        run dotperf report -i cut.tar
        ((status <= 1))
        contains "$output" "cut"
    done
}

@test "the default name has the host and the time, and a failure leaves nothing" {
    small_archive
    mkdir out
    (cd out && dotperf archive -i ../.perf)
    [[ $(ls out) =~ ^dotperf-.+-20[0-9]{6}T[0-9]{6}Z\.tar$ ]]
    cp run.tar out/old.tar
    run ! bash -c 'ulimit -f 20; dotperf archive -o out/old.tar'
    cmp run.tar out/old.tar
    equal "$(find out -type f | wc -l)" 2
}

@test "an archive in the other byte order" {
    synthesize kernel little
    synthesize kernel big big
    dotperf archive -q -i big -o big.tar
    dotperf script -i big.tar 2>&1 | diff - <(dotperf script -i little 2>&1)
}

@test "--sources names those that are missing, or newer than the binary" {
    need_events
    cp "$SOURCES"/{split.c,spin.h} .
    cc "${CFLAGS[@]}" -o split split.c
    touch -d '3 hours ago' split.c spin.h
    touch -d '2 hours ago' split
    record -g -- ./split 60
    run -0 dotperf archive --sources -o run.tar
    lacks "$output" "$PWD/sp"
    touch -d '1 hour ago' split.c
    rm spin.h split
    run -0 dotperf archive --sources -o run.tar
    contains "$output" "newer than their binary, so lines may not match: $PWD/split.c;"
    contains "$(grep 'missing or unreadable' <<<"$output")" "$PWD/spin.h"
}

@test "a recording is found in a tar by its contents, and in a V7 tar" {
    small_archive
    dotperf export --format perf -o cpu.prof
    record -g -o - -- ./split 20 >capture.bin
    echo notes | tee README >manifest
    gzip -k cpu.prof
    for file in cpu.prof cpu.prof.gz capture.bin run.tar; do
        tar czf mixed.tgz README "$file" manifest split
        diff <(dotperf script -F tid,time -G -i mixed.tgz) <(dotperf script -F tid,time -G -i "$file")
    done
    tar cf two.tar cpu.prof capture.bin
    run -1 dotperf report -i two.tar
    contains "$output" "several recordings, such as cpu.prof and capture.bin"
    tar cf v7.tar --format=v7 .perf
    dotperf report -i v7.tar 2>&1 | diff - expected
    dotperf report -i - < <(cat v7.tar) 2>&1 | diff - expected
}

@test "a tarball made by hand says that it is cut, wherever it is" {
    small_archive
    need zip
    tar cf plain.tar --sort=name .perf
    tar czf reverse.tgz .perf/{tasks.trace,ring_buffers,evlist,kernel,features,summary}
    zip -qr zip.zip .perf
    for file in plain.tar reverse.tgz zip.zip; do
        size=$(stat -c %s $file)
        for bytes in 300 512 1100 2048 3000 $((size / 10)) $((size / 2)) $((size * 9 / 10)); do
            head -c "$bytes" $file >part
            run dotperf report -i part
            contains "$output" "is cut off"
            lacks "$output" "interrupted"
        done
    done
}

@test "the folder that an archive was unpacked in points at the recording" {
    small_archive
    mkdir x
    tar xf run.tar -C x
    run -1 dotperf report -i x
    contains "$output" "give -i x/run"
}

@test "an archive is what its name says, or is refused" {
    need xz
    synthesize kernel .perf
    run -2 dotperf archive -o run.zip
    contains "$output" "end its name in .tar"
    [ ! -e run.zip ]
    dotperf archive -q -o run.txz
    xz -t run.txz
}
