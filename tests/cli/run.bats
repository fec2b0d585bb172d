#!/usr/bin/env bats
# dotperf run: its choices, its summary, and what it passes on.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr; the scripts are for other shells

load intervals

# The milliseconds in the summary's first line that ends in a pattern.
ms_of() {
    awk -v pattern="$1" '$1 ~ /%$/ && $0 ~ pattern {
        print int($2 * ($3 == "s" ? 1000 : $3 == "ms" ? 1 : 0)); exit }' <<<"$stderr"
}

type_next() {
    bash -c "$(tail -n 1 <<<"$stderr")"
}

# run_clean -STATUS COMMAND...: load can cause a warning, or time that is "not known", but not every time.
run_clean() {
    local try
    for try in 1 2 3 4 5 6; do
        run "$1" --separate-stderr "${@:2}"
        [[ $stderr == *"dotperf: "* || $stderr == *"not known"* || $stderr == *lost* ]] || return 0
    done
    echo "each of $try runs has a warning or lost time: $stderr" >&2
    return 1
}

@test "run passes on input, output and status, and sums up on stderr" {
    need_events
    run -3 --separate-stderr dotperf run -- sh -c 'tr a b; exit 3' <<<aaa
    equal "$output" bbb
    contains "$stderr" "Elapsed time"
    contains "$stderr" "Page: profile.html"
    [ -s profile.html ]
    type_next
    [[ $stderr != *"dotperf: "* ]] || run_clean -3 dotperf run -- sh -c 'tr a b </dev/null; exit 3'
    run -137 dotperf run -q --no-sched --html killed.html -- sh -c 'kill -KILL $$'
    lacks "$output" Next
    [ -s killed.html ]
}

@test "run refuses before it runs anything, and keeps the last page" {
    need_events
    echo old >profile.html
    run -127 dotperf run -- no-such-program
    lacks "$output" Next
    run -2 dotperf run
    run -2 dotperf run -o - touch ran
    run -2 dotperf run --html - touch ran
    run -125 dotperf run --html absent/page.html touch ran
    [ ! -e ran ]
    equal "$(cat profile.html)" old
}

@test "an interrupted run still sums up" {
    need_events
    start env --default-signal=INT dotperf run -- sh -c 'touch ready; exec sleep 100' 2>summary
    eventually test -e ready
    kill -INT "$LAST"
    local status=0
    wait "$LAST" || status=$?
    [ $status = 130 ] || [ $status = 143 ]
    contains "$(cat summary)" "Next, to see"
}

@test "the command to type next is quoted, and works" {
    need_events
    need c++
    c++ -O1 -g -x c++ -o 'my prog' - <<<'template <int N> struct Box {
        __attribute__((noinline)) void operator()() { for (volatile int i = 0; i < 400000000; i = i + 1); } };
        int main() { Box<2>()(); }'
    run -0 --separate-stderr dotperf run --no-sched -F 999 -o "it's here" -- './my prog'
    contains "$stderr" "annotate 'Box<2>::operator()"
    contains "$(type_next)" "Hottest lines"
}

@test "as root, the wait on the critical path is named, and not that of its parent" {
    need_sched
    run -0 --separate-stderr dotperf run -F 99 -- sh -c 'sleep 0.5 & wait'
    contains "$stderr" "along the critical path; 2 threads"
    (($(sed -n '/^Elapsed time/,$p' <<<"$stderr" | wc -l) < 24))
    type_next
    # The summary agrees with the path, even if a switch was hidden from both.
    local ms
    ms=$(ms_of 'sleep in .*nanosleep')
    latency_has "ms(.syscall // \"\" | test(\"nanosleep\")) - ${ms:-0} | fabs < 15" -e critical-path -s syscall
}

@test "a missing command is called missing, though PATH has a folder that is closed" {
    need_nobody
    mkdir -m 700 closed
    run -127 as_nobody env PATH="$PWD/closed:$PATH" ./dotperf run -- no-such-command
    contains "$output" "check the name and PATH"
}

@test "without root, waits that overlap count once, and there is no noise" {
    need_nobody
    local began=$EPOCHREALTIME whole
    run_clean -0 as_nobody ./dotperf run -F 99 -- sh -c './split 200; sleep 1 & sleep 1 & sleep 1; wait'
    (($(ms_of ' running') >= 150))
    (($(ms_of ' sleep(,|$)') >= 300))
    whole=$(awk '/^Elapsed time/ { print int($3 * 1000) }' <<<"$stderr")
    ((whole >= 1100 && whole <= (${EPOCHREALTIME//[.,]/} - ${began//[.,]/}) / 1000))
    type_next
}

@test "the user's options take the place of run's choices" {
    need_events
    local show='echo "[$PYTHONPERFSUPPORT]"'
    unset PYTHONPERFSUPPORT
    equal "$(dotperf run -q --no-sched -- sh -c "$show")" "[1]"
    equal "$(dotperf run -q --no-sched --no-runtimes -- sh -c "$show")" "[]"
    equal "$(dotperf run -q --off-cpu --keep-objects none -- sh -c "$show")" "[]"
    run -0 dotperf run --dry-run true
    contains "$output" "stack dumps"
    local options
    for options in -g "--call-graph none" --overwrite "-k none"; do
        # shellcheck disable=SC2086
        run -0 dotperf run --dry-run $options true
        lacks "$output" "stack dumps"
    done
    run -0 dotperf run --dry-run -C 0 true
    lacks "$output" sched
}

@test "the page is opened only for a person at a desktop, with that person's variables" {
    need_events
    need script
    mkdir bin
    printf '#!/bin/sh\necho "$1 [$NODE_OPTIONS]" >>%s/opened\n' "$PWD" >bin/xdg-open
    chmod +x bin/xdg-open
    unset CI SSH_CONNECTION SUDO_UID WAYLAND_DISPLAY NODE_OPTIONS
    export PATH=$PWD/bin:$PATH DISPLAY=:99
    local command="dotperf run -q --no-sched"
    $command --html piped.html true 2>/dev/null
    DISPLAY='' script -qec "$command --html console.html true" /dev/null
    SSH_CONNECTION=x script -qec "$command --html ssh.html true" /dev/null
    script -qec "$command --no-open --html refused.html true" /dev/null
    script -qec "$command true" /dev/null
    eventually test -s opened
    equal "$(cat opened)" "$(pwd -P)/profile.html []"
}

@test "on a hybrid processor, the summary adds up both kinds of core" {
    need_mounts
    need_two_cpus
    run -0 --separate-stderr "$ROOT/tests/machines/on" hybrid dotperf run --no-sched -g -- \
        sh -c 'taskset -c 0 "$0" 50; taskset -c 1 "$0" 50' "$PROGRAMS/split"
    contains "$stderr" "samples of cycles"
    report_has "[.events[].samples] | add == $(grep -oE '[0-9]+ samples of' <<<"$stderr" | cut -d' ' -f1)"
    type_next
}
