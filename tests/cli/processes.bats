#!/usr/bin/env bats
# Processes and maps: every sample gets the names of its own task and its own time.

load helpers

# The scenario printed where each library's function was; the test means nothing unless it is one place.
shared_one_address() {
    (($(wc -l <"$1") >= 2))
    [ "$(sort -u "$1" | wc -l)" = 1 ] || skip "the libraries were loaded at different addresses"
}

every_thread_ran_both() {
    plugins_are_right alpha beta
    report_has '[.events[0].rows[] | select(.symbol == "alpha" or .symbol == "beta")] | length == 8' -s tid,symbol "$@"
}

@test "a library that one thread maps is named in every other" {
    need_events
    record -- "$PROGRAMS/tasks" threads
    every_thread_ran_both
}

@test "the same after a per-process snapshot" {
    need_events
    hold threads
    start_recorder -p "$TARGET"
    release
    wait "$RECORDER"
    every_thread_ran_both
}

@test "the same after a system-wide snapshot" {
    need_root
    hold threads
    start_recorder -a
    release
    wait "$TARGET"
    kill -TERM "$RECORDER"
    wait "$RECORDER"
    every_thread_ran_both --pid "$TARGET"
}

@test "-t samples one thread, and still sees what the others map" {
    need_events
    hold threads
    tid=$(find /proc/"$TARGET"/task -mindepth 1 -maxdepth 1 -printf '%f\n' | sort -n | tail -n 1)
    start_recorder -t "$tid"
    release
    wait "$RECORDER"
    plugins_are_right alpha beta
    report_has "n(.tid == $tid and .pid == $TARGET) == total" -s pid,tid
}

@test "after a fork, parent and child load different code at one address" {
    need_events
    record -- "$PROGRAMS/tasks" fork >addresses
    shared_one_address addresses
    plugins_are_right alpha beta
    report_has '[.events[0].rows[] | select(.symbol == "named" and .samples > 100)] | length == 2' -s pid,symbol
}

@test "the leader exits first" {
    need_events
    record -- "$PROGRAMS/tasks" leader-exits
    report_has 'n(.symbol == "survivor") > 100'
    plugins_are_right alpha
}

@test "the leader exited before we attached" {
    need_events
    hold leader-exits
    start_recorder -p "$TARGET"
    release
    wait "$RECORDER"
    report_has 'n(.symbol == "survivor" and .comm == "tasks") > 100'
    plugins_are_right alpha
}

@test "exec, from the leader and from another thread" {
    need_events
    for scenario in exec thread-exec; do
        record -- "$PROGRAMS/tasks" "$scenario"
        report_has 'n(.comm == "tasks" and .symbol == "before_exec") > 100 and
            n(.comm == "split-nopie" and .symbol == "hot") > 100 and
            n(.comm == "split-nopie" and .dso == "tasks") == 0 and n(.comm == "tasks" and .dso == "split-nopie") == 0'
    done
}

@test "kernel stacks inside exec are named from the old program" {
    need_root
    grep -q '^0*[1-9a-f].* load_elf_binary$' /proc/kallsyms || skip "the kernel hides its symbols"
    record -g -F 20000 -- sh -c 'seq 60 | xargs -n 1 /bin/true'
    dotperf fold --comms true | grep ';load_elf_binary' >inside
    grep -q 'execve;entry\|execve;el0' inside
    run ! grep '^true;\[unknown\];\(entry\|el0\)' inside
}

@test "dlclose, then another library at the same address" {
    need_events
    record -- "$PROGRAMS/tasks" reload >addresses
    shared_one_address addresses
    plugins_are_right alpha beta
}

@test "a reused PID is two processes" {
    need_root
    skip_if_refused "it may not choose a PID" "$PROGRAMS/tasks" reuse-pid
    record -- "$PROGRAMS/tasks" reuse-pid
    plugins_are_right alpha beta
    report_has '[.events[0].rows[].pid] | unique | length == 1' -s pid --comms alpha,beta
}

@test "-C 0 names a process that started and mapped its code on CPU 1" {
    need_root
    need_two_cpus
    record -C 0 -- taskset -c 1 "$PROGRAMS/tasks" migrate
    plugins_are_right alpha
    report_has 'n(.cpu != 0) == 0 and n(.symbol == "named") == 0' -s cpu,symbol
    info_has '.cpus == [0] and .complete'
}

@test "-D skips the start, and names what was mapped during it" {
    need_events
    local before
    before=$(python3 -c 'import time; print(time.monotonic())')
    record -D 250 -- "$PROGRAMS/split" 1000
    dotperf script -F time | head -n 1 | tr -d : | holds ". - $before | . >= 0.25 and . < 60"
    report_has 'n(.symbol == "warm") > 600 and n(.symbol == "[unknown]") < 5'
}

@test "records that are seconds out of order are named, and printed in time order" {
    synthesize disorder .perf
    report_has 'total == 120000 and n(.comm[6:] != .symbol[8:]) == 0 and .warnings == []'
    dotperf script --ns -F time,cpu | awk '{print $2, $1}' >order
    equal "$(wc -l <order)" 120000
    LC_ALL=C sort -c -k1,1n -k2,2 order
}

@test "equal times are printed by CPU and position" {
    synthesize ties .perf
    diff <(dotperf script -F period | tr -d ' ') <(seq 40000)
}

@test "after lost sideband there is a warning, and no confident wrong name" {
    need_events
    record -- "$PROGRAMS/tasks" flood
    info_has '.lost_sideband > 1000'
    report_has 'warns("sideband-lost") and n(.comm == "beta" and .symbol == "alpha") == 0 and
        n(.comm == "beta" and (.symbol | startswith("["))) > 100'
}

@test "a recording that ends before its sideband gives no confident wrong name" {
    need_events
    need_two_cpus
    record -- taskset -c 0 "$PROGRAMS/tasks" reload >addresses
    shared_one_address addresses
    sideband=.perf/ring_buffers/cpu0/sideband.trace
    truncate -s "$(grep -abo libbeta $sideband | head -n 1 | cut -d: -f1)" $sideband
    for _ in with without; do
        report_has 'warns("sideband-incomplete") and n(.symbol == "[alpha?]") > 100 and n(.symbol == "alpha") < 400'
        rm -f .perf/summary
    done
}

@test "every linker and kind of executable gives the same names" {
    need_events
    need ld.gold ld.lld mold
    for linker in bfd gold lld mold; do
        for kind in -pie -no-pie -static; do
            cc "${CFLAGS[@]}" -fuse-ld=$linker $kind -o split "$SOURCES/split.c"
            record -g -e cpu-clock:u -- ./split 60
            report_has 'n(.symbol == "hot") > total / 3 and under(.symbol == "work") > total * 0.7 and n(.symbol == "cold") > 0'
        done
    done
}

@test "awkward thread names stay parseable and inert in every output" {
    need_events
    for name in 'a b;c' $'new\nline' $'\e[31mred\a' $'cut\xe5\x90' '=1+1,"x"' '# x' ' x'; do
        record -g -- "$PROGRAMS/tasks" rename "$name"
        for command in report script fold info 'report -t ,' 'report --json' 'script --show-task-events'; do
            # shellcheck disable=SC2086
            dotperf $command >out 2>&1
            iconv -f utf-8 -t utf-8 out >/dev/null
            equal "$(LC_ALL=C tr -d '\t\n\040-\176\200-\377' <out)" ""
        done
        dotperf fold --no-inline | grep ';named ' | grep -qE '^[^;]+;[^;]+;main;renames;named [0-9]+$'
        equal "$(dotperf script | grep -cvE $'^(\t.*|[^ #].* [0-9]+ +[0-9.]+: +[0-9]+ [a-z:-]+: |)$')" 0
        equal "$(dotperf report -q -t , | awk -F, 'NF != 5 || $3 ~ /^[=#]|"/')" ""
        report_has 'n(.symbol == "named") > 100'
    done
    record -- "$PROGRAMS/tasks" rename $'a\nb\xe5'
    report_has 'n(.comm == "a\nb\\xe5") > 100'
}

@test "paths with spaces, non-ASCII letters or (deleted) are found" {
    need_events
    mkdir 'a dír'
    for name in 'a dír/prógram x' 'x (deleted)'; do
        cp "$PROGRAMS/split" "$name"
        record -- "./$name" 100
        report_has "n(.symbol == \"hot\" and .dso_path == \"$PWD/$name\") > 100"
    done
}

@test "a program that was replaced by a copy of itself before we attached is found" {
    need_events
    cp "$PROGRAMS/split" .
    start ./split 20000
    eventually grep -q "$PWD/split" /proc/"$LAST"/maps
    rm split
    cp "$PROGRAMS/split" .
    record -p "$LAST" --duration 0.3
    report_has 'n(.symbol == "hot" and .dso == "split (deleted)") > 100'
}

@test "threads that are born while we attach are counted once" {
    need_mounts
    mkfifo gate
    start "$PROGRAMS/tasks" breed gate >/dev/null
    start traced dotperf record -q -e syscalls:sys_enter_getppid -p "$LAST"
    eventually test -d .perf
    release
    wait "$LAST"
    info_has '.samples == 5000 or (.samples < 5000 and any(.warnings[]; .code == "threads-missed"))'
}
