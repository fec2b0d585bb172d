#!/usr/bin/env bats
# Copies of the files that would be gone by the time of the report.

load helpers

build_split() {
    cc "${CFLAGS[@]}" "$@" -o split "$SOURCES/split.c"
}

kept() {
    find .perf/objects -name elf | wc -l
}

keeper_of() {
    pgrep -P "$1" -x dotperf-keeper
}

@test "a program that is rebuilt afterwards keeps its names, in a copy and not a link" {
    need_events
    for id in sha1 none; do
        build_split -Wl,--build-id=$id -DHOT=impostor
        mv split other
        build_split -Wl,--build-id=$id
        record -- ./split 100
        equal "$(kept) $(stat -c %h split)" '1 1'
        cat other >./split
        report_has 'n(.symbol == "hot") > 100 and n(.symbol == "impostor") == 0 and (warns("object-mismatch") | not)'
    done
}

@test "a program that is deleted and replaced during the recording" {
    need_events
    build_split -DHOT=second
    mv split other
    build_split
    record -- sh -c './split 400 & sleep 0.05; rm split; wait; mv other split; ./split 400; rm split'
    report_has 'n(.symbol == "hot") > 500 and n(.symbol == "second") > 500'
}

@test "a container has another file at the host's path, and is gone by the report" {
    need_mounts
    build_split -static -DHOT=contained
    mkdir -p root/usr/bin
    mv split root/usr/bin/env
    record -- unshare -m sh -c 'mount --bind root/usr/bin/env /usr/bin/env; exec /usr/bin/env 300'
    mv .perf mounted
    record -- chroot root /usr/bin/env 300
    rm -r root
    for recording in mounted .perf; do
        report_has 'n(.symbol == "contained" and .dso == "env") > 400' -i $recording
    done
}

@test "all keeps the system's files too, and none keeps nothing" {
    need_events
    record --keep-objects=all -- "$PROGRAMS/split" 50
    (($(kept) >= 3))
    record --keep-objects=none -- "$PROGRAMS/split" 50
    equal "$(kept)" 0
}

@test "what is over the budget is listed" {
    need_events
    build_split
    run -0 dotperf record --keep-budget 1K -- ./split 100
    contains "$output" "not kept"
    info_has '.not_kept | length == 1 and (.[0] | (.path | endswith("/split")) and (.reason | test("budget")))'
}

@test "a process that never runs has nothing kept" {
    need_root
    cp "$(command -v sleep)" sleeper
    echo unique >>sleeper
    start ./sleeper 60
    eventually grep -q nanosleep "/proc/$LAST/wchan"
    record -a -- sleep 0.2
    for copy in .perf/objects/*/elf; do
        run ! cmp -s "$copy" sleeper
    done
}

@test "the capture outlives its keeper, and stops without waiting for a stuck one" {
    need_events
    for signal in KILL STOP; do
        rm -rf .perf
        start_recorder -- "$PROGRAMS/split" 600
        kill -$signal "$(keeper_of "$RECORDER")"
        wait "$RECORDER"
        info_has '.complete and .samples > 1000 and (.not_kept[-1].reason | test("did not finish"))'
    done
}

@test "a storm of short programs needs few descriptors, and leaves no keeper behind" {
    need_events
    build_split -Wl,--build-id=none
    for n in {1..400}; do
        cp split "p$n" && echo "$n" >>"p$n" && touch -d "@$n" "p$n"
    done
    # shellcheck disable=SC2016
    start_recorder -- sh -c 'for p in ./p*; do $p 0; done; echo done >finished; sleep 30'
    keeper=$(keeper_of "$RECORDER")
    until [ -e finished ]; do
        (($(find "/proc/$keeper/fd" | wc -l) < 300))
    done
    eventually sh -c 'ls .perf/objects | sed -n 401p | grep .'
    kill -KILL "$RECORDER" "$(pgrep -P "$RECORDER" -x 'sh|sleep')"
    eventually sh -c "! grep -qv ') Z' /proc/$keeper/stat"
}

@test "verify names a kernel file, kept object or JIT log that is cut or missing" {
    need_root
    [ "$(uname -m)" = x86_64 ] || skip "the generated code is x86-64"
    for options in '' -z '--max-size 30M' --overwrite; do
        # shellcheck disable=SC2086
        rm "$(record $options -o whole -- "$PROGRAMS/jit" map)"
        dotperf verify -i whole
        for path in whole/kernel/{kallsyms*,vdso} whole/objects/*/elf whole/jit/*; do
            file=${path#whole/}
            rm -rf .perf && cp -r whole .perf
            truncate -s -1 ".perf/$file"
            run -1 dotperf verify
            contains "$output" "$file has $(($(stat -c %s "$path") - 1)) of its $(stat -c %s "$path") bytes"
            rm ".perf/$file"
            run -1 dotperf verify
            contains "$output" "$file is missing"
        done
    done
    jq 'del(.files)' whole/summary >.perf/summary
    dotperf verify
}

@test "a cut kallsyms names nothing" {
    need_root
    record -- dd if=/dev/zero of=/dev/null bs=1 count=300000
    sed -i '20000,$d' .perf/kernel/kallsyms
    report_has 'warns("file-short") and n(.dso == "[kernel.kallsyms]") > 0 and n(.dso == "[kernel.kallsyms]" and .symbol != "[unknown]") == 0'
}

@test "a copy that is cut off does not hide the original" {
    need_events
    cp "$PROGRAMS/split" .
    record -- ./split 100
    dotperf fold >expected
    mkdir -p "root$PWD"
    head -c 5000 split >"root$PWD/split"
    truncate -s 5000 .perf/objects/*/elf
    dotperf fold | diff - expected
    rm .perf/summary
    dotperf fold --symfs root | diff - expected
    rm split
    report_has 'warns("object-missing")'
}
