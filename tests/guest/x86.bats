#!/usr/bin/env bats
# A real kernel on 16 CPUs of 1,024 possible: two sockets, each a NUMA node of four cores with two
# threads.

load ../cli/helpers
load guest

# Several recorders watch one story. Each step waits for what they have noted, never for a time.
hotplug_script() {
    cat <<'END'
cat >story <<'STORY'
echo $$ >story.pid
while read -r step; do
    $step
    echo >done
done <steps
STORY
mkfifo steps done
step() {
    echo "$*" >&4
    read -r _ <&5
}
has_noted() {
    [ "$(grep -c "\"cpu\":$2,\"online\":$3" "/out/$1/hotplug")" -ge "${4:-1}" ]
}
# noted CPU true|false [TIMES]
noted() {
    for name in $names; do await has_noted "$name" "$@"; done
}
# watch NAME COMMAND...: starts a recorder.
watch() {
    names="$names $1"
    path=/out/$1
    shift
    "$@" -e $CALLS --keep-objects=none -m 64K -o "$path" $workload 4>&- 5>&- &
    recorders="$recorders $!"
    await test -d "$path"
}

workload='sh -e story'
watch command dotperf-record
command=$! recorders='' workload=''
exec 4>steps 5<>done
step true
watch attached dotperf-record -p "$(cat story.pid)"
watch flight dotperf-record -a --overwrite -z
# The kernel announces nothing in such a container.
echo -1 >/proc/sys/kernel/perf_event_paranoid
watch deaf unshare -Urn dotperf-record -a --num-thread 2
watch whole dotperf-record -a --threads=cpu
whole=$!

step tour 2 3 4
set_online 0 2
noted 2 false
set_online 1 2
noted 2 true
step tour 2

# Between two looks, CPU 3 leaves and returns, and CPU 9 comes and goes.
kill -STOP $recorders $command
for pid in $recorders $command; do await grep -q '^State:.T' /proc/$pid/status; done
set_online 0 3
set_online 1 3 9
set_online 0 9
kill -CONT $recorders $command
noted 3 true
step tour 3

set_online 1 5
noted 5 true
step tour 5
has_all_threads() {
    [ "$(pins $whole)" = "0 1 2 3 4 5 6 7 8 10 11 12 13" ]
}
await has_all_threads
pins $whole >/out/whole.pins

kill -USR2 "$(echo $recorders | cut -d ' ' -f 2)"
await test -d /out/flight.1

# The recorders end before they next look.
kill -STOP $recorders
set_online 0 4
kill -TERM $recorders
kill -CONT $recorders
for pid in $recorders; do wait $pid; done
exec 4>&-
wait $command

dotperf-record -a -e $CALLS -o - -- sh -ec 'echo 1 >/sys/devices/system/cpu/cpu14/online
    until grep -q "cpu.:14,.online" /out/stream; do sleep 0.1; done
    tour 14' >/out/stream
END
}

setup_file() {
    prepare_guest x86_64 || return 0
    add_programs split counts
    {
        cat <<'END'
cat /sys/devices/system/cpu/possible >/out/possible
dotperf-record -a -g -F 200 -o /out/all -- sh -c 'for cpu in $(seq 0 15); do taskset -c $cpu ./split 100; done'

# tcrypt times a hash, and then refuses to stay loaded.
dotperf-record -F 1000 -o /out/module -- sh -c 'insmod /modules/tcrypt.ko mode=300 alg=wp512 || true'

dotperf-record -e kprobe:__x64_sys_getuid,kretprobe:__x64_sys_getppid -o /out/probes -- ./counts 700
dotperf-record -e kprobe:__x64_sys_getuid -o /out/killed -- sh -c 'kill -9 $PPID' || true
dotperf-record -e kprobe:no_such_function -o /out/refused -- true 2>/out/probe-refusal || true
cat /sys/kernel/tracing/kprobe_events >/out/probes-left

# From here on no kernel code needs a name, and copying them is most of what a recorder would do.
mount --bind /dev/null /proc/kallsyms
look_and_tour="pins \$PPID >/out/\$0.pins; tour $(seq -s ' ' 0 15)"
for policy in cpu core socket node; do
    count_calls $policy -a --threads=$policy -- sh -ec "$look_and_tour" $policy
done
count_calls default -- sh -ec "$look_and_tour" default
count_calls four --num-thread 4 -z -- sh -ec "$look_and_tour" four
taskset -c 2,3 dotperf-record -e $CALLS --threads=core -o /out/narrow -- sh -ec "$look_and_tour" narrow

set_online 0 5 9 14 15
count_calls sparse -a --threads=core -- sh -ec 'pins $PPID >/out/sparse.pins; tour 4 6 8 13'
dotperf-record -a --threads=node --dry-run >/out/plan
dotperf-record -C 5 -o /out/refused -- true 2>/out/refusal || true
END
        hotplug_script
    } | boot_guest --smp 16,sockets=2,cores=4,threads=2 --nodes 2 --append possible_cpus=1024 \
        --module wp512 --carry tcrypt --timeout 300
}

# warns_of RECORDING CODE CPUS: that warning names these CPUs, or is absent if there are none.
warns_of() {
    report_has "[.warnings[] | select(.code == \"$2\") | .message | split(\" \")[1]] | join(\"\") == \"$3\"" \
        -i "$OUT/$1"
}

@test "every CPU has samples of the program that ran on it" {
    need_guest
    info_has '.complete and .lost == 0' -i "$OUT/all"
    report_has '[.events[0].rows[].cpu] | sort == [range(16)]' -i "$OUT/all" --comms split -s cpu
    report_has 'n(.symbol == "hot") > n(.symbol == "cold") and under(.symbol == "main") > total / 2' \
        -i "$OUT/all" --comms split
}

@test "CPUs that are only possible cost nothing" {
    need_guest
    equal "$(cat "$OUT/possible")" 0-1023
    equal "$(find "$OUT/all" -name raw.trace | wc -l)" 16
}

@test "cores, sockets and nodes are those of the machine" {
    need_guest
    places_are cpu 'range(16)' 2 8
    report_has '.events[0].rows | length == 8' -i "$OUT/all" -s core
    report_has '.events[0].rows | length == 2' -i "$OUT/all" -s node
}

@test "a module's function is named" {
    need_guest
    report_has 'n((.dso | test("wp512")) and .symbol == "wp512_process_buffer") > 0' -i "$OUT/module"
}

@test "each policy pins its threads to their CPUs" {
    need_guest
    pins_are cpu "$(seq -s ' ' 0 15)"
    pins_are core "$(ranges 2 16)"
    pins_are socket "0-7 8-15"
    pins_are node "0-7 8-15"
    pins_are four "$(ranges 4 16)"
    pins_are default "0-7 0-7 0-7 0-7 8-15 8-15 8-15 8-15"
}

@test "each policy counts every call on every CPU, and warns of no gap" {
    need_guest
    local name
    for name in cpu core socket node four default; do
        calls_are $name '[range(16) | [., 100 + .]]'
        [ ! -e "$OUT/$name/hotplug" ]
    done
}

@test "a command has threads only where it may run, and loses nothing when it moves" {
    need_guest
    pins_are narrow 2-3
    calls_are narrow '[range(16) | [., 100 + .]]'
}

@test "offline CPUs are left out, and the others keep their numbers" {
    need_guest
    calls_are sparse '[4, 6, 8, 13 | [., 100 + .]]'
    places_are sparse '4, 6, 8, 13' 2 8
    pins_are sparse "0-1 2-3 4 6-7 8 10-11 12-13"
    warns_of sparse cpu-hotplug ''
    contains "$(cat "$OUT/plan")" "12 online, 12 sampled"
    contains "$(cat "$OUT/plan")" "drains CPU 8,10-13, and runs on 8,10-13"
    contains "$(cat "$OUT/refusal")" "CPU 5 is not online; choose from 0-4,6-8,10-13"
}

@test "whole CPUs are sampled when they return, however soon, and when they first arrive" {
    need_guest
    local name
    for name in whole deaf flight flight.1; do
        calls_are $name '[[2, 204], [3, 206], [4, 104], [5, 105]]'
        places_are $name '2, 3, 4, 5' 2 8
    done
}

@test "a command and an attached process are sampled on CPUs that return" {
    need_guest
    calls_are command '[[2, 204], [3, 206], [4, 104]]'
    calls_are attached '[[2, 204], [3, 206], [4, 104]]'
}

@test "threads are pinned to CPUs that return or arrive" {
    need_guest
    pins_are whole "0 1 2 3 4 5 6 7 8 10 11 12 13"
}

@test "every gap is reported, up to the last moment" {
    need_guest
    local name
    for name in whole flight; do
        warns_of $name cpu-hotplug 2-5
        warns_of $name cpu-not-recorded 9
    done
    warns_of deaf cpu-hotplug 2-5
    for name in command attached; do
        warns_of $name cpu-hotplug 2-4
        warns_of $name cpu-not-recorded 5,9
    done
}

@test "each change is noted once" {
    need_guest
    local name
    for name in whole deaf; do
        jq -s 'map(select(.cpu != 9) | [.cpu, .online])' "$OUT/$name/hotplug" |
            holds '. == [[2, false], [2, true], [3, false], [3, true], [5, true], [4, false]]'
    done
}

@test "a stream takes in a CPU that arrives" {
    need_guest
    calls_are stream '[[14, 114]]'
    warns_of stream cpu-hotplug 14
}

@test "an archive keeps the CPU that arrived, and the warnings" {
    need_guest
    dotperf archive -i "$OUT/whole" -o "$OUT/whole.tar"
    calls_are whole.tar '[[2, 204], [3, 206], [4, 104], [5, 105]]'
    warns_of whole.tar cpu-hotplug 2-5
}

@test "kernel probes count each call and return, and none is left behind" {
    need_guest
    report_has '[.events[] | [.name, .samples]] == [["kprobe:__x64_sys_getuid", 1400], ["kretprobe:__x64_sys_getppid", 700]] and
        n(.symbol | endswith("sys_getuid")) == 1400' -i "$OUT/probes"
    contains "$(cat "$OUT/probe-refusal")" "the kernel cannot probe no_such_function"
    equal "$(cat "$OUT/probes-left")" ""
}
