#!/usr/bin/env bats
# Writing a folder of segments.
# shellcheck disable=SC2016,SC2154 # scripts are quoted; bats sets $stderr

load helpers

# has_closed NUMBER [FOLDER]
has_closed() {
    compgen -G "${2:-.perf}/$(printf %08d "$1")-*/summary"
}

# has_begun NUMBER [FOLDER]
has_begun() {
    compgen -G "${2:-.perf}/$(printf %08d "$1")-*"
}

# Has the recorder close the segment of that number, and waits for that and for the next one.
close_segment() {
    eventually has_begun "$@"
    kill -USR2 "$RECORDER"
    eventually has_closed "$@"
    eventually has_begun $(($1 + 1)) "${@:2}"
}

stop_recorder() {
    kill -TERM "$RECORDER"
    wait "$RECORDER" || [ $? = 143 ]
}

record_into() {
    start dotperf record -q -o "$@"
    RECORDER=$LAST
}

@test "under a storm of forks, each event is in one segment, which names it alone" {
    need_mounts
    start traced dotperf record -q -z -e syscalls:sys_enter_getppid --rotate 0.03 -- "$PROGRAMS/dynasty" >count
    eventually has_closed 6
    touch stop
    wait "$LAST"
    local segment total=0
    for segment in .perf/0*; do
        info_has .complete -i "$segment"
        report_has 'n(.comm == "dynasty" and (.dso | test("^libc"))) == total' -i "$segment"
        total=$((total + $(jq .samples info.json) + $(jq '[.cpus[].lost] | add' "$segment/summary")))
    done
    equal "$total" "$(cat count)"
}

@test "segments share objects and kallsyms, and outlive the program" {
    need_events
    cp "$PROGRAMS/split" mine
    start ./mine 100000
    local program=$LAST copy
    copy=objects/$(readelf -n mine | awk '/Build ID/ { print $3 }')/elf
    eventually grep -q mine "/proc/$program/comm"
    start_recorder --switch-output --keep-objects=all --call-graph unwind --label version=1.4 -p "$program"
    eventually test -e ".perf/shared/$copy"
    close_segment 1
    eventually report_has 'n(.symbol == "hot") > 0' -i .perf/00000002-*
    close_segment 2
    stop_recorder
    equal "$(stat -c %h mine)" 1
    rm mine
    equal "$(stat -c %i .perf/0000000[12]-*/kernel/* .perf/0000000[12]-*/"$copy" | sort | uniq -u)" ""
    dotperf archive -q -i .perf/00000002-* -o second.tar
    report_has 'n(.symbol == "hot") > 0' -i second.tar
    info_has '.labels == {version: "1.4"}' -i second.tar
    contains "$(dotperf info -i second.tar)" version=1.4
}

@test "a named folder goes on after kill -9, and is never replaced" {
    need_events
    start sleep 1000
    local target=$LAST
    mkdir kept
    record_into kept --switch-output -p "$target"
    close_segment 1 kept
    run -125 dotperf record --rotate 1 -o kept -- true
    contains "$output" "another recorder"
    kill -KILL "$RECORDER"
    wait "$RECORDER" || true
    run -125 dotperf record -o kept -- true
    contains "$output" "never replaced"
    run -127 dotperf record --rotate 100 -o kept -- ./no-such-program
    record --rotate 100 -o kept -- true
    equal "$(printf '%s\n' kept/0* | sed 's/-.*-/ /' | xargs)" "kept/00000001 1 kept/00000002 1 kept/00000003 3"
    [ ! -e kept.old ]
    holds '.requires == ["segments"]' kept/features

    record -o plain -- true
    run -125 dotperf record --rotate 1 -o plain -- true
    contains "$output" "does not rotate"
    record --rotate 100 -- true
    record -- true
    has_closed 1 .perf.old
}

@test "--keep bounds the folder, deletes only its own, and counts what was not shipped" {
    need_events
    record_into kept -e cpu-clock:u --keep-objects=none --rotate 0.01 --keep 1M --on-rotate false -p $$
    eventually test -e kept/counts
    echo mine >kept/notes
    eventually holds '.dropped > 2' kept/counts
    kill -KILL "$RECORDER"
    wait "$RECORDER" || true
    record -o kept -e cpu-clock:u --rotate 100 --keep 1M --on-rotate true -- true
    [ "$(du -sk kept | cut -f1)" -le 1024 ]
    equal "$(cat kept/notes)" mine
    holds '.dropped_unshipped > 2' kept/counts
    equal "$(ls kept/unshipped)" ""
    record -o kept --switch-output=1G --switch-max-files 2 -- true
    equal "$(compgen -G 'kept/0*' | wc -l)" 2
}

@test "--on-rotate is tried again, also after a restart, and may take the segment away" {
    need_events
    run -0 dotperf record -o 'a $folder' --rotate 100 --on-rotate 'exit 3' -- true
    contains "$output" "status 3"
    contains "$output" "1 left to ship"
    mkdir shipped
    record_into 'a $folder' --switch-output --on-rotate '! mkdir tried && mv "$1" shipped' -- sleep 1000
    eventually has_closed 1 shipped
    stop_recorder
    has_closed 2 shipped
}

@test "after a full disk, the next start goes on" {
    need_mounts
    mkdir disk
    unshare -m bash -ec 'mount -t tmpfs -o size=1m none disk
        head -c 600000 /dev/zero >disk/ballast
        options=(-q -o disk/kept -e cpu-clock:u --rotate 0.01)
        sleep 1000 3>&- & trap "kill $!" EXIT
        dotperf record "${options[@]}" -p $! 2>message && exit 1
        ls -d disk/kept/0* >before
        rm disk/ballast
        dotperf record "${options[@]}" --rotate 100 -- true
        ls -d disk/kept/0* >after
        dotperf info -i "$(head -1 after)" >/dev/null
        test -e "$(tail -1 after)/summary"'
    contains "$(cat message)" "No space left"
    equal "$(head -n -1 after)" "$(cat before)"
}

@test "with --overwrite, --switch-output is the flight recorder" {
    need_events
    start_recorder --overwrite --switch-output=0.05s --switch-max-files 2 -e cpu-clock:u -- sleep 1000
    is_past_third() {
        compgen -G '.perf.[4-9]' || compgen -G '.perf.[1-9][0-9]*'
    }
    eventually is_past_third
    stop_recorder
    [ ! -e .perf.1 ]
    equal "$(compgen -G '.perf.[0-9]*' | wc -l)" 2
}

@test "what cannot go with rotation is refused" {
    local line words
    while read -r line; do
        read -ra words <<<"${line%%:*}"
        run -2 dotperf-record "${words[@]}" -- true
        contains "$output" "${line#*: }"
    done <<'END'
--rotate 0: above 0
--switch-output=soon: a time such as
--keep 2G: add --rotate
--rotate 1 --keep 5: at least 1M
--rotate 1 -o -: cannot rotate
--rotate 1 --max-size 1G: give --keep
--rotate 1 --overwrite --keep 1G: --switch-max-files
--label version: KEY=VALUE
END
    [ ! -e .perf ]
}

@test "generated code is named in every segment" {
    need_events
    [ "$(uname -m)" = x86_64 ] || skip "the generated code is x86-64"
    rm "$(record -e cpu-clock:u --rotate 0.15 -- "$PROGRAMS/jit" map)"
    local segment named=0
    for segment in .perf/0*; do
        report_has 'n(.dso == "[jit]" and .symbol != "first") == 0' -i "$segment"
        named=$((named + $(jq '[.events[0].rows[] | select(.symbol == "first")] | length' report.json)))
    done
    [ "$named" -gt 0 ]
}
