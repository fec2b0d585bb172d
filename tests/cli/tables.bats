#!/usr/bin/env bats
# Samples and rows for programs: script --json, script --csv and report --csv.

load helpers

# Reads CSV strictly, and prints a JSON object for each row.
csv_to_json() {
    python3 -c 'import csv, json, sys
text = sys.stdin.buffer.read().decode()
assert text.count("\n") == text.count("\r\n")
for row in csv.DictReader(text.splitlines(), strict=True):
    assert None not in row and None not in row.values()
    print(json.dumps(row))'
}

fold_json() {
    jq -rs 'map({key: ([.comm] + (.stack | reverse | map(.symbol)) | join(";")), period}) | group_by(.key)[] |
        "\(.[0].key) \(map(.period) | add)"' | sort
}

@test "a sample has the documented fields, in time order" {
    synthesize grid .perf
    dotperf script --json 2>/dev/null >samples
    head -n 1 samples | holds '. == {time_ns: 1000000000, pid: 10, tid: 10, cpu: 0, comm: "worker0", event: "cpu-clock", period: 250000,
        symbol: "function0", dso: "[kernel.kallsyms]", stack: [{symbol: "function0", dso: "[kernel.kallsyms]"}], fields: {}}'
    jq -s 'map(.time_ns)' samples | holds 'length == 10000 and . == sort'
    equal "$(dotperf script --json --cpu 1 -S function5 2>/dev/null | wc -l)" 1000
    cmp samples <(dotperf script --json -j1 2>/dev/null)
}

@test "its stacks add up to fold's, with inlined frames, lines and waits" {
    need_events
    cc "${CFLAGS[@]}" -o inlined "$SOURCES/inlined.c"
    record -g -e cpu-clock:u -- ./inlined
    diff <(dotperf script --json | fold_json) <(dotperf fold | sort)
    line=$(grep -n '/\* HOT' "$SOURCES/inlined.c" | cut -d: -f1)
    dotperf script --json -F +srcline | jq -s . | holds "any(.symbol == \"outer\" and
        .stack[0] == {symbol: \"inner\", dso: \"inlined\", file: \"inlined.c\", line: $line, inlined: true})"
    dotperf script --json -G | jq -s . | holds 'all(.stack == [{symbol, dso}])'
    waits=$ROOT/tests/data/format1/waits
    diff <(dotperf script --json -i "$waits" -e off-cpu | fold_json) <(dotperf fold -i "$waits" -e off-cpu | sort)
}

@test "a tracepoint's fields are typed" {
    need_mounts
    traced dotperf record -q -e sched:sched_process_exec,raw_syscalls:sys_exit -- sh -c 'exec /bin/cat /no/such/file 2>&-' || true
    dotperf script --json | jq -s . | holds 'any(.fields.filename == "/bin/cat") and any(.fields.ret == -2)'
    diff <(dotperf script --json | jq -c .fields) <(dotperf script --csv | csv_to_json | jq -c '.fields | fromjson')
}

@test "CSV has what JSON has" {
    kept=$ROOT/tests/data/format1/recording
    diff <(dotperf script --json -i "$kept" | jq -c '.stack |= (map(.symbol) | join(";")) | map_values(tostring)') \
        <(dotperf script --csv -i "$kept" | csv_to_json | jq -c .)
    fields='[.comm, .dso, .symbol, .samples, .period, .children_samples, .children_period] | map(tostring)'
    diff <(dotperf report --json -i "$kept" | jq -c ".events[].rows[] | $fields") \
        <(dotperf report --csv -i "$kept" | csv_to_json | jq -c "$fields")
    synthesize before .perf
    equal "$(dotperf report --csv -s symbol,cpu --percent-limit 20)" \
        $'event,symbol,cpu,samples,period,percent\r\n"cpu-clock","jitter",0,4500,4500000000,45.0000\r\n"cpu-clock","steady",0,4000,4000000000,40.0000\r'
}

@test "names stay text in a spreadsheet and on a terminal" {
    synthesize hostile .perf
    for command in script report; do
        dotperf $command --csv >table
        lacks "$(cat table)" $'\e'
        csv_to_json <table | jq -s . | holds '(map(.symbol) | unique | length == 5 and any(. == "\\x3d1+1") and any(contains("&amp;\"")))
            and all(.[][]; test("^ *[=+@-]") | not)'
    done
    dotperf script --csv | csv_to_json | jq -s . | holds 'any(.symbol == "a;b" and .stack == "a\\x3bb")'
    dotperf script --json | jq -s . | holds 'any(.symbol == "=1+1" and .comm == "<img src=x>\n")'
    lacks "$(dotperf script --json)" $'\e'
}

@test "options that these forms cannot follow are refused" {
    synthesize before .perf
    for options in "script --json --csv" "script --json -F comm" "script --csv --header" "script --json --show-task-events" \
        "report --csv --json" "report --csv -t," "report --csv -g" "report --csv --header" "report --csv --tui"; do
        # shellcheck disable=SC2086
        run -2 dotperf $options
    done
}
