# Each file boots one guest in setup_file. Its tests read what the guest left in $OUT.
# shellcheck shell=bash

# shellcheck source=tests/guest/fetch.sh
source "$BATS_TEST_DIRNAME/fetch.sh"

FILES=$BATS_FILE_TMPDIR/files
OUT=$BATS_FILE_TMPDIR/out

# False if there can be no such guest. The file's tests then skip.
prepare_guest() {
    mkdir "$FILES"
    guest_fetch "$1" 2>"$BATS_FILE_TMPDIR/reason" && rm "$BATS_FILE_TMPDIR/reason"
}

# boot_guest OPTIONS <SCRIPT
boot_guest() {
    cat >"$BATS_FILE_TMPDIR/script"
    "$BATS_TEST_DIRNAME/boot" --files "$FILES" "$@" "$BATS_FILE_TMPDIR/script" "$OUT"
}

need_guest() {
    [ ! -e "$BATS_FILE_TMPDIR/reason" ] || skip "$(cat "$BATS_FILE_TMPDIR/reason")"
}
