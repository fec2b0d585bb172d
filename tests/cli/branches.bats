#!/usr/bin/env bats
# Branches and accesses to memory: in made-up files with known answers, and in public ones beside perf.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr

load helpers

made_up() {
    python3 -B "$ROOT/tests/cli/synthesize_processor.py" "$1" perf.data "$PROGRAMS/split-nopie"
}

need_corpus() {
    [ -d "${DOTPERF_CORPUS-}" ] || skip "DOTPERF_CORPUS is not set"
    need_perf
    need_mounts
}

@test "report -b counts branches by source, target, misprediction and cycles" {
    made_up branches
    report_has '[.events[0].rows[] | [.symbol_from, .symbol_to, .samples]] == [["work", "hot", 300], ["main", "work", 100]]' -b
    report_has 'n(.mispredict == "Y" and .symbol_to == "hot") == 100 and n(.mispredict == "N") == 300' -b -s symbol_to,mispredict
    report_has '[.events[0].rows[] | [.cycles, .period]] == [[10, 3000], [5, 500]]' -b -s cycles --weight cycles
    report_has 'all(.events[0].rows[]; (.srcline_to | test("[.][ch]:[0-9]+$")) and .dso_to == "split-nopie")' -b -s srcline_to,dso_to
    report_has 'total == 100 and n(.symbol == "hot") == 100'
    equal "$(dotperf report -b -j1)" "$(dotperf report -b -j5)"
    dotperf archive -q -o run.tar
    equal "$(dotperf report -b -i run.tar)" "$(dotperf report -b)"
    contains "$(dotperf script -F brstacksym | head -n 1)" " work+0x4/hot+0x4/M/-/-/10/ "
    for command in report flame top; do
        run -2 dotperf $command -s symbol_to
    done
    run -2 dotperf report -b -s mem
    made_up memory
    run -1 dotperf report -b
    contains "$output" "record with -b"
}

@test "calls that the processor kept are the user stack" {
    made_up calls
    equal "$(dotperf fold --no-inline --weight samples)" "demo;main;work;hot 100"
    dotperf export --format perf -o out.data
    equal "$(dotperf fold --no-inline --weight samples -i out.data)" "demo;main;work;hot 100"
}

@test "mem report weighs by latency, and has the level, snoop, TLB and cache line" {
    made_up memory
    dotperf mem report --json | holds '[.events[0].rows[] | [.mem, .symbol, .snoop, .tlb, .period]] == [
        ["remote cache hit", "hot", "HitM", "L1 hit", 3000], ["L3 hit", "hot", "HitM", "L1 hit", 1000],
        ["L1 hit", "work", "None", "L1 hit", 200], ["L1 hit", "warm", "N/A", "L1 hit", 30]]'
    report_has 'n(.dcacheline == "0x7f0000001000") == 50 and n(.op == "store") == 30 and n(.latency == 300) == 10' -s dcacheline,op,latency
    contains "$(dotperf script -F data_src,weight | head -n 1)" "|OP load|LVL L3 hit|SNP HitM|TLB L1 hit|LCK No             100"
    made_up branches
    run -1 dotperf mem report
    contains "$output" "record with"
}

@test "mem contention finds the line that is fought over, and the code at each offset" {
    made_up memory
    run -0 --separate-stderr dotperf mem contention
    equal "$(tr -s ' ' <<<"$output" | sed 2d)" "# 1 of 2 cache lines were taken from a CPU that had changed them
 20 10 200 0 30 0-1 - 0x7f0000001000
 20 10 200 0 0 0 - +0 [unknown] in hot (pid 7)
 0 0 0 0 30 1 - +8 [unknown] in warm (pid 7)"
}

@test "public recordings' branches, weights and data sources are perf's, also after an export" {
    need_corpus
    local file
    words() { traced "$1" script -G -F "$2" -i "$3" 2>/dev/null | tr -s ' ' '\n' | sed -E '/^$/d; s|^(([^/]*/){6}).*|\1|' | sort | cksum; }
    for file in perf_data_converter/perf.data.{branch-4.14,callgraph_and_branch-3.4,branch_stack_hw_index} autofdo/perf-kernel.data; do
        dotperf export --format perf -i "$DOTPERF_CORPUS/$file" -o out.data 2>/dev/null
        local theirs
        theirs=$(words perf brstack "$DOTPERF_CORPUS/$file")
        equal "$file $(words dotperf brstack "$DOTPERF_CORPUS/$file")" "$file $theirs"
        equal "$file $(words perf brstack out.data)" "$file $theirs"
    done
    file=$DOTPERF_CORPUS/perf_data_converter/perf.data.weight_struct
    dotperf export --format perf -i "$file" -o out.data 2>/dev/null
    equal "$(words perf data_src,weight out.data)" "$(words perf data_src,weight "$file")"
    shares() { traced "$1" mem report --stdio -s mem,tlb,locked -i "$file" 2>/dev/null | awk '$1 ~ /%$/ { print $1 }'; }
    equal "$(shares dotperf)" "$(shares perf)"
    file=$DOTPERF_CORPUS/perf_data_converter/perf.data.branch-4.14
    report_has 'n(.mispredict == "Y") == 21' -b -s mispredict -i "$file"
    file=$DOTPERF_CORPUS/perfparser/perf.lbr.data
    # perf has the innermost function's entry where we have the sampled address.
    callers() { traced "$1" script -F ip,dso -i "$file" 2>/dev/null | awk '!NF { n = 0 } /vector/ && n++ { print $1 }'; }
    (($(callers perf | wc -l) > 50))
    equal "$(callers dotperf)" "$(callers perf)"
}
