#!/usr/bin/env bats
# Choosing running processes by user, name and descent.
# shellcheck disable=SC2016,SC2154 # scripts in quotes; bats sets $stderr

load helpers

# A parent that only waits, as $PARENT, with a busy child $CHILD and a busy grandchild $GRANDCHILD.
# The arguments come before the parent's command.
start_family() {
    NAME=a-long-name-of-a-worker-$$
    cp /bin/bash "$NAME"
    cp /bin/bash "kid$$"
    chmod 777 .
    local loop='echo $$ >$0; while [ -e "$0" ]; do echo >/dev/null; done'
    start "$@" sh -c '"./$0" -c "./$1 -c \"\$1\" grandchild & $2" child "$2"; true' "$NAME" "kid$$" "$loop"
    PARENT=$LAST
    eventually test -s child -a -s grandchild
    CHILD=$(cat child) GRANDCHILD=$(cat grandchild)
    STARTED+=("$CHILD" "$GRANDCHILD")
}

# The processes that stat counts with these options.
chosen() {
    dotperf stat --per-thread -x, -o counts -e task-clock "$@" true 2>/dev/null
    cut -d, -f1 counts | sed 's/.*-//' | sort -n | paste -sd' '
}

sorted() {
    printf '%s\n' "$@" | sort -n | paste -sd' '
}

# Records with these options until the child and the grandchild have both been sampled.
records_both() {
    has_both() { report_has "n(.pid == $CHILD) > 0 and n(.pid == $GRANDCHILD) > 0" -s pid; }
    rm -rf .perf
    start_recorder "$@"
    eventually has_both
    kill "$RECORDER"
    wait "$RECORDER"
    report_has "n(.pid == $CHILD or .pid == $GRANDCHILD or .pid == $PARENT) == total" -s pid
}

@test "--tree takes the children that a process already has, and an idle parent gets a hint" {
    need_events
    start_family
    equal "$(chosen -p "$PARENT")" "$PARENT"
    equal "$(chosen -p "$PARENT" --tree)" "$(sorted "$PARENT" "$CHILD" "$GRANDCHILD")"
    records_both -p "$PARENT" --tree
    local hint="leaves out the 2 child processes that it already has; add --tree"
    contains "$(dotperf record -p "$PARENT" true 2>&1)" "$hint"
    contains "$(dotperf stat -p "$PARENT" true 2>&1)" "$hint"
    contains "$(dotperf top -p "$PARENT" --iterations 1 -d 0.1 2>&1)" "$hint"
    lacks "$(dotperf record -p "$PARENT" --tree true 2>&1)" --tree
    lacks "$(dotperf record -p "$GRANDCHILD" true 2>&1)" --tree
    run -2 dotperf record --tree "$PARENT"
    contains "$output" "name those with -p"
}

@test "--name takes whole names, long ones and globs" {
    need_events
    start_family
    equal "$(chosen --name "$NAME")" "$CHILD"
    equal "$(chosen --name "kid$$,a-long-*-$$")" "$(sorted "$CHILD" "$GRANDCHILD")"
    records_both --name "$NAME" --tree
    run -125 dotperf record --name "${NAME}x" -p "$PARENT" true
    contains "$output" "no running process named '${NAME}x'"
}

@test "-u takes a user's processes, and with --name those that match both" {
    need_nobody
    local uid=$((3000000 + $$))
    setpriv --reuid=$uid true || uid=64321
    start_family setpriv --reuid=$uid --regid=$uid --clear-groups
    equal "$(chosen -u $uid)" "$(sorted "$PARENT" "$CHILD" "$GRANDCHILD")"
    equal "$(chosen -u $uid --name "kid$$")" "$GRANDCHILD"
    records_both -a -u $uid
    run -125 dotperf record -u root --name "kid$$" true
    contains "$output" "of the user root named"
    run -125 as_nobody ./dotperf stat -u $uid true
    contains "$output" "run as root"
    run -2 dotperf top -u no-such-user
    contains "$output" "id -u"
}
