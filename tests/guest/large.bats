#!/usr/bin/env bats
# A real kernel on 64 CPUs: four sockets, each a NUMA node of eight cores with two threads.

load ../cli/helpers
load guest

setup_file() {
    prepare_guest x86_64 || return 0
    add_programs counts
    boot_guest --smp 64,sockets=4,cores=8,threads=2 --nodes 4 --memory 2048 --boot-timeout 60 --timeout 600 <<'END'
look_and_tour="pins \$PPID >/out/\$0.pins; tour $(seq -s ' ' 0 63)"
count_calls cpu -a --threads=cpu -- sh -ec "$look_and_tour" cpu
count_calls node --threads=node -z -- sh -ec "$look_and_tour" node
END
}

@test "64 CPUs have their threads" {
    need_guest
    pins_are cpu "$(seq -s ' ' 0 63)"
    pins_are node "$(ranges 16 64)"
}

@test "every call is counted on its CPU, core, socket and node" {
    need_guest
    calls_are cpu '[range(64) | [., 100 + .]]'
    calls_are node '[range(64) | [., 100 + .]]'
    places_are cpu 'range(64)' 2 16
}
