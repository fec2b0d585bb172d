#!/usr/bin/env bats
# What dotperf asks of real processors, on the made-up ones of tests/machines.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr

load helpers

EVENTS=$ROOT/tests/machines/events.json

# on KIND ARGUMENTS...: runs dotperf there.
on() {
    rm -f opened
    PMU_LOG=$WORK/opened "$ROOT/tests/machines/on" "$1" dotperf "${@:2}"
}

# opened FILTER: it is true of the list of hardware events that the last command opened. In it,
# `has_bit(N)` is whether an event's sample_type has that bit.
opened() {
    # shellcheck disable=SC2016
    jq -s . opened | holds 'def has_bit($n): (.sample_type / pow(2; $n) | floor) % 2 == 1;
        def codes: map([.pmu, .config]) | unique; length > 0 and ('"$1)"
}

need_machines() {
    need_mounts
    need_two_cpus
}

@test "the default event is precise only without stacks" {
    need_machines
    on intel record -q true
    opened 'all(.precise == 3)'
    on amd record -q true
    opened 'all(.precise == 2)'
    for method in fp dwarf; do
        on intel record -q --call-graph $method true
        opened 'all(.precise == 0)'
    done
    on intel record -q -g -e cycles:pp true
    opened 'all(.precise == 2)'
}

@test "a name means every PMU that has it, and a group is repeated for each" {
    need_machines
    for name in cas_count_read uncore_imc/cas_count_read/ imc/event=4,umask=3/; do
        on intel stat -a -e $name true
        opened 'codes == [[21, "0x304"], [22, "0x304"], [23, "0x304"], [24, "0x304"]]'
    done
    run -0 on intel stat -a -e uncore_imc_0/cas_count_read,edge/ true
    contains "$output" MiB
    on hybrid record -q -e '{cycles,mem-stores}' true
    opened 'map(select(.member == 1)) | codes == [[4, "0x2cd"], [10, "0x6d0"]]'
    info_has '[.events[].name] == ["cpu_atom/cycles/", "cpu_atom/mem-stores/", "cpu_core/cycles/", "cpu_core/mem-stores/"]'
    on intel record -q -e cpu/cycles,period=1000000/u true
    opened 'all(.type == 0 and .config == "0" and .period == 1000000)'
}

@test "on big.LITTLE, each cluster gets its own event, on new and old kernels" {
    need_machines
    on big-little stat -e instructions true
    opened 'codes == [[10, "0xa00000001"], [11, "0xb00000001"]]'
    PMU_OLD_KERNEL=1 on big-little stat -e instructions true
    opened 'codes == [[10, "0x1"], [11, "0x1"]]'
    PMU_OLD_KERNEL=1 on big-little record -q true
    opened 'codes == [[10, "0"], [11, "0"]]'
    PMU_OLD_KERNEL=1 on arm stat -e cpu/instructions/ true
    opened 'codes == [[10, "0x1"]]'
}

@test "a clock that the counter cannot read is told of" {
    need_machines
    run -0 on intel record -k realtime true
    contains "$output" "cannot read the clock realtime, so sampling cpu-clock"
    run -125 on intel record -k realtime -e cycles true
    contains "$output" "leave out -k"
}

@test "cycles becomes cpu-clock where there is no PMU, and says so" {
    run -0 dotperf record -e cycles:u true
    if compgen -G '/sys/bus/event_source/devices/@(cpu|cpu_core|armv*)' >/dev/null; then
        lacks "$output" "cpu-clock"
    else
        contains "$output" "no counter of cycles, so sampling cpu-clock"
        info_has '.events[0].name == "cpu-clock:u"'
    fi
}

@test "vendors' names come from libpfm" {
    need_machines
    [ "$(uname -m)" = x86_64 ] || skip "it is about x86-64"
    export LIBPFM_FORCE_PMU=skl
    on intel record -q -e mem_load_retired.l3_miss:pp,cpu/BR_MISP_RETIRED.CONDITIONAL,period=1000000/ true
    opened 'codes == [[4, "0x1c5"], [4, "0x20d1"]] and all(.precise == 2 or .period == 1000000)'
    info_has '.events[0].name == "mem_load_retired.l3_miss:pp"'
    on intel list --json mem_load_retired.l3_miss | holds '.events[0] | .kind == "vendor" and (.description | test("L3"))'
    run -2 on intel stat -e mem_load_retired.l3_mis true
    contains "$output" "did you mean mem_load_retired.l3_miss"
    equal "$(readelf -d "$BIN/dotperf" "$BIN/dotperf-record" "$BIN/libdotperf.so.1" | grep pfm)" ""
}

@test "vendors' names come from a file" {
    need_machines
    on intel stat --event-file "$EVENTS" -e made_up.stalls,MADE_UP.REMOTE,made_up.fixed true
    opened 'codes == [[4, "0x12a"], [4, "0x48004a3"], [4, "0xc0"]] and any(.config1 == 65537)'
    on intel stat -a --event-file "$EVENTS" -e unc_made_up.reads true
    opened 'codes == [[21, "0xcf05"], [22, "0xcf05"], [23, "0xcf05"], [24, "0xcf05"]]'
    { printf '\xef\xbb\xbf' && sed 's/$/\r/' "$EVENTS"; } >saved.json
    run -0 on intel list --event-file saved.json made_up
    contains "$output" "Cycles in which nothing happens"
    contains "$output" "unc_made_up.reads"
    run -2 on hybrid stat --event-file "$EVENTS" -e made_up.stalls true
    contains "$output" "cpu_core/made_up.stalls/"
    on hybrid stat --event-file "$EVENTS" -e cpu_atom/made_up.stalls/ true
    opened 'codes == [[10, "0x48004a3"]]'
    echo '[{"MetricName": "a"}]' >metrics.json
    run -2 dotperf stat --event-file metrics.json true
    contains "$output" "no entry with an EventName"
    run -2 dotperf-record --event-file "$EVENTS" true
    contains "$output" "run 'dotperf record'"
    "$ROOT/tests/machines/on" intel dotperf-record -q --define-event a.b=/event=7 -e a.b true
    holds '.events[0] | .name == "a.b" and .config == "7"' .perf/evlist
}

@test "branches are asked for, kept in the attr, and refused with a reason" {
    need_machines
    on intel record -q -b -- "$PROGRAMS/split" 50
    opened 'all(has_bit(11) and .branches == 8)'
    holds '.events[0].attr[144:160] == "0800000000000000"' .perf/evlist
    report_has 'total > 0'
    on intel record -q -j any_call,u -e cycles,cs true
    opened 'all(.branches == 17)'
    on intel record -q --call-graph lbr true
    opened 'all(has_bit(5) and .branches == 51201 and .precise == 0)'
    holds '.requires == ["branch-call-stacks"]' .perf/features
    for kind in amd arm; do
        run -125 on $kind record -b true
        contains "$output" "records no branches"
    done
    run -125 on intel record -j stack,cond true
    contains "$output" "use -b in place of -j"
    run -2 dotperf record -b -e cpu-clock true
    contains "$output" "only a hardware event has branches"
    run -2 dotperf record -b --call-graph lbr true
    run -2 dotperf record -j any_cal true
    contains "$output" "did you mean any_call"
}

@test "-d adds the data source to hardware events alone" {
    need_machines
    on intel record -q -d -W --phys-data -e cycles,faults -- "$PROGRAMS/split" 50
    opened 'all(has_bit(3) and has_bit(14) and has_bit(15) and has_bit(19))'
    holds '.events[0].sample_type - .events[1].sample_type == 32768' .perf/evlist
    on intel record -q -d -W --phys-data --call-graph unwind -- "$PROGRAMS/split" 100
    report_has 'under(.symbol == "main") > 0' --children
}

@test "with :S, the leader alone takes samples" {
    need_machines
    on intel record -q -e '{cycles,instructions}:S' -- "$PROGRAMS/split" 100
    opened 'all(if .member == 1 then .period == 0 else has_bit(4) and .period > 0 end)'
    holds '.requires == ["group-reads"]' .perf/features
    info_has '.lost == 0 and .events[0].samples > 0 and .events[1].samples > 0'
    run -2 dotperf record -e '{cpu-clock,faults:S}' true
    contains "$output" "after the closing brace"
    run -2 dotperf record -e '{cpu-clock,faults}:S' --call-graph unwind true
    contains "$output" "use --call-graph dwarf"
}

@test "mem record chooses each processor's events" {
    need_machines
    on intel mem record -q true
    opened 'codes == [[4, "0x1cd"], [4, "0x2cd"]] and any(.config1 == 30) and
        all(.precise == 3 and has_bit(3) and has_bit(14) and has_bit(15))'
    on hybrid mem record -q -t load --ldlat 100 true
    opened 'codes == [[4, "0x1cd"], [4, "0x8203"], [10, "0x5d0"]] and any(.member == 1 and .config1 == 100)'
    on hybrid mem record -q -t load -- sh -c 'taskset -c 0 "$0" 20; taskset -c 1 "$0" 20' "$PROGRAMS/split"
    contains "$(dotperf mem report)" "of event 'mem-loads,ldlat=30'"
    run -125 on hybrid record -d -e cpu_core/mem-loads/pp true
    contains "$output" "mem-loads-aux"
    on amd mem record -q true
    opened 'codes == [[12, "0"]]'
    run -2 on amd mem record -t store true
    run -125 on arm mem record true
    contains "$output" "cannot sample loads and stores"
}
