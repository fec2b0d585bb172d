#!/usr/bin/env bats
# perf's command lines for the commands that measure: each option works, or says what to use.
# shellcheck disable=SC2016,SC2154 # scripts in quotes; bats sets $stderr

load helpers

# Every program has page faults, so their names tell exactly which ones were sampled.
FAULTS=(-e page-faults -c 1)

# Makes the FIFOs, programs named one to four, and `steer WORD...`, which sends or runs each word.
set_stage() {
    mkfifo orders acks
    local name
    for name in one two three four; do cp /bin/true "$name"; done
    cat >steer <<<'#!/bin/bash
        for word; do
            if [ -x "$word" ]; then "./$word"; continue; fi
            echo "$word" >orders
            read -r -d "" -t 20 answer <acks && [ "$answer" = ack ] || exit 9
        done'
    chmod +x steer
}

sampled() {
    dotperf script -F comm 2>/dev/null | grep -owE 'one|two|three|four' | uniq | paste -sd' '
}

@test "record samples only between enable and disable" {
    need_events
    set_stage
    record "${FAULTS[@]}" -D -1 --control fifo:orders,acks -- ./steer one enable two ping disable three enable four
    equal "$(sampled)" "two four"
    record "${FAULTS[@]}" --control fd:8,9 -- ./steer one disable disable two enable three 8<>orders 9<>acks
    equal "$(sampled)" "one three"
    run -0 dotperf record "${FAULTS[@]}" --control fifo:orders,acks -- sh -c './steer one stop; exec sleep 100'
    equal "$(sampled)" one
    run -0 dotperf record -D -1 -- ./one
    contains "$output" "nothing turns them on"
}

@test "a command may come in pieces, with any line ending, and a wrong one is named" {
    need_events
    set_stage
    run -0 dotperf record "${FAULTS[@]}" -D -1 --control fifo:orders,acks -- bash -c '
        printf "frob\r\n\nena" >orders; ./one; printf ble >orders; read -r -d "" <acks; ./two
        printf "disable\0" >orders; read -r -d "" <acks; ./three'
    contains "$output" "'frob' is ignored"
    equal "$(sampled)" two
}

@test "waits are never stretched over a gap" {
    need_events
    set_stage
    run -2 dotperf record --off-cpu -D 1-2,3-4 true
    contains "$output" "give one range"
    run -0 dotperf record --off-cpu "${FAULTS[@]}" -D -1 --control fifo:orders,acks -- ./steer enable one disable enable two
    contains "$output" "'enable' is ignored"
    lacks "$(sampled)" two
}

@test "stat counts only between enable and disable" {
    need_mounts
    set_stage
    printf '#!/bin/sh\nexec %s 700\n' "$PROGRAMS/counts" >calls
    chmod +x calls
    counted() { traced dotperf stat -x, -o counts -e syscalls:sys_enter_getppid --filter 'comm == "counts"' "$@" && cut -d, -f1 counts; }
    equal "$(counted -D -1 --control fifo:orders,acks -- ./steer calls enable calls disable calls enable calls)" 1400
    equal "$(counted --control fd:8,9 -- ./steer calls disable calls enable calls 8<>orders 9<>acks)" 1400
    equal "$(counted --control fifo:orders,acks -- sh -c './steer calls stop; exec sleep 100')" 700
}

@test "-D takes ranges" {
    need_events
    local script='until grep -q "events disabled" said; do sleep 0.02; done; ./one'
    set_stage
    dotperf record "${FAULTS[@]}" -D 1-2,900000-900001 --control fifo:orders -- sh -c "$script" 2>said
    equal "$(grep -o 'events .*' said | paste -sd,)" "events enabled,events disabled"
    equal "$(sampled)" ""
    run -0 dotperf stat -x, -e task-clock -D 900000-900001 true
    contains "$output" "<not counted>"
}

@test "a wrong --control or -D is refused before anything runs" {
    refused() {
        run -2 dotperf "${@:2}" -- touch ran
        contains "$output" "$1"
    }
    touch plain
    local command
    for command in record stat; do
        refused mkfifo $command --control fifo:absent
        refused mkfifo $command --control fifo:plain
        refused "not a descriptor" $command --control fd:77
        refused "write fifo:" $command --control orders
        refused "follow one another" $command -D 10-30,20-40
    done
    [ ! -e ran ] && [ ! -s plain ] && [ ! -e .perf ]
}

@test "record's options for spaces, names and priorities" {
    need_root
    local copy=(dd if=/dev/zero of=/dev/null bs=64k count=300 status=none)
    local kernel='(.dso | test("kernel"))'
    record "${FAULTS[@]}" --all-user -TPRs --aio=2 -- "${copy[@]}"
    report_has "total > 0 and n($kernel) == 0"
    record "${FAULTS[@]}" --all-kernel -- "${copy[@]}"
    report_has "total > 0 and n($kernel) == total"
    record "${FAULTS[@]}" --all-kernel -g --kernel-callchains -- "${copy[@]}"
    report_has "under($kernel | not) == 0"
    record "${FAULTS[@]}" --all-kernel -g --user-callchains -- "${copy[@]}"
    report_has "under($kernel | not) > 0 and under($kernel) == total"
    set_stage
    record "${FAULTS[@]}" --per-thread -- ./steer one
    equal "$(sampled)" ""
    run -0 dotperf record -v -o dated/ --timestamp-filename -F 99 -e cpu-clock true
    contains "$output" "locked memory"
    [[ $(echo dated*) =~ ^dated\.20[0-9]{14}$ ]]
    equal "$(dotperf evlist -F -i dated.*)" "cpu-clock: sample_freq=99"
    run -125 dotperf record --strict-freq -F 99999999 true
    contains "$output" perf_event_max_sample_rate
    if chrt -f 1 true; then
        run -0 record -r 7 -- sh -c 'chrt -p $PPID; chrt -p $$'
        [[ $output == *SCHED_FIFO*7*SCHED_OTHER* ]]
    else
        run -125 record -r 7 true
    fi
}

@test "buildid-list gives the files that were hit" {
    need_events
    need readelf
    record "${FAULTS[@]}" -- "$PROGRAMS/split" 1
    contains "$(dotperf buildid-list)" "$(readelf -n "$PROGRAMS/split" | awk '/Build ID/ { print $3 }') $(realpath "$PROGRAMS/split")"
}

@test "stat's other spellings" {
    need_events
    dotperf stat --log-fd 7 --append --json-output -e page-faults --all-user true 7>log
    holds '.event == "page-faults" and (."counter-value" | tonumber) > 0' log
    run -0 dotperf stat -x, -M ipc true
    [[ $output == *instructions*cycles* ]]
    run -2 dotperf stat -M L2MPKI true
    run -2 dotperf stat report
    contains "$output" "--json -o"
    run env --default-signal=INT dotperf stat -r 0 --null --post 'echo >>runs; [ $(wc -l <runs) != 3 ] || kill -INT $PPID' true
    contains "$output" "(3 runs)"
}

@test "top -K and -U keep to one space" {
    need_root
    start sh -c 'while :; do dd if=/dev/zero of=/dev/null bs=64k count=30 status=none; done'
    shown() { dotperf top "${FAULTS[@]}" -p "$LAST" --iterations 2 -d 0.2 -s dso "$1" 2>/dev/null | grep '^ *[0-9.]*%'; }
    eventually shown -K
    lacks "$(shown -K)" kernel
    lacks "$(shown -U)" libc
}

@test "perf's two steps for a probe work" {
    need_uprobes
    cp "$PROGRAMS/split" .
    run -0 traced dotperf probe -x ./split --add 'hot%return'
    contains "$output" "-e 'uretprobe:./split:hot'"
    run -0 traced dotperf stat -x, -e probe_split:hot,probe_split:hot__return ./split 1
    equal "$(cut -d, -f1 <<<"$output" | paste -sd' ')" "1 1"
    run -2 dotperf probe -x ./split 'mine=hot size'
    contains "$output" "-e 'uprobe:./split:hot size'"
    run ! traced dotperf probe -x ./split absent
}

@test "a new option leaves the abbreviations of older ones alone" {
    contains "$(dotperf record --ver)" dotperf-record
    run -2 dotperf stat --j --js -x, true
    contains "$output" "--json and -x"
    run -2 dotperf record --keep- true
    contains "$output" "is ambiguous"
    run -2 dotperf record --frobnicate
    lacks "$output" "did you mean"
}

@test "every command of perf's, and every option of those that measure, is taken or answered" {
    need perf
    need_mounts
    local command option said unknown=() tried=0
    for command in $(perf --list-cmds); do
        [[ $(dotperf "$command" --help 2>&1) != *"unknown command"* ]] || unknown+=("$command")
    done
    for command in record stat top probe list trace evlist buildid-list "sched latency" "sched timehist" "lock contention" "mem record"; do
        # shellcheck disable=SC2086 # the second unknown option ends it before it does anything
        for option in $(traced perf $command -h 2>&1 | grep -oE '^ {4}(-[a-zA-Z],? ?| {4})(--[a-zA-Z_-]+)?' | tr , ' '); do
            said=$(dotperf $command "$option" --0 --0 2>&1) || true
            [[ $said != *"unknown option $option"[\;\ ]* && $said != *ambiguous* ]] || unknown+=("$command $option")
            tried=$((tried + 1))
        done
    done
    equal "${unknown[*]}" ""
    ((tried > 300))
}
