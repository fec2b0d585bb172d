#!/usr/bin/env bats
# stat: exact counts, targets, and perf's forms.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

WRITES=(dd if=/dev/zero of=/dev/null bs=1 count=5000 status=none)

# stat_has FILTER [OPTIONS]: of the array of rows; `count(EVENT)` sums that event's.
stat_has() {
    dotperf stat --json -o rows "${@:2}"
    # shellcheck disable=SC2016
    jq -s . rows | holds 'def count($e): [.[] | select(.event | startswith($e)) | ."counter-value" | tonumber] | add; '"$1"
}

@test "syscall counts are exact, and equal perf's" {
    need_mounts
    traced dotperf stat -x, -o ours -e '{syscalls:sys_enter_write,syscalls:sys_enter_read}',syscalls:sys_enter_close -- "${WRITES[@]}"
    equal "$(head -n 1 ours | cut -d, -f1-3)" "5000,,syscalls:sys_enter_write"
    traced dotperf stat -x, -o some -e syscalls:sys_enter_write --filter 'fd == 2' -- "${WRITES[@]}"
    equal "$(cut -d, -f1 some)" 0
    need_perf
    traced perf stat -x, -o theirs -e '{syscalls:sys_enter_write,syscalls:sys_enter_read}',syscalls:sys_enter_close -- "${WRITES[@]}"
    equal "$(cut -d, -f1-3 ours)" "$(grep , theirs | cut -d, -f1-3)"
}

@test "every form has perf's columns" {
    need_root
    need_perf
    shape() {
        "$@" -e task-clock,cs,mem:0x1000:w -- sleep 0.13 2>&1 | sed -E 's/[0-9]+/9/g; s/[KMG]\/sec/\/sec/; s/^ +//' | grep -v 'not counted' | sort -u
    }
    local options
    for options in "" -r2 "-a -A" "-a -I 100" "-a --per-core" "-a --per-socket -I 100" "-a --per-node"; do
        # shellcheck disable=SC2086
        equal "$(shape dotperf stat -x, $options)" "$(shape perf stat -x, $options)"
    done
}

@test "children are counted, unless --no-inherit, and the rates follow from the counts" {
    need_events
    local command=(sh -c "'$PROGRAMS/split' 200; true")
    stat_has 'count("task-clock") > 195 and (.[1]."metric-value" * {"/sec": 1, "K/sec": 1000}[.[1]."metric-unit"] /
        (count("page-faults") / count("task-clock") * 1000) - 1 | fabs) < 0.001' -e task-clock,page-faults -- "${command[@]}"
    stat_has 'count("task-clock") < 50' --no-inherit -- "${command[@]}"
    stat_has 'count("task-clock") < 150' -D 150 -- "${command[@]}"
}

@test "a missing event is <not supported>, also as a group's leader, and the rest count" {
    need_events
    stat_has '.[0]."counter-value" == "<not supported>" and count("page-faults") > 10' -e '{software/config=999/,page-faults}' true
    run --separate-stderr dotperf stat echo hello
    equal "$output" hello
    [[ $stderr =~ "Performance counter stats for 'echo hello':".*msec\ task-clock.*CPUs\ utilized.*cycles.*"seconds time elapsed".*"seconds user" ]]
}

@test "-r gives means and their spread, and -I parts that add up" {
    need_events
    stat_has '(count("task-clock") | . > 38 and . < 80) and .[0].variance > 20' -r 2 -e task-clock -- \
        sh -c "if [ -e ran ]; then exec '$PROGRAMS/split' 60; fi; touch ran; exec '$PROGRAMS/split' 20"
    stat_has 'length >= 3 and (.[1].interval | . >= 0.2 and . < 1) and (count("task-clock") | . > 295 and . < 400)' \
        -I 100 -e task-clock -- "$PROGRAMS/split" 300
    need_root
    stat_has 'length == 2' -a -I 20 --interval-count 2 -e cs
}

@test "running tasks, CPUs and a cgroup" {
    need_root
    need_two_cpus
    start taskset -c 1 "$PROGRAMS/split" 100000
    stat_has 'count("task-clock") > 50 and count("task-clock") < 400' -p "$LAST" --duration 0.3
    stat_has 'count("task-clock") > 50' -t "$LAST" -- sleep 0.3
    stat_has '[.[].cpu] == ["0", "1"] and (count("cpu-clock") | . > 390 and . < 1000)' -A -C 0,1 -e cpu-clock -- sleep 0.2
    stat_has "([.[].\"aggregate-number\"] | add) == $(getconf _NPROCESSORS_ONLN)" --per-socket -a -e cs -- true
    start "$PROGRAMS/split" 300
    stat_has 'count("task-clock") > 0' -p "$LAST"
}

@test "it passes on the workload's status, and keeps an old -o when it fails" {
    need_events
    run -7 dotperf stat -- sh -c 'exit 7'
    run -1 dotperf stat -- false
    echo old >counts
    run -127 dotperf stat -o counts -- ./absent
    run -125 dotperf stat -o counts -p 4000000
    run -2 dotperf stat -o counts -A -- true
    equal "$(cat counts)" old
    dotperf stat -o counts -x, -e cs true
    dotperf stat -o counts -x, -e cs --append true
    equal "$(wc -l <counts)" 2
    start dotperf stat -o counts -e task-clock -- sh -c 'touch began; exec sleep 100'
    eventually test -e began
    kill -TERM "$LAST"
    wait "$LAST" || equal $? 143
    contains "$(cat counts)" task-clock
}
