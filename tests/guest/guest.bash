# Each file boots one guest in setup_file. Its tests read what the guest left in $OUT.
# shellcheck shell=bash

# shellcheck source=tests/guest/fetch.sh
source "$BATS_TEST_DIRNAME/fetch.sh"

FILES=$BATS_FILE_TMPDIR/files
OUT=$BATS_FILE_TMPDIR/out

# prepare_guest ARCH [RELEASE]: false if there can be no such guest. The file's tests then skip.
prepare_guest() {
    mkdir "$FILES"
    guest_fetch "$@" 2>"$BATS_FILE_TMPDIR/reason" && rm "$BATS_FILE_TMPDIR/reason"
}

# boot_guest OPTIONS <SCRIPT
boot_guest() {
    cat >"$BATS_FILE_TMPDIR/script"
    "$BATS_TEST_DIRNAME/boot" --files "$FILES" "$@" "$BATS_FILE_TMPDIR/script" "$OUT"
}

need_guest() {
    [ ! -e "$BATS_FILE_TMPDIR/reason" ] || skip "$(cat "$BATS_FILE_TMPDIR/reason")"
}

# add_programs NAME...: static x86-64 builds from tests/programs, for the guest.
add_programs() {
    local name
    for name in "$@"; do
        x86_64-linux-gnu-gcc "${CFLAGS[@]}" -static -o "$FILES/$name" "$SOURCES/$name.c"
    done
}

# calls_are RECORDING ROWS: `counts` made exactly these calls, as a jq list of [cpu, calls].
calls_are() {
    report_has "[.events[0].rows[] | [.cpu, .samples]] | sort == ($2 | sort)" -i "$OUT/$1" --comms counts -s cpu
    info_has '.complete and .lost == 0' -i "$OUT/$1"
}

# places_are RECORDING CPUS PER_CORE PER_SOCKET: for a guest in which each socket is a node.
places_are() {
    report_has "[.events[0].rows[] | [.cpu, .core, .socket, .node]] | sort ==
        [$2 | [., (. / $3, . / $4, . / $4 | floor)]]" -i "$OUT/$1" --comms counts -s cpu,core,socket,node
}

# pins_are NAME LISTS: what `pins` wrote to NAME.pins.
pins_are() {
    equal "$(cat "$OUT/$1.pins")" "$2"
}

# ranges SIZE CPUS: as in "0-3 4-7".
ranges() {
    local first
    for ((first = 0; first < $2; first += $1)); do echo "$first-$((first + $1 - 1))"; done | xargs
}
