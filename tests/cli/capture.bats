#!/usr/bin/env bats
# Threads, budgets and the flight recorder.

load helpers

WRITES=syscalls:sys_enter_getppid

drain_threads() {
    grep -lx dotperf-drain "/proc/$1"/task/*/comm | wc -l
}

planned_threads() {
    dotperf record --dry-run "$@" | awk '$1 == "threads" {print $2}'
}

bytes_in() {
    du -sb "$1" | cut -f1
}

@test "each policy gives its threads, and --dry-run writes nothing" {
    need_root
    for cpu in {0..15}; do
        echo $((cpu % 4)) $((cpu / 4 % 2)) $((cpu / 2 % 4))
    done >topology
    for case in --threads:16 --threads=cpu:16 --threads=core:8 --threads=socket:2 --threads=package:2 \
        --threads=node:4 --threads=numa:4 --num-thread=3:3 --num-thread=99:16 -g:8; do
        equal "$case $(planned_threads -a --topology topology "${case%:*}")" "$case ${case#*:}"
    done
    run -0 dotperf record --dry-run -a --topology topology -m 64K
    [[ $output =~ "16 of 64 KiB for samples".*"locked memory".*descriptors ]]
    equal "$(ls -A)" topology
    record -a --topology topology -F 200 -- "$PROGRAMS/split" 100
    info_has '.complete and .cpus == [range(16)]'
    report_has 'n(.symbol == "hot") > 20'
}

@test "threads are pinned, and start only for the command's CPUs until it moves" {
    need_events
    need_two_cpus
    mkfifo gate
    # shellcheck disable=SC2016
    start taskset -c 0 dotperf record -q --threads -F 20000 -m 512K -- sh -c 'read -r _ <gate; taskset -c 1 "$0" 800; read -r _ <gate' "$PROGRAMS/split"
    eventually test -d .perf
    equal "$(drain_threads "$LAST")" 1
    release
    eventually sh -c "[ \$(grep -lx dotperf-drain /proc/$LAST/task/*/comm | wc -l) = 2 ]"
    release
    wait "$LAST"
    info_has '.lost == 0 and .complete'
    report_has 'n(.cpu == 1 and .symbol == "hot") > 500' -s cpu,symbol

    rm -r .perf
    start_recorder --threads -- sleep 30
    equal "$(grep -lx dotperf-drain "/proc/$RECORDER"/task/*/comm | sed s/comm/status/ |
        xargs sed -n 's/^Cpus_allowed_list:\s*//p' | sort -n | head -n 2 | xargs)" '0 1'
    kill "$RECORDER"
}

@test "-z keeps every sample, in frames that zstd decodes" {
    need_mounts
    for form in '-z -m 16M' '-z=3 -m 16M' '--compression-level=1 -m 16M'; do
        # shellcheck disable=SC2086
        traced dotperf record -q $form -e $WRITES "$PROGRAMS/counts" 60000
        info_has '.samples == 60000 and .complete and .lost == 0'
    done
    dotperf verify
    dotperf script >expected
    zstd -q -d --rm .perf/ring_buffers/*/raw.trace.zst 2>/dev/null || true
    dotperf script | cmp - expected
    record -z -g -m 64K -o - -- "$PROGRAMS/split" 300 >stream
    report_has 'n(.symbol == "hot") > 400 and [.warnings[].code] - ["unresolved"] == []' -i stream
}

@test "with -z, loss is counted exactly, and a torn frame costs only itself" {
    need_mounts
    # shellcheck disable=SC2016
    traced dotperf record -q -z -m 64K -e $WRITES -- sh -c '"$0" 500; kill -STOP $PPID; "$0" 50000; kill -CONT $PPID; sleep 0.3; "$0" 500' "$PROGRAMS/counts"
    info_has '.lost > 0 and .lost_exact and ([.lost_by_cpu[].lost] | add) == .lost and (.samples + .lost - 51000 | . >= 0 and . < 5)'
    before=$(jq .samples info.json)
    truncate -s -5 "$(find .perf -name raw.trace.zst -printf '%s %p\n' | sort -n | tail -n 1 | cut -d' ' -f2)"
    info_has "(.complete | not) and .samples < $before and .samples > 0"
}

@test "--max-size is never exceeded, and the workload runs on to its end" {
    need_events
    (($(nproc --all) <= 16)) || skip "the sizes are for a small machine"
    for case in 400:'' 4000:'' 600:-z; do
        # shellcheck disable=SC2016,SC2086
        run -7 dotperf record ${case#*:} --max-size "${case%:*}K" -F 20000 --call-graph dwarf -- sh -c '"$0" 1200; exit 7' "$PROGRAMS/split"
        [ -z "${case#*:}" ] || [[ $output == *"stopped at --max-size"* ]] || continue
        contains "$output" "stopped at --max-size"
        (($(bytes_in .perf) <= ${case%:*} * 1024 && $(du -sk .perf | cut -f1) <= ${case%:*}))
        dotperf verify
        report_has 'total > 0 and warns("max-size")'
    done
    record --max-size 300K -F 20000 --call-graph dwarf -o - -- "$PROGRAMS/split" 100 >stream
    (($(stat -c %s stream) <= 300 * 1024))
    info_has '.complete and .samples > 0' -i stream
    run -2 dotperf record --max-size 1K -- touch ran
    [ ! -e ran ]
}

@test "the last line gives bytes, loss and CPU time" {
    need_events
    run -0 dotperf record -- true
    [[ ${lines[-1]} =~ wrote\ [0-9.]+\ .*B\ to\ .perf\;\ lost\ 0\ samples.*used\ [0-9.]+\ s\ of\ CPU$ ]]
}

@test "too many threads for the descriptors: root filters whole CPUs, and others are told the number" {
    need_mounts
    hold breed
    eventually sh -c "[ \$(ls /proc/$TARGET/task | wc -l) -gt 50 ]"
    limit=$((40 + 10 * $(nproc --all)))
    mkdir -m 777 open
    cp "$BIN/dotperf-record" open
    chmod 755 .
    run -125 prlimit --nofile=$limit setpriv --reuid=65534 open/dotperf-record -o open/x -p "$TARGET"
    [[ $output =~ needs\ about\ [0-9]+\ open\ files ]]
    start traced prlimit --nofile=$limit dotperf record -q -e $WRITES -p "$TARGET"
    eventually test -d .perf
    "$PROGRAMS/counts" 777
    release
    wait "$LAST"
    holds ".process_filter == [$TARGET] and .requires == [\"process-filter\"]" .perf/features
    info_has '.samples == 5000'
    equal "$(dotperf script | wc -l)" 5000
}

@test "the process filter follows children" {
    need_mounts
    mkfifo gate
    # shellcheck disable=SC2016
    start sh -c 'read -r _ <gate; "$0" 300; true' "$PROGRAMS/counts"
    parent=$LAST
    start traced dotperf record -q -a -e $WRITES
    eventually test -d .perf
    "$PROGRAMS/counts" 777
    release
    wait "$parent"
    kill -INT "$(pgrep -P "$LAST" -x dotperf-record || echo "$LAST")" || true
    kill "$LAST" 2>/dev/null || true
    eventually test -e .perf/summary
    jq ".process_filter = [$parent]" .perf/features >edited && mv edited .perf/features
    info_has '.samples == 300'
}

@test "-G records one cgroup" {
    need_root
    root=$(awk '$3 == "cgroup2" && !r {r = $2} $3 == "cgroup" && $4 ~ /perf_event/ {r = $2} END {print r}' /proc/mounts)
    name=dotperf-test-$$
    mkdir "$root/$name" || skip "it may not make a cgroup"
    cc "${CFLAGS[@]}" -DHOT=inside -o member "$SOURCES/split.c"
    # shellcheck disable=SC2016
    run record -G "$name" -- sh -c '"$0" 100; sh -c "echo 0 >$1/cgroup.procs; exec ./member 100"' "$PROGRAMS/split" "$root/$name"
    rmdir "$root/$name"
    equal "$status $output" '0 '
    report_has 'n(.symbol == "inside") > 150 and n(.symbol == "hot") == 0'
    run -125 record -G no-such-group -- true
    contains "$output" "cannot open the cgroup"
}

@test "the flight recorder keeps the newest samples, oldest first, and drains none" {
    need_events
    for compression in -z=0 -z; do
        # shellcheck disable=SC2016
        record --overwrite $compression -m 16K -e cpu-clock:u -- taskset -c 0 sh -c '"$0" 1200; cat .perf/*/*/raw.trace* | wc -c >drained' "$PROGRAMS/split"
        equal "$(cat drained)" 0
        report_has 'n(.symbol == "cold") > 280 and n(.symbol == "hot") == 0 and [.warnings[].code] - ["unresolved"] == []'
        dotperf verify
    done
    zstd -dc .perf/ring_buffers/cpu0/raw.trace.zst | od -An -v -w48 -tu8 | awk '{print $5}' | sort -cn
}

@test "SIGUSR2 saves whole recordings while the capture goes on" {
    need_events
    cp "$PROGRAMS"/{split,recurse} .
    # shellcheck disable=SC2016
    record --overwrite -g -- sh -c 'save() { kill -USR2 $PPID; until [ -e .perf.$1 ]; do sleep 0.01; done; }
        ./split 200; save 1; ./recurse 5 200; save 2; ./split 100'
    rm split recurse
    report_has 'n(.symbol == "hot") > 300 and n(.symbol == "bottom") == 0' -i .perf.1
    report_has 'n(.symbol == "hot") > 300 and n(.symbol == "bottom") > 500' -i .perf.2
    report_has 'n(.symbol == "hot") > 550 and n(.symbol == "bottom") > 500'
    for recording in .perf.1 .perf.2 .perf; do
        dotperf verify -i $recording
    done
}

@test "the flight recorder's sideband stays bounded, and an old process keeps its names" {
    need_events
    start_recorder --overwrite -e cpu-clock:u -- "$PROGRAMS/churn" 60
    eventually test -e .perf/tasks.trace.old
    kill -USR2 "$RECORDER"
    wait "$RECORDER"
    dotperf verify -i .perf.1
    dotperf verify
    (($(cat .perf/ring_buffers/*/sideband* | wc -c) < 40000000))
    report_has 'n(.symbol == "settled") > 300 and n(.dso == "[unknown]") == 0'
    equal "$(find .perf .perf.1 -name '*.old' -o -name '*.part' | wc -l)" 0
}

@test "older kernels are stepped down to, and the recording says what they lacked" {
    need_events
    ! ldd "$BIN/dotperf-record" | grep -q san || skip "a sanitizer must be the first library"
    cc -D_GNU_SOURCE -shared -fPIC -o old.so "$SOURCES/old_kernel.c" -ldl
    for case in 515:lost-counters 504:lost-counters,build-id-maps 418:lost-counters,build-id-maps,ksymbol-records; do
        OLD_KERNEL=${case%:*} LD_PRELOAD=$PWD/old.so record -e cpu-clock:u -- "$PROGRAMS/split" 100
        info_has "(.missing | join(\",\")) == \"${case#*:}\" and .complete and (.lost_exact | not)"
        report_has 'n(.symbol == "hot") > 100'
    done
}
