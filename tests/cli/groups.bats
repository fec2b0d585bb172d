#!/usr/bin/env bats
# Groups that are read by their leader, and events side by side.

load helpers
load counters

three_counters() {
    made_up perf.data 'event cycles 0' 'event instructions 1 member' 'event cache-misses 3 member' \
        'sample 0 0 1000 300 30' 'sample 0 1 2000 4300 40' 'sample 0 0 4000 5000 100'
}

@test "each member weighs what its counter gained, and --group divides them" {
    three_counters
    report_has '[.events[].period] == [4000, 5000, 100]'
    equal "$(table --group -s symbol)" \
        $'75.00%,20.00%,90.00%,0.33,0.09000,[k] function0\n25.00%,80.00%,10.00%,4.00,0.00250,[k] function1'
    equal "$(table --group -s comm -n --show-total-period)" 100.00%,100.00%,100.00%,1.25,0.02000,3,3,3,4000,5000,100,demo
    run -0 named report --group -s symbol
    contains "$output" "# Overall insn/cycle: 1.25"
    contains "$(tr -s ' ' <<<"$output")" "# cycles instructions cache-misses insn/cycle cache-misses/insn Symbol"
}

@test "annotate --group has the ratios of each place" {
    three_counters
    run -0 named annotate --group
    contains "$output" "# function0 in"
    contains "$output" "# Overall insn/cycle: 0.33"
    contains "$(tr -s ' ' <<<"$output")" " 100.00% 100.00% 100.00% 0.33 0.09000 +0x10"
}

@test "each group has a table, and the groups of two kinds of core share one" {
    made_up perf.data 'event cpu_atom/cycles/ 0' 'event cpu_atom/instructions/ 1 member' \
        'event cpu_core/cycles/ 0' 'event cpu_core/instructions/ 1 member' 'event branches 4' 'event branch-misses 5 member' \
        'sample 0 0 100 100' 'sample 2 0 300 900' 'sample 4 0 10 5'
    equal "$(table --group -s core_kind)" \
        $'75.00%,90.00%,3.00,cpu_core\n25.00%,10.00%,1.00,cpu_atom\n\n100.00%,100.00%,0.50,[any]'
    contains "$(named annotate --group 2>&1)" "branches is in another group"
}

@test "without groups all events are side by side, also where the first has no sample" {
    made_up perf.data 'event cycles 0' 'event instructions 1' 'sample 0 0 100' 'sample 1 0 150' 'sample 1 1 50'
    equal "$(table --group -s symbol)" $'100.00%,75.00%,1.50,[k] function0\n0.00%,25.00%,-,[k] function1'
}

@test "a group that is too wide is split" {
    mapfile -t story < <(for n in {0..13}; do printf '%s\n' "event e$n 9" "sample $n 0 1"; done)
    made_up perf.data "${story[@]}"
    equal "$(table --group -s comm | awk -F, 'NF { print NF }' | xargs)" "24 4"
}

@test "--group says what it cannot be given with" {
    for option in --json --csv --tui -G --weight=samples -b; do
        run -2 dotperf report --group $option
        contains "$output" "leave out"
    done
}

@test "a group that perf recorded has perf's totals, and ratios by source line" {
    need_perf
    traced perf record -q -N -g -e '{cpu-clock,task-clock}:S' -- "$PROGRAMS/split" 100
    diff <(traced perf report --stdio --no-group -g none 2>/dev/null | grep 'Event count') <(dotperf report --group | grep 'Event count')
    contains "$(dotperf report --group --children -s symbol)" "[.] main"
    run -0 dotperf annotate --group
    [[ $output =~ task-clock/cpu-clock\ +Hottest\ lines[[:space:]]+[0-9.]+%\ +[0-9.]+%\ +[0-9.]+\ +[a-z]+\.[ch]: ]]
}

@test "a group that dotperf recorded has stacks for each member, and survives an archive" {
    need_events
    record -g -e '{cpu-clock,task-clock}:S' -- "$PROGRAMS/split" 100
    report_has '[.events[].name] == ["cpu-clock", "task-clock"] and .events[1].period > 5e7 and
        (.events[0].period / .events[1].period | . > 0.8 and . < 1.25)'
    stacks_are 30 ';main;work;hot' --event task-clock
    dotperf archive -o packed.tar
    dotperf verify -i packed.tar
    diff <(dotperf report --group -s dso) <(dotperf report --group -s dso -i packed.tar)
}
