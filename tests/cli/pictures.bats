#!/usr/bin/env bats
# flame, html and the export for pprof, as files. tests/browser drives the first two.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

KEPT=$ROOT/tests/data/format1/recording

# Parses an SVG strictly, and prints "CLASS Y WIDTH TOOLTIP" for each frame.
frames_of() {
    python3 -c 'import sys, xml.etree.ElementTree as tree
for group in tree.parse(sys.argv[1]).find("*[@id=\"frames\"]"):
    print(group.get("class"), group[1].get("y"), group[1].get("width"), group[0].text.split("\n")[0])' "$1"
}

stacks() {
    python3 -B "$ROOT/tests/cli/synthesize_stacks.py" "$@"
}

# compared OLD NEW [OPTIONS]: prints the legend, and then "NAME: CHANGE" for each frame.
compared() {
    dotperf flame --diff "$1" -i "$2" "${@:3}" -o - | python3 -c 'import sys, xml.etree.ElementTree as tree
root = tree.parse(sys.stdin).getroot()
print(", ".join(entry.text for entry in root.find("*[@id=\"legend\"]") if entry.text))
for group in root.find("*[@id=\"frames\"]"):
    print(group[0].text.split(" (")[0] + ":", group[0].text.split("\n")[2])'
}

pprof() {
    go tool pprof "$@" 2>&1
}

@test "a flame graph's widths are the samples, and --reverse stands it on its leaves" {
    synthesize before .perf
    dotperf flame
    equal "$(frames_of flame.svg)" "root 109 1180.000 all (10000 samples, 100.00%)
root 92 1180.000 server (10000 samples, 100.00%)
kernel 75 472.000 steady (4000 samples, 40.00%)
kernel 75 118.000 parse.isra.0 (1000 samples, 10.00%)
kernel 75 531.000 jitter (4500 samples, 45.00%)
kernel 75 59.000 gone (500 samples, 5.00%)"
    dotperf flame --reverse -S steady
    equal "$(frames_of flame.svg | cut -d' ' -f2,4)" $'109 all\n92 steady\n75 server'
    contains "$(dotperf fold -i "$KEPT" --reverse)" "hot;work;start;entry;"
}

@test "inlined, truncated and JIT frames have looks of their own, and warnings are in the picture" {
    need_events
    cc "${CFLAGS[@]}" -o inlined "$SOURCES/inlined.c"
    record -g -e cpu-clock:u -- sh -c "./inlined; '$PROGRAMS/recurse' 2000; '$PROGRAMS/jit' map >map"
    rm "$(cat map)"
    dotperf flame
    frames_of flame.svg >frames
    grep -q '^inlined .* between (' frames
    grep -q '^truncated .* \[truncated\] (' frames
    grep -q '^JIT ' frames
    grep -q 'class="warning".*stacks were cut short' flame.svg
}

@test "a comparison's legend says what the colours mean" {
    stacks plain old
    stacks slower new
    run -0 --separate-stderr compared old new
    equal "${lines[0]}$stderr" "slower, faster, noise"
    contains "$output" "parse: +100.00% of the old total, from 600 samples"
    contains "$output" "send: +0.00% of the old total, from 400 samples, within noise"
    run -0 compared old new --normalize
    equal "${lines[0]}" "larger share, smaller share, noise"
    contains "$output" "send: -20.00% of the total"
}

@test "a comparison of samples at another rate is one of time, and says so" {
    stacks plain old
    stacks plain new rate=4
    run -0 --separate-stderr compared old new --weight samples
    contains "$stderr" "sampled 4 times as often as the old, so the colours compare time"
    equal "$(grep -c ': +0.00% .* within noise' <<<"$output")" 6
}

@test "what the old recording could not have had is not shown as growth" {
    stacks plain old
    stacks plain new pid=8
    run -0 --separate-stderr compared old new -s comm,pid
    contains "$stderr" "100.0% of the new recording has a pid that the old one lacks"
    equal "${lines[0]}" "slower, faster, noise, not compared"
    contains "$output" $'server: +0.00% of the old total, from 1000 samples, within noise\npid 8: not compared'
    equal "$(grep -c ': not compared' <<<"$output")" 5
    equal "$(compared old new 2>&1 | grep -c 'warning\|not compared')" 0

    stacks plain flat flat=1
    run -0 --separate-stderr compared flat new
    contains "$stderr" "the old recording has no call stacks"
    equal "$(grep -c ': not compared' <<<"$output")" 4
    contains "$(compared flat new --reverse)" $'send: +0.00% of the old total, from 400 samples, within noise\nwork: not compared'
    contains "$(compared new flat 2>&1)" "the new recording has no call stacks"

    stacks plain deeper base=_start
    contains "$(compared old deeper 2>&1)" "100.0% of the new stacks begin with a function that no old one begins with"
}

@test "names stay text in every view" {
    synthesize hostile .perf
    dotperf flame --title '</svg>'
    equal "$(frames_of flame.svg | cut -d' ' -f4- | sed 's/ (.*//' | LC_ALL=C sort)" '<!--<script>\x1b[2J
</script><script>alert(1)</script>
<img src=x>\x0a
=1+1
]]>&amp;"'"'"'\xef\xbf\xbf
a;b
all'
    dotperf html
    equal "$(grep -o '</\?script' profile.html | wc -l) $(grep -c '<b>\|<img\|<!--' profile.html)" "6 0"
    lacks "$(dotperf diff .perf .perf; dotperf annotate $'<!--<script>\e[2J')" $'\e'
    dotperf export --format pprof -o - | zcat >plain
    grep -qF '<!--<script>\x1b[2J' plain
}

@test "every view is the same for any number of threads" {
    "$BIN/dotperf-generate" -o big --cpus 16 --processes 300 --samples 450000 -g --lose 3 >/dev/null
    local view
    for view in flame html "export --format pprof"{," --no-ids"}; do
        # shellcheck disable=SC2086
        cmp <(dotperf $view -i big -o - -j1 2>/dev/null) <(dotperf $view -i big -o - -j5 2>/dev/null)
    done
}

@test "a view of no samples is an empty one, with the reason" {
    synthesize before .perf
    run -0 dotperf flame --pid 1
    contains "$output" "passes the filters"
    equal "$(frames_of flame.svg | wc -l)" 1
    dotperf html --pid 1
    dotperf export --format pprof --pid 1 -o empty.gz
    run -2 dotperf flame -o .perf/features
}

@test "pprof gives our totals, with lines, inlined frames, build-ids and labels" {
    need_events
    need go
    cc "${CFLAGS[@]}" -Wl,--build-id -o inlined "$SOURCES/inlined.c"
    record -g -e cpu-clock:u -- sh -c "./inlined; '$PROGRAMS/waits'"
    dotperf export --format pprof -o out.pb.gz
    dotperf report --json -s symbol >report.json
    contains "$(pprof -top -sample_index=samples out.pb.gz)" "of $(jq '.events[0].samples' report.json) total"
    contains "$(pprof -top -unit=ns out.pb.gz)" "of $(jq '.events[0].period' report.json)ns total"
    equal "$(pprof -top -noinlines -sample_index=samples out.pb.gz | awk '$6 == "outer" { print $1, $4 }')" \
        "$(jq -r '.events[0].rows[] | select(.symbol == "outer") | "\(.samples) \(.children_samples)"' report.json)"
    contains "$(pprof -top -lines out.pb.gz | sed -n '/flat%/{n;p}')" "inner $SOURCES/inlined.c:$(grep -n '/\* HOT' "$SOURCES/inlined.c" | cut -d: -f1) (inline)"
    contains "$(pprof -top out.pb.gz)" "Build ID: $(readelf -n inlined | awk '/Build ID/ { print $3 }')"
    [[ $(pprof -tags out.pb.gz) =~ host:.*"$(uname -n)".*pid:.*process:.*inlined.*thread:.*tid: ]]
}

@test "pprof labels very many threads by name only, unless it is asked for their ids" {
    need go
    "$BIN/dotperf-generate" -o big --cpus 4 --processes 3000 --samples 20000 -g >/dev/null
    run -0 dotperf export --format pprof -i big -o names.gz
    contains "$output" "--ids adds pid and tid"
    run -0 dotperf export --format pprof -i big -o ids.gz --ids
    lacks "$output" "--ids"
    equal "$(pprof -tags names.gz | grep -oE '^ *[a-z]+:' | xargs)" "host: process: thread:"
    equal "$(pprof -tags ids.gz | grep -oE '^ *[a-z]+:' | xargs)" "host: pid: process: thread: tid:"
    equal "$(pprof -top -sample_index=samples names.gz | grep -A20 '^Showing')" "$(pprof -top -sample_index=samples ids.gz | grep -A20 '^Showing')"
    run -2 dotperf export --format perf -i big -o out --ids
}

@test "pprof takes a fleet, and each event as columns of its own" {
    need go
    synthesize before a
    synthesize after b
    dotperf export --format pprof -i a -i b -o out.pb.gz
    contains "$(pprof -top -sample_index=samples -tagfocus host=beta out.pb.gz)" "accounting for 11800, 54.13% of 21800 total"
    need_root
    record --off-cpu -- "$PROGRAMS/waits"
    dotperf export --format pprof -o out.pb.gz
    [[ $(pprof -top -sample_index=off_cpu -tagfocus thread=listener -tagignore process=listener out.pb.gz) =~ accounting\ for\ (29|30|31)[0-9.]+ms ]]
}
