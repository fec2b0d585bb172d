#!/usr/bin/env bats
# A name is right, or absent with a reason.

load helpers

build_split() {
    cc "${CFLAGS[@]}" "$@" -o split "$SOURCES/split.c"
}

@test "a rebuilt or deleted program gives a warning and no names, until the right one is given" {
    need_events
    build_split -Wl,--build-id
    record --keep-objects=none -- ./split 100
    mkdir -p saved "root$PWD"
    cp split saved/any-name
    cp split "root$PWD"
    build_split -Wl,--build-id -DHOT=impostor
    report_has 'warns("object-mismatch") and n(.dso == "split" and .symbol != "[unknown]") == 0'
    rm split
    report_has 'warns("object-missing") and n(.dso == "split" and .symbol == "[unknown]") > 200'
    report_has 'n(.symbol == "hot") > 100' --debug-dir saved
    report_has 'n(.symbol == "hot") > 100' --symfs root
}

@test "without a build-id, a file that was rewritten in place is not used" {
    need_events
    build_split -Wl,--build-id=none -DHOT=hit
    mv split other
    build_split -Wl,--build-id=none
    record --keep-objects=none -- ./split 100
    mkdir -p "root$PWD"
    cp split "root$PWD"
    cp -r .perf no-index
    rm no-index/objects/index
    for recording in .perf no-index; do
        report_has 'n(.symbol == "hot") > 100' -i $recording
    done
    cat other >./split
    for recording in .perf no-index; do
        report_has 'warns("object-mismatch") and n(.symbol == "hit") == 0' -i $recording
        report_has 'n(.symbol == "hot") > 100' -i $recording --symfs root
    done
}

@test "two builds at one path in one recording are two rows" {
    need_events
    for id in sha1 none; do
        build_split -Wl,--build-id=$id -DHOT=hit
        mv split second
        build_split -Wl,--build-id=$id
        record --keep-objects=none -- sh -c './split 100; sleep 0.05; cat second >split; ./split 100'
        report_has 'n(.symbol == "hit") > 100 and n(.symbol == "hit") < 350'
        report_has '[.events[0].rows[] | select(.dso == "split")] | length == 2' -s dso
    done
}

@test "where the kernel gives no build-ids, the recorder reads them" {
    need_events
    record --no-buildid-mmap -- "$PROGRAMS/split" 100
    id=$(readelf -n "$PROGRAMS/split" | awk '/Build ID/ {print $3}')
    report_has "n(.symbol == \"hot\" and .build_id == \"$id\") > 100"
}

@test "C++ names are demangled" {
    need_events
    need c++
    c++ "${CFLAGS[@]}" -o mangled "$SOURCES/mangled.cc"
    record -- ./mangled
    report_has 'n(.symbol == "shapes::Circle<long>::roll") > 200'
}

@test "Rust names are demangled, in both schemes" {
    need_events
    rustc --version || skip "rustc is not installed"
    for scheme in --cfg=default -Csymbol-mangling-version=v0; do
        rustc -O $scheme -o mangled "$SOURCES/mangled.rs"
        record -- ./mangled
        report_has 'n(.symbol == "mangled::shapes::roll") > total / 2'
    done
}

@test "kernel code is named from the recorded kallsyms" {
    need_root
    record -- dd if=/dev/zero of=/dev/null bs=1 count=300000
    report_has 'n(.dso == "[kernel.kallsyms]") > total / 5 and n(.dso == "[kernel.kallsyms]" and .symbol == "[unknown]") < total / 100'
    cp report.json expected.json
    sed 's/$/\r\n/' .perf/kernel/kallsyms >saved
    sed 's/^[0-9a-f]*/0000000000000000/' saved >hidden
    rm .perf/kernel/kallsyms
    report_has 'warns("kallsyms-missing") and n(.dso == "[kernel.kallsyms]" and .symbol != "[unknown]") == 0'
    dotperf report --json --kallsyms saved | cmp - expected.json
    run -1 dotperf report --kallsyms hidden
    contains "$output" "addresses are zero"
}

@test "modules, BPF programs by time, guests, and what lies past the kernel's end" {
    synthesize kernel .perf
    diff <(dotperf script -F sym,dso) - <<'END'
 function1 ([kernel.kallsyms])
 [unknown] ([kernel.kallsyms])
 [unknown] ([driver])
 probe ([driver])
 bpf_prog_old ([bpf])
 bpf_prog_new ([bpf])
 [guest] ([guest])
 function2 ([kernel.kallsyms])
END
}

@test "a BPF program that is loaded during the recording is named" {
    need_root
    [ "$(cat /proc/sys/net/core/bpf_jit_enable 2>/dev/null)" = 1 ] || skip "BPF is not compiled to machine code"
    skip_if_refused "it may not load BPF programs" "$PROGRAMS/bpf"
    record -- "$PROGRAMS/bpf"
    report_has 'n(.dso == "[bpf]" and (.symbol | test("^bpf_prog_.*_busy$"))) > total / 2'
}

@test "kallsyms of another boot is moved, and that of another kernel is refused" {
    synthesize kernel .perf
    sed -i '1{p;s/function0/_stext/}' .perf/kernel/kallsyms
    while read -r address rest; do
        printf '%x %s\n' $((0x$address + 0x100)) "$rest"
    done <.perf/kernel/kallsyms >boot
    dotperf script -F ip,sym -S function1,function2 >expected
    contains "$(cat expected)" function2
    dotperf script -F ip,sym -S function1,function2 --kallsyms boot | diff - expected
    report_has 'warns("kallsyms-relocated") and n(.symbol == "probe") == 0' --kallsyms boot
    dotperf archive -q --kallsyms boot -o run.tar
    dotperf script -F ip,sym -S function1,function2 -i run.tar | diff - expected
    sed 's/function/other/; /_etext/s/00 /80 /' boot >kernel
    report_has 'warns("kallsyms-mismatch") and n(.symbol == "function2") == 1' --kallsyms kernel
    jq '.files = [{name: "kernel/kallsyms", size: 1000}]' .perf/summary >summary
    mv summary .perf
    truncate -s 70 .perf/kernel/kallsyms
    dotperf script -F ip,sym -S function1,function2 --kallsyms boot | diff - expected
}

@test "the advice for a missing object without a build-id is --symfs, and it works" {
    need_events
    cc "${CFLAGS[@]}" -Wl,--build-id=none -o split "$SOURCES/split.c"
    record --keep-objects=none -- ./split 100
    mkdir -p "root$PWD"
    mv split "root$PWD"
    for command in report 'archive -o run.tar'; do
        # shellcheck disable=SC2086
        advice=$(dotperf $command 2>&1 | grep "warning.*$PWD/split")
        contains "$advice" --symfs
        lacks "$advice" --debug-dir
    done
    report_has 'n(.symbol == "hot") > 0' --symfs root
}
