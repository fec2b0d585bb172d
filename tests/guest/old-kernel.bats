#!/usr/bin/env bats
# Debian 11's Linux 5.10, which has no build ids in maps (5.12) and no counters of loss (6.0).

load ../cli/helpers
load guest

setup_file() {
    prepare_guest x86_64 bullseye || return 0
    add_programs split counts
    boot_guest --release bullseye --smp 4 <<'END'
dotperf-record -g -F 500 -o /out/split -- ./split 500
count_calls calls -- tour 0 1 2 3
count_calls lossy -- taskset -c 1 sh -c 'kill -STOP $PPID; ./counts 5000; kill -CONT $PPID
    until [ -s /out/lossy/ring_buffers/cpu1/raw.trace ]; do sleep 0.1; done; sleep 1; ./counts 10'
count_calls hotplug -a -- sh -ec 'tour 2
    for state in 0 1; do echo $state >/sys/devices/system/cpu/cpu2/online; done
    until grep -qs "online.:true" /out/hotplug/hotplug; do sleep 0.1; done
    tour 2'
END
}

@test "the recorder steps down, and says what was missing" {
    need_guest
    holds '.missing | sort == ["build-id-maps", "cycles", "lost-counters"]' "$OUT/split/features"
    holds '.missing | sort == ["build-id-maps", "lost-counters"]' "$OUT/calls/features"
}

@test "names and counts are right all the same" {
    need_guest
    report_has 'n(.symbol == "hot") > n(.symbol == "cold") and under(.symbol == "main") > total / 2' -i "$OUT/split"
    calls_are calls '[range(4) | [., 100 + .]]'
}

@test "loss is taken from the ring's records, as a lower bound" {
    need_guest
    report_has 'any(.warnings[]; .code == "samples-lost" and (.message | startswith("at least")))' -i "$OUT/lossy"
}

@test "a CPU that returns is sampled again" {
    need_guest
    calls_are hotplug '[[2, 204]]'
}
