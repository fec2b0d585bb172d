#!/usr/bin/env bats
# Folded stacks as an input.

load helpers

PLAIN=$BATS_TEST_DIRNAME/../data/folded/plain.folded
NOTED=$BATS_TEST_DIRNAME/../data/folded/noted.folded

rows() {
    dotperf report --json "${@:2}" | jq -c "[.events[0].rows[] | select(.period > 0) | [$1]]"
}

@test "folding folded stacks changes nothing" {
    for recording in format1/recording format1/waits aarch64/recording; do
        dotperf fold -i "$ROOT/tests/data/$recording" >once
        dotperf fold -i - <once >twice
        cmp once twice
    done
    printf '%s\n' ';;x 0' ' a; b;c 1' '#1;main 2' 'BZh;cpu 3 4' '{closure};x 5' >odd
    for line in 1 2 3 4 5; do
        tail -n +$line odd | dotperf fold -i - | cmp - <(tail -n +$line odd)
    done
    printf '%0257dustar;%0600d 1\n' 0 0 >long
    dotperf fold -i long | cmp - long
}

@test "other profilers' marks give objects and inlined frames" {
    equal "$(rows '.dso, .symbol, .samples' -i "$PLAIN" --no-children)" \
        '[["[jit]","Map<K, V>::find",50],["[kernel.kallsyms]","read",40],["[folded]","[unknown]",5],["[folded]","main",5]]'
    contains "$(dotperf fold -i "$PLAIN")" 'find;hash 50'
    contains "$(dotperf fold -i "$PLAIN" --no-inline)" 'find 50'
    equal "$(dotperf fold -i "$PLAIN" --focus '^parse' --hide main)" 'server;parse (app.py:12);read 40'
    equal "$(rows '.caller, .samples' -i "$PLAIN" -i "$PLAIN" -s caller --symbols read)" '[["parse (app.py:12)",80]]'
}

@test "folded stacks may be packed, and saved by any editor" {
    dotperf fold -i "$PLAIN" >expected
    gzip <"$PLAIN" >a.gz
    zstd <"$PLAIN" >a.zst
    { printf '\357\273\277\n' && sed 's/$/ \r/' "$PLAIN"; } >windows
    tr '\n' '\r' <"$PLAIN" >returns
    head -c -1 "$PLAIN" >unended
    for file in a.gz a.zst windows returns unended; do
        dotperf fold -i $file | cmp - expected
        dotperf fold -i - < <(cat $file) | cmp - expected
    done
    printf '\377\376a\0 \0001\0' >wide
    run -1 dotperf fold -i wide
    contains "$output" "save it as UTF-8"
}

@test "fractions are kept, in millionths" {
    run -0 dotperf fold -i - <<<$'a 1.5\nb 2\na .25'
    contains "$output" $'a 1750000\nb 2000000'
    contains "$output" "in millionths"
    equal "$(dotperf fold -i - <<<'a 12.0' 2>&1)" 'a 12'
}

@test "a malformed line is named, and limits are kept" {
    for line in 'a;b' 'a;b -1' 'a;b 1e3' 'a;b 1.2.3' '12'; do
        run -1 dotperf fold -i - <<<$'a 1\r\n\r\n'"$line"
        contains "$output" "line 3: '$line' is not a folded stack"
    done
    run -1 dotperf fold -i - <<<'a 99999999999999999999999'
    contains "$output" "limit of 2^62"
    run -1 dotperf fold -i - < <(printf 'a;%.0s' {1..65536} && echo 'a 1')
    contains "$output" "limit of 65536 frames"
    run -1 dotperf fold -i - < <(head -c 17M /dev/zero | tr '\0' a)
    contains "$output" "line 1 is longer than"
    run -1 dotperf fold -i - <<<'# dotperf folded 2'
    contains "$output" "use a newer dotperf"
    run -0 dotperf fold -i - <<<'a;b 1 2'
    contains "$output" "two numbers"
}

@test "what needs more than stacks says so" {
    for command in script annotate latency verify 'archive -o x' 'export --format perf -o x' 'export --format firefox -o x' \
        'report --time 1,2' 'report -s srcline' 'report -s cpu' 'report -s time' 'report --comms server' 'report --pid 1' \
        'report --stats' 'html --annotate -o x'; do
        # shellcheck disable=SC2086
        run -1 dotperf $command -i "$PLAIN"
        contains "$output" "holds folded stacks, which have no"
    done
    [ ! -e x ]
}

@test "folded stacks give pictures, pages and pprof" {
    for file in "$PLAIN" "$NOTED"; do
        contains "$(dotperf flame -i "$file" -o -)" main
        contains "$(dotperf html -i "$file" --focus main -o -)" 'main\n'
        dotperf export --format pprof -i "$file" -o - | gzip -d | grep -aq hash
    done
}

@test "notes give events, periods, threads, objects and fields" {
    equal "$(rows '.comm, .dso_path, .build_id, .symbol, .samples, .period' -i "$NOTED" --no-children)" \
        '[["worker","/opt/server","ab12","main",20,40000000],["server","/opt/server","ab12","main",30,30000000],["server","[xfs]",null,"xfs_read",10,10000000]]'
    equal "$(rows '.zone, .pid, .samples' -i "$NOTED" -s pid,field:zone)" '[["east",7,40],[null,8,20]]'
    equal "$(dotperf fold -i "$NOTED" -e cpu-clock --comms server --weight samples)" \
        $'server;main;hash:fast 30\nserver;main;xfs_read 10'
}

@test "diff judges noise by the samples, and not in an exhaustive event" {
    sed 's/^1;3 10 10000000/1;3 12 12000000/; s/^1 9 9/1 10 10/' "$NOTED" >new
    run -0 dotperf diff "$NOTED" new -e cpu-clock --fail-above 1
    run -1 dotperf diff "$NOTED" new -e page-faults --fail-above 1
}

@test "a stack with elided callees counts only as children" {
    printf '%s\n' '#: {"frame": "*", "symbol": "", "elided": true}' '#: {"warning": "take care"}' '1;* 3 3' | cat "$NOTED" - >elided
    equal "$(rows '.symbol, .samples, .children_samples' -i elided -e page-faults)" '[["main",9,12]]'
    run -0 dotperf fold -i elided -e page-faults
    equal "$output" $'dotperf: warning: take care\nserver;main 9'
}

@test "folded stacks have no wall times" {
    run -2 dotperf report -i "$PLAIN" --since 03:00
    contains "$output" "no times"
}
