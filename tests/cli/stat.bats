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

@test "the times that stat takes by itself are events, in the order that they were named" {
    need_events
    stat_has '[.[].event | rtrimstr(":u")] == ["user_time", "task-clock", "duration_time", "system_time"] and
        .[0].unit == "ns" and count("duration_time") > 5e7 and count("user_time") + count("system_time") > 4e7' \
        -e user_time,task-clock -e 'duration_time, system_time' -- "$PROGRAMS/split" 60
    dotperf stat -x, -o rows -e duration_time,user_time -I 1000 -- true
    [[ $(cut -d, -f2-4 rows | xargs) =~ ^[0-9]+,ns,duration_time\ \<not\ counted\>,ns,user_time$ ]]
    need_root
    stat_has '[.[].event] == ["duration_time"]' -a -A -e duration_time -- true
}

@test "--null only takes the time, and --table lists each run's" {
    run -0 dotperf stat -n -r 3 --table -- true
    equal "$(grep -cE '^ +[0-9.]+ \([-+][0-9.]+\) #+$' <<<"$output")" 3
    [[ $output == *"seconds time elapsed"* && $output != *task-clock* ]]
    stat_has '[.[1:][].run] == [1, 2] and ((.[1].elapsed + .[2].elapsed) * 5e8 - (.[0]."counter-value" | tonumber) | fabs) < 10' \
        -n -r 2 --table -- true
    dotperf stat -n -r 2 --table -x, -o rows -- true
    [[ $(xargs <rows) =~ ^[0-9]+,ns,duration_time,[^\ ]*\ 1,[0-9.]+,[-0-9.]+\ 2,[0-9.]+,[-0-9.]+$ ]]
    run -2 dotperf stat --table -- true
    contains "$output" "give -r"
    run -2 dotperf stat -n -e cs -- true
}

@test "--pre and --post surround each run, uncounted, and one that fails ends the runs" {
    stat_has 'count("user_time") + count("system_time") < 5e7' -r 2 -e user_time,system_time \
        --pre "'$PROGRAMS/split' 60 >/dev/null; echo pre >>log" --post 'echo post >>log' -- sh -c 'echo run >>log'
    equal "$(xargs <log)" "pre run post pre run post"
    run ! dotperf stat -n --pre 'exit 3' -- touch ran
    contains "$output" "--pre ended with status 3"
    [ ! -e ran ]
    run ! dotperf stat -n -r 3 --post false -- true
    [[ $output == *"(1 runs)"*"--post ended with status 1"* ]]
}

@test "--per-thread gives each thread a row, the busiest first, and its name stays text" {
    need_events
    cp "$(command -v sh)" $'a,\eb'
    start ./$'a,\eb' -c ': >began; while :; do :; done'
    local busy=$LAST
    start sleep 100
    eventually test -e began
    eventually grep -q '(sleep) S' "/proc/$LAST/stat"
    stat_has "[.[].thread] == [\"a,\\u001bb-$busy\", \"sleep-$LAST\"] and .[1].\"counter-value\" == \"<not counted>\"" \
        --per-thread -p "$LAST,$busy" -e task-clock -- sleep 0.3
    dotperf stat --per-thread -t "$busy" -e task-clock -x, -o rows -- true
    equal "$(awk -F, '{print NF}' rows)" 8
    dotperf stat --per-thread -t "$busy" -e task-clock -I 10 --interval-count 1 -o rows --append
    equal "$(grep -c "b-${busy}[, ]" rows) $(grep -c $'\e' rows)" "2 0"
    run -2 dotperf stat --per-thread -- true
    contains "$output" "give -p, -t or -a"
    need_root
    stat_has "any(.thread | endswith(\"b-$busy\")) and all(.thread != \"sleep-$LAST\")" --per-thread -a -e task-clock -- sleep 0.3
}
