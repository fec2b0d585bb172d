#!/usr/bin/env bats
# Processors with several kinds of core, and what hardware counters do to samples.

load helpers
load counters

TWINS=('event cpu_atom/cycles/P 0' 'event cpu_core/cycles/P 0')

both_kinds() {
    made_up perf.data "${TWINS[@]}" 'sample 0 0 100' 'sample 1 0 200' 'sample 1 1 700'
}

@test "a report adds up the kinds of core, and core_kind tells them apart" {
    both_kinds
    equal "$(named report | grep Samples)" "# Samples: 3 of event 'cycles:P'"
    equal "$(table -s symbol)" $'70.00%,[k] function1\n30.00%,[k] function0'
    equal "$(table -s core_kind)" $'90.00%,cpu_core\n10.00%,cpu_atom'
    equal "$(table -s core_kind -i perf.data -i perf.data)" $'90.00%,cpu_core\n10.00%,cpu_atom'
    for event in cycles cycles:P; do
        equal "$(named report --event $event | grep Samples)" "# Samples: 3 of event 'cycles:P'"
    done
    equal "$(named report --event cpu_atom/cycles/ | grep Samples)" "# Samples: 1 of event 'cpu_atom/cycles/P'"
    equal "$(named report --event cpu_atom/cycles/P,cpu_core/cycles/P | grep -c Samples)" 2
}

@test "what programs read keeps the recorded names" {
    both_kinds
    report_has '[.events[].name] == ["cpu_atom/cycles/P", "cpu_core/cycles/P"]'
    info_has '[.events[] | [.name, .samples]] == [["cpu_atom/cycles/P", 1], ["cpu_core/cycles/P", 2]]'
    contains "$(named script -F event)" cpu_atom/cycles/P
    contains "$(named report --csv)" cpu_atom/cycles/P
    contains "$(named report --header)" cpu_atom/cycles/P
}

@test "fold, flame, annotate, html and pprof have one event" {
    both_kinds
    equal "$(named fold -s core_kind 2>&1 | sed 's/_\[k\]//')" \
        $'cpu_atom;function0 100\ncpu_core;function0 200\ncpu_core;function1 700'
    contains "$(named annotate function0)" "2 samples, 30.00% of cycles:P"
    named flame -o flame.svg
    named html -o page.html
    named export --format pprof -o profile.gz
    gzip -d profile.gz
    for file in flame.svg profile; do
        grep -q cycles $file
        run -1 grep -c cpu_atom $file
    done
    contains "$(grep -o '"name": *"cycles:P", *"samples": *[0-9]*' page.html)" 3
}

@test "the same work on other cores is no change" {
    made_up perf.data "${TWINS[@]}" 'sample 0 0 100' 'sample 1 0 900'
    made_up small.data "${TWINS[@]}" 'sample 0 0 1000'
    made_up alike.data 'event cycles:P 0' 'sample 0 0 1000'
    for other in small.data alike.data; do
        equal "$(named diff --json perf.data $other | jq -c '[.warnings, (.events[] | .name, .old_period, .new_period)]')" \
            '[[],"cycles:P",1000,1000]'
    done
}

@test "Arm's clusters are twins, and numbers, other modifiers and repeated events are not" {
    made_up perf.data 'event armv8_cortex_a55/cycles/ 0' 'event armv8_cortex_a76/cycles/ 0' \
        'event armv8_cortex_a55/cycles/ 0' 'event armv8_cortex_a76/cycles/ 0' 'event armv8_cortex_a76/cycles/k 0' \
        'event cpu_atom/event=1/ 0' 'event cpu_core/event=1/ 0' 'sample '{0..6}' 0 1'
    equal "$(named report | awk '/Samples/ { print $3, $6 }' | xargs)" \
        "2 cycles 2 cycles 1 armv8_cortex_a76/cycles/k 1 cpu_atom/event=1/ 1 cpu_core/event=1/"
}

@test "top and a recording of a hybrid processor have one event" {
    need_mounts
    need_events
    need_two_cpus
    work=(sh -c "taskset -c 0 '$PROGRAMS/split' 60; taskset -c 1 '$PROGRAMS/split' 60")
    "$ROOT/tests/machines/on" hybrid dotperf record -q -e cycles -- "${work[@]}"
    equal "$(dotperf report -q -t, -s core_kind | cut -d, -f2 | sort | xargs)" "cpu_atom cpu_core"
    start taskset -c 1 sh -c 'while :; do :; done'
    run -0 "$ROOT/tests/machines/on" hybrid dotperf top -e cycles -p "$LAST" --stdio --iterations 2 -d 0.5
    contains "$output" "of event 'cycles'"
    lacks "$output" cpu_core
}

@test "a counter of user code that skids into the kernel does not ask for root" {
    made_up perf.data 'event cycles:u 0 user' 'sample 0 0 1'
    report_has 'warns("kallsyms-missing") | not'
    made_up perf.data 'event cycles 0' 'sample 0 0 1'
    report_has 'warns("kallsyms-missing")'
}

@test "stack dumps of a precise event come with a warning" {
    made_up perf.data 'event cycles:pp 0 precise dump' 'sample 0 0 1'
    report_has 'warns("stacks-skewed")'
    contains "$(named fold 2>&1)" "without :p or :P"
    for event in 'cycles 0 dump' 'cycles:pp 0 precise'; do
        made_up perf.data "event $event" 'sample 0 0 1'
        report_has 'warns("stacks-skewed") | not'
    done
}

@test "the corpus has a hybrid processor, a skid and skewed stacks" {
    [ -n "${DOTPERF_CORPUS:-}" ] || skip "DOTPERF_CORPUS is not set"
    contains "$(dotperf report -i "$DOTPERF_CORPUS/perf_data_converter/perf.data.hybrid_topology")" "7 of event 'cycles:ppp'"
    report_has 'warns("kallsyms-missing") | not' -i "$DOTPERF_CORPUS/linux-perf-data/sleep.data"
    report_has 'warns("stacks-skewed")' -i "$DOTPERF_CORPUS/linux-perf-data/fibo.compressed2.pipe.data"
}
