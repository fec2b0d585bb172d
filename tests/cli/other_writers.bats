#!/usr/bin/env bats
# Files as other programs write and pack them.

load helpers

synthesize_perf() {
    python3 -B "$ROOT/tests/cli/synthesize_perf.py" "$1" "$1"
}

@test "the first magic number, in either byte order, and tracing data inside its record" {
    synthesize_perf plain
    for kind in first big-first inside; do
        synthesize_perf $kind
        info_has '.samples == 3 and .complete' -i $kind
        diff <(dotperf script -i plain 2>/dev/null) <(dotperf script -i $kind 2>/dev/null)
    done
    info_has '.format_version == 1' -i first
}

@test "a build-id that no event asked for is used, and a device with its flag is not taken for one" {
    synthesize_perf injected
    synthesize_perf leaked
    report_has '[.events[0].rows[] | select(.dso == "demo") | .build_id] == ["abababababababab"]' --children -i injected
    report_has '[.events[0].rows[] | select(.dso == "demo") | .build_id] == [null]' --children -i leaked
}

@test "a compressed file that lacks its end gives all that can be decoded" {
    synthesize grid recording
    dotperf export --format perf -i recording --time 0%-10% -o perf.data
    whole=$(dotperf info --json -i perf.data | jq .samples)
    for packer in gzip xz; do
        $packer -c perf.data | head -c -300 >short
        info_has ".samples > $whole / 4 and (.complete | not) and any(.warnings[]; .code == \"archive-damaged\")" -i short
    done
}

@test "long windows, several members and padding are read whole" {
    synthesize grid recording
    dotperf export --format perf -i recording -o perf.data
    zstd -q --long=31 <perf.data >long.zst
    tar -c recording | zstd -q --long=31 >long.tar.zst
    for packer in gzip xz zstd; do
        { head -c 1000 perf.data | $packer && tail -c +1001 perf.data | $packer && head -c 512 /dev/zero; } >"two.$packer"
    done
    zstd -q --long=31 <recording/ring_buffers/cpu0/raw.trace >recording/ring_buffers/cpu0/raw.trace.zst
    rm recording/ring_buffers/cpu0/raw.trace
    for file in long.* two.* recording; do
        info_has '.samples == 10000 and .complete' -i "$file"
    done
}

@test "a zip that cannot be opened is called what it is" {
    synthesize grid recording
    zip -qr -P secret locked.zip recording
    run -1 dotperf report -i locked.zip
    contains "$output" "it is encrypted; unpack it first"
    python3 -c 'import zipfile
with zipfile.ZipFile("odd.zip", "w") as out:
    out.write("recording/evlist")
data = bytearray(open("odd.zip", "rb").read())
data[8] = data[data.index(b"PK\1\2") + 10] = 9  # Deflate64, which Windows uses for large files
open("odd.zip", "wb").write(data)'
    run -1 dotperf report -i odd.zip
    contains "$output" "Unsupported ZIP compression method"
    lacks "$output" "cut off"
}
