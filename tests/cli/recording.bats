#!/usr/bin/env bats
# The recorder's life: starting, stopping, failing, and what it leaves on disk.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr; inner shells expand their own words

load helpers

fingerprint() {
    find . -type f -print0 | sort -z | xargs -0 cksum
}

has_samples() {
    info_has ".samples > $1"
}

@test "a recording is private, whole, and has what another machine needs" {
    need_root
    record -- true
    equal "$(stat -c %a .perf)" 700
    equal "$(ls -A)" .perf
    equal "$(cd .perf && echo *)" "cmdline evlist features kernel objects ring_buffers summary tasks.trace"
    grep -q ' T _stext$' .perf/kernel/kallsyms
    readelf -sW .perf/kernel/vdso | grep -q clock_gettime
}

@test "the recorder links only libc, zstd and jansson" {
    equal "$(readelf -d "$BIN/dotperf-record" | grep NEEDED | grep -vE 'lib(c|m|zstd|jansson|gcc_s|.*san)\.so|ld-linux')" ""
}

@test "the workload keeps its status, input, output, limits and signals" {
    need_events
    run -7 record -- sh -c 'exit 7'
    info_has '.exit_status == 7'
    run -137 record -- sh -c 'kill -KILL $$'
    probe='cat; ulimit -n; grep "^Sig[BI]" /proc/self/status; ls /proc/self/fd'
    ulimit -S -n 200
    equal "$(echo in | record -- sh -c "$probe")" "$(echo in | sh -c "$probe")"
}

@test "mistakes, twice over, leave both earlier recordings as they were" {
    need_events
    record -- "$PROGRAMS/split" 10
    record -- "$PROGRAMS/split" 20
    info_has '.command_line[-1] == "10"' -i .perf.old
    touch plain
    before=$(fingerprint)
    for _ in 1 2; do
        run -127 record -- no-such-command
        contains "$output" "cannot run 'no-such-command'"
        run -126 record -- ./plain
        run -2 record -e no-such-event -- true
        run -125 record -e software/config=999/ -- touch ran
        run -125 record -p 4194304
        run -125 record -C 65000 -- true
    done
    equal "$(fingerprint)" "$before"
    record -- true
    info_has '.command_line[-1] == "20"' -i .perf.old
    equal "$(echo .perf* .perf/discarded*)" ".perf .perf.old .perf/discarded*"
}

@test "what is not a recording is refused, and nothing is removed" {
    need_events
    record -o a -- true
    mkdir notes a.old b.new
    echo '{}' | tee notes/features a.old/x b.new/x file
    before=$(fingerprint)
    for path in notes notes/ file a b . /dev/null; do
        run -125 record -o $path -- touch ran
        contains "$output" "another -o"
    done
    equal "$(fingerprint)" "$before"
}

@test "an empty directory and a link to a recording are used" {
    need_events
    mkdir empty
    ln -s empty link
    record -o empty/ -- true
    record -o link -- true
    info_has .complete -i link
    info_has .complete -i empty.old
}

@test "a second recorder on one directory is refused" {
    need_events
    start_recorder -- "$PROGRAMS/split" 20000
    run -125 record -- true
    contains "$output" "another recorder"
    kill -TERM "$RECORDER"
    wait "$RECORDER" || true
    equal "$(ls -A)" .perf
    info_has .complete
}

@test "SIGINT and SIGTERM stop cleanly, and the workload with them" {
    need_events
    for signal in INT TERM; do
        rm -rf .perf
        start_recorder -- sh -c 'echo $$ >pid; exec env --default-signal "$0" 60000' "$PROGRAMS/split"
        eventually has_samples 100
        kill -$signal "$RECORDER"
        code=0
        wait "$RECORDER" || code=$?
        equal $code $((128 + $(kill -l $signal)))
        info_has '.complete and [.warnings[].code] - ["unresolved"] == []'
        run ! kill -0 "$(cat pid)"
    done
}

@test "--duration ends the capture and the command" {
    need_events
    record --duration 0.3 -- "$PROGRAMS/split" 60000
    info_has '.complete and .duration_ns >= 3e8 and .samples > 100 and .samples < 20000'
}

@test "data reaches the disk while it runs, and survives kill -9" {
    need_events
    start "$PROGRAMS/split" 60000
    start_recorder -F 200 -p "$LAST"
    eventually has_samples 50
    kill -KILL "$RECORDER"
    report_has 'warns("interrupted") and n(.symbol == "hot") > 40'
    info_has '(.complete or .lost_exact) | not'
}

@test "when the disk fills, the workload goes on and what was written is reported" {
    need_mounts
    mkdir disk
    run -125 unshare -m sh -c 'mount -t tmpfs -o size=200k tmpfs disk
        dotperf record -e cpu-clock:u -F 10000 -g -o disk/r -- sh -c "$0 50 700; touch finished"
        code=$?; cp -r disk/r .perf; exit $code' "$PROGRAMS/recurse"
    contains "$output" "No space left"
    [ -e finished ]
    report_has 'warns("interrupted") and n(.symbol | test("bottom")) > 100'
}

@test "the recorder never reads its sample files back" {
    need_events
    need strace
    ASAN_OPTIONS=detect_leaks=0 strace -f -y -o calls -e trace=read,pread64,readv,mmap,writev dotperf record -q -- "$PROGRAMS/split" 100
    grep -q 'writev.*raw.trace' calls
    equal "$(grep raw.trace calls | grep -v writev)" ""
}

@test "unprivileged, -g records user space in smaller rings, and says so in one line" {
    need_nobody
    run -0 as_nobody prlimit --memlock=0 ./dotperf record -g -- ./split 100
    equal "${#lines[@]}" 2
    contains "${lines[0]}" "user space only"
    contains "${lines[0]}" "rings are cut"
    report_has 'under(.symbol == "work") > 200 and [.warnings[].code] - ["unresolved"] == [] and n(.dso == "[kernel.kallsyms]") == 0'
    run -125 as_nobody ./dotperf record -a -- true
    contains "$output" "perf_event_paranoid=0"
    run -125 as_nobody ./dotperf record -e cpu-clock:k -- true
    contains "$output" "perf_event_paranoid=1"
}

@test "a low descriptor limit is raised, or else named with the number needed" {
    need_events
    prlimit --nofile=12: dotperf record -q -- "$PROGRAMS/split" 50
    has_samples 100
    run -125 prlimit --nofile=12:12 dotperf record -- true
    contains "$output" "open files, and the limit is 12"
}

@test "offline CPUs are left out, and the rest are sampled" {
    need_mounts
    need_two_cpus
    echo 1 >online
    run -0 unshare -m sh -c 'mount --bind online /sys/devices/system/cpu/online
        dotperf record -q -a -- taskset -c 1 "$0" 100; ! dotperf record -C 0 -- true' "$PROGRAMS/split"
    contains "$output" "CPU 0 is not online; choose from 1"
    info_has '.cpus == [1] and .complete'
    report_has 'n(.symbol == "hot") > 100'
}
