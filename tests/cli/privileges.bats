#!/usr/bin/env bats
# Capabilities on dotperf-record, and what an ordinary user's stat cannot count.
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
    dotperf info -i 'a b' >info
    contains "$(cat info)" 777
    lacks "$(cat info)" page-faults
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
