#!/usr/bin/env bats
# stat on made-up processors, where every counter counts the nanoseconds that it ran.
# shellcheck disable=SC2016 # the variables are jq's

load helpers

ON_CPU_1=(taskset -c 1 "$PROGRAMS/split" 100)

# counted_on KIND FILTER [OPTIONS]: of the array of rows; `count(EVENT)` is that of the one such row.
counted_on() {
    need_mounts
    need_two_cpus
    "$BATS_TEST_DIRNAME/../machines/on" "$1" dotperf stat --json -o rows "${@:3}"
    jq -s . rows | holds 'def row($e): map(select(.event == $e)) | if length == 1 then .[0] else error($e) end;
        def count($e): row($e)."counter-value" | tonumber? // 0;
        def near($x): . / $x | . > 0.8 and . < 1.25; '"$2"
}

@test "each kind of core counts only its own work, also on an old Arm kernel" {
    local filter='(count("task-clock") * 1e6) as $all | (.[2]."counter-value" | tonumber | near($all)) and
        (.[1]."counter-value" | tonumber? // 0) < $all / 4'
    counted_on big-little "$filter" -e task-clock,cycles -- "${ON_CPU_1[@]}"
    PMU_OLD_KERNEL=1 counted_on big-little "$filter" -e task-clock,cycles -- "${ON_CPU_1[@]}"
    PMU_OLD_KERNEL=1 counted_on big-little '.[3]."metric-value" | near(1)' -e cycles,instructions -- "${ON_CPU_1[@]}"
    counted_on hybrid "$filter" -e task-clock,cycles -- "${ON_CPU_1[@]}"
}

@test "a multiplexed named event is scaled, with one kind of core or two" {
    local filter='(count("task-clock") * 1e6) as $all | .[1] | (."counter-value" | tonumber | near($all)) and (."pcnt-running" | near(25))'
    PMU_RUNNING=25 counted_on arm "$filter" -e task-clock,inst_retired -- "${ON_CPU_1[@]}"
    PMU_RUNNING=25 counted_on big-little "$filter" -e task-clock,armv8_cortex_a76/inst_retired/ -- "${ON_CPU_1[@]}"
}

@test "an event outside the cores counts the whole machine, beside a command's own" {
    counted_on intel '.[0].unit == "Joules" and count("power/energy-pkg/") > 0.01' -e power/energy-pkg/ -- sleep 0.05
    counted_on intel 'count("power/energy-pkg/") > 0.04 and count("task-clock") < 100' \
        -e power/energy-pkg/,task-clock -- sleep 0.2 2>warnings
    contains "$(cat warnings)" "count the whole machine"
}

@test "top-down is among the default events where it is free, in a group that slots leads" {
    local shares='[.[] | select(.event | contains("topdown")) | select(."metric-value" | near(25)) | ."metric-unit"] ==
        ["retiring", "bad speculation", "frontend bound", "backend bound"]'
    counted_on intel "$shares"' and count("slots") > 0 and count("cycles") > 0' -- "${ON_CPU_1[@]}"
    counted_on intel "$shares and length == 5" --topdown -- "${ON_CPU_1[@]}"
    counted_on hybrid 'length == 9 and row("cpu_core/topdown-retiring/")."metric-unit" == "retiring"' --topdown -- "${ON_CPU_1[@]}"
    counted_on amd 'length == 8' -- true
    run ! "$BATS_TEST_DIRNAME/../machines/on" amd dotperf stat --topdown -- true
    contains "$output" "no top-down events"
}

@test "an older core's top-down events are scaled, and need whole cores if they count both threads" {
    need_mounts
    need_two_cpus
    cat >older <<'END'
cd /sys/bus/event_source/devices/cpu
rm events/{slots,topdown-retiring}
echo config:21 >format/any
echo "event=0x3c$1" >events/topdown-total-slots
for name in slots-issued slots-retired fetch-bubbles recovery-bubbles; do echo event=0x0e >"events/topdown-$name"; done
cd "$OLDPWD" && exec dotperf stat --topdown --json -o rows "${@:2}"
END
    local on=("$BATS_TEST_DIRNAME/../machines/on" intel bash older)
    "${on[@]}" "" -- "$PROGRAMS/split" 50
    jq -s . rows | holds 'length == 5 and .[0]."metric-unit" == "retiring" and (.[0]."metric-value" | . > 45 and . < 55)'
    run -2 "${on[@]}" ,any=1 -- true
    contains "$output" "with -a"
    "${on[@]}" ,any=1 -a -- true
}

@test "a name on four memory channels is one row with their sum, each time that it is given" {
    local sums='all(.unit == "MiB" and ((."counter-value" | tonumber) / 6.103515625e-5 / ."event-runtime" | near(1)))'
    counted_on intel '[.[].event] == ["cas_count_read", "cas_count_read", "uncore_imc/cas_count_read/", "uncore_imc_1/cas_count_read/"] and
        (.[3]."event-runtime" as $one | .[:3] | all(."event-runtime" / $one | . > 3 and . < 5.5)) and '"$sums" \
        -e 'cas_count_read,cas_count_read,{uncore_imc/cas_count_read/},uncore_imc_1/cas_count_read/' -- sleep 0.5
}

@test "a scale without a unit is applied" {
    counted_on intel 'count("topdown-total-slots") / count("cycles") | near(2)' -e topdown-total-slots,cycles -- "${ON_CPU_1[@]}"
}

@test "an ordinary user is told what an event outside the cores needs" {
    need_mounts
    need_nobody
    cp "$BATS_TEST_DIRNAME/../../build/programs/libpmu.so" .
    run -125 "$BATS_TEST_DIRNAME/../machines/on" intel env LD_PRELOAD=./libpmu.so \
        setpriv --reuid=65534 --regid=65534 --clear-groups ./dotperf stat -e power/energy-pkg/ true
    contains "$output" perf_event_paranoid
}
