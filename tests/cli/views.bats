#!/usr/bin/env bats
# report, script, fold and info: their numbers, forms and options.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

KEPT=$ROOT/tests/data/format1/recording

# on_terminal COLUMNS COMMAND: what the command shows on a terminal of that width.
on_terminal() {
    need script
    TERM=xterm script -qec "stty cols $1 rows 50; $2" /dev/null </dev/null | tr -d '\r'
}

@test "a known split comes out, with no noise" {
    need_events
    record -g -- "$PROGRAMS/split" 1000
    report_has 'def near(want): . > want - 0.08 and . < want + 0.08;
        (n(.symbol == "hot") / total | near(0.6)) and (n(.symbol == "warm") / total | near(0.3)) and
        (under(.symbol == "work") / total | near(0.9)) and n(true) == total'
    run --separate-stderr dotperf report
    equal "$stderr" ""
}

@test "perf agrees on the split" {
    need_events
    need perf
    perf record -q -B -N --no-bpf-event -e cpu-clock -- "$PROGRAMS/split" 500 || skip "perf cannot record"
    theirs=$(perf report --stdio -s sym 2>/dev/null | awk '$3 == "hot" {print $1 + 0}')
    record -e cpu-clock -- "$PROGRAMS/split" 500
    report_has "n(.symbol == \"hot\") / total * 100 - $theirs | fabs < 10"
}

@test "recursion counts once in children, and a stack that is too deep says so" {
    need_events
    record -g -e cpu-clock:u -- "$PROGRAMS/recurse" 5
    report_has 'under(.symbol == "descend") <= total and under(.symbol == "descend") > total * 0.9'
    dotperf fold --no-inline | grep -q ';main;descend;descend;descend;descend;descend;bottom '
    record -g -e cpu-clock:u -- "$PROGRAMS/recurse" 2000
    report_has 'warns("stacks-truncated") and under(.symbol == "[truncated]") > total * 0.9'
    dotperf fold | grep -q '^recurse;\[truncated\];descend;'
}

@test "trees run from callers, or from callees" {
    tree() {
        dotperf report -i "$KEPT" --json "${@:2}" |
            jq -r --arg row "$1" '[.events[0].rows[] | select(.symbol == $row) | .call_tree[] | "\(.depth)\(.symbol)"] | join(" ")'
    }
    equal "$(tree start -g caller)" "0start 1work 2hot 2warm 1cold"
    equal "$(tree start -g graph,20,caller)" "0start 1work 2hot 2warm"
    equal "$(tree warm -g callee)" "0warm 1work 2start 3entry"
    equal "$(tree warm --no-children -g)" "0warm 1work 2start 3entry"
    equal "$(tree warm --no-children -g caller)" "0entry 1start 2work 3warm"
    lacks "$(dotperf report -i "$KEPT" -g none)" "--"
}

@test "-t, -n, --no-children and --percent-limit" {
    run dotperf report -i "$KEPT" -q -t ';' -n --no-children --percent-limit 20 -s sym
    [[ $output =~ ^[0-9.]+%\;[0-9]+\;\[\.\]\ hot$'\n'[0-9.]+%\;[0-9]+\;\[\.\]\ warm$ ]]
}

@test "the scan and the merge give equal totals, for any number of threads" {
    need_root
    record -a -g -F 20000 -- sh -c "for i in 1 2 3 4 5 6; do cc -O2 -c $SOURCES/tasks.c -D_GNU_SOURCE & done; wait"
    report_has 'total > 5000 and n(true) == total'
    totals=$(jq -r '.events[0] | "\(.samples) \(.period)"' report.json)
    equal "$(dotperf script -F period | awk '{p += $1} END {printf "%d %.0f", NR, p}')" "$totals"
    equal "$(dotperf fold --weight samples | awk '{n += $NF} END {print n}') $(dotperf fold | awk '{p += $NF} END {printf "%.0f", p}')" "$totals"
    equal "$(dotperf script | grep -c '^$')" "${totals% *}"
    for command in report 'report -g callee -s pid,cpu,dso' 'report --json' script fold info; do
        # shellcheck disable=SC2086
        equal "$(dotperf $command -j 1 2>&1 | cksum)" "$(dotperf $command -j 7 2>&1 | cksum)"
    done
}

@test "each filter narrows the totals of every command alike" {
    synthesize ties ties
    synthesize disorder .perf
    check() {
        report_has "total == $1 and n(true) == $1" "${@:2}"
        equal "$(dotperf script "${@:2}" | wc -l)" "$1"
        equal "$(dotperf fold --weight samples "${@:2}" | awk '{n += $NF} END {print n + 0}')" "$1"
    }
    third=$(dotperf script -F comm | grep -c 'second3 ')
    check "$third" --comms second3,other
    check "$third" --time 3,3.9999
    check "$third" -S function3 --pid 7 --tid 7 --dsos '[kernel.kallsyms]' --event cpu-clock
    check 20000 -i ties --cpu 1,3
    check 0 --pid 8
    check 0 --dsos libc.so.6
    check $((120000 - $(dotperf script --time 50%/1 | wc -l))) --time 50%-100%
    run -1 dotperf report --event cpu-clok
    contains "$output" "did you mean cpu-clock"
}

@test "1,024 CPUs under ulimit -n 64, by cpu, core, socket and node" {
    synthesize wide .perf
    ulimit -n 64
    report_has '(.events[0].rows | length) == 1024 and n(.cpu == 1023) == 8' -s cpu
    report_has '(.events[0].rows | length) == 512 and n(.core == 3 and .socket == 1 and .node == 1) == 15' -s core,socket,node
    dotperf script --ns -F time | sort -c -n
}

@test "throttling is stated as time, and a huge count is a JSON string" {
    synthesize kernel .perf
    report_has '.events[0].period == "1152921504606846983" and any(.warnings[]; .code == "throttled" and (.message | test("3.0 ms")))'
}

@test "on a terminal it fits, has colour, and pages with its warnings on top" {
    run on_terminal 50 "dotperf report -i $KEPT --no-pager"
    contains "$output" $'\e[31m'
    lacks "$(NO_COLOR=1 on_terminal 50 "dotperf report -i $KEPT --no-pager")" $'\e'
    synthesize kernel .perf
    equal "$(on_terminal 44 "dotperf report --no-pager --color never 2>/dev/null" | awk 'length > 44')" ""
    run on_terminal 200 "PAGER='sed s/^/paged:/' dotperf report --color never"
    contains "${lines[0]}" "paged:warning: the kernel throttled"
    equal "$(grep -c throttled <<<"$output")" 1
}

@test "a closed pipe ends quietly, and a full disk loudly" {
    synthesize disorder .perf
    equal "$({ env --default-signal=PIPE dotperf script | head -n 1 >/dev/null; } 2>&1)" ""
    for command in report script fold info; do
        run -1 sh -c "dotperf $command >/dev/full"
        contains "$output" "No space left"
    done
}

@test "every command has help with an example, and names a mistake" {
    commands=$(dotperf --help | awk '/^Commands/ {on = 1; next} !NF {on = 0} on {print $1}')
    contains "$commands" report
    for command in $commands; do
        run -0 dotperf "$command" --help
        contains "$output" $'Examples:\n  dotperf '"$command"
        run -2 dotperf "$command" --no-such-option
    done
    run -2 dotperf reprot
    contains "$output" "did you mean report"
    run -2 dotperf report --chidlren
    contains "$output" "did you mean --children"
    run -2 dotperf report -s symbl -i "$ROOT/tests/data/format1/waits"
    contains "$output" "did you mean symbol"
    run -2 dotperf report -j
    contains "$output" "needs a value"
}

@test "a pager that fails is an error, and one that is left early is not" {
    synthesize disorder .perf
    for command in info script; do
        for pager in no-such-pager false; do
            run on_terminal 200 "PAGER=$pager dotperf $command; echo exit=\$?."
            contains "$output" "correct PAGER, or give --no-pager"
            contains "$output" "exit=1."
        done
    done
    run on_terminal 200 "PAGER='head -n 1' dotperf script"
    equal "${#lines[@]}" 1
}

@test "--header puts the description above a report or script, as comments" {
    synthesize kernel .perf
    { dotperf info | sed 's/^/# /' && echo '#'; } >header
    for command in report script; do
        dotperf $command --header-only | diff - header
        dotperf $command --header | diff - <(cat header && dotperf $command)
    done
    run -2 dotperf report --header --json
}
