#!/usr/bin/env bats
# The first screen of a report, and perf's options for the commands that read.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

KEPT=$ROOT/tests/data/format1/recording

# stacks [BROKEN]: 100 samples of 100 ms; see the table in the script.
stacks() {
    rm -rf .perf
    python3 -B "$ROOT/tests/cli/synthesize_report.py" .perf "$@"
}

# Joins lines with |, and makes runs of spaces one.
squeeze() {
    tr -d '\r' | awk 'NF { $1 = $1; print }' | paste -sd'|'
}

# prints WANTED ARGUMENTS...
prints() {
    equal "$(dotperf "${@:2}" 2>/dev/null | squeeze)" "$1"
}

screen() {
    need script
    TERM=xterm script -qec "stty cols 80 rows 24; dotperf report --no-pager --color never $* 2>/dev/null" /dev/null </dev/null | squeeze
}

@test "on a terminal, a report begins with the heaviest functions by self time" {
    stacks
    local top="# Heaviest by self time: 100 samples of 'cpu-clock', 100 ms in all"
    top+="|# Threads: alice 40.0%, carol 33.0%, bob 27.0%|# Objects: [kernel.kallsyms] 100.0%"
    top+="|# Self Children Shared Object Symbol"
    top+="|57.00% 57.00% [kernel.kallsyms] [k] hash|33.00% 40.00% [kernel.kallsyms] [k] flush"
    top+="|10.00% 60.00% [kernel.kallsyms] [k] parse"
    equal "$(screen)" "$top|$(dotperf report | squeeze)"
    lacks "$(dotperf report)" Heaviest
    lacks "$(screen -q)$(screen -t,)$(screen -s symbol --no-children -g none)" Heaviest
    contains "$(screen --percent-limit 20)" "[k] flush|10.00% in 1 more|"
}

@test "on a terminal, broken stacks give no trees unless they are asked for" {
    stacks 150
    run screen
    contains "$output" "60% of the stacks are broken"
    lacks "$output" Children
    lacks "$output" "|main|"
    contains "$(screen -g)" "|main|"
    contains "$(screen --children)" Children
    contains "$(dotperf report | squeeze)" "|main|"
}

@test "one event's broken stacks leave another event its trees" {
    stacks 150
    mv .perf broken
    sed -i s/cpu-clock/task-clock/ broken/evlist
    stacks
    run screen -i .perf -i broken
    [[ $output == *"|main|"*"60% of the stacks are broken"* ]]
    lacks "${output#*stacks are broken; -g}" "|main|"
}

@test "on a terminal, threads and processes have their names" {
    stacks
    local key
    for key in tid pid; do
        equal "$(screen -q -s $key --no-children -g none)" "40.00% 10 alice|33.00% 12 carol|27.00% 11 bob"
        prints "40.00% 10|33.00% 12|27.00% 11" report -q -s $key --no-children -g none
    done
}

@test "trees come in perf's styles and values" {
    stacks
    local hash=(report -q --no-children -s symbol --symbols hash)
    prints "100.00% [k] hash|50 main;serve;parse;hash|35 main;flush;sys_write;hash" "${hash[@]}" -g folded,0,caller,count
    prints "100.00% [k] hash|50000000 hash;parse;serve;main" "${hash[@]}" -g folded,20,period
    prints "100.00% [k] hash|87.72%|hash|parse|serve|main|12.28%|hash|sys_write|flush|main" "${hash[@]}" -g flat
    local flush=(report -q -s symbol --symbol-filter flu)
    prints "40.00% 33.00% [k] flush|33.00% flush|7.00% flush;sys_write;hash" "${flush[@]}" -g folded
    prints '40.00% 33.00% [k] flush|flush|`--7.00%--sys_write|hash' "${flush[@]}" -g graph,0.5,caller,function,percent
    prints '40.00% 33.00% [k] flush|flush|`--17.50%--sys_write|hash' "${flush[@]}" -g fractal
    prints '100.00% [k] hash|50 hash;parse|35 hash;sys_write' "${hash[@]}" -g folded,count --max-stack 2
    run -2 dotperf report -g folded --json
    run -2 dotperf report -g address
    contains "$output" "-s srcline"
}

@test "perf's other sort keys work, or say what to use" {
    stacks
    prints "57.00% [k] hash|33.00% [k] flush|10.00% [k] parse" report -q -g none --no-children -s period,sym
    local key
    for key in weight local_ins_lat addr dso_size cgroup_id overhead_sys overhead_guest_us data_page_size in_tx trace_fields; do
        run -2 dotperf report -s "$key"
        contains "$output" "perf's sort key '$key' is left out"
    done
}

@test "columns can be chosen, ordered and sized" {
    stacks
    prints "[k] hash 57.00%|[k] flush 33.00%|[k] parse 10.00%" report -q -g none -F sym,overhead
    prints "85 [k] hash|10 [k] parse|5 [k] flush" report -q -g none -F sample -s symbol
    prints "57.00% [k] hash|10.00% [k] parse|33.00% [k] flush" report -q -g none --no-children -s sample,symbol
    prints "100.00% [k] main|60.00% [k] parse|60.00% [k] serve" report -q -g none -F overhead_children,sym --percent-limit 58
    prints "33.00% 33000000 carol" report -q -g none --no-children -F +period -s comm --symbols flush --percentage absolute
    equal "$(dotperf report -q -g none -F overhead,comm -w 10,4 | head -n 1)" "      40.00%  a..."
    contains "$(dotperf report -i "$KEPT" -v -s dso)" " /"
    stacks 67
    prints "100.00% 33.00% 67.00% carol" report -q -g none --no-children --show-cpu-utilization -s comm -c carol
    prints "100.00% 5 carol" report -q -g none --no-children -n -s comm -c carol -U
    run -2 dotperf report -F sym --json
    run -2 dotperf report -w wide
}

@test "--hierarchy nests the keys, and each level adds up" {
    stacks
    equal "$(dotperf report -q --hierarchy -s comm,symbol --percent-limit 8)" "    40.00%  alice
       30.00%  [k] hash
       10.00%  [k] parse
    33.00%  carol
       33.00%  [k] flush
    27.00%  bob
       27.00%  [k] hash"
    contains "$(dotperf report --hierarchy)" "Command / Shared Object / Symbol"
}

@test "the key parent, and shares of everything or of what passes" {
    stacks
    local flat=(report -q -g none --no-children)
    prints "93.00% [other]|7.00% sys_write" "${flat[@]}" -s parent
    prints "60.00% parse|40.00% flush" "${flat[@]}" -s parent -p 'serve|parse|flush'
    prints "60.00% 60.00% serve|40.00% 40.00% flush" report -q -g none -s parent -p 'serve|parse|flush'
    prints "7.00% bob sys_write" "${flat[@]}" -s comm -p write -x
    prints "100.00% bob sys_write" "${flat[@]}" -s comm -p write -x --percentage relative
    prints "100.00% [k] hash" "${flat[@]}" -s symbol -c bob
    prints "27.00% [k] hash" "${flat[@]}" -s symbol -c bob --percentage absolute
    prints "7.00% [k] hash" "${flat[@]}" -s symbol --focus sys_write --percentage absolute
    run -2 dotperf report -p '('
    contains "$output" "not a regular expression"
}

@test "--stats, -T and -I describe the recording" {
    stacks
    prints "Aggregated stats:|TOTAL events: 103|COMM events: 3 ( 2.9%)|SAMPLE events: 100 (97.1%)|cpu-clock stats:|SAMPLE events: 100" report --stats
    contains "$(dotperf report -T | squeeze)" "40.00% 40 40000000 10 10 alice|33.00% 5 33000000 12 12 carol|27.00% 55 27000000 11 11 bob"
    contains "$(dotperf report --header -I)$(dotperf script -I)" "# CPU 3: core 1, socket 0, node 0"
}

@test "script counts time in three ways, cuts stacks, and has fields by type of event" {
    stacks
    local carol=(script -c carol)
    prints "0.000000:|0.001000:|0.002000:|0.003000:|0.004000:" "${carol[@]}" -F time --reltime
    prints "0.000000:|0.001000:|0.001000:|0.001000:|0.001000:" "${carol[@]}" -F time --deltatime
    local one=(script --time '1,1')
    prints "hash|parse" "${one[@]}" -F sym --max-stack 2
    prints "hash|parse|serve" "${one[@]}" -F sym --stop-bt serve
    prints "alice K" "${one[@]}" -F sw:comm,misc -F hw:time
    prints "" "${one[@]}" -F sw:
    equal "$(dotperf script -F trace:comm)" "$(dotperf script)"
    run -1 dotperf script -F +tod
    jq '.clock = {name: "monotonic", time_ns: "500000000", wall_ns: "86405000000000"}' .perf/features >features
    mv features .perf/features
    TZ=UTC prints "1970-01-02 00:00:05.500000 1.000000:" "${one[@]}" -F tod,time
    run -2 dotperf script -F +srccode
    contains "$output" "dotperf annotate"
    run -2 dotperf script report flamegraph
    contains "$output" "dotperf flame"
    run -2 dotperf script --json --reltime
}

@test "times are relative across windows, whatever the number of threads" {
    synthesize disorder .perf
    dotperf script -F time --deltatime -j 3 | awk '{ sum += $1 } END { printf "%11.4f\n", sum }' >sum
    equal "$(dotperf script -F time --reltime -j 3 | awk 'END { printf "%11.4f\n", $1 }')" "$(cat sum)"
    equal "$(cat sum)" "    11.9999"
}

@test "diff and annotate take perf's choices" {
    synthesize before old
    synthesize after new
    run -0 --separate-stderr dotperf diff old new -q -b --compute ratio -s symbol
    equal "$(awk '{ print $(NF - 1), $NF }' <<<"$output" | squeeze)" "3.000 parse|0.000 gone|1.022 jitter|1.000 steady"
    equal "$(dotperf diff old new --compute delta)" "$(dotperf diff old new --normalize)"
    equal "$(dotperf annotate -i old --stdio2 --percent-limit 20 | awk '/samples,/ { print $2 }' | squeeze)" "jitter|steady"
    run -1 dotperf annotate -i old --percent-limit 50
}

@test "archive takes its recording as an operand" {
    synthesize before old
    dotperf archive -q old -o old.tar
    equal "$(dotperf fold -i old.tar)" "$(dotperf fold -i old)"
    run -2 dotperf archive -i old new.tar
    contains "$output" "name with -o"
}

@test "--no-demangle keeps the linker's names, and srcfile groups by file" {
    need c++ nm
    echo 'namespace deep { int dig(int n) { return n; } } int main() { return deep::dig(0); }' >mine.cc
    c++ -g -fPIE -pie -o mine mine.cc
    synthesize "program:$PWD/mine:0x$(nm mine | awk '/_ZN4deep3digEi/ { print $1 }')" .perf
    prints "100.00% [.] deep::dig mine.cc" report -q -s symbol,srcfile --symfs /
    prints "100.00% [.] _ZN4deep3digEi" report -q -s symbol --no-demangle --symfs /
    prints _ZN4deep3digEi script -F sym --no-demangle --symfs /
}

@test "script gives the sampled instruction's bytes as objdump does" {
    need objdump
    local address bytes
    cc -O1 -fPIE -pie -D_GNU_SOURCE -o split "$SOURCES/split.c"
    IFS=$'\t' read -r address bytes _ < <(objdump -d --insn-width=15 --disassemble=main split | grep -A1 '<main>:' | tail -n 1)
    synthesize "program:$PWD/split:0x${address//[ :]/}" .perf
    bytes=$(squeeze <<<"$bytes")
    [ "$(uname -m)" = x86_64 ] || bytes="${bytes:6:2} ${bytes:4:2} ${bytes:2:2} ${bytes:0:2}"
    prints "main ilen: $(wc -w <<<"$bytes") insn: $bytes" script -F sym,insn,insnlen --symfs /
}

@test "script -D shows every record with its place and its bytes" {
    stacks
    dotperf script -D >dump
    equal "$(grep -c PERF_RECORD_ dump)" 103
    grep -q ' 0x0 \[0x30\]: 1 PERF_RECORD_COMM exec: alice:10/10$' dump
    grep -q 'raw.trace 0x60 \[0x60\]: 1001000000 PERF_RECORD_SAMPLE 10/10: 0xffffffff81000308 period: 1000000$' dump
    equal "$(awk '/PERF_RECORD_/ { on = /raw.trace/ } on && /^\./ { $1 = $2 = ""; print }' dump | tr -d ' \n')" \
        "$(od -An -v -tx1 .perf/ring_buffers/cpu0/raw.trace | tr -d ' \n')"
    run -2 dotperf script -D --pid 10
}

@test "each option that perf lists is taken, or answered with what to use" {
    need perf
    local command option count=0
    for command in report script annotate diff; do
        for option in $(perf $command -h 2>&1 | grep -oE '^ {4,8}(-[[:alpha:]], )?--[[:alpha:]][[:alnum:]-]*' | tr -d ,); do
            run dotperf $command -i missing "$option" </dev/null
            [[ $output != *"unknown option"* && $output != *ambiguous* ]] || {
                echo "$command $option: $output"
                return 1
            }
            count=$((count + 1))
        done
    done
    [ $count -ge 200 ]
}
