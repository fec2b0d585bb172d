#!/usr/bin/env bats
# export --format firefox, as Mozilla's profiler-cli reads it.
# shellcheck disable=SC2016 # jq has variables too

load ../cli/intervals

READER=$ROOT/build/node/node_modules/@firefox-devtools/profiler-cli/dist/profiler-cli.js

ask() {
    node "$READER" "$@" --session test --json
}

# Its own `load` gives the daemon half a second to start, so the daemon is started from here.
open_profile() {
    need node
    [ -e "$READER" ] || skip "profiler-cli is not installed"
    export PROFILER_CLI_SESSION_DIR=$WORK/sessions PROFILER_CLI_NO_SYMBOLICATE=1
    start node "$READER" --daemon "$WORK/$1" --session test >daemon.log 2>&1
    # A question that comes too early deletes the daemon's socket.
    local end=$((SECONDS + 120))
    until grep -qs 'Profile loaded successfully' sessions/test.log; do
        if ! kill -0 "$LAST" || ((SECONDS > end)); then
            cat daemon.log sessions/*.log >&2
            return 1
        fi
        sleep 0.1
    done
    ask thread list >threads.json
    ALL=$(jq -r '[.threads[].threadHandle] | join(",")' threads.json)
}

@test "the Firefox Profiler finds the samples and intervals that dotperf does" {
    need_sched
    record -g --sched -e cpu-clock -F 499 -- "$PROGRAMS/relay"
    dotperf export --format firefox -o profile.json.gz
    open_profile profile.json.gz
    holds '["carrier", "decoy", "relay", "rester"] - [.threads[].name] == []' threads.json

    dotperf report --json -e cpu-clock --children --inline -s symbol,dso >report.json
    ask thread functions --thread "$ALL" --include-idle --limit 100000 >functions.json
    jq -c '[.events[0].rows[] | [.dso, .symbol, .children_samples]] | sort | .[]' report.json >ours
    jq -c '[.functions[] | [.library, .name, .totalSamples]] | sort | .[]' functions.json >theirs
    grep -q decoy ours
    diff ours theirs

    ask thread samples --thread "$ALL" >samples.json
    report_has "n(.dso == \"[kernel.kallsyms]\") == $(jq '[.. | objects | select(.name? == "Kernel") | .samples][0] // 0' samples.json)" \
        -e cpu-clock -s dso

    ask thread markers --thread "$ALL" >markers.json
    dotperf latency --json -e off-cpu -e runnable -s state >latency.json
    jq -s . markers.json latency.json | holds '.[0].byType as $types | all(.[1].events[]; . as $event |
        any($types[]; .markerName == $event.name and .isInterval and .count == $event.count and
            (.durationStats.avg * .count * 1e6 - $event.total_ns | fabs) < 1000))'
    ask thread markers --thread "$ALL" --search nanosleep --has-stack >markers.json
    latency_has "n(.syscall // \"\" | test(\"nanosleep\")) <= $(jq .filteredMarkerCount markers.json)" -e off-cpu -s syscall
}

@test "a timeline has the lines of report, and -e wall gives a tree in milliseconds" {
    need_events
    record -g --off-cpu -e cpu-clock:u -F 499 -- "$PROGRAMS/split" 100
    dotperf export --format firefox -o profile.json
    dotperf report --json -e cpu-clock:u --no-children --dsos split -s srcline |
        jq -r '.events[0].rows[] | select(.srcline | test("^[a-z]+\\.[ch]:")) | "\(.samples) \(.srcline)"' | sort >ours
    jq -r '.shared as $s | .threads[].samples.stack[] | $s.stackTable.frame[.] as $frame |
        $s.frameTable.func[$frame] as $f | select($s.stringArray[$s.resourceTable.name[$s.funcTable.resource[$f]]] == "split") |
        $s.frameTable.line[$frame] | values |
        "\($s.stringArray[$s.sources.filename[$s.funcTable.source[$f]]] | sub(".*/"; "")):\(.)"' profile.json |
        sort | uniq -c | awk '{ print $1, $2 }' | sort >theirs
    [ -s ours ]
    diff ours theirs

    dotperf export --format firefox -e wall -o wall.json
    open_profile wall.json
    ask thread functions --include-idle --limit 100000 >functions.json
    holds '.weightType == "tracing-ms"' functions.json
    latency_has ".events[0].total_ns / 1e6 - $(jq '[.functions[].selfSamples] | add' functions.json) | fabs < 0.01" -e wall
}

@test "hostile names reach the Firefox Profiler as text, and nothing is refused with a reason" {
    synthesize hostile .perf
    dotperf export --format firefox -j 1 -o profile.json
    dotperf export --format firefox -j 4 -o - | cmp - profile.json
    open_profile profile.json
    equal "$(ask thread functions --thread "$ALL" --limit 100000 | jq -c '[.functions[] | select(.selfSamples > 0) | .name] | unique')" \
        "$(dotperf report --json --no-children -s symbol | jq -c '[.events[0].rows[].symbol] | unique')"
    run -1 dotperf export --format firefox --pid 1 -o empty.json
    contains "$output" "there is no sample"
    [ ! -e empty.json ]
}
