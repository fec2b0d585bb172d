#!/usr/bin/env bats
# Recordings that are old, foreign, cut or damaged.

load helpers

CPU0=.perf/ring_buffers/cpu0

edit_json() {
    jq "$2" "$1" >edited && mv edited "$1"
}

@test "a recording in format 1 still gives its report" {
    kept=$ROOT/tests/data/format1
    for command in report script fold; do
        dotperf $command -i "$kept/recording" 2>&1 | diff - "$kept/$command.txt"
    done
    info_has '.format == "dotperf" and .format_version == 1 and .complete' -i "$kept/recording"
}

@test "each kept kind of recording still gives its answers" {
    for answers in "$ROOT"/tests/data/kinds/*.txt; do
        sed -n 's/^\$ //p' "$answers" | while read -ra words; do
            echo "\$ ${words[*]}"
            "${words[@]}" -i "${answers%.txt}" 2>&1
        done | diff - "$answers"
        dotperf verify -i "${answers%.txt}"
    done
}

@test "the other byte order gives the same output" {
    synthesize kernel little
    synthesize kernel big big
    diff <(dotperf script --show-mmap-events -i little 2>&1) <(dotperf script --show-mmap-events -i big 2>&1)
}

@test "a missing or short file is a warning that names the CPU" {
    synthesize ties .perf
    rm .perf/ring_buffers/cpu2/raw.trace
    truncate -s $((48 * 100 + 20)) .perf/ring_buffers/cpu3/raw.trace
    report_has 'total == 20100 and [.warnings[] | [.code, .message[:4]]] == [["stream-missing", "cpu2"], ["stream-short", "cpu3"]]'
    info_has '.complete == false'
    equal "$(dotperf script | wc -l)" 20100
}

@test "the index is only a hint" {
    synthesize disorder .perf
    dotperf script >expected
    python3 -c 'import struct, sys
sys.stdout.buffer.write(b"".join(struct.pack("QQQ", n, 0, 0) for n in (600008, 5, 1300001, 2**63, 2400016)))' >$CPU0/raw.index
    dotperf script 2>&1 | cmp - expected
    rm $CPU0/raw.index
    dotperf script 2>&1 | cmp - expected
}

@test "damage in the middle costs only up to the next hint" {
    synthesize disorder .perf
    dd if=/dev/zero of=$CPU0/raw.trace bs=48 seek=20000 count=10 conv=notrunc
    report_has 'total > 105000 and total < 120000 and [.warnings[].code] == ["stream-damaged"] and
        (.warnings[0].message | test("cpu0.*offset 960000"))'
    equal "$(dotperf script | wc -l)" "$(jq '.events[0].samples' report.json)"
}

@test "any file may be cut, emptied or replaced by a FIFO without a crash or a hang" {
    while read -r file; do
        for damage in 'truncate -s 0' 'truncate -s 21' 'truncate -s -3' mkfifo; do
            rm -rf .perf
            cp -r "$ROOT/tests/data/format1/recording" .perf
            [ "$damage" != mkfifo ] || rm ".perf/$file"
            $damage ".perf/$file"
            run timeout 20 dotperf script --show-mmap-events
            [[ $status == 0 || ($status == 1 && $file =~ ^(features|evlist)$ && $output == *$file*) ]]
        done
    done < <(cd "$ROOT/tests/data/format1/recording" && find . -type f -printf '%P\n')
}

@test "a newer version or an unknown requirement is refused by name; unknown keys and files are not" {
    synthesize kernel .perf
    edit_json .perf/features '.novelty = {"a": 1}'
    touch .perf/novelty
    info_has '.samples == 8 and .complete'
    edit_json .perf/features '.requires = ["teleport"]'
    run -1 dotperf report
    contains "$output" "requires 'teleport'"
    edit_json .perf/features '.format_version = 2'
    run -1 dotperf report
    contains "$output" "format version 2"
}

@test "what is no recording gets one line" {
    mkdir empty
    for path in absent empty; do
        run -1 dotperf report -i $path
        equal "${#lines[@]}" 1
        contains "$output" "$path"
    done
}

@test "metadata past its limit is refused at once" {
    synthesize kernel .perf
    truncate -s 100G .perf/evlist
    run -1 timeout 10 dotperf report
    contains "$output" "limit of 16 MiB"
}

@test "the analyzer writes nothing into a recording" {
    synthesize kernel .perf
    before=$(find .perf -printf '%p %s %T@\n')
    for command in report script fold info; do
        dotperf $command >/dev/null
    done
    equal "$(find .perf -printf '%p %s %T@\n')" "$before"
}
