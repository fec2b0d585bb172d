#!/usr/bin/env bats
# What surrounds the recorder: capabilities, memory that runs out, and setuid children of stat.
# shellcheck disable=SC2016

load helpers

# Gives the copy of dotperf-record these capabilities.
need_capable_recorder() {
    need_nobody
    need setcap
    ! is_sanitized || skip "a sanitizer cannot start with capabilities"
    setcap "$1+ep" dotperf-record || skip "this file system has no capabilities"
    cp "$(command -v grep)" grep
    setcap "$1+ep" grep
    as_nobody ./grep -q 'CapEff:.*[1-9a-f]' /proc/self/status || skip "capabilities have no effect here"
}

@test "capabilities on dotperf-record reach record, with the defaults and the command" {
    need_capable_recorder cap_perfmon
    mkdir -p settings/dotperf
    printf '[record]\nfreq = 777\nevent = page-faults\n' >settings/dotperf/config
    run -3 as_nobody ./dotperf record -qag -e cpu-clock -o 'a b' -- sh -c './split; exit 3'
    report_has 'n(.dso == "split") > 10' -i 'a b'
    run -0 dotperf info -i 'a b'
    contains "$output" "777 Hz"
    lacks "$output" page-faults
}

@test "they reach top too" {
    need_capable_recorder cap_perfmon
    start yes >/dev/null
    run -0 as_nobody ./dotperf top -a -e cpu-clock --stdio -d 0.5 --iterations 1 --sort comm
    contains "$output" yes
}

@test "a recorder with capabilities is handed a probe's offsets" {
    need_mounts
    need_capable_recorder cap_sys_admin,cap_perfmon,cap_dac_override
    traced setpriv --reuid=65534 --regid=65534 --clear-groups \
        ./dotperf record -q -e '{cs,uprobe:./split:main}' -- ./split
    report_has '.events[] | select(.name == "uprobe:./split:main") | .samples == 1'
}

@test "stat warns once of a setuid child, also among many others" {
    need_nobody
    [ "$(getconf _NPROCESSORS_ONLN)" -le 64 ] || skip "there are too many CPUs to watch"
    install -m 4755 "$(command -v id)" id
    [ "$(as_nobody ./id -u)" = 0 ] || skip "setuid has no effect here"
    local many='for i in $(seq 300); do /bin/true; done'
    run -0 as_nobody ./dotperf stat -r 2 -e task-clock -- sh -c "./id; $many"
    contains "$output" "warning: 1 process (id) and any children of it are not counted"
    [ "$(grep -c warning <<<"$output")" = 1 ]
    run -0 as_nobody ./dotperf stat -e task-clock -- sh -c "$many"
    lacks "$output" warning
}

@test "record exits with 125 when memory runs out" {
    ! is_sanitized || skip "a sanitizer has its own allocator"
    echo 'void *reallocarray(void *old, unsigned long count, unsigned long size) { return count * size > 4000 ? 0 : __builtin_realloc(old, count * size); }' |
        cc -shared -fPIC -xc -o scarce.so -
    local events
    events=$(printf 'cs,%.0s' {1..200})cs
    run -125 env LD_PRELOAD="$PWD/scarce.so" dotperf record -e "$events" -- true
    contains "$output" "out of memory"
}
