#!/usr/bin/env bats
# Arm's real driver, on the PMU that QEMU emulates.

load ../cli/helpers
load guest

setup_file() {
    prepare_guest aarch64 || return 0
    aarch64-linux-gnu-gcc "${CFLAGS[@]}" -static -o "$FILES/split" "$SOURCES/split.c"
    boot_guest --arch aarch64 <<'END'
record() {
    dotperf-record --keep-objects=all -F 500 -o /out/"$@" -- ./split 300 2>"/out/$1.err"
}
record generic -e cpu/cycles/
record alias -e cpu_cycles
record group -e '{cycles,cpu-clock}:S'
record clock -k realtime
record branches -b || true
END
}

@test "cycles is sampled through the PMU's name and through its alias" {
    need_guest
    report_has '.events[0].name == "cpu/cycles/" and n(.symbol == "hot") > 0' -i "$OUT/generic"
    report_has '.events[0].name == "cpu_cycles" and n(.symbol == "hot") > 0' -i "$OUT/alias"
}

@test "a group that its leader reads has samples of each event" {
    need_guest
    report_has '[.events[] | select(.samples > 0) | .name] == ["cycles", "cpu-clock"]' -i "$OUT/group"
    if jq -e '.missing | index("inherit")' "$OUT/group/features"; then
        contains "$(cat "$OUT/group.err")" "leaves out new threads"
    fi
}

@test "what the driver refuses is explained" {
    need_guest
    contains "$(cat "$OUT/clock.err")" "cannot read the clock realtime"
    contains "$(cat "$OUT/branches.err")" "records no branches"
}
