#!/usr/bin/env bats
# A real kernel on 16 CPUs: two sockets, each a NUMA node of four cores with two threads.

load ../cli/helpers
load guest

setup_file() {
    prepare_guest x86_64 || return 0
    x86_64-linux-gnu-gcc "${CFLAGS[@]}" -static -o "$FILES/split" "$SOURCES/split.c"
    boot_guest --smp 16,sockets=2,cores=4,threads=2 --nodes 2 --module wp512 --carry tcrypt <<'END'
dotperf-record -a -g -F 200 -o /out/all -- sh -c 'for cpu in $(seq 0 15); do taskset -c $cpu ./split 100; done'

# tcrypt times a hash, and then refuses to stay loaded.
dotperf-record -F 1000 -o /out/module -- sh -c 'insmod /modules/tcrypt.ko mode=300 alg=wp512 || true'

echo 0 >/sys/devices/system/cpu/cpu5/online
dotperf-record -a -F 200 -o /out/offline -- taskset -c 6 ./split 100
END
}

@test "every CPU has samples of the program that ran on it" {
    need_guest
    info_has '.complete and .lost == 0' -i "$OUT/all"
    report_has '[.events[0].rows[].cpu] | sort == [range(16)]' -i "$OUT/all" --comms split -s cpu
    report_has 'n(.symbol == "hot") > n(.symbol == "cold") and under(.symbol == "main") > total / 2' \
        -i "$OUT/all" --comms split
}

@test "cores, sockets and nodes are those of the machine" {
    need_guest
    local key
    for key in core:2 socket:8 node:8; do
        report_has "[.events[0].rows[] | [.cpu, .${key%:*}]] | sort == [range(16) | [., (. / ${key#*:} | floor)]]" \
            -i "$OUT/all" -s "cpu,${key%:*}"
    done
    report_has '.events[0].rows | length == 8' -i "$OUT/all" -s core
    report_has '.events[0].rows | length == 2' -i "$OUT/all" -s node
}

@test "a module's function is named" {
    need_guest
    report_has 'n((.dso | test("wp512")) and .symbol == "wp512_process_buffer") > 0' -i "$OUT/module"
}

@test "an offline CPU is left out, and the others keep their numbers" {
    need_guest
    info_has .complete -i "$OUT/offline"
    report_has 'n(.cpu == 5) == 0 and n(.cpu == 6 and .core == 3 and .symbol == "hot") > 0' \
        -i "$OUT/offline" -s cpu,core,symbol
}
