#!/usr/bin/env bats
# --focus, --ignore, --hide and --show. The unfiltered view of a recording is the oracle.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr

load intervals

total() {
    dotperf fold --weight samples "$@" 2>/dev/null | awk '{ all += $NF } END { print all + 0 }'
}

# The samples whose unfiltered, folded stack matches.
matching() {
    dotperf fold --weight samples 2>/dev/null | PATTERN=$1 awk '$0 ~ ENVIRON["PATTERN"] { all += $NF } END { print all + 0 }'
}

@test "every view counts the same samples" {
    need_events
    record -g -- "$PROGRAMS/split" 100
    local chosen=(--focus '^work$' --ignore '^warm$') wanted
    wanted=$(($(matching ';work[; ]') - $(matching ';work;(.*;)?warm[; ]')))
    [ "$wanted" -gt 0 ]
    [ "$wanted" -lt "$(total)" ]
    equal "$(total "${chosen[@]}")" "$wanted"
    report_has "total == $wanted and n(.symbol == \"cold\") == 0" --no-children "${chosen[@]}"
    equal "$(dotperf report --csv -q --no-children -s comm "${chosen[@]}" | cut -d, -f3)" "$wanted"
    equal "$(dotperf script -G "${chosen[@]}" | wc -l)" "$wanted"
    equal "$(dotperf script --json "${chosen[@]}" | wc -l)" "$wanted"
    equal "$(dotperf script --csv "${chosen[@]}" | tail -n +2 | wc -l)" "$wanted"
    dotperf export --format perf -o chosen.data "${chosen[@]}"
    equal "$(total -i chosen.data)" "$wanted"
    dotperf flame -o chosen.svg "${chosen[@]}"
    dotperf diff .perf .perf "${chosen[@]}" >compared
    equal "$(grep -lw hot chosen.svg compared | wc -l)" 2
    run -1 grep -E '(<title>|\[\.\] )warm\b' chosen.svg compared
    run -1 dotperf annotate warm "${chosen[@]}"
    equal "$(total --focus '^hot$' --focus '^cold$')" "$(matching ';(hot|cold)[; ]')"
    equal "$(dotperf fold -j1 "${chosen[@]}" --hide spin)" "$(dotperf fold -j5 "${chosen[@]}" --hide spin)"
}

@test "callers get the time of hidden frames, and a sample with none left stays" {
    need_events
    record -g -- "$PROGRAMS/split" 100
    local all work
    all=$(total) work=$(matching ';work[; ]')
    report_has "total == $all and n(.symbol == \"work\") == $work and n(.symbol == \"[hidden]\") == $all - $work and
        (warns(\"stacks-broken\") | not)" --show '^work$'
    dotperf script --json --show '^work$' | jq -s . | holds "length == $all and
        (map(select(.symbol == \"work\" and (.stack | length) == 1)) | length) == $work"
    equal "$(dotperf script -G -F sym --show '^work$' | grep -c work)" "$work"
    equal "$(total --show '^work$' --symbols hot)" "$(total --symbols hot)"
    lacks "$(dotperf fold --hide 'libc\.so' --hide '[kernel.kallsyms]')" libc_start
    dotperf annotate work --show '^work$' >listing
    grep -qE '% .*(call|bl).* <hot>' listing
    lacks "$(<listing)" .byte
    run -2 dotperf export --format perf -o out --hide hot
    contains "$output" "use --format pprof"
}

@test "inlined functions are frames, even without stacks" {
    need_events
    gcc "${CFLAGS[@]}" "$SOURCES/inlined.c" -o program
    record -g -- ./program
    local inner
    inner=$(matching ';inner')
    [ "$inner" -gt 0 ]
    equal "$(total --focus '^inner$')" "$inner"
    report_has "total == $inner" --no-children --focus '^inner$'
    contains "$(dotperf fold --hide between)" ';outer;inner'
    report_has "n(.symbol == \"inner\") == $inner and n(.symbol == \"outer\") == 0" --show '^(inner|main)$'
    record -- ./program
    report_has 'total > 0 and n(.symbol == "outer") == total' --focus '^inner$'
}

@test "pprof agrees, on our export" {
    need_events
    need go
    record -g -- "$PROGRAMS/split" 100
    dotperf export --format pprof -o all.gz
    # Above the table, pprof prints the file's comments, which hold our warnings.
    flat() {
        go tool pprof -symbolize=none -sample_index=0 -top -nodefraction=0 "$@" 2>/dev/null |
            awk 'in_table && $6 != "[hidden]" { print $1, $4, $6 } $2 == "flat%" { in_table = 1 }' | sort
    }
    local option
    for option in 'focus=^work$' 'ignore=^(hot|cold)$' 'hide=^(hot|spin)$' 'show=^(main|warm)$'; do
        dotperf export --format pprof -o ours.gz "--$option"
        flat ours.gz >ours
        grep -q warm ours
        equal "$(<ours)" "$(flat "-$option" all.gz)"
    done
}

@test "waits, the slowest of them, and the critical path" {
    need_sched
    record_whole -g --sched -- "$PROGRAMS/relay"
    local waits
    waits=$(total -e off-cpu --focus '^rest$')
    [ "$waits" -gt 0 ]
    dotperf latency --json -e off-cpu --focus '^rest$' --show '^rest$' --slowest 1 | holds "
        .events[0] | ([.rows[].count] | add) == $waits and [.slowest[].stack[].symbol] == [\"rest\"]"
    equal "$(total -e wall --focus '[blocked]')" "$(total -e wall --symbols '[blocked]')"
    run -0 dotperf critical-path --focus '^carry$'
    contains "$output" "passes the filters"
    contains "$output" "# Left out"
    contains "$output" "% carry"
    lacks "$output" "% begin"
}

@test "a bad expression is a usage error, and one that matches nothing says so" {
    synthesize ties .perf
    run -2 dotperf report --focus 'malloc|(free'
    contains "$output" "--focus: 'malloc|(free' is not a regular expression: a ( has no )"
    run -2 dotperf sched latency --focus function0
    contains "$output" "use 'dotperf latency'"
    run -0 --separate-stderr dotperf report --hide nosuch --focus function0
    equal "$(grep -c "matches no function" <<<"$stderr")" 1
    contains "$stderr" "--hide 'nosuch' matches no function"
}
