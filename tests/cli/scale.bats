#!/usr/bin/env bats
# Hosts with more CPUs than a process may have open files. The generator knows the totals.

load helpers

# Enough processes and stacks for the paths that only large recordings take.
generate() {
    ulimit -n 1024
    dotperf-generate --cpus 1024 --processes 3000 --samples 30000 --duration 0.5 "$@" >totals.json
}

# known KEY: a sorted line of "VALUE SAMPLES" for each value.
known() {
    jq -r ".$1 | to_entries[] | \"\(.key) \(.value)\"" totals.json | sort
}

# Adds up lines of "VALUE SAMPLES".
sums() {
    awk '{ n[$1] += $2 } END { for (key in n) print key, n[key] }' | sort
}

# gives_the_totals OPTIONS: report, script and fold agree with the generator.
gives_the_totals() {
    dotperf report --json --no-children -g none -s cpu "$@" >report.json
    equal "$(jq -r '.events[0].rows[] | "\(.cpu) \(.samples)"' report.json | sort)" "$(known cpu)"

    dotperf fold --weight samples "$@" >folded 2>folded.err
    lacks "$(<folded.err)" "break off"
    equal "$(sed 's/;.* / /' folded | sums)" "$(known comm)"
    equal "$(sed 's/.*;//; s/_\[k\]//' folded | sums)" "$(known symbol)"

    dotperf script --ns -F cpu,time "$@" >script.txt
    equal "$(awk '{ print substr($1, 2) + 0, 1 }' script.txt | sums)" "$(known cpu)"
    awk '{ print $2 }' script.txt | sort -c
}

# is_whole PATH
is_whole() {
    dotperf verify -i "$1"
    info_has '.samples == 30000' -i "$1"
}

@test "a recording of 1,024 CPUs gives its totals, and so does its archive" {
    generate -o big -g --lose 3,1000-1023
    gives_the_totals -i big
    is_whole big
    holds ".lost == $(jq '.lost | add' totals.json)" info.json
    dotperf archive -i big -o big.tar
    rm -r big
    gives_the_totals -i big.tar
    is_whole big.tar
}

@test "so does the compressed form" {
    generate -o big -z
    gives_the_totals -i big
    is_whole big
    dotperf archive -i big -o big.tar
    report_has 'total == 30000 and n(.symbol | test("_f[0-9]+$")) == total' -i big.tar -s sym
}

@test "so does a perf.data, and its archive needs no symbols beside it" {
    generate -o big.data --perf-data
    local symbols=(--symfs big.data.symfs --kallsyms big.data.symfs/kallsyms)
    gives_the_totals -i big.data "${symbols[@]}"
    is_whole big.data
    dotperf archive -i big.data "${symbols[@]}" -o big.tar
    rm -r big.data big.data.symfs
    report_has 'total == 30000 and n(.symbol | test("_f[0-9]+$")) == total' -i big.tar -s sym
}

@test "perf finds the same totals in a generated perf.data" {
    need perf
    generate -o big.data --perf-data -g
    HOME=$WORK perf script -i big.data --symfs big.data.symfs --kallsyms big.data.symfs/kallsyms \
        -G -F comm,cpu,ip,sym >script.txt
    equal "$(awk '{ print $1, 1 }' script.txt | sums)" "$(known comm)"
    equal "$(awk '{ print substr($2, 2) + 0, 1 }' script.txt | sums)" "$(known cpu)"
    equal "$(awk '{ print $4, 1 }' script.txt | sums)" "$(known symbol)"
}

@test "neither the number of streams nor of threads changes the output" {
    generate -o many
    generate -o few --streams 2
    dotperf script -i many -j 4 -F comm,tid,time,ip,sym,dso >many.txt
    dotperf script -i few -j 1 -F comm,tid,time,ip,sym,dso | cmp - many.txt
    dotperf report -i many -j 4 >many.txt
    dotperf report -i few -j 1 | cmp - many.txt
}

@test "cores, sockets and nodes add up their CPUs" {
    generate -o big --processes 10
    report_has "(.events[0].rows | length) == 512 and
        n(.core == 100 and .socket == 1 and .node == 3) == $(jq '.cpu["100"] + .cpu["612"]' totals.json)" \
        -i big -s core,socket,node
}

@test "the generator overwrites nothing, and refuses what it cannot write" {
    mkdir taken
    run -1 dotperf-generate -o taken
    contains "$output" "cannot create taken"
    run -2 dotperf-generate -o new --cpus 4 --lose 4
    run -2 dotperf-generate -o new --size 1G --samples 5
    run -2 dotperf-generate -o new --cpus 1 --duration 0.000001
    [ ! -e new ]
}
